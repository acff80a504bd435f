"""The counts of the columns of numbers and categories, each given a few others."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...arrays import Positions, Reals
from ...counts.removal import Removal
from ...counts.rounding import Overdrawn, decayed, remainder
from ...inputs.rows import Rows
from ...kernels.likelihoods.binning import smooth_bins
from ...kernels.network.table_scores import TableScores
from ...kernels.network.tables import PADDING
from ...limits import require
from ...snapshots import Snapshot, require_within
from ...threads import plan
from ..base import Part, PartSettings
from ..term import Baseline
from .counting import count_tables
from .network import Network
from .survey import CATEGORY_KIND, NUMBER_KINDS, require_bits
from .table_counts import FIRST_LEVEL_CELL, TableCounts
from .term import NetworkTerm


@dataclass(frozen=True, eq=False)
class NetworkSettings(PartSettings):
    name = "network"

    max_parents: int
    # The columns that the user said are binary.
    binary: Positions

    def restored(
        self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray], class_count: Reals
    ) -> NetworkPart:
        counts = TableCounts.restored(facts, arrays, len(class_count))
        network, kinds = counts.network, np.array(self.schema.kinds or (), dtype=object)
        numbers, others = np.split(kinds[network.columns.positions], [network.columns.n_numbers])
        require(
            set(numbers) <= set(NUMBER_KINDS) and set(others) <= {CATEGORY_KIND},
            "the network's columns are of other kinds",
        )
        if len(network.axes):
            require_within(np.add.reduceat(counts.cells, network.starts[:-1]).T, class_count)
        row_weight = float(facts["row_weight"])
        is_sound = row_weight > 0 and class_count.sum() < row_weight * 1e300
        require(is_sound, "the weight of a row is out of range")
        return NetworkPart(
            self, counts, row_weight, bool(facts["pruned"]) or counts.has_unknown_levels
        )


@dataclass(eq=False)
class NetworkPart(Part):
    settings: NetworkSettings
    counts: TableCounts
    # The weight of one independent row, in which smoothing is measured.
    row_weight: float
    # Whether categories were ever dropped for lack of room.
    is_pruned: bool = False

    @property
    def network(self) -> Network:
        return self.counts.network

    @property
    def n_cells(self) -> int:
        return self.counts.cells.size

    @property
    def takes_batches_apart(self) -> bool:
        # A new category takes the first coarse level that is free, which only one batch can know.
        return False

    def with_counts(self, counts: TableCounts) -> Self:
        is_pruned = self.is_pruned or counts.has_unknown_levels
        return dataclasses.replace(self, counts=counts, is_pruned=is_pruned)

    def count(self, rows: Rows, n_threads: int | None, *, is_all_data: bool) -> Self:
        owner = self.settings.schema.owner
        if len(self.settings.binary):
            require_bits(self.settings.binary, rows.data, owner)
        counts = count_tables(self.network, rows, owner, n_threads, learns_levels=True)
        return self.with_counts(counts)

    def plus(
        self,
        others: Sequence[Self],
        places: Sequence[Positions],
        n_classes: int,
        n_threads: int | None,
    ) -> Self:
        ours = self.counts
        for other in others:
            ours = ours.with_more_levels(other.network.columns.levels, n_classes)
        total, levels = TableCounts.empty(ours.network, n_classes), ours.network.columns.levels
        pieces = [ours, *(other.counts.with_levels(levels) for other in others)]
        for piece, own in zip(pieces, places, strict=True):
            total.cells[:, slice(None) if len(own) == n_classes else own] += piece.cells
        return self.with_counts(total)

    def minus(self, rows: Rows, removal: Removal, n_threads: int | None) -> Self:
        network, owner, bound = self.network, self.settings.schema.owner, removal.error_bound
        gone = count_tables(network, rows, owner, n_threads, learns_levels=False).cells
        cells, places = np.nonzero(gone)
        classes, left = removal.places[places], self.counts.cells.copy()
        rest = remainder(
            left[cells, classes], gone[cells, places], bound.weights[classes], bound.tolerance
        )
        left[cells, classes] = np.maximum(rest, 0)
        if (rest < 0).any():
            if not self.is_pruned:
                first = np.argmax(rest < 0)
                table = network.starts.searchsorted(cells[first], "right") - 1
                raise Overdrawn(places[first], network.features[table, 0])
            _fit_to_classes(left, network.starts, removal.class_count)
        left[:, removal.emptied] = 0
        counts = TableCounts(network, left.take(removal.kept, axis=1))
        return self.with_counts(counts.without_unused_levels() if len(removal.kept) else counts)

    def scaled(self, factors: Reals) -> Self:
        return self.with_counts(TableCounts(self.network, decayed(self.counts.cells, factors)))

    def snapshot(self) -> Snapshot:
        facts, arrays = self.counts.snapshot()
        return facts | {"row_weight": self.row_weight, "pruned": self.is_pruned}, arrays

    def check(self) -> None:
        if categories := self.network.columns.categories:
            categories.check_all_values(self.settings.schema.names)

    def default_weights(self) -> Reals:
        """One for each table."""
        return np.zeros(len(self.network.axes))

    def parents(self, weights: Reals) -> list[list[int]]:
        """For each column of X, those that it depends on in any table, from the weightiest down."""
        strengths: list[Counter[int]] = [Counter() for _ in range(self.settings.schema.n_columns)]
        for (child, *parents), weight in zip(self.network.features.tolist(), weights, strict=True):
            strengths[child].update({parent: weight for parent in parents if parent >= 0})
        return [[parent for parent, _ in found.most_common()] for found in strengths]

    def table_scores(self, n_threads: int | None) -> TableScores:
        """The kernel of the tables' formula. The numbers' own tables are smoothed for it."""
        starts, n_numbers = self.network.starts, self.network.columns.n_numbers
        n_cells = starts[n_numbers]
        # The kernel wants classes by cells, and room after the last column's bins.
        smoothed = np.zeros((self.counts.n_classes, n_cells + 1))
        smoothed[:, :-1] = self.counts.cells[:n_cells].T
        pooled, (shares, kept) = smoothed.sum(axis=0), np.ones((2, n_cells + 1))
        n_seen = self.row_weight * max(int(smoothed.any(axis=1).sum()), 1)
        layout = starts[: n_numbers + 1] + FIRST_LEVEL_CELL, self.network.sizes[:n_numbers] - 1
        smooth = functools.partial(smooth_bins, pooled, *layout, n_seen, smoothed, shares, kept)
        pairs_of_bins = (n_cells / max(n_numbers, 1)) ** 2
        plan.map_ranges(smooth, n_numbers, pairs_of_bins * (4 + len(smoothed)), n_threads, 1 / 4)
        by_cell = np.ascontiguousarray(smoothed.T[:-1])
        return TableScores(
            self.network.tables, self.counts.cells, by_cell, kept[:-1], self.row_weight
        )

    def term(self, weights: Reals, baseline: Baseline, n_threads: int | None) -> NetworkTerm:
        scores = np.zeros(self.n_cells + PADDING, np.float32)
        fill = functools.partial(self.table_scores(n_threads).fill, weights, scores)
        plan.map_ranges(fill, len(weights), self.n_cells / max(len(weights), 1), n_threads)
        owner = self.settings.schema.owner
        return NetworkTerm(self.network, weights, scores, baseline.scores, owner)


def _fit_to_classes(cells: Reals, starts: Positions, class_count: Reals) -> None:
    """In place, scale down each table that holds more than its classes weigh.

    A row whose category found room only later leaves other cells than those that it entered.
    """
    totals = np.add.reduceat(cells, starts[:-1])
    is_over = totals > class_count
    factors = np.divide(class_count, totals, out=np.ones(totals.shape), where=is_over)
    cells *= factors.repeat(np.diff(starts), axis=0)
