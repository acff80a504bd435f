"""One feature's effect curve: its scores along its values or levels, for a picture."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Reals
from ..families.likelihoods import Likelihood, Linear, LinearInBits, LinearInWords, Quadratic
from .chance import ratio
from .counted_terms import CountedTerm
from .scorecard import Section, have_order, section_of

# Enough for a curve to look smooth.
N_POINTS = 201
# So many standard deviations from a class's mean hold nearly all of its rows.
GAUSSIAN_REACH = 2.5
# Counts have a longer tail.
POISSON_REACH = 3
# Even a rare count is drawn up to here.
SHORTEST_COUNT_AXIS = 3


class Smooth(NamedTuple):
    """`scores` is values by classes, here and below."""

    values: Reals
    scores: Reals
    unit: str | None


class Steps(NamedTuple):
    """There is one more bin than there are edges."""

    edges: Reals
    scores: Reals
    unit: str | None
    counts: Reals


class ByLevel(NamedTuple):
    levels: list[Any]
    scores: Reals
    is_ordered: bool


type EffectCurve = Smooth | Steps | ByLevel


def effect_curve_of(term: CountedTerm, column: int) -> EffectCurve:
    return _effect_curve(
        term.likelihood, term, int(term.likelihood.encoder.columns.searchsorted(column))
    )


def effect_curve_in(
    section: Section, column: int, unit: str | None, is_ordered: bool
) -> EffectCurve:
    cells = {name: values[section.columns == column] for name, values in section.cells.items()}
    counts = cells["count"].sum(axis=1)
    if "high" in cells and (np.diff(edges := cells["high"][:-1]) > 0).all() and len(edges):
        return Steps(edges, cells["score"], unit, counts)
    return ByLevel(cells["level"].tolist(), cells["score"], is_ordered)


def _of_levels(likelihood: Likelihood, term: CountedTerm, place: int) -> EffectCurve:
    section, column = section_of(term), likelihood.encoder.columns[place]
    is_ordered = have_order(section.cells["level"][section.columns == column].tolist())
    return effect_curve_in(section, column, likelihood.encoder.unit(place), is_ordered)


_effect_curve = functools.singledispatch(_of_levels)
_effect_curve.register(LinearInBits, _of_levels)
_effect_curve.register(LinearInWords, _of_levels)


@_effect_curve.register
def _of_linear(likelihood: Linear, term: CountedTerm, place: int) -> EffectCurve:
    weights, sums = term.observed
    mean = ratio(np.asarray(sums)[:, place], weights[:, place]).max()
    values = np.linspace(
        0, max(mean + POISSON_REACH * np.sqrt(mean), SHORTEST_COUNT_AXIS), N_POINTS
    )
    return Smooth(values, term.weight * likelihood.scores_at(values, [place]), None)


@_effect_curve.register
def _of_quadratic(likelihood: Quadratic, term: CountedTerm, place: int) -> EffectCurve:
    means = likelihood.means[:, place]
    reach = GAUSSIAN_REACH * np.sqrt(likelihood.variances[:, place])
    if not reach.any():
        reach = np.abs(means).clip(1.0)
    values = np.linspace((means - reach).min(), (means + reach).max(), N_POINTS)
    return Smooth(
        values, term.weight * likelihood.scores_at(values, place), likelihood.encoder.unit(place)
    )
