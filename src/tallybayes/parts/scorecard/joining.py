"""Join the levels of columns into few bins, by their counts of the two classes.

A strip is one column's levels, side by side. Those of all columns and folds are joined at once.
"""

__lazy_modules__ = ["scipy.optimize"]

from typing import NamedTuple

import numpy as np
import scipy.optimize

from ...arrays import Mask, Positions, Reals
from ...kernels.fitting.bin_joining import join_bins
from .evidence import NEXT_TO_NOTHING, weights_of_evidence

# The nats that an edge must gain, and more for each row, to be worth a line of the card.
EDGE_GAIN, GAIN_PER_ROW = 0.1, 5e-5
# Those that a turn must gain beyond its edges.
TURN_GAIN = 12.0
# A bin has so many rows, or else this share of its column, in a table that is too short for that.
FEWEST_ROWS, ENOUGH_SHARE = 10, 0.1
# A turn is sought in the rate of the rows this near to a level: a share of all, and some more.
NEAR_SHARE, NEAR_ROWS = 0.02, 15
# A category's rate is judged as if it had so many more rows, at the rate of all.
DOUBTING_ROWS = 30
# Categories of about one rate start out together, so that no strip is much longer than this.
MOST_STARTS = 256
# A shape's direction before its turn, and after it.
SHAPES = np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]])
# From one strip to the next, more than any two signed rates differ.
RATE_STEP = 3


class Strips(NamedTuple):
    # (levels, 2), in rows.
    counts: Reals
    # Each strip's first level, and the end. No strip is empty.
    bounds: Positions
    # By strip: the rows that have a value, and the classes' shares of all rows.
    n_rows: Reals
    shares: Reals

    def by_level(self, values: np.ndarray) -> np.ndarray:
        return values.repeat(np.diff(self.bounds), axis=0)

    @property
    def rows(self) -> Reals:
        return self.counts[:, 0] + self.counts[:, 1]

    @property
    def numbers(self) -> Positions:
        """Each level's strip."""
        return self.by_level(np.arange(len(self.n_rows)))


class Limits(NamedTuple):
    max_bins: int
    min_share: float


def bins_of_numbers(strips: Strips, directions: Positions, limits: Limits) -> Positions:
    """Each level's bin. The rate follows a strip's direction or, if that is 0, the best shape."""
    rows, numbers = strips.rows + NEXT_TO_NOTHING, strips.numbers
    rates, nearby = strips.counts[:, 1] / rows, _nearby_rates(strips)
    starts, fits = np.zeros((len(SHAPES), len(rows)), bool), []
    for is_first, (before, after) in zip(starts, SHAPES.tolist(), strict=True):
        is_after = _is_after_peak(strips, before * nearby) if before != after else False
        # The steps keep one call of isotonic regression from pooling across strips, or a turn.
        keys = np.where(is_after, after, before) * rates + RATE_STEP * (2 * numbers + is_after)
        is_first[scipy.optimize.isotonic_regression(keys, weights=rows).blocks[:-1]] = True
        fit = _join(strips, limits, is_first) - TURN_GAIN * (before != after)
        is_allowed = (directions == 0) | ((directions == before) & (directions == after))
        fits.append(np.where(is_allowed, fit, -np.inf))
    is_first = starts[np.argmax(fits, axis=0)[numbers], np.arange(len(rows))]
    return _numbered(strips, _without_contradictions(strips, is_first))


def bins_of_categories(strips: Strips, limits: Limits) -> Positions:
    """Each level's bin, from the lowest rate up."""
    rates = doubted_rates(strips.counts, strips.by_level(strips.shares[:, 1]))
    order = np.argsort(rates + RATE_STEP * strips.numbers, kind="stable")
    # A category that is too rare to stand alone must not pick its neighbour by its luck.
    is_rare = strips.rows < strips.by_level(_least_rows(strips, limits))
    doubted = np.column_stack([1 - rates, rates]) * strips.rows[:, None]
    strips = strips._replace(counts=np.where(is_rare[:, None], doubted, strips.counts)[order])
    ends = strips.rows.cumsum()
    ranks = ends - strips.rows / 2 - strips.by_level((ends - strips.rows)[strips.bounds[:-1]])
    stretches = np.floor(MOST_STARTS * ranks / strips.by_level(strips.n_rows + NEXT_TO_NOTHING))
    is_first = np.diff(stretches, prepend=-1) != 0
    _join(strips, limits, is_first)
    bins = np.empty(len(order), np.intp)
    bins[order] = _numbered(strips, is_first)
    return bins


def doubted_rates(counts: Reals, rate_of_all: Reals | float) -> Reals:
    return (counts[:, 1] + DOUBTING_ROWS * rate_of_all) / (counts.sum(axis=1) + DOUBTING_ROWS)


def _least_rows(strips: Strips, limits: Limits) -> Reals:
    fewest = np.minimum(FEWEST_ROWS, ENOUGH_SHARE * strips.n_rows)
    return np.maximum(limits.min_share * strips.n_rows, fewest)


def _join(strips: Strips, limits: Limits, is_first: Mask) -> Reals:
    least_rows, flags = _least_rows(strips, limits), is_first.view(np.uint8)
    gain = EDGE_GAIN + GAIN_PER_ROW * strips.n_rows.max()
    return join_bins(strips.counts, strips.bounds, least_rows, limits.max_bins, gain, flags)


def _nearby_rates(strips: Strips) -> Reals:
    rows = np.cumulative_sum(strips.rows + NEXT_TO_NOTHING, include_initial=True)
    events = np.cumulative_sum(strips.counts[:, 1], include_initial=True)
    middles, reach = (
        (rows[:-1] + rows[1:]) / 2,
        strips.by_level(NEAR_SHARE * strips.n_rows + NEAR_ROWS),
    )
    low = np.maximum(middles - reach, strips.by_level(rows[strips.bounds[:-1]]))
    high = np.minimum(middles + reach, strips.by_level(rows[strips.bounds[1:]]))
    nearby = np.interp(high, rows, events) - np.interp(low, rows, events)
    # At a strip's ends, the rate of all rows stands in for the rows that are not there.
    lacking = 2 * reach - (high - low)
    return (nearby + lacking * strips.by_level(strips.shares[:, 1])) / (2 * reach)


def _is_after_peak(strips: Strips, heights: Reals) -> Mask:
    places, starts = np.arange(len(heights)), strips.bounds[:-1]
    # Rounding must not decide between equal heights.
    is_highest = heights >= strips.by_level(np.maximum.reduceat(heights, starts)) - NEXT_TO_NOTHING
    peaks = np.minimum.reduceat(np.where(is_highest, places, len(places)), starts)
    return places > strips.by_level(peaks)


def _without_contradictions(strips: Strips, is_first: Mask) -> Mask:
    """Smoothing takes more from a small bin's evidence, which may then rank it against its rate."""
    numbers = strips.numbers
    while True:
        firsts = np.flatnonzero(is_first)
        counts, own = np.add.reduceat(strips.counts, firsts), numbers[firsts]
        rates = counts[:, 1] / (counts.sum(axis=1) + NEXT_TO_NOTHING)
        evidence = weights_of_evidence(counts, strips.shares[own])
        contradicts = (np.diff(rates) * np.diff(evidence) < 0) & (np.diff(own) == 0)
        if not contradicts.any():
            return is_first
        is_first[firsts[1:][contradicts]] = False


def _numbered(strips: Strips, is_first: Mask) -> Positions:
    bins = is_first.cumsum(dtype=np.intp)
    return bins - strips.by_level(bins[strips.bounds[:-1]])
