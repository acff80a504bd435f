"""The counts of the tokens by label. One more class, the last, counts every text."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...arrays import Mask, Positions, Reals
from ...counts.removal import Removal
from ...counts.rounding import LEAST_WEIGHT, Overdrawn
from ...inputs import Input
from ...inputs.rows import Rows
from ...inputs.texts import column_texts
from ...kernels.text.multilabel import LabelScorer
from ...kernels.text.token_counts import TokenCounts
from ...limits import require
from ...snapshots import Snapshot
from ...threads import plan
from ..row_weight import RowWeight
from ..term import Baseline
from ..text.part import TextPart, TextSettings
from ..text.token_types import NAMES
from .steps import N_BASES, N_OWN, Steps, default_weights
from .term import LabelTerm

# Scoring a byte of text without a table costs about as much as entering this many cells in one.
CELLS_PER_BYTE = 16
# Less than a text part's, as a top share tells a text that recurs from one rare token.
RECURRING_SHARE = 0.015
# A label's share of the texts counts half a text more with it, and half a text more without.
HALF_A_TEXT = 0.5
# Among very many texts, that half would round away.
RAREST = 1e-15
# What rounding, and the floor that decay keeps under each class, may add to a label's count.
SLACK, DECAYED_SLACK = 1e-5, 1e10 * LEAST_WEIGHT


@dataclass(frozen=True, eq=False)
class MultiLabelSettings(TextSettings):
    name = "multilabel"

    def empty(self, column: int = 0, row_weight: float = 1.0) -> MultiLabelPart:
        return MultiLabelPart(self, column, TokenCounts(1), RowWeight.of_new_rows(row_weight))

    def restored(
        self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray], class_count: Reals
    ) -> MultiLabelPart:
        text = super().restored(facts, arrays, class_count)
        require(not _has_outgrown_label(text.counts), "a label has more than all texts have")
        row_weight = RowWeight.restored(facts["row_weight"], class_count)
        return MultiLabelPart(self, text.column, text.counts, row_weight)


@dataclass(eq=False)
class MultiLabelPart(TextPart):
    offsets_shape = (sum(N_OWN),)

    # That of the rows that it was made with. Any that were added in place since are fresh.
    first_row_weight: RowWeight = dataclasses.field(default_factory=RowWeight)

    def __post_init__(self) -> None:
        self.first_total = self.total

    @property
    def recurring_share(self) -> float:
        return RECURRING_SHARE

    @property
    def total(self) -> float:
        """The weight of all texts."""
        return float(self.counts.totals[-1, -1])

    @property
    def row_weight(self) -> RowWeight:
        first, added = self.first_row_weight, self.total - self.first_total
        if added <= 0:
            return first
        return first.plus([RowWeight.of_new_rows(first.fresh)], [self.first_total, added])

    def _with_row_weight(self, row_weight: RowWeight) -> Self:
        return type(self)(self.settings, self.column, self.counts, row_weight)

    def with_settings(self, settings: Any) -> Self:
        other = super().with_settings(settings)
        other.first_total = self.first_total
        return other

    def count(self, rows: Rows, n_threads: int | None, *, is_all_data: bool) -> Self:
        counted = super().count(rows, n_threads, is_all_data=is_all_data)
        return counted._with_row_weight(RowWeight.of_new_rows(self.first_row_weight.fresh))

    def plus(
        self,
        others: Sequence[Self],
        places: Sequence[Positions],
        n_classes: int,
        n_threads: int | None,
    ) -> Self:
        totals = [part.total for part in (self, *others)]
        row_weight = self.row_weight.plus([other.row_weight for other in others], totals)
        return super().plus(others, places, n_classes, n_threads)._with_row_weight(row_weight)

    def minus(self, rows: Rows, removal: Removal, n_threads: int | None) -> Self:
        """A text that leaves without one of its labels would leave that label its tokens."""
        rest = super().minus(rows, removal, n_threads)
        if _has_outgrown_label(rest.counts):
            raise Overdrawn(len(removal.places) - 1)
        return rest._with_row_weight(self.row_weight.minus(self.total, rows))

    def scaled(self, factors: Reals) -> Self:
        row_weight = self.row_weight.scaled(np.array([self.total]), factors[-1:])
        return super().scaled(factors)._with_row_weight(row_weight)

    def snapshot(self) -> Snapshot:
        facts, arrays = super().snapshot()
        return facts | {"row_weight": list(self.row_weight)}, arrays

    def default_weights(self) -> Reals:
        return default_weights(self.settings.wanted)

    @property
    def is_possible(self) -> Mask:
        """By label, whether any counted text has it."""
        return self.counts.totals[-1, :-1] > 0

    def rates(self, class_count: Reals | None = None) -> Reals:
        """Each label's share of the texts, which is never quite 0 or 1. By default, of all."""
        weights = self.counts.totals[-1] if class_count is None else class_count
        half = HALF_A_TEXT * self.row_weight.mean
        rates = (weights[..., :-1] + half) / (weights[..., -1:] + 2 * half)
        return rates.clip(RAREST, 1 - RAREST)

    def label_term(self, weights: Reals, baseline: Baseline, *, with_table: bool) -> LabelTerm:
        """It reads the counts, and so is good only until they change."""
        wanted = self.settings.wanted
        offsets = np.where(np.isfinite(baseline.scores), baseline.scores, 0)
        steps = Steps.of(weights, offsets, self.rates(), self.is_possible, wanted)
        scorer = LabelScorer(
            self.counts, wanted, self.row_weight.mean, weights[:N_BASES], with_table
        )
        return LabelTerm(self.column, scorer, steps)

    def term(  # type: ignore[override]
        self, weights: Reals, baseline: Baseline, n_threads: int | None
    ) -> LabelTerm:
        self.is_shared = True
        return self.label_term(weights, baseline, with_table=True)

    def score_from_counts(
        self, data: Input, weights: Reals, baseline: Baseline, mode: int
    ) -> np.ndarray | None:
        texts = column_texts(data, self.column)
        self.spent += texts.n_bytes + plan.TEXT_ROW_BYTES * len(texts)
        if self.spent >= max(self.n_cells // CELLS_PER_BYTE, plan.MIN_SPAN_BYTES):
            return None
        out = np.empty((data.n_rows, self.counts.n_classes - 1))
        self.label_term(weights, baseline, with_table=False).write_scores(data, mode, out, {})
        return out


def _has_outgrown_label(counts: TokenCounts) -> bool:
    """Whether a label has more texts, or more of some token, than there are in all."""
    class_count, last = counts.totals[-1], counts.n_classes - 1
    if _exceeds(class_count, class_count[last]):
        return True
    # Once tokens have been dropped, a count can lack what a text once added.
    if counts.is_pruned:
        return False
    for lengths, labels, cells in map(counts.cells, range(len(NAMES))):
        firsts = (lengths.cumsum() - lengths).repeat(lengths)
        if _exceeds(cells, np.where(labels[firsts] == last, cells[firsts], 0)):
            return True
    return False


def _exceeds(counts: Reals, wholes: Reals) -> bool:
    return bool((counts > (1 + SLACK) * wholes + DECAYED_SLACK).any())
