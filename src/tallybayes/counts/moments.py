"""The weight, mean, squared deviations and extremes of real columns."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..encoders.base import Record
from ..kernels.moment_counter import PLANES, MomentCounter, merge_moments
from ..limits import MAX_VALUE, require, require_size
from ..storage.checks import require_within, restored_array
from .base import Counts

WEIGHT, MEAN, RESIDUE, SQUARES, LOW, HIGH, NEXT_LOW, NEXT_HIGH = PLANES


class Moments(Counts):
    """`planes` is (classes, planes, columns). Only leave-one-out needs the runners-up."""

    def __init__(self, encoder: Any, n_classes: int, has_runners_up: bool = False) -> None:
        super().__init__(encoder, n_classes)
        require_size(n_classes, encoder.n_slots)
        self.has_runners_up = has_runners_up
        self.planes = np.zeros((n_classes, HIGH + 1 + 2 * has_runners_up, encoder.n_slots))
        self.planes[:, LOW::2], self.planes[:, HIGH::2] = np.inf, -np.inf

    @property
    def n_cells(self) -> int:
        return self.planes.size

    def counter(self) -> MomentCounter:
        return MomentCounter(self.encoder.decoder, self.planes)

    def has_values(self) -> Mask:
        return self.planes[:, WEIGHT].max(axis=0) > 0

    def overall(self) -> Reals:
        """The planes of all classes together."""
        overall = self.planes[:1].copy()
        merge_moments(overall, self.planes[1:], np.zeros(self.n_classes - 1, dtype=np.intp))
        return overall[0]

    def blank(self, encoder: Any, n_classes: int, parts: Sequence[Self]) -> Self:
        return type(self)(encoder, n_classes, all(part.has_runners_up for part in parts))

    def add(self, other: Self, classes: Positions) -> None:
        planes = np.ascontiguousarray(other.planes[:, : self.planes.shape[1]])
        if (slots := self.encoder.shared_slots(other.encoder)) is not None:
            shared, planes = (
                planes[:, :, slots.theirs],
                self.blank(self.encoder, len(classes), [self]).planes,
            )
            planes[:, :, slots.ours] = shared
        merge_moments(self.planes, planes, classes)

    def record(self) -> Record:
        return {}, {"moments": self.planes[:, : HIGH + 1]}

    def restore(
        self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray], class_count: Reals
    ) -> None:
        self.planes = restored_array(arrays, "moments", self.planes.shape)
        weight, mean, residue, squares, low, high = self.planes.transpose(1, 0, 2)
        require_within(weight, class_count)
        with np.errstate(all="ignore"):
            size = np.maximum(np.abs(low), np.abs(high))
            slack = 1e-6 * size + 1e-300
            in_range = (low - slack <= mean) & (mean <= high + slack) & (np.abs(residue) <= slack)
            is_empty = (low > high) & (mean == 0) & (residue == 0) & (squares == 0)
            is_spread = (squares >= 0) & (squares <= weight * (high - low + slack) ** 2 + 1e-300)
        # Rounding can leave the zeros of a sparse column with a range but no weight.
        is_sound = (in_range & is_spread & (size <= MAX_VALUE)) | ((weight == 0) & is_empty)
        require(
            ((weight >= 0) & is_sound).all(),
            "the means, variances and ranges contradict each other",
        )
