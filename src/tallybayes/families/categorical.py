"""Features with K levels: P(level) = (count + alpha) / (total + K alpha)."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ..arrays import Positions, Reals
from ..counts.sums import LevelCounts
from ..encoders.levels import Levels
from ..encoders.numbers import EqualWidths, LevelCodes
from ..encoders.values import ByValue
from ..inputs.base import Names, describe_column
from ..kernels.leave_one_out.left_out_counts import LeftOutLevels
from ..kernels.scoring.terms import LikelihoodKernel
from .base import Family, log_probabilities, per_column, trusted_count
from .likelihoods import Lookup


def lookup_of_shares(
    counts: LevelCounts, alpha: Reals, skipped: Positions, n_threads: int | None, with_zeros: bool
) -> Lookup:
    """`alpha` has an entry per slot, and the `skipped` slots add nothing to any score."""
    levels = counts.encoder
    totals = levels.sum_by_column(counts.sums) + levels.sum_by_column(alpha)
    n_levels = np.maximum(levels.widths, 1)
    tables = log_probabilities(
        counts.sums, alpha, totals, levels.offsets, n_levels, n_threads, with_zeros=with_zeros
    )
    for table in tables:
        if table is not None:
            table[skipped] = 0
    return Lookup(levels, counts.n_classes, *tables)


def left_out_shares(
    counts: LevelCounts,
    likelihood: Lookup,
    alpha: Reals,
    weights: Reals | None,
    *,
    slot_weights: Reals | None = None,
    kept: Reals | None = None,
) -> LikelihoodKernel:
    totals, masses = map(counts.encoder.sum_by_column, (counts.sums, alpha))
    arrays = counts.sums, totals, alpha, masses, slot_weights, kept
    # Smoothing brings in amounts of any size, which even a light row's count could have absorbed.
    trusted = trusted_count(weights) if kept is None else 0.0
    return LeftOutLevels(likelihood.kernel, likelihood.zero_kernel, *arrays, trusted)


@dataclass(frozen=True, eq=False)
class LevelFamily(Family):
    counts_type = LevelCounts
    # Whether a level that no row has is unknown, and skipped, or has just its pseudo-count.
    knows_seen_levels_only: ClassVar[bool] = False

    def check_scorable(self, counts: LevelCounts, names: Names) -> None:
        widths = counts.encoder.widths
        if self.alpha.ndim and (wrong := widths != len(self.alpha)).any():
            raise ValueError(
                f"alpha has a concentration for each of {len(self.alpha)} levels, but "
                f"{describe_column(names, counts.encoder.columns[wrong][0])} has "
                f"{widths[wrong][0]}. Give one concentration per level, or a single one."
            )

    def _slot_alphas(self, levels: Levels) -> Reals:
        alpha = np.zeros(levels.n_slots)
        if self.alpha.ndim:
            slots = levels.without_declared_order().ordered_slots()
            alpha[slots] = np.tile(self.alpha, len(levels.columns))
        else:
            alpha[:] = self.alpha
            alpha[levels.spare_slots()] = 0
        return alpha

    def likelihood(self, counts: LevelCounts, n_threads: int | None, full: Any = None) -> Lookup:
        skipped = counts.encoder.spare_slots()
        if self.knows_seen_levels_only and full is not None:
            skipped = np.flatnonzero(~counts.sums.any(axis=0))
        alpha = self._slot_alphas(counts.encoder)
        return lookup_of_shares(counts, alpha, skipped, n_threads, self.has_zero_factors)

    def left_out(
        self, counts: LevelCounts, likelihood: Lookup, weights: Reals | None
    ) -> LikelihoodKernel:
        alpha = self._slot_alphas(counts.encoder)
        seen = counts.sums.sum(axis=0) if self.knows_seen_levels_only else None
        return left_out_shares(counts, likelihood, alpha, weights, slot_weights=seen)

    def joint_table(
        self, counts: LevelCounts, class_shares: Reals | None
    ) -> tuple[Reals, Positions]:
        if class_shares is None:
            return counts.sums, counts.encoder.offsets
        return self.likelihood(counts, 1).joint(class_shares)


@dataclass(frozen=True, eq=False)
class Categorical(LevelFamily):
    """The levels are the values seen."""

    kind = "categorical"
    suits_times = True
    knows_seen_levels_only = True

    refuses_numbers_as_text: bool = False

    @classmethod
    def in_mixed_table(cls, alpha: Reals, n_columns: int) -> Self:
        return cls(alpha, refuses_numbers_as_text=True)

    def encoder(self, columns: Positions) -> ByValue:
        return ByValue(columns, self.refuses_numbers_as_text)


@dataclass(frozen=True, eq=False)
class Coded(LevelFamily):
    """The levels are numbered from 0: by the user, or by cutting a range into `n_levels`."""

    kind = "codes"

    min_categories: Positions | None
    n_levels: int | None
    ends: Reals

    def encoder(self, columns: Positions) -> Levels:
        if self.n_levels:
            return EqualWidths(columns, self.n_levels, self.ends)
        fewest = np.full(len(columns), len(self.alpha) if self.alpha.ndim else 0)
        if self.min_categories is not None:
            fewest = np.maximum(fewest, per_column(self.min_categories, columns))
        return LevelCodes(columns, fewest)
