"""Score some rows' levels while other rows are out of the counts."""

import functools

import numpy as np
import scipy.sparse

from ...kernels.network.table_scores import LeftOutScores, TableScores
from ...threads import plan
from ..reading import Reading, Runs
from .likeness import LevelLikeness
from .network import LevelColumns
from .table_counts import TableCounts

# In cells of work, to take a member out of a table and to score a run in it for one class.
MEMBER_WORK, CLASS_WORK = 4, 16


class NetworkReading(LevelLikeness, Reading):
    def __init__(
        self, counts: TableCounts, scores: TableScores, levels: LevelColumns, n_threads: int | None
    ) -> None:
        super().__init__(levels.fine, *counts.by_level())
        self.counts, self.scores, self.levels, self.n_threads = counts, scores, levels, n_threads

    def write_evidence(self, runs: Runs, mix: scipy.sparse.csr_array, out: np.ndarray) -> None:
        add = functools.partial(LeftOutScores(self.scores, *self.levels, runs, mix).add_odds, out)
        table_work = self.levels.fine.shape[1] + MEMBER_WORK * len(runs.members)
        table_work += CLASS_WORK * len(runs.scored) * self.counts.n_classes
        plan.map_ranges(add, len(out), table_work * mix.nnz / len(out), self.n_threads, 1)
