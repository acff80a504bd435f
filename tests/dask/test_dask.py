import datetime
import os
import threading
from decimal import Decimal
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributed import Client, LocalCluster
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import tallybayes as tb
from tests.helpers.cases import MODELS, assert_close, assert_same_model, make_case

# Empty partitions, and more than one level of merges.
CHUNKS = (0, 1, 30, 0, *[7] * 12, 5)


def sorted_case(name):
    """Most partitions hold one class."""
    case = make_case(name, 120, gaps=0.1, weights="fractional")
    case.y.sort()
    return case


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "size": rng.normal(size=90),
            "word": rng.choice([*"abcdefgh"], 90),
            "y": rng.choice(["u", "v"], 90),
        }
    )
    frame.loc[:40, "word"] = None
    return frame


@pytest.fixture
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("is_sparse", [False, True])
def test_arrays(name, is_sparse):
    case = sorted_case(name)
    X, unfitted = da.from_array(case.values, (CHUNKS, -1 if is_sparse else 4)), case.model()
    X = X.map_blocks(scipy.sparse.csr_matrix) if is_sparse else X
    model = tb.dask.fit(unfitted, X, da.from_array(case.y, 50), case.weights)
    assert_same_model(model, case.fit(), case.values)
    assert not hasattr(unfitted, "classes_")
    proba, labels = tb.dask.predict_proba(model, X), tb.dask.predict(model, X)
    assert (proba.shape, labels.shape) == ((120, 3), (120,))
    expected = model.predict_proba(case.values), model.predict(case.values)
    model.partial_fit(case.values, case.y[::-1])
    assert_close(proba.compute(), expected[0])
    np.testing.assert_array_equal(labels.compute(), expected[1])


def test_data_frames(table):
    lazy = dd.from_pandas(table, npartitions=9)
    lazy, table = lazy[lazy["size"] > 0.5], table[table["size"] > 0.5]
    X, expected = lazy[["size", "word"]], tb.MixedNB().fit(table[["size", "word"]], table.y)
    assert_same_model(tb.dask.fit(tb.MixedNB(), X, lazy.y), expected, table[["size", "word"]])
    proba = tb.dask.predict_proba(expected, X).compute()
    assert (proba.columns.tolist(), proba.index.tolist()) == (["u", "v"], table.index.tolist())
    assert_close(proba, expected.predict_proba(table[["size", "word"]]))
    assert (
        tb.dask.predict(expected, X).compute().tolist()
        == expected.predict(table[["size", "word"]]).tolist()
    )


def test_each_partition_is_read_once(table):
    reads = []

    def read(start):
        reads.append(start)
        return table[start : start + 30]

    lazy = dd.from_delayed([dask.delayed(read)(start) for start in (0, 30, 60)], meta=table[:0])
    tb.dask.fit(tb.MixedNB(), lazy[["size", "word"]], lazy.y)
    assert sorted(reads) == [0, 30, 60]


UNSURE = "Cannot tell which row of X"
MOVES = {
    "shuffle": lambda rows: rows.shuffle("key"),
    "shuffle by tasks": lambda rows: rows.shuffle("key", shuffle_method="tasks"),
    "sort": lambda rows: rows.sort_values("key"),
    "sort one partition": lambda rows: rows.repartition(npartitions=1).sort_values("key"),
    "sample": lambda rows: rows.sample(frac=1.0, random_state=0),
    "persist": lambda rows: rows.shuffle("key").persist(),
    "own function": lambda rows: rows.map_partitions(lambda part: part[::-1]),
    "partitions": lambda rows: rows.partitions[::-1],
    "largest": lambda rows: rows.nlargest(24, "key"),
    "filter": lambda rows: rows[rows.key >= 0],
    "own function, renumbered": lambda rows: MOVES["own function"](rows).reset_index(drop=True),
    "reset": lambda rows: MOVES["sort one partition"](rows).reset_index(drop=True),
    "ignore": lambda rows: rows.sort_values("key", ignore_index=True),
    "set": lambda rows: rows.set_index("key", drop=False),
    "join": lambda rows: rows.merge(dd.from_pandas(pd.DataFrame({"key": range(24)}), 2), on="key"),
}


def numbered(index=None):
    """Any wrong pairing of x with y or w changes the model."""
    rng = np.random.default_rng(0)
    columns = {"x": rng.normal(size=24), "y": np.arange(24) // 4, "w": rng.uniform(1, 2, 24)}
    return pd.DataFrame({**columns, "key": rng.permutation(24)}, index)


def assert_paired(rows, X, y, w):
    model = tb.dask.fit(tb.GaussianNB(), X, y, w)
    assert_close(model.theta_, tb.GaussianNB().fit(rows[["x"]], rows.y, rows.w).theta_)


def assert_unsure(X, y, w=None):
    with pytest.raises(ValueError, match=UNSURE):
        tb.dask.fit(tb.GaussianNB(), X, y, w)


def lazy_rows(index):
    """With an index that tells rows apart, one that cannot, or one that restarts as read_csv's."""
    rows = numbered({"unique": None, "constant": [0] * 24, "restarting": [*range(8)] * 3}[index])
    pieces = [dask.delayed(rows[start : start + 8]) for start in (0, 8, 16)]
    return rows, dd.from_delayed(pieces, meta=rows[:0])


@pytest.mark.parametrize("index", ["unique", "constant", "restarting"])
@pytest.mark.parametrize("move", MOVES)
def test_columns_of_one_frame_pair_and_those_of_another_are_refused(move, index):
    rows, lazy = lazy_rows(index)
    moved = MOVES[move](lazy)
    assert_paired(rows, moved[["x"]], moved["y"], moved["w"])
    assert_paired(rows, moved.drop(columns=["y", "w"]).drop(columns="key"), moved.y, moved.w)
    assert_paired(rows, moved[["w", "x", "y"]], "y", "w")
    assert_unsure(moved[["x"]], lazy.y)
    assert_unsure(lazy[["x"]], moved.y)
    assert_unsure(moved[["x"]], moved.y, lazy.w)


def test_an_array_from_a_frame_takes_no_series():
    lazy = dd.from_pandas(numbered(), 3)
    for moved in (lazy, lazy.nlargest(24, "x"), lazy.partitions[::-1]):
        assert_unsure(moved[["x"]].values, lazy.y)


@pytest.mark.parametrize("source", ["pandas", "csv", "parquet"])
def test_every_way_to_select_columns(source, tmp_path):
    rows = numbered()
    lazy = dd.from_pandas(rows, 3)
    if source == "csv":
        lazy = dd.read_csv(lazy.to_csv(tmp_path / "*.csv", index=False))
    elif source == "parquet":
        lazy.to_parquet(tmp_path)
        lazy = dd.read_parquet(tmp_path)
    for frame in (lazy, lazy[lazy.key >= 0].sort_values("key").assign(key=1)):
        others = frame.drop(columns=["key", "y", "w"])
        for X in (others, frame.iloc[:, [0]], frame.loc[:, ["x"]], frame[["x", "y"]][["x"]]):
            assert_paired(rows, X, frame.y, frame.w)
        assert_paired(rows, frame[["x", "y"]], "y", frame.w)
        assert_paired(rows, frame[["x", "w"]], frame.y, "w")


def test_a_frame_takes_nothing_but_its_own_columns():
    rows = numbered()
    lazy = dd.from_pandas(rows, 3)
    apart = dd.from_pandas(rows.assign(y=rows.y.to_numpy()[::-1]), 3)
    turned = lazy.y.map_partitions(lambda y: y[::-1].set_axis(y.index))
    for other in (rows.y, rows.y.to_numpy(), list(rows.y), lazy.y.values, apart.y, turned):
        assert_unsure(lazy[["x"]], other)
        assert_unsure(lazy[["x"]], lazy.y, other)
    # The frame's own x must not stand in for one that was computed from it.
    assert_unsure(lazy[["x"]] * 2, lazy.y)
    assert_unsure(lazy[lazy.key < 12][["x"]], lazy[lazy.key >= 12].y)


@pytest.mark.parametrize("model", [tb.GaussianNB(), tb.MixedNB(), tb.AutoNB()], ids=repr)
def test_named_weights_are_no_feature(model):
    rows = numbered()
    lazy = dd.from_pandas(rows, 3)
    model = tb.dask.fit(model, lazy, "y", "w")
    assert model.feature_names_in_.tolist() == ["x", "key"]
    assert_close(model.class_count_, rows.groupby("y").w.sum())
    assert tb.dask.fit(model, lazy, "y", 2.0).class_count_.tolist() == [8] * 6
    with pytest.raises(ValueError, match="sample_weight='v' is taken as the name of a column"):
        tb.dask.fit(model, lazy, "y", "v")


def test_arrays_pair_by_position_however_they_are_cut():
    rows = numbered()
    X = da.from_array(rows[["x"]].to_numpy(), ((5, 0, 15, 4), 1))
    y = da.from_array(rows.y.to_numpy(), ((0, 9, 15, 0),))
    assert_paired(rows, X, y, list(rows.w))
    is_kept = rows.key.to_numpy() > 3
    masked = X[da.from_array(is_kept, X.chunks[:1])], y[da.from_array(is_kept, y.chunks)]
    assert_paired(rows[is_kept], *masked, rows.w.to_numpy()[is_kept])
    assert_unsure(X, rows.y)
    assert_unsure(X, y, dd.from_pandas(rows.w, 3))


DAYS = pd.date_range("2024-01-01", periods=60).strftime("%Y-%m-%d").tolist()
WORDS = [f"word{letter}{other}" for letter in "abcdefgh" for other in "abcdefg"]


@pytest.mark.parametrize("model", [tb.MixedNB(), tb.AutoNB()], ids=repr)
@pytest.mark.parametrize("n_partitions", [1, 3, 20])
@pytest.mark.parametrize(
    "cells",
    [DAYS, [None] * 30 + DAYS[30:], DAYS[:15] + WORDS[:45], WORDS[:45] + DAYS[:15]],
    ids=["dates", "late dates", "some dates first", "some dates last"],
)
def test_all_partitions_agree_on_which_text_is_dates(model, n_partitions, cells):
    rows = pd.DataFrame({"a": cells, "y": np.arange(60) // 45})
    found, expected = tb.dask.fit(model, dd.from_pandas(rows, n_partitions), "y"), clone(model)
    assert found.kinds_ == expected.fit(rows, "y").kinds_
    assert_close(found.predict_proba(rows), expected.predict_proba(rows), 1e-6)


@pytest.mark.parametrize(
    ("cells", "reason"),
    [(["03/04/2024"] * 60, "column 'a' look like dates"), (DAYS[:57] + ["soon"] * 3, "'soon'")],
)
def test_dates_that_one_fit_refuses(cells, reason):
    lazy = dd.from_pandas(pd.DataFrame({"a": cells, "y": np.arange(60) % 2}), 20)
    with pytest.raises(ValueError, match=reason):
        tb.dask.fit(tb.MixedNB(), lazy, "y")


@pytest.mark.parametrize("names", [[2024, 2023, 0], [("a", 1), ("a", 2), ("b", 1)]], ids=str)
@pytest.mark.parametrize("model", [tb.MixedNB(), tb.AutoNB()], ids=repr)
def test_names_that_are_not_text(model, names):
    rows = numbered()[["x", "key", "y"]].set_axis(pd.Index(names), axis=1)
    lazy, features = dd.from_pandas(rows, 3), names[:2]
    found = tb.dask.fit(model, lazy[features], lazy[names[2]])
    expected = clone(model).fit(rows[features], rows[names[2]]).predict_proba(rows[features])
    assert_close(tb.dask.predict_proba(found, lazy[features[::-1]]).compute(), expected, 1e-6)


def test_objects_stay_objects_where_dask_is_told_to_leave_them():
    rows = numbered().assign(
        x=lambda rows: [Decimal(f"{x:.3f}") for x in rows.x],
        flag=[True, None, False] * 8,
        word=np.array([*"ab", None, "c"] * 6, object),
    )
    columns = ["x", "flag", "word"]
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = dd.from_pandas(rows, 3)
    model = tb.dask.fit(tb.MixedNB(), lazy[columns], lazy.y)
    assert_same_model(model, tb.MixedNB().fit(rows[columns], rows.y), rows[columns])
    assert_close(tb.dask.predict_proba(model, lazy).compute(), model.predict_proba(rows))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("layout", ["COO", "GCXS", "filled"])
@pytest.mark.neighbours
def test_blocks_of_the_package_sparse(name, layout):
    sparse = pytest.importorskip("sparse")
    form = {
        "COO": sparse.COO,
        "GCXS": sparse.GCXS,
        "filled": lambda X: sparse.COO(X, fill_value=1.0),
    }[layout]
    case = make_case(name)
    X = da.from_array(case.values, (25, -1)).map_blocks(form)
    model = tb.dask.fit(case.model(), X, case.y)
    assert_same_model(model, case.fit(), case.values)
    assert_close(tb.dask.predict_proba(model, X).compute(), model.predict_proba(case.values))


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["u", "v"]),
        np.array(["u", "v"], object),
        np.array([b"u", b"v"]),
        np.array([False, True], object),
        np.array([Decimal(1), Decimal(20)]),
        np.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]),
    ],
    ids=str,
)
def test_predictions_can_be_written(labels, tmp_path):
    X, y = pd.DataFrame({"x": [0, 1, 10, 11]}), labels.repeat(2)
    predicted = tb.dask.predict(tb.GaussianNB().fit(X, y), dd.from_pandas(X, 2))
    predicted.to_frame("label").to_parquet(tmp_path)
    assert pd.read_parquet(tmp_path).label.tolist() == y.tolist()


@pytest.mark.parametrize(("n_partitions", "share"), [(4, 1), (2, 2)])
def test_tasks_share_the_cores(rng, monkeypatch, n_partitions, share):
    X, y = rng.normal(size=(80_000, 100)), np.arange(80_000) % 2
    models = [tb.GaussianNB(), tb.NaiveBayesCV(tb.GaussianNB()), make_pipeline(tb.GaussianNB())]
    models = [model.fit(X[:99], y[:99]) for model in models]
    lazy, asked = da.from_array(X, (len(X) // n_partitions, -1), name=False), set()

    def thread_count(n_threads):
        if threading.current_thread() is not threading.main_thread():
            asked.add(n_threads)
        return 1

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("tallybayes.threads.pool._cpu_count", lambda: 4)
    assert tb.dask.fit(tb.GaussianNB(), lazy, y).n_threads is None
    monkeypatch.setattr("tallybayes.parts.naive.counting.thread_count", thread_count)
    tb.dask.fit(tb.GaussianNB(), lazy, y)
    for model in models:
        tb.dask.predict_proba(model, lazy).compute()
    assert max(asked) == share
    assert models[0].n_threads is None


def test_priors_wait_for_all_classes():
    case = sorted_case("gaussian")
    model = tb.dask.fit(
        case.model(priors=[0.2, 0.3, 0.5]), da.from_array(case.values, (10, -1)), case.y
    )
    assert model.class_prior_.tolist() == [0.2, 0.3, 0.5]


def test_refusals():
    X, y = da.ones((6, 2), chunks=3), np.arange(6) % 2
    for arguments, match in (
        ((tb.CategoricalNB(levels=4), X, y), "value_range"),
        ((tb.GaussianNB(), X, y[:5]), "inconsistent numbers"),
        ((tb.GaussianNB(), X, da.ones(7, chunks=4)), "inconsistent numbers"),
        ((tb.GaussianNB(), X[:0], y[:0]), "0 sample"),
        ((tb.GaussianNB(), X.compute(), y), "Dask array"),
        ((tb.MultinomialNB(), -X, y), "Negative"),
        ((tb.NaiveBayesCV(tb.GaussianNB()), X, y), "rows in memory"),
    ):
        with pytest.raises((ValueError, TypeError), match=match):
            tb.dask.fit(*arguments)


@pytest.mark.slow
def test_on_a_cluster(client, table):
    lazy = dd.from_pandas(table, npartitions=11)
    model = tb.dask.fit(tb.MixedNB(), lazy[["size", "word"]], lazy.y)
    proba = tb.dask.predict_proba(model, lazy[["size", "word"]]).compute()
    assert_close(
        proba,
        tb.MixedNB().fit(table[["size", "word"]], table.y).predict_proba(table[["size", "word"]]),
    )


def die_part_way(block, folder):
    """Kill the worker that reaches the ninth partition, once."""
    for number in range(99):
        try:
            Path(folder, str(number)).touch(exist_ok=False)
            break
        except FileExistsError:
            continue
    if number == 8:
        os._exit(1)
    return block


@pytest.mark.slow
def test_a_killed_worker_loses_no_row(client, tmp_path):
    case = sorted_case("mixed")
    X = da.from_array(case.values, (CHUNKS, -1)).map_blocks(
        die_part_way, tmp_path, meta=case.values[:0]
    )
    model = tb.dask.fit(case.model(), X, case.y, case.weights)
    assert len(os.listdir(tmp_path)) > len(CHUNKS)
    client.wait_for_workers(2, timeout=120)
    assert_same_model(model, case.fit(), case.values)
