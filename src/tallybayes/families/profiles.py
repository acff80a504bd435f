"""What pictures show of a likelihood: each column's distribution by class."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..arrays import Reals


class Bells(NamedTuple):
    means: Reals
    deviations: Reals
    unit: str | None


class Bars(NamedTuple):
    """A height per class and level."""

    levels: list[Any]
    heights: Reals


class Ranks(NamedTuple):
    """Bins as wide as their shares of all rows, and per class how much more than that it has."""

    shares: Reals
    heights: Reals
    edges: Reals
    unit: str | None
    whole_below: float


class Profile(NamedTuple):
    """For pictures: typical values as classes by columns, how far classes differ in each column
    from 0 to about 1, and the distribution of a column."""

    typical: Reals
    contrast: Reals
    distribution: Callable[[int], Any]


def rate_profile(rates: Reals, name: str, roots: Reals) -> Profile:
    def distribution(place: int) -> Bars:
        return Bars([f"{name}, up to {rates[:, place].max():.2g}"], rates[:, [place]])

    return Profile(rates, roots.var(axis=0), distribution)
