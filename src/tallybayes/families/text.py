"""Free text as one bag of words: P(word) = (count + alpha) / (all counts + alpha * words)."""

from typing import Any

import numpy as np

from ..arrays import Positions, Reals
from ..counts.sums import WordSums
from ..encoders.words import Words
from ..kernels.leave_one_out.left_out_counts import LeftOutWords
from ..kernels.scoring.terms import LikelihoodKernel
from .base import Family, log_probabilities, observed_bag, trusted_count
from .likelihoods import LinearInWords, Observed


class Text(Family):
    kind = "text"
    counts_type = WordSums

    def encoder(self, columns: Positions) -> Words:
        return Words(columns)

    def likelihood(
        self, counts: WordSums, n_threads: int | None, full: Any = None
    ) -> LinearInWords:
        # In leave-one-out, words of the rows that left keep their slots, but are unknown.
        sums, is_known = counts.sums, counts.sums.max(axis=0) > 0
        alpha, offsets = self.alpha * is_known, np.array([0, len(is_known)])
        totals, n_words = sums.sum(axis=1)[:, None] + alpha.sum(), max(is_known.sum(), 1)
        zeros = self.has_zero_factors
        tables = log_probabilities(
            sums, alpha, totals, offsets, np.array([n_words]), n_threads, with_zeros=zeros
        )
        for table in tables:
            if table is not None:
                table[np.flatnonzero(~is_known)] = 0
        return LinearInWords(counts.encoder, counts.n_classes, *tables)

    def left_out(
        self, counts: WordSums, likelihood: LinearInWords, weights: Reals | None
    ) -> LikelihoodKernel:
        alpha, trusted = float(self.alpha), trusted_count(weights)
        return LeftOutWords(likelihood.kernel, likelihood.zero_kernel, counts.sums, alpha, trusted)

    def observed(self, counts: WordSums) -> Observed:
        return observed_bag(counts.sums)

    def joint_table(self, counts: WordSums, class_shares: Reals | None) -> tuple[Reals, Positions]:
        """A column's levels are its words, as if one of them were drawn."""
        slots = counts.encoder.slots_by_column()
        if class_shares is None:
            by_column = [counts.sums[:, own] for own in slots]
        else:
            by_column = [
                shares * class_shares[:, None]
                for shares in self.likelihood(counts, 1).word_shares()
            ]
        return np.ascontiguousarray(np.hstack(by_column)), np.cumsum([0, *map(len, slots)])
