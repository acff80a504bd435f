"""The weight of one row of the counts. Smoothing is measured in it, so no scale changes it."""

import sys
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Reals
from ..inputs.rows import Rows
from ..limits import MAX_COUNT, require


class RowWeight(NamedTuple):
    # Of the counted rows, each in proportion to its weight, and of the last of them. Both decay.
    mean: float = 1.0
    latest: float = 1.0
    # Of a row that has just been counted.
    fresh: float = 1.0

    @classmethod
    def of_new_rows(cls, weight: float) -> Self:
        return cls(weight, weight, weight)

    def plus(self, others: Sequence[Self], totals: Sequence[float]) -> Self:
        """`totals` has the weight of our rows, and then of each other's."""
        means = [own.mean for own in (self, *others)]
        if min(means) == max(means) or not sum(totals):
            return self
        latest = max(own.latest for own in (self, *others))
        return self._with(float(np.divide(totals, sum(totals)) @ means), latest)

    def minus(self, total: float, rows: Rows) -> Self:
        """Without these rows, of counts that weighed `total`. Light ones are taken to be old."""
        weights = np.ones(len(rows.codes)) if rows.weights is None else rows.weights
        share = float(weights.sum()) / total if total else 0.0
        if self.mean == self.latest or not 0 < share < 1:
            return self
        theirs = min(float(weights[weights > 0].mean()), self.latest)
        mean = (self.mean - share * theirs) / (1 - share)
        return self._with(min(mean, self.latest), self.latest) if mean > 0 else self

    def scaled(self, class_count: Reals, factors: Reals) -> Self:
        """For classes of these weights, each multiplied by its factor."""
        left = class_count * factors
        factor = float(left / left.sum() @ factors) if left.any() else 1.0
        return self._with(factor * self.mean, factor * self.latest)

    def _with(self, mean: float, latest: float) -> Self:
        least = sys.float_info.min
        return self._replace(mean=max(mean, least), latest=max(latest, least))

    @classmethod
    def restored(cls, values: Sequence[float], class_count: Reals) -> Self:
        mean, latest, fresh = map(float, values)
        is_sound = all(0 < value <= MAX_COUNT for value in (mean, latest, fresh))
        require(
            is_sound and class_count.sum() / 1e300 < mean, "the weight of a row is out of range"
        )
        return cls(mean, latest, fresh)
