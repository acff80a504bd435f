"""Large inputs, and what they cost in memory."""

import ctypes
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.sparse

import tallybayes as tb
from bench.measure import peak_bytes, restart_process_peak, traced_bytes
from tests.helpers.cases import CLASSIFIERS, assert_close, assert_same_model, make_case

# Two threads' pieces of converted input.
FIXED_BYTES = 40e6


def test_memory_from_malloc_is_measured():
    if not restart_process_peak():
        pytest.skip("the process's peak memory cannot be measured here")
    libc, size = ctypes.CDLL(None), 20_000_000
    libc.malloc.restype = ctypes.c_void_p

    def use_and_free():
        buffer = ctypes.c_void_p(libc.malloc(ctypes.c_size_t(size)))
        ctypes.memset(buffer, 1, size)
        libc.free(buffer)

    assert traced_bytes(use_and_free) < size / 100
    # From the second time on, malloc has a freed buffer to hand out.
    for _ in range(3):
        assert peak_bytes(use_and_free) == pytest.approx(size, rel=0.15)


@pytest.mark.slow
def test_more_than_two_billion_cells(tmp_path):
    n_rows, n_columns = 2**21 + 3, 1025
    # Only the last rows are written, so that the file stays sparse on disk.
    X = np.memmap(tmp_path / "cells", np.uint8, "w+", shape=(n_rows, n_columns))
    X[-2:, -9:] = 1
    y = np.arange(n_rows) >= n_rows - 2
    assert X[:-2].size > 2**31
    model = tb.BernoulliNB(alpha=1e-3).fit(X, y)
    np.testing.assert_array_equal(model.feature_count_, [np.zeros(n_columns), 2 * X[-1]])
    np.testing.assert_array_equal(model.predict(X), y)


@pytest.mark.slow
def test_memory_stays_flat_over_a_million_calls():
    case, process = make_case("gaussian"), psutil.Process()
    model, row, label = case.fit(), case.values[:1], case.y[:1]

    def resident_after(n_calls):
        for _ in range(n_calls):
            model.partial_fit(row, label)
        for _ in range(n_calls):
            model.predict_proba(row)
        return process.memory_info().rss

    before = resident_after(10_000)
    assert resident_after(1_000_000) - before < 4e6


def peak_of_many_classes():
    y = np.arange(1_000_000) % 10_000
    X, model, found = np.column_stack([y // 100, y % 100]), tb.CategoricalNB(n_threads=2), []
    peak = peak_bytes(lambda: found.append(model.fit(X, y).predict(X)))
    np.testing.assert_array_equal(found[0], y)
    return peak


@pytest.mark.slow
def test_many_classes_need_no_rows_by_classes_array():
    # In a new process, as after large calls malloc keeps what is freed during the next.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(peak_of_many_classes).result() < 100e6


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda X: X.astype(">f4"),
        scipy.sparse.csr_array,
        lambda X: pd.DataFrame(X).astype({0: "f4"}),
    ],
    ids=["Fortran", "byte-swapped", "sparse", "table"],
)
def test_the_input_is_never_converted_whole(name, form):
    case = make_case(name, 1000, 40)
    X, y, model = (
        form(np.tile(case.values, (400, 1))),
        np.tile(case.y, 400),
        case.model(n_threads=2),
    )
    assert (
        peak_bytes(lambda: model.fit(X, y).predict_proba(X)) < (16 + 3 * 8) * len(y) + FIXED_BYTES
    )
    assert_close(model.class_count_, 400 * case.fit().class_count_)


@pytest.mark.parametrize("make", [tb.BernoulliNB, tb.MultinomialNB, tb.ComplementNB])
def test_one_sparse_row_costs_no_more_than_the_row(make):
    X = scipy.sparse.csr_array(([1.0, 1.0], [5, 999_999], [0, 1, 2]), (2, 1_000_000))
    model, row = make().fit(X, [0, 1]), X[:1]
    # The process's size moves in batches of pages, so its bound is a byte a column.
    for measure, bound in ((traced_bytes, 20_000), (peak_bytes, X.shape[1])):
        assert measure(lambda: model.partial_fit(row, [0])) < bound
        model.predict(row)
        assert measure(lambda: model.predict_proba(row)) < bound


def test_a_read_only_memory_map(tmp_path):
    case = make_case("gaussian")
    np.save(tmp_path / "X.npy", case.values)
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert_same_model(case.fit(X), case.fit(), X, 0)
