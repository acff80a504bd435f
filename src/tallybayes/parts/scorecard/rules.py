"""What the user says of a scorecard: the limits of its bins, and the scale of its points."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...arrays import Reals


class Edges(NamedTuple):
    values: Reals
    # What they are the seconds of, if they are times.
    unit: str | None


class BinRules(NamedTuple):
    max_bins: int
    min_share: float
    # By column of X. A direction is 1 if the event's rate must rise, and -1 if it must fall.
    directions: Mapping[int, int]
    edges: Mapping[int, Edges]
    special: Mapping[int, list[Any]]


class PointScale(NamedTuple):
    base_points: float
    base_odds: float
    double_points: float

    @property
    def per_nat(self) -> float:
        """The points that a row loses as the event's log odds rise by 1."""
        return self.double_points / math.log(2)

    @property
    def even_points(self) -> float:
        """Those of a row for which the event is as likely as not."""
        return self.base_points - self.per_nat * math.log(self.base_odds)
