"""Validation, tuning and calibration by taking each row out of the tally in turn."""

import dataclasses
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, clone

from ..arrays import Reals, frozen
from ..fitting.copies import split_weights
from ..fitting.leave_one_out import count_for_left_out, left_out_scores, recount
from ..fitting.loss import Coefficients, LogLoss
from ..inputs.rows import Rows
from ..inputs.schema import Schema
from ..kernels.scoring.scorer import LOG_PROBA, PROBA
from ..model.settings import Settings
from ..model.tally import Tally
from ..model.weighting import Weighting
from ..parts.naive.part import naive_part
from .attributes import FrozenDict, fitted
from .base import Classifier
from .learning import Updating
from .naive_bayes import NaiveBayes, require_naive_bayes
from .parameters import Parameters
from .state import refuse_private_overrides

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
    settings, rows = require_naive_bayes(estimator)._first_rows(X, y, sample_weight)
    tally = count_for_left_out(settings, rows, n_threads := estimator._checked_threads())
    return left_out_scores(tally, rows, PROBA, n_threads)


def _loss_weights(tally: Tally, rows: Rows, whole: Reals, leaving: Reals) -> tuple[Reals, float]:
    """Each row's weight in the loss, and how many independent rows they stand for."""
    n_rows = np.divide(whole, leaving, out=np.zeros(len(whole)), where=leaving > 0)
    n_in_class = np.bincount(rows.codes, n_rows, len(tally.classes))
    fewest = max(
        (family.min_class_rows for family, _ in naive_part(tally.parts).families()), default=2
    )
    in_loss = (n_in_class > fewest - 1e-9) & (tally.baseline().scores > -np.inf)
    # Rows stand for as much of their class as the prior expects, so that calibration keeps it.
    class_shares = whole / np.where(in_loss, tally.class_count, np.inf)[rows.codes]
    return class_shares * tally.prior()[rows.codes], n_in_class[in_loss].sum()


class NaiveBayesCV(MetaEstimatorMixin, Classifier, Updating):
    """A classifier that picks alpha and calibrates its probabilities, with no held-out data.

    Both use exact leave-one-out scores. Its prior and all its terms share one weight, which is 1
    over `temperature_`.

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
        """Count the rows, then score them without themselves under each alpha."""
        refuse_private_overrides(type(self))
        candidates, n_threads = self._candidates(), self._checked_threads()
        first, rows = candidates[0]._first_rows(X, y, sample_weight)
        settings = [self._settings_of(candidate, first.schema) for candidate in candidates]
        tally = counted = count_for_left_out(settings[0], rows, n_threads)
        whole, leaving = split_weights(naive_part(tally.parts), rows, n_threads)
        staying = None if np.array_equal(whole, leaving) else whole - leaving
        if rows.weights is not None or (leaving != 1).any():
            rows = rows._replace(weights=leaving)
        if rows.weights is not None and any(
            c.has_runners_up for c in naive_part(tally.parts).counts.values()
        ):
            # Counted apart, the part of a row that stays keeps its value among the extremes.
            parts = [rows] if staying is None else [rows, rows._replace(weights=staying)]
            counted = recount(tally, parts, n_threads)
        loss_weights, n_rows = _loss_weights(tally, rows, whole, leaving)

        alphas = np.array([getattr(candidate, "alpha", np.nan) for candidate in candidates])
        accuracies, losses = np.full((2, len(alphas)), np.nan)
        neutral = Coefficients(np.ones(1), np.zeros(len(tally.classes)))
        # From the largest alpha down, each weighting is a good start for the next.
        order = np.argsort(-alphas, kind="stable")
        best, best_weighting, weighting = order[0], neutral, None
        for k in order if n_rows else ():
            scores = left_out_scores(
                counted.with_settings(settings[k]), rows, LOG_PROBA, n_threads, staying
            )
            # With alpha=0 a row's own class can be impossible. No weight mends an infinite loss.
            is_possible = np.take_along_axis(scores, rows.codes[:, None], axis=1)[:, 0] > -np.inf
            accuracies[k], losses[k], possible = 0, np.inf, loss_weights * is_possible
            if possible.any():
                loss = LogLoss(scores[None], rows.codes, possible, n_rows, n_threads)
                if self.calibration:
                    weighting = loss.minimise(
                        weighting, with_intercept=self.calibration == "affine"
                    )
                point = loss.at(weighting or neutral, capped=bool(self.calibration))
                accuracies[k] = point.accuracy * possible.sum() / loss_weights.sum()
                losses[k] = np.inf if loss_weights[~is_possible].any() else point.loss
            if k == best or losses[k] < losses[best] - TIE:
                best, best_weighting = k, weighting or neutral

        results = dict(zip(RESULTS, (alphas, accuracies, losses), strict=True))
        weights, intercept = best_weighting
        tally = tally.with_settings(settings[best])
        tally.weighting = Weighting((weights,), intercept, float(1 / weights[0]), results)
        candidates[best]._warn_about(tally.with_settings(candidates[best]._settings(tally.schema)))
        for part in tally.parts:
            part.is_shared = False
        return self._adopt(tally)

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
        """Arrays of "alpha", and of leave-one-out "accuracy" and "log_loss" after calibration."""
        return FrozenDict(
            {name: frozen(own.copy()) for name, own in tally.weighting.trials.items()}
        )
