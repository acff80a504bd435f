"""The effect curve of a column, for each type of likelihood."""

import functools

import numpy as np

from ...encoders.values import ByValue
from ...families.likelihoods import Likelihood, Linear, LinearInBits, LinearInWords, Quadratic
from ..common.chance import ratio
from ..common.effect_curves import EffectCurve, Smooth, effect_curve_in, have_order
from .counted import CountedLikelihood
from .scorecard import section_of

# Enough for a curve to look smooth.
N_POINTS = 201
# So many standard deviations from a class's mean hold nearly all of its rows.
GAUSSIAN_REACH = 2.5
# Counts have a longer tail.
POISSON_REACH = 3
# Even a rare count is drawn up to here.
SHORTEST_COUNT_AXIS = 3


def effect_curve_of(counted: CountedLikelihood, column: int) -> EffectCurve:
    return _effect_curve(
        counted.likelihood, counted, int(counted.likelihood.encoder.columns.searchsorted(column))
    )


def _of_levels(likelihood: Likelihood, counted: CountedLikelihood, place: int) -> EffectCurve:
    encoder = likelihood.encoder
    column = int(encoder.columns[place])
    if isinstance(encoder, ByValue):
        is_ordered = have_order(encoder.seen[column])
    else:
        is_ordered = not isinstance(likelihood, LinearInWords)
    return effect_curve_in(section_of(counted), column, encoder.unit(place), is_ordered)


_effect_curve = functools.singledispatch(_of_levels)
_effect_curve.register(LinearInBits, _of_levels)
_effect_curve.register(LinearInWords, _of_levels)


@_effect_curve.register
def _of_linear(likelihood: Linear, counted: CountedLikelihood, place: int) -> EffectCurve:
    weights, sums = counted.observed
    mean = ratio(np.asarray(sums)[:, place], weights[:, place]).max()
    values = np.linspace(
        0, max(mean + POISSON_REACH * np.sqrt(mean), SHORTEST_COUNT_AXIS), N_POINTS
    )
    return Smooth(values, counted.weight * likelihood.scores_at(values, [place]), None)


@_effect_curve.register
def _of_quadratic(likelihood: Quadratic, counted: CountedLikelihood, place: int) -> EffectCurve:
    means = likelihood.means[:, place]
    reach = GAUSSIAN_REACH * np.sqrt(likelihood.variances[:, place])
    if not reach.any():
        reach = np.abs(means).clip(1.0)
    values = np.linspace((means - reach).min(), (means + reach).max(), N_POINTS)
    return Smooth(
        values, counted.weight * likelihood.scores_at(values, place), likelihood.encoder.unit(place)
    )
