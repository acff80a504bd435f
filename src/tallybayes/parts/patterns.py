"""The distinct rows among some, and how many of their repeats are copies and not strangers."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Codes, Positions, Reals
from ..inputs.sampling import heaviest_row
from ..kernels.reading.distinct import number_values

# An odd number that spreads a fingerprint before something is added to it.
SPREAD = np.uint64(0x9E3779B97F4A7C15)


class Patterns(NamedTuple):
    # By row.
    fingerprints: np.ndarray
    of_rows: Codes
    # By pattern: its first row, its weight, and that of one row of it.
    firsts: Positions
    weights: Reals
    one_row: Reals
    # No row weighs more.
    heaviest: float

    @classmethod
    def of(cls, fingerprints: np.ndarray, weights: Reals, total_weight: float) -> Self:
        """The rows stand for `total_weight`."""
        (of_rows, firsts), heaviest = number_values(fingerprints), heaviest_row(total_weight)
        sums, one_row = np.bincount(of_rows, weights), np.minimum(weights[firsts], heaviest)
        return cls(fingerprints, of_rows, firsts, sums.astype(np.float64), one_row, heaviest)

    def copied_shares(self, surprise_of: Callable[[Positions], Reals]) -> Reals:
        """For each pattern, the share of a row's equals that chance does not explain.

        In a few columns of a few levels, strangers are equal too.
        """
        shares, equals = np.ones(len(self.firsts)), self.weights - self.one_row
        if len(repeated := np.flatnonzero(equals > 0)):
            by_chance = self.weights.sum() * np.exp(-surprise_of(self.firsts[repeated]))
            shares[repeated] = np.maximum(1 - by_chance / equals[repeated], 0)
        return shares

    def n_independent(self, copied_shares: Reals, codes: Codes) -> Reals:
        """For each pattern. A row and its copies, which all have its class, are one heavy row."""
        n_others = np.bincount(self.of_rows, codes != codes[self.firsts][self.of_rows])
        copies = np.where(n_others, 0, copied_shares * (self.weights - self.one_row))
        return self.weights / np.minimum(self.one_row + copies, self.heaviest)

    def joined(self, rows: Positions, codes: Codes, weights: Reals) -> tuple[Positions, Reals]:
        """One of these rows for all equal ones of a class, and their weight. The order is not
        theirs, so that repeats in any order come to the same as weights."""
        keys = self.fingerprints[rows] * SPREAD + codes[rows].astype(np.uint64)
        _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
        return rows[firsts], np.bincount(numbers, weights).astype(np.float64)
