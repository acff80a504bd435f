"""What is particular to SQL: names, stored types, and each database's limits."""

import datetime
import itertools
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pyarrow as pa
import pytest
import sqlglot

import tallybayes as tb
from tallybayes.export import to_sql
from tests.export.test_export import AWKWARD, KINDS, customers
from tests.helpers.cases import assert_close
from tests.helpers.runtimes import DATABASES, assert_agrees, opened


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


def test_sqlite_does_not_read_stray_text_as_a_number():
    model = tb.GaussianNB().fit([[0], [2], [4], [6]], list("AABB"))
    with opened("sqlite") as database:
        database.execute("CREATE TABLE t (x0)")
        database.execute("INSERT INTO t VALUES (1.0), ('1.0'), ('n/a'), (''), (x'31')")
        labels, probabilities = database.fetch(to_sql(model, "t", "sqlite"))
    assert labels == ["A", None, None, None, None]
    assert_close(probabilities[0, 0], 0.99966465, 1e-8)


# Two cells of each type, which read alike wherever a cast can make one type of another.
CELLS = {
    "text": ["0", "1"],
    "integers": [0, 1],
    "long integers": [0, 2**60 + 1],
    "floats": [0.0, 1.0],
    "booleans": [False, True],
    "dates": [datetime.date(1970, 1, 1), datetime.date(1970, 1, 2)],
    "durations": [datetime.timedelta(0), datetime.timedelta(1)],
    "times of day": [datetime.time(0), datetime.time(1)],
}
TIMES = ("dates", "durations", "times of day")
DATABASE_ERRORS = (duckdb.Error, psycopg.Error)


@pytest.mark.parametrize(
    ("database", "fitted", "stored"),
    [
        (name, fitted, stored)
        for name, fitted, stored in itertools.product(DATABASES, CELLS, CELLS)
        if name != "sqlite" or (fitted not in TIMES and stored not in TIMES)
        # PostgreSQL raises an error here, as it compares no boolean with an integer.
        if (name, fitted, stored) != ("postgres", "long integers", "booleans")
    ],
    indirect=["database"],
)
def test_a_type_that_python_refuses_gets_no_answer(database, fitted, stored):
    model = tb.MixedNB({"a": "categorical"}).fit(pa.table({"a": CELLS[fitted]}), ["A", "B"])
    X = pa.table({"a": CELLS[stored]})
    try:
        expected = model.predict(X).tolist()
    except ValueError:
        expected = [None, None]
    try:
        labels = database.predict(model, X)[0]
    except DATABASE_ERRORS:
        labels = [None, None]
    assert labels == expected


@pytest.mark.parametrize("model", [tb.AutoNB({"a": "categorical"}), tb.CategoricalNB()], ids=repr)
def test_postcodes_as_text_on_a_table_of_integers(database, model):
    model.fit(pd.DataFrame({"a": ["10115", "80331"] * 50}), ["north", "south"] * 50)
    labels, probabilities = database.predict(model, pa.table({"a": [10115, 80331, None]}))
    # A missing cell has no type to be wrong.
    assert labels == [None, None, "north"]
    assert np.isnan(probabilities[:2]).all()


def test_a_database_s_own_types_of_text_and_numbers(database):
    key = "00000000-0000-0000-0000-00000000000"
    X = pd.DataFrame({"a": ["x", "y"], "b": ["x", "y"], "c": [key + "1", key + "2"], "d": [1.5, 9]})
    if database.name == "duckdb":
        types = "ENUM('x', 'y')", "VARCHAR(3)", "UUID", "DECIMAL(4, 1)"
    elif database.name == "postgres":
        database.execute("CREATE TYPE pg_temp.letter AS ENUM ('x', 'y')")
        database.execute("CREATE DOMAIN pg_temp.amount AS REAL")
        types = "pg_temp.letter", "CHAR(3)", "UUID", "pg_temp.amount"
    else:
        types = "CLOB", "VARCHAR(3)", "TEXT", "NUMERIC"
    database.execute("CREATE TEMP TABLE t (a {}, b {}, c {}, d {})".format(*types))
    for row in X.itertuples(index=False, name=None):
        database.execute(f"INSERT INTO t VALUES {row}")
    model = tb.MixedNB(numbers="categorical").fit(X, [0, 1])
    assert_close(database.fetch(to_sql(model, "t", database.name))[1], model.predict_proba(X))


@pytest.mark.parametrize("kind", ["histogram", "gaussian", "categorical"])
@pytest.mark.parametrize(
    ("name", "type_name"),
    [
        *itertools.product(["duckdb", "postgres"], ["DATE", "TIMESTAMP", "TIMESTAMPTZ"]),
        *itertools.product(["duckdb"], ["TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"]),
    ],
)
def test_the_first_and_last_days_and_infinity(name, type_name, kind):
    ends = ("1677-09-23", "2262-04-10") if "NS" in type_name else ("0001-01-01", "9999-12-31")
    days = [ends[0], "1969-12-31", "2024-02-29", ends[1]]
    X = pa.table({"a": np.array(days, "M8[s]")})
    model = tb.MixedNB({"a": kind}).fit(X, [0, 0, 1, 1])
    with opened(name) as database:
        database.execute("SET TIME ZONE 'Asia/Tokyo'")
        database.execute(f"CREATE TEMP TABLE t (a {type_name})")
        zone = " 00:00:00+00" if type_name == "TIMESTAMPTZ" else ""
        for cell in [*(day + zone for day in days), "infinity", "-infinity"]:
            database.execute(f"INSERT INTO t VALUES ('{cell}')")
        labels, probabilities = database.fetch(to_sql(model, "t", name))
    assert labels == [*model.predict(X).tolist(), None, None]
    assert_close(probabilities[:4], model.predict_proba(X))


@pytest.mark.parametrize("name", ["duckdb", "postgres"])
def test_a_time_of_day_with_a_zone(name):
    X = pd.DataFrame({"a": [datetime.time(12), datetime.time(10)]})
    model = tb.MixedNB({"a": "categorical"}).fit(X, ["noon", "ten"])
    with opened(name) as database:
        database.execute("CREATE TEMP TABLE t AS SELECT CAST('12:00:00+02' AS TIMETZ) AS a")
        assert database.fetch(to_sql(model, "t", name))[0] == ["ten"]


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
    model, wide = with_names("a"), tb.MultinomialNB().fit(np.eye(2, 2000), [0, 1])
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
