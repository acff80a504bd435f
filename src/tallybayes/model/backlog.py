"""Add batches of rows to a tally, at a cost that stays linear however small they are."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Codes, Reals
from ..inputs import Input
from ..inputs.cells import plain_list
from ..inputs.label_sets import LabelSets
from ..inputs.labels import encode_labels, require_one_label_type
from ..inputs.rows import Rows
from ..limits import MAX_CELLS
from ..parts.base import Part
from ..threads import lock_for
from .merging import merge_tallies
from .settings import Settings
from .tally import Tally

# What it costs to merge a batch, however small it is, in cells of the tally.
BATCH_CELLS = 2**11
# Up to this many labels are looked up faster one by one.
FEW_LABELS = 32


class Backlog(NamedTuple):
    """A tally, and the tallies of batches that wait to be merged into it.

    A merge costs as much as the model, so small batches wait until together they cost that too.
    """

    tally: Tally
    batches: tuple[Tally, ...] = ()
    n_cells: int = 0
    # At most this many, which bounds the size of the merged tally.
    n_new_classes: int = 0
    n_new_slots: int = 0
    # Whether it is known that the merged tally will pass its checks.
    is_sound: bool = True

    @property
    def latest(self) -> Tally:
        """The tally whose settings are in force."""
        return self.batches[-1] if self.batches else self.tally

    def readers(self, settings: Settings) -> tuple[Part, ...]:
        """Parts that count a batch as the tally's do, under these settings."""
        is_same = settings.parts is self.tally.settings.parts
        return (self.tally if is_same else self.tally.with_settings(settings)).parts

    def merged(self, n_threads: int | None) -> Tally:
        return merge_tallies([self.tally, *self.batches], n_threads) if self.batches else self.tally

    def with_batch(self, batch: Tally, n_threads: int | None) -> Backlog:
        tally = self.tally
        require_one_label_type(tally.classes, batch.classes)
        n_new = sum(label not in tally.class_index for label in plain_list(batch.classes))
        longer = Backlog(
            tally,
            (*self.batches, batch),
            self.n_cells + batch.n_cells + BATCH_CELLS,
            self.n_new_classes + n_new,
            self.n_new_slots + batch.n_cells // len(batch.class_count),
            self.is_sound and _surely_merges(tally, batch),
        )
        return longer if longer._can_wait() else Backlog(longer.merged(n_threads), is_sound=False)

    def _can_wait(self) -> bool:
        n_cells, n_classes = self.tally.n_cells, len(self.tally.class_count)
        most_cells = (n_cells // n_classes + self.n_new_slots) * (n_classes + self.n_new_classes)
        return (
            self.n_cells < n_cells
            and most_cells < MAX_CELLS
            and all(part.takes_batches_apart for part in self.tally.parts)
        )

    def checked(self, n_threads: int | None) -> Backlog:
        """One that a classifier may keep: batches go on waiting only if nothing can go wrong."""
        return self if self.is_sound else Backlog(self.merged(n_threads).checked())


def _surely_merges(tally: Tally, batch: Tally) -> bool:
    return (
        tally.settings is batch.settings
        and tally.classes_declared == batch.classes_declared
        and (tally.settings.prior.given is None or tally.classes_declared)
        and all(ours.surely_adds(own) for ours, own in zip(tally.parts, batch.parts, strict=True))
    )


def add_in_place(
    tally: Tally, data: Input, y: Any, weights: Reals | None, n_threads: int | None
) -> bool:
    """Add rows at the cost of those rows alone. Returns False, having changed nothing, for a large
    batch, and for one that needs new room or a refusal."""
    # One kernel call does it all or nothing, whenever an interrupt comes. Two would not.
    part = tally.parts[0]
    if len(tally.parts) > 1 or part.is_shared or not part.takes_in_place(data):
        return False
    rows = _known_rows(tally, data, y, weights)
    if rows is None or len(rows.codes) != data.n_rows:
        return False
    add = part.addition(rows, n_threads)
    if add is None:
        return False
    with lock_for(tally):
        if part.is_shared:
            return False
        tally.cache = {}
        return add(tally.class_count)


def _known_rows(tally: Tally, data: Input, y: Any, weights: Reals | None) -> Rows | None:
    if isinstance(y, LabelSets):
        are_known = all(label in tally.class_index for label in plain_list(y.classes))
        return Rows.of(data, y.among(tally.classes), weights) if are_known else None
    codes = _known_codes(y, tally.class_index)
    return None if codes is None else Rows(data, tally.classes, codes, weights)


def _known_codes(y: Any, index: dict[Any, int]) -> Codes | None:
    try:
        if (type(y) is list or (type(y) is np.ndarray and y.ndim == 1)) and len(y) <= FEW_LABELS:
            labels = y if isinstance(y, list) else y.tolist()
            return np.array([index[label] for label in labels], np.int32)
        classes, codes = encode_labels(y)
        return np.array([index[label] for label in plain_list(classes)], np.int32).take(codes)
    except KeyError, TypeError:
        return None
