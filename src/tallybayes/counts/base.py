"""What all counts share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..encoders.base import Encoder, SharedSlots
from ..inputs.rows import Rows
from ..kernels.counting.grouping import Counter
from ..kernels.reading.blocks import Reader
from ..snapshots import Snapshot
from .rounding import ErrorBound, Overdrawn, merge_error_bounds, remainder, restored_error_bound

# Rounding a sum this many times a weight errs by about a ten-millionth of that weight.
UNEVEN_RATIO = 2**30
# With fewer slots than this for each class, one indexed addition beats a call for each class.
FEW_SLOTS_PER_CLASS = 8


class Counts(ABC):
    """Sums for the slots of one encoder. Once a model holds them, only their values change."""

    # What counting a cell costs, in the planner's unit.
    cell_work = 1.0
    # Whether threads may count different classes of one column at once.
    splits_by_class = True
    # Whether they tell two equal rows from one row of twice the weight.
    has_runners_up = False
    # None until rows have been taken out.
    error_bound: ErrorBound | None = None

    def __init__(self, encoder: Any, n_classes: int) -> None:
        """Empty counts."""
        self.encoder, self.n_classes = encoder, n_classes

    @property
    @abstractmethod
    def n_cells(self) -> int:
        """Their size in float64 values."""

    @property
    def n_filled(self) -> int:
        """How many of those a merge must visit."""
        return self.n_cells

    def make_ready(self, reader: Reader, weights: Reals | None) -> None:
        """Called before the rows of each reader are counted."""
        # Unstored zeros are counted by subtraction, in which heavy rows would swallow light ones.
        if reader.sparse and are_uneven(weights):
            reader.visit_zeros()

    @abstractmethod
    def counter(self) -> Counter: ...

    def add_leading(self, rows: Rows) -> int:
        """Count the first rows that need no new slot, if that spares the encoder a look at them."""
        return 0

    def trim(self) -> None:  # noqa: B027
        """Drop what counting needed, and the model does not."""

    @abstractmethod
    def has_values(self) -> Mask:
        """For each column, whether anything was counted."""

    def blank(self, encoder: Any, n_classes: int, sources: Sequence[Self]) -> Self:
        """Empty counts that can take all of these."""
        return type(self)(encoder, n_classes)

    @abstractmethod
    def add(self, other: Self, classes: Positions) -> None:
        """The one merge: add the slots that both have. `classes` places the other's classes."""

    def moved_to(self, encoder: Any) -> Self:
        """A copy for an encoder with more slots, or with fewer columns."""
        result = self.blank(encoder, self.n_classes, [self])
        result.add(self, np.arange(self.n_classes))
        result.error_bound = self.error_bound
        return result

    def select(self, keep: Mask) -> Self:
        return self if keep.all() else self.moved_to(self.encoder.select(keep))

    # Taking rows out, and decay. Those that work in place are for copies that no model holds yet.

    def of_classes(self, kept: Positions) -> Self:
        """A copy with only these classes."""
        result = self._of_classes(kept)
        result.error_bound = self.error_bound and self.error_bound.of_classes(kept)
        return result

    @abstractmethod
    def _of_classes(self, kept: Positions) -> Self: ...

    @abstractmethod
    def subtract(
        self, other: Self, classes: Positions, error_bound: ErrorBound, class_count: Reals
    ) -> Reals:
        """The inverse of `add`, in place, leaving exact zeros. Raises `Refused`.

        `error_bound` includes these rows, and `class_count` no longer does. Returns the weight of
        the values left in each of the other's classes and our columns, as far as counts show it.
        """

    @abstractmethod
    def clear(self, classes: Positions) -> None:
        """In place, drop what rounding has left in classes that have no rows."""

    def shrunk(self, unlearned: Encoder) -> Self:
        """Without the slots that no row has any more. `unlearned` has seen no rows."""
        return self

    def scaled(self, factors: Reals) -> Self:
        """A copy in which each class's rows have their weight multiplied by its factor."""
        result = self._of_classes(np.arange(self.n_classes))
        result._scale(factors)
        result.error_bound = self.error_bound and self.error_bound.scaled(factors)
        return result

    @abstractmethod
    def _scale(self, factors: Reals) -> None: ...

    # Storing

    def snapshot(self) -> Snapshot:
        facts, arrays = self._snapshot()
        return facts, arrays | (self.error_bound.arrays() if self.error_bound else {})

    @abstractmethod
    def _snapshot(self) -> Snapshot: ...

    def restore(
        self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray], class_count: Reals
    ) -> None:
        """Fill empty counts. Raises ValueError for a snapshot that no counting could have given."""
        self._restore(facts, arrays, class_count)
        self.error_bound = restored_error_bound(arrays, self.n_classes)

    @abstractmethod
    def _restore(
        self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray], class_count: Reals
    ) -> None: ...


def merge_counts(sources: Sequence[Counts], classes: Sequence[Positions], n_classes: int) -> Counts:
    """New counts of all sources. `classes` places the classes of each."""
    first, *others = sources
    encoder = first.encoder.united([other.encoder for other in others])
    merged = first.blank(encoder, n_classes, sources)
    for source, places in zip(sources, classes, strict=True):
        merged.add(source, places)
    bounds = [source.error_bound for source in sources]
    merged.error_bound = merge_error_bounds(bounds, classes, n_classes)
    return merged


def lightest(weights: Reals | None) -> float:
    return 1.0 if weights is None else weights.min(where=weights > 0, initial=np.inf)


def are_uneven(weights: Reals | None) -> bool:
    """Whether rounding their sum can lose a visible share of a light row, and of a count of 1."""
    if weights is None:
        return False
    return bool(weights.sum() > UNEVEN_RATIO * max(lightest(weights), 1))


def subtract_from(
    target: Reals,
    source: Reals,
    classes: Positions,
    slots: Positions,
    peaks: Reals,
    tolerance: float,
    columns: Positions,
) -> None:
    """`target[classes, slots] -= source`, by `remainder`, where the source has anything.

    `slots` has -1 for one that the target lacks. `peaks` are by class of the source, and `columns`
    has the column of X behind each of its slots.
    """
    places, theirs = np.nonzero(source > 0)
    rows, ours = classes[places], slots[theirs]
    is_known = ours >= 0
    whole = np.where(is_known, target[rows, ours], 0)
    left = remainder(whole, source[places, theirs], peaks[places], tolerance)
    if (left < 0).any():
        first = (left < 0).argmax()
        raise Overdrawn(places[first], columns[theirs[first]])
    target[rows[is_known], ours[is_known]] = left[is_known]


def add_into(target: Reals, source: Reals, classes: Positions, slots: SharedSlots | None) -> None:
    """`target[classes, slots] += source`, without NumPy's slow indexing where it can be spared."""
    if slots is None and len(classes) == len(target):
        target += source
    elif slots is None:
        target[classes] += source
    elif len(slots.ours) < FEW_SLOTS_PER_CLASS * len(classes):
        target[np.ix_(classes, slots.ours)] += source.take(slots.theirs, axis=1)
    else:
        for row, added in zip(classes, source, strict=True):
            np.add.at(target[row], slots.ours, added.take(slots.theirs))
