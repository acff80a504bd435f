"""The ones and zeros of binary columns."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..kernels.counting.counters import BitCounter
from ..kernels.reading.blocks import Reader
from ..limits import require, require_size
from ..snapshots import Snapshot, require_within, restored_array, restored_counts
from .base import Counts, add_into, subtract_from
from .rounding import ROUNDING, ErrorBound, decayed


class BitCounts(Counts):
    """Counts ones and leaves zeros implicit, so that a sparse row costs only what it stores.

    Zeros are `totals` less `marked`, as `BitCounter` explains. Until it must differ, `marked` is
    the same array as `ones`.
    """

    cell_work = 1 / 4

    def __init__(self, encoder: Any, n_classes: int) -> None:
        super().__init__(encoder, n_classes)
        require_size(n_classes, encoder.n_slots)
        self.totals = np.zeros(n_classes)
        self.ones = self.marked = np.zeros((n_classes, encoder.n_slots))

    @property
    def has_marks(self) -> bool:
        return self.marked is not self.ones

    @property
    def n_cells(self) -> int:
        return 2 * self.ones.size if self.has_marks else self.ones.size

    def weight_of_zeros(self) -> Reals:
        return self.totals[:, None] - self.marked

    def make_ready(self, reader: Reader, weights: Reals | None) -> None:
        super().make_ready(reader, weights)
        is_weighted = weights is not None and not reader.sparse
        if not self.has_marks and (is_weighted or reader.may_have_gaps()):
            self.marked = self.ones.copy()

    def counter(self) -> BitCounter:
        marked = self.marked if self.has_marks else None
        return BitCounter(self.encoder.decoder, self.totals, self.ones, marked)

    def trim(self) -> None:
        if self.has_marks and np.array_equal(self.marked, self.ones):
            self.marked = self.ones

    def has_values(self) -> Mask:
        return (self.ones + self.weight_of_zeros()).max(axis=0) > 0

    def blank(self, encoder: Any, n_classes: int, sources: Sequence[Self]) -> Self:
        result = type(self)(encoder, n_classes)
        if any(other.has_marks or other.encoder.n_slots < encoder.n_slots for other in sources):
            result.marked = np.zeros(result.ones.shape)
        return result

    def add(self, other: Self, classes: Positions) -> None:
        slots, marked = self.encoder.shared_slots(other.encoder), other.marked
        self.totals[classes] += other.totals
        add_into(self.ones, other.ones, classes, slots)
        if self.has_marks:
            if slots is not None:
                # To the other's rows, a column that it lacks was missing.
                marked = np.repeat(other.totals[:, None], self.encoder.n_slots, axis=1)
                marked[:, slots.ours] = other.marked[:, slots.theirs]
            add_into(self.marked, marked, classes, None)

    def _of_classes(self, kept: Positions) -> Self:
        result = copy.copy(self)
        result.n_classes, result.totals = len(kept), self.totals[kept]
        result.ones = self.ones.take(kept, axis=0)
        result.marked = self.marked.take(kept, axis=0) if self.has_marks else result.ones
        return result

    def subtract(
        self, other: Self, classes: Positions, error_bound: ErrorBound, class_count: Reals
    ) -> Reals:
        ones, zeros = self.ones[classes], self.totals[classes, None] - self.marked[classes]
        places, slots = np.arange(len(classes)), self.encoder.slots_of(other.encoder)
        peaks, columns = error_bound.weights[classes], other.encoder.columns
        for ours, theirs in (ones, other.ones), (zeros, other.weight_of_zeros()):
            subtract_from(ours, theirs, places, slots, peaks, error_bound.tolerance, columns)
        seen = ones + zeros
        totals = seen.max(axis=1)
        if not self.has_marks and (seen.min(axis=1) >= totals * (1 - ROUNDING)).all():
            self.totals[classes] = totals
            self.ones[classes] = np.where(zeros > 0, ones, totals[:, None])
        else:
            if not self.has_marks:
                self.marked = self.ones.copy()
            # As for dense rows with weights: beside a total of 0, zeros keep all their digits.
            self.totals[classes], self.ones[classes], self.marked[classes] = 0, ones, 0 - zeros
        self.error_bound = error_bound
        return seen

    def clear(self, classes: Positions) -> None:
        self.totals[classes] = self.ones[classes] = self.marked[classes] = 0

    def _scale(self, factors: Reals) -> None:
        self.totals = decayed(self.totals, factors)
        if self.has_marks:
            self.marked = np.copysign(decayed(abs(self.marked), factors[:, None]), self.marked)
        self.ones[:] = decayed(self.ones, factors[:, None])

    def _snapshot(self) -> Snapshot:
        marked = {"marked": self.marked} if self.has_marks else {}
        return {"has_marks": self.has_marks}, {"totals": self.totals, "ones": self.ones, **marked}

    def _restore(
        self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray], class_count: Reals
    ) -> None:
        self.totals = restored_counts(arrays, "totals", self.totals.shape)
        self.ones = self.marked = restored_counts(arrays, "ones", self.ones.shape)
        if facts["has_marks"]:
            self.marked = restored_array(arrays, "marked", self.ones.shape)
        zeros = self.weight_of_zeros()
        require((zeros >= 0).all(), "a column has more ones than its class has rows")
        require_within(np.column_stack([self.totals, self.ones + zeros]), class_count)
