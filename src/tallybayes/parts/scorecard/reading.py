"""Score some rows by bins that other rows chose, or by counts that they have left."""

import numpy as np
import scipy.sparse

from ...arrays import Codes, Positions, Reals
from ...threads import parallel_map, plan
from ..network.likeness import LevelLikeness
from ..network.network import LevelColumns
from ..network.table_counts import UNKNOWN_CELL, TableCounts
from ..reading import Reading, Runs
from .evidence import weights_of_evidence
from .layout import Layout

# Folds are binned together, as far as their counts have no more cells than this.
STEP_CELLS = 2**14


class ScorecardReading(LevelLikeness, Reading):
    def __init__(
        self,
        layout: Layout,
        counts: TableCounts,
        row_weight: float,
        bins: Positions | None,
        levels: LevelColumns,
    ) -> None:
        """Without `bins`, the counts choose them."""
        super().__init__(levels.fine, *counts.by_level())
        self.layout, self.bins, self.levels = layout, bins, levels
        self.counts, self.row_weight = counts.cells / row_weight, row_weight
        self.tables = counts.network.tables

    def _cells(self, rows: Positions) -> Codes:
        """(columns, rows)"""
        return self.tables.cells(self.levels.fine.take(rows, 1), self.levels.coarse.take(rows, 1))

    def write_evidence(self, runs: Runs, mix: scipy.sparse.csr_array, out: np.ndarray) -> None:
        """The members leave the counts, but not the choice of bins."""
        layout, counts = self.layout, self.counts[None]
        bins = layout.chosen_bins(counts) if self.bins is None else self.bins[None]
        (pooled,), (evidence,) = layout.weighed(counts, bins)
        slots = layout.slots(bins[0])
        scored = slots[self._cells(runs.scored)]
        found = evidence[scored]
        if len(runs.members):
            found += self._change(runs, pooled[scored], scored, slots[self._cells(runs.members)])
            found[scored == layout.starts[:-1, None] + UNKNOWN_CELL] = 0
        out[..., 0] = -(mix @ found)

    def _change(self, runs: Runs, before: Reals, scored: Positions, members: Positions) -> Reals:
        """By column and run: what the evidence of the scored row's bin gains as members leave."""
        n_runs, of_runs = len(runs.scored), np.arange(len(runs.scored)).repeat(np.diff(runs.bounds))
        places = np.arange(len(of_runs)), 2 * of_runs + runs.codes
        sizes = runs.weights / self.row_weight
        leaving = scipy.sparse.csr_array((sizes, places), (len(of_runs), 2 * n_runs))
        after = before - ((members == scored[:, of_runs]) @ leaving).reshape(before.shape)
        totals = self.counts[: self.layout.starts[1]].sum(axis=0)
        rest = np.maximum(totals - leaving.sum(axis=0).reshape(n_runs, 2), np.finfo(float).tiny)
        new = weights_of_evidence(after.clip(0), rest / rest.sum(axis=1, keepdims=True))
        return new - weights_of_evidence(before, totals / totals.sum())

    def fold_counts(self, rows: Positions, labels: Codes, weights: Reals, n_folds: int) -> Reals:
        """(folds, cells, 2), of these rows. A row's label is twice its fold, plus its class."""
        counts = np.zeros((self.layout.n_cells, 2 * n_folds))
        fine, coarse = (own.take(rows, axis=1) for own in self.levels)
        sizes = weights / self.row_weight
        self.tables.count(fine, coarse, labels, sizes, counts, 0, self.tables.n_tables)
        return counts.reshape(-1, n_folds, 2).transpose(1, 0, 2)

    def odds_without(
        self,
        leaving: Reals,
        scored: Positions,
        folds: Codes,
        mix: scipy.sparse.csr_array,
        n_threads: int | None,
    ) -> Reals:
        """(components, scored): each row's log odds against the event, by bins and counts of all
        rows but its fold. `leaving` is from `fold_counts`."""
        layout = self.layout

        def evidence_by_cell(span: plan.Range) -> Reals:
            counts = np.maximum(self.counts - leaving[slice(*span)], 0, order="C")
            bins = layout.chosen_bins(counts)
            return np.take_along_axis(layout.weighed(counts, bins)[1], layout.slots(bins), axis=1)

        spans = plan.ranges(len(leaving), max(STEP_CELLS // layout.n_cells, 1))
        evidence = np.concatenate(parallel_map(evidence_by_cell, spans, n_threads))
        return -(mix @ evidence.take(self._cells(scored) + layout.n_cells * folds.astype(np.intp)))
