"""The sums and sums of products of the numbers, which show what only several say together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse

from ...arrays import Positions, Reals
from ...counts.removal import Removal
from ...encoders.numbers_or_times import NumbersOrTimes
from ...families.histogram import ANY_FINITE
from ...inputs import Input
from ...inputs.rows import Rows
from ...inputs.sampling import Sample
from ...kernels.counting.grouping import class_weights
from ...limits import require
from ...snapshots import Snapshot, restored_array
from ...threads import parallel_map, plan
from ..base import Draft, Part, PartSettings
from ..reading import Components
from ..row_weight import RowWeight
from ..term import Baseline
from .directions import Directions, Points
from .reading import JointReading
from .shapes import FREEDOMS, Shapes
from .sums import count_sums, no_sums, require_sums, row_work, subtracted
from .survey import survey
from .term import JointTerm

N_WEIGHTS = len(FREEDOMS)
# The most cells of a reading's points.
READ_CELLS = 2**22
# The rows that two weights need.
SCORED_ROWS = 2048
# How hard a weight is pulled to its start, in rows.
PULL = 3.0
# Among so many rows a weight must earn so many standard errors, or it is not worth the time that
# it takes to score. Fewer rows ask less.
PLENTY_ROWS, DOUBT = 6000, 1.5


@dataclass(frozen=True, eq=False)
class JointSettings(PartSettings):
    name = "joint"

    # The kinds of the columns that it may take.
    kinds: Sequence[str]

    def draft(self, sample: Sample, n_threads: int | None) -> Draft:
        by_kind = [sample.kinds.get(kind, np.empty(0, np.intp)) for kind in self.kinds]
        columns = np.sort(np.concatenate(by_kind))
        if len(columns) < 2:
            return Draft([])
        encoder = NumbersOrTimes(columns, ANY_FINITE).prepared(sample.rows, None, True, n_threads)
        if (directions := survey(encoder, sample)) is None:
            return Draft([])
        sums = no_sums(directions, 1)
        row_weight = RowWeight.of_new_rows(sample.row_weight)
        return Draft([JointPart(self, directions, sums, np.zeros(1), row_weight)])

    def restored(
        self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray], class_count: Reals
    ) -> JointPart:
        directions, kinds = Directions.restored(facts, arrays), self.schema.kinds or ()
        require(
            all(j < len(kinds) and kinds[j] in self.kinds for j in directions.encoder.columns),
            "the joint terms' columns are of other kinds",
        )
        side = directions.size + 1
        sums = restored_array(arrays, "sums", (len(class_count), directions.n_regions, side, side))
        require_sums(sums, class_count)
        row_weight = RowWeight.restored(facts["row_weight"], class_count)
        return JointPart(self, directions, sums, class_count.copy(), row_weight)


@dataclass(eq=False)
class JointPart(Part):
    settings: JointSettings
    directions: Directions
    # As `count_sums` gives them.
    sums: Reals
    # By class, the weight of all rows, also of those with gaps.
    class_count: Reals
    row_weight: RowWeight

    @property
    def n_cells(self) -> int:
        return self.sums.size

    def _with(self, sums: Reals, class_count: Reals, row_weight: RowWeight) -> Self:
        return type(self)(self.settings, self.directions, sums, class_count, row_weight)

    def count(self, rows: Rows, n_threads: int | None, *, is_all_data: bool) -> Self:
        sums = count_sums(self.directions, rows, self.settings.schema.owner, n_threads)
        class_count = class_weights(rows.codes, rows.weights, rows.n_classes)
        return self._with(sums, class_count, RowWeight.of_new_rows(self.row_weight.fresh))

    def plus(
        self,
        others: Sequence[Self],
        places: Sequence[Positions],
        n_classes: int,
        n_threads: int | None,
    ) -> Self:
        sums, class_count = no_sums(self.directions, n_classes), np.zeros(n_classes)
        for piece, own in zip([self, *others], places, strict=True):
            sums[own] += piece.sums
            class_count[own] += piece.class_count
        totals = [float(piece.class_count.sum()) for piece in (self, *others)]
        row_weight = self.row_weight.plus([other.row_weight for other in others], totals)
        return self._with(sums, class_count, row_weight)

    def minus(self, rows: Rows, removal: Removal, n_threads: int | None) -> Self:
        gone = count_sums(self.directions, rows, self.settings.schema.owner, n_threads)
        row_weight = self.row_weight.minus(float(self.class_count.sum()), rows)
        left = subtracted(self.sums, gone, removal)
        return self._with(left, removal.class_count[removal.kept], row_weight)

    def scaled(self, factors: Reals) -> Self:
        row_weight = self.row_weight.scaled(self.class_count, factors)
        sums = self.sums * factors[:, None, None, None]
        return self._with(sums, self.class_count * factors, row_weight)

    def snapshot(self) -> Snapshot:
        facts, arrays = self.directions.snapshot()
        return facts | {"row_weight": list(self.row_weight)}, arrays | {"sums": self.sums}

    def default_weights(self) -> Reals:
        """For the term of the shared covariance, and for that of each class's own."""
        return np.zeros(N_WEIGHTS)

    def shapes(self) -> Shapes:
        return Shapes.of_sums(self.sums, self.row_weight.mean)

    def term(self, weights: Reals, baseline: Baseline, n_threads: int | None) -> JointTerm:
        owner = self.settings.schema.owner
        return JointTerm(self.directions, self.shapes(), weights, baseline.scores, owner)

    def most_read_rows(self, data: Input) -> int:
        return READ_CELLS // self.directions.size

    def most_scored_rows(self, data: Input, n_classes: int) -> int:
        return SCORED_ROWS

    def read(self, data: Input, n_threads: int | None) -> JointReading:
        directions, owner = self.directions, self.settings.schema.owner
        points = Points.room_for(data.n_rows, directions.size)

        def read_span(span: plan.Range) -> None:
            directions.write(data.rows(*span), points.rows(slice(*span)), owner)

        converted = directions.rows_to_convert(data)
        parallel_map(
            read_span,
            plan.reading_spans(data.n_rows, row_work(directions, 0), converted),
            n_threads,
        )
        return JointReading(points, self.shapes().ellipsoids(), self.row_weight.mean, n_threads)

    def components(self, n_rows: float, n_classes: int, weights: Reals | None) -> Components:
        mix, none = scipy.sparse.eye_array(N_WEIGHTS, format="csr"), np.zeros(N_WEIGHTS)
        if weights is None:
            doubts = none + DOUBT * min(n_rows / PLENTY_ROWS, 1)
            return Components(mix, np.arange(N_WEIGHTS), none, none, none + PULL, doubts)
        return Components(mix, np.zeros(N_WEIGHTS, np.intp), weights, none, none + PULL, none)
