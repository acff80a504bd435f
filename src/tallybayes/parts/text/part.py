"""The counts of the tokens in one column of text."""

import dataclasses
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...arrays import Positions, Reals
from ...counts.removal import Removal
from ...counts.rounding import decayed
from ...inputs import Input
from ...inputs.rows import Rows
from ...inputs.sampling import Sample
from ...inputs.texts import column_texts, text_bytes
from ...inputs.value_types.free_text import are_names
from ...kernels.scoring.scorer import from_joint
from ...kernels.text.token_counts import TokenCounts
from ...kernels.text.token_scores import TextScorer
from ...limits import require
from ...snapshots import Snapshot
from ...threads import parallel_map, plan
from ..base import Addition, Draft, Part, PartSettings
from ..reading import Components
from ..term import Baseline
from .arrays import from_arrays, pruned, to_arrays
from .components import DEFAULT_WEIGHTS, components_of
from .counting import add_all, count_tokens
from .reading import TextReading
from .snapshot import arrays_of, restored_token_counts
from .subtraction import subtracted
from .term import TextTerm, joint_scores, starts_of
from .token_types import NAMES, Wanted

DEFAULT_MAX_TOKENS = 2**22
# Scoring a byte of text without a table costs about as much as entering this many cells in one.
CELLS_PER_BYTE = 8
# Near copies are sought in this much text, whose sketches take a fraction of a second.
READ_BYTES = 2**26
# More runs than so many, or with more text or more runs times classes, hardly change the weights.
SCORED_ROWS, SCORED_BYTES, SCORED_CELLS = 3000, 2**21, 2**17
# So many rows are read and scored whatever they cost.
FEWEST_ROWS = 200
# In a list of payees, no text tells anything about another. The weights must not vanish then.
RECURRING_SHARE = 0.06
# An identifier that stayed by luck would fill the model, so names need this much more evidence.
DOUBT_OF_NAMES = 1.4


@dataclass(frozen=True, eq=False)
class TextSettings(PartSettings):
    name = "text"

    wanted: Wanted = (True,) * len(NAMES)
    max_tokens: int = DEFAULT_MAX_TOKENS
    # Whether the text is all there is. It is then taken to tell the class, and a text with no known
    # token gets the prior. A column among others must earn any weight.
    stands_alone: bool = True
    # Whether the column was only taken for text as its values are distinct. It may then be an
    # identifier, and gets no benefit of the doubt however few the rows are.
    holds_names: bool = False

    def draft(self, sample: Sample, n_threads: int | None) -> Draft:
        def part_for(column: int) -> Part:
            holds_names = bool(sample.is_inferred[column]) and are_names(sample.drawn, column)
            return dataclasses.replace(self, holds_names=holds_names).empty(column)

        return Draft([part_for(int(column)) for column in sample.kinds.get(self.name, ())])

    def empty(self, column: int = 0) -> TextPart:
        return TextPart(self, column, TokenCounts(1))

    def restored(
        self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray], class_count: Reals
    ) -> TextPart:
        column = facts["column"]
        require(type(column) is int and 0 <= column < self.schema.n_columns, "a text has no column")
        counts = restored_token_counts(
            arrays, self.wanted, class_count, is_pruned=bool(facts["pruned"])
        )
        require(sum(counts.vocabulary.sizes) <= self.max_tokens, "there are too many terms")
        return TextPart(self, column, counts)


@dataclass(eq=False)
class TextPart(Part):
    # To score a text, the sixteen beside it are cut into tokens too.
    scored_together = 16

    settings: TextSettings
    column: int
    counts: TokenCounts
    # The bytes of text that were scored without a table since the last batch.
    spent: int = dataclasses.field(default=0, init=False)

    @property
    def n_cells(self) -> int:
        return self.counts.n_cells

    def kinds(self) -> dict[str, Positions]:
        return {TextSettings.name: np.array([self.column])}

    def _with_counts(self, counts: TokenCounts) -> Self:
        return type(self)(self.settings, self.column, counts)

    def _count(self, rows: Rows, max_tokens: int, n_threads: int | None) -> TokenCounts:
        texts = column_texts(rows.data, self.column)
        return count_tokens(texts, rows, self.settings.wanted, max_tokens, n_threads)

    def count(self, rows: Rows, n_threads: int | None, *, is_all_data: bool) -> Self:
        return self._with_counts(self._count(rows, self.settings.max_tokens, n_threads))

    def plus(
        self,
        others: Sequence[Self],
        places: Sequence[Positions],
        n_classes: int,
        n_threads: int | None,
    ) -> Self:
        """The last of them has the settings."""
        parts, total = [self, *others], TokenCounts(n_classes)
        for part in parts:
            # Threads may still read the counts after their caller was interrupted.
            part.is_shared = True
        pieces = [(p.counts, own.astype(np.int32)) for p, own in zip(parts, places, strict=True)]
        add_all(total, pieces, n_threads)
        return parts[-1]._with_counts(pruned(total, parts[-1].settings.max_tokens))

    def minus(self, rows: Rows, removal: Removal, n_threads: int | None) -> Self:
        leaving = self._count(rows, sys.maxsize, n_threads)
        return self._with_counts(subtracted(self.counts, leaving, self.settings.wanted, removal))

    def scaled(self, factors: Reals) -> Self:
        tokens, cells = to_arrays(self.counts)
        cells = [own._replace(counts=decayed(own.counts, factors[own.labels])) for own in cells]
        class_count, is_pruned = self.counts.totals[-1] * factors, self.counts.is_pruned
        return self._with_counts(from_arrays(tokens, cells, class_count, is_pruned=is_pruned))

    def snapshot(self) -> Snapshot:
        return {"column": self.column, "pruned": self.counts.is_pruned}, arrays_of(self.counts)

    def surely_adds(self, other: Self) -> bool:
        return True

    def default_weights(self) -> Reals:
        return DEFAULT_WEIGHTS

    def scorer(self, weights: Reals, *, with_table: bool = False) -> TextScorer:
        """It reads the counts, and so is good only until they change."""
        return TextScorer(self.counts, self.settings.wanted, weights, with_table)

    def _own(self, baseline: Baseline) -> Baseline:
        if self.settings.stands_alone:
            return baseline
        return baseline._replace(without_evidence=baseline.scores)

    def term(self, weights: Reals, baseline: Baseline, n_threads: int | None) -> TextTerm:
        self.is_shared = True
        scorer = self.scorer(weights, with_table=True)
        tasks = [
            (token_type, span.start, span.stop)
            for token_type, n_tokens in enumerate(self.counts.vocabulary.sizes)
            for span in plan.text_spans(np.zeros(n_tokens, np.intp))
        ]
        parallel_map(lambda task: scorer.fill_table(*task), tasks, n_threads)
        return TextTerm(self.column, scorer, self._own(baseline))

    @property
    def recurring_share(self) -> float:
        return RECURRING_SHARE if self.settings.stands_alone else 0.0

    def rows_in(self, n_bytes: int, data: Input) -> int:
        """How many rows like these have so much text."""
        return n_bytes * data.n_rows // (text_bytes(data, self.column) + 1)

    def most_read_rows(self, data: Input) -> int:
        return max(self.rows_in(READ_BYTES, data), FEWEST_ROWS)

    def most_scored_rows(self, data: Input, n_classes: int) -> int:
        affordable = min(self.rows_in(SCORED_BYTES, data), SCORED_CELLS // n_classes)
        return max(min(SCORED_ROWS, affordable), FEWEST_ROWS)

    def read(self, data: Input, n_threads: int | None) -> TextReading:
        texts = column_texts(data, self.column)
        own = self.settings
        return TextReading(texts, self.counts, own.wanted, own.stands_alone, n_threads)

    def components(self, n_rows: float, n_classes: int, weights: Reals | None) -> Components:
        if weights is None:
            weights = DEFAULT_WEIGHTS if self.settings.stands_alone else 0 * DEFAULT_WEIGHTS
        found = components_of(self.settings.wanted, weights, n_rows)
        # With no row in the loss, as with one example a class, a name is all there is to go by.
        if not (self.settings.holds_names and n_rows):
            return found
        return found._replace(floors=0 * found.floors, doubts=DOUBT_OF_NAMES * found.doubts)

    def takes_in_place(self, data: Input) -> bool:
        return True

    def addition(self, rows: Rows, n_threads: int | None) -> Addition | None:
        batch = self._count(rows, self.settings.max_tokens, n_threads)
        known, tokens = self.counts.vocabulary, batch.vocabulary
        room = self.settings.max_tokens - sum(known.sizes)
        if sum(tokens.sizes) > room and known.count_unknown(tokens) > room:
            return None

        def add(class_count: Reals) -> bool:
            self.spent = 0
            self.counts.add(batch, np.arange(len(class_count), dtype=np.int32), class_count)
            return True

        return add

    def scores_without_term(self, X: Any) -> bool:
        return True

    def score_from_counts(
        self, data: Input, weights: Reals, baseline: Baseline, mode: int
    ) -> np.ndarray | None:
        texts = column_texts(data, self.column)
        self.spent += texts.n_bytes + plan.TEXT_ROW_BYTES * len(texts)
        if self.spent >= max(self.n_cells // CELLS_PER_BYTE, plan.MIN_SPAN_BYTES):
            return None
        starts = starts_of(self._own(baseline))
        return from_joint(joint_scores(self.scorer(weights), texts, starts), mode)
