"""Add tallies together, at a cost that is linear in their sizes."""

import contextlib
from collections.abc import Sequence

import numpy as np

from ..counts.base import merge_counts
from ..encoders.base import Names
from ..inputs.base import describe_column
from ..inputs.cells import plain_list
from ..inputs.columns import check_columns
from ..inputs.labels import unite_classes
from ..threads import lock_for
from .settings import Settings
from .tally import Tally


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
