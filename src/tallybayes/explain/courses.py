"""The course of one feature's log odds along its values or levels, for a picture."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Reals
from ..families.likelihoods import Likelihood, Linear, LinearInBits, LinearInWords, Quadratic
from .chance import ratio
from .parts import Part
from .scorecard import Section, section_of

N_POINTS = 201


class Curve(NamedTuple):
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
    counts: Reals


Course = Curve | Steps | ByLevel


def course_of(part: Part, column: int) -> Course:
    return _course(part.shape, part, int(part.shape.encoder.columns.searchsorted(column)))


def course_in(section: Section, column: int, unit: str | None) -> Course:
    cells = {name: values[section.columns == column] for name, values in section.cells.items()}
    counts = cells["count"].sum(axis=1)
    if "high" in cells and (np.diff(edges := cells["high"][:-1]) > 0).all() and len(edges):
        return Steps(edges, cells["score"], unit, counts)
    return ByLevel(cells["level"].tolist(), cells["score"], counts)


def _of_levels(shape: Likelihood, part: Part, place: int) -> Course:
    return course_in(section_of(part), shape.encoder.columns[place], shape.encoder.unit(place))


_course = functools.singledispatch(_of_levels)
_course.register(LinearInBits, _of_levels)
_course.register(LinearInWords, _of_levels)


@_course.register
def _of_linear(shape: Linear, part: Part, place: int) -> Course:
    weights, sums = part.observed
    mean = ratio(np.asarray(sums)[:, place], weights[:, place]).max()
    values = np.linspace(0, max(mean + 3 * np.sqrt(mean), 3), N_POINTS)
    return Curve(values, part.weight * shape.scores_at(values, [place]), None)


@_course.register
def _of_quadratic(shape: Quadratic, part: Part, place: int) -> Course:
    means, reach = shape.means[:, place], 2.5 * np.sqrt(shape.variances[:, place])
    reach = reach if reach.any() else np.maximum(np.abs(means), 1)
    values = np.linspace((means - reach).min(), (means + reach).max(), N_POINTS)
    return Curve(values, part.weight * shape.scores_at(values, place), shape.encoder.unit(place))
