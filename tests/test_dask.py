import os
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributed import Client, LocalCluster

import tallybayes as tb

from .cases import CLASSIFIERS, assert_close, assert_same_model, make_case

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


@pytest.mark.parametrize("name", CLASSIFIERS)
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
