"""Choose each column's parents, in a few chains: in each, a column may depend on earlier ones."""

import functools
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from ...arrays import Codes, Positions, Reals
from ...encoders.levels import runs
from ...inputs.sampling import draw
from ...kernels.likelihoods.binning import group_bins
from ...kernels.network.dependence import fill_chi_squares, fill_gains
from ...kernels.network.level_columns import COARSE_UNKNOWN
from ...threads.plan import map_ranges
from ..patterns import Patterns
from .coarse_bins import CoarseBins
from .columns import Columns
from .likeness import LevelLikeness
from .network import LevelColumns, Network
from .table_counts import TableCounts


class Chain(NamedTuple):
    n_bins: int
    # By how much of a bin its cuts are moved.
    stagger: float
    # Which way it runs: from the column that says most about the class, towards it, or at random.
    direction: Literal["down", "up", "shuffled"]
    # A column's parents are those that it depends on most; those whose dependence differs most
    # between classes; or those that say most about the class.
    parents: Literal["closest", "telling", "first"] = "closest"


# They differ so that their errors do.
CHAINS = (
    Chain(8, 0, "down"),
    Chain(4, 0, "up"),
    Chain(4, 0.5, "down", "telling"),
    Chain(5, 0.5, "shuffled"),
    Chain(16, 0.5, "up"),
    Chain(3, 0, "down", "first"),
)
# Beyond the fewest, there are as many as keep chains times rows, columns and classes within this.
FEWEST_CHAINS, CHAIN_WORK = 3, 2**19
# A chain whose bins leave no room for two parents gets this many.
FEW_BINS = 4
# The most cells of one table, and of one table for each row.
TABLE_CELLS, CELLS_PER_ROW = 2**13, 16
# The most cells of all tables, times the classes.
NETWORK_CELLS = 2**25
# With more parents, even a table of binary columns would have too many cells.
MOST_PARENTS = 11
# The most columns in a chain, and those times the classes.
CHAIN_COLUMNS, CHAIN_COLUMN_CLASSES = 2**11, 2**14
# How many earlier columns are tried as a column's parents.
CANDIDATES = 24
# The search reads about this many cells, in a number of rows between these.
SEARCH_CELLS, SEARCH_ROWS = 2**20, (2**12, 2**14)
# The categories after these share one coarse level.
TOP_CATEGORIES = 15
# A level is rare if it has fewer rows than this, and less than this share of them.
RARE_ROWS, RARE_SHARE = 5, 0.01
# So many rows show well enough how many are copies.
CHECKED_ROWS = 512
# As a multiple of a histogram's.
WIDE_BANDWIDTH = 3
WORD_BITS = 64


class SortedSample(NamedTuple):
    """Rows in the order of their classes, which `bounds` marks."""

    levels: np.ndarray
    bounds: Positions
    weights: Reals

    @property
    def n_classes(self) -> int:
        return len(self.bounds) - 1

    def coarse(self, bins: CoarseBins) -> SortedSample:
        return self._replace(levels=bins.coarsen(self.levels))

    def pooled(self) -> SortedSample:
        return self._replace(bounds=self.bounds[[0, -1]])


def learn_network(
    columns: Columns,
    fine: np.ndarray,
    codes: Codes,
    n_classes: int,
    weights: Reals,
    n_rows: float,
    max_parents: int,
    n_threads: int | None,
) -> Network:
    """From a sample, whose `weights` count rows. The network will count `n_rows`."""
    n_fine = len(columns.sizes)
    depth = max(min(max_parents, n_fine - 1, MOST_PARENTS), 0)
    own = np.full((n_fine, 1 + depth), -1)
    own[:, 0] = np.arange(n_fine)
    # Numbers get two more tables: a widely smoothed one for trends, and one that is not smoothed,
    # for single values that mean something.
    numbers = own[: columns.n_numbers]
    groups, all_bins, n_axes = [own, numbers, numbers], [], n_fine
    if depth and n_classes > 1:
        search = Search(columns, fine, codes, n_classes, weights, n_threads)
        for bins, axes in search.chains(depth, n_rows * search.independent_share):
            axes = np.where(axes < 0, -1, axes + n_axes)
            n_parents = (axes >= 0).sum(axis=1) - 1
            groups += [axes[n_parents == n] for n in range(1, depth + 1)]
            all_bins.append(bins)
            n_axes += len(bins.sizes)
    bandwidths = np.zeros(sum(map(len, groups)))
    bandwidths[: len(numbers)], bandwidths[n_fine : n_fine + len(numbers)] = 1, WIDE_BANDWIDTH
    return Network(columns, CoarseBins.joined(all_bins), np.concatenate(groups), bandwidths)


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
        self.columns, self.n_threads = columns, n_threads
        # The weight of each level of each column, column after column from these starts.
        self.by_level, self.starts = _own_counts(columns, fine, weights).by_level()
        likeness = LevelLikeness(fine, self.by_level, self.starts)
        patterns = Patterns([likeness], weights, weights.sum())
        rows, weights = patterns.joined(np.arange(len(codes)), codes, weights)
        # Copies would make every accident look like a dependence.
        own = patterns.of_rows[rows[:CHECKED_ROWS]].astype(np.intp)
        times = patterns.multiplicities(own, patterns.look_alikes(own), codes)
        self.independent_share = float(np.average(1 / times, weights=weights[:CHECKED_ROWS]))
        some = draw(codes[rows], None, int(np.clip(SEARCH_CELLS // len(fine), *SEARCH_ROWS)))[0]
        some = some[np.argsort(codes[rows[some]].astype(np.uint16), kind="stable")]
        rows, weights = rows[some], weights[some] * self.independent_share
        bounds = codes[rows].searchsorted(np.arange(n_classes + 1))
        self.sample = SortedSample(fine.take(rows, axis=1), bounds, weights)

    def chains(self, depth: int, n_rows: float) -> Iterator[tuple[CoarseBins, Positions]]:
        """Each one's coarse bins, and the axes of its tables among those."""
        n_classes = self.sample.n_classes
        ranked, n_telling = self._by_information()
        ranked = ranked[: min(CHAIN_COLUMNS, CHAIN_COLUMN_CLASSES // n_classes)]
        if len(ranked) < 2:
            return
        n_chains = max(int(CHAIN_WORK // (n_rows * len(ranked) * n_classes)), FEWEST_CHAINS)
        chains = CHAINS[:n_chains]
        affordable = NETWORK_CELLS // (len(chains) * len(ranked) * n_classes)
        most_cells = min(TABLE_CELLS, CELLS_PER_ROW * n_rows, affordable)
        likeness = self._likeness(ranked)
        for chain in chains:
            if chain.n_bins**3 > most_cells:
                chain = chain._replace(n_bins=FEW_BINS)
            order = _order(chain, len(ranked))
            bins = self._coarse_bins(chain).select(ranked[order])
            if chain.parents == "first":
                pairs = np.argwhere(np.tri(len(ranked), min(n_telling, depth), -1, dtype=bool))
                gains = -pairs[:, 1].astype(np.float64)
            else:
                pairs, gains = self._dependences(chain, bins, likeness[np.ix_(order, order)])
            yield bins, _best_parents(pairs, gains, bins.sizes, depth, most_cells)

    def _coarse_bins(self, chain: Chain) -> CoarseBins:
        """One of each column. Gaps and categories of very few rows get no coarse level, or each of
        those rows would speak in many tables."""
        sizes, starts, n_numbers = self.columns.sizes, self.starts, self.columns.n_numbers
        places = runs(np.zeros_like(sizes), sizes) - 1
        # The kernel wants room after the last column's bins.
        maps = np.append(np.clip(places, 0, TOP_CATEGORIES), 0)
        layout = starts[: n_numbers + 1] + 1, sizes[:n_numbers] - 1
        group_bins(np.append(self.by_level, 0), *layout, chain.n_bins, chain.stagger, maps)
        is_common = self.by_level >= min(RARE_ROWS, RARE_SHARE * self.by_level[: starts[1]].sum())
        is_bin = np.arange(len(places)) < starts[n_numbers]
        has_level = (places >= 0) & (is_bin | is_common)
        maps = np.where(has_level, maps[:-1], COARSE_UNKNOWN)
        n_levels = np.maximum.reduceat(maps * has_level, starts[:-1]) + 1
        has_gaps = is_common[starts[:-1]]
        maps[starts[:-1]] = np.where(has_gaps, n_levels, COARSE_UNKNOWN)
        sources = np.arange(len(sizes))
        return CoarseBins(sources, n_levels + has_gaps, starts, maps.astype(np.uint16))

    def _gains(self, rows: SortedSample, sizes: Positions, pairs: Positions, doubt: float) -> Reals:
        gains = np.empty(len(pairs))
        arguments = rows.levels, sizes, rows.bounds, rows.weights, pairs, doubt, gains
        cells_each = len(rows.weights) + 256 * len(rows.bounds)
        fill = functools.partial(fill_gains, *arguments)
        map_ranges(fill, len(pairs), cells_each, self.n_threads, 1 / 2)
        return gains

    def _by_information(self) -> tuple[Positions, int]:
        """The columns that vary, from the one that says most about the class. And how many of them
        say more than luck would."""
        bins, rows = self._coarse_bins(CHAINS[0]), self.sample
        varied = np.flatnonzero(bins.sizes > 1)
        # The classes are one more column, and each column is paired with it.
        labels = np.arange(rows.n_classes, dtype=np.uint16).repeat(np.diff(rows.bounds))
        rows = rows.pooled()._replace(levels=np.vstack([rows.coarse(bins).levels, labels]))
        sizes = np.append(bins.sizes, self.sample.n_classes)
        pairs = np.column_stack([varied, np.full_like(varied, len(bins.sizes))])
        gains = self._gains(rows, sizes, pairs, 0)
        beyond_luck = self._gains(rows, sizes, pairs, _doubt(len(sizes))) > 0
        return bins.sources[varied[np.lexsort((-gains, ~beyond_luck))]], int(beyond_luck.sum())

    def _dependences(
        self, chain: Chain, bins: CoarseBins, likeness: np.ndarray
    ) -> tuple[Positions, Reals]:
        """Pairs of a coarse column and an earlier one that may be its parent, and their merits."""
        rows, pairs = self.sample.coarse(bins), _candidates(likeness)
        gains = self._gains(rows, bins.sizes, pairs, _doubt(len(likeness)))
        pairs, gains = pairs[gains > 0], gains[gains > 0]
        if chain.parents == "telling":
            within = self._gains(rows, bins.sizes, pairs, 0)
            gains = within - self._gains(rows.pooled(), bins.sizes, pairs, 0)
        return pairs, gains

    def _likeness(self, chosen: Positions) -> np.ndarray:
        """A quick guess at how much each two columns depend on each other, from a bit each."""
        likeness = np.zeros((len(chosen), len(chosen)), np.float32)
        if len(chosen) <= CANDIDATES + 1:
            return likeness
        rows = self.sample
        is_high = rows.levels[chosen] >= self._medians(chosen)[:, None]
        n_rows = np.diff(rows.bounds)
        # Each class starts at a word of its own.
        bounds = np.append(0, -(-n_rows // WORD_BITS)).cumsum()
        bits, shares = np.zeros((len(chosen), 8 * bounds[-1]), np.uint8), []
        by_class = np.split(is_high, rows.bounds[1:-1], axis=1)
        for first, own in zip(8 * bounds[:-1], by_class, strict=True):
            packed = np.packbits(own, axis=1)
            bits[:, first : first + packed.shape[1]] = packed
            shares.append(np.bitwise_count(packed).sum(axis=1) / max(own.shape[1], 1))
        arguments = bits.view(np.uint64), bounds, np.column_stack(shares), 1.0 * n_rows, likeness
        cells_each = len(chosen) * (bounds[-1] + 4 * len(n_rows))
        fill = functools.partial(fill_chi_squares, *arguments)
        map_ranges(fill, len(chosen), cells_each, self.n_threads, 1 / 4)
        return likeness + likeness.T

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


def _order(chain: Chain, n_columns: int) -> Positions:
    if chain.direction == "shuffled":
        return np.random.default_rng(0).permutation(n_columns)
    return np.arange(n_columns)[:: -1 if chain.direction == "up" else 1]


def _doubt(n_columns: int) -> float:
    """Parents picked by luck look good in leave-one-out too, so they must beat the luckiest."""
    return 2 * np.log(n_columns)


def _candidates(likeness: np.ndarray) -> Positions:
    """Pairs of a column and an earlier one."""
    is_earlier = np.tri(len(likeness), k=-1, dtype=bool)
    if len(likeness) <= CANDIDATES + 1:
        return np.ascontiguousarray(np.argwhere(is_earlier))
    best = np.argpartition(np.where(is_earlier, -likeness, 1), CANDIDATES, axis=1)[:, :CANDIDATES]
    pairs = np.column_stack([np.arange(len(best)).repeat(CANDIDATES), np.sort(best).ravel()])
    return pairs[pairs[:, 1] < pairs[:, 0]]


def _best_parents(
    pairs: Positions, gains: Reals, sizes: Positions, depth: int, most_cells: float
) -> Positions:
    """The axes of a table for each column that has a parent."""
    children, parents = pairs[np.lexsort((-gains, pairs[:, 0]))].T
    ranks = 1 + np.arange(len(children)) - children.searchsorted(children)
    axes, is_near = np.full((len(sizes), 1 + depth), -1), ranks <= depth
    axes[:, 0] = np.arange(len(sizes))
    axes[children[is_near], ranks[is_near]] = parents[is_near]
    n_cells = np.append(1.0 * sizes, 1)[axes].cumprod(axis=1)
    axes[n_cells > most_cells] = -1
    return axes[axes[:, 1] >= 0]
