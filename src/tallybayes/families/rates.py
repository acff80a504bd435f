"""Likelihoods that are linear in x and need only means. One NumPy formula gives all their uses."""

from abc import abstractmethod
from typing import Any

import numpy as np

from ..arrays import Codes, Mask, Positions, Reals
from ..counts.moments import MEAN, WEIGHT, Moments
from ..encoders.base import Encoder, real_decoder
from ..kernels.leave_one_out.left_out import LeftOutByFormula
from ..kernels.scoring.terms import Term
from .base import Family
from .likelihoods import Linear, Observed, table_from

AMOUNTS = real_decoder(signed=False, gaps_allowed=True)


class RateFamily(Family):
    counts_type = Moments

    @abstractmethod
    def line(self, total: Reals, weight: Reals, mean: Reals) -> tuple[Reals, Reals, Any]:
        """The slope, the constant, and where each unit of x is a zero factor.

        `total` and `weight` are those of one class's values, and `mean` is over all classes.
        """

    def encoder(self, columns: Positions) -> Encoder:
        return Encoder(columns, AMOUNTS)

    def _line(self, total: Reals, weight: Reals, grand_total: Reals, grand_weight: Reals) -> Reals:
        """Columns with nothing but zeros are ignored."""
        is_used = (grand_total > 0) & (grand_weight > 0)
        mean = np.divide(grand_total, grand_weight, out=np.ones(is_used.shape), where=is_used)
        return (
            np.array(np.broadcast_arrays(*self.line(total, weight, np.maximum(mean, 1e-300))))
            * is_used
        )

    def _sums(self, counts: Moments) -> tuple[Reals, Reals, Reals, Reals]:
        weight = counts.statistics[:, WEIGHT]
        total = weight * counts.statistics[:, MEAN]
        return total, weight, total.sum(axis=0), weight.sum(axis=0)

    def lines(self, counts: Moments) -> Reals:
        """The three parts of `line`, each as classes by columns."""
        return self._line(*self._sums(counts))

    def likelihood(self, counts: Moments, n_threads: int | None, full: Any = None) -> Linear:
        slopes, constants, zeros = self.lines(counts)
        zero_table = table_from(np.hstack([zeros, 0 * zeros]).T) if self.has_zero_factors else None
        table = table_from(np.hstack([slopes, constants]).T)
        return Linear(counts.encoder, counts.n_classes, table, zero_table)

    def observed(self, counts: Moments) -> Observed:
        total, weight = self._sums(counts)[:2]
        return Observed(weight, total)

    def left_out(self, counts: Moments, likelihood: Linear, weights: Reals | None) -> Term:
        total, weight, grand_total, grand_weight = self._sums(counts)

        def formula(x: Reals, labels: Codes, weights: Reals) -> tuple[Reals, Reals, Mask]:
            has_value, x = ~np.isnan(x), np.nan_to_num(x)
            leaving = has_value * weights[:, None]
            wholes = total[labels], weight[labels], grand_total, grand_weight
            left = [
                np.maximum(whole - part, 0)
                for whole, part in zip(wholes, [leaving * x, leaving] * 2, strict=True)
            ]
            # What a subtraction all but cancels has no digits left, unless alpha outweighs it.
            floors = self.alpha, self.alpha, 0, 0
            lost = [
                rest + floor < 1e-6 * whole
                for rest, floor, whole in zip(left, floors, wholes, strict=True)
            ]
            finite, zeros = np.empty((2, len(x), counts.n_classes))
            for c in range(counts.n_classes):
                is_own = (labels == c)[:, None]
                own = np.where(is_own, left[0], total[c]), np.where(is_own, left[1], weight[c])
                slopes, constants, impossible = self._line(*own, *left[2:])
                finite[:, c] = (x * slopes + has_value * constants).sum(axis=1)
                zeros[:, c] = (x * impossible).sum(axis=1)
            return finite, zeros, np.any(lost, axis=(0, 2))

        return LeftOutByFormula(likelihood.kernel, formula)
