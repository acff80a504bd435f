"""Which cells of a network's counts make up which bins, and the evidence of each.

Counts are (sets, cells, 2), in rows: a set is all rows, or those outside a fold. `bins` is (sets,
cells), and has each cell's bin within its column, or NO_BIN.
"""

import numpy as np
from scipy.special import rel_entr

from ...arrays import Mask, Positions, Reals, ranges_of
from ...limits import require
from ..network.network import Network
from ..network.table_counts import FIRST_LEVEL_CELL, MISSING_CELL, UNKNOWN_CELL
from .evidence import NEXT_TO_NOTHING, in_direction, weights_of_evidence
from .joining import Limits, Strips, bins_of_categories, bins_of_numbers, doubted_rates
from .rules import BinRules

# For missing cells and special codes, which stand alone, and for categories that have no rows.
NO_BIN = -1


class Layout:
    """An `axis` is the number of one of the network's columns."""

    def __init__(self, network: Network, rules: BinRules, copies: float) -> None:
        """Categories are grouped by counts with their `copies`, as one that recurs can be known."""
        self.copies = copies
        self.network, self.rules, self.starts = network, rules, network.starts
        self.n_cells, self.n_numbers = int(self.starts[-1]), network.columns.n_numbers
        self.columns: list[int] = network.columns.positions.tolist()
        self.directions = np.array([rules.directions.get(c, 0) for c in self.columns], np.intp)
        self.has_edges = np.array([column in rules.edges for column in self.columns], bool)
        self.axes = np.arange(len(self.columns)).repeat(np.diff(self.starts))
        # The cells that are joined into bins.
        self.is_ordinary = np.zeros(self.n_cells, bool)
        self.is_ordinary[
            ranges_of(self.starts[:-1] + FIRST_LEVEL_CELL, network.columns.sizes - 1)
        ] = 1
        for axis, column in enumerate(self.columns):
            if column in rules.special:
                self.is_ordinary[list(self.special_cells(axis).values())] = False

    def level_cells(self, axis: int) -> slice:
        return slice(self.starts[axis] + FIRST_LEVEL_CELL, self.starts[axis + 1])

    def special_cells(self, axis: int) -> dict[object, int]:
        """By code. A category that has had no rows has none."""
        columns, first = self.network.columns, int(self.starts[axis]) + FIRST_LEVEL_CELL
        codes = self.rules.special.get(self.columns[axis], [])
        if columns.bins and axis < self.n_numbers:
            edges = columns.bins.inner_edges(axis)
            return {code: first + int(edges.searchsorted(float(code))) for code in codes}
        assert columns.categories
        levels = columns.categories.seen[self.columns[axis]].codes
        return {code: first + levels[code] for code in codes if code in levels}

    def shares(self, counts: Reals) -> Reals:
        """(sets, 2): the classes' shares of all rows."""
        totals = counts[:, : self.starts[:2].max()].sum(axis=1)
        return totals / np.maximum(totals.sum(axis=1, keepdims=True), NEXT_TO_NOTHING)

    # Choosing bins

    def chosen_bins(self, counts: Reals) -> Positions:
        bins = np.full(counts.shape[:2], NO_BIN)
        limits = Limits(self.rules.max_bins, self.rules.min_share)
        is_number, is_given = self.axes < self.n_numbers, self.has_edges[self.axes]
        if (cells := self.is_ordinary & is_number & ~is_given).any():
            strips, axes = self._strips(counts, cells)
            found = bins_of_numbers(strips, np.tile(self.directions[axes], len(counts)), limits)
            bins[:, cells] = found.reshape(len(counts), -1)
        if (cells := self.is_ordinary & ~is_number).any():
            found = bins_of_categories(self._strips(self.copies * counts, cells)[0], limits)
            has_rows = counts[:, cells].sum(axis=2) > NEXT_TO_NOTHING
            bins[:, cells] = np.where(has_rows, found.reshape(len(counts), -1), NO_BIN)
        for axis in np.flatnonzero(self.has_edges).tolist():
            bins[:, self.level_cells(axis)] = self._given_bins(axis)
        return np.where(self.is_ordinary, bins, NO_BIN)

    def _given_bins(self, axis: int) -> Positions:
        assert self.network.columns.bins
        upper_edges = np.append(self.network.columns.bins.inner_edges(axis), np.inf)
        return self.rules.edges[self.columns[axis]].values.searchsorted(upper_edges)

    def _strips(self, counts: Reals, cells: Mask) -> tuple[Strips, Positions]:
        """One for each set and each column that has any of these cells. Also those columns."""
        axes, lengths = np.unique(self.axes[cells], return_counts=True)
        bounds = np.cumulative_sum(np.tile(lengths, len(counts)), include_initial=True)
        rows = counts[..., 0] + counts[..., 1]
        rows[:, self.starts[:-1] + MISSING_CELL] = 0
        n_rows = np.add.reduceat(rows, self.starts[:-1], axis=1)[:, axes].ravel()
        shares = self.shares(counts).repeat(len(axes), axis=0)
        own = np.ascontiguousarray(counts.compress(cells, axis=1).reshape(-1, 2))
        return Strips(own, bounds, n_rows, shares), axes

    def with_new_categories(self, counts: Reals, bins: Positions) -> Positions:
        """For one set. A category that came after the fit joins the bin of the nearest rate."""
        is_new = self.is_ordinary & (bins == NO_BIN) & counts.any(axis=1)
        bins, rate_of_all = bins.copy(), self.shares(counts[None])[0, 1]
        for axis in np.unique(self.axes[is_new]).tolist():
            cells = self.level_cells(axis)
            own, new, is_old = self.copies * counts[cells], is_new[cells], bins[cells] != NO_BIN
            by_bin = [np.bincount(bins[cells][is_old], of_class, 1) for of_class in own[is_old].T]
            rates = doubted_rates(np.column_stack(by_bin), rate_of_all)
            distances = np.abs(doubted_rates(own[new], rate_of_all)[:, None] - rates)
            bins[cells][new] = distances.argmin(axis=1)
        return bins

    def moved_bins(self, old: Layout, bins: Positions) -> Positions:
        """For one set, as categories come and go. A bin goes with the last of its own."""
        moved, end = np.full(self.n_cells, NO_BIN), self.starts[self.n_numbers]
        moved[:end] = bins[:end]
        pairs = zip(old.network.columns.levels, self.network.columns.levels, strict=True)
        for axis, (before, now) in enumerate(pairs, self.n_numbers):
            by_value = dict(zip(before, bins[old.level_cells(axis)].tolist(), strict=True))
            own = [NO_BIN, *(by_value.get(value, NO_BIN) for value in now)]
            moved[self.level_cells(axis)] = np.unique_inverse(own).inverse_indices[1:] + NO_BIN
        return moved

    def check(self, bins: Positions) -> None:
        """Raises ValueError for the bins of one set, if no counts could have given them."""
        fault = "the bins do not fit the levels"
        require(bins.shape == (self.n_cells,) and (bins[~self.is_ordinary] == NO_BIN).all(), fault)
        for axis in range(len(self.columns)):
            cells = self.level_cells(axis)
            is_ordinary = self.is_ordinary[cells]
            own = bins[cells][is_ordinary]
            if axis >= self.n_numbers:
                used = np.unique(own[own != NO_BIN])
                require(np.array_equal(used, np.arange(len(used))), fault)
            elif self.has_edges[axis]:
                require(np.array_equal(own, self._given_bins(axis)[is_ordinary]), fault)
                require(
                    own[-1:].tolist() == [len(self.rules.edges[self.columns[axis]].values)], fault
                )
            else:
                require(own[:1].tolist() == [0] and np.isin(np.diff(own), (0, 1)).all(), fault)

    # Weighing them

    def slots(self, bins: Positions) -> Positions:
        """Where each cell's bin has its counts. One that stands alone keeps its own number."""
        joined = self.n_cells + self.starts[self.axes] + bins
        return np.where(bins == NO_BIN, np.arange(self.n_cells), joined)

    def bin_slots(self, axis: int, bins: Positions) -> slice:
        """Those of a column's ordinary bins, in order. `bins` is of one set."""
        first = self.n_cells + self.starts[axis]
        return slice(first, first + bins[self.level_cells(axis)].max(initial=NO_BIN) + 1)

    def weighed(self, counts: Reals, bins: Positions) -> tuple[Reals, Reals]:
        """By set and slot: the counts, and the weights of evidence."""
        n_slots = 2 * self.n_cells
        slots = (self.slots(bins) + n_slots * np.arange(len(counts))[:, None]).ravel()
        pooled = np.empty((len(counts), n_slots, 2))
        for c in range(2):
            sums = np.bincount(slots, counts[..., c].ravel(), n_slots * len(counts))
            pooled[..., c] = sums.reshape(len(counts), n_slots)
        # Categories that found no room have nothing in common.
        pooled[:, self.starts[:-1] + UNKNOWN_CELL] = 0
        evidence = weights_of_evidence(pooled, self.shares(counts)[:, None])
        for axis in np.flatnonzero(self.directions).tolist():
            for number, own in enumerate(bins):
                at = number, self.bin_slots(axis, own)
                evidence[at] = in_direction(evidence[at], pooled[at], int(self.directions[axis]))
        return pooled, evidence

    def gains(self, counts: Reals, bins: Positions) -> Reals:
        """For one set, by column: the nats that its bins gain on the rate of all rows."""
        pooled, shares = self.weighed(counts[None], bins[None])[0][0], self.shares(counts[None])
        by_slot = rel_entr(pooled, pooled.sum(axis=1, keepdims=True) * shares).sum(axis=1)
        return np.bincount(np.tile(self.axes, 2), by_slot, len(self.columns))
