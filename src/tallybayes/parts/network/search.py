"""The rows in which parents are sought, and what can be measured in them."""

import functools
from typing import NamedTuple

import numpy as np

from ...arrays import Codes, Positions, Reals, ranges_of
from ...inputs.sampling import draw
from ...kernels.likelihoods.binning import group_bins
from ...kernels.network.dependence import fill_gains
from ...kernels.network.level_columns import COARSE_UNKNOWN
from ...threads.plan import map_ranges
from ..order import class_correlations
from ..patterns import Patterns
from .coarse_bins import CoarseBins
from .columns import Columns
from .likeness import LevelLikeness
from .network import LevelColumns, Network
from .table_counts import TableCounts

# The search reads about this many cells, in a number of rows between these.
SEARCH_CELLS, SEARCH_ROWS = 2**20, (2**12, 2**14)
# The categories after these share one coarse level.
TOP_CATEGORIES = 15
# A level is rare if it has fewer rows than this, and less than this share of them.
RARE_ROWS, RARE_SHARE = 5, 0.01
# So many rows show well enough how many are copies.
CHECKED_ROWS = 512
# Columns are ranked by what so many bins of them say about the class.
RANKING_BINS = 8
WORD_BITS = 64


def doubt_among(n_choices: int) -> float:
    """What is picked by luck looks good in leave-one-out too, so it must beat the luckiest."""
    return 2 * np.log(n_choices)


class SortedSample(NamedTuple):
    """Rows in stretches that `bounds` marks. At first, those are the classes."""

    levels: np.ndarray
    bounds: Positions
    weights: Reals

    def pooled(self) -> SortedSample:
        return self._replace(bounds=self.bounds[[0, -1]])


class Bits(NamedTuple):
    """For some columns, whether each row is above the median. Each class starts a word."""

    # (columns, words), and each class's first word and the end.
    words: np.ndarray
    bounds: Positions
    # By class.
    n_rows: Positions

    def n_ones(self, words: np.ndarray) -> Positions:
        """(columns, classes), for these or other words of the same rows."""
        return np.add.reduceat(np.bitwise_count(words), self.bounds[:-1], axis=-1, dtype=np.intp)


class Search:
    def __init__(
        self,
        columns: Columns,
        fine: np.ndarray,
        codes: Codes,
        n_classes: int,
        weights: Reals,
        n_threads: int | None,
    ) -> None:
        self.columns, self.n_classes, self.n_threads = columns, n_classes, n_threads
        # The weight of each level of each column, column after column from these starts.
        self.by_level, self.starts = _own_counts(columns, fine, weights).by_level()
        likeness = LevelLikeness(fine, self.by_level, self.starts)
        patterns = Patterns([likeness], weights, weights.sum())
        rows, weights = patterns.joined(np.arange(len(codes)), codes, weights)
        # Copies would make every accident look like a dependence.
        own = patterns.of_rows[rows[:CHECKED_ROWS]].astype(np.intp)
        times = patterns.multiplicities(own, patterns.look_alikes(own), codes)
        times = np.maximum(times, patterns.design_effect(codes, class_correlations(codes)))
        self.independent_share = float(np.average(1 / times, weights=weights[:CHECKED_ROWS]))
        some = draw(codes[rows], None, int(np.clip(SEARCH_CELLS // len(fine), *SEARCH_ROWS)))[0]
        some = some[np.argsort(codes[rows[some]].astype(np.uint16), kind="stable")]
        rows, weights = rows[some], weights[some] * self.independent_share
        bounds = codes[rows].searchsorted(np.arange(n_classes + 1))
        self.sample = SortedSample(fine.take(rows, axis=1), bounds, weights)
        self.codes = codes[rows].astype(np.uint16)

    def coarse_bins(self, n_bins: int, stagger: float) -> CoarseBins:
        """One of each column. Gaps and categories of very few rows get no coarse level, or each of
        those rows would speak in many tables."""
        sizes, starts, n_numbers = self.columns.sizes, self.starts, self.columns.n_numbers
        places = ranges_of(np.zeros_like(sizes), sizes) - 1
        # The kernel wants room after the last column's bins.
        maps = np.append(np.clip(places, 0, TOP_CATEGORIES), 0)
        layout = starts[: n_numbers + 1] + 1, sizes[:n_numbers] - 1
        group_bins(np.append(self.by_level, 0), *layout, n_bins, stagger, maps)
        is_common = self.by_level >= min(RARE_ROWS, RARE_SHARE * self.by_level[: starts[1]].sum())
        is_bin = np.arange(len(places)) < starts[n_numbers]
        has_level = (places >= 0) & (is_bin | is_common)
        maps = np.where(has_level, maps[:-1], COARSE_UNKNOWN)
        n_levels = np.maximum.reduceat(maps * has_level, starts[:-1]) + 1
        has_gaps = is_common[starts[:-1]]
        maps[starts[:-1]] = np.where(has_gaps, n_levels, COARSE_UNKNOWN)
        sources = np.arange(len(sizes))
        return CoarseBins(sources, n_levels + has_gaps, starts, maps.astype(np.uint16))

    def coarse(self, bins: CoarseBins) -> SortedSample:
        return self.sample._replace(levels=bins.coarsen(self.sample.levels))

    def gains(self, rows: SortedSample, sizes: Positions, pairs: Positions, doubt: float) -> Reals:
        gains = np.empty(len(pairs))
        arguments = rows.levels, sizes, rows.bounds, rows.weights, pairs, doubt, gains
        cells_each = len(rows.weights) + 64 * len(rows.bounds)
        fill = functools.partial(fill_gains, *arguments)
        map_ranges(fill, len(pairs), cells_each, self.n_threads, 1 / 2)
        return gains

    def class_gains(
        self,
        levels: np.ndarray,
        sizes: Positions,
        contexts: Positions | None = None,
        doubt: float = 0,
    ) -> Reals:
        """What each coarse column says about the class, among the rows of each context."""
        # The classes are one more column, and each column is paired with it.
        rows = self.sample.pooled()._replace(levels=np.vstack([levels, self.codes]))
        if contexts is not None:
            order = np.argsort(contexts.astype(np.uint16), kind="stable")
            bounds = np.append(0, np.bincount(contexts).cumsum())
            rows = SortedSample(
                rows.levels.take(order, axis=1), np.unique(bounds), rows.weights[order]
            )
        pairs = np.column_stack([np.arange(len(sizes)), np.full(len(sizes), len(sizes))])
        return self.gains(rows, np.append(sizes, self.n_classes), pairs, doubt)

    def ranked(self) -> Positions:
        """The columns that vary, from the one that says most about the class."""
        bins = self.coarse_bins(RANKING_BINS, 0)
        bins = bins.select(np.flatnonzero(bins.sizes > 1))
        arguments = self.coarse(bins).levels, bins.sizes, None
        is_luck = self.class_gains(*arguments, doubt_among(len(bins.sizes) + 1)) <= 0
        return bins.sources[np.lexsort((-self.class_gains(*arguments), is_luck))]

    def bits(self, chosen: Positions, most_rows: int) -> Bits:
        """Of up to so many rows of each class that has any. A heavy row comes several times."""
        running = np.append(0, self.sample.weights).cumsum()
        befores, totals = running[self.sample.bounds[:-1]], np.diff(running[self.sample.bounds])
        befores, totals = befores[totals > 0], totals[totals > 0]
        n_rows = np.clip(np.rint(totals), 1, most_rows).astype(np.intp)
        bounds = np.append(0, -(-n_rows // WORD_BITS)).cumsum()
        steps = ranges_of(np.zeros_like(n_rows), n_rows)
        middles = befores.repeat(n_rows) + (steps + 0.5) * (totals / n_rows).repeat(n_rows)
        levels = self.sample.levels[chosen].take(running[1:-1].searchsorted(middles), axis=1)
        is_high = np.zeros((len(chosen), WORD_BITS * bounds[-1]), bool)
        is_high[:, ranges_of(WORD_BITS * bounds[:-1], n_rows)] = (
            levels >= self._medians(chosen)[:, None]
        )
        return Bits(np.packbits(is_high, axis=1).view(np.uint64), bounds, n_rows)

    def _medians(self, chosen: Positions) -> np.ndarray:
        """For each column, the level from which on about half of the rows lie."""
        starts, running = self.starts, np.append(0, self.by_level).cumsum()
        middles = (running[starts[chosen]] + running[starts[chosen + 1]]) / 2
        above = running.searchsorted(middles)
        above -= running[above] - middles > middles - running[above - 1]
        return (above - starts[chosen]).astype(np.uint32)


def _own_counts(columns: Columns, fine: np.ndarray, weights: Reals) -> TableCounts:
    """Of each column by itself, and all classes as one."""
    axes = np.arange(len(fine))[:, None]
    network = Network(columns, CoarseBins.joined([]), axes, np.zeros(len(axes)))
    counts, no_coarse = TableCounts.empty(network, 1), np.empty((0, len(weights)), np.uint16)
    counts.add(LevelColumns(fine, no_coarse), np.zeros(len(weights), np.int32), weights, 1)
    return counts
