"""Validation, tuning and calibration by taking each row out of the tally in turn."""

import copy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, clone

from ..arrays import Reals, frozen
from ..inputs.labels import class_positions
from ..inputs.rows import Rows, read_rows
from ..kernels.scoring.scorer import LOG_PROBA, PROBA
from ..limits import require
from ..model.copies import split_weights
from ..model.leave_one_out import count_for_left_out, left_out_scores, recount
from ..model.revision import with_rows
from ..model.tally import Tally
from ..model.terms import Model, Recipe
from ..model.weights import WEIGHT_BOUNDS, LogLoss, Weighting
from ..threads import lock_for
from .attributes import FrozenDict
from .base import TallyClassifier, describe, refuse_private_overrides
from .naive_bayes import NaiveBayes, require_naive_bayes
from .parameters import Parameters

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
    rows = read_rows(
        X, y, sample_weight, n_threads := require_naive_bayes(estimator)._checked_threads()
    )
    tally = count_for_left_out(estimator._settings(rows.data.n_columns), rows, n_threads)
    return left_out_scores(tally, rows, PROBA, n_threads)


def _loss_weights(tally: Tally, rows: Rows, whole: Reals, leaving: Reals) -> tuple[Reals, float]:
    """Each row's weight in the loss, and how many independent rows they stand for."""
    n_rows = np.divide(whole, leaving, out=np.zeros(len(whole)), where=leaving > 0)
    n_in_class = np.bincount(rows.codes, n_rows, len(tally.classes))
    fewest = max((family.min_class_rows for family, _ in tally.families()), default=2)
    in_loss = (n_in_class > fewest - 1e-9) & (tally.scoring_prior() > -np.inf)
    # Rows stand for as much of their class as the prior expects, so that calibration keeps it.
    class_shares = whole / np.where(in_loss, tally.class_count, np.inf)[rows.codes]
    return class_shares * tally.prior()[rows.codes], n_in_class[in_loss].sum()


class Outcome(NamedTuple):
    estimator: NaiveBayes
    temperature: float
    intercept: Reals
    results: dict[str, Reals]

    def tally(self) -> Tally:
        tally = self.estimator._fitted_tally()
        if len(tally.classes) != len(self.intercept):
            raise ValueError("estimator_ has learned a class since it was calibrated. Fit again.")
        return tally

    def calibrated(self, tally: Tally) -> Model:
        naive = self.estimator._model(tally)
        log_prior = naive.log_prior / self.temperature + self.intercept
        return Model(tally, log_prior, naive.shapes, naive.weights / self.temperature)


class NaiveBayesCV(MetaEstimatorMixin, TallyClassifier):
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
        """Count the rows, then score them without themselves under each alpha."""
        refuse_private_overrides(type(self))
        candidates, n_threads = self._candidates(), self.estimator._checked_threads()
        rows = read_rows(X, y, sample_weight, n_threads)
        settings = [candidate._settings(rows.data.n_columns) for candidate in candidates]
        tally = counted = count_for_left_out(settings[0], rows, n_threads)
        whole, leaving = split_weights(tally, rows, n_threads)
        staying = None if np.array_equal(whole, leaving) else whole - leaving
        if rows.weights is not None or (leaving != 1).any():
            rows = rows._replace(weights=leaving)
        if rows.weights is not None and any(c.has_runners_up for c in tally.counts.values()):
            # Counted apart, the part of a row that stays keeps its value among the extremes.
            parts = [rows] if staying is None else [rows, rows._replace(weights=staying)]
            counted = recount(tally, parts, n_threads)
        loss_weights, n_rows = _loss_weights(tally, rows, whole, leaving)

        alphas = np.array([getattr(candidate, "alpha", np.nan) for candidate in candidates])
        accuracies, losses = np.full((2, len(alphas)), np.nan)
        neutral = Weighting(np.ones(1), np.zeros(len(tally.classes)))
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

        estimator = candidates[best]._adopt(tally.with_settings(settings[best]))
        results = dict(zip(RESULTS, (alphas, accuracies, losses), strict=True))
        (weight,), intercept = best_weighting
        with lock_for(self):
            self._outcome = Outcome(estimator, float(1 / weight), intercept, results)
        return self

    def update(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Add rows to the counts, and keep alpha and the calibration.

        New categories and words are learned. A new class is refused, and then nothing changes.

        Parameters
        ----------
        X, y, sample_weight : as for `fit`
            X may also be a stream of tables, such as a Parquet reader, if y is a name.
        """
        with lock_for(self):
            tally = with_rows(self._fitted_tally(), X, y, sample_weight, self._checked_threads())
            tally.check_scorable()
            self._become(tally)
        return self

    def _become(self, state: Tally | None) -> None:
        if state is None:
            del self._outcome
            return
        outcome, earlier = self._fitted(), self._fitted_tally()
        if state is earlier:
            return
        # Not `copy.copy`, which would copy the counts that are about to be replaced.
        estimator: Any = object.__new__(type(outcome.estimator))
        vars(estimator).update(vars(outcome.estimator))
        estimator._become(state)
        intercept = outcome.intercept[class_positions(state.classes, earlier.classes)]
        self._outcome = outcome._replace(estimator=estimator, intercept=intercept)

    def __copy__(self) -> Self:
        # `estimator_` can learn in place, so two models must never share it.
        return copy.deepcopy(self)

    def _fitted(self) -> Outcome:
        try:
            outcome = self._outcome
        except AttributeError:
            raise self._not_fitted() from None
        outcome.tally()
        return outcome

    def _fitted_tally(self) -> Tally:
        return self._fitted().tally()

    def __sklearn_is_fitted__(self) -> bool:
        return "_outcome" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if isinstance(self.estimator, NaiveBayes):
            inner = self.estimator.__sklearn_tags__()
            tags.input_tags, tags.classifier_tags = inner.input_tags, inner.classifier_tags
        return tags

    def _checked_threads(self) -> int | None:
        return self._fitted().estimator._checked_threads()

    def _tally_and_recipe(self) -> tuple[Tally, Recipe]:
        outcome = self._fitted()
        return outcome.tally(), lambda tally: tally.derived(type(self), outcome.calibrated)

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
        return self._fitted().temperature

    @property
    def intercept_(self) -> Reals:
        """What is then added for each class. Zeros unless calibration is "affine"."""
        return frozen(self._fitted().intercept.copy())

    @property
    def cv_results_(self) -> dict[str, Reals]:
        """Arrays of "alpha", and of leave-one-out "accuracy" and "log_loss" after calibration."""
        return FrozenDict(
            (name, frozen(array.copy())) for name, array in self._fitted().results.items()
        )

    def _snapshot(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        estimator, temperature, intercept, results = self._fitted()
        header, (inner, arrays) = describe(self), estimator._snapshot()
        header["params"]["estimator"] = describe(require_naive_bayes(self.estimator))
        calibration = {"temperature": temperature, "intercept": intercept, **results}
        return {**header, "estimator": inner, "calibration": calibration}, arrays

    def _restore(self, estimator: NaiveBayes, saved: dict[str, Any]) -> Self:
        temperature, intercept = float(saved["temperature"]), np.array(saved["intercept"], float)
        results = {name: np.array(saved[name], dtype=float) for name in RESULTS}
        require(
            temperature * WEIGHT_BOUNDS[1] > 0.5
            and temperature * WEIGHT_BOUNDS[0] < 2
            and intercept.shape == estimator.classes_.shape
            and (np.abs(intercept) < 1e100).all()
            and len({array.shape for array in results.values()}) == 1,
            "the calibration does not fit the classes",
        )
        self._outcome = Outcome(estimator, temperature, intercept, results)
        return self
