"""Add tallies together, at a cost that is linear in their sizes."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..counts.base import merge_counts
from ..encoders.base import Names
from ..inputs.base import describe_column
from ..inputs.cells import plain_list
from ..inputs.columns import check_columns
from ..inputs.labels import require_one_label_type, unite_classes
from ..limits import MAX_CELLS
from ..threads import lock_for
from .settings import Settings
from .tally import Tally

# What it costs to merge a batch, however small it is, in cells of the tally.
BATCH_CELLS = 2**11


def merge_tallies(tallies: Sequence[Tally], settings: Settings) -> Tally:
    """A new tally of all their rows. The first names the columns, and the last reads them."""
    first = tallies[0]
    for tally in tallies[1:]:
        check_columns(first, tally, settings.owner)
    _refuse_two_kinds(tallies, first.names)
    classes = unite_classes([tally.classes for tally in tallies])
    index = {label: place for place, label in enumerate(plain_list(classes))}
    places = [np.array([index[c] for c in plain_list(t.classes)], np.intp) for t in tallies]
    class_count, merged = np.zeros(len(classes)), {}
    with contextlib.ExitStack() as locks:
        # In one order, so that two merges cannot wait for each other.
        for tally in sorted(tallies, key=id):
            locks.enter_context(lock_for(tally))
        for tally, own in zip(tallies, places, strict=True):
            class_count[own] += tally.class_count
        for kind in settings.families:
            if having := [k for k, tally in enumerate(tallies) if kind in tally.counts]:
                parts = [tallies[k].counts[kind] for k in having]
                parts[0].encoder.check_unitable([part.encoder for part in parts[1:]], first.names)
                merged[kind] = merge_counts(parts, [places[k] for k in having], len(classes))
    result = Tally(settings, classes, class_count, merged, first.n_columns, first.names)
    result.classes_declared = all(tally.classes_declared for tally in tallies)
    return result


def _refuse_two_kinds(tallies: Sequence[Tally], names: Names) -> None:
    if len({kind for tally in tallies for kind in tally.counts}) < 2:
        return
    known = np.full(tallies[0].n_columns, "", dtype=object)
    for kind, counts in (item for tally in tallies for item in tally.counts.items()):
        columns = counts.encoder.columns
        for column in columns[(known[columns] != "") & (known[columns] != kind)][:1]:
            remedy = ", or name its kind in kinds" * ("kinds" in tallies[0].settings.params)
            raise ValueError(
                f"The kind of {describe_column(names, column)} is {known[column]} in one model and "
                f"{kind} in another. Read it with the same dtype everywhere{remedy}."
            )
        known[columns] = kind


class Backlog(NamedTuple):
    """A tally, and the batches that wait to be merged into it.

    A merge costs as much as the model, so small batches wait until together they cost that too.
    """

    tally: Tally
    batches: tuple[Tally, ...] = ()
    n_cells: int = 0
    # At most this many, which bounds the size of the merged tally.
    n_new_classes: int = 0
    n_new_slots: int = 0

    def merged(self) -> Tally:
        if not self.batches:
            return self.tally
        return merge_tallies([self.tally, *self.batches], self.tally.settings)

    def with_batch(self, batch: Tally, has_same_settings: bool) -> "Backlog":
        """A batch waits only if nothing can go wrong in merging it later."""
        tally = self.tally
        n_new = sum(label not in tally.class_index for label in plain_list(batch.classes))
        n_cells, n_new = self.n_cells + batch.n_cells + BATCH_CELLS, self.n_new_classes + n_new
        new_slots = self.n_new_slots + batch.n_cells // len(batch.classes)
        most_cells = (tally.n_cells // len(tally.classes) + new_slots) * (
            len(tally.classes) + n_new
        )
        if (
            has_same_settings
            and n_cells < tally.n_cells
            and most_cells < MAX_CELLS
            and _surely_merges(tally, batch)
        ):
            return Backlog(tally, (*self.batches, batch), n_cells, n_new, new_slots)
        merged = merge_tallies([tally, *self.batches, batch], batch.settings)
        merged.classes_declared = batch.classes_declared
        return Backlog(merged.checked())


def _surely_merges(tally: Tally, batch: Tally) -> bool:
    require_one_label_type(tally.classes, batch.classes)
    return (
        tally.has_all_kinds
        and tally.classes_declared == batch.classes_declared
        and (tally.settings.class_prior is None or tally.classes_declared)
        and all(tally.counts[k].encoder.surely_unites(c.encoder) for k, c in batch.counts.items())
    )
