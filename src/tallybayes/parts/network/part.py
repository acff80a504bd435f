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
from ...inputs import Input
from ...inputs.rows import Rows
from ...inputs.sampling import Sample
from ...kernels.network.table_scores import TableScores
from ...kernels.network.tables import PADDING
from ...limits import require
from ...snapshots import Snapshot, require_within
from ...threads import plan
from ..base import Draft, Part, PartSettings
from ..reading import ROW_CELLS, Components
from ..row_weight import RowWeight
from ..term import Baseline
from .columns import new_level_columns
from .components import network_components
from .counting import count_tables, read_levels
from .network import Network
from .reading import NetworkReading
from .structure import learn_network
from .survey import CATEGORY_KIND, NUMBER_KINDS, require_bits, survey
from .table_counts import TableCounts
from .term import NetworkTerm

MAX_SPARSE_COLUMNS = 2**13
# The most levels of a reading.
READ_CELLS = 2**24
# The rows that the offsets need to be fitted, and those that each weight needs.
FEWEST_ROWS, ROWS_PER_WEIGHT = 4096, 40
# Rare values need more: this part of a reading's rows, if that is at most so much evidence.
CHEAP_PART, CHEAP_CELLS = 8, 2**21


@dataclass(frozen=True, eq=False)
class NetworkSettings(PartSettings):
    name = "network"

    max_parents: int
    # The columns that the user said are binary.
    binary: Positions

    def require_few_columns(self, data: Input) -> None:
        if data.sparse and data.n_columns > MAX_SPARSE_COLUMNS:
            raise ValueError(
                f"X is sparse and has {data.n_columns:,} columns, but {self.schema.owner} visits "
                f"every cell and takes at most {MAX_SPARSE_COLUMNS:,}. Use MultinomialNB for "
                "counts of words, or TextNB on the raw text."
            )

    def draft(self, sample: Sample, n_threads: int | None) -> Draft:
        data, owner, drawn = sample.rows.data, self.schema.owner, sample.drawn
        self.require_few_columns(data)
        columns, readers, empty = survey(sample, owner, n_threads)
        fine = new_level_columns(len(columns.sizes), len(sample.chosen), np.uint32)
        columns.write(readers, fine, data, owner, sample.chosen)
        evidence = fine, drawn.codes, drawn.n_classes, sample.sizes, sample.n_rows
        network = learn_network(columns, *evidence, self.max_parents, n_threads)
        row_weight = RowWeight.of_new_rows(sample.row_weight)
        return Draft([NetworkPart(self, TableCounts.empty(network, 1), row_weight)], empty.tolist())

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
        row_weight = RowWeight.restored(facts["row_weight"], class_count)
        return NetworkPart(
            self, counts, row_weight, bool(facts["pruned"]) or counts.has_unknown_levels
        )


@dataclass(eq=False)
class NetworkPart(Part):
    settings: NetworkSettings
    counts: TableCounts
    row_weight: RowWeight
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

    def with_counts(self, counts: TableCounts, row_weight: RowWeight) -> Self:
        is_pruned = self.is_pruned or counts.has_unknown_levels
        return dataclasses.replace(self, counts=counts, row_weight=row_weight, is_pruned=is_pruned)

    def count(self, rows: Rows, n_threads: int | None, *, is_all_data: bool) -> Self:
        owner = self.settings.schema.owner
        if len(self.settings.binary):
            require_bits(self.settings.binary, rows.data, owner)
        counts = count_tables(self.network, rows, owner, n_threads, learns_levels=True)
        return self.with_counts(counts, RowWeight.of_new_rows(self.row_weight.fresh))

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
        totals = [float(piece.class_count.sum()) for piece in pieces]
        row_weight = self.row_weight.plus([other.row_weight for other in others], totals)
        return self.with_counts(total, row_weight)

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
        counts = counts.without_unused_levels() if len(removal.kept) else counts
        total = float(self.counts.class_count.sum())
        return self.with_counts(counts, self.row_weight.minus(total, rows))

    def scaled(self, factors: Reals) -> Self:
        counts = TableCounts(self.network, decayed(self.counts.cells, factors))
        return self.with_counts(counts, self.row_weight.scaled(self.counts.class_count, factors))

    def snapshot(self) -> Snapshot:
        facts, arrays = self.counts.snapshot()
        return facts | {"row_weight": list(self.row_weight), "pruned": self.is_pruned}, arrays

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

    def table_scores(self) -> TableScores:
        """The kernel of the tables' formula."""
        network, row_weight = self.network, self.row_weight.mean
        return TableScores(network.tables, self.counts.cells, network.bandwidths, row_weight)

    def term(self, weights: Reals, baseline: Baseline, n_threads: int | None) -> NetworkTerm:
        scores = np.zeros(self.n_cells + PADDING, np.float32)
        fill = functools.partial(self.table_scores().fill, weights, scores)
        plan.map_ranges(fill, len(weights), self.n_cells / max(len(weights), 1), n_threads)
        owner = self.settings.schema.owner
        return NetworkTerm(self.network, weights, scores, baseline.scores, owner)

    def most_read_rows(self, data: Input) -> int:
        return max(READ_CELLS // max(self.network.n_fine, 1), FEWEST_ROWS)

    def most_scored_rows(self, data: Input, n_classes: int) -> int:
        n_weights = min(len(self.network.axes), ROW_CELLS // n_classes)
        cheap = min(data.n_rows // CHEAP_PART, CHEAP_CELLS // max(n_weights * n_classes, 1))
        return max(FEWEST_ROWS + ROWS_PER_WEIGHT * n_weights, cheap)

    def read(self, data: Input, n_threads: int | None) -> NetworkReading:
        levels = read_levels(self.network, data, self.settings.schema.owner, n_threads)
        return NetworkReading(self.counts, self.table_scores(), levels, n_threads)

    def components(self, n_rows: float, n_classes: int, weights: Reals | None) -> Components:
        return network_components(self.counts, n_rows, weights)

    def trimmed(self, weights: Reals) -> tuple[Self, Reals]:
        """It stays even with no tables, as a tally needs some part."""
        counts, kept = self.counts.reduced(weights > 0)
        return dataclasses.replace(
            self, counts=counts, is_pruned=counts.has_unknown_levels
        ), weights[kept]


def _fit_to_classes(cells: Reals, starts: Positions, class_count: Reals) -> None:
    """In place, scale down each table that holds more than its classes weigh.

    A row whose category found room only later leaves other cells than those that it entered.
    """
    totals = np.add.reduceat(cells, starts[:-1])
    is_over = totals > class_count
    factors = np.divide(class_count, totals, out=np.ones(totals.shape), where=is_over)
    cells *= factors.repeat(np.diff(starts), axis=0)
