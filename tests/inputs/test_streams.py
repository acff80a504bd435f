"""Rows that come once, a batch at a time."""

import copy
import itertools

import numpy as np
import pandas as pd
import polars as pl
import psutil
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

import tallybayes as tb
from tests.helpers.cases import assert_close, assert_same_model
from tests.helpers.production import ALL, MESSAGES, ONE_PASS, customers, labelled_case

TABLE = customers()


@pytest.fixture
def short_batches(monkeypatch):
    monkeypatch.setattr("tallybayes.inputs.streams.BATCH_ROWS", 25)


def reader(table, size=7):
    return pa.Table.from_pandas(table, preserve_index=False).to_reader(size)


def pieces(table, size):
    return (table[start : start + size] for start in range(0, len(table), size))


class OnlyTheProtocol:
    def __init__(self, path):
        self.source = pq.read_table(path).to_reader(7)

    def __arrow_c_stream__(self, requested_schema=None):
        return self.source.__arrow_c_stream__(requested_schema)


def duckdb():
    return pytest.importorskip("duckdb")


SOURCES = {
    "reader": lambda path: pq.read_table(path).to_reader(7),
    "batches": lambda path: pq.ParquetFile(path).iter_batches(10),
    "file": pq.ParquetFile,
    "dataset": pyarrow.dataset.dataset,
    "scanner": lambda path: pyarrow.dataset.dataset(path).scanner(batch_size=9),
    "protocol": OnlyTheProtocol,
    "duckdb relation": lambda path: duckdb().read_parquet(str(path)),
    "duckdb result": lambda path: duckdb().execute("from read_parquet(?)", [str(path)]),
    "pandas pieces": lambda path: pieces(pd.read_parquet(path), 50),
    "polars pieces": lambda path: pl.read_parquet(path).iter_slices(50),
    "records": lambda path: iter(pq.read_table(path).to_pylist()),
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
@pytest.mark.filterwarnings("ignore:Arrow output on a DB-API result")
def test_every_source(source, tmp_path, short_batches):
    TABLE.to_parquet(path := tmp_path / "rows.parquet", row_group_size=30)
    expected, model = tb.MixedNB().fit(TABLE, "churned"), tb.MixedNB().fit(source(path), "churned")
    assert model.kinds_ == expected.kinds_
    assert_same_model(model, expected, TABLE)
    assert_close(model.predict_proba(source(path)), expected.predict_proba(TABLE))
    assert_array_equal(model.predict(source(path)), expected.predict(TABLE))
    assert model.score(source(path), "churned") == expected.score(TABLE, "churned")


@pytest.mark.parametrize("name", ONE_PASS)
def test_a_stream_gives_the_model_of_one_fit(name, short_batches, rng):
    model, table = labelled_case(name)
    table, weights = table.sort_values("label"), rng.integers(0, 3, len(table))
    weights[:28] *= name != "gaussian"
    expected = copy.copy(model).fit(table, "label", weights)
    assert_same_model(copy.copy(model).fit(reader(table), "label", weights), expected, table)
    for rows in (slice(30), slice(30, None)):
        model.partial_fit(reader(table[rows]), "label", sample_weight=weights[rows])
    assert_same_model(model, expected, table)
    assert model.score(reader(table), "label", weights) == expected.score(table, "label", weights)
    assert model.fit(reader(table), "label", 2).class_count_.sum() == 2 * len(table)


@pytest.mark.parametrize("name", ALL)
def test_every_classifier_scores_a_stream(name, short_batches):
    model, table = labelled_case(name)
    model.fit(table, "label")
    for method in ("predict", "predict_proba", "predict_log_proba", "predict_joint_log_proba"):
        assert_close(getattr(model, method)(reader(table)), getattr(model, method)(table))
    assert model.score(reader(table), table["label"]) == model.score(table, "label")


def test_short_batches_do_not_decide_the_kinds():
    notes = [f"the customer said {label} in call {k}" for k, label in enumerate(TABLE["churned"])]
    table = TABLE.assign(note=notes)
    for rows, kind in ((table, "text"), (table[:10], "categorical")):
        model = tb.MixedNB().fit(reader(rows, 1), "churned")
        assert model.kinds_["note"] == kind
        assert_same_model(model, tb.MixedNB().fit(rows, "churned"), rows)


def test_later_batches_bring_classes_kinds_and_levels():
    table = TABLE.sort_values("churned").assign(
        late=[None] * 100 + ["u", "v"] * 10,
        # Numbers as text, until the words come.
        size=[f"{k}.5" for k in range(60)] + [*"abcdef"] * 10,
    )
    model = tb.MixedNB(class_prior=[0.2, 0.3, 0.5])
    expected = copy.copy(model).fit(table, "churned")
    assert_same_model(model.fit(pieces(table, 25), "churned"), expected, table)
    with pytest.raises(ValueError, match="'size' look like numbers"):
        tb.MixedNB().fit(pieces(table[:60], 10), "churned")


def test_empty_batches_and_changing_schemas():
    first, second = (pa.Table.from_pandas(part) for part in (TABLE[:60], TABLE[60:].iloc[:, ::-1]))
    model = tb.MixedNB().fit(iter([first[:0], first, TABLE[:0], second]), "churned")
    assert_same_model(model, tb.MixedNB().fit(TABLE, "churned"), TABLE)


def failing(table):
    yield from pieces(table, max(len(table) // 3, 1))
    raise OSError("The connection was lost.")


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_stream_that_fails_changes_nothing(method, short_batches):
    model = tb.MixedNB().fit(TABLE, "churned")
    before, learn = copy.copy(model), getattr(model, method)
    with pytest.raises(OSError, match="connection"):
        learn(failing(TABLE), "churned")
    bad = TABLE.assign(age=np.where(np.arange(120) == 60, np.inf, 1))
    with pytest.raises(ValueError, match=r"from row 56 of the stream: .*'age' holds inf in row 4"):
        learn(reader(bad), "churned")
    for n_weights, size in itertools.product((119, 121), (7, 200)):
        with pytest.raises(ValueError, match=f"120 rows, but sample_weight has {n_weights}"):
            learn(reader(TABLE, size), "churned", sample_weight=np.ones(n_weights))
    with pytest.raises(TypeError, match="also holds a dict"):
        learn(iter([TABLE, TABLE, TABLE, {}]), "churned")
    assert_same_model(model, before, TABLE, 0)
    with pytest.raises(OSError, match="connection"):
        getattr(fresh := tb.MixedNB(), method)(failing(TABLE), "churned")
    assert not hasattr(fresh, "classes_")


def test_declared_classes(short_batches):
    model = tb.MixedNB().partial_fit(reader(TABLE), "churned", ["gone", "no", "soon", "yes"])
    with pytest.raises(ValueError, match="do not exist in the initial classes"):
        model.partial_fit(reader(TABLE.assign(churned="who")), "churned")
    assert model.class_count_.tolist() == [0, *TABLE["churned"].value_counts().sort_index()]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda X: tb.NaiveBayesCV(tb.MixedNB()).fit(X, "churned"), "update"),
        (lambda X: tb.NaiveBayesCV(tb.MixedNB()).fit(X, TABLE["churned"]), "update"),
        (lambda X: tb.loo_predict_proba(tb.MixedNB(), X, "churned"), "stream"),
        (lambda X: tb.TextNB().fit(X, "churned"), "partial_fit"),
        (lambda X: tb.CategoricalNB(levels=4).fit(X, "churned"), "value_range"),
        (lambda X: tb.CategoricalNB(levels=4).partial_fit(X, "churned"), "value_range"),
        (lambda X: tb.MixedNB().fit(X, TABLE["churned"]), "y must be the name"),
        (lambda X: tb.MixedNB().fit(TABLE, "churned").explain(X), "stream"),
        (lambda X: tb.MixedNB().predict(X), "not fitted"),
        (lambda X: tb.MixedNB().score(X, "churned"), "not fitted"),
    ],
)
def test_refusals_leave_the_stream_unread(call, words):
    for stream in (reader(TABLE), (batch for batch in reader(TABLE))):
        with pytest.raises((ValueError, NotFittedError), match=words):
            call(stream)
        assert sum(map(len, stream)) == len(TABLE)


def test_levels_with_a_known_range(short_batches):
    table = TABLE[["age", "churned"]]
    given = tb.CategoricalNB(levels=4, value_range=(0, 99))
    expected = copy.copy(given).fit(table, "churned")
    assert_same_model(given.fit(reader(table), "churned"), expected, table)
    found = tb.CategoricalNB(levels=4).fit(table, "churned").partial_fit(reader(table), "churned")
    assert_same_model(found, tb.CategoricalNB(levels=4).fit(table, "churned", 2), table)


def test_a_stream_that_has_been_read():
    model = tb.MixedNB().fit(stream := reader(TABLE), "churned")
    with pytest.raises(ValueError, match="open it again"):
        model.predict(stream)


def test_classes_must_not_change_under_a_stream():
    model = tb.MixedNB().fit(TABLE, "churned")

    def learning():
        yield from pieces(TABLE, 40)
        model.partial_fit(TABLE[:1], ["gone"])
        yield TABLE

    with pytest.raises(RuntimeError, match="classes changed"):
        model.predict(learning())


def test_streams_of_texts():
    expected = tb.TextNB(class_prior=[0.2, 0.3, 0.5]).partial_fit(MESSAGES, "kind")
    for stream in (pieces(MESSAGES, 1), reader(MESSAGES, 2)):
        model = tb.TextNB(class_prior=[0.2, 0.3, 0.5]).partial_fit(stream, "kind")
        assert_same_model(model, expected, MESSAGES)
    with pytest.raises(OSError, match="connection"):
        model.partial_fit(failing(MESSAGES), "kind")
    assert_same_model(model, expected, MESSAGES)
    assert_close(model.predict_proba(pieces(MESSAGES, 4)), expected.predict_proba(MESSAGES))
    model.partial_fit(pieces(MESSAGES, 2), "kind")
    assert_same_model(model, expected.partial_fit(MESSAGES, "kind"), MESSAGES)


@pytest.mark.slow
def test_a_hundred_million_rows_in_flat_memory(rng):
    y, used = rng.integers(0, 2, 100_000), []
    noise, plans = rng.normal(size=len(y)), pa.array(np.array(["a", "b"])[y])

    def batches():
        for k in range(1000):
            used.append(psutil.Process().memory_info().rss)
            yield pa.record_batch({"x": noise + y + k / 1000, "plan": plans, "y": y.copy()})

    model = tb.MixedNB().fit(batches(), "y")
    assert model.class_count_.tolist() == (1000 * np.bincount(y)).tolist()
    assert max(used) - max(used[:100]) < 50e6
