"""Score a few sparse rows from the counts of their own columns, for a model that is learning."""

from typing import Any

import numpy as np
import scipy.sparse

from ..inputs.sparse import SparseInput
from ..threads import lock_for
from .tally import Tally
from .terms import Model

# What a call costs beside its columns, in cells of a table.
CALL_CELLS = 2**15


def score_from_counts(tally: Tally, X: Any, mode: int) -> np.ndarray | None:
    """Returns None if a whole table pays better, or is needed, as it is for a refusal's words.

    Once doing without a table has cost as much as one since the last batch, one is made.
    """
    if not scipy.sparse.issparse(X) or len(tally.counts) != 1 or tally.settings.max_features:
        return None
    with lock_for(tally):
        spent = tally.cache.get("spent", np.inf) + CALL_CELLS + 8 * X.nnz * len(tally.classes)
        ((family, counts),) = tally.families()
        if spent > tally.n_cells or not family.has_class_sums or family.has_zero_factors:
            return None
        tally.cache["spent"], data = spent, tally.read(X)
        if not isinstance(data, SparseInput) or len(counts.encoder.columns) < tally.n_columns:
            return None
        columns, places = np.unique(data.indices, return_inverse=True)
        if len(columns) and not 0 <= columns[0] <= columns[-1] < tally.n_columns:
            return None
        tally.check_scorable()
        sums = tally.class_sums
        for label in np.flatnonzero(np.isnan(sums)).tolist():
            sums[label] = family.class_sum(counts, label)
        shape, constants = family.for_columns(counts, columns, sums)
        model = Model(tally, tally.scoring_prior() + constants, [shape], np.ones(1))
    parts = data.data, places, data.indptr, shape.encoder.n_slots, data.dtype
    try:
        return model.score(SparseInput(*parts), mode, 1)
    except ValueError:
        return None
