"""One interface to what any sort of fitted state has learned."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Mask, Reals
from ..encoders.bins import Bins
from ..families.likelihoods import Lookup
from ..inputs.columns import feature_labels
from ..inputs.texts import read_texts, texts_in
from ..model.learned import Learned
from ..model.tally import Tally
from ..model.terms import Model, Recipe
from ..text.state import TextModel
from ..threads import lock_for
from . import words
from .chance import are_identifiers
from .counted_terms import counted_terms
from .effect_curves import EffectCurve, effect_curve_of
from .explanation import Explanation, explain
from .importances import importances
from .profiles import Profiles
from .scorecard import Card, scorecard, section_of, with_plain_types
from .term_splitter import TermSplitter


class Explainer(ABC):
    learned: Learned

    @abstractmethod
    def contributions(self, X: Any, label: Any, against: Any, n_threads: int | None) -> Any: ...

    @abstractmethod
    def importances(self) -> Reals: ...

    @abstractmethod
    def scorecard(self) -> Card: ...


class TableExplainer(Explainer):
    """For models of columns, which can also be drawn."""

    classes: np.ndarray
    log_prior: Reals
    names: tuple[str, ...] | None
    n_columns: int

    def feature_labels(self, given: Any = None) -> np.ndarray:
        return feature_labels(given, self.names, self.n_columns)

    @abstractmethod
    def explain(
        self, row: Any, label: Any, against: Any, feature_names: Sequence[str] | None
    ) -> Explanation: ...

    @abstractmethod
    def identifiers(self) -> Mask:
        """Which columns only name their rows."""

    @abstractmethod
    def profiles(self) -> Profiles: ...

    @abstractmethod
    def effect_curve(self, column: int) -> EffectCurve | None:
        """None for a column that the model does not use."""


class TallyExplainer(TableExplainer):
    def __init__(self, tally: Tally, recipe: Recipe) -> None:
        self.learned = self.tally = tally
        self.recipe, self.log_prior = recipe, recipe(tally).log_prior
        self.classes, self.names, self.n_columns = tally.classes, tally.names, tally.n_columns

    @property
    def model(self) -> Model:
        """Small batches are added in place, so only under the tally's lock do the two agree."""
        return self.recipe(self.tally)

    def contributions(self, X: Any, label: Any, against: Any, n_threads: int | None) -> Any:
        data = self.tally.read(X)
        splitter = TermSplitter(self.model)
        return splitter.split(data, label, against, n_threads, as_sparse=data.sparse)[0]

    def explain(
        self, row: Any, label: Any, against: Any, feature_names: Sequence[str] | None
    ) -> Explanation:
        return explain(self.tally, self.model, row, label, against, feature_names)

    def importances(self) -> Reals:
        with lock_for(self.tally):
            return importances(counted_terms(self.tally, self.model), self.n_columns)

    def scorecard(self) -> Card:
        with lock_for(self.tally):
            sections = map(section_of, counted_terms(self.tally, self.model))
            card = scorecard(sections, self.feature_labels(), self.classes, self.model.log_prior)
        return with_plain_types(card)

    def identifiers(self) -> Mask:
        found = np.zeros(self.n_columns, dtype=bool)
        with lock_for(self.tally):
            for likelihood, observed, _ in counted_terms(self.tally, self.model):
                if isinstance(likelihood, Lookup) and not isinstance(
                    levels := likelihood.encoder, Bins
                ):
                    found[levels.columns] = are_identifiers(observed.weights, levels.offsets)
        return found

    def profiles(self) -> Profiles:
        with lock_for(self.tally):
            return Profiles.of_tally(self.tally)

    def effect_curve(self, column: int) -> EffectCurve | None:
        with lock_for(self.tally):
            for term in counted_terms(self.tally, self.model):
                if column in term.likelihood.encoder.columns:
                    return effect_curve_of(term, column)
        return None


class TextExplainer(Explainer):
    """The one feature is the text."""

    def __init__(self, model: TextModel) -> None:
        self.learned = self.model = model

    def contributions(self, X: Any, label: Any, against: Any, n_threads: int | None) -> Reals:
        settings = self.model.settings
        texts = read_texts(texts_in(X, settings.text_column, settings.label_column))
        return words.text_contributions(self.model, texts, label, against, n_threads)

    def importances(self) -> Reals:
        has_tokens = any(self.model.counts.vocabulary.sizes)
        return np.array([float(has_tokens and np.count_nonzero(self.model.class_count) > 1)])

    def scorecard(self) -> Card:
        with lock_for(self.model):
            card = words.text_scorecard(self.model, self.model.log_priors()[1])
        return with_plain_types(card)
