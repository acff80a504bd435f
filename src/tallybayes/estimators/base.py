"""What all classifiers share: predicting, explaining, and the attributes that every tally has."""

import contextvars
import dataclasses
import functools
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin

from ..arrays import Positions, Reals
from ..explain.common.explanation import Explanation
from ..explain.explainer import Explainer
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
from ..inputs.streams import Batch, is_stream, map_batches, stacked
from ..kernels.scoring.scorer import BEST, JOINT, LOG_PROBA, PROBA
from ..model.model import Model
from ..model.tally import Tally
from ..threads import lock_for
from .attributes import fitted
from .learning import Learning
from .state import own_class

# The fitted attributes that a notebook shows. The others cost as much as the model to derive.
SHOWN_ATTRIBUTES = ("classes_", "class_count_", "n_features_in_", "feature_names_in_")
_in_overridden_proba = contextvars.ContextVar("in_overridden_proba", default=False)


@functools.cache
def overrides(cls: Any, method: str) -> bool:
    return getattr(cls, method) is not getattr(own_class(cls), method)


class Classifier(ClassifierMixin, Learning):
    # As scikit-learn's own naive Bayes, it gets sample_weight from a pipeline without asking.
    _auto_request_sample_weight = True
    # scikit-learn's version would derive every attribute to see whether it exists.
    __dir__ = object.__dir__

    def _get_fitted_attr_html(self, doc_link: str = "") -> Any:
        shown = {name: getattr(self, name) for name in SHOWN_ATTRIBUTES if hasattr(self, name)}
        return BaseEstimator._get_fitted_attr_html(SimpleNamespace(**shown), doc_link)

    def _score(self, X: Any, mode: int) -> tuple[np.ndarray, np.ndarray]:
        """The classes and the scores, both from one state of a model that may be learning."""
        tally = self._fitted_tally()
        # One row takes about a microsecond, so its way is tried before anything is asked of X.
        model = tally.cache.get(Model)
        if model is not None and (scores := model.score_few(X, mode)) is not None:
            return tally.classes, scores
        if not is_stream(X):
            return tally.classes, tally.score(X, mode, self._checked_threads(), model)

        def score(batch: Batch) -> np.ndarray:
            classes, scores = self._score(batch.X, mode)
            if classes is not tally.classes and not np.array_equal(classes, tally.classes):
                raise RuntimeError("The model's classes changed while it was scoring a stream.")
            return scores

        return tally.classes, stacked(map_batches(score, X))

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        classes, best = self._decide(X)
        return classes.take(best)

    def _decide(self, X: Any) -> tuple[np.ndarray, Positions]:
        # A subclass's probabilities decide, unless it is they that ask for the prediction.
        if not overrides(type(self), "predict_proba") or _in_overridden_proba.get():
            return self._score(X, BEST)
        token = _in_overridden_proba.set(True)
        try:
            return self.classes_, np.argmax(self.predict_proba(X), axis=1)
        finally:
            _in_overridden_proba.reset(token)

    def predict_proba(self, X: Any) -> Reals:
        """Each row's probability of each class, in the order of `classes_`."""
        return self._score(X, PROBA)[1]

    def predict_log_proba(self, X: Any) -> Reals:
        """The logs of `predict_proba`, still accurate where the probabilities round to 0 or 1."""
        return self._score(X, LOG_PROBA)[1]

    def predict_joint_log_proba(self, X: Any) -> Reals:
        """log P(class) + log P(row | class), before normalising."""
        return self._score(X, JOINT)[1]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows, or of their weight, whose class is predicted rightly.

        `y` holds the labels, or names their column in X.
        """
        if isinstance(y, str) and is_stream(X):
            self._fitted_tally()
            by_batch = map_batches(lambda b: self._hits(b.X, y, b.sample_weight), X, sample_weight)
            right, total = np.sum(by_batch, axis=0).tolist()
        else:
            right, total = self._hits(X, y, sample_weight)
        require_weight(total)
        return right / total

    def _hits(self, X: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
        """The weight of the rows that are predicted rightly, and of all."""
        X, y = split_labels(X, y)
        is_overridden = overrides(type(self), "predict")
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

    def _explainer(self) -> Explainer:
        """It keeps to the state that the classifier has now, whatever other threads learn."""
        return Explainer(self._fitted_tally(), self._checked_threads())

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
        row : a 1-D array or list, a dict, a Series, a one-row table or a sparse row
        label : a class, by default the predicted one
        against : another class, by default the best other one
        feature_names : one name per feature, such as a vectoriser's words, optional
        """
        return self._explainer().explain(row, label, against, feature_names)

    def contributions(self, X: Any, *, label: Any = None, against: Any = None) -> Any:
        """The weights of `explain` for all rows: rows by features, and the prior in a last column.

        Each row adds up to `log P(label | row) - log P(against | row)`. For sparse X the result is
        sparse: it has the weights of the cells that are not 0, and what a row's zeros weigh
        together is added to its last column. `TextNB` has one feature, the text.

        Parameters
        ----------
        X : as for `predict`
        label : a class, by default each row's predicted one
        against : another class, by default each row's best other one
        """
        split = functools.partial(self._explainer().contributions, label=label, against=against)
        if is_stream(X):
            return stacked(map_batches(lambda batch: split(batch.X), X))
        return scipy.sparse.csr_matrix(split(X)) if scipy.sparse.isspmatrix(X) else split(X)

    def scorecard(self) -> dict[str, np.ndarray]:
        """What the model has learned, as columns for `pandas.DataFrame`.

        There is a row per "feature", "level" and "class", with its "count" in training, the
        "log_odds" that it gives that class against the rest, and the "score" that it adds to the
        class's "prior". A bin has a "low" and a "high" edge. Features that have no levels show
        their "rate", with the log odds and score of one unit, or their "mean" and "variance".
        """
        return self._explainer().scorecard()

    @fitted
    def feature_importances_(self, tally: Tally) -> Reals:
        """Each feature's share in moving the training rows' log odds towards their own classes.

        They sum to 1, unless all are 0. What many levels would fit by chance is taken off.
        """
        return Explainer(tally, self._checked_threads()).importances()

    @fitted
    def classes_(self, tally: Tally) -> np.ndarray:
        """The labels, sorted."""
        return tally.classes.copy()

    @fitted
    def n_features_in_(self, tally: Tally) -> int:
        """The number of columns of X."""
        return tally.schema.n_columns

    @fitted
    def feature_names_in_(self, tally: Tally) -> np.ndarray | None:
        """The names of the columns, if X was a table whose names are all text."""
        if text_names(tally.schema.names) is None:
            raise AttributeError(f"This {type(self).__name__} was fitted without feature names.")
        return np.array(tally.schema.names, dtype=object) if tally.schema.expects_names else None

    def _expect_no_names(self, names: None) -> None:
        """SHAP does this to a copy, to pass it arrays without a warning."""
        if names is not None:
            raise AttributeError("feature_names_in_ is read-only, and can only be set to None.")
        with lock_for(self):
            tally = self._fitted_tally()
            schema = dataclasses.replace(tally.schema, expects_names=False)
            self._become(tally.replace(settings=tally.settings.with_schema(schema)))

    feature_names_in_ = feature_names_in_.setter(_expect_no_names)
