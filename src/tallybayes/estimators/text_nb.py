"""A classifier for raw text."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..explain import words
from ..explain.explainers import TextExplainer
from ..explain.explanation import Explanation
from ..inputs.cells import plain
from ..inputs.labels import Labels, class_positions, require_weight
from ..inputs.streams import Batch, learn_batches
from ..inputs.texts import is_stream_of_frames, labelled_texts, read_texts, texts_in
from ..kernels.scoring.scorer import from_joint
from ..kernels.text.texts import Texts
from ..storage import text_arrays
from ..text import blocks
from ..text.revision import decayed_texts, without_texts
from ..text.state import TextModel, TextSettings
from ..text.term_counting import TextRows, count_terms, read_text_rows
from ..text.weighting import learn_weights
from ..threads import lock_for
from .attributes import fitted
from .base import OneModelClassifier, describe
from .batches import among_declared, declared_classes, has_same_parameters, refuse_changes
from .parameters import Parameters

# The kernels number a block's terms in 30 bits.
MOST_TERMS = 2**29


class TextNB(OneModelClassifier[TextModel]):
    """Naive Bayes for raw text in any language, with no vectoriser and believable probabilities.

    Parameters
    ----------
    terms : some of "words", "pairs" and "characters"
        What to count: words, pairs of neighbouring words, and runs of three characters.
    max_terms : int
        Past this many terms in all, the rarest are dropped.
    class_prior : one probability per class, as a list or by label, optional
        By default, the classes' shares of the training rows.
    n_threads : int, optional
        By default, all cores. It has no effect on the result.
    """

    def __init__(
        self,
        terms: Sequence[str] = blocks.NAMES,
        max_terms: int = 2**22,
        class_prior: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.terms = terms
        self.max_terms = max_terms
        self.class_prior = class_prior
        self.n_threads = n_threads

    def _settings(self) -> TextSettings:
        given = self._given()
        wanted = f"a list of one or more of {', '.join(map(repr, blocks.NAMES))}"
        terms = given.array("terms", wanted, "UO")
        if terms.ndim != 1 or not all(term in blocks.NAMES for term in terms):
            given.refuse("terms", wanted)
        if not (max_terms := given.count("max_terms", 1, MOST_TERMS)):
            given.refuse("max_terms", f"an int in the range [1, {MOST_TERMS}]")
        used = tuple(name in terms.tolist() for name in blocks.NAMES)
        prior = given.class_prior("class_prior")
        return TextSettings(
            given.owner, given.values, {}, wanted=used, max_terms=max_terms, **prior
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        return tags

    def __copy__(self) -> Self:
        # Batches are added in place, so two models must never share their counts.
        return copy.deepcopy(self)

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Count the texts, forgetting any counted before, and learn the weights.

        Parameters
        ----------
        X : a list, array, Series or Arrow array of strings, or a table of one such column
        y : one label per text, or the name of a second column of X that holds them
        sample_weight : one weight per text, optional
            A text of weight 2 counts as two texts, and one of weight 0 only declares its label.
        """
        settings, n_threads = self._settings(), self._checked_threads()
        rows, settings = _read(settings, X, y, sample_weight)
        require_weight(rows.weights.any())
        counts, fingerprints = count_terms(rows, settings.wanted, settings.max_terms, n_threads)
        weights = learn_weights(rows, counts, fingerprints, settings.wanted, n_threads)
        return self._adopt(TextModel(settings, rows.classes, counts, *weights))

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add texts, at their own cost. The weights stay: those of the last `fit`, or the defaults.

        Parameters
        ----------
        X, y, sample_weight : as for `fit`
            X may also be a stream of tables, such as a Parquet reader, if y is a name.
        classes : all labels, optional
            Once given, any other label is refused. Without it, new classes may come at any time.
        """
        n_threads = self._checked_threads()
        with lock_for(self):
            earlier = model = vars(self).get("_model")
            settings, declared = self._settings_after(earlier), declared_classes(earlier, classes)

            def add(batch: Batch) -> None:
                nonlocal model, settings
                rows, settings = _read(settings, batch.X, y, batch.sample_weight)
                # A stream may yet fail, so only a model of its own is changed in place.
                in_place = model is not earlier or batch.is_only
                model = _with_rows(model, settings, rows, declared, in_place, n_threads)

            learn_batches(add, X, y, sample_weight, is_stream_of_frames(X, y))
            assert model
            if model is not earlier:
                self._model = model.checked()
        return self

    def _adopt(self, model: TextModel) -> Self:
        """Become the model of counts of all the data."""
        model.checked().check_has_weight()
        with lock_for(self):
            self._model = model
        return self

    def _settings_after(self, earlier: TextModel | None) -> TextSettings:
        """The very settings of the earlier model, unless a parameter has changed."""
        if earlier and has_same_parameters(self, earlier):
            return earlier.settings
        settings = self._settings()
        if earlier and settings.wanted != earlier.settings.wanted:
            refuse_changes(earlier.settings.params, settings.params)
        then = earlier.settings if earlier else settings
        return settings.with_columns(then.label_column, then.text_column)

    def _without(self, X: Any, y: Any, sample_weight: Any) -> TextModel | None:
        model = self._fitted_tally()
        rows, _ = _read(model.settings, X, y, sample_weight)
        return without_texts(model, rows, self._checked_threads())

    def _decayed(self, factor: float) -> TextModel:
        return decayed_texts(self._fitted_tally(), factor)

    def _explainer(self) -> TextExplainer:
        return TextExplainer(self._fitted_tally())

    def _score(self, X: Any, mode: int) -> tuple[np.ndarray, np.ndarray]:
        model = self._fitted_tally()
        texts = _texts(model, X)
        return model.classes, from_joint(model.scores(texts, self._checked_threads()), mode)

    def explain(self, row: Any, *, label: Any = None, against: Any = None) -> Explanation:
        """Split the log odds between two classes into the prior and a weight per word.

        Pairs and characters are credited to their words.

        Parameters
        ----------
        row : a string, or a list, Series, dict or table that holds one
        label : a class, by default the predicted one
        against : another class, by default the best other one
        """
        model = self._fitted_tally()
        is_bare = isinstance(row, str | bytes) or (not np.iterable(row) and plain(row) is None)
        return words.explain_text(model, _texts(model, [row] if is_bare else row), label, against)

    def top_terms(self, label: Any, n: int = 20) -> list[str]:
        """The `n` words and pairs that speak most for a class against any other, best first."""
        wanted = Parameters("top_terms", {"n": n}).count("n", 0)
        return words.top_terms(self._fitted_tally(), label, wanted)

    def _snapshot(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        model = self._fitted_tally()
        facts = {"fitted_params": model.settings.params, "classes_declared": model.classes_declared}
        names = {name: getattr(model.settings, name) for name in ("label_column", "text_column")}
        facts |= {key: name for key, name in names.items() if name is not None}
        return describe(self) | facts, text_arrays.to_arrays(model)

    @classmethod
    def _restore(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        settings, restored = cls(**header["fitted_params"])._settings(), cls(**header["params"])
        settings = settings.with_columns(header.get("label_column"), header.get("text_column"))
        restored._model = text_arrays.from_arrays(settings, arrays, header["classes_declared"])
        return restored

    @fitted
    def n_terms_(self, model: TextModel) -> int:
        """The number of words, pairs and character triples that the model knows."""
        return sum(model.counts.vocabulary.sizes)


def _texts(model: TextModel, X: Any) -> Texts:
    return read_texts(texts_in(X, model.settings.text_column, model.settings.label_column))


def _read(settings: TextSettings, X: Any, y: Any, weights: Any) -> tuple[TextRows, TextSettings]:
    """The rows, and the settings with the names of their columns."""
    texts, labels, name = labelled_texts(X, y, settings.text_column, settings.label_column)
    rows = read_text_rows(texts, labels, weights)
    return rows, settings.with_columns(y if isinstance(y, str) else None, name)


def _with_rows(
    earlier: TextModel | None,
    settings: TextSettings,
    rows: TextRows,
    declared: np.ndarray | None,
    in_place: bool,
    n_threads: int | None,
) -> TextModel:
    """A new model or, if it may be changed in place and has room, the earlier one."""
    if declared is not None:
        labels = among_declared(Labels(rows.classes, rows.codes), declared)
        rows = rows._replace(classes=labels.classes, codes=labels.codes)
    batch, _ = count_terms(rows, settings.wanted, settings.max_terms, n_threads)
    is_declared = declared is not None
    if earlier is None:
        model = TextModel.unweighted(settings, rows.classes, batch)
    else:
        places = class_positions(rows.classes, earlier.classes).astype(np.int32)
        is_alike = settings is earlier.settings and is_declared == earlier.classes_declared
        if in_place and is_alike and places.min() >= 0 and earlier.add_in_place(batch, places):
            return earlier
        model = earlier.with_counts([(rows.classes, batch)], n_threads, settings=settings)
    model.classes_declared = is_declared
    return model
