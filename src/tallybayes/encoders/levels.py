"""What all encoders of levels share: a slot for each level of each column."""

import copy
import functools
from typing import Any, Self

import numpy as np

from ..arrays import Mask, Positions, Reals, frozen, ranges_of
from ..kernels.reading.leveler import Leveler
from ..limits import require_size
from .base import Encoder, SharedSlots

# No column has a multiple of this many slots, or the commonest levels of all columns would evict
# each other from the cache.
SLOTS_PER_CACHE_LINE = 8


class Levels(Encoder):
    """Column j has widths[j] slots from offsets[j] on. Those up to the next column's stay empty."""

    def __init__(self, columns: Positions, widths: Positions) -> None:
        self.columns, self.widths = columns, widths
        self.offsets = np.zeros(len(widths) + 1, dtype=np.intp)
        # A spare slot takes missing cells.
        n_slots = widths + 1
        n_slots[n_slots % SLOTS_PER_CACHE_LINE == 0] += 1
        n_slots.cumsum(out=self.offsets[1:])
        require_size(1, self.n_slots, "levels")
        vars(self).pop("decoder", None)

    def resized(self, columns: Positions, widths: Positions) -> Self:
        result = copy.copy(self)
        Levels.__init__(result, columns, widths)
        return result

    @property
    def n_slots(self) -> int:
        return int(self.offsets[-1])

    @functools.cached_property
    def decoder(self) -> Leveler:  # type: ignore[override]
        return Leveler(self.offsets, self.widths, **self._rule())

    def _rule(self) -> dict[str, Any]:
        """How the decoder turns a number into a level. By default it is one already."""
        return {}

    def slot_columns(self) -> Positions:
        return self.columns.repeat(np.diff(self.offsets))

    def live_slots(self) -> Positions:
        return ranges_of(self.offsets[:-1], self.widths)

    def spare_slots(self) -> Positions:
        return ranges_of(self.offsets[:-1] + self.widths, np.diff(self.offsets) - self.widths)

    def ordered_slots(self) -> Positions:
        """The live slots, with each column's levels in the order in which users see them."""
        return self.live_slots()

    def without_declared_order(self) -> Self:
        """One with the same slots that shows its levels sorted, whatever their dtype said."""
        return self

    def level_values(self) -> list[np.ndarray]:
        return [np.arange(width) for width in self.widths.tolist()]

    def slot_numbers(self) -> Reals:
        """The number that each slot stands for in a mean."""
        return 1.0 * np.arange(self.n_slots) - np.repeat(self.offsets[:-1], np.diff(self.offsets))

    def sum_by_column(self, values: np.ndarray) -> Reals:
        """Sum over each column's slots, along the last axis."""
        return np.add.reduceat(values, self.offsets[:-1], axis=-1)

    def by_column(self, values: Reals) -> list[Reals]:
        """Cut an array of classes by slots into a copy per column, with its levels in order."""
        ordered = frozen(values.take(self.ordered_slots(), axis=1))
        return np.split(ordered, self.widths.cumsum()[:-1], axis=1)

    def select(self, keep: Mask) -> Self:
        return self.resized(self.columns[keep], self.widths[keep])

    def shared_slots(self, other: Self) -> SharedSlots | None:
        if self is other or (
            super().shared_slots(other) is None and np.array_equal(self.widths, other.widths)
        ):
            return None
        theirs, ours = self.shared_columns(other)
        widths = np.minimum(other.widths[theirs], self.widths[ours])
        return SharedSlots(
            ranges_of(other.offsets[theirs], widths), ranges_of(self.offsets[ours], widths)
        )
