"""Binary features: P(1) = (ones + alpha) / (ones + zeros + 2 alpha)."""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Positions, Reals
from ..counts.bits import BitCounts
from ..encoders.threshold import Threshold
from ..kernels.leave_one_out.left_out_counts import LeftOutBits
from ..kernels.likelihoods.log_tables import fill_bit_table
from ..kernels.scoring.terms import LikelihoodKernel, new_table
from ..threads.plan import map_ranges
from .base import Family, per_column, trusted_count
from .likelihoods import LinearInBits, Observed, table_from

# Whole numbers under this are exact in float64.
EXACT_WHOLES = 2**53


class SmoothedBits(NamedTuple):
    """What the kernels take: the arrays of `BitCounts`, and each column's pseudo-counts."""

    totals: Reals
    ones: Reals
    marked: Reals
    for_ones: Reals
    for_zeros: Reals


@dataclass(frozen=True, eq=False)
class Bernoulli(Family):
    kind = "bernoulli"
    counts_type = BitCounts

    # A Beta prior gives the zeros a pseudo-count of their own.
    alpha_for_zeros: float | None = None
    binarize: float | None = None

    def encoder(self, columns: Positions) -> Threshold:
        return Threshold(columns, self.binarize)

    @property
    def has_zero_factors(self) -> bool:
        return not self.alpha.all() or self.alpha_for_zeros == 0

    def _smoothed(self, counts: BitCounts) -> SmoothedBits:
        for_ones = for_zeros = per_column(self.alpha, counts.encoder.columns)
        if self.alpha_for_zeros is not None:
            for_zeros = np.full_like(for_ones, self.alpha_for_zeros)
        return SmoothedBits(counts.totals, counts.ones, counts.marked, for_ones, for_zeros)

    def likelihood(
        self, counts: BitCounts, n_threads: int | None, full: None = None
    ) -> LinearInBits:
        smoothed, n_columns = self._smoothed(counts), counts.encoder.n_slots
        table, zero_table = new_table(n_columns, counts.n_classes), None
        sums = map_ranges(
            lambda *tile: fill_bit_table(*smoothed, table, *tile),
            n_columns,
            counts.n_classes,
            n_threads,
        )
        if self.has_zero_factors:
            has_no_ones = counts.ones + smoothed.for_ones == 0
            has_no_zeros = counts.weight_of_zeros() + smoothed.for_zeros == 0
            zero_table = table_from(np.subtract(has_no_ones, has_no_zeros, dtype=np.float64).T)
        return LinearInBits(counts.encoder, np.sum(sums, axis=0), table, zero_table)

    def left_out(
        self, counts: BitCounts, likelihood: LinearInBits, weights: Reals | None
    ) -> LikelihoodKernel:
        is_whole = weights is None or bool(weights.sum() < EXACT_WHOLES and not (weights % 1).any())
        return LeftOutBits(
            likelihood.kernel,
            likelihood.zero_kernel,
            *self._smoothed(counts),
            trusted_count(weights),
            is_whole,
        )

    @property
    def has_class_sums(self) -> bool:
        return True

    def class_sum(self, counts: BitCounts, label: int) -> float:
        """What a row of zeros scores."""
        totals, ones, marked, for_ones, for_zeros = self._smoothed(counts)
        own, n_columns = slice(label, label + 1), counts.encoder.n_slots
        smoothed = SmoothedBits(totals[own], ones[own], marked[own], for_ones, for_zeros)
        return fill_bit_table(*smoothed, np.empty((n_columns, 1)), 0, n_columns)[0]

    def for_columns(
        self, counts: BitCounts, columns: Positions, sums: Reals
    ) -> tuple[LinearInBits, Reals]:
        columns = np.pad(columns, (0, 1))
        few = BitCounts(self.encoder(np.arange(len(columns))), counts.n_classes)
        few.totals = counts.totals
        few.ones = counts.ones.take(columns, axis=1)
        few.marked = counts.marked.take(columns, axis=1)
        family = dataclasses.replace(self, alpha=per_column(self.alpha, columns))
        likelihood = family.likelihood(few, 1)
        return likelihood, sums - likelihood.of_zeros

    def observed(self, counts: BitCounts) -> Observed:
        return Observed(counts.ones + counts.weight_of_zeros(), counts.ones)

    def joint_table(self, counts: BitCounts, class_shares: Reals | None) -> tuple[Reals, Positions]:
        if class_shares is None:
            levels = np.stack([counts.weight_of_zeros(), counts.ones], axis=2)
        else:
            levels = np.exp(self.likelihood(counts, 1).log_probs()) * class_shares[:, None, None]
        return levels.reshape(counts.n_classes, -1), 2 * np.arange(counts.encoder.n_slots + 1)
