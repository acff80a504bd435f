"""What becomes of the classes when rows leave them."""

from typing import NamedTuple

import numpy as np

from ..arrays import Positions, Reals
from .rounding import Cancelled, ErrorBound, Overdrawn, has_lost_digits, remainder


class Removal(NamedTuple):
    # The position of each class that loses rows.
    places: Positions
    # For all classes, with the rows gone.
    class_count: Reals
    error_bound: ErrorBound
    # The classes that have lost their last row, and those that stay.
    emptied: Positions
    kept: Positions


def plan_removal(
    class_count: Reals,
    error_bound: ErrorBound | None,
    places: Positions,
    weights: Reals,
    n_rows: int,
    *,
    keeps_empty_classes: bool,
) -> Removal:
    """For so many rows, which have these weights in the classes at `places`. Raises `Refused`."""
    bound = (error_bound or ErrorBound.none(len(class_count))).after(class_count, places, n_rows)
    left = remainder(class_count[places], weights, bound.weights[places], bound.tolerance)
    if (left < 0).any():
        raise Overdrawn(int(np.argmax(left < 0)))
    after = class_count.copy()
    after[places] = left
    # A class that dwarfs all others may well have had light rows that its sum never showed.
    is_lost = has_lost_digits(np.where(left > 0, left, after.sum()), bound.weights[places])
    if is_lost.any():
        raise Cancelled(int(is_lost.argmax()))
    emptied, kept = places[left == 0], np.arange(len(class_count))
    if not keeps_empty_classes:
        kept = np.delete(kept, emptied)
    return Removal(places, after, bound, emptied, kept)
