"""The log loss of weighted evidence, and its one minimiser."""

__lazy_modules__ = ["scipy.optimize"]

from typing import NamedTuple

import numpy as np
import scipy.optimize

from ..arrays import Codes, Reals
from ..kernels.fitting.loss import loss_sums
from ..threads import parallel_map, plan
from ..threads.blas import one_blas_thread

# The search ends when no slope is above this, in units in which the curvature is about 1.
TOLERANCE = 1e-2
# A thread's rows are a multiple of this, which fills the kernel's vectors.
ROW_MULTIPLE = 16


class Coefficients(NamedTuple):
    # By component, and by class.
    weights: Reals
    intercepts: Reals

    def flat(self) -> Reals:
        return np.concatenate(self)


class Penalty(NamedTuple):
    """pulls * (value - centre)**2 / 2 + prices * weight, in nats over all rows"""

    centre: Coefficients
    pulls: Coefficients
    prices: Reals | float = 0.0


class Point(NamedTuple):
    """Sums over the rows."""

    loss: float
    n_right: float
    gradient: Coefficients
    # By weight. Zeros unless it was asked for.
    curvature: Reals


class LogLoss:
    """For the probabilities softmax(weights @ evidence + intercepts)."""

    def __init__(
        self,
        evidence: np.ndarray,
        codes: Codes,
        row_weights: Reals,
        n_threads: int | None,
        max_loss: float = np.inf,
    ) -> None:
        """`evidence` is (components, rows, classes), or one class less if the last one's is 0.

        A weight of 1 is one independent row. No row's loss counts as more than `max_loss`.
        """
        self.evidence, self.codes, self.row_weights = evidence, codes, row_weights
        self.n_threads, self.max_loss = n_threads, max_loss

    def at(self, coefficients: Coefficients, *, with_curvature: bool = False) -> Point:
        n_weights, n_classes = map(len, coefficients)
        arguments = self.evidence, self.codes, self.row_weights, *coefficients, self.max_loss
        n_passes = n_weights if with_curvature else 1
        work = plan.COSTLY_CELL_WORK * len(self.codes) * n_classes * n_passes
        n_tasks = plan.n_tasks(work + self.evidence.nbytes / 32)
        first, *others = parallel_map(
            lambda span: loss_sums(*arguments, with_curvature, *span),
            plan.even_ranges(len(self.codes), n_tasks, ROW_MULTIPLE),
            self.n_threads,
        )
        sums = sum(others, first)
        slopes, curvature = sums[2 : 2 + n_weights], sums[2 + n_weights : 2 + 2 * n_weights]
        return Point(sums[0], sums[1], Coefficients(slopes, sums[2 + 2 * n_weights :]), curvature)

    def minimise(
        self,
        start: Coefficients,
        penalty: Penalty,
        floors: Reals,
        n_steps: int,
        curvature: Reals | None = None,
        tolerance: float = TOLERANCE,
    ) -> Coefficients:
        """With no weight under its floor. An intercept with an infinite pull stays at its centre.

        Steps are scaled by the `curvature` at the start, which is measured unless it is given.
        """
        n_weights, n_classes = map(len, start)
        if curvature is None:
            curvature = self.at(start, with_curvature=True).curvature
        class_count = np.bincount(self.codes, self.row_weights, n_classes)
        is_free, centre = np.isfinite(penalty.pulls.flat()), penalty.centre.flat()
        pulls = np.where(is_free, penalty.pulls.flat(), 0)
        stiffness = np.concatenate([curvature, class_count / 4]) + pulls
        units = is_free / np.sqrt(np.maximum(stiffness, np.finfo(float).tiny))
        prices = np.concatenate([np.broadcast_to(penalty.prices, n_weights), np.zeros(n_classes)])
        origin = np.where(is_free, start.flat(), centre)

        def objective(steps: Reals) -> tuple[float, Reals]:
            values = origin + steps * units
            point = self.at(Coefficients(values[:n_weights], values[n_weights:]))
            slopes = pulls * (values - centre)
            cost = (slopes * (values - centre) / 2 + prices * values).sum()
            return point.loss + cost, (point.gradient.flat() + slopes + prices) * units

        lowest = np.full(len(origin), -np.inf)
        lowest[:n_weights] = (floors - start.weights) / units[:n_weights]
        with one_blas_thread():
            steps = scipy.optimize.minimize(
                objective,
                np.maximum(lowest, 0),
                jac=True,
                method="L-BFGS-B",
                bounds=scipy.optimize.Bounds(lowest),
                options={"gtol": tolerance, "maxiter": n_steps},
            ).x
        weights, intercepts = np.split(origin + steps * units, [n_weights])
        return Coefficients(
            np.where(steps[:n_weights] <= lowest[:n_weights], floors, weights), intercepts
        )
