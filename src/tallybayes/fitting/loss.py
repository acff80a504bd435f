"""Fit a weight per term and an intercept per class, by the log loss of leave-one-out scores."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.optimize

from ..arrays import Codes, Mask, Reals
from ..kernels.scoring.loss import loss_sums
from ..threads import parallel_map, plan
from ..threads.blas import one_blas_thread

# Gaussians of raw pixels need the low end, and normalised complement slopes the high end.
WEIGHT_BOUNDS = (1e-9, 1e6)
# A pull towards weights of 1 and intercepts of 0, worth this many rows.
SHRINKAGE = 0.01
# A few rows are often separable by luck, so each factor e of sharpening must gain a nat, and one
# more for each time that the rows go into this number.
FEW_ROWS = 400
# With fewer rows a class, intercepts must gain more than chance would: a nat each.
PLENTY_ROWS = 50
# Intercepts are dropped if they cost more accuracy than this.
MAX_ACCURACY_LOST = 0.02
# No row counts for more than this share of a nat in the mean loss, or than a probability lost to
# rounding does. One outlier would otherwise flatten all the probabilities.
MAX_SHARE, MIN_CAP = 0.02, 36.0
MAX_STAGES = 8
SCAN_CELLS, SCAN_ROWS = 2**16, 512
# A step of 1 in the search changes the loss by about the square of this.
STEP = 0.02
MAX_BFGS_SIZE = 64
NONNEGATIVE_STEPS = 15
# The pull on signed weights, in rows. A few left-out rows often speak against their class by luck,
# so below about the second number of rows it grows.
SIGNED_SHRINKAGE, SIGNED_FEW_ROWS = 2.0, 1000


class Coefficients(NamedTuple):
    weights: Reals
    intercept: Reals


class Point(NamedTuple):
    """Means over the rows. Derivatives are by the logs of the weights, and by the intercepts."""

    loss: float
    accuracy: float
    gradient: Reals
    curvature: Reals
    intercept_gradient: Reals


class LogLoss:
    """The log loss of weighted terms, over the rows of positive weight. There must be some."""

    def __init__(
        self,
        terms: np.ndarray,
        codes: Codes,
        row_weights: Reals,
        n_rows: float,
        n_threads: int | None,
    ) -> None:
        """`terms` is (terms, rows, classes), or else (blocks, terms, rows in a block, classes - 1)
        less the last class's. The rows stand for `n_rows` independent ones."""
        n_classes = terms.shape[-1] + (terms.ndim == 4)
        self.terms, self.codes, self.n_threads = terms, codes, n_threads
        self.row_weights, self.n_rows = row_weights / row_weights.sum(), n_rows
        self.shares = np.bincount(codes, self.row_weights, n_classes)
        self.log_shares = np.log(np.maximum(self.shares, 1e-300))
        self.max_loss = max(MIN_CAP, MAX_SHARE * n_rows)
        self._points: dict[tuple[bytes, bool], Point] = {}

    def at(self, weighting: Coefficients, *, capped: bool = True) -> Point:
        # The search and its checks come back to the same points, up to rounding.
        key = np.append(np.log(weighting.weights), weighting.intercept).round(13).tobytes(), capped
        if key not in self._points:
            self._points[key] = self._measure(weighting, capped)
        return self._points[key]

    def _measure(self, weighting: Coefficients, capped: bool) -> Point:
        point, weights = self._by_weights(weighting, capped, True), weighting.weights
        return point._replace(
            gradient=weights * point.gradient, curvature=weights**2 * point.curvature
        )

    def _by_weights(self, weighting: Coefficients, capped: bool, with_curvature: bool) -> Point:
        """With derivatives by the weights themselves, which may have any sign."""
        blocks = self.terms if self.terms.ndim == 4 else self.terms[None]
        rows, cap = (blocks, self.codes, self.row_weights), self.max_loss if capped else np.inf
        n, n_cells = blocks.shape[1], len(self.codes) * len(self.shares)
        work = plan.COSTLY_CELL_WORK * n_cells * (n if with_curvature else 1) + blocks.nbytes / 32
        parts = parallel_map(
            lambda span: loss_sums(*rows, *weighting, cap, with_curvature, *span),
            plan.even_ranges(len(self.codes), plan.n_tasks(work), 16),
            self.n_threads,
        )
        sums = sum(parts[1:], parts[0])
        (loss, accuracy), first, second = sums[:2], sums[2 : 2 + n], sums[2 + n : 2 + 2 * n]
        by_class = sums[2 + 2 * n :]
        return Point(loss, accuracy, first, second, by_class)

    def _penalty(self, logs: Reals, intercept: Reals) -> tuple[float, Reals]:
        """What a weighting must gain to be worth having, and its gradient."""
        values, sharpening = np.append(logs, intercept), np.maximum(logs, 0)
        price, length = 1 + FEW_ROWS / self.n_rows, np.hypot(sharpening, 1)
        cost = SHRINKAGE * (values**2).sum() / 2 + price * (length - 1).sum()
        gradient = SHRINKAGE * values + np.append(price * sharpening / length, 0 * intercept)
        return cost / self.n_rows, gradient / self.n_rows

    def _objective(self, weighting: Coefficients) -> float:
        weights, intercept = weighting
        loss = self._by_weights(weighting, True, False).loss
        return loss + self._penalty(np.log(weights), intercept)[0]

    def _sample(self) -> LogLoss:
        """Enough of the rows to tell where to start."""
        counted = np.flatnonzero(self.row_weights)
        n = max(SCAN_CELLS // len(self.shares), SCAN_ROWS)
        if len(counted) < 2 * n:
            return self
        rows = np.random.default_rng(0).choice(counted, n, replace=False, shuffle=False)
        parts = self.terms.take(rows, axis=1), self.codes[rows], self.row_weights[rows]
        return LogLoss(*parts, self.n_rows, self.n_threads)

    def _starts(self) -> list[Coefficients]:
        """The best of a scan of equal weights, and those at which only outliers reach the cap.

        The loss is flat far from its minimum, and capped rows give it other dips.
        """

        def equal(weight: float) -> Coefficients:
            return Coefficients(np.full(len(self.terms), weight), np.zeros(len(self.shares)))

        scores = self.terms.sum(axis=0) if len(self.terms) > 1 else self.terms[0]
        with np.errstate(invalid="ignore"):
            gaps = scores.max(axis=1) - scores[np.arange(len(scores)), self.codes]
        gaps = np.nan_to_num(gaps, posinf=0)
        usual = np.quantile(gaps, 0.9, weights=self.row_weights, method="inverted_cdf")
        scan = map(equal, np.geomspace(*WEIGHT_BOUNDS, 31))
        return [min(scan, key=self._objective), equal(max(4 / max(usual, 4), WEIGHT_BOUNDS[0]))]

    def minimise(self, earlier: Coefficients | None, *, with_intercept: bool) -> Coefficients:
        """`earlier` is the result for similar terms. While that is close, it spares the search."""
        starts = [earlier] if earlier else []
        if not earlier or (abs((point := self.at(earlier)).gradient) > 2 * point.curvature).any():
            starts += self._sample()._starts()
        # A class with no row in the loss would be pushed down without end, so it keeps 0.
        free = (self.shares > 0) & with_intercept
        best = min((self._descend(start, free) for start in starts), key=lambda found: found[0])[1]
        if not with_intercept:
            return best
        point, none = self.at(best), Coefficients(best.weights, 0 * best.intercept)
        is_worse = point.accuracy < self.at(none).accuracy - MAX_ACCURACY_LOST
        if is_worse or self.n_rows < PLENTY_ROWS * free.sum():
            plain = self.minimise(none, with_intercept=False)
            if is_worse or (self.at(plain).loss - point.loss) * self.n_rows < free.sum() - 1:
                return plain
        return best

    def minimise_signed(self, start_weights: Reals) -> Coefficients:
        """Weights of any sign, pulled towards these, and intercepts, pulled towards the logs of
        the classes' shares. It is quickest for terms that are uncorrelated."""
        n, pull = len(self.terms), SIGNED_SHRINKAGE * (1 + (SIGNED_FEW_ROWS / self.n_rows) ** 2)
        pull /= self.n_rows
        start = np.append(start_weights, self.log_shares)
        curvature = self._by_weights(Coefficients(start[:n], start[n:]), False, True).curvature
        units = 1 / np.sqrt(np.append(curvature, self.shares / 4) + pull)

        def objective(steps: Reals) -> tuple[float, Reals]:
            change = steps * units
            point = self._by_weights(Coefficients(*np.split(start + change, [n])), False, False)
            gradient = np.append(point.gradient, point.intercept_gradient) + pull * change
            return point.loss + pull * (change**2).sum() / 2, gradient * units

        steps = _search(objective, np.zeros(len(start)), 1e-3)[1]
        return Coefficients(*np.split(start + steps * units, [n]))

    def mean(self, weighting: Coefficients) -> float:
        return self._by_weights(weighting, False, False).loss

    def minimise_nonnegative(self, start: Coefficients, pull: float, doubt: float) -> Coefficients:
        """Weights of at least 0, pulled towards the start's, and intercepts, pulled towards the
        logs of the classes' shares. A weight must earn `doubt` standard errors of its slope."""
        n, n_classes = len(start.weights), len(self.shares)
        anchor = np.append(start.weights, self.log_shares)
        pulls = np.append(np.full(n, pull), np.ones(n_classes))
        curvature = self.n_rows * self._by_weights(start, False, True).curvature
        units = 1 / np.sqrt(np.append(curvature, self.n_rows * self.shares / 4) + pulls)
        # As if one more row had a label at random. If all rows are told apart, weights would
        # otherwise grow until a single odd row is given a certainty.
        odd_row = -self._by_weights(
            Coefficients(np.zeros(n), self.log_shares), False, False
        ).gradient
        prices = np.append(odd_row + doubt * np.sqrt(curvature), np.zeros(n_classes))

        def objective(steps: Reals) -> tuple[float, Reals]:
            values = steps * units
            point = self._by_weights(Coefficients(values[:n], values[n:]), False, False)
            slopes = pulls * (values - anchor)
            cost = (slopes * (values - anchor) / 2 + prices * values).sum()
            gradient = self.n_rows * np.concatenate([point.gradient, point.intercept_gradient])
            return self.n_rows * point.loss + cost, (gradient + slopes + prices) * units

        lowest = np.append(np.zeros(n), np.full(n_classes, -np.inf))
        steps = _search(objective, np.append(*start) / units, 1e-2, lowest, NONNEGATIVE_STEPS)[1]
        return Coefficients(*np.split(steps * units, [n]))

    def _descend(self, start: Coefficients, free: Mask) -> tuple[float, Coefficients]:
        """Steps are scaled by the curvature at their start, so a long way is gone in stages."""
        for _ in range(MAX_STAGES):
            first = self.at(start)
            reached, start = self._stage(start, first.curvature, free)
            if reached > 0.95 * first.loss:
                break
        return reached, start

    def _stage(
        self, start: Coefficients, curvature: Reals, free: Mask
    ) -> tuple[float, Coefficients]:
        # In these units the loss curves about equally in all directions, and steps of 1 are short.
        curvatures = np.append(curvature, self.shares[free] * min(curvature.sum(), 1))
        units = np.minimum(STEP / np.sqrt(curvatures + SHRINKAGE / self.n_rows), 1)
        n, n_free = len(self.terms), max(free.sum(), 1)

        def unpack(steps: Reals) -> Coefficients:
            values, intercept = steps * units, np.zeros(len(free))
            intercept[free] = values[n:] - values[n:].sum() / n_free
            return Coefficients(np.exp(values[:n].clip(*np.log(WEIGHT_BOUNDS))), intercept)

        def objective(steps: Reals) -> tuple[float, Reals]:
            values, point = steps * units, self.at(unpack(steps))
            by_class = point.intercept_gradient[free]
            gradient = np.append(point.gradient, by_class - by_class.sum() / n_free)
            cost, slope = self._penalty(values[:n], values[n:])
            return (point.loss + cost) / STEP**2, (gradient + slope) * units / STEP**2

        first = np.append(np.log(start.weights), start.intercept[free]) / units
        reached, steps = _search(objective, first, 5e-3)
        return reached * STEP**2, unpack(steps)


def _search(
    objective: Callable[[Reals], tuple[float, Reals]],
    start: Reals,
    tolerance: float,
    lowest: Reals | None = None,
    n_steps: int = 200,
) -> tuple[float, Reals]:
    is_small = lowest is None and len(start) <= MAX_BFGS_SIZE
    with contextlib.nullcontext() if is_small else one_blas_thread():
        result = scipy.optimize.minimize(
            objective,
            start,
            jac=True,
            method="BFGS" if is_small else "L-BFGS-B",
            bounds=None if lowest is None else scipy.optimize.Bounds(lowest),
            options={"gtol": tolerance, "maxiter": n_steps},
        )
    return result.fun, result.x
