"""One feature's effect curve: its scores along its values or levels, for a picture."""

from typing import Any, NamedTuple

import numpy as np

from ...arrays import Reals
from ...encoders.values import SeenValues
from .scorecard import Section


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


class ByBin(NamedTuple):
    """A scorecard's feature. `counts` is bins by classes too."""

    names: list[str]
    scores: Reals
    counts: Reals
    points: Reals


type EffectCurve = Smooth | Steps | ByLevel | ByBin


def have_order(seen: SeenValues) -> bool:
    """Whether the order in which the levels are shown means something.

    Words come sorted for want of one, unless their dtype has declared it.
    """
    return bool(seen.order) or not all(isinstance(level, str) for level in seen.codes)


def effect_curve_in(
    section: Section, column: int, unit: str | None, is_ordered: bool
) -> EffectCurve:
    cells = {name: values[section.columns == column] for name, values in section.cells.items()}
    counts = cells["count"].sum(axis=1)
    if "high" in cells and (np.diff(edges := cells["high"][:-1]) > 0).all() and len(edges):
        return Steps(edges, cells["score"], unit, counts)
    return ByLevel(cells["level"].tolist(), cells["score"], is_ordered)
