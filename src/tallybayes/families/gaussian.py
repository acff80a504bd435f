"""Real features."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..inputs.base import describe_column
from ..kernels.curves import fill_curves, fill_gaussian_table, spreads
from ..kernels.decoding import Decoder
from ..kernels.held_out_moments import HeldOutMoments, HeldOutSmoothedMoments
from ..kernels.likelihood import GaussianTerm, Term, new_table
from ..kernels.moments import PLANES, MomentCounter, merge_moments
from ..threads import map_ranges
from . import base
from .base import MAX_VALUE, CellScores, Family, Survey, Terms
from .settings import Settings

WEIGHT, MEAN, RESIDUE, SQUARES, LOW, HIGH, NEXT_LOW, NEXT_HIGH = PLANES
DECODER = Decoder(MAX_VALUE, signed_values=True, whole_values=False, gaps_allowed=True)
# The variance of a column of smaller values may underflow.
MIN_SCALE = 1e-120
# Arithmetic that should give 0 leaves noise. Values near 0 are taken for that if they are under
# MAX_NOISE, and dwarfed: a class's by its column's deviation, a whole column's by the largest.
MAX_NOISE, CLASS_NOISE, COLUMN_NOISE = 1e-4, 1e-4, 1e-11


class Curves(NamedTuple):
    """Each class's bell curve in each column. A variance of 0 marks an ignored column."""

    means: Reals
    variances: Reals
    # Per column: the variance of a class that shows no spread, and the size of rounding noise.
    stand_ins: Reals
    noise: Reals
    epsilon: float


def _noise(low: Reals, high: Reals, deviations: Reals) -> Reals:
    """The size under which each column's values are what rounding left of 0."""
    whole = min(MAX_NOISE, COLUMN_NOISE * deviations.max())
    is_all_noise = (high >= 0) & (np.maximum(high, -low) < whole)
    return np.where(is_all_noise, whole, np.minimum(MAX_NOISE, CLASS_NOISE * deviations)) * (
        low <= 0
    )


class Gaussian(Family):
    kind = "gaussian"
    # A variance of fewer than four values is so often tiny that its log loss has no mean.
    min_class_rows = 5

    def __init__(self, columns: Positions, moments: Reals) -> None:
        self.columns, self.n_classes, self.moments = columns, len(moments), moments
        self.full_fit: Gaussian | None = None

    @classmethod
    def empty(cls, columns: Positions, n_classes: int, n_planes: int = HIGH + 1) -> Self:
        base.require_size(n_classes, len(columns), "columns")
        moments = np.zeros((n_classes, n_planes, len(columns)))
        moments[:, LOW::2], moments[:, HIGH::2] = np.inf, -np.inf
        return cls(columns, moments)

    @classmethod
    def start(
        cls, columns: Positions, n_classes: int, settings: Settings, survey: Survey, earlier: Any
    ) -> Self:
        return cls.empty(columns, n_classes, (NEXT_HIGH if settings.for_held_out else HIGH) + 1)

    def blank(self, n_classes: int, other: Self | None = None) -> Self:
        return self.empty(base.united_columns(self, other), n_classes, self.moments.shape[1])

    def add(self, other: Self, classes: Positions) -> None:
        moments = other.moments
        if (places := base.places_of(other, self)) is not None:
            moments = self.blank(other.n_classes).moments
            moments[:, :, places] = other.moments
        merge_moments(self.moments, moments, classes)

    def select(self, keep: Mask) -> Self:
        return type(self)(self.columns[keep], self.moments.compress(keep, axis=2))

    @property
    def n_cells(self) -> int:
        return self.moments.size

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {}, {"moments": self.moments[:, : HIGH + 1]}

    @classmethod
    def restore(
        cls,
        columns: Positions,
        class_count: Reals,
        facts: Mapping[str, Any],
        arrays: Mapping[str, np.ndarray],
    ) -> Self:
        moments = base.restored_array(arrays, "moments", (len(class_count), HIGH + 1, len(columns)))
        weight, mean, residue, squares, low, high = moments.transpose(1, 0, 2)
        base.require_within(weight, class_count)
        with np.errstate(all="ignore"):
            size = np.maximum(np.abs(low), np.abs(high))
            slack = 1e-6 * size + 1e-300
            in_range = (low - slack <= mean) & (mean <= high + slack) & (np.abs(residue) <= slack)
            is_empty = (low > high) & (mean == 0) & (residue == 0) & (squares == 0)
            is_spread = (squares >= 0) & (squares <= weight * (high - low + slack) ** 2 + 1e-300)
        # Rounding can leave the zeros of a sparse column with a range but no weight.
        base.require(
            (
                (weight >= 0)
                & ((in_range & is_spread & (size <= MAX_VALUE)) | ((weight == 0) & is_empty))
            ).all(),
            "the means, variances and ranges contradict each other",
        )
        return cls(columns, moments)

    def counter(self, settings: Settings) -> MomentCounter:
        return MomentCounter(DECODER, self.moments)

    def settled(self, settings: Settings) -> Self:
        if settings.for_held_out:
            return self
        return type(self)(self.columns, np.ascontiguousarray(self.moments[:, : HIGH + 1]))

    def observed(self) -> Mask:
        return self.moments[:, WEIGHT].max(axis=0) > 0

    def objection(self, value: float, settings: Settings) -> tuple[str, str]:
        return f"Input X contains a value too large, past {MAX_VALUE:g}", "Rescale the column."

    def extent(self) -> tuple[Reals, Reals]:
        return self.moments[:, LOW].min(axis=0), self.moments[:, HIGH].max(axis=0)

    def check_scorable(self, settings: Settings, names: tuple[str, ...] | None) -> None:
        low, high = self.extent()
        if (tiny := (low > -MIN_SCALE) & (low < high) & (high < MIN_SCALE)).any():
            raise ValueError(
                f"All values of {describe_column(names, self.columns[tiny][0])} are smaller than "
                f"{MIN_SCALE:g}, too small for float64 to hold their variance. Rescale the column."
            )

    def _overall(self) -> Reals:
        """The moments of all classes together."""
        if self.n_classes == 1:
            return self.moments[0]
        overall = self.moments[:1].copy()
        merge_moments(overall, self.moments[1:], np.zeros(self.n_classes - 1, dtype=np.intp))
        return overall[0]

    def curves(self, settings: Settings, n_threads: int | None = 1) -> Curves:
        overall = self._overall()
        variances = spreads(overall)
        epsilon = (settings.var_smoothing or 0) * float(variances.max())
        stand_ins = np.full(len(self.columns), np.nan)
        if epsilon:
            noise = np.zeros(len(self.columns))
        elif self.full_fit is None:
            noise = _noise(overall[LOW], overall[HIGH], np.sqrt(variances))
        else:
            stand_ins, noise = self.full_fit.curves(settings)[2:4]
        planes = np.empty((2, self.n_classes, len(self.columns)))
        map_ranges(
            lambda start, stop: fill_curves(
                self.moments, overall, noise, epsilon, stand_ins, planes, start, stop
            ),
            len(self.columns),
            self.n_classes,
            n_threads,
        )
        return Curves(planes[0], planes[1], stand_ins, noise, epsilon)

    def _terms(self, curves: Curves, listed: Mask, n_threads: int | None) -> Terms:
        table, always = new_table(3 * len(self.columns), self.n_classes), listed.view(np.uint8)
        sums = map_ranges(
            lambda start, stop: fill_gaussian_table(
                curves.means, curves.variances, always, table, start, stop
            ),
            len(self.columns),
            3 * self.n_classes,
            n_threads,
        )
        log_heights, at_zero = np.sum(sums, axis=0)
        return Terms(GaussianTerm(DECODER, table, log_heights, at_zero, always), table)

    def terms(self, settings: Settings, n_threads: int | None) -> Terms:
        return self._terms(
            self.curves(settings, n_threads), np.zeros(len(self.columns), dtype=bool), n_threads
        )

    def cell_scores(self, terms: Terms, row: Reals, settings: Settings) -> CellScores:
        n, rows = len(row), terms.table
        centres, curvatures = rows[: 2 * n : 2], rows[1 : 2 * n : 2]
        log_heights = rows[2 * n : 3 * n]
        distances = row[:, None] - centres
        with np.errstate(over="ignore"):
            return CellScores(log_heights + distances * curvatures * distances, None, np.isnan(row))

    def borrow_from(self, full: Self) -> None:
        self.full_fit = full

    def held_out_term(
        self, settings: Settings, weights: Reals | None, n_threads: int | None
    ) -> Term:
        curves, overall = self.curves(settings, n_threads), self._overall()
        ignored = curves.variances[0] == 0
        # A refit would ignore a column that shows no spread without its smallest or largest value.
        lone_values = np.full((len(self.columns), 2), np.nan)
        for side, (end, runner_up) in enumerate(((LOW, NEXT_LOW), (HIGH, NEXT_HIGH))):
            without = overall.copy()
            without[end] = overall[runner_up]
            is_lone = (spreads(without) == 0) & (spreads(overall) > 0) | np.isinf(
                overall[runner_up]
            )
            np.copyto(lone_values[:, side], overall[end], where=is_lone & ~ignored)
        borrowed = ((self.moments[:, WEIGHT] == 0) & ~ignored).T.copy()
        listed = borrowed.any(axis=1) | (lone_values == 0).any(axis=1) | (curves.epsilon > 0)
        arguments = (
            self._terms(curves, listed, n_threads).finite,
            np.concatenate([self.moments, overall[None]]),
            curves.stand_ins,
            curves.noise,
            lone_values,
            borrowed,
            weights is not None,
        )
        if settings.var_smoothing and curves.epsilon:
            return HeldOutSmoothedMoments(settings.var_smoothing, spreads(overall), *arguments)
        return HeldOutMoments(*arguments)
