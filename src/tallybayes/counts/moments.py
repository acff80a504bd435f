"""The weight, mean, squared deviations and extremes of real columns."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..kernels.counting.moment_counter import STATISTICS, MomentCounter, merge_moments
from ..limits import MAX_VALUE, require, require_size
from ..snapshots import Snapshot, require_within, restored_array
from .base import Counts, add_into
from .moment_subtraction import EMPTY, UNDERFLOW, Peaks, settled, subtract_moments
from .rounding import LEAST_WEIGHT, ErrorBound, decayed

WEIGHT, MEAN, RESIDUE, SQUARES, LOW, HIGH, NEXT_LOW, NEXT_HIGH = STATISTICS
# A saved mean may lie outside its range by this share of its size, as rounding adds up.
SLACK = 1e-6


class Moments(Counts):
    """`statistics` is (classes, statistics, columns). Only leave-one-out needs the runners-up."""

    # None until rows have been taken out. See `subtract_moments`.
    peaks: Reals | None = None

    def __init__(self, encoder: Any, n_classes: int, has_runners_up: bool = False) -> None:
        super().__init__(encoder, n_classes)
        require_size(n_classes, encoder.n_slots)
        self.has_runners_up = has_runners_up
        n_statistics = (NEXT_HIGH if has_runners_up else HIGH) + 1
        self.statistics = np.zeros((n_classes, n_statistics, encoder.n_slots))
        self.statistics[:, LOW], self.statistics[:, HIGH] = np.inf, -np.inf
        if has_runners_up:
            self.statistics[:, NEXT_LOW], self.statistics[:, NEXT_HIGH] = np.inf, -np.inf

    @property
    def n_cells(self) -> int:
        return self.statistics.size

    def counter(self) -> MomentCounter:
        return MomentCounter(self.encoder.decoder, self.statistics)

    def settled(self) -> Self:
        """For reading: without the spread that is only the rounding error of forgotten rows."""
        if self.peaks is None or not Peaks(*self.peaks).blur.any():
            return self
        result = copy.copy(self)
        result.statistics = settled(self.statistics, Peaks(*self.peaks).blur)
        return result

    def has_values(self) -> Mask:
        return self.statistics[:, WEIGHT].max(axis=0) > 0

    def overall(self) -> Reals:
        """The statistics of all classes together."""
        overall = self.statistics[:1].copy()
        merge_moments(overall, self.statistics[1:], np.zeros(self.n_classes - 1, dtype=np.intp))
        return overall[0]

    def blank(self, encoder: Any, n_classes: int, sources: Sequence[Self]) -> Self:
        return type(self)(encoder, n_classes, all(other.has_runners_up for other in sources))

    def add(self, other: Self, classes: Positions) -> None:
        statistics = np.ascontiguousarray(other.statistics[:, : self.statistics.shape[1]])
        if (slots := self.encoder.shared_slots(other.encoder)) is not None:
            placed = self.blank(self.encoder, len(classes), [self]).statistics
            placed[:, :, slots.ours] = statistics[:, :, slots.theirs]
            statistics = placed
        if other.peaks is not None:
            for ours, theirs in zip(self._own_peaks(), other.peaks, strict=True):
                add_into(ours, theirs, classes, slots)
        merge_moments(self.statistics, statistics, classes)

    def _own_peaks(self) -> Reals:
        if self.peaks is None:
            self.peaks = np.zeros((len(Peaks._fields), self.n_classes, self.encoder.n_slots))
        return self.peaks

    def _of_classes(self, kept: Positions) -> Self:
        result = copy.copy(self)
        result.n_classes, result.has_runners_up = len(kept), False
        result.statistics = self.statistics[:, : HIGH + 1].take(kept, axis=0)
        result.peaks = None if self.peaks is None else self.peaks.take(kept, axis=1)
        return result

    def subtract(
        self, other: Self, classes: Positions, error_bound: ErrorBound, class_count: Reals
    ) -> Reals:
        slots, columns = self.encoder.slots_of(other.encoder), other.encoder.columns
        peaks = self._own_peaks()
        subtract_moments(
            self.statistics, peaks, other.statistics, classes, slots, columns, error_bound
        )
        self.error_bound = error_bound
        return self.statistics[classes, WEIGHT]

    def clear(self, classes: Positions) -> None:
        self.statistics[classes], self._own_peaks()[:, classes] = EMPTY[:, None], 0

    def _scale(self, factors: Reals) -> None:
        weight = self.statistics[:, WEIGHT]
        scaled = decayed(weight, factors[:, None], LEAST_WEIGHT)
        # Squares follow their own weight, so that a variance stays what it was.
        own = np.divide(scaled, weight, out=np.zeros(weight.shape), where=weight > 0)
        self.statistics[:, WEIGHT] = scaled
        self.statistics[:, SQUARES] *= own
        if self.peaks is not None:
            peaks = Peaks(*self.peaks)
            for sums in (peaks.weight, peaks.squares, peaks.leverage):
                sums *= own

    def _snapshot(self) -> Snapshot:
        peaks = {} if self.peaks is None else {"peak_moments": self.peaks}
        return {}, {"moments": self.statistics[:, : HIGH + 1], **peaks}

    def _restore(
        self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray], class_count: Reals
    ) -> None:
        self.statistics = restored_array(arrays, "moments", self.statistics.shape)
        require_within(self.statistics[:, WEIGHT], class_count)
        require(
            _are_sound(self.statistics), "the means, variances and ranges contradict each other"
        )
        if "peak_moments" in arrays:
            self.peaks = peaks = restored_array(arrays, "peak_moments", self._own_peaks().shape)
            require(((peaks >= 0) & (peaks < np.inf)).all(), "a peak is negative, infinite or NaN")


@np.errstate(all="ignore")
def _are_sound(statistics: Reals) -> bool:
    """Whether counting could have given these."""
    weight, mean, residue, squares, low, high = statistics.swapaxes(0, 1)
    size = np.maximum(np.abs(low), np.abs(high))
    slack = SLACK * size + UNDERFLOW
    in_range = (low - slack <= mean) & (mean <= high + slack) & (np.abs(residue) <= slack)
    squares_fit = (squares >= 0) & (squares <= weight * (high - low + slack) ** 2 + UNDERFLOW)
    is_empty = (weight == 0) & (low > high) & (mean == 0) & (residue == 0) & (squares == 0)
    # Rounding can leave the zeros of a sparse column with a range but no weight.
    is_filled = (weight >= 0) & in_range & squares_fit & (size <= MAX_VALUE)
    return bool((is_filled | is_empty).all())
