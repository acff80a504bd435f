"""Many levels fit any labels by chance. How much of a column's evidence is more than that?

Counts are classes by slots, and column j has the slots from offsets[j] to offsets[j + 1], at least
one. Weights count as rows.
"""

from typing import Any

import numpy as np

from ...arrays import Mask, Positions, Reals

# Bins are smoothed into far fewer than they are, so they are also judged in this many groups.
BIN_GROUPS = 8
# Fewer levels than these are categories, however few rows they have.
FEWEST_IDENTIFIERS = 10


def ratio(top: Reals, bottom: Reals | float) -> Reals:
    """0 where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


def _by_column(values: np.ndarray, offsets: Positions) -> Reals:
    return np.add.reduceat(values, offsets[:-1], axis=-1, dtype=np.float64)


def expected_counts(counts: Reals, offsets: Positions) -> Reals:
    """What the counts would be if each column's levels said nothing of the class."""
    totals = _by_column(counts, offsets)
    return ratio(totals, totals.sum(axis=0)).repeat(np.diff(offsets), axis=1) * counts.sum(axis=0)


def share_of_chi_squared(chi_squared: Any, n_levels: Any, n_classes: Any, n_rows: Any) -> Reals:
    """The share of it that the levels beyond two would not give.

    What they give is taken as its mean under random labels, plus two standard deviations. No less
    is left than the share of two levels, so that noise is on a par in all columns.
    """
    freedom = np.maximum(n_levels - 2, 0) * np.maximum(n_classes - 1, 0)
    chance = freedom * (1 + 1 / np.maximum(n_rows - 1, 1)) + 2 * np.sqrt(2 * freedom)
    return np.maximum(ratio(chi_squared - chance, chi_squared), 1 / np.maximum(n_levels - 1, 1))


def share_beyond_chance(counts: Reals, offsets: Positions) -> Reals:
    """`share_of_chi_squared` for each column."""
    expected, totals = expected_counts(counts, offsets), _by_column(counts, offsets)
    surplus = counts - expected
    chi_squared = _by_column((ratio(surplus, expected) * surplus).sum(axis=0), offsets)
    n_levels, n_classes = _by_column(counts.any(axis=0), offsets), np.count_nonzero(totals, axis=0)
    return share_of_chi_squared(chi_squared, n_levels, n_classes, totals.sum(axis=0))


def share_beyond_chance_in_bins(counts: Reals, offsets: Positions, widths: Positions) -> Reals:
    """The same for levels that have an order, of which column j has widths[j]."""
    starts = offsets[:-1, None] + widths[:, None] * np.arange(BIN_GROUPS) // BIN_GROUPS
    starts = np.union1d(starts, offsets[-1:])
    fine = share_beyond_chance(counts, offsets)
    groups = _by_column(counts, starts), starts.searchsorted(offsets)
    coarse, floor = share_beyond_chance(*groups), 1 / np.maximum(np.diff(groups[1]) - 1, 1)
    return np.where(coarse > floor, np.maximum(coarse, fine), fine)


def are_identifiers(counts: Reals, offsets: Positions) -> Mask:
    """Which columns have many levels, with under two rows to a level."""
    n_levels = _by_column(counts.any(axis=0), offsets)
    n_pure = _by_column(np.count_nonzero(counts, axis=0) == 1, offsets)
    n_rows = _by_column(counts.sum(axis=0), offsets)
    # Light weights make any column look sparse, but not its levels pure.
    return (n_levels >= FEWEST_IDENTIFIERS) & (n_rows < 2 * n_levels) & (2 * n_pure > n_levels)
