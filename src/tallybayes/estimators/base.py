"""What all classifiers share."""

import contextvars
import copy
import functools
import inspect
import os
from abc import ABC, abstractmethod
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from ..arrays import Positions, Reals
from ..explain.explainers import TallyExplainer
from ..inputs.columns import text_names
from ..inputs.label_column import split_labels
from ..inputs.labels import (
    check_weights,
    class_positions,
    encode_labels,
    require_length,
    require_one_label_type,
    require_weight,
)
from ..inputs.records import as_records
from ..inputs.streams import Batch, is_stream, map_batches, stacked
from ..kernels.scoring.scorer import BEST, JOINT, LOG_PROBA, PROBA
from ..model.learned import Learned
from ..model.revision import decayed_tally, matched_rows, without_rows
from ..model.tally import Tally
from ..model.terms import Model, Recipe
from ..storage.model_file import write_model
from .attributes import ClassShares, fitted
from .explaining import Explaining
from .forgetting import Forgetting
from .parameters import Parameters, by_label

# scikit-learn's fit and predict call these, and so subclasses written for it override them.
SCIKIT_LEARN_HOOKS = (
    "_check_X", "_check_X_y", "_check_alpha", "_count", "_init_counters", "_joint_log_likelihood",
    "_partial_fit", "_update_class_log_prior", "_update_feature_log_prob", "_update_mean_variance",
)  # fmt: skip
_in_overridden_proba = contextvars.ContextVar("in_overridden_proba", default=False)


@functools.cache
def own_class(cls: type) -> Any:
    """The class of ours that a user's subclass builds on, whose parameters are what counts."""
    return next(base for base in cls.__mro__ if base.__module__.startswith("tallybayes."))


@functools.cache
def parameter_names(cls: type) -> tuple[str, ...]:
    return tuple(inspect.signature(own_class(cls)).parameters)


@functools.cache
def refuse_private_overrides(cls: type) -> None:
    if hooks := [name for name in SCIKIT_LEARN_HOOKS if hasattr(cls, name)]:
        raise TypeError(
            f"{cls.__name__} overrides {', '.join(hooks)}, which tallybayes would ignore: it "
            "counts and scores in compiled code, not in scikit-learn's private methods. Override "
            "fit or predict_proba instead."
        )


@functools.cache
def _overrides(cls: Any, method: str) -> bool:
    return getattr(cls, method) is not getattr(own_class(cls), method)


class Classifier(Explaining, Forgetting, ClassifierMixin, BaseEstimator, ABC):
    """Predicts from the scores of a subclass, and shows the classes that it has learned."""

    n_threads: int | None

    @abstractmethod
    def _fitted_tally(self) -> Learned: ...

    @abstractmethod
    def _score(self, X: Any, mode: int) -> tuple[np.ndarray, np.ndarray]:
        """The classes and the scores, both from one state of a model that may be learning."""

    def _score_any(self, X: Any, mode: int) -> tuple[np.ndarray, np.ndarray]:
        """`_score`, for a stream too."""
        if not is_stream(X):
            return self._score(X, mode)
        classes = self._fitted_tally().classes

        def score(batch: Batch) -> np.ndarray:
            now, result = self._score(batch.X, mode)
            if now is not classes and not np.array_equal(now, classes):
                raise RuntimeError("The model's classes changed while it was scoring a stream.")
            return result

        return classes, stacked(map_batches(score, X))

    def _checked_threads(self) -> int | None:
        if (n_threads := self.n_threads) is None:
            return None
        return Parameters(type(self).__name__, {"n_threads": n_threads}).count("n_threads")

    @abstractmethod
    def _snapshot(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]: ...

    def _given(self) -> Parameters:
        """A copy of the parameters that decide the result."""
        refuse_private_overrides(type(self))
        self._checked_threads()
        params = describe(self)["params"]
        del params["n_threads"]
        return Parameters(type(self).__name__, copy.deepcopy(params))

    def _not_fitted(self) -> NotFittedError:
        return NotFittedError(
            f"This {type(self).__name__} instance is not fitted yet. Call 'fit' with appropriate "
            "arguments before using this estimator."
        )

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        classes, best = self._decide(X)
        return classes.take(best)

    def _decide(self, X: Any) -> tuple[np.ndarray, Positions]:
        # A subclass's probabilities decide, unless it is they that ask for the prediction.
        if not _overrides(type(self), "predict_proba") or _in_overridden_proba.get():
            return self._score_any(X, BEST)
        token = _in_overridden_proba.set(True)
        try:
            return self.classes_, np.argmax(self.predict_proba(X), axis=1)
        finally:
            _in_overridden_proba.reset(token)

    def predict_proba(self, X: Any) -> Reals:
        """Each row's probability of each class, in the order of `classes_`."""
        return self._score_any(X, PROBA)[1]

    def predict_log_proba(self, X: Any) -> Reals:
        """The logs of `predict_proba`, still accurate where the probabilities round to 0 or 1."""
        return self._score_any(X, LOG_PROBA)[1]

    def predict_joint_log_proba(self, X: Any) -> Reals:
        """log P(class) + log P(row | class), before normalising."""
        return self._score_any(X, JOINT)[1]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows, or of their weight, whose class is predicted rightly.

        `y` holds the labels, or names their column in X.
        """
        if isinstance(y, str) and is_stream(X):
            self._fitted_tally()
            parts = map_batches(lambda b: self._hits(b.X, y, b.sample_weight), X, sample_weight)
            right, total = np.sum(parts, axis=0).tolist()
        else:
            right, total = self._hits(X, y, sample_weight)
        require_weight(total)
        return right / total

    def _hits(self, X: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
        """The weight of the rows that are predicted rightly, and of all."""
        X, y = split_labels(X, y)
        is_overridden = _overrides(type(self), "predict")
        classes, best = encode_labels(self.predict(X)) if is_overridden else self._decide(X)
        labels = encode_labels(y)
        require_length("y", len(labels.codes), len(best))
        positions = class_positions(labels.classes, classes)
        if positions.min() < 0:
            require_one_label_type(classes, labels.classes)
        is_right = positions.take(labels.codes) == best
        weights = check_weights(sample_weight, len(best))
        if weights is None:
            return int(np.count_nonzero(is_right)), len(best)
        return float((weights * is_right).sum()), float(weights.sum())

    def save(self, path: str | os.PathLike[str] | BinaryIO) -> None:
        """Write the parameters and the tally to one file, which `tallybayes.load` opens.

        If saving to a path fails or is interrupted, a file that was there is left whole. A binary
        file object is written from where it stands, and left open.
        """
        write_model(path, *self._snapshot())

    @fitted
    def classes_(self, tally: Learned) -> np.ndarray:
        """The labels, sorted."""
        return tally.classes.copy()

    @fitted
    def n_features_in_(self, tally: Learned) -> int:
        """The number of columns of X."""
        return tally.n_columns

    @fitted
    def feature_names_in_(self, tally: Learned) -> np.ndarray | None:
        """The names of the columns, if X was a table whose names are all text."""
        if text_names(tally.names) is None:
            raise AttributeError(f"This {type(self).__name__} was fitted without feature names.")
        return np.array(tally.names, dtype=object) if tally.expects_names else None

    def _expect_no_names(self, names: None) -> None:
        """SHAP does this to a copy, to pass it arrays without a warning."""
        if names is not None:
            raise AttributeError("feature_names_in_ is read-only, and can only be set to None.")
        tally = self._fitted_tally()
        tally.expects_names, tally.cache = False, {}

    feature_names_in_ = feature_names_in_.setter(_expect_no_names)


class OneModelClassifier[State: Learned](ClassShares, Classifier):
    """Keeps all that it has learned in one object, which it replaces in one step."""

    _model: State

    def _fitted_tally(self) -> State:
        try:
            return self._model
        except AttributeError:
            raise self._not_fitted() from None

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def _become(self, state: State | None) -> None:
        if state is None:
            del self._model
        else:
            self._model = state


class TallyClassifier(Classifier):
    """Scores and explains with the `Model` that a subclass derives from its tally."""

    @abstractmethod
    def _fitted_tally(self) -> Tally: ...

    @abstractmethod
    def _tally_and_recipe(self) -> tuple[Tally, Recipe]:
        """The tally and what makes its model, both from one state of a learning classifier."""

    def _without(self, X: Any, y: Any, sample_weight: Any) -> Tally | None:
        tally, n_threads = self._fitted_tally(), self._checked_threads()
        return without_rows(tally, matched_rows(tally, X, y, sample_weight, n_threads), n_threads)

    def _decayed(self, factor: float) -> Tally:
        return decayed_tally(self._fitted_tally(), factor)

    def _explainer(self) -> TallyExplainer:
        return TallyExplainer(*self._tally_and_recipe())

    def _score_without_model(self, tally: Tally, X: Any, mode: int) -> np.ndarray | None:
        return None

    def _tally_and_model(self) -> tuple[Tally, Model]:
        tally, recipe = self._tally_and_recipe()
        return tally, recipe(tally)

    def _score(self, X: Any, mode: int) -> tuple[np.ndarray, np.ndarray]:
        tally = self._fitted_tally()
        if (model := tally.cache.get(type(self))) is None:
            if (result := self._score_without_model(tally, X, mode)) is not None:
                return tally.classes, result
            tally, model = self._tally_and_model()
        result = model.scorer.score_array(X, mode, model.direct_rows)
        if result is None and (records := as_records(X)):
            result = model.score_records(records, mode)
        if result is None:
            result = model.score(tally.read(X), mode, self._checked_threads())
        return model.classes, result


def describe(model: Classifier) -> dict[str, Any]:
    """What makes an unfitted copy of the model."""
    params = {name: by_label(getattr(model, name)) for name in parameter_names(type(model))}
    return {"class": own_class(type(model)).__name__, "params": params}
