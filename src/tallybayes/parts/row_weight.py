"""The weight of one row of the counts. Smoothing is measured in it, so no scale changes it."""

import sys
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Reals
from ..inputs.rows import Rows
from ..limits import MAX_COUNT, require


class RowWeight(NamedTuple):
    # Of the counted rows, each in proportion to its weight. It shrinks as they decay.
    mean: float = 1.0
    # Of a row that has just been counted.
    fresh: float = 1.0

    def of_new_rows(self) -> Self:
        return self._replace(mean=self.fresh)

    def plus(self, others: Sequence[Self], totals: Sequence[float]) -> Self:
        """`totals` has the weight of our rows, and then of each other's."""
        changes = np.array([other.mean - self.mean for other in others])
        if not changes.any() or not sum(totals):
            return self
        shares = np.divide(totals, sum(totals))
        return self._with_mean(float(shares @ [self.mean, *(other.mean for other in others)]))

    def minus(self, total: float, rows: Rows) -> Self:
        """Without these rows, of counts that weighed `total`. Light ones have decayed."""
        weights = np.ones(len(rows.codes)) if rows.weights is None else rows.weights
        share = float(weights.sum()) / total if total else 0.0
        if self.mean == self.fresh or not 0 < share < 1:
            return self
        theirs = min(float(weights[weights > 0].mean()), self.fresh)
        mean = (self.mean - share * theirs) / (1 - share)
        return self._with_mean(min(mean, self.fresh)) if mean > 0 else self

    def scaled(self, class_count: Reals, factors: Reals) -> Self:
        """For classes of these weights, each multiplied by its factor."""
        left = class_count * factors
        return (
            self._with_mean(self.mean * float(left / left.sum() @ factors)) if left.any() else self
        )

    def _with_mean(self, mean: float) -> Self:
        return self._replace(mean=max(mean, sys.float_info.min))

    @classmethod
    def restored(cls, values: Sequence[float], class_count: Reals) -> Self:
        mean, fresh = map(float, values)
        is_sound = 0 < mean <= MAX_COUNT and 0 < fresh <= MAX_COUNT
        require(
            is_sound and class_count.sum() / 1e300 < mean, "the weight of a row is out of range"
        )
        return cls(mean, fresh)
