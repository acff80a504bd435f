"""Real features."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..inputs.base import describe_column
from ..kernels.decoding import Decoder
from ..kernels.held_out import HeldOutMoments
from ..kernels.likelihood import GaussianTerm, Term, new_table
from ..kernels.moments import PLANES, MomentCounter, merge_moments
from ..kernels.tables import fill_gaussian_table, spreads
from ..threads import map_ranges
from . import base
from .base import MAX_VALUE, Family, Survey, Terms
from .settings import Settings

WEIGHT, MEAN, RESIDUE, SQUARES, LOW, HIGH, NEXT_LOW, NEXT_HIGH = PLANES
DECODER = Decoder(MAX_VALUE, signed_values=True, whole_values=False, gaps_allowed=True)
# The variance of a column of smaller values may underflow.
MIN_SCALE = 1e-120
# A sparse row's zeros are scored in advance and undone where it stores a value. Past this many
# standard deviations from a mean, undoing would lose digits.
FAR_FROM_ZERO = 100


class Curves(NamedTuple):
    """Each class's bell curve in each column. A variance of 0 marks an ignored column."""

    means: Reals
    variances: Reals
    # The variance that a class gets if it shows no spread.
    stand_ins: Reals
    epsilon: float


class Gaussian(Family):
    kind = "gaussian"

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
        return self.moments[:, WEIGHT].any(axis=0)

    def objection(self, value: float, settings: Settings) -> tuple[str, str]:
        return f"Input X contains a value too large, past {MAX_VALUE:g}", "Rescale the column."

    def extent(self) -> tuple[Reals, Reals]:
        return self.moments[:, LOW].min(axis=0), self.moments[:, HIGH].max(axis=0)

    def check_scorable(self, settings: Settings, names: tuple[str, ...] | None) -> None:
        low, high = self.extent()
        if (tiny := (-MIN_SCALE < low) & (low < high) & (high < MIN_SCALE)).any():
            raise ValueError(
                f"All values of {describe_column(names, self.columns[tiny][0])} are smaller than "
                f"{MIN_SCALE:g}, too small for float64 to hold their variance. Rescale the column."
            )

    def _overall(self) -> Reals:
        """The moments of all classes together."""
        overall = self.blank(1).moments
        merge_moments(overall, self.moments, np.zeros(self.n_classes, dtype=np.intp))
        return overall

    def curves(self, settings: Settings) -> Curves:
        overall, weights = self._overall(), self.moments[:, WEIGHT]
        variances, total_variance = spreads(self.moments), spreads(overall)[0]
        epsilon = (settings.var_smoothing or 0.0) * total_variance.max()
        if self.full_fit is not None:
            stand_ins, epsilon = self.full_fit.curves(settings)[2:]
        elif epsilon > 0:
            stand_ins = np.full(weights.shape, epsilon)
        else:
            pooled = np.einsum("cj,cj->j", variances, weights) / np.maximum(
                overall[0, WEIGHT], 1e-300
            )
            stand_ins = np.where(pooled > 0, pooled, total_variance) / (weights + 1)
        variances = np.where(variances > 0, variances + epsilon, stand_ins)
        means = self.moments[:, MEAN].copy()
        if not weights.all():
            np.copyto(means, overall[:, MEAN], where=weights == 0)
            np.copyto(variances, total_variance + epsilon, where=weights == 0)
        variances[:, (total_variance + epsilon == 0) | (overall[0, WEIGHT] == 0)] = 0
        return Curves(means, variances, stand_ins, float(epsilon))

    def _terms(self, curves: Curves, also_listed: Mask | bool, n_threads: int | None) -> Terms:
        means, variances = curves[:2]
        is_far = (means**2 > FAR_FROM_ZERO**2 * variances).any(axis=0) & (variances[0] > 0)
        always = (is_far | also_listed).view(np.uint8)
        table = new_table(3 * len(self.columns), self.n_classes)
        sums = map_ranges(
            lambda start, stop: fill_gaussian_table(means, variances, always, table, start, stop),
            len(self.columns),
            3 * self.n_classes,
            n_threads,
        )
        return Terms(GaussianTerm(DECODER, table, sum(sums), always), table)

    def terms(self, settings: Settings, n_threads: int | None) -> Terms:
        return self._terms(self.curves(settings), False, n_threads)

    def cell_scores(self, table: Reals, row: Reals, settings: Settings) -> tuple[Reals, Mask]:
        rows = table[: 3 * len(row), : self.n_classes].reshape(len(row), 3, -1)
        centres, curvatures, log_heights = rows.transpose(1, 0, 2)
        distances = row[:, None] - centres
        with np.errstate(over="ignore"):
            return log_heights + distances * curvatures * distances, np.isnan(row)

    def borrow_from(self, full: Self) -> None:
        self.full_fit = full

    def held_out_term(
        self, settings: Settings, weights: Reals | None, n_threads: int | None
    ) -> Term:
        curves, overall = self.curves(settings), self._overall()
        # Where the others show no spread without a column's smallest or largest value, a refit
        # would ignore that column.
        without = np.ones((2, HIGH + 1, len(self.columns)))
        without[:, LOW], without[:, HIGH] = (
            overall[0, [NEXT_LOW, LOW]],
            overall[0, [HIGH, NEXT_HIGH]],
        )
        ignored = curves.variances[0] == 0
        is_lone = (spreads(without) == 0) & (spreads(overall) > 0) | (
            overall[:, NEXT_LOW] == np.inf
        )
        lone_values = np.where(is_lone & ~ignored, overall[0, [LOW, HIGH]], np.nan).T.copy()
        borrowed = ((self.moments[:, WEIGHT] == 0) & ~ignored).T.copy()
        listed = borrowed.any(axis=1) | (lone_values == 0).any(axis=1)
        return HeldOutMoments(
            self._terms(curves, listed, n_threads).finite,
            np.concatenate([self.moments, overall]),
            np.concatenate([curves.stand_ins, curves.stand_ins[:1]]) * ~ignored,
            curves.epsilon,
            lone_values,
            borrowed,
        )
