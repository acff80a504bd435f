"""Score rows without their whole groups, such as customers or days, a fold of groups at a time."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Codes, Positions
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
    # A class that is all in one fold must keep its place.
    whole = tally.replace(classes_declared=True, parts=tally.parts)
    step_rows = max(STEP_CELLS // rows.data.row_cells, 1)
    for fold in np.unique(folds[scored]).tolist():
        rest, members = whole, np.flatnonzero(folds == fold)
        for start, stop in plan.ranges(len(members), step_rows):
            rest = without_rows(rest, rows.take(members[start:stop]), n_threads) or rest
        yield rest, np.flatnonzero(folds[scored] == fold)
