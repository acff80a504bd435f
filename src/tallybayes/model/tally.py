"""A fitted classifier's whole state."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..arrays import Positions, Reals
from ..counts.rounding import ErrorBound
from ..inputs.cells import plain_list
from ..inputs.label_sets import LabelSets
from ..inputs.records import RecordsInput
from ..inputs.rows import Rows
from ..inputs.value_types.kinds import IGNORE
from ..kernels.counting.grouping import class_weights
from ..parts.base import Part
from ..parts.term import Baseline, Term
from ..threads import lock_for, parallel_map, plan
from .model import Model
from .settings import Settings
from .weighting import Weighting


@dataclass(eq=False)
class Tally:
    """Classes, their counts in parts, and a weighting.

    Small batches are added in place, under its lock. Every other change makes a new tally.
    """

    settings: Settings
    # Sorted, and the weight of the rows of each. Where a row has any number of labels, the weight
    # of all rows comes last, and the parts and the weighting have that class too.
    classes: np.ndarray
    class_count: Reals
    parts: tuple[Part, ...]
    weighting: Weighting
    # Whether labels other than these classes are refused.
    classes_declared: bool = False
    # None until rows have been taken out.
    error_bound: ErrorBound | None = None

    def __post_init__(self) -> None:
        self.schema = self.settings.schema
        self.cache: dict[Any, Any] = {}

    @classmethod
    def of_rows(
        cls,
        settings: Settings,
        parts: Sequence[Part],
        rows: Rows,
        n_threads: int | None,
        *,
        is_all_data: bool = False,
    ) -> Self:
        """The tally of these rows alone, with default weights. The parts only lend their ways."""
        # To a model of counts or bits an absent key should be a 0, but it is a missing cell.
        if isinstance(rows.data, RecordsInput) and not settings.schema.by_name:
            raise TypeError(
                f"{settings.schema.owner} takes records only once it has been fitted on a table. "
                "Make one with pandas.DataFrame(X), or use MixedNB."
            )
        counted = tuple(part.count(rows, n_threads, is_all_data=is_all_data) for part in parts)
        weighting = Weighting.default(counted, rows.n_classes)
        return cls(settings, rows.classes, count_classes(rows, n_threads), counted, weighting)

    def replace(self, **changes: Any) -> Self:
        """Another tally. The parts that it keeps are shared, and so stay as they are in both."""
        if "parts" not in changes:
            for part in self.parts:
                part.is_shared = True
        return dataclasses.replace(self, **changes)

    def with_settings(self, settings: Settings) -> Self:
        """The same counts under other smoothing, priors or limits."""
        parts = [part.with_settings(settings.parts[part.settings.name]) for part in self.parts]
        return self.replace(settings=settings, parts=tuple(parts))

    def derived[Derived](self, key: Any, derive: Callable[[Self], Derived]) -> Derived:
        """Derive something once, and keep it until more rows come. It must not share our arrays."""
        try:
            return self.cache[key]
        except KeyError:
            with lock_for(self):
                if key not in self.cache:
                    self.cache[key] = derive(self)
                return self.cache[key]

    @functools.cached_property
    def class_index(self) -> dict[Any, int]:
        return {label: place for place, label in enumerate(plain_list(self.classes))}

    def counted_places(self, places: Positions, n_labels: int) -> Positions:
        """The places of some labels among so many, and that of the class of all rows if any."""
        return np.append(places, n_labels) if self.schema.is_multilabel else places

    @property
    def n_cells(self) -> int:
        return sum(part.n_cells for part in self.parts)

    def kinds(self) -> list[str | None]:
        """By column. None for one that has had no value."""
        kinds = np.array(self.schema.kinds or [None] * self.schema.n_columns, dtype=object)
        kinds[self.schema.ignored] = IGNORE
        for part in self.parts:
            for kind, columns in part.kinds().items():
                kinds[columns] = kind
        return kinds.tolist()

    def checked(self) -> Self:
        """Refuse what no further rows can mend. Only for a tally of all rows so far."""
        self.settings.prior.check(self.classes)
        for part in self.parts:
            part.check()
        return self

    def check_scorable(self) -> None:
        """Refuse counts that give no model, though more rows might mend that."""
        self.derived("scorable", Tally._check_scorable)

    def _check_scorable(self) -> None:
        self.checked()
        if self.settings.prior.given is None and not self.class_count.any():
            raise ValueError(
                "Sample weights must contain at least one non-zero number, but every sample_weight "
                "so far is zero."
            )
        for part in self.parts:
            part.check_scorable()

    def prior(self) -> Reals:
        return self.settings.prior.probabilities(self.classes, self.class_count)

    def baseline(self) -> Baseline:
        return self.derived(Baseline, Tally._baseline)

    def _baseline(self) -> Baseline:
        self.check_scorable()
        prior = self.settings.prior.scores(self.classes, self.class_count)
        tempered = prior / self.weighting.temperature
        return Baseline(tempered + self.weighting.offsets, tempered)

    def model(self, n_threads: int | None) -> Model:
        return self.derived(Model, lambda _: self._model(n_threads))

    def _model(self, n_threads: int | None) -> Model:
        baseline = self.baseline()
        terms: list[Term] = []
        for part, weights in zip(self.parts, self.weighting.weights, strict=True):
            start = Baseline.zeros(len(self.classes)) if terms else baseline
            terms.append(part.term(weights, start, n_threads))
        return Model(self.schema, self.classes, baseline, terms)

    def score(self, X: Any, mode: int, n_threads: int | None, tried: Model | None) -> np.ndarray:
        """X is as the user gave it, but no stream. `tried` is a model whose short ways failed."""
        if tried:
            return tried.score(self.schema.read(X), mode, n_threads)
        if len(self.parts) == 1 and self.parts[0].scores_without_term(X):
            data, (part,), (weights,) = self.schema.read(X), self.parts, self.weighting.weights
            with lock_for(self):
                scores = part.score_from_counts(data, weights, self.baseline(), mode)
            return self.model(n_threads).score(data, mode, n_threads) if scores is None else scores
        model = self.model(n_threads)
        scores = model.score_few(X, mode)
        return model.score(self.schema.read(X), mode, n_threads) if scores is None else scores


def count_classes(rows: Rows, n_threads: int | None) -> Reals:
    if isinstance(labels := rows.labels, LabelSets):
        weights = np.ones(len(rows.codes)) if rows.weights is None else rows.weights
        return weights @ labels.with_class_of_all()

    def count_span(span: plan.Range) -> Reals:
        weights = None if rows.weights is None else rows.weights[slice(*span)]
        return class_weights(rows.codes[slice(*span)], weights, rows.n_classes)

    first, *others = parallel_map(count_span, plan.label_spans(len(rows.codes)), n_threads)
    return sum(others, first)
