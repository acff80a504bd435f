"""The state of a text classifier: classes, counts and weights, and the scores that follow."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..arrays import Codes, Reals
from ..counts.rounding import ErrorBound, merge_error_bounds
from ..inputs.labels import class_positions, unite_classes
from ..kernels.text.texts import Texts
from ..kernels.text.token_counts import TokenCounts
from ..kernels.text.token_scores import TextScorer
from ..model.learned import Learned
from ..model.settings import Settings
from ..threads import lock_for, parallel_map, plan
from .blocks import Wanted
from .term_counting import add_all, pruned
from .weighting import DEFAULT_WEIGHTS

# Scoring a byte of text without a table costs about as much as entering this many cells in one.
CELLS_PER_BYTE = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class TextSettings(Settings):
    wanted: Wanted
    max_terms: int


@dataclass(eq=False)
class TextModel(Learned):
    """Counts are read either under this object's lock or after `lend`, and never changed then."""

    settings: TextSettings
    classes: np.ndarray
    counts: TokenCounts
    weights: Reals
    offsets: Reals
    classes_declared: bool = False
    # None until texts have been taken out.
    error_bound: ErrorBound | None = None

    def __post_init__(self) -> None:
        self.n_columns, self.names, self.class_count = 1, None, self.counts.totals[-1]
        self.is_lent, self.cache = False, {}

    @classmethod
    def unweighted(cls, settings: TextSettings, classes: np.ndarray, counts: TokenCounts) -> Self:
        """With the default weights, and no offsets."""
        return cls(settings, classes, counts, DEFAULT_WEIGHTS, np.zeros(len(classes)))

    def checked(self) -> Self:
        self.check_prior()
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        counts = self.classes, self.lend(), self.weights, self.offsets
        return type(self), (self.settings, *counts, self.classes_declared, self.error_bound)

    def lend(self) -> TokenCounts:
        """The counts, for good: threads may still read them after their caller was interrupted."""
        with lock_for(self):
            self.is_lent = True
            return self.counts

    def log_priors(self) -> Reals:
        """(2, classes): the log prior, and the same with the offsets."""
        self.check_has_weight()
        logs = self.log_prior()
        return np.array([logs, logs + self.offsets])

    def scorer(self) -> TextScorer:
        """One with no table, for use under the lock."""
        return TextScorer(self.counts, self.settings.wanted, self.weights)

    def scores(self, texts: Texts, n_threads: int | None) -> Reals:
        """(rows, classes): the log prior plus the evidence, before normalising."""
        out = np.empty((len(texts), len(self.classes)))
        cost = texts.n_bytes + plan.TEXT_ROW_BYTES * len(texts)
        if (table := self.cache.get("table")) is None:
            with lock_for(self):
                priors = self.derived("priors", TextModel.log_priors)
                # A table is made once doing without has cost as much, so never for a model that
                # learns between short messages.
                spent = self.cache["spent"] = self.cache.get("spent", 0) + cost
                if spent < max(self.counts.n_cells // CELLS_PER_BYTE, plan.MIN_SPAN_BYTES):
                    self.scorer().score(texts, 0, priors, out)
                    return out
                table = self.derived("table", lambda _: (self._table(n_threads), priors))
        scorer, priors = table
        if cost < 2 * plan.MIN_SPAN_BYTES:
            scorer.score(texts, 0, priors, out)
        else:
            cuts = plan.text_spans(texts.sizes())
            parallel_map(
                lambda cut: scorer.score(texts, cut.start, priors, out[cut]), cuts, n_threads
            )
        return out

    def _table(self, n_threads: int | None) -> TextScorer:
        scorer = TextScorer(self.lend(), self.settings.wanted, self.weights, with_table=True)
        tasks = [
            (block, span.start, span.stop)
            for block, n_terms in enumerate(self.counts.vocabulary.sizes)
            for span in plan.text_spans(np.zeros(n_terms, np.intp))
        ]
        parallel_map(lambda task: scorer.fill_table(*task), tasks, n_threads)
        return scorer

    def add_in_place(self, batch: TokenCounts, positions: Codes) -> bool:
        """Add counts at their own cost. Returns False, having changed nothing, if it may not."""
        with lock_for(self):
            known, terms = self.counts.vocabulary, batch.vocabulary
            room = self.settings.max_terms - sum(known.sizes)
            if self.is_lent or (sum(terms.sizes) > room and known.count_unknown(terms) > room):
                return False
            self.cache = {}
            self.counts.add(batch, positions, self.class_count)
            return True

    def with_counts(
        self,
        others: Sequence[tuple[np.ndarray, TokenCounts]],
        n_threads: int | None,
        **changes: Any,
    ) -> Self:
        """A new model with these classes and counts added, and some fields changed."""
        pieces = [(self.classes, self.lend()), *others]
        classes = unite_classes([classes for classes, _ in pieces])
        parts = [(part, class_positions(own, classes).astype(np.int32)) for own, part in pieces]
        total, offsets = TokenCounts(len(classes)), np.zeros(len(classes))
        add_all(total, parts, n_threads)
        offsets[parts[0][1]] = self.offsets
        total = pruned(total, changes.get("settings", self.settings).max_terms)
        fields: dict[str, Any] = {"classes": classes, "counts": total, "offsets": offsets}
        fields["error_bound"] = merge_error_bounds([self.error_bound], [parts[0][1]], len(classes))
        return dataclasses.replace(self, **fields | changes)


def merge_text_models(models: Sequence[TextModel], n_threads: int | None) -> TextModel:
    """The model of all their rows. It has their weights if they share them, else the defaults."""
    first = models[0]
    merged = first.with_counts([(model.classes, model.lend()) for model in models[1:]], n_threads)
    merged.classes_declared = all(model.classes_declared for model in models)
    places = [class_positions(model.classes, merged.classes) for model in models]
    merged.error_bound = merge_error_bounds(
        [model.error_bound for model in models], places, len(merged.classes)
    )
    for model, own in zip(models, places, strict=True):
        offsets = merged.offsets[own]
        if not (np.array_equal(model.weights, first.weights) and (offsets == model.offsets).all()):
            merged.weights, merged.offsets = DEFAULT_WEIGHTS, np.zeros(len(merged.classes))
    return merged
