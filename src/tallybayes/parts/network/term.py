"""A row adds the scores of its cell in each table."""

import numpy as np

from ...arrays import Codes, Reals
from ...inputs import Input
from ...kernels.common.faults import BadCell
from ...kernels.network.level_columns import write_levels
from ...kernels.reading.blocks import dense_reader
from ...kernels.scoring.odds import add_cell_odds
from ...kernels.scoring.scorer import from_joint
from ...threads import plan
from ..term import RecordLayout, Term
from .network import LevelColumns, Network

# A span goes through all tables, so it has a row for every so many scores, to share each fetch.
SCORES_PER_ROW, MOST_SHARING_ROWS = 2**11, 4096
# A step's cells and log odds stay in cache, unless rows are too wide for that.
STEP_CELLS, FEWEST_STEP_ROWS = 2**16, 128


class NetworkTerm(Term):
    most_records = FEWEST_STEP_ROWS

    def __init__(
        self, network: Network, weights: Reals, scores: np.ndarray, baseline: Reals, owner: str
    ) -> None:
        """`scores` has what each cell adds to each class, as `Tables.score` takes them."""
        self.network, self.scores, self.baseline, self.owner = network, scores, baseline, owner
        self.weights, self.weighted_tables = weights, np.flatnonzero(weights)
        self.columns = np.sort(network.columns.positions)
        # For each encoder, its decoder and its place among the cells of a record.
        self._record_steps, first = [], 0
        for encoder in network.columns.encoders:
            stop = first + len(encoder.columns)
            self._record_steps.append((encoder.decoder, np.arange(first, stop), slice(first, stop)))
            first = stop

    @property
    def cell_scores(self) -> np.ndarray:
        """(cells, classes)"""
        shape = self.network.tables.n_cells, len(self.baseline)
        return self.scores[: shape[0] * shape[1]].reshape(shape)

    def _score(self, levels: LevelColumns, mode: int) -> np.ndarray:
        joint = self.network.tables.score(*levels, self.scores, self.weighted_tables, self.baseline)
        return from_joint(joint, mode)

    def spans(self, data: Input) -> list[plan.Range]:
        work = plan.row_scoring_work(len(self.weights), len(self.baseline), sparse=False)
        work += len(self.network.sizes)
        fewest_rows = min(len(self.scores) // SCORES_PER_ROW, MOST_SHARING_ROWS)
        converted = self.network.columns.rows_to_convert(data)
        return plan.sweeping_spans(data.n_rows, work, fewest_rows, converted)

    def write_scores(
        self, data: Input, mode: int, out: np.ndarray, matched: dict[int, bool]
    ) -> None:
        out[:] = self._score(self.network.read(data, self.owner, matched), mode)

    def record_layout(self) -> RecordLayout | None:
        """None if a column holds times, which must be translated."""
        columns = self.network.columns
        if columns.bins and not columns.bins.reads_numbers:
            return None
        layout = RecordLayout(columns.positions.tolist(), [None] * columns.n_numbers)
        if columns.categories:
            layout.codes.extend(seen.codes for seen in columns.categories.seen.values())
        return layout

    def score_cells(self, cells: Reals, mode: int) -> np.ndarray | None:
        network = self.network
        fine = np.empty((cells.shape[1], len(cells)), np.uint32)
        coarse = np.empty((len(network.coarse_bins.sizes), len(cells)), np.uint16)
        try:
            for decoder, places, own in self._record_steps:
                write_levels(decoder, dense_reader(cells, places), fine[own])
        except BadCell:
            return None
        return self._score(LevelColumns(fine, network.coarse_bins.coarsen(fine, coarse)), mode)

    def odds_spans(self, data: Input) -> list[plan.Range]:
        # Level columns and log odds are dense, whatever X is.
        row_cells = len(self.weights) + data.n_columns
        most_rows = max(plan.STEP_CELLS // 4 // row_cells, FEWEST_STEP_ROWS)
        converted = min(self.network.columns.rows_to_convert(data) or most_rows, most_rows)
        return plan.scoring_spans(data.n_rows, plan.COSTLY_CELL_WORK * row_cells, 1, converted)

    def add_odds(self, data: Input, pairs: Codes, baseline_odds: Reals, out: Reals) -> None:
        """A table's log odds go to its child."""
        network, n_classes = self.network, len(self.baseline)
        children = np.where(self.weights != 0, network.features[:, 0], -1)
        levels = network.read(data, self.owner)
        n_rows = max(STEP_CELLS // (len(children) + data.n_columns), FEWEST_STEP_ROWS)
        for start, stop in plan.ranges(data.n_rows, n_rows):
            rows = slice(start, stop)
            cells = network.tables.cells(*levels.rows(rows))
            add_cell_odds(cells, children, self.scores, n_classes, pairs[rows], out[rows])
