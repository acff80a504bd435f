"""Fit the one weight of a plain classifier's log probabilities, and an offset for each class."""

import numpy as np

from ...arrays import Codes, Mask, Reals
from ...inputs.sampling import new_generator
from ..loss import Coefficients, LogLoss, Penalty

# Gaussians of raw pixels need the low end, and normalised complement slopes the high end.
LEAST_WEIGHT, MOST_WEIGHT = 1e-9, 1e6
# A first guess is the best of so many weights between those, on about so many scores.
N_GUESSES, GUESS_CELLS = 22, 2**14
# The pull towards no calibration, in rows. Offsets must be free to make up for a tempered prior.
SLIGHT_PULL = 0.01
# The pull of an earlier fit on the log of the weight and on each offset, in rows.
EARLIER_PULL = 8.0
# A few rows are often separable by luck, so each factor e of sharpening must gain a nat, and one
# more for each time that the rows go into this number.
FEW_ROWS = 400
# With fewer rows a class, offsets must gain more than chance would: a nat each.
PLENTY_ROWS = 50
# Offsets are dropped if they cost more accuracy than this.
MOST_ACCURACY_LOST = 0.02
# No row counts for more than this share of a nat in the mean loss, or than a probability lost to
# rounding does. One outlier would otherwise flatten all the probabilities.
MOST_SHARE, LEAST_CAP = 0.02, 36.0
# A search starts again if it has changed the log of the weight by the first, as the weight's cost
# is only matched at the start. Under 1 the cost is slight, and the second will do.
SHORT_STEP, LONG_STEP = 0.05, 0.4
N_SEARCHES, N_STEPS = 12, 50
# How near to its least a search brings the mean loss.
PRECISION = 1e-6
# The least share of rows that are taken to be in doubt.
LEAST_DOUBT = 0.01


def neutral(n_classes: int) -> Coefficients:
    return Coefficients(np.ones(1), np.zeros(n_classes))


class TemperedLoss(LogLoss):
    def __init__(self, scores: Reals, codes: Codes, weights: Reals, n_threads: int | None) -> None:
        """`scores` are log probabilities. The weights count independent rows, and not all are 0."""
        self.n_rows, self.n_classes = float(weights.sum()), scores.shape[1]
        cap = max(LEAST_CAP, MOST_SHARE * self.n_rows)
        super().__init__(scores[None], codes, weights, n_threads, cap)
        self.is_shown = np.bincount(codes, weights, self.n_classes) > 0

    def fitted(self, near: Coefficients | None, *, with_offsets: bool) -> Coefficients:
        """`near` is the result for similar scores. While that is close, it spares the guessing."""
        starts = [near] if near else []
        if not (near and self._is_close(near)):
            starts += self._guesses()
        # A class with no row in the loss would be pushed down without end, so it keeps 0.
        is_free = self.is_shown & with_offsets
        found = [self._descend(start, is_free) for start in starts]
        best = min(found, key=self._objective) if len(found) > 1 else found[0]
        if not with_offsets:
            return best
        point, without = self.at(best), best._replace(intercepts=np.zeros(self.n_classes))
        is_worse = point.n_right < self.at(without).n_right - MOST_ACCURACY_LOST * self.n_rows
        if is_worse or self.n_rows < PLENTY_ROWS * is_free.sum():
            plain = self.fitted(without, with_offsets=False)
            if is_worse or self.at(plain).loss - point.loss < is_free.sum() - 1:
                return plain
        return best

    def renewed(self, earlier: Coefficients, is_free: Mask) -> Coefficients:
        """As far from the earlier ones as the rows insist. Only the free offsets change."""
        starts = [earlier, *self._guesses()]
        found = [self._descend(start, is_free, earlier) for start in starts]
        return min(found, key=lambda coefficients: self._objective(coefficients, earlier))

    def _is_close(self, start: Coefficients) -> bool:
        point = self.at(start, with_curvature=True)
        return abs(point.gradient.weights[0]) <= 2 * start.weights[0] * point.curvature[0]

    def _scale(self, start: Coefficients) -> Reals:
        """The curvature to search with. That of the offsets is taken to be as if all rows were in
        doubt, so where few are, the weight's is raised to match."""
        curvature = self.at(start, with_curvature=True).curvature
        return curvature / np.clip(4 * curvature * start.weights**2 / self.n_rows, LEAST_DOUBT, 1)

    def _guesses(self) -> list[Coefficients]:
        """The best of many weights, and one at which only outliers reach the cap.

        The loss is flat far from its minimum, and capped rows give it other dips.
        """
        step = self.evidence.size // GUESS_CELLS
        rows = np.flatnonzero(self.row_weights)
        if step > 1:
            rows = new_generator().choice(rows, len(rows) // step + 1, replace=False)
        scores, codes, weights = self.evidence[0, rows], self.codes[rows], self.row_weights[rows]
        few = TemperedLoss(scores, codes, weights * (self.n_rows / weights.sum()), 1)
        gaps = scores.max(axis=1) - scores[np.arange(len(rows)), codes]
        usual = np.quantile(gaps, 0.9, weights=weights, method="inverted_cdf")
        tried = np.append(np.geomspace(LEAST_WEIGHT, MOST_WEIGHT, N_GUESSES), 4 / max(usual, 4))
        zeros = np.zeros(self.n_classes)
        *scan, safe = (Coefficients(own, zeros) for own in tried.clip(LEAST_WEIGHT)[:, None])
        return [min(scan, key=few._objective), safe]

    def _cost(self, weight: float, earlier: Coefficients | None) -> tuple[float, float, float]:
        """What a weight must gain to be worth having, its slope by the log, and a bend to match."""
        if earlier:
            change = np.log(weight / earlier.weights[0])
            length = np.hypot(change, 1)
            return EARLIER_PULL * (length - 1), EARLIER_PULL * change / length, EARLIER_PULL
        log, price = np.log(weight), 1 + FEW_ROWS / self.n_rows
        if log < 0:
            return SLIGHT_PULL * log**2 / 2, SLIGHT_PULL * log, SLIGHT_PULL * (1 - log)
        length = np.hypot(log, 1)
        return price * (length - 1), price * log / length, price

    def _objective(self, coefficients: Coefficients, earlier: Coefficients | None = None) -> float:
        return self.at(coefficients).loss + self._cost(coefficients.weights[0], earlier)[0]

    def _descend(
        self, start: Coefficients, is_free: Mask, earlier: Coefficients | None = None
    ) -> Coefficients:
        """Each search has the parabola that touches the weight's cost at its start."""
        centre = (earlier or neutral(self.n_classes)).intercepts
        pulls = np.where(is_free, EARLIER_PULL if earlier else SLIGHT_PULL, np.inf)
        tolerance = np.sqrt(2 * PRECISION * self.n_rows)
        for _ in range(N_SEARCHES):
            weight = start.weights
            _, slope, bend = self._cost(weight[0], earlier)
            around = Coefficients(weight, centre), Coefficients(bend / weight**2, pulls)
            floor = np.maximum(weight / 100, LEAST_WEIGHT)
            penalty = Penalty(*around, slope / weight)
            found = self.minimise(start, penalty, floor, N_STEPS, self._scale(start), tolerance)
            step = abs(np.log(found.weights[0] / weight[0]))
            # The cost changes its form at 1.
            was_flat, is_flat = (not earlier and own[0] < 1 for own in (weight, found.weights))
            start = found._replace(weights=found.weights.clip(max=1 if was_flat else MOST_WEIGHT))
            if was_flat == is_flat and step < (LONG_STEP if is_flat else SHORT_STEP):
                break
        change = start.intercepts - centre
        # The other classes can lose to these only by luck.
        change[is_free] -= change[is_free].sum() / max(int(is_free.sum()), 1)
        return Coefficients(start.weights, centre + change)
