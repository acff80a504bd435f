"""How work is cut for threads, on a machine with more cores than this one has."""

import numpy as np
import pytest
import scipy.sparse

import tallybayes as tb
from tallybayes.threads import plan
from tests.helpers.cases import MODELS, make_case

MANY = 256
# Rows, cells a row, columns, classes, cells of the counts, the work of a cell, and whether sparse.
WORKLOADS = {
    "16 levels": (60_000, 784, 784, 10, 10 * 784 * 17, 1, False),
    "256 levels": (60_000, 784, 784, 10, 10 * 784 * 257, 1, False),
    "Gaussian images": (60_000, 784, 784, 10, 10 * 784 * 6, 1, False),
    "multinomial images": (60_000, 784, 784, 10, 10 * 784, 1, False),
    "narrow": (1_000_000, 20, 20, 2, 2 * 20 * 11, 1, False),
    "text": (11_314, 158, 130_107, 20, 20 * 130_107, plan.SPARSE_CELL_WORK, True),
}


@pytest.mark.parametrize("name", WORKLOADS)
@pytest.mark.parametrize(("scale", "fewest"), [(1, 16), (10, 64)])
def test_workloads_have_enough_tasks(name, scale, fewest):
    n_rows, row_cells, n_columns, n_classes, n_cells, cell_work, sparse = WORKLOADS[name]
    n_rows *= scale
    spans = plan.counting_spans(n_rows, n_rows * row_cells * cell_work, n_cells, None)
    first_step = plan.steps(spans[0][1], row_cells, None)[0][1] * row_cells * cell_work
    tiles = plan.counting_tiles(first_step, n_columns, n_classes, MANY // len(spans), sparse=sparse)
    assert len(spans) * len(tiles) >= fewest
    assert (len(spans) - 1) * n_cells <= plan.MAX_SCRATCH_CELLS
    work = plan.row_scoring_work(row_cells, n_classes, sparse=sparse)
    assert len(plan.scoring_spans(n_rows, work, 2048, None)) >= fewest


@pytest.mark.parametrize(("n_rows", "fewest"), [(1_000_000, 16), (10_000_000, 64)])
def test_tables_have_enough_tasks(n_rows, fewest):
    assert len(plan.counting_spans(n_rows, 14 * n_rows, 15_000, 74_898)) >= fewest
    assert len(plan.scoring_spans(n_rows, 26, 2048, 74_898)) >= fewest


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("by_class", [False, True])
def test_tiles_own_each_cell_once(rng, sparse, by_class):
    for n_columns, n_classes, n_threads in rng.integers(1, [900, 30, 70], (50, 3)):
        owners = np.zeros((n_classes, n_columns))
        for columns, classes in plan.counting_tiles(
            1e9, n_columns, n_classes, n_threads, sparse=sparse, by_class=by_class
        ):
            owners[slice(*classes), slice(*columns)] += 1
        assert (owners == 1).all()


def test_small_work_stays_on_the_calling_thread():
    assert plan.counting_spans(1000, 20_000, 100, None) == [(0, 1000)]
    assert plan.scoring_spans(1000, 32, 2048, None) == [(0, 1000)]
    assert len(plan.counting_tiles(20_000, 2000, 9, MANY, sparse=False)) == 1


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("weights", [None, "fractional"])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, scipy.sparse.csr_array])
def test_no_tile_of_columns_or_classes_changes_a_bit(monkeypatch, name, weights, form):
    case = make_case(name, 2400, 700, 3, gaps=0.0002, weights=weights, whole=False)
    X, cuts, counting_tiles = form(case.values), [], plan.counting_tiles

    def recorded(*arguments, **options):
        cuts.append(counting_tiles(*arguments, **options))
        return cuts[-1]

    monkeypatch.setattr(plan, "MIN_SHARED_WORK", 2**15)
    monkeypatch.setattr(plan, "MAX_SCRATCH_CELLS", 0)
    monkeypatch.setattr(plan, "counting_tiles", recorded)
    one, *others = (case.fit(X, n_threads=n).predict_log_proba(X) for n in (1, 2, 7, 33))
    for other in others:
        np.testing.assert_array_equal(other, one)
    # All classes of a histogram's column share its keys.
    for side in (0,) if name == "histogram" else (0, 1):
        assert any(len({tile[side] for tile in tiles}) > 1 for tiles in cuts)


@pytest.mark.parametrize("form", [np.asarray, lambda y: y.astype(str), lambda y: y.astype(float)])
def test_labels_that_only_some_spans_have(form):
    y = form(np.repeat([7, 3, 7, 100], 200_000))
    model = tb.BernoulliNB().fit(np.ones((len(y), 1), dtype=bool), y)
    classes, counts = np.unique(y, return_counts=True)
    np.testing.assert_array_equal(model.classes_, classes)
    np.testing.assert_array_equal(model.class_count_, counts)
