"""One number per class and slot: the sum of a column's values, or the weight of a level."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..encoders.base import Record
from ..encoders.levels import Levels
from ..inputs.rows import Rows
from ..kernels.blocks import Reader
from ..kernels.counters import LevelCounter, SumCounter
from ..kernels.grouping import Counter
from ..limits import require, require_size
from ..storage.checks import require_within, restored_counts
from .base import Counts, add_into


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


class Sums(_Plain):
    def make_ready(self, reader: Reader, weights: Reals | None) -> None:
        """Zeros add nothing."""

    def counter(self) -> Counter:
        return SumCounter(self.encoder.decoder, self.sums)

    def has_values(self) -> Mask:
        return np.ones(self.encoder.n_slots, dtype=bool)

    def record(self) -> Record:
        return {}, {"counts": self.sums}

    def restore(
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
        seen = self.encoder.sum_by_column(self.sums[:1])[0] > 0
        return seen if seen.all() else self.encoder.sum_by_column(self.sums).max(axis=0) > 0

    def record(self) -> Record:
        return {}, {"counts": self.sums.take(self.encoder.live_slots(), axis=1)}

    def restore(
        self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray], class_count: Reals
    ) -> None:
        live = self.encoder.live_slots()
        self.sums[:, live] = restored_counts(arrays, "counts", (self.n_classes, len(live)))
        require_within(self.encoder.sum_by_column(self.sums), class_count)
