"""What is particular to SQL: names, stored types, and each database's limits."""

import sqlite3

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sqlglot

import tallybayes as tb
from tallybayes.export import to_sql

from .cases import assert_close
from .runtimes import DATABASES, assert_agrees, opened
from .test_export import AWKWARD, KINDS, customers


@pytest.fixture(params=DATABASES)
def database(request):
    with opened(request.param) as database:
        yield database


def with_names(*names, y=(0, 1)):
    return tb.MultinomialNB().fit(pd.DataFrame(np.eye(2, len(names)), columns=names), y)


def names_in(database, query):
    return [column[0] for column in database.execute(query).description]


def test_it_is_one_select_with_the_promised_columns(database):
    X, y = customers(0, 30)
    model, table = tb.MixedNB(KINDS, alpha=0).fit(X, y), 'my.rows"; drop table t; --'
    query = to_sql(model, table, database.name, keep=["key", "plan"])
    database.store(X, table)
    assert [type(tree) for tree in sqlglot.parse(query, database.name)] == [sqlglot.exp.Select]
    probabilities = ["probability_left", "probability_paused", "probability_stayed"]
    assert names_in(database, query) == ["label", *probabilities, "key", "plan"]
    # SQLite's parser has a small stack, and users need some of it.
    wrapped = f"SELECT label FROM (SELECT * FROM ({query}) AS a) AS b ORDER BY key DESC"
    assert database.fetch(wrapped)[0] == model.predict(X)[::-1].tolist()


def test_a_table_in_a_schema(database):
    X, schema = np.eye(2), "pg_temp" if database.name == "postgres" else "temp"
    database.store(X)
    query = to_sql(tb.MultinomialNB().fit(X, [0, 1]), (schema, "rows"), database.name)
    assert database.fetch(query)[0] == [0, 1]


def test_labels_keep_their_text_in_the_names_of_columns(database):
    X = np.eye(len(AWKWARD))
    model = tb.MultinomialNB().fit(X, AWKWARD)
    database.store(X)
    found = names_in(database, to_sql(model, "rows", database.name))
    assert found == ["label", *(f"probability_{label}" for label in model.classes_)]


def test_an_absent_column_is_an_error(database):
    database.store(pd.DataFrame({"a": [1.0]}))
    with pytest.raises(Exception, match="absent"):
        database.execute(to_sql(with_names("a", "absent"), "rows", database.name))


def test_nan_is_missing_like_null(database):
    X = pa.table({"a": [1.0, 2, 7, np.nan, None]})
    for kind in ("gaussian", "histogram", "poisson", "categorical"):
        assert_agrees(database, tb.MixedNB(numbers=kind).fit(X, [0, 0, 1, 1, 1]), X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_columns_of_any_type_of_number(database, dtype, rng):
    X, y = (rng.integers(0, 12, (60, 2)) / 10).astype(dtype), rng.integers(0, 2, 60)
    for model in (tb.BernoulliNB(binarize=0.3), tb.MixedNB(), tb.MixedNB(numbers="categorical")):
        # SQLite has no float32.
        assert_agrees(
            database, model.fit(X, y), 1.0 * X.astype(float) if database.name == "sqlite" else X
        )


def test_the_last_bit_of_a_level_survives(database, rng):
    values = np.append(
        rng.random(1500).round(6), rng.normal(size=500) * 10.0 ** rng.integers(-30, 30, 500)
    )
    X = np.unique(values)[:, None]
    model = tb.MixedNB(numbers="categorical").fit(X, np.arange(len(X)) % 2)
    assert_agrees(database, model, X)


def test_a_collation_does_not_merge_levels(database):
    X, collation = pd.DataFrame({"a": ["x", "X"]}), "NOCASE"
    if database.name == "postgres":
        collation = "pg_temp.blind"
        options = "provider = icu, locale = 'und-u-ks-level2', deterministic = false"
        database.execute(f"CREATE COLLATION {collation} ({options})")
    database.execute(f"CREATE TEMP TABLE t (a TEXT COLLATE {collation})")
    database.execute("INSERT INTO t VALUES ('x'), ('X')")
    query = to_sql(tb.CategoricalNB().fit(X, [0, 1]), "t", database.name)
    assert database.fetch(query)[0] == [0, 1]


def test_backslashes_stay_text_where_they_are_escapes():
    with opened("postgres") as database:
        database.execute("SET standard_conforming_strings = off")
        X = pd.DataFrame({"a\\": AWKWARD})
        assert_agrees(database, tb.CategoricalNB().fit(X, AWKWARD), X)


def test_sqlite_does_not_read_stray_text_as_zero():
    model = tb.GaussianNB().fit([[0], [2], [4], [6]], list("AABB"))
    with opened("sqlite") as database:
        database.store(pd.DataFrame({"x0": ["1.0", "n/a", ""]}))
        labels, probabilities = database.fetch(to_sql(model, "rows", "sqlite"))
    assert labels == ["A", None, None]
    assert_close(probabilities[0, 0], 0.99966465, 1e-8)


def test_the_deepest_query_leaves_room_in_sqlite():
    X = np.arange(5000.0)[:, None]
    model = tb.CategoricalNB(alpha=0).fit(X, np.arange(5000) % 3 % 2)
    with opened("sqlite") as database:
        database.connection.setlimit(sqlite3.SQLITE_LIMIT_FUNCTION_ARG, 100)
        database.store(X[::7])
        labels = database.fetch(f"SELECT * FROM ({to_sql(model, 'rows', 'sqlite')})")[0]
    assert labels == model.predict(X[::7]).tolist()


def test_names_and_levels_that_only_some_databases_can_hold(database):
    cased, long = pd.DataFrame({"a": [1, 0], "A": [0, 1]}), "é" * 32
    cut = cased.set_axis([long + "1", long + "2"], axis=1)
    nul = pd.DataFrame({"a": ["x\0y", "x\0z"]}, dtype=object)
    is_postgres = database.name == "postgres"
    for X, y, is_refused, reason in [
        (cased, [0, 1], not is_postgres, "'a' and 'A'.* ignores case"),
        (cut, [0, 1], is_postgres, "63 bytes"),
        (cased[["a"]], cut.columns, is_postgres, "probability_é.* 63 bytes"),
        (nul, [0, 1], is_postgres, "NUL"),
    ]:
        model = tb.CategoricalNB().fit(X, y)
        if is_refused:
            with pytest.raises(ValueError, match=reason):
                to_sql(model, "rows", database.name)
        else:
            assert_agrees(database, model, X)


def test_bad_arguments_and_large_models_are_refused():
    model, wide = with_names("a"), tb.MultinomialNB().fit(np.eye(2, 2001), [0, 1])
    for arguments, error, reason in [
        ((model, "t", "oracle"), ValueError, "dialect must be one of"),
        ((model, None), TypeError, "table must be a name"),
        ((model, ()), ValueError, r"\(schema, name\)"),
        ((model, ""), ValueError, "no way to write ''"),
        ((with_names(""), "t"), ValueError, "no way to write ''"),
        ((with_names("a\0b"), "t"), ValueError, "no way to write"),
        ((wide, "t", "sqlite"), ValueError, "2,001 columns.* 2,000"),
        ((wide, "t", "postgresql"), ValueError, "2,001 columns.* 1,664"),
        ((tb.MultinomialNB().fit(np.eye(2, 100_000), [0, 1]), "t"), ValueError, "limit is 500,000"),
    ]:
        with pytest.raises(error, match=reason):
            to_sql(*arguments)
    with pytest.raises(ValueError, match="'label' and 'label'"):
        to_sql(model, "t", keep=["label"])
