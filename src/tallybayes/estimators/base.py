"""What all classifiers share."""

import contextvars
import copy
import functools
import inspect
import operator
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from ..arrays import Positions, Reals
from ..engine.counting import count
from ..engine.explanation import Explanation, explain
from ..engine.predictor import SIZEABLE_ROWS, Predictor
from ..engine.tally import Tally, merge_tallies
from ..families.settings import Settings
from ..inputs import Input, as_input
from ..inputs.columns import check_columns
from ..inputs.labels import (
    Labels,
    check_weights,
    class_positions,
    encode_labels,
    require_length,
    require_one_label_type,
)
from ..kernels.scoring import BEST, JOINT, LOG_PROBA, PROBA
from ..model_file import write_model
from ..threads import lock_for
from .attributes import fitted
from .parameters import Parameters, by_label, same

# Counts made under one value of these mean nothing under another.
FIXED_BY_FIT = ("levels", "value_range", "kinds")
# scikit-learn's fit and predict call these, and so subclasses written for it override them.
SCIKIT_LEARN_HOOKS = (
    "_check_X", "_check_X_y", "_check_alpha", "_count", "_init_counters", "_joint_log_likelihood",
    "_partial_fit", "_update_class_log_prior", "_update_feature_log_prob", "_update_mean_variance",
)  # fmt: skip
_in_overridden_proba = contextvars.ContextVar("in_overridden_proba", default=False)


def read_rows(X: Any, y: Any, sample_weight: Any) -> tuple[Input, Labels, Reals | None]:
    data, labels = as_input(X), encode_labels(y)
    require_length("y", len(labels.codes), data.n_rows)
    return data, labels, check_weights(sample_weight, data.n_rows)


@functools.cache
def own_class(cls: type) -> Any:
    """The class of ours that a user's subclass builds on, whose parameters are what counts."""
    return next(base for base in cls.__mro__ if base.__module__.startswith("tallybayes."))


@functools.cache
def parameter_names(cls: type) -> tuple[str, ...]:
    return tuple(inspect.signature(own_class(cls)).parameters)


@functools.cache
def _refuse_private_overrides(cls: type) -> None:
    if hooks := [name for name in SCIKIT_LEARN_HOOKS if hasattr(cls, name)]:
        raise TypeError(
            f"{cls.__name__} overrides {', '.join(hooks)}, which tallybayes would ignore: it "
            "counts and scores in compiled code, not in scikit-learn's private methods. Override "
            "fit or predict_proba instead."
        )


@functools.cache
def _overrides(cls: Any, method: str) -> bool:
    return getattr(cls, method) is not getattr(own_class(cls), method)


class Classifier(ClassifierMixin, BaseEstimator, ABC):
    """Anything here that is fitted by counting a tally."""

    @abstractmethod
    def _fitted_tally(self) -> Tally: ...

    @abstractmethod
    def _record(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]: ...

    def _not_fitted(self) -> NotFittedError:
        return NotFittedError(
            f"This {type(self).__name__} instance is not fitted yet. Call 'fit' with appropriate "
            "arguments before using this estimator."
        )

    @abstractmethod
    def _best_classes(self, X: Any) -> tuple[np.ndarray, Positions]:
        """The classes, and the position of each row's most probable one."""

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        classes, best = self._decide(X)
        return classes.take(best)

    def _decide(self, X: Any) -> tuple[np.ndarray, Positions]:
        # A subclass's probabilities decide, unless it is they that ask for the prediction.
        if not _overrides(type(self), "predict_proba") or _in_overridden_proba.get():
            return self._best_classes(X)
        token = _in_overridden_proba.set(True)
        try:
            return self.classes_, np.argmax(self.predict_proba(X), axis=1)
        finally:
            _in_overridden_proba.reset(token)

    @abstractmethod
    def predict_proba(self, X: Any) -> Reals: ...

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows, or of their weight, whose class is predicted rightly."""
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
            return int(np.count_nonzero(is_right)) / len(best)
        if not weights.any():
            raise ValueError("Sample weights must contain at least one non-zero number.")
        return float((weights * is_right).sum() / weights.sum())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the parameters and the tally to one file, which `tallybayes.load` opens.

        If saving fails or is interrupted, a file that was there is left whole.
        """
        write_model(path, *self._record())

    @fitted
    def classes_(self, tally: Tally) -> np.ndarray:
        """The labels, sorted."""
        return tally.classes.copy()

    @fitted
    def n_features_in_(self, tally: Tally) -> int:
        """The number of columns of X."""
        return tally.n_columns

    @fitted
    def feature_names_in_(self, tally: Tally) -> np.ndarray | None:
        """The names of the columns, if X was a table whose names are all text."""
        if tally.names is None:
            raise AttributeError(f"This {type(self).__name__} was fitted without feature names.")
        return np.array(tally.names, dtype=object) if tally.expects_names else None

    def _expect_no_names(self, names: None) -> None:
        """SHAP does this to a copy, to pass it arrays without a warning."""
        if names is not None:
            raise AttributeError("feature_names_in_ is read-only, and can only be set to None.")
        tally = self._fitted_tally()
        tally.expects_names, tally.cache = False, {}

    feature_names_in_ = feature_names_in_.setter(_expect_no_names)


class NaiveBayes(Classifier):
    """A class prior plus families of features. Subclasses say which, through `_configure`."""

    n_threads: int | None
    _tally: Tally

    @abstractmethod
    def _configure(self, given: Parameters, n_columns: int) -> dict[str, Any]:
        """Check the parameters, and return the fields of `Settings`."""

    def _settings(self, n_columns: int) -> Settings:
        owner = type(self).__name__
        params = describe(self)["params"]
        del params["n_threads"]
        params = copy.deepcopy(params)
        _refuse_private_overrides(type(self))
        self._checked_threads()
        return Settings(owner, params, **self._configure(Parameters(owner, params), n_columns))

    def _checked_threads(self) -> int | None:
        if self.n_threads is None:
            return None
        return Parameters(type(self).__name__, {"n_threads": self.n_threads}).count("n_threads")

    def _fitted_tally(self) -> Tally:
        try:
            return self._tally
        except AttributeError:
            raise self._not_fitted() from None

    def __sklearn_is_fitted__(self) -> bool:
        return "_tally" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __copy__(self) -> Self:
        # Small batches are added in place, so two models must never share a tally.
        return copy.deepcopy(self)

    def _adopt(self, tally: Tally) -> Self:
        """Become the model of a tally of all the data."""
        tally.check_scorable()
        self._warn_about(tally)
        with lock_for(self):
            self._tally = tally
        return self

    def _warn_about(self, tally: Tally) -> None:
        pass

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Count the rows of X, forgetting any counted before.

        Parameters
        ----------
        X : array, list, sparse matrix, or pandas, Polars or PyArrow table
        y : one label per row
        sample_weight : one weight per row, optional
            A row of weight 2 counts as two rows, and a row of weight 0 only declares its label.
        """
        data, labels, weights = read_rows(X, y, sample_weight)
        settings = self._settings(data.n_columns)
        return self._adopt(count(settings, data, labels, weights, self.n_threads, is_all_data=True))

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows to the model. Any split into batches gives the model that `fit` gives.

        Parameters
        ----------
        X, y, sample_weight : as for `fit`
        classes : all labels, optional
            Once given, any other label is refused. Without it, new classes may come at any time.
        """
        data = as_input(X)
        weights = check_weights(sample_weight, data.n_rows)
        with lock_for(self):
            earlier = vars(self).get("_tally")
            if earlier is not None:
                check_columns(earlier, data, type(self).__name__)
                if self._is_unchanged(earlier, classes) and earlier.add_in_place(data, y, weights):
                    return self
            self._tally = self._tally_with(earlier, data, y, classes, weights)
        return self

    def _is_unchanged(self, tally: Tally, classes: Any) -> bool:
        then = tally.settings.params
        pairs = [getattr(self, name) for name in then], then.values()
        if not (all(map(operator.is_, *pairs)) or all(map(same, *pairs))):
            return False
        if classes is None:
            return True
        return tally.classes_declared and np.array_equal(classes, tally.classes)

    def _tally_with(
        self, earlier: Tally | None, data: Input, y: Any, classes: Any, weights: Reals | None
    ) -> Tally:
        settings, labels = self._settings(data.n_columns), encode_labels(y)
        require_length("y", len(labels.codes), data.n_rows)
        if earlier:
            _refuse_changes(earlier.settings.params, settings.params)
        declared = _declared_classes(earlier, classes)
        if declared is not None:
            strangers = labels.classes[class_positions(labels.classes, declared) < 0]
            if len(strangers):
                raise ValueError(
                    f"The target label(s) {strangers} in y do not exist in the initial classes "
                    f"{declared}. List them in classes, or never pass classes."
                )
            labels = labels.among(declared)
        tally = count(
            settings, data, labels, weights, self.n_threads, is_all_data=False, earlier=earlier
        )
        if earlier:
            tally.names = earlier.names
            tally = merge_tallies([earlier, tally], settings)
        elif data.n_rows >= SIZEABLE_ROWS:
            self._warn_about(tally)
        tally.classes_declared = declared is not None
        tally.check_priors()
        tally.check_text()
        return tally

    def _predictor(self, tally: Tally) -> Predictor:
        return tally.derived(Predictor, lambda tally: Predictor(tally, self._checked_threads()))

    def _score(self, X: Any, mode: int) -> tuple[np.ndarray, np.ndarray]:
        """The classes and the scores, both from one state of a model that may be learning."""
        tally = self._fitted_tally()
        predictor = tally.cache.get(Predictor) or self._predictor(tally)
        result = predictor.scorer.score_array(X, mode, predictor.direct_rows)
        if result is None:
            data = as_input(X, tally.names)
            check_columns(tally, data, type(self).__name__)
            result = predictor.score(data, mode, self._checked_threads())
        return predictor.classes, result

    def _best_classes(self, X: Any) -> tuple[np.ndarray, Positions]:
        return self._score(X, BEST)

    def predict_proba(self, X: Any) -> Reals:
        """Each row's probability of each class, in the order of `classes_`."""
        return self._score(X, PROBA)[1]

    def predict_log_proba(self, X: Any) -> Reals:
        """The logs of `predict_proba`, still accurate where the probabilities round to 0 or 1."""
        return self._score(X, LOG_PROBA)[1]

    def predict_joint_log_proba(self, X: Any) -> Reals:
        """log P(class) + log P(row | class), before normalising."""
        return self._score(X, JOINT)[1]

    def explain(
        self,
        row: Any,
        *,
        label: Any = None,
        against: Any = None,
        feature_names: Sequence[str] | None = None,
    ) -> Explanation:
        """Split the log odds between two classes into the prior and a weight per feature.

        Parameters
        ----------
        row : a 1-D array or list, a Series, a one-row table or a sparse row
        label : a class, by default the predicted one
        against : another class, by default the best other one
        feature_names : one name per feature, such as a vectoriser's words, optional
        """
        tally = self._fitted_tally()
        return explain(tally, self._predictor(tally), row, label, against, feature_names)

    def _record(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        tally = self._fitted_tally()
        facts, arrays = tally.record()
        return {**describe(self), "fitted_params": tally.settings.params, "tally": facts}, arrays

    @fitted
    def class_count_(self, tally: Tally) -> Reals:
        """The weight of the rows seen in each class."""
        return tally.class_count.copy()

    @fitted
    def class_log_prior_(self, tally: Tally) -> Reals:
        """The log probability of each class."""
        return tally.log_prior()


def require_naive_bayes(estimator: Any) -> NaiveBayes:
    if not isinstance(estimator, NaiveBayes):
        raise TypeError(
            "estimator must be one of tallybayes's six classifiers, such as "
            f"tallybayes.BernoulliNB(). Got {estimator!r} from {type(estimator).__module__}."
        )
    return estimator


def describe(model: Classifier) -> dict[str, Any]:
    """What makes an unfitted copy of the model."""
    params = {name: by_label(getattr(model, name)) for name in parameter_names(type(model))}
    return {"class": own_class(type(model)).__name__, "params": params}


def _refuse_changes(then: dict[str, Any], now: dict[str, Any]) -> None:
    for name in FIXED_BY_FIT:
        if not same(then.get(name), now.get(name)):
            raise ValueError(
                f"{name} cannot change between batches: it was {then[name]!r}, and is now "
                f"{now[name]!r}. Set it back, or start again with fit."
            )


def _declared_classes(earlier: Tally | None, classes: Any) -> np.ndarray | None:
    if classes is None:
        return earlier.classes if earlier and earlier.classes_declared else None
    declared = encode_labels(
        list(classes) if isinstance(classes, set) else classes, "classes"
    ).classes
    if earlier and (
        (class_positions(earlier.classes, declared) < 0).any()
        or (earlier.classes_declared and len(declared) != len(earlier.classes))
    ):
        raise ValueError(
            f"`classes={classes!r}` is not the same as on last call to partial_fit, was: "
            f"{earlier.classes!r}. Pass the same classes, or none."
        )
    return declared
