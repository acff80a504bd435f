"""The weight of each number by class, at the finest resolution that fits a fixed room."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from ..arrays import Codes, Mask, Positions, Reals
from ..encoders.base import Encoder, SharedSlots
from ..kernels.counting.sketch_counter import SketchCounter
from ..limits import require, require_size
from ..snapshots import Snapshot, require_within, restored_counts
from .base import Counts
from .rounding import ErrorBound, Overdrawn, decayed, remainder

# A column's room for keys: eight for each of the most bins that it can get.
MOST_KEYS = 1024
# The least room, however wide the table, so that a column still tells some values apart.
FEWEST_KEYS = 4
# The hash index has this many entries for each key, so that a search is short.
INDEX_PER_KEY = 4
# A key and its entries in the index take the room of this many float64 values.
CELLS_PER_KEY = 2
# Classes times columns times keys. Beyond it, each column gets half the keys, and half again.
BUDGET_CELLS = 2**25
# The keys of the least and the greatest finite number.
FINITE_KEYS = 1 << 52, ((1 << 64) - 1) - (1 << 52)


def _capacity(n_classes: int, n_table_columns: int) -> int:
    """The keys for each column: the largest power of two that the budget allows."""
    affordable = BUDGET_CELLS // ((n_classes + CELLS_PER_KEY) * n_table_columns)
    power_of_two = 1 << (max(affordable, FEWEST_KEYS).bit_length() - 1)
    return min(power_of_two, MOST_KEYS)


class Sketch(Counts):
    """See `SketchCounter` for its arrays. Memory that no key has reached is never touched."""

    cell_work = 4.0
    splits_by_class = False

    def __init__(self, encoder: Any, n_classes: int, n_table_columns: int) -> None:
        """The room goes by all columns of X, as the encoder's can differ between batches."""
        super().__init__(encoder, n_classes)
        n_columns, self.n_table_columns = encoder.n_slots, n_table_columns
        require_size(n_classes, n_columns)
        capacity = _capacity(n_classes, n_table_columns)
        self.keys = np.zeros((n_columns, capacity + 1), dtype=np.uint64)
        self.sums = np.zeros((n_columns, capacity + 1, n_classes))
        self.index = np.zeros((n_columns, INDEX_PER_KEY * capacity), dtype=np.uint16)
        self.sizes, self.shifts = np.zeros((2, n_columns), dtype=np.int32)

    @property
    def n_cells(self) -> int:
        return self.sums.size + CELLS_PER_KEY * self.keys.size

    @property
    def n_filled(self) -> int:
        return int(self.sizes.sum()) * self.n_classes

    def arrays(self) -> tuple[np.ndarray, Reals, Codes, Codes]:
        return self.keys, self.sums, self.sizes, self.shifts

    def counter(self) -> SketchCounter:
        arrays = self.keys, self.sums, self.index, self.sizes, self.shifts
        return SketchCounter(self.encoder.decoder, *arrays)

    def has_values(self) -> Mask:
        return self.sizes > 0

    def blank(self, encoder: Any, n_classes: int, sources: Sequence[Self]) -> Self:
        return type(self)(encoder, n_classes, self.n_table_columns)

    def add(self, other: Self, classes: Positions) -> None:
        in_order = np.arange(len(self.sizes))
        slots = self.encoder.shared_slots(other.encoder) or SharedSlots(in_order, in_order)
        self.counter().merge(*other.arrays(), slots.theirs, slots.ours, classes)

    def _used(self) -> Reals:
        """A view of the sums that ends with the last key of the fullest column."""
        return self.sums[:, : self.sizes.max()]

    def _of_classes(self, kept: Positions) -> Self:
        result, columns = self.blank(self.encoder, len(kept), []), np.arange(len(self.sizes))
        keys, sums = self.keys, self.sums
        if len(kept) < self.n_classes:
            sums = self._used().take(kept, axis=2)
            keys = keys[:, : sums.shape[1]].copy()
        layout = columns, columns, np.arange(len(kept))
        result.counter().merge(keys, sums, self.sizes, self.shifts, *layout)
        return result

    def subtract(
        self, other: Self, classes: Positions, error_bound: ErrorBound, class_count: Reals
    ) -> Reals:
        theirs, places, labels = np.nonzero(other._used() > 0)
        ours = self.encoder.slots_of(other.encoder)[theirs]
        found = self.counter().find(ours, other.keys[theirs, places], other.shifts[theirs])
        # Several of their keys can be one of ours. One that we lack has no weight to give.
        cells = np.where(found >= 0, ours * self.sums.shape[1] + found, -1) * self.n_classes
        cells, first, same = np.unique(
            cells + classes[labels], return_index=True, return_inverse=True
        )
        taken: Any = np.bincount(same, other.sums[theirs, places, labels], len(cells))
        sums, is_known = self.sums.reshape(-1), cells >= 0
        peaks = error_bound.weights[classes[labels[first]]]
        left = remainder(np.where(is_known, sums[cells], 0), taken, peaks, error_bound.tolerance)
        if (left < 0).any():
            cell = first[(left < 0).argmax()]
            raise Overdrawn(labels[cell], other.encoder.columns[theirs[cell]])
        sums[cells[is_known]] = left[is_known]
        self.error_bound = error_bound
        return np.einsum("jkc->cj", self._used())[classes]

    def clear(self, classes: Positions) -> None:
        self._used()[:, :, classes] = 0

    def shrunk(self, unlearned: Encoder) -> Self:
        self.counter().drop_empty_keys()
        return self

    def _scale(self, factors: Reals) -> None:
        self._used()[:] = decayed(self._used(), factors)

    def _snapshot(self) -> Snapshot:
        is_used = np.arange(self.keys.shape[1]) < self.sizes[:, None]
        used = {"keys": self.keys[is_used], "counts": self.sums[is_used]}
        return {}, {"sizes": self.sizes, "shifts": self.shifts, **used}

    def _restore(
        self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray], class_count: Reals
    ) -> None:
        sizes, shifts, keys = arrays["sizes"], arrays["shifts"], arrays["keys"]
        require(
            sizes.shape == shifts.shape == self.sizes.shape
            and sizes.dtype.kind + shifts.dtype.kind + keys.dtype.kind == "iiu"
            and 0 <= sizes.min() <= sizes.max() < self.keys.shape[1]
            and 0 <= shifts.min() <= shifts.max() < 64
            and keys.shape == (sizes.sum(),),
            "the sizes of the sketches do not fit their columns",
        )
        key_shifts = shifts.repeat(sizes).astype(np.uint64)
        low, high = np.array(FINITE_KEYS, np.uint64)[:, None] >> key_shifts
        require(((low <= keys) & (keys <= high)).all(), "a sketch has a key that no number has")
        saved = self.blank(self.encoder, self.n_classes, [])
        saved.sizes[:], saved.shifts[:] = sizes, shifts
        is_used = np.arange(self.keys.shape[1]) < sizes[:, None]
        counts = restored_counts(arrays, "counts", (len(keys), self.n_classes))
        saved.keys[is_used], saved.sums[is_used] = keys, counts
        self.add(saved, np.arange(self.n_classes))
        require(np.array_equal(self.sizes, sizes), "a sketch has a key twice")
        if len(keys):
            starts = (sizes.cumsum() - sizes)[sizes > 0]
            require_within(np.add.reduceat(counts, starts).T, class_count)
