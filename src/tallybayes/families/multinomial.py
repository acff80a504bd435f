"""Bags of counts: P(feature) = (count + alpha) / (all of the class's counts + the sum of alpha)."""

import dataclasses
from typing import Any

import numpy as np

from ..arrays import Positions, Reals
from ..counts.sums import Sums
from ..encoders.base import Encoder, real_decoder
from ..kernels.leave_one_out.left_out_counts import LeftOutSums
from ..kernels.scoring.terms import LikelihoodKernel
from ..threads.plan import map_ranges
from .base import Family, log_probabilities, observed_bag, per_column, trusted_count
from .likelihoods import TINY, Linear, Observed
from .profiles import Profile, rate_profile

COUNTS = real_decoder(signed=False, gaps_allowed=False)
# Rescaled new rows can fall below 0, and the formula has a value for them.
QUERIES = real_decoder(signed=True, gaps_allowed=False)
# The smallest counts among about this many cells stand for the smallest that a row adds.
SAMPLED_CELLS = 4096


class Multinomial(Family):
    kind = "multinomial"
    counts_type = Sums

    def encoder(self, columns: Positions) -> Encoder:
        return Encoder(columns, COUNTS)

    def _totals(self, sums: Reals, alpha: Reals, n_threads: int | None) -> Reals:
        by_tile = map_ranges(
            lambda *tile: sums[slice(*tile)].sum(axis=1), len(sums), len(alpha), n_threads, 1
        )
        return np.concatenate(by_tile) + alpha.sum()

    def _tables(
        self, sums: Reals, columns: Positions, sign: float, n_threads: int | None
    ) -> tuple[Reals, Reals | None]:
        alpha, offsets = per_column(self.alpha, columns), np.array([0, len(columns)])
        totals, zeros = self._totals(sums, alpha, n_threads)[:, None], self.has_zero_factors
        return log_probabilities(
            sums, alpha, totals, offsets, offsets[1:], n_threads, with_zeros=zeros, sign=sign
        )

    def likelihood(self, counts: Sums, n_threads: int | None, full: Any = None) -> Linear:
        columns = counts.encoder.columns
        tables = self._tables(counts.sums, columns, 1.0, n_threads)
        return Linear(Encoder(columns, QUERIES), counts.n_classes, *tables)

    def left_out(self, counts: Sums, likelihood: Linear, weights: Reals | None) -> LikelihoodKernel:
        return self._left_out(counts, counts.sums, likelihood)

    def _left_out(
        self, counts: Sums, sums: Reals, likelihood: Linear, **options: Any
    ) -> LikelihoodKernel:
        alpha = per_column(self.alpha, counts.encoder.columns)
        # An odd step does not keep to the same few columns where their number is a power of two.
        step = 2 * (counts.sums.size // (2 * SAMPLED_CELLS)) + 1
        trusted = trusted_count(counts.sums.ravel()[::step])
        totals = self._totals(sums, alpha, 1)
        return LeftOutSums(
            likelihood.kernel, likelihood.zero_kernel, sums, alpha, totals, trusted, **options
        )

    @property
    def has_class_sums(self) -> bool:
        return True

    def class_sum(self, counts: Sums, label: int) -> float:
        return counts.sums[label].sum()

    def for_columns(self, counts: Sums, columns: Positions, sums: Reals) -> tuple[Linear, Reals]:
        """The spare column stands for all the others."""
        few = Sums(self.encoder(np.arange(len(columns) + 1)), counts.n_classes)
        few.sums[:, :-1] = counts.sums.take(columns, axis=1)
        few.sums[:, -1] = np.maximum(sums - few.sums.sum(axis=1), 0)
        alpha = per_column(self.alpha, columns)
        total = self.alpha.sum() if self.alpha.ndim else self.alpha * counts.encoder.n_slots
        family = dataclasses.replace(self, alpha=np.append(alpha, max(total - alpha.sum(), TINY)))
        return family.likelihood(few, 1), np.zeros(counts.n_classes)

    def observed(self, counts: Sums) -> Observed:
        return observed_bag(counts.sums)

    def joint_table(self, counts: Sums, class_shares: Reals | None) -> tuple[Reals, Positions]:
        """Of all that was counted, a feature's two levels are its own counts and the others'."""
        own = counts.sums
        if class_shares is not None:
            own = np.exp(self.likelihood(counts, 1).log_probs()) * class_shares[:, None]
        levels = np.stack([np.maximum(own.sum(axis=1, keepdims=True) - own, 0), own], axis=2)
        return levels.reshape(len(own), -1), 2 * np.arange(own.shape[1] + 1)

    def profile(self, counts: Sums) -> Profile:
        shares = counts.sums / np.maximum(counts.sums.sum(axis=1, keepdims=True), TINY)
        return rate_profile(shares, "share of counts", np.sqrt(shares))
