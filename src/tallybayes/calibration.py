"""Fit a temperature and intercepts to held-out scores, by minimising log loss."""

from typing import NamedTuple

import numpy as np
import scipy.optimize

from .arrays import Codes, Mask, Reals
from .kernels.logsumexp import softmax
from .kernels.loss import loss_sums
from .threads import map_ranges

# Normalised complement weights need the low end, and Gaussians of raw pixels the high end.
TEMPERATURE_BOUNDS = (1e-6, 1e9)
# A pull towards no calibration, worth this many rows.
SHRINKAGE = 0.01
# A few rows are often separable by luck, so each factor e of sharpening must gain a nat, and one
# more for each time that the rows go into this number.
FEW_ROWS = 400
# With fewer rows a class, intercepts must gain more than chance would: a nat each.
PLENTY_ROWS = 50
# Intercepts are dropped if they cost more accuracy than this.
MAX_ACCURACY_LOST = 0.02
# In calibrating, no row counts for more than this share of a nat in the mean loss, or than a
# probability lost to rounding does. One outlier would otherwise flatten all the probabilities.
MAX_SHARE, MIN_CAP = 0.02, 36.0
MAX_STAGES = 8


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
        self,
        scores: Reals,
        codes: Codes,
        weights: Reals,
        n_rows: float,
        n_threads: int | None,
        *,
        capped: bool,
    ) -> None:
        """`n_rows` is how many independent rows the weights stand for."""
        self.scores, self.codes, self.n_threads = scores, codes, n_threads
        self.weights, self.n_rows = weights / weights.sum(), n_rows
        self.shares = np.bincount(codes, self.weights, scores.shape[1])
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

    def _penalty(self, log_temperature: float, intercept: Reals) -> tuple[float, Reals]:
        """What a calibration must gain to be worth having, and its gradient."""
        values, sharpening = np.append(log_temperature, intercept), min(log_temperature, 0)
        cost, gradient = SHRINKAGE * (values**2).sum() / 2, SHRINKAGE * values
        price = 1 + FEW_ROWS / self.n_rows
        cost += price * (np.hypot(sharpening, 1) - 1)
        gradient[0] += price * sharpening / np.hypot(sharpening, 1)
        return cost / self.n_rows, gradient / self.n_rows

    def _objective(self, calibration: Calibration) -> float:
        temperature, intercept = calibration
        return self.at(calibration).loss + self._penalty(np.log(temperature), intercept)[0]

    def _starts(self) -> list[Calibration]:
        """The best of a scan, and a temperature at which only outliers reach the cap.

        The loss is flat far from its minimum, and capped rows give it other dips.
        """
        zeros, own = np.zeros(len(self.shares)), (np.arange(len(self.codes)), self.codes)
        scan = [Calibration(float(step), zeros) for step in np.geomspace(*TEMPERATURE_BOUNDS, 31)]
        with np.errstate(invalid="ignore"):
            gaps = np.nan_to_num(self.scores.max(axis=1) - self.scores[own], posinf=0)
        usual = np.quantile(gaps, 0.9, weights=self.weights, method="inverted_cdf")
        temperature = float(np.clip(usual / 4, 1, TEMPERATURE_BOUNDS[1]))
        return [min(scan, key=self._objective), Calibration(temperature, zeros)]

    def minimise(self, earlier: Calibration | None, *, with_intercept: bool) -> Calibration:
        """`earlier` is the result for similar scores. While that is close, it spares the search."""
        starts = [earlier] if earlier else []
        if not earlier or abs((point := self.at(earlier)).gradient) > point.curvature / 2:
            starts += self._starts()
        # A class with no row in the loss would be pushed down without end, so it keeps 0.
        free = (self.shares > 0) & with_intercept
        best = min((self._descend(start, free) for start in starts), key=self._objective)
        if not with_intercept:
            return best
        point, none = self.at(best), Calibration(best.temperature, 0 * best.intercept)
        is_worse = point.accuracy < self.at(none).accuracy - MAX_ACCURACY_LOST
        if is_worse or self.n_rows < PLENTY_ROWS * free.sum():
            plain = self.minimise(none, with_intercept=False)
            if is_worse or (self.at(plain).loss - point.loss) * self.n_rows < free.sum() - 1:
                return plain
        return best

    def _descend(self, start: Calibration, free: Mask) -> Calibration:
        """Steps are scaled by the curvature at their start, so a long way is gone in stages."""
        for _ in range(MAX_STAGES):
            start, gain = self._stage(start, free)
            if gain < 0.05:
                break
        return start

    def _stage(self, start: Calibration, free: Mask) -> tuple[Calibration, float]:
        # In these units the loss curves about equally in all directions, and steps of 1 are short.
        first = self.at(start)
        curvatures = np.append(first.curvature, self.shares[free] * min(first.curvature, 1))
        units = np.minimum(0.02 / np.sqrt(curvatures + SHRINKAGE / self.n_rows), 1)

        def unpack(steps: Reals) -> Calibration:
            values, intercept = steps * units, np.zeros(len(free))
            intercept[free] = values[1:] - values[1:].sum() / max(free.sum(), 1)
            return Calibration(float(np.clip(np.exp(values[0]), *TEMPERATURE_BOUNDS)), intercept)

        def objective(steps: Reals) -> tuple[float, Reals]:
            values, point = steps * units, self.at(unpack(steps))
            by_class = point.intercept_gradient[free]
            gradient = np.append(point.gradient, by_class - by_class.sum() / max(len(by_class), 1))
            cost, slope = self._penalty(values[0], values[1:])
            return point.loss + cost, (gradient + slope) * units

        result = scipy.optimize.minimize(
            objective,
            np.append(np.log(start.temperature), start.intercept[free]) / units,
            jac=True,
            method="L-BFGS-B",
            bounds=[np.log(TEMPERATURE_BOUNDS) / units[0]] + [(None, None)] * free.sum(),
            options={"ftol": 1e-9, "gtol": 2e-6, "maxiter": 200},
        )
        return unpack(result.x), 1 - result.fun / max(first.loss, 1e-300)
