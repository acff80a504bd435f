"""Add tallies together, at a cost that is linear in their sizes."""

import contextlib
from collections.abc import Sequence

import numpy as np

from ..counts.rounding import merge_error_bounds
from ..inputs.cells import plain_list
from ..inputs.labels import unite_classes
from ..threads import lock_for
from .tally import Tally


def merge_tallies(tallies: Sequence[Tally], n_threads: int | None) -> Tally:
    """A new tally of all their rows, with the weighting of the first and the settings of the last.

    They must have the same columns, and parts that match.
    """
    first, last = tallies[0], tallies[-1]
    classes = unite_classes([tally.classes for tally in tallies])
    index = {label: place for place, label in enumerate(plain_list(classes))}
    places = [np.array([index[c] for c in plain_list(t.classes)], np.intp) for t in tallies]
    places = [first.counted_places(own, len(classes)) for own in places]
    n_classes = len(classes) + first.schema.is_multilabel
    class_count = np.zeros(n_classes)
    with contextlib.ExitStack() as locks:
        # In one order, so that two merges cannot wait for each other.
        for tally in sorted(tallies, key=id):
            locks.enter_context(lock_for(tally))
        for tally, own in zip(tallies, places, strict=True):
            class_count[own] += tally.class_count
        parts = tuple(
            part.plus(others, places, n_classes, n_threads)
            for part, *others in zip(*(tally.parts for tally in tallies), strict=True)
        )
    return Tally(
        last.settings,
        classes,
        class_count,
        parts,
        first.weighting.among(places[0], n_classes),
        last.classes_declared,
        merge_error_bounds([tally.error_bound for tally in tallies], places, n_classes),
    )
