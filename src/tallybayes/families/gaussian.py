"""Real features: a bell curve per class, with its mean and maximum-likelihood variance."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.special

from ..arrays import Mask, Positions, Reals
from ..counts.moments import HIGH, LOW, NEXT_HIGH, NEXT_LOW, SQUARES, WEIGHT, Moments
from ..encoders.base import REALS, Encoder
from ..encoders.numbers_or_times import NumbersOrTimes
from ..inputs.base import Names, describe_column
from ..kernels.leave_one_out.left_out_moments import LeftOutMoments, LeftOutSmoothedMoments
from ..kernels.likelihoods.curves import fill_curves, spreads
from ..kernels.scoring.terms import LikelihoodKernel
from ..threads.plan import map_ranges
from .base import Family, cut_distributions
from .likelihoods import Observed, Quadratic

# The variance of a column of smaller values may underflow.
MIN_SCALE = 1e-120
# Arithmetic that should give 0 leaves noise. Only values under this are taken for that.
MAX_NOISE = 1e-4
# A class's values are noise if they are also under this share of their column's deviation.
CLASS_NOISE = 1e-4
# A whole column's are if they are under this share of the largest deviation of any column.
COLUMN_NOISE = 1e-11

# Only an outlier leaves its class under this share of a variance.
OUTLIER_FALL = 0.02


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
    by_class = np.minimum(MAX_NOISE, CLASS_NOISE * deviations)
    return np.where(low <= 0, np.where(is_all_noise, whole, by_class), 0)


def _lone_values(overall: Reals, is_used: Mask) -> Reals:
    """Columns by 2: the smallest and the largest value, if a refit without it would ignore the
    column for showing no spread, and else NaN."""
    lone_values = np.full((len(is_used), 2), np.nan)
    for side, (end, runner_up) in enumerate(((LOW, NEXT_LOW), (HIGH, NEXT_HIGH))):
        without = overall.copy()
        without[end] = overall[runner_up]
        loses_spread = (spreads(without) == 0) & (spreads(overall) > 0)
        is_lone = loses_spread | np.isinf(without[end])
        np.copyto(lone_values[:, side], overall[end], where=is_lone & is_used)
    return lone_values


@dataclass(frozen=True, eq=False)
class Gaussian(Family):
    """Its alpha is not used."""

    kind = "gaussian"
    suits_times = True
    # A variance of fewer than four values is so often tiny that its log loss has no mean.
    min_class_rows = 5

    var_smoothing: float | None = None
    reads_times: bool = False

    @classmethod
    def in_mixed_table(cls, alpha: Reals, n_columns: int) -> Self:
        return cls(alpha, reads_times=True)

    def encoder(self, columns: Positions) -> Encoder:
        return (NumbersOrTimes if self.reads_times else Encoder)(columns, REALS)

    def new_counts(self, encoder: Any, n_classes: int, for_left_out: bool = False) -> Moments:
        return Moments(encoder, n_classes, has_runners_up=for_left_out)

    def check_scorable(self, counts: Moments, names: Names) -> None:
        counts = counts.settled()
        low, high = counts.statistics[:, LOW].min(axis=0), counts.statistics[:, HIGH].max(axis=0)
        if (tiny := (low > -MIN_SCALE) & (low < high) & (high < MIN_SCALE)).any():
            raise ValueError(
                f"All values of {describe_column(names, counts.encoder.columns[tiny][0])} are "
                f"smaller than {MIN_SCALE:g}, too small for float64 to hold their variance. "
                "Rescale the column."
            )

    def curves(self, counts: Moments, n_threads: int | None = 1, full: Any = None) -> Curves:
        counts = counts.settled()
        overall, n_columns = counts.overall(), counts.encoder.n_slots
        variances = spreads(overall)
        epsilon = (self.var_smoothing or 0) * float(variances.max())
        stand_ins, noise = np.full(n_columns, np.nan), np.zeros(n_columns)
        if not epsilon and full is None:
            noise = _noise(overall[LOW], overall[HIGH], np.sqrt(variances))
        elif not epsilon:
            lent = self.curves(full)
            stand_ins, noise = lent.stand_ins, lent.noise
        out = np.empty((2, counts.n_classes, n_columns))
        map_ranges(
            lambda *tile: fill_curves(
                counts.statistics, overall, noise, epsilon, stand_ins, out, *tile
            ),
            n_columns,
            counts.n_classes,
            n_threads,
        )
        return Curves(out[0], out[1], stand_ins, noise, epsilon)

    def likelihood(self, counts: Moments, n_threads: int | None, full: Any = None) -> Quadratic:
        curves = self.curves(counts, n_threads, full)
        return Quadratic(counts.encoder, curves.means, curves.variances, n_threads)

    def observed(self, counts: Moments) -> Observed:
        counts = counts.settled()
        return Observed(counts.statistics[:, WEIGHT], counts.statistics[:, SQUARES])

    def joint_table(self, counts: Moments, class_shares: Reals | None) -> tuple[Reals, Positions]:
        curves = self.curves(counts)
        means, is_used = curves.means, curves.variances > 0
        deviations = np.where(is_used, np.sqrt(curves.variances), 1)
        weights = counts.statistics[:, WEIGHT] if class_shares is None else class_shares[:, None]
        return cut_distributions(
            means,
            deviations,
            np.where(is_used, weights, 0),
            lambda edges: scipy.special.ndtr((edges - means) / deviations),
        )

    def outlier_shifts(self, counts: Any, rest: Any) -> Reals:
        before, after = self.curves(counts).variances, self.curves(rest, 1, counts).variances
        has_fallen = (after > 0) & (after < OUTLIER_FALL * before)
        falls = np.divide(after, before, out=np.ones(after.shape), where=has_fallen)
        return np.sum(-np.log(falls) / 2, axis=1)

    def left_out(
        self, counts: Moments, likelihood: Quadratic, weights: Reals | None
    ) -> LikelihoodKernel:
        curves, overall = self.curves(counts), counts.overall()
        is_used = curves.stand_ins > 0
        borrowed = ((counts.statistics[:, WEIGHT] == 0) & is_used).T.copy()
        smoothing = self.var_smoothing if curves.epsilon else None
        if smoothing:
            # No column is ignored, and a row changes the variances of all.
            lone_values = np.full((len(is_used), 2), np.nan)
            listed = np.ones(len(is_used), dtype=bool)
        else:
            lone_values = _lone_values(overall, is_used)
            listed = borrowed.any(axis=1) | (lone_values == 0).any(axis=1)
        arguments = (
            Quadratic(counts.encoder, curves.means, curves.variances, 1, listed).kernel,
            np.concatenate([counts.statistics, overall[None]]),
            curves.stand_ins,
            curves.noise,
            lone_values,
            borrowed,
            weights is not None,
            curves.epsilon,
        )
        if smoothing:
            return LeftOutSmoothedMoments(smoothing, spreads(overall), *arguments)
        return LeftOutMoments(*arguments)
