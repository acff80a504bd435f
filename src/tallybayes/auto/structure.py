"""Choose each column's parents, in a few chains: in each, a column may depend on earlier ones."""

import functools
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from ..arrays import Positions, Reals
from ..encoders.levels import runs
from ..kernels.likelihoods.binning import group_bins
from ..kernels.network.dependence import fill_chi_squares, fill_gains
from ..kernels.network.level_columns import UNKNOWN
from ..kernels.network.tables import Links
from ..threads.plan import map_ranges
from .columns import Columns, new_planes
from .network import TOP_CATEGORIES, Network, Views
from .sample import Sample, draw
from .survey import MIN_REPEATED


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
# The cells of one link, and of one link for each row. Then those of all links, times the classes.
LINK_CELLS, CELLS_PER_ROW, NETWORK_CELLS = 2**13, 16, 2**25
# The columns in a chain, and those times the classes.
CHAIN_COLUMNS, CHAIN_COLUMN_CLASSES = 2**11, 2**14
# How many earlier columns are tried as a column's parents, on about how many cells and rows.
CANDIDATES, SEARCH_CELLS, SEARCH_ROWS = 24, 2**20, (2**12, 2**14)


class Evidence(NamedTuple):
    """Rows in the order of their classes, which `bounds` marks, with copies counted once."""

    planes: np.ndarray
    bounds: Positions
    weights: Reals


def learn_network(
    columns: Columns, planes: np.ndarray, sample: Sample, max_parents: int, n_threads: int | None
) -> tuple[Network, Positions]:
    """And each link's group: those of a group are alike. `planes` are of the sample's groups."""
    n_own = len(columns.sizes)
    depth = max(min(max_parents, n_own - 1, LINK_CELLS.bit_length() - 3), 0)
    own = np.pad(np.arange(n_own)[:, None], ((0, 0), (0, depth)), constant_values=-1)
    # Numbers get a second link, which is not smoothed, for single values that mean something.
    axes, parts, n_planes = [own, own[: columns.n_numbers]], [], n_own
    if depth and len(sample.drawn.classes) > 1:
        for views, links in _chains(columns, planes, sample, depth, n_threads):
            links = np.where(links < 0, -1, links + n_planes)
            n_parents = (links >= 0).sum(axis=1) - 1
            axes += [links[n_parents == n] for n in range(1, depth + 1)]
            parts.append(views)
            n_planes += len(views.sizes)
    sizes = [len(group) for group in axes if len(group)]
    network = Network(columns, Views.joined(parts), np.concatenate(axes))
    return network, np.arange(len(sizes)).repeat(sizes)


def _chains(
    columns: Columns, planes: np.ndarray, sample: Sample, depth: int, n_threads: int | None
) -> Iterator[tuple[Views, Positions]]:
    """Each one's views, and the axes of its links among those."""
    n_own, n_classes = len(columns.sizes), len(sample.drawn.classes)
    weights = sample.weights / sample.leaving
    counter = Links(columns.sizes, np.arange(n_own)[:, None])
    counts = np.zeros((counter.n_cells, 1))
    counter.count(planes, np.zeros(len(weights), np.int32), weights, counts, 0, n_own)
    by_level = np.delete(counts, counter.starts[:-1])
    rows = draw(sample.codes, None, int(np.clip(SEARCH_CELLS // n_own, *SEARCH_ROWS)))[0]
    rows = rows[np.argsort(sample.codes[rows].astype(np.uint16), kind="stable")]
    bounds = sample.codes[rows].searchsorted(np.arange(n_classes + 1))
    fine = Evidence(planes.take(rows, axis=1), bounds, weights[rows])
    # Copies can make an identifier's values look repeated, until they are counted once.
    firsts = columns.sizes.cumsum() - columns.sizes
    repeated = np.add.reduceat(by_level * (by_level > 1.5), firsts) / weights.sum()
    usable = np.flatnonzero((repeated >= MIN_REPEATED) | (np.arange(n_own) < columns.n_numbers))
    views = _views(columns, by_level, CHAINS[0]).select(usable)
    order, n_telling = _by_information(views, fine, n_threads)
    order = order[: min(CHAIN_COLUMNS, CHAIN_COLUMN_CLASSES // n_classes)]
    if len(order) < 2:
        return
    n_rows = (sample.stands_for / sample.leaving).sum()
    chains = CHAINS[: max(int(CHAIN_WORK // (n_rows * len(order) * n_classes)), FEWEST_CHAINS)]
    affordable = NETWORK_CELLS // (len(chains) * len(order) * n_classes)
    most_cells = min(LINK_CELLS, CELLS_PER_ROW * n_rows, affordable)
    likeness = _likeness(columns, by_level, order, fine, n_threads)
    for chain in chains:
        chain = chain if chain.n_bins**3 <= most_cells else chain._replace(n_bins=4)
        places = np.arange(len(order))[:: -1 if chain.direction == "up" else 1]
        if chain.direction == "shuffled":
            places = np.random.default_rng(0).permutation(places)
        views = _views(columns, by_level, chain).select(order[places])
        if chain.parents == "first":
            pairs = np.argwhere(np.tri(len(order), min(n_telling, depth), -1, dtype=bool))
            gains = -pairs[:, 1].astype(np.float64)
        else:
            pairs, gains = _ranked(chain, views, fine, likeness[np.ix_(places, places)], n_threads)
        yield views, _best_parents(pairs, gains, views.sizes, depth, most_cells)


def _doubt(n_columns: int) -> float:
    """Parents picked by luck look good in leave-one-out too, so they must beat the luckiest."""
    return 2 * np.log(n_columns)


def _ranked(
    chain: Chain, views: Views, fine: Evidence, likeness: np.ndarray, n_threads: int | None
) -> tuple[Positions, Reals]:
    """Pairs of a view and an earlier one that may be its parent, and how good each pair is."""
    rows, pairs = _coarse(views, fine), _candidates(likeness)
    gains = _gains(rows, views.sizes, pairs, _doubt(len(likeness)), n_threads)
    pairs, gains = pairs[gains > 0], gains[gains > 0]
    if chain.parents == "telling":
        pooled = rows._replace(bounds=rows.bounds[[0, -1]])
        within, overall = (_gains(r, views.sizes, pairs, 0, n_threads) for r in (rows, pooled))
        gains = within - overall
    return pairs, gains


def _views(columns: Columns, by_level: Reals, chain: Chain) -> Views:
    """One of each column. A missing cell gets a level of its own if any row has one."""
    sizes, n = columns.sizes, columns.n_numbers
    starts = np.append(0, sizes).cumsum()
    # The kernel wants room after the last column's bins.
    maps = np.append(np.clip(runs(0 * sizes, sizes) - 1, 0, TOP_CATEGORIES), 0)
    layout = starts[: n + 1] + 1, sizes[:n] - 1
    group_bins(np.append(by_level, 0), *layout, chain.n_bins, chain.stagger, maps)
    n_levels, has_gaps = maps[starts[1:] - 1] + 1, by_level[starts[:-1]] > 0
    maps[starts[:-1]] = np.where(has_gaps, n_levels, UNKNOWN)
    return Views(np.arange(len(sizes)), n_levels + has_gaps, starts, maps[:-1].astype(np.uint16))


def _coarse(views: Views, fine: Evidence) -> Evidence:
    planes = new_planes(len(fine.planes) + len(views.sizes), len(fine.weights))
    planes[: len(fine.planes)] = fine.planes
    views.fill(planes)
    return fine._replace(planes=planes[len(fine.planes) :])


def _gains(
    rows: Evidence, sizes: Positions, pairs: Positions, doubt: float, n_threads: int | None
) -> Reals:
    gains, arguments = np.empty(len(pairs)), (rows.bounds, rows.weights, pairs, doubt)
    fill = functools.partial(fill_gains, rows.planes, sizes, *arguments, gains)
    map_ranges(fill, len(pairs), len(rows.weights) + 256 * len(rows.bounds), n_threads, 1 / 2)
    return gains


def _by_information(views: Views, fine: Evidence, n_threads: int | None) -> tuple[Positions, int]:
    """The columns that vary, from the one that says most about the class. And how many of them say
    more than luck would."""
    n_classes, varied = len(fine.bounds) - 1, np.flatnonzero(views.sizes > 1)
    labels = np.arange(n_classes, dtype=np.uint16).repeat(np.diff(fine.bounds))
    planes = np.vstack([_coarse(views, fine).planes, labels])
    pairs = np.column_stack([varied, np.full_like(varied, len(views.sizes))])
    together = Evidence(planes, fine.bounds[[0, -1]], fine.weights)
    sizes = np.append(views.sizes, n_classes)
    gains = _gains(together, sizes, pairs, 0, n_threads)
    beyond_luck = _gains(together, sizes, pairs, _doubt(len(sizes)), n_threads) > 0
    return views.sources[varied[np.lexsort((-gains, ~beyond_luck))]], int(beyond_luck.sum())


def _likeness(
    columns: Columns, by_level: Reals, order: Positions, fine: Evidence, n_threads: int | None
) -> np.ndarray:
    """A quick guess at how much each two of these columns depend on each other, from a bit each."""
    likeness = np.zeros((len(order), len(order)), np.float32)
    if len(order) <= CANDIDATES + 1:
        return likeness
    starts, running = np.append(0, columns.sizes).cumsum(), np.append(0, by_level).cumsum()
    middles = (running[starts[order]] + running[starts[order + 1]]) / 2
    above = running.searchsorted(middles)
    above -= running[above] - middles > middles - running[above - 1]
    is_high = fine.planes[order] >= (above - starts[order]).astype(np.uint16)[:, None]
    n_rows = np.diff(fine.bounds)
    bounds = np.append(0, -(-n_rows // 64)).cumsum()
    bits, shares = np.zeros((len(order), 8 * bounds[-1]), np.uint8), []
    for first, part in zip(8 * bounds, np.split(is_high, fine.bounds[1:-1], axis=1), strict=False):
        packed = np.packbits(part, axis=1)
        bits[:, first : first + packed.shape[1]] = packed
        shares.append(np.bitwise_count(packed).sum(axis=1) / max(part.shape[1], 1))
    arguments = bits.view(np.uint64), bounds, np.column_stack(shares), 1.0 * n_rows, likeness
    fill = functools.partial(fill_chi_squares, *arguments)
    map_ranges(fill, len(order), len(order) * (bounds[-1] + 4 * len(n_rows)), n_threads, 1 / 4)
    return likeness + likeness.T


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
    """The axes of a link for each column that has a parent."""
    children, parents = pairs[np.lexsort((-gains, pairs[:, 0]))].T
    ranks = 1 + np.arange(len(children)) - children.searchsorted(children)
    axes, is_near = np.full((len(sizes), 1 + depth), -1), ranks <= depth
    axes[:, 0], axes[children[is_near], ranks[is_near]] = np.arange(len(sizes)), parents[is_near]
    axes[np.append(1.0 * sizes, 1)[axes].cumprod(axis=1) > most_cells] = -1
    return axes[axes[:, 1] >= 0]
