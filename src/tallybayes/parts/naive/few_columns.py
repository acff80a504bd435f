"""Score a few sparse rows from the counts of their own columns, for a model that is learning."""

import numpy as np

from ...arrays import Reals
from ...counts.base import Counts
from ...families import Family
from ...inputs.schema import Schema
from ...inputs.sparse import SparseInput
from ...kernels.scoring.scorer import BEST
from .term import NaiveTerm

# In cells of a table: what a call costs beside its columns, and a stored cell in one class.
CALL_CELLS, STORED_CELL = 2**15, 8


class FewColumns:
    """It reads the counts as they are at each call."""

    def __init__(self, family: Family, counts: Counts, schema: Schema) -> None:
        self.family, self.counts, self.schema = family, counts, schema
        # Each class's `Family.class_sum`, or NaN where that is not up to date.
        self.class_sums = np.full(counts.n_classes, np.nan)
        # What scoring this way has cost since the last batch.
        self.spent, self.has_scored = 0, False

    def note_batch(self, codes: np.ndarray) -> None:
        if self.has_scored:
            self.class_sums[codes] = np.nan
        self.spent = 0

    def score(
        self, data: SparseInput, weight: float, baseline: Reals, mode: int
    ) -> np.ndarray | None:
        """None if a whole table pays better, or is needed, as it is for a refusal's words."""
        n_classes = self.counts.n_classes
        self.spent += CALL_CELLS + STORED_CELL * len(data.indices) * n_classes
        if self.spent > self.counts.n_filled:
            return None
        columns, places = np.unique(data.indices, return_inverse=True)
        if len(columns) and not 0 <= columns[0] <= columns[-1] < data.n_columns:
            return None
        self.has_scored = True
        for label in np.flatnonzero(np.isnan(self.class_sums)).tolist():
            self.class_sums[label] = self.family.class_sum(self.counts, label)
        likelihood, constants = self.family.for_columns(self.counts, columns, self.class_sums)
        term = NaiveTerm(self.schema, [likelihood], weight, baseline + weight * constants)
        few = SparseInput(data.data, places, data.indptr, likelihood.encoder.n_slots, data.dtype)
        out = np.empty(few.n_rows, np.intp) if mode == BEST else np.empty((few.n_rows, n_classes))
        try:
            term.write_scores(few, mode, out, {})
        except ValueError:
            return None
        return out
