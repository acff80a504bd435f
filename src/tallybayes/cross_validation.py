"""Validation, tuning and calibration by taking each row out of the tally in turn."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, clone

from .arrays import Positions, Reals, frozen
from .calibration import TEMPERATURE_BOUNDS, Calibration, LogLoss
from .engine.copies import split_weights
from .engine.counting import Rows
from .engine.explanation import Explanation, explain
from .engine.held_out import count_for_held_out, held_out_scores, recount_in_parts
from .engine.predictor import scoring_prior
from .engine.tally import Tally
from .estimators import NaiveBayes
from .estimators.attributes import FrozenDict
from .estimators.base import Classifier, describe, read_rows, require_naive_bayes
from .estimators.parameters import Parameters
from .families.base import require
from .kernels.scoring import LOG_PROBA, PROBA

DEFAULT_ALPHAS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
CALIBRATIONS = ("affine", "temperature", None)
RESULTS = ("alpha", "accuracy", "log_loss")
# Losses this close differ only by where the optimiser stopped.
TIE = 1e-7


def loo_predict_proba(
    estimator: NaiveBayes, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> Reals:
    """For each row, the probabilities from a model fitted on all other rows, without refitting.

    Columns follow the sorted labels, and `estimator` is left as it is. A row leaves with its whole
    weight. The classes, the range of codes or values and the stand-in variances are those of the
    fit on all rows. `max_features` is refused, as a selection made on all rows would leak labels.
    """
    data, labels, weights = read_rows(X, y, sample_weight)
    settings = require_naive_bayes(estimator)._settings(data.n_columns)
    tally = count_for_held_out(settings, data, labels, weights, estimator.n_threads)
    return held_out_scores(tally, Rows(data, labels.codes, weights), PROBA, estimator.n_threads)


class Outcome(NamedTuple):
    estimator: NaiveBayes
    calibration: Calibration
    results: dict[str, Reals]


class NaiveBayesCV(MetaEstimatorMixin, Classifier):
    """A classifier that picks alpha and calibrates its probabilities, from one count of the rows.

    Both use exact leave-one-out scores. Rows alone in their class are left out of the loss.

    Parameters
    ----------
    estimator : an unfitted tallybayes classifier
        For `GaussianNB`, which has no alpha, this only calibrates.
    alphas : list of float, optional
        The values to try, by default nine from 0.001 to 10. The lowest log loss after calibration
        wins, and the larger alpha wins a tie.
    calibration : "affine", "temperature" or None
        "temperature" divides log probabilities by one `temperature_`, and never changes a predicted
        class. "affine" also adds an `intercept_` per class.
    """

    _outcome: Outcome

    def __init__(
        self,
        estimator: NaiveBayes,
        alphas: ArrayLike | None = None,
        calibration: str | None = "affine",
    ) -> None:
        self.estimator = estimator
        self.alphas = alphas
        self.calibration = calibration

    def _candidates(self) -> list[NaiveBayes]:
        estimator = require_naive_bayes(self.estimator)
        given = Parameters(type(self).__name__, self.get_params(deep=False))
        if self.calibration not in CALIBRATIONS:
            given.refuse("calibration", f"one of {CALIBRATIONS}")
        wanted = "None or a list of numbers of at least 0"
        alphas = np.array(DEFAULT_ALPHAS) if self.alphas is None else given.array("alphas", wanted)
        if alphas.ndim != 1 or not (np.isfinite(alphas) & (alphas >= 0)).all():
            given.refuse("alphas", wanted)
        if not hasattr(estimator, "alpha"):
            return [clone(estimator)]
        return [clone(estimator).set_params(alpha=float(alpha)) for alpha in alphas]

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Count the rows once, then score them without themselves under each alpha."""
        candidates = self._candidates()
        data, labels, weights = read_rows(X, y, sample_weight)
        rows, n_threads = Rows(data, labels.codes, weights), self.estimator.n_threads
        settings = [candidate._settings(data.n_columns) for candidate in candidates]
        tally = count_for_held_out(settings[0], data, labels, weights, n_threads)
        whole, leaving = split_weights(tally, rows, n_threads)
        staying = whole - leaving
        if weights is not None or (leaving != 1).any():
            rows = rows._replace(weights=leaving)
            tally = recount_in_parts(tally, rows, staying, n_threads)
        n_rows = np.divide(whole, leaving, out=np.zeros(len(whole)), where=leaving > 0)
        n_in_class = np.bincount(labels.codes, n_rows, len(tally.classes))
        fewest = (
            max(family.min_class_rows for family in tally.families.values())
            if tally.families
            else 2
        )
        in_loss = (n_in_class >= fewest) & (scoring_prior(tally) > -np.inf)
        # Rows stand for as much of their class as the prior expects, so calibration keeps it.
        by_class = in_loss * tally.prior() / np.maximum(tally.class_count, 5e-324 + ~in_loss)
        loss_weights = whole * by_class[labels.codes]

        alphas = np.array([getattr(candidate, "alpha", np.nan) for candidate in candidates])
        accuracies, losses = np.full((2, len(alphas)), np.nan)
        calibration = Calibration(1.0, np.zeros(len(tally.classes)))
        # From the largest alpha down, each calibration is a good start for the next.
        order = np.argsort(-alphas, kind="stable")
        best, best_calibration, earlier = order[0], calibration, None
        for k in order if loss_weights.any() else ():
            scores = held_out_scores(
                tally.with_settings(settings[k]),
                rows,
                LOG_PROBA,
                n_threads,
                staying if staying.any() else None,
            )
            calibration, accuracies[k], losses[k] = self._calibrate(
                scores, rows._replace(weights=loss_weights), n_in_class[in_loss].sum(), earlier
            )
            earlier = calibration
            if k == best or losses[k] < losses[best] - TIE:
                best, best_calibration = k, calibration

        tally = tally.with_settings(settings[best])
        tally.families = {
            kind: family.settled(settings[best]) for kind, family in tally.families.items()
        }
        results = dict(zip(RESULTS, (alphas, accuracies, losses), strict=True))
        self._outcome = Outcome(candidates[best]._adopt(tally), best_calibration, results)
        return self

    def _calibrate(
        self, scores: Reals, rows: Rows, n_rows: float, earlier: Calibration | None
    ) -> tuple[Calibration, float, float]:
        """The best calibration, with its accuracy and log loss."""
        assert rows.weights is not None
        # With alpha=0 a row's own class can be impossible. No calibration mends an infinite loss.
        is_possible = np.take_along_axis(scores, rows.codes[:, None], axis=1)[:, 0] > -np.inf
        weights = rows.weights * is_possible
        start = Calibration(1.0, np.zeros(scores.shape[1]))
        if not weights.any():
            return start, 0.0, np.inf
        loss = LogLoss(
            scores,
            rows.codes,
            weights,
            n_rows,
            self.estimator.n_threads,
            capped=self.calibration is not None,
        )
        if self.calibration is not None:
            start = loss.minimise(earlier, with_intercept=self.calibration == "affine")
        point, share = loss.at(start), weights.sum() / rows.weights.sum()
        return (
            start,
            point.accuracy * share,
            np.inf if rows.weights[~is_possible].any() else point.loss,
        )

    def _fitted(self) -> Outcome:
        try:
            outcome = self._outcome
        except AttributeError:
            raise self._not_fitted() from None
        if len(outcome.calibration.intercept) != len(outcome.estimator._fitted_tally().classes):
            raise ValueError("estimator_ has learned a class since it was calibrated. Fit again.")
        return outcome

    def _fitted_tally(self) -> Tally:
        return self._fitted().estimator._fitted_tally()

    def __sklearn_is_fitted__(self) -> bool:
        return "_outcome" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if isinstance(self.estimator, NaiveBayes):
            inner = self.estimator.__sklearn_tags__()
            tags.input_tags, tags.classifier_tags = inner.input_tags, inner.classifier_tags
        return tags

    def _best_classes(self, X: Any) -> tuple[np.ndarray, Positions]:
        estimator, calibration, _ = self._fitted()
        if not calibration.intercept.any():
            return estimator._best_classes(X)
        return estimator.classes_, calibration.scale(estimator.predict_log_proba(X)).argmax(axis=1)

    def predict_proba(self, X: Any) -> Reals:
        """Each row's calibrated probability of each class, in the order of `classes_`."""
        estimator, calibration, _ = self._fitted()
        return calibration.normalise(estimator.predict_log_proba(X), as_logs=False)

    def predict_log_proba(self, X: Any) -> Reals:
        """The logs of `predict_proba`."""
        estimator, calibration, _ = self._fitted()
        return calibration.normalise(estimator.predict_log_proba(X), as_logs=True)

    def predict_joint_log_proba(self, X: Any) -> Reals:
        """The estimator's joint scores over `temperature_`, plus `intercept_`."""
        estimator, calibration, _ = self._fitted()
        return calibration.scale(estimator.predict_joint_log_proba(X))

    def explain(
        self,
        row: Any,
        *,
        label: Any = None,
        against: Any = None,
        feature_names: Sequence[str] | None = None,
    ) -> Explanation:
        """Like the estimator's `explain`, in calibrated log odds."""
        estimator, calibration, _ = self._fitted()
        tally = estimator._fitted_tally()
        return explain(
            tally, estimator._predictor(tally), row, label, against, feature_names, *calibration
        )

    @property
    def estimator_(self) -> NaiveBayes:
        """The uncalibrated model of all rows, with the alpha that won."""
        return self._fitted().estimator

    @property
    def alpha_(self) -> float | None:
        """The alpha that won, or None for `GaussianNB`."""
        return self._fitted_tally().settings.params.get("alpha")

    @property
    def temperature_(self) -> float:
        """What log probabilities are divided by."""
        return self._fitted().calibration.temperature

    @property
    def intercept_(self) -> Reals:
        """What is then added for each class. Zeros unless calibration is "affine"."""
        return frozen(self._fitted().calibration.intercept.copy())

    @property
    def cv_results_(self) -> dict[str, Reals]:
        """Arrays of "alpha", and of leave-one-out "accuracy" and "log_loss" after calibration."""
        return FrozenDict(
            (name, frozen(array.copy())) for name, array in self._fitted().results.items()
        )

    def _record(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        estimator, (temperature, intercept), results = self._fitted()
        header, (inner, arrays) = describe(self), estimator._record()
        header["params"]["estimator"] = describe(require_naive_bayes(self.estimator))
        calibration = {"temperature": temperature, "intercept": intercept, **results}
        return {**header, "estimator": inner, "calibration": calibration}, arrays

    def _restore(self, estimator: NaiveBayes, saved: dict[str, Any]) -> Self:
        calibration = Calibration(
            float(saved["temperature"]), np.array(saved["intercept"], dtype=float)
        )
        results = {name: np.array(saved[name], dtype=float) for name in RESULTS}
        require(
            TEMPERATURE_BOUNDS[0] <= calibration.temperature <= TEMPERATURE_BOUNDS[1]
            and calibration.intercept.shape == estimator.classes_.shape
            and (np.abs(calibration.intercept) < 1e100).all()
            and len({array.shape for array in results.values()}) == 1,
            "the calibration does not fit the classes",
        )
        self._outcome = Outcome(estimator, calibration, results)
        return self
