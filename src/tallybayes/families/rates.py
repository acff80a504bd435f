"""Likelihoods that are linear in x and need only means. One NumPy formula gives all their uses."""

import functools
from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Codes, Mask, Positions, Reals
from ..counts.moments import MEAN, WEIGHT, Moments
from ..encoders.base import Encoder, real_decoder
from ..kernels.leave_one_out.left_out import LeftOutByFormula
from ..kernels.scoring.terms import LikelihoodKernel
from .base import Family
from .likelihoods import TINY, Linear, Observed, table_from

AMOUNTS = real_decoder(signed=False, gaps_allowed=True)
# What a subtraction leaves under this share of a sum is not good to 1e-9.
FEW_DIGITS_LEFT = 1e-6


class Line(NamedTuple):
    """A value x adds x * slope + constant to its class's score, and x * zero_factors zeros."""

    slopes: Reals
    constants: Reals
    zero_factors: Reals


class Amounts(NamedTuple):
    """The weighted sum of some values, and their weight."""

    total: Reals
    weight: Reals

    def less(self, other: Amounts) -> Amounts:
        total, weight = self.total - other.total, self.weight - other.weight
        return Amounts(np.maximum(total, 0), np.maximum(weight, 0))


def _amounts(counts: Moments) -> tuple[Amounts, Amounts]:
    """By class and column, and by column over all classes."""
    weight = counts.statistics[:, WEIGHT]
    total = weight * counts.statistics[:, MEAN]
    return Amounts(total, weight), Amounts(total.sum(axis=0), weight.sum(axis=0))


def _has_lost_digits(rest: Amounts, whole: Amounts, alpha: Reals | float) -> Mask:
    """By row, whether a subtraction all but cancelled a sum, and alpha does not outweigh that."""
    in_total = rest.total + alpha < FEW_DIGITS_LEFT * whole.total
    in_weight = rest.weight + alpha < FEW_DIGITS_LEFT * whole.weight
    return np.any(in_total | in_weight, axis=1)


class RateFamily(Family):
    counts_type = Moments

    @abstractmethod
    def line(self, total: Reals, weight: Reals, mean: Reals) -> Line:
        """`total` and `weight` are those of one class's values, and `mean` is over all classes."""

    def encoder(self, columns: Positions) -> Encoder:
        return Encoder(columns, AMOUNTS)

    def _line(self, own: Amounts, overall: Amounts) -> Line:
        """Columns with nothing but zeros are ignored."""
        is_used = (overall.total > 0) & (overall.weight > 0)
        mean = np.divide(overall.total, overall.weight, out=np.ones(is_used.shape), where=is_used)
        line = self.line(own.total, own.weight, np.maximum(mean, TINY))
        return Line(*(values * is_used for values in np.broadcast_arrays(*line)))

    def lines(self, counts: Moments) -> Line:
        """As classes by columns."""
        return self._line(*_amounts(counts))

    def likelihood(self, counts: Moments, n_threads: int | None, full: Any = None) -> Linear:
        slopes, constants, zero_factors = self.lines(counts)
        table, zero_table = table_from(np.hstack([slopes, constants]).T), None
        if self.has_zero_factors:
            zero_table = table_from(np.hstack([zero_factors, np.zeros_like(constants)]).T)
        return Linear(counts.encoder, counts.n_classes, table, zero_table)

    def observed(self, counts: Moments) -> Observed:
        by_class, _ = _amounts(counts)
        return Observed(by_class.weight, by_class.total)

    def left_out(
        self, counts: Moments, likelihood: Linear, weights: Reals | None
    ) -> LikelihoodKernel:
        formula = functools.partial(self._left_out_scores, *_amounts(counts))
        return LeftOutByFormula(likelihood.kernel, formula)

    def _left_out_scores(
        self, by_class: Amounts, overall: Amounts, x: Reals, labels: Codes, weights: Reals
    ) -> tuple[Reals, Reals, Mask]:
        """The formula of `LeftOutByFormula`."""
        has_value, x = ~np.isnan(x), np.nan_to_num(x)
        cell_weights = has_value * weights[:, None]
        leaving = Amounts(cell_weights * x, cell_weights)
        own = Amounts(by_class.total[labels], by_class.weight[labels])
        own_rest, overall_rest = own.less(leaving), overall.less(leaving)
        finite, zeros = np.empty((2, len(x), len(by_class.total)))
        for label in range(len(by_class.total)):
            is_own = (labels == label)[:, None]
            amounts = Amounts(
                np.where(is_own, own_rest.total, by_class.total[label]),
                np.where(is_own, own_rest.weight, by_class.weight[label]),
            )
            line = self._line(amounts, overall_rest)
            finite[:, label] = (x * line.slopes + has_value * line.constants).sum(axis=1)
            zeros[:, label] = (x * line.zero_factors).sum(axis=1)
        is_fragile = _has_lost_digits(own_rest, own, self.alpha)
        return finite, zeros, is_fragile | _has_lost_digits(overall_rest, overall, 0)
