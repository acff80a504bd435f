"""What rounding leaves of a subtraction, and how far decay may take a count."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self, SupportsInt

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..limits import MAX_COUNT
from ..snapshots import restored_counts

# The last place of 1 in float64.
EPSILON = 2.0**-52
# The share of a sum that rounding may have got wrong, if few rows have left it.
ROUNDING = 1024 * EPSILON
# What is left of a sum under this share of it has too few digits to build a model on.
FEW_DIGITS = 1e-10
# A peak may be that of another count, so it explains away at most this share of what leaves.
MOST_EXPLAINED = 1e-3
# Decay stops when the heaviest class is down to this: nothing beside a row or a pseudo-count.
LEAST_HEAVIEST = 1e-50
# It stops for any one class here, which is nothing beside the heaviest.
LEAST_WEIGHT = 1e-100
# It stops for any one count here, which is far enough from underflow to keep every ratio.
LEAST_COUNT = 1e-250


def remainder(
    whole: Reals, taken: Reals, peak: Reals | float = 0.0, tolerance: float = ROUNDING
) -> Reals:
    """`whole - taken`, and exactly 0 where only rounding is left. Negative where it is overdrawn.

    `peak` is at least what `whole` has ever been, as the errors of that time are still in it.
    """
    left = whole - taken
    own_error, inherited_error = tolerance * whole, tolerance * peak
    least = -np.maximum(own_error, inherited_error)
    most = np.maximum(own_error, np.minimum(inherited_error, MOST_EXPLAINED * taken))
    return np.where((least <= left) & (left <= most), 0.0, left)


def has_lost_digits(left: Reals, peak: Reals) -> Mask:
    return (left > 0) & (left < FEW_DIGITS * peak)


def class_factors(class_count: Reals, factor: float) -> Reals:
    """The factor for each class: the one given, unless that would bring it near underflow."""
    factor = max(factor, LEAST_HEAVIEST / max(class_count.max(), LEAST_HEAVIEST))
    return np.maximum(factor, LEAST_WEIGHT / np.maximum(class_count, LEAST_WEIGHT))


def decayed(counts: Reals, factors: Reals | float, least: float = LEAST_COUNT) -> Reals:
    """`counts * factors`, but what was seen stays seen."""
    return np.maximum(counts * factors, np.minimum(counts, least))


class ErrorBound(NamedTuple):
    """What bounds the rounding errors in counts that rows have left.

    A count that ends at 0 has had as many additions as rows have left it, and each of those erred
    by a last place of its peak at most.
    """

    # By class: the most that it weighed, and the largest sum of values, when rows left it.
    weights: Reals
    sums: Reals
    n_rows: float

    @classmethod
    def none(cls, n_classes: int) -> Self:
        return cls(np.zeros(n_classes), np.zeros(n_classes), 0.0)

    @property
    def tolerance(self) -> float:
        """The share of a peak that rounding may have got wrong."""
        return min(ROUNDING + EPSILON * self.n_rows, FEW_DIGITS)

    def after(self, class_count: Reals, classes: Positions, n_rows: int) -> Self:
        """Once so many rows have left these classes."""
        weights = np.where(class_count > 0, self.weights, 0)
        weights[classes] = np.maximum(weights, class_count)[classes]
        return self._replace(weights=weights, n_rows=self.n_rows + n_rows)

    def scaled(self, factors: np.ndarray) -> Self:
        return self._replace(weights=self.weights * factors, sums=self.sums * factors)

    def of_classes(self, kept: Positions) -> Self:
        return self._replace(weights=self.weights[kept], sums=self.sums[kept])

    def arrays(self) -> dict[str, np.ndarray]:
        return {"peaks": np.array([self.weights, self.sums]), "forgotten": np.array([self.n_rows])}


def merge_error_bounds(
    bounds: Sequence[ErrorBound | None], classes: Sequence[np.ndarray], n_classes: int
) -> ErrorBound | None:
    """`classes` places the classes of each. None stands for counts that no row has left."""
    if all(bound is None for bound in bounds):
        return None
    weights, sums, n_rows = np.zeros(n_classes), np.zeros(n_classes), 0.0
    for bound, places in zip(bounds, classes, strict=True):
        if bound is not None:
            weights[places] += bound.weights
            sums[places] += bound.sums
            n_rows += bound.n_rows
    return ErrorBound(weights, sums, min(n_rows, MAX_COUNT))


def restored_error_bound(arrays: Mapping[str, np.ndarray], n_classes: int) -> ErrorBound | None:
    if "peaks" not in arrays:
        return None
    weights, sums = restored_counts(arrays, "peaks", (2, n_classes))
    return ErrorBound(weights, sums, float(restored_counts(arrays, "forgotten", (1,))[0]))


class Refused(Exception):
    """Rows cannot leave a class, by its position among theirs, because of a column of X."""

    def __init__(self, place: SupportsInt, column: SupportsInt | None = None) -> None:
        self.place = int(place)
        self.column = None if column is None else int(column)


class Overdrawn(Refused):
    """They hold more than was counted."""


class Cancelled(Refused):
    """They dwarf what would be left."""
