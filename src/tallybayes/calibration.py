"""Fit a temperature and intercepts to held-out scores, by minimising log loss."""

import functools
from typing import NamedTuple

import numpy as np
import scipy.optimize
from threadpoolctl import ThreadpoolController

from .arrays import Codes, Reals
from .kernels.logsumexp import softmax
from .kernels.loss import loss_sums
from .threads import map_ranges

# Normalised complement weights need the low end, and Gaussians of raw pixels the high end.
TEMPERATURE_BOUNDS = (1e-6, 1e9)
# A pull towards no calibration, worth this many rows. It keeps separable classes from certainty.
SHRINKAGE = 0.01
# In calibrating, no row counts for more than this share of a nat in the mean loss, or than a
# probability lost to rounding does. One outlier would otherwise flatten all the probabilities.
MAX_SHARE, MIN_CAP = 0.02, 36.0

_thread_pools = functools.cache(ThreadpoolController)


class Calibration(NamedTuple):
    temperature: float
    intercept: Reals

    def scale(self, scores: Reals) -> Reals:
        """Calibrate log scores in place, without normalising them."""
        scores /= self.temperature
        scores += self.intercept
        return scores

    def normalise(self, scores: Reals, *, as_logs: bool) -> Reals:
        softmax(self.scale(scores), scores, as_logs)
        return scores


class Point(NamedTuple):
    """Means over the rows. Derivatives are by the log of the temperature, and by the intercepts."""

    loss: float
    accuracy: float
    gradient: float
    curvature: float
    intercept_gradient: Reals


class LogLoss:
    """The log loss of calibrated scores, over the rows of positive weight. There must be some."""

    def __init__(
        self, scores: Reals, codes: Codes, weights: Reals, n_threads: int | None, *, capped: bool
    ) -> None:
        self.scores, self.codes, self.n_threads = scores, codes, n_threads
        self.weights = weights / weights.sum()
        n_rows = np.count_nonzero(weights)
        self.pull = SHRINKAGE / n_rows
        self.max_loss = max(MIN_CAP, MAX_SHARE * n_rows) if capped else np.inf

    def at(self, calibration: Calibration) -> Point:
        slope = 1 / calibration.temperature

        def sums_over(start: int, stop: int) -> Reals:
            rows = slice(start, stop)
            return loss_sums(
                self.scores[rows],
                self.codes[rows],
                self.weights[rows],
                slope,
                calibration.intercept,
                self.max_loss,
            )

        sums = np.sum(
            map_ranges(sums_over, len(self.codes), self.scores.shape[1], self.n_threads), axis=0
        )
        return Point(sums[0], sums[1], -slope * sums[2], slope**2 * sums[3], sums[4:])

    def _rough_temperature(self, start: Calibration) -> tuple[float, float]:
        """A log temperature near the best, and the loss's curvature there.

        The loss is flat far from its minimum, and capped rows give it other dips. So unless the
        start is an earlier result that is still close, the whole range is scanned.
        """
        point, guess = self.at(start), np.log(start.temperature)
        if guess != 0 and abs(point.gradient + self.pull * guess) <= point.curvature / 2:
            return guess, point.curvature
        grid = np.log(np.geomspace(*TEMPERATURE_BOUNDS, 31))
        points = [self.at(Calibration(np.exp(step), start.intercept)) for step in grid]
        best = np.argmin([point.loss for point in points] + self.pull * grid**2 / 2)
        return grid[best], points[best].curvature

    def minimise(self, start: Calibration, *, with_intercept: bool) -> Calibration:
        n_classes = self.scores.shape[1]
        shares = np.bincount(self.codes, self.weights, n_classes)
        # A class with no row in the loss would be pushed down without end, so it keeps 0.
        free = (shares > 0) & with_intercept
        log_temperature, curvature = self._rough_temperature(start)
        # In these units the loss curves about equally in all directions, and steps of 1 are short.
        curvatures = np.append(curvature, shares[free] * min(curvature, 1)) + self.pull
        units = np.minimum(0.02 / np.sqrt(curvatures), 1)

        def unpack(steps: Reals) -> Calibration:
            values, intercept = steps * units, np.zeros(n_classes)
            if with_intercept:
                intercept[free] = values[1:] - values[1:].mean()
            return Calibration(float(np.clip(np.exp(values[0]), *TEMPERATURE_BOUNDS)), intercept)

        def objective(steps: Reals) -> tuple[float, Reals]:
            values, point = steps * units, self.at(unpack(steps))
            by_class = point.intercept_gradient[free]
            gradient = np.append(point.gradient, by_class - by_class.sum() / max(len(by_class), 1))
            return point.loss + self.pull * (values @ values) / 2, (
                gradient + self.pull * values
            ) * units

        # The optimiser's tiny matrices would wake BLAS's threads, which then spin on our cores.
        with _thread_pools().limit(limits=1, user_api="blas"):
            result = scipy.optimize.minimize(
                objective,
                np.append(log_temperature, start.intercept[free]) / units,
                jac=True,
                method="L-BFGS-B",
                bounds=[np.log(TEMPERATURE_BOUNDS) / units[0]] + [(None, None)] * free.sum(),
                options={"ftol": 1e-9, "gtol": 2e-6, "maxiter": 200},
            )
        return unpack(result.x)
