"""Batches that bring new classes or levels, merged at a cost that stays linear over a stream."""

from typing import NamedTuple

from ..inputs.cells import plain_list
from ..inputs.labels import require_one_label_type
from ..limits import MAX_CELLS
from .merging import merge_tallies
from .tally import Tally

# What it costs to merge a batch, however small it is, in cells of the tally.
BATCH_CELLS = 2**11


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

    def with_batch(self, batch: Tally, has_same_settings: bool) -> Backlog:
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
