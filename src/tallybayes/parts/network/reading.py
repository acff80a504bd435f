"""Some rows' levels, by which they are compared and scored while weights are fitted."""

import functools
import itertools

import numpy as np
import scipy.sparse
from scipy.special import entr

from ...arrays import Positions, Reals
from ...kernels.network.resemblance import add_shared, hash_levels
from ...kernels.network.table_scores import LeftOutScores, TableScores
from ...threads import plan
from ..reading import Reading, Runs
from .network import LevelColumns
from .table_counts import MISSING_CELL, TableCounts

# A row that shares half of the columns is likely to share all of some band's few.
N_BANDS = 16
# Rows are compared in at most so many columns, the most varied.
COMPARED_COLUMNS = 128
# In cells of work, to take a member out of a table and to score a run in it for one class.
MEMBER_WORK, CLASS_WORK = 4, 16


class NetworkReading(Reading):
    def __init__(
        self, counts: TableCounts, scores: TableScores, levels: LevelColumns, n_threads: int | None
    ) -> None:
        self.counts, self.scores, self.levels, self.n_threads = counts, scores, levels, n_threads

    @functools.cached_property
    def _shares(self) -> list[Reals]:
        """For each fine column, its levels' shares of the counts."""
        starts = self.counts.network.starts[: self.counts.network.n_fine + 1]
        pooled = self.counts.cells[: starts[-1]].sum(axis=1)
        by_column = (pooled[start:stop] for start, stop in itertools.pairwise(starts.tolist()))
        return [own[MISSING_CELL:] / own.sum() for own in by_column]

    @functools.cached_property
    def _entropies(self) -> Reals:
        return np.array([entr(shares).sum() for shares in self._shares])

    @functools.cached_property
    def _compared(self) -> Positions:
        return np.argsort(-self._entropies, kind="stable")[:COMPARED_COLUMNS]

    def fingerprints(self) -> np.ndarray:
        return hash_levels(self.levels.fine, np.arange(len(self.levels.fine)))

    def keys(self, rows: Positions) -> np.ndarray:
        """A band has just so many columns, at random, that few rows agree in all by chance."""
        entropies, generator = self._entropies[self._compared], np.random.default_rng(0)
        enough, bands = min(np.log(len(rows)) + 1, entropies.sum() / 2), set()
        for _ in range(N_BANDS):
            order = generator.permutation(len(entropies))
            chosen = order[: entropies[order].cumsum().searchsorted(enough) + 1]
            bands.add(tuple(sorted(self._compared[chosen].tolist())))
        bands.discard(())
        keys = np.empty((len(bands), len(rows)), np.uint32)
        for own, band in zip(keys, sorted(bands), strict=True):
            own[:] = hash_levels(self.levels.fine, np.array(band)).take(rows) >> 32
        return keys

    def shared_surprise(self, first: Positions, second: Positions) -> Reals:
        shared = np.zeros(len(first))
        for column in self._compared.tolist():
            shares = self._shares[column]
            surprises = -np.log(np.where(shares > 0, shares, 1))
            add_shared(self.levels.fine[column], surprises, first, second, shared)
        return shared

    def write_evidence(self, runs: Runs, mix: scipy.sparse.csr_array, out: np.ndarray) -> None:
        add = functools.partial(LeftOutScores(self.scores, *self.levels, runs, mix).add_odds, out)
        table_work = self.levels.fine.shape[1] + MEMBER_WORK * len(runs.members)
        table_work += CLASS_WORK * len(runs.scored) * self.counts.n_classes
        plan.map_ranges(add, len(out), table_work * mix.nnz / len(out), self.n_threads, 1)
