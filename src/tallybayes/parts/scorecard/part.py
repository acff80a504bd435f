"""The counts of a network without parents, and the few bins that its levels are joined into."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse

from ...arrays import Positions, Reals
from ...counts.removal import Removal
from ...inputs import Input
from ...inputs.base import describe_column
from ...inputs.cells import NUMBER, type_names
from ...inputs.rows import Rows
from ...inputs.sampling import Sample
from ...limits import MAX_COUNT, require
from ...snapshots import Snapshot, restored_numbers
from ..base import Draft
from ..network.coarse_bins import CoarseBins
from ..network.columns import Columns
from ..network.counting import read_levels
from ..network.network import Network
from ..network.part import NetworkPart, NetworkSettings
from ..network.survey import CATEGORY_KIND, survey
from ..network.table_counts import TableCounts
from ..reading import Components, least_say
from ..row_weight import RowWeight
from ..term import Baseline
from .copies import mean_copies
from .edges import candidate_bins
from .evidence import NEXT_TO_NOTHING
from .features import features_of
from .layout import Layout
from .reading import ScorecardReading
from .rules import BinRules, PointScale
from .term import ScorecardTerm

# The rows among which companions are sought, and those that are scored, or the cells of either.
READ_ROWS, SCORED_ROWS, READ_CELLS, FEWEST_ROWS = 2**13, 2**13, 2**22, 2**10
# How hard a feature's weight is pulled to that of all, in rows.
PULL = 2.0
# A column's bins must gain LUCK * log(rows / LUCKY_ROWS) nats. Few rows cannot show so much.
LUCK, LUCKY_ROWS = 2.0, 150
# How many of its standard errors a feature must earn to be on the card.
DOUBT = 0.3
# The kind that other classifiers give free text.
TEXT_KIND = "text"


def require_two_classes(n_classes: int, owner: str) -> None:
    if n_classes > 2:
        raise ValueError(
            f"Only binary classification is supported. {owner} weighs an event against its "
            f"absence, but would have {n_classes} classes. Use AutoNB for more than two."
        )
    if n_classes < 2:
        raise ValueError(
            f"{owner} needs rows of both classes, the event and its absence, but would have rows "
            "of only one class."
        )


def _without_parents(columns: Columns) -> Network:
    axes = np.arange(len(columns.sizes))
    return Network(columns, CoarseBins.joined([]), axes[:, None], np.zeros(len(axes)))


@dataclass(frozen=True, eq=False)
class ScorecardSettings(NetworkSettings):
    name = "scorecard"

    rules: BinRules
    scale: PointScale

    def draft(self, sample: Sample, n_threads: int | None) -> Draft:
        require_two_classes(sample.rows.n_classes, self.schema.owner)
        require_two_classes(len(np.unique(sample.drawn.codes)), self.schema.owner)
        self.require_few_columns(sample.rows.data)
        if TEXT_KIND in sample.kinds:
            raise ValueError(
                f"{self.schema.owner} has no bins for the free text in "
                f"{sample.rows.data.describe(sample.kinds[TEXT_KIND][0])}. Use AutoNB, or give the "
                "column the kind 'ignore' or 'categorical' in kinds."
            )
        columns, readers, empty = survey(sample, self.schema.owner, n_threads)
        categories = np.setdiff1d(sample.kinds.get(CATEGORY_KIND, []), empty)
        self._check_rules(columns, categories.tolist())
        copies = mean_copies(_without_parents(columns), readers, sample, self.schema.owner)
        if columns.bins:
            bins = candidate_bins(columns.bins, readers[0], self.rules)
            columns = Columns(bins, columns.categories)
        network = _without_parents(columns)
        counts, row_weight = TableCounts.empty(network, 1), RowWeight.of_new_rows(sample.row_weight)
        return Draft([ScorecardPart(self, counts, row_weight, copies=copies)], empty.tolist())

    def _check_rules(self, columns: Columns, categories: list[int]) -> None:
        """Refuse those that do not suit what their columns hold."""
        rules, describe = self.rules, functools.partial(describe_column, self.schema.names)
        for parameter, given in (("monotonic", rules.directions), ("edges", rules.edges)):
            if wrong := sorted(given.keys() & categories):
                raise ValueError(
                    f"{parameter} names {describe(wrong[0])}, which holds categories, and those "
                    "have no order. Give the column as numbers, or leave it out of "
                    f"{parameter}."
                )
        for place, column in enumerate(columns.positions[: columns.n_numbers].tolist()):
            unit = columns.bins.unit(place) if columns.bins else None
            if column in rules.edges and rules.edges[column].unit != unit:
                raise ValueError(
                    f"edges has {rules.edges[column].unit or 'numbers'} for {describe(column)}, "
                    f"which holds {unit or 'numbers'}."
                )
            if (codes := rules.special.get(column)) and (unit or type_names(codes) != {NUMBER}):
                raise ValueError(
                    f"special has {codes!r:.200} for {describe(column)}, which holds "
                    f"{unit or 'numbers'}. Codes are numbers among numbers, or categories."
                )
        for column, seen in columns.categories.seen.items() if columns.categories else ():
            if (codes := rules.special.get(column)) and type_names(codes) - seen.types:
                raise ValueError(
                    f"special has {codes!r:.200} for {describe(column)}, whose categories are "
                    f"{' and '.join(sorted(seen.types))} values."
                )

    def restored(
        self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray], class_count: Reals
    ) -> ScorecardPart:
        plain = super().restored(facts, arrays, class_count)
        network = plain.network
        require(len(network.axes) == network.n_fine, "a scorecard has no parents")
        self._check_rules(
            network.columns, network.columns.positions[network.columns.n_numbers :].tolist()
        )
        copies = float(facts["copies"])
        require(1 <= copies <= MAX_COUNT, "the number of copies is out of range")
        part = ScorecardPart(self, plain.counts, plain.row_weight, plain.is_pruned, copies)
        # While Dask counts, there are no bins yet.
        if facts["has_bins"]:
            part.bins = restored_numbers(arrays, "bins", 1)
            part.layout.check(part.bins)
        return part


@dataclass(eq=False)
class ScorecardPart(NetworkPart):
    chooses_by_labels = True

    settings: ScorecardSettings
    # How many of the fitted rows there were for each independent one.
    copies: float = 1.0
    # By cell, as `Layout` has them. None until the weights are fitted, which settles them.
    bins: Positions | None = None

    @functools.cached_property
    def layout(self) -> Layout:
        return Layout(self.network, self.settings.rules, self.copies)

    @property
    def unit(self) -> float:
        """The weight of an independent row, in which bins are judged and smoothed."""
        return self.row_weight.mean * self.copies

    def _bins(self) -> Positions:
        counts = self.counts.cells / self.unit
        if self.bins is None:
            return self.layout.chosen_bins(counts[None])[0]
        return self.layout.with_new_categories(counts, self.bins)

    def with_counts(self, counts: TableCounts, row_weight: RowWeight) -> Self:
        other = super().with_counts(counts, row_weight)
        if self.bins is not None and counts.network is not self.network:
            other.bins = other.layout.moved_bins(self.layout, self.bins)
        return other

    def minus(self, rows: Rows, removal: Removal, n_threads: int | None) -> Self:
        # A fold may take a whole class with it.
        if self.bins is not None and len(removal.kept):
            require_two_classes(
                len(np.flatnonzero(removal.class_count)), self.settings.schema.owner
            )
        return super().minus(rows, removal, n_threads)

    def snapshot(self) -> Snapshot:
        facts, arrays = super().snapshot()
        bins = {} if self.bins is None else {"bins": self.bins}
        return facts | {"copies": self.copies, "has_bins": bool(bins)}, arrays | bins

    def check(self) -> None:
        require_two_classes(self.counts.n_classes, self.settings.schema.owner)
        super().check()

    def term(self, weights: Reals, baseline: Baseline, n_threads: int | None) -> Any:
        counts, row_weight = self.counts.cells, self.unit
        features = features_of(self.layout, counts, row_weight, self._bins(), weights)
        return ScorecardTerm(self.settings.schema, self.network.columns, features, baseline.scores)

    def most_read_rows(self, data: Input) -> int:
        # A copy that is not read cannot leave, and a sample shows fewer copies than there are.
        n_wanted = int(READ_ROWS * self.copies**2)
        return max(min(n_wanted, READ_CELLS // max(self.network.n_fine, 1)), FEWEST_ROWS)

    def most_scored_rows(self, data: Input, n_classes: int) -> int:
        return SCORED_ROWS

    def read(self, data: Input, n_threads: int | None) -> Any:
        levels = read_levels(self.network, data, self.settings.schema.owner, n_threads)
        bins = None if self.bins is None else self._bins()
        return ScorecardReading(self.layout, self.counts, self.unit, bins, levels)

    def components(self, n_rows: float, n_classes: int, weights: Reals | None) -> Components:
        """One for each column that can say something: later, for each that is on the card."""
        axes = np.flatnonzero(self._is_telling if weights is None else weights)
        none, shape = np.zeros(len(axes)), (len(axes), self.network.n_fine)
        mix = scipy.sparse.csr_array((none + 1, axes, np.arange(len(axes) + 1)), shape)
        groups, pulls = np.zeros(len(axes), np.intp), none + PULL
        if weights is not None:
            return Components(mix, groups, weights[axes], none, pulls, none)
        # One feature's evidence would count in full. The more there are, the more they overlap.
        defaults = none + max(len(axes), 1) ** -0.5
        floors = least_say(n_rows) * defaults
        return Components(mix, groups, defaults, floors, pulls, none + DOUBT)

    @functools.cached_property
    def _chosen_bins(self) -> Positions:
        return self._bins()

    @functools.cached_property
    def _is_telling(self) -> np.ndarray:
        """Which columns' bins fit the labels better than luck in so many rows would."""
        counts = self.counts.cells / self.unit
        n_rows = float(self.counts.class_count.sum()) / self.unit
        luck = LUCK * np.log(max(n_rows / LUCKY_ROWS, 1))
        return self.layout.gains(counts, self._chosen_bins) > luck + NEXT_TO_NOTHING

    def trimmed(self, weights: Reals) -> tuple[Self, Reals]:
        """Columns of no weight keep their counts, against which drift is measured."""
        return dataclasses.replace(self, bins=self._chosen_bins), weights
