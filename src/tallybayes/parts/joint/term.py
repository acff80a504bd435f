"""A row adds two log densities of its point: under a shared covariance, and its class's own."""

import functools

import numpy as np

from ...arrays import Codes, Reals
from ...inputs import Input
from ...kernels.common.faults import BadCell
from ...kernels.reading.blocks import Reader, dense_reader
from ...kernels.scoring.scorer import JOINT, from_joint
from ...threads import plan
from ..term import RecordLayout, Term
from .directions import Directions
from .shapes import Shapes
from .shares import ColumnShares
from .sums import row_work


class JointTerm(Term):
    most_records = plan.LONG_BATCH_ROWS

    def __init__(
        self, directions: Directions, shapes: Shapes, weights: Reals, baseline: Reals, owner: str
    ) -> None:
        self.directions, self.shapes, self.ellipsoids = directions, shapes, shapes.ellipsoids()
        self.weights, self.owner = weights.tolist(), owner
        self.baseline = baseline if baseline.any() else None
        self.columns = directions.encoder.columns

    @functools.cached_property
    def shares(self) -> ColumnShares:
        return ColumnShares(self.directions, self.shapes, self.weights)

    def _score(self, reader: Reader, mode: int) -> np.ndarray:
        shared, own = self.weights
        joint = self.ellipsoids.score(self.directions.projector, reader, shared, own)
        if self.baseline is not None:
            joint += self.baseline
        return joint if mode == JOINT else from_joint(joint, mode)

    def spans(self, data: Input) -> list[plan.Range]:
        work = row_work(self.directions, self.ellipsoids.n_classes)
        return plan.scoring_spans(data.n_rows, work, 1, self.directions.rows_to_convert(data))

    def write_scores(
        self, data: Input, mode: int, out: np.ndarray, matched: dict[int, bool]
    ) -> None:
        with self.directions.encoder.refusing(data, self.owner):
            out[:] = self._score(self.directions.encoder.read(data), mode)

    def record_layout(self) -> RecordLayout | None:
        """None if a column holds times, which must be translated."""
        if not self.directions.encoder.reads_numbers:
            return None
        return RecordLayout(self.columns.tolist(), [None] * len(self.columns))

    def score_cells(self, cells: Reals, mode: int) -> np.ndarray | None:
        try:
            return self._score(dense_reader(cells), mode)
        except BadCell:
            return None

    def add_odds(self, data: Input, pairs: Codes, baseline_odds: Reals, out: Reals) -> None:
        for start, stop in plan.ranges(data.n_rows, data.converted_rows):
            rows = data.rows(start, stop)
            points, is_gap = self.directions.read(rows, self.owner), self.directions.gaps(rows)
            out[start:stop, self.columns] += self.shares.odds(points, is_gap, pairs[start:stop])
