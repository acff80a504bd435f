"""Tuning and calibration of a plain classifier, on rows that have left its counts."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, clone

from ..arrays import Codes, Reals, frozen
from ..fitting.naive.leave_one_out import count_for_left_out
from ..fitting.naive.tuning import recalibrated, tuned, weighting_of
from ..inputs.rows import Rows
from ..inputs.schema import Schema
from ..model.settings import Settings
from ..model.tally import Tally
from ..model.weighting import Weighting
from .attributes import FrozenDict, fitted
from .base import Classifier
from .learning import Updating
from .naive_bayes import NaiveBayes, require_naive_bayes
from .parameters import Parameters
from .state import refuse_private_overrides
from .weighted import Weighted

DEFAULT_ALPHAS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
CALIBRATIONS = ("affine", "temperature", None)


class NaiveBayesCV(MetaEstimatorMixin, Classifier, Weighted, Updating):
    """A classifier that picks alpha and calibrates its probabilities, with no held-out data.

    Both use the scores of rows that have left the counts, alone or with the rows that belong with
    them. Its prior and all its terms share one weight, which is 1 over `temperature_`.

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

    def __init__(
        self,
        estimator: NaiveBayes,
        alphas: ArrayLike | None = None,
        calibration: str | None = "affine",
    ) -> None:
        self.estimator = estimator
        self.alphas = alphas
        self.calibration = calibration

    def _checked_calibration(self) -> str | None:
        if self.calibration not in CALIBRATIONS:
            given = Parameters(type(self).__name__, {"calibration": self.calibration})
            given.refuse("calibration", f"one of {CALIBRATIONS}")
        return self.calibration

    def _checked_alphas(self) -> Reals:
        """NaN for an estimator that has none."""
        given = Parameters(type(self).__name__, {"alphas": self.alphas})
        wanted = "None or a list of numbers of at least 0"
        alphas = np.array(DEFAULT_ALPHAS) if self.alphas is None else given.array("alphas", wanted)
        if alphas.ndim != 1 or not (np.isfinite(alphas) & (alphas >= 0)).all():
            given.refuse("alphas", wanted)
        return alphas.astype(float) if hasattr(self.estimator, "alpha") else np.array([np.nan])

    def _candidate(self, alpha: float) -> NaiveBayes:
        candidate = clone(require_naive_bayes(self.estimator))
        if not np.isnan(alpha):
            candidate.alpha = float(alpha)
        return candidate

    def _first_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Settings, Rows]:
        refuse_private_overrides(type(self))
        self._checked_calibration()
        return self._candidate(self._checked_alphas()[0])._first_rows(X, y, sample_weight)

    def _fit_rows(self, settings: Settings, rows: Rows, groups: Codes | None) -> Tally:
        alphas, n_threads = self._checked_alphas(), self._checked_threads()
        order = np.argsort(-alphas, kind="stable")
        candidates = [self._candidate(alpha) for alpha in alphas[order]]
        tried = [self._settings_of(candidate, settings.schema) for candidate in candidates]
        tally = count_for_left_out(tried[0], rows, n_threads)
        best, trials = tuned(tally, rows, groups, tried, self.calibration, n_threads)
        if np.isnan(trials[best].loss):
            # With no row to judge by, such as with one example a class, Laplace's rule is safest.
            best = int(abs(np.log1p(alphas[order]) - np.log1p(1)).argmin())
        as_given = [trials[place] for place in order.argsort()]
        results = {
            "alpha": alphas,
            "accuracy": np.array([trial.accuracy for trial in as_given], float),
            "log_loss": np.array([trial.loss for trial in as_given]),
        }
        winner, tally = candidates[best], tally.with_settings(tried[best])
        winner._warn_about(tally.with_settings(winner._settings(tally.schema)))
        tally.weighting = weighting_of(trials[best].coefficients, results)
        # The trials that shared its counts are over.
        for part in tally.parts:
            part.is_shared = False
        return tally

    def _calibrated(self, tally: Tally, rows: Rows) -> Weighting:
        if (calibration := self._checked_calibration()) is None:
            raise ValueError(
                "calibration=None keeps the estimator's own probabilities, so there is nothing to "
                'calibrate. Set calibration to "affine" or "temperature" first.'
            )
        return recalibrated(tally, rows, calibration == "affine", self._checked_threads())

    def _settings_of(self, candidate: NaiveBayes, schema: Schema) -> Settings:
        return self._configure(Parameters(type(self).__name__, {"estimator": candidate}), schema)

    def _configure(self, given: Parameters, schema: Schema) -> Settings:
        """Its one fitted parameter is the estimator with the alpha that won."""
        estimator = require_naive_bayes(given.values["estimator"])
        schema = dataclasses.replace(schema, owner=type(estimator).__name__)
        return dataclasses.replace(estimator._settings(schema), params=given.values)

    def _checked_threads(self) -> int | None:
        return require_naive_bayes(self.estimator)._checked_threads()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if isinstance(self.estimator, NaiveBayes):
            inner = self.estimator.__sklearn_tags__()
            tags.input_tags, tags.classifier_tags = inner.input_tags, inner.classifier_tags
        return tags

    @fitted
    def estimator_(self, tally: Tally) -> NaiveBayes:
        """The uncalibrated model of all rows, with the alpha that won."""
        estimator = clone(tally.settings.params["estimator"])
        plain = tally.with_settings(estimator._settings(tally.schema))
        plain.class_count = tally.class_count.copy()
        plain.weighting = Weighting.default(plain.parts, len(plain.classes))
        return estimator._become(plain)

    @fitted
    def alpha_(self, tally: Tally) -> float | None:
        """The alpha that won, or None for `GaussianNB`."""
        return getattr(tally.settings.params["estimator"], "alpha", None)

    @fitted
    def temperature_(self, tally: Tally) -> float:
        """What log probabilities are divided by."""
        return tally.weighting.temperature

    @fitted
    def intercept_(self, tally: Tally) -> Reals:
        """What is then added for each class. Zeros unless calibration is "affine"."""
        return tally.weighting.offsets.copy()

    @fitted
    def cv_results_(self, tally: Tally) -> dict[str, Reals]:
        """Arrays of "alpha", and of the left-out rows' "accuracy" and "log_loss", calibrated."""
        return FrozenDict(
            {name: frozen(own.copy()) for name, own in tally.weighting.trials.items()}
        )
