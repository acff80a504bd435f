"""The joining of bins, against its twin in NumPy."""

import numpy as np
import pytest
from scipy.special import xlogy

from tallybayes.kernels.fitting.bin_joining import join_bins
from tests.helpers.cases import assert_close


def fit_of(counts):
    return xlogy(counts, counts).sum(axis=-1) - xlogy(counts.sum(axis=-1), counts.sum(axis=-1))


def twin(counts, firsts, least_rows, max_bins, min_gain):
    """Each step tries every join, and measures the whole fit anew."""

    def fit(starts):
        return fit_of(np.add.reduceat(counts, starts)).sum()

    while len(firsts) > 1:
        is_small = np.add.reduceat(counts, firsts).sum(axis=1) < least_rows
        edges = [k for k in range(1, len(firsts)) if is_small[k - 1 : k + 1].any()]
        best = max((np.delete(firsts, k) for k in edges or range(1, len(firsts))), key=fit)
        if not edges and len(firsts) <= max_bins and fit(firsts) - fit(best) > min_gain:
            break
        firsts = best
    return firsts, fit(firsts)


@pytest.mark.parametrize(("max_bins", "min_gain"), [(1, 0), (4, 0), (8, 2), (99, 9)])
def test_the_twin_agrees(rng, max_bins, min_gain):
    bounds = np.cumsum([0, 1, 2, *rng.integers(1, 40, 12)])
    counts, least_rows = rng.gamma(0.7, 30, (bounds[-1], 2)), rng.uniform(0, 200, len(bounds) - 1)
    starts = rng.random(len(counts)) < 0.7
    is_first = starts.astype(np.uint8)
    fits = join_bins(counts, bounds, least_rows, max_bins, min_gain, is_first)
    for strip, cells in enumerate(map(slice, bounds[:-1], bounds[1:], strict=True)):
        firsts = np.union1d([0], np.flatnonzero(starts[cells]))
        firsts, fit = twin(counts[cells], firsts, least_rows[strip], max_bins, min_gain)
        assert np.flatnonzero(is_first[cells]).tolist() == firsts.tolist()
        assert_close(fits[strip], fit)


@pytest.mark.parametrize("bounds", [[0, 5], [-1, 4], [2, 2], [0, 2, 4]])
def test_bounds_are_checked(bounds):
    with pytest.raises(ValueError, match="differ in shape"):
        join_bins(np.ones((4, 2)), np.array(bounds), np.ones(1), 2, 0, np.ones(4, np.uint8))
