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
import sparse
from distributed import Client, LocalCluster
from sklearn.pipeline import make_pipeline

import tallybayes as tb

from .cases import MODELS, assert_close, assert_same_model, make_case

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
    alike = da.from_array(table.y.to_numpy(str), ((1,) * 8 + (len(table) - 8,),))
    for y in (lazy.y, table.y, lazy.y.repartition(npartitions=2), alike):
        assert_same_model(tb.dask.fit(tb.MixedNB(), X, y), expected, table[["size", "word"]])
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
    "partitions": lambda rows: rows.partitions[[2, 0, 1]],
}
RENUMBERINGS = {
    "reset": lambda rows: MOVES["sort one partition"](rows).reset_index(drop=True),
    "ignore": lambda rows: rows.sort_values("key", ignore_index=True),
    "set": lambda rows: rows.set_index("key"),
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


def test_from_pandas_sorts_rows_away_from_their_labels():
    rows = pd.DataFrame({"x": [0, 1, 10, 11], "y": [*"AABB"]}, [2, 0, 3, 1])
    X = dd.from_pandas(rows[["x"]], 2)
    assert tb.dask.fit(tb.GaussianNB(), X, rows.y).theta_.tolist() == [[0.5], [10.5]]
    for lazy in (X, X.to_dask_array(lengths=True)):
        assert_unsure(lazy, rows.y.to_numpy())
    assert_unsure(da.from_array(rows[["x"]].to_numpy()), dd.from_pandas(rows.y, 2))


@pytest.mark.parametrize(
    "index",
    [None, np.arange(24) * 7 % 24, np.arange(24) * 7 % 5, [f"r{k * 7 % 24}" for k in range(24)]],
    ids=["default", "unsorted", "repeated", "text"],
)
@pytest.mark.parametrize("sort", [True, False])
def test_series_made_apart(index, sort):
    rows = numbered(index)
    X = dd.from_pandas(rows[["x"]], 3, sort=sort)
    assert_paired(rows, X, rows.y, rows.w)
    assert_paired(
        rows, X, *(dd.from_pandas(rows[c], n, sort=sort) for c, n in (("y", 3), ("w", 5)))
    )


@pytest.mark.parametrize("move", MOVES)
def test_moved_rows_are_found_by_their_index(move):
    rows = numbered()
    lazy = dd.from_pandas(rows, 3)
    moved = MOVES[move](lazy)
    assert_paired(rows, moved[["x"]], moved.y, moved.w)
    assert_paired(rows, moved[["x"]], rows.y, lazy.w)
    assert_paired(rows, lazy[["x"]], moved.y, rows.w)
    assert_unsure(moved[["x"]], rows.y.to_numpy())
    assert_unsure(moved[["x"]], moved.y, da.from_array(rows.w.to_numpy(), 8))


@pytest.mark.parametrize("move", MOVES | RENUMBERINGS)
def test_moved_rows_without_a_telling_index(move):
    rows = numbered(np.zeros(24, int) if move in MOVES else None)
    lazy = dd.from_pandas(rows.reset_index(drop=True), 3)
    lazy = lazy.map_partitions(lambda p: p.set_axis(p.index * 0)) if move in MOVES else lazy
    moved = (MOVES | RENUMBERINGS)[move](lazy.clear_divisions())
    assert_paired(rows, moved[["x"]], moved.y, moved.w)
    assert_unsure(moved[["x"]], rows.y)
    assert_unsure(moved[["x"]], lazy.y)


@pytest.mark.parametrize("move", ["shuffle", "shuffle by tasks", "sort", "sample", "set", "join"])
def test_arrays_made_from_a_moved_frame(move):
    rows = numbered()
    moved = (MOVES | RENUMBERINGS)[move](dd.from_pandas(rows, 3))
    assert_unsure(moved[["x"]].values, rows.y.to_numpy())
    assert_unsure(moved[["x"]].values, moved.y.values)
    whole, kept = moved[["x", "y", "w"]].values, moved.persist()
    assert_paired(rows, whole[:, :1], whole[:, 1], whole[:, 2])
    assert_paired(rows, kept[["x"]].values, kept.y.values, kept.w.values)
    assert_paired(rows, kept[["x"]], kept.y.values, kept.w)


@pytest.mark.parametrize("move", MOVES)
def test_an_array_does_not_show_all_that_its_frame_went_through(move):
    rows = numbered()
    assert_unsure(MOVES[move](dd.from_pandas(rows, 3))[["x"]].values, rows.y.to_numpy())
    assert_unsure(dd.from_pandas(rows[::-1], 3)[["x"]].values, rows.y[::-1])


def test_rows_that_kept_their_order_pair_by_position(tmp_path):
    rows = numbered()
    for k in range(3):
        rows[8 * k : 8 * k + 8].to_csv(tmp_path / f"{k}.csv", index=False)
    read, lazy = dd.read_csv(tmp_path / "*.csv"), dd.from_pandas(rows, 3)
    for X in (
        read[["x"]],
        lazy[lazy.x > lazy.x.min() - 1].dropna().repartition(npartitions=2)[["x"]],
        dd.concat([lazy.partitions[:1], lazy.partitions[1:]])[["x"]],
        dd.from_dask_array(da.from_array(rows[["x"]].to_numpy(), 5)),
    ):
        assert_paired(rows, X, rows.y, rows.w.to_numpy())
        assert_paired(rows, X, lazy.y.values, read.w)
    assert_paired(rows, lazy[["x"]].to_dask_array(lengths=True), lazy.y.values, read.w)
    assert_paired(rows, read[["x"]].map_partitions(lambda part: part[::-1]), read.y, read.w)
    order = rows.key.to_numpy()
    arrays = (da.from_array(rows[c].to_numpy(), 5)[order] for c in (["x"], "y", "w"))
    assert_paired(rows, *arrays)


def test_as_many_partitions_of_other_rows():
    rows = numbered()

    def cut(column, *stops):
        parts = [rows[column].iloc[a:b] for a, b in zip((0, *stops), (*stops, 24), strict=True)]
        return dd.from_delayed(list(map(dask.delayed, parts)), meta=parts[0][:0])

    X, y, w = cut(["x"], 5, 5, 20), cut("y", 0, 9, 24), cut("w", 1, 2, 3)
    assert_paired(rows, X, y, w)
    assert_paired(rows, X.values, y.values, w.values)
    lazy = dd.from_pandas(rows, 1)
    assert_unsure(lazy[lazy.key < 12][["x"]], lazy[lazy.key >= 12].y)
    assert_unsure(lazy[lazy.key < 12][["x"]], rows[rows.key >= 12].y)


def test_an_index_that_may_or_may_not_be_meant():
    rows = numbered()
    assert_unsure(dd.from_pandas(rows[["x"]], 3), rows.y[::-1])
    keyed = rows.set_index("key")
    assert_paired(rows, dd.from_pandas(rows, 3).set_index("key")[["x"]], keyed.y, keyed.w[::-1])


@pytest.mark.parametrize("source", ["pandas", "delayed", "parquet"])
@pytest.mark.parametrize("move", [None, "shuffle", "sort", "join"])
def test_objects_are_not_read_as_text(source, move, tmp_path):
    rows = numbered().assign(
        x=lambda rows: [Decimal(f"{x:.3f}") for x in rows.x],
        flag=[True, None, False] * 8,
        word=np.array([*"ab", None, "c"] * 6, object),
    )
    if source == "parquet":
        rows.to_parquet(tmp_path / "rows", row_group_size=8)
        lazy = dd.read_parquet(tmp_path / "rows", split_row_groups=True)
    elif source == "delayed":
        lazy = dd.from_delayed([dask.delayed(rows[k : k + 8]) for k in (0, 8, 16)], meta=rows[:0])
    else:
        lazy = dd.from_pandas(rows, 3)
    lazy = (MOVES | RENUMBERINGS)[move](lazy) if move else lazy
    lazy, rows, columns = lazy[lazy.key > 1], rows[rows.key > 1], ["x", "flag", "word"]
    model, expected = tb.dask.fit(tb.MixedNB(), lazy[columns], lazy.y), tb.MixedNB()
    assert_same_model(model, expected.fit(rows[columns], rows.y), rows[columns])
    assert_close(
        np.sort(tb.dask.predict_proba(model, lazy[columns]).compute(), axis=0),
        np.sort(expected.predict_proba(rows[columns]), axis=0),
    )


def test_a_step_that_relies_on_the_text_still_gets_it():
    rows = numbered().assign(flag=[True, None, False] * 8)
    lazy = dd.from_pandas(rows, 3)
    lazy = lazy[lazy.flag == "True"]
    assert_paired(rows[::3], lazy[["x"]], lazy.y, lazy.w)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("form", [sparse.COO, sparse.GCXS, lambda X: sparse.COO(X, fill_value=1.0)])
def test_blocks_of_the_package_sparse(name, form):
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
    monkeypatch.setattr("tallybayes.model.counting.thread_count", thread_count)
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
