"""What the part for all numbers jointly has to say."""

import numpy as np

from ...arrays import Reals
from ...inputs import Input
from ...parts.joint.part import JointPart
from ...parts.joint.shapes import FREEDOMS
from ...parts.joint.shares import slopes
from ...parts.joint.term import JointTerm
from ...threads.blas import one_blas_thread
from ..common.chance import ratio
from ..common.describer import Describer, RowNotes
from ..common.scorecard import Card, Section, scorecard
from ..common.separations import Gains

# What a scorecard's lines of this part are given.
GIVEN = "all numbers jointly"


class JointDescriber(Describer[JointPart, JointTerm]):
    @property
    def _class_count(self) -> Reals:
        """Of the rows without gaps."""
        return self.part.sums[:, :, 0, 0].sum(axis=1)

    def note_row(self, row: Input, odds: Reals, notes: RowNotes) -> None:
        notes.skipped[self.term.columns] &= self.part.directions.gaps(row)[0]

    def add_separations(self, alone: Reals, gains: Gains) -> None:
        """As if each class's rows all lay at their mean distance, and there were one region."""
        sums, term = self.part.sums.sum(axis=1), self.term
        moments = ratio(sums, sums[:, :1, :1])
        overall, size = ratio(sums.sum(axis=0), sums[:, 0, 0].sum()), sums.shape[1] - 1
        by_direction = np.zeros((size, size))
        with one_blas_thread():
            for c, root in enumerate(term.shares.roots[-1]):
                residual = np.vstack([-term.shapes.means[-1, c], np.eye(size)])
                own, everyone = (residual.T @ about @ residual for about in (moments[c], overall))
                precisions = np.eye(size), root @ root.T
                for precision, weight, freedom in zip(
                    precisions, term.weights, FREEDOMS, strict=True
                ):
                    near, far = np.vdot(precision, own), np.vdot(precision, everyone)
                    # The slope of the log density between the two distances.
                    slope = slopes(abs(far - near), size + freedom, freedom + min(near, far))
                    by_direction += sums[c, 0, 0] * weight * slope * precision @ (own - everyone)
            separations = term.shares.diagonal(by_direction)
        alone[term.columns] += (separations - self._by_chance()).clip(0)

    def _by_chance(self) -> Reals:
        """What each column would get from the luck in the classes' means and covariances."""
        shared, own = self.term.weights
        size, n_classes = self.part.directions.size, np.count_nonzero(self._class_count)
        per_class = shared + own * (size + 3) / 2
        in_rows = max(n_classes - 1, 0) * per_class * np.square(self.term.shares.turn).sum(axis=0)
        return self.part.row_weight.mean * in_rows

    def cards(self, names: np.ndarray, log_prior: Reals) -> list[Card]:
        """No score belongs to one column, so there are only each class's mean and variance."""
        directions, term = self.part.directions, self.term
        ranges = directions.highs - directions.lows
        with one_blas_thread():
            back = np.linalg.pinv(directions.axes * ranges[:, None]) * ranges
            means = directions.centres + term.shapes.means[-1] @ back
            inverses = np.linalg.inv(term.shapes.covariance_roots[-1])
            variances = np.array([np.square(inverse @ back).sum(axis=0) for inverse in inverses])
        cells = {"given": np.full(len(ranges), GIVEN, object), "mean": means.T}
        cells |= {
            "variance": variances.T,
            "count": np.tile(self._class_count, (len(ranges), 1)),
        }
        return [scorecard([Section(term.columns, cells)], names, self.tally.classes, log_prior)]

    def effect_curve(self, column: int) -> None:
        if column in self.part.directions.encoder.columns:
            raise ValueError(
                "The model uses this feature only jointly with other numbers, so it has no curve "
                "of its own. See its contributions."
            )
