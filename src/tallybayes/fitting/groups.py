"""Score rows without their whole groups, such as customers or days, a fold of groups at a time."""

import dataclasses
from collections.abc import Iterator
from typing import cast

import numpy as np

from ..arrays import Codes, Mask, Positions
from ..inputs.rows import Rows
from ..inputs.sampling import new_generator
from ..model.forgetting import without_rows
from ..model.tally import Tally
from ..threads import plan

# More folds leave more rows in the counts, and each costs about as much as a copy of the model.
FOLDS = 10
# A fold's rows are picked out of X this many cells at a time.
STEP_CELLS = 2**24


def folds_of(groups: Codes) -> Codes:
    """Each row's fold. Groups are dealt out by size, so that folds are about equal."""
    sizes = np.bincount(groups)
    shuffled = new_generator().permutation(len(sizes))
    by_size = shuffled[np.argsort(-sizes[shuffled], kind="stable")]
    folds = np.empty(len(sizes), np.int32)
    folds[by_size] = np.arange(len(sizes)) % FOLDS
    return folds.take(groups)


def without_each_fold(
    tally: Tally, rows: Rows, folds: Codes, scored: Positions, n_threads: int | None
) -> Iterator[tuple[Tally, Positions]]:
    """For each fold: the tally of all other rows, and which of the scored rows are in the fold."""
    for fold in np.unique(folds[scored]).tolist():
        yield _without(tally, rows, folds == fold, n_threads), np.flatnonzero(folds[scored] == fold)


def _without(tally: Tally, rows: Rows, is_gone: Mask, n_threads: int | None) -> Tally:
    # A class that is all in one fold must keep its place. Nothing is ever added to this tally, so
    # its parts need not be marked as shared.
    rest, gone = dataclasses.replace(tally, classes_declared=True), np.flatnonzero(is_gone)
    try:
        for start, stop in plan.ranges(len(gone), max(STEP_CELLS // rows.data.row_cells, 1)):
            rest = cast(Tally, without_rows(rest, rows.take(gone[start:stop]), n_threads))
    except ValueError:
        # The fold dwarfs the other rows, so those are counted afresh.
        weights = np.where(is_gone, 0.0, 1.0 if rows.weights is None else rows.weights)
        return Tally.of_rows(tally.settings, tally.parts, rows._replace(weights=weights), n_threads)
    return rest
