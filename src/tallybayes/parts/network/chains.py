"""A chain is an order of the columns, in which each has the earlier ones that it depends on."""

import functools
from typing import Literal, NamedTuple

import numpy as np

from ...arrays import Positions, Reals
from ...kernels.network.dependence import fill_chi_squares
from ...threads.plan import map_ranges
from .coarse_bins import CoarseBins
from .search import Search, doubt_among

# How many earlier columns are tried as a column's parents.
CANDIDATES = 16
# Of each class. They tell well enough which columns are worth trying.
KINSHIP_ROWS = 2048


class Room(NamedTuple):
    """What a chain or a gate may have."""

    n_tables: int
    # Of one table.
    n_parents: int
    n_cells: float


class Proposal(NamedTuple):
    """Tables, with their axes among some coarse bins."""

    bins: CoarseBins
    axes: Positions

    def within(self, room: Room) -> Proposal:
        """With the parents that fit, and then the first tables that have any."""
        n_cells = np.append(1.0 * self.bins.sizes, 1)[self.axes].cumprod(axis=1)
        axes = np.where(n_cells > room.n_cells, -1, self.axes)
        return self._replace(axes=axes[axes[:, 1] >= 0][: room.n_tables])


class Chain(NamedTuple):
    n_bins: int
    # By how much of a bin its cuts are moved.
    stagger: float
    # Which way it runs: from the column that says most about the class, towards it, or at random.
    direction: Literal["down", "up", "shuffled"]
    # A column's parents are those that it depends on most, or those whose dependence differs most
    # between classes.
    parents: Literal["closest", "telling"] = "closest"

    def proposal(
        self, search: Search, ranked: Positions, kinship: np.ndarray, room: Room
    ) -> Proposal:
        order = self._order(len(ranked))
        bins = search.coarse_bins(self.n_bins, self.stagger).select(ranked[order])
        rows, pairs = search.coarse(bins), _candidates(kinship[np.ix_(order, order)])
        gains = search.gains(rows, bins.sizes, pairs, doubt_among(len(ranked)))
        pairs, gains = pairs[gains > 0], gains[gains > 0]
        if self.parents == "telling":
            within = search.gains(rows, bins.sizes, pairs, 0)
            gains = within - search.gains(rows.pooled(), bins.sizes, pairs, 0)
        axes = _best_parents(pairs, gains, len(ranked), room.n_parents)
        return Proposal(bins, axes[order[axes[:, 0]].argsort()]).within(room)

    def _order(self, n_columns: int) -> Positions:
        if self.direction == "shuffled":
            return np.random.default_rng(self.n_bins).permutation(n_columns)
        return np.arange(n_columns)[:: -1 if self.direction == "up" else 1]


def kinship_of(search: Search, chosen: Positions) -> np.ndarray:
    """A quick guess at how much each two columns depend on each other, from a bit each."""
    kinship = np.zeros((len(chosen), len(chosen)), np.float32)
    if len(chosen) <= CANDIDATES + 1:
        return kinship
    bits = search.bits(chosen, KINSHIP_ROWS)
    arguments = bits.words, bits.bounds, bits.n_ones(bits.words) / bits.n_rows, 1.0 * bits.n_rows
    cells_each = len(chosen) * (bits.bounds[-1] + 4 * len(bits.n_rows))
    fill = functools.partial(fill_chi_squares, *arguments, kinship)
    map_ranges(fill, len(chosen), cells_each, search.n_threads, 1 / 4)
    return kinship + kinship.T


def _candidates(kinship: np.ndarray) -> Positions:
    """Pairs of a column and an earlier one."""
    is_earlier = np.tri(len(kinship), k=-1, dtype=bool)
    if len(kinship) <= CANDIDATES + 1:
        return np.ascontiguousarray(np.argwhere(is_earlier))
    best = np.argpartition(np.where(is_earlier, -kinship, 1), CANDIDATES, axis=1)[:, :CANDIDATES]
    pairs = np.column_stack([np.arange(len(best)).repeat(CANDIDATES), np.sort(best).ravel()])
    return pairs[pairs[:, 1] < pairs[:, 0]]


def _best_parents(pairs: Positions, gains: Reals, n_columns: int, depth: int) -> Positions:
    """The axes of a table for each column that has a parent."""
    children, parents = pairs[np.lexsort((-gains, pairs[:, 0]))].T
    ranks = 1 + np.arange(len(children)) - children.searchsorted(children)
    axes, is_near = np.full((n_columns, 1 + depth), -1), ranks <= depth
    axes[:, 0] = np.arange(n_columns)
    axes[children[is_near], ranks[is_near]] = parents[is_near]
    return axes[axes[:, 1] >= 0]
