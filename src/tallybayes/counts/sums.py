"""One number per class and slot: the sum of a column's values, or the weight of a level."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..encoders.base import Encoder
from ..encoders.levels import Levels
from ..inputs.rows import Rows
from ..kernels.counting.counters import LevelCounter, SumCounter
from ..kernels.counting.grouping import Counter
from ..kernels.reading.blocks import Reader
from ..limits import require, require_size
from ..snapshots import Snapshot, require_within, restored_counts
from .base import Counts, add_into, subtract_from
from .rounding import FEW_DIGITS, Cancelled, ErrorBound, Overdrawn, decayed


class _Plain(Counts):
    slots_are = "columns"

    def __init__(self, encoder: Any, n_classes: int) -> None:
        super().__init__(encoder, n_classes)
        require_size(n_classes, encoder.n_slots, self.slots_are)
        self.sums = np.zeros((n_classes, encoder.n_slots))

    @property
    def n_cells(self) -> int:
        return self.sums.size

    def add(self, other: Self, classes: Positions) -> None:
        add_into(self.sums, other.sums, classes, self.encoder.shared_slots(other.encoder))

    def _of_classes(self, kept: Positions) -> Self:
        result = copy.copy(self)
        result.n_classes, result.sums = len(kept), self.sums.take(kept, axis=0)
        return result

    def _subtract(self, other: Self, classes: Positions, peaks: Reals, tolerance: float) -> None:
        slots, columns = self.encoder.slots_of(other.encoder), other.encoder.slot_columns()
        subtract_from(self.sums, other.sums, classes, slots, peaks, tolerance, columns)

    def clear(self, classes: Positions) -> None:
        self.sums[classes] = 0

    def shrunk(self, unlearned: Encoder) -> Self:
        encoder = self.encoder.shrunk(lambda: self.sums.any(axis=0), unlearned)
        return self if encoder is self.encoder else self.moved_to(encoder)

    def _scale(self, factors: Reals) -> None:
        self.sums = decayed(self.sums, factors[:, None])


class Sums(_Plain):
    def make_ready(self, reader: Reader, weights: Reals | None) -> None:
        """Zeros add nothing."""

    def counter(self) -> Counter:
        return SumCounter(self.encoder.decoder, self.sums)

    def has_values(self) -> Mask:
        return np.ones(self.encoder.n_slots, dtype=bool)

    def subtract(
        self, other: Self, classes: Positions, error_bound: ErrorBound, class_count: Reals
    ) -> Reals:
        largest, peaks = other.sums.max(axis=1), (self.error_bound or error_bound).sums.copy()
        peaks[classes] = np.maximum(peaks[classes], self.sums[classes].max(axis=1))
        self._subtract(other, classes, peaks[classes], error_bound.tolerance)
        self.error_bound = error_bound._replace(sums=peaks)
        left, weights = self.sums[classes], class_count[classes]
        is_orphaned = (weights == 0) & (left.max(axis=1) > error_bound.tolerance * peaks[classes])
        if is_orphaned.any():
            place = is_orphaned.argmax()
            raise Overdrawn(place, self.encoder.slot_columns()[left[place].argmax()])
        # One sum may well end at 0, so it is against all that stays that a value can be huge.
        is_dwarfed = (weights > 0) & (np.maximum(left.sum(axis=1), weights) < FEW_DIGITS * largest)
        if is_dwarfed.any():
            place = is_dwarfed.argmax()
            raise Cancelled(place, other.encoder.slot_columns()[other.sums[place].argmax()])
        return np.zeros((len(classes), len(self.encoder.columns)))

    def _snapshot(self) -> Snapshot:
        return {}, {"counts": self.sums}

    def _restore(
        self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray], class_count: Reals
    ) -> None:
        self.sums = restored_counts(arrays, "counts", self.sums.shape)
        require(not self.sums[class_count == 0].any(), "a class with no rows has counts")


class WordSums(Sums):
    slots_are = "words"

    def has_values(self) -> Mask:
        return np.isin(self.encoder.columns, self.encoder.read_columns[self.sums.any(axis=0)])


class LevelCounts(_Plain):
    slots_are = "levels"
    encoder: Levels

    def counter(self) -> LevelCounter:
        return LevelCounter(self.encoder.decoder, self.sums)

    def add_leading(self, rows: Rows) -> int:
        if rows.data.rows_to_convert(self.encoder.reads_numbers) or not self.encoder.widths.all():
            return 0
        return self.counter().add_leading(self.encoder.read(rows.data), rows.codes, rows.weights)

    def has_values(self) -> Mask:
        # The first class mostly settles it, which spares a pass over the others.
        seen = self.encoder.sum_by_column(self.sums[:1])[0] > 0
        return seen if seen.all() else self.encoder.sum_by_column(self.sums).max(axis=0) > 0

    def subtract(
        self, other: Self, classes: Positions, error_bound: ErrorBound, class_count: Reals
    ) -> Reals:
        self._subtract(other, classes, error_bound.weights[classes], error_bound.tolerance)
        self.error_bound = error_bound
        return self.encoder.sum_by_column(self.sums[classes])

    def _snapshot(self) -> Snapshot:
        return {}, {"counts": self.sums.take(self.encoder.live_slots(), axis=1)}

    def _restore(
        self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray], class_count: Reals
    ) -> None:
        live = self.encoder.live_slots()
        self.sums[:, live] = restored_counts(arrays, "counts", (self.n_classes, len(live)))
        require_within(self.encoder.sum_by_column(self.sums), class_count)
