"""Share out among the columns what the directions say.

The directions are turned so that each lies as near to one column as uncorrelated ones can. A sum
over directions is then a sum over columns, whatever their order, and two columns that differ little
get no huge shares that cancel.
"""

from collections.abc import Sequence

import numpy as np

from ...arrays import Codes, Mask, Reals
from ...threads.blas import one_blas_thread
from .directions import Directions, Points
from .shapes import FREEDOMS, Shapes


def slopes(distances: Reals, powers: Reals | float, scale: float) -> Reals:
    """-powers / 2 * log(1 + distances / scale), for each unit of the distances"""
    ratios = np.maximum(distances / scale, np.finfo(float).eps)
    return -0.5 * powers / scale * np.log1p(ratios) / ratios


class ColumnShares:
    def __init__(self, directions: Directions, shapes: Shapes, weights: Sequence[float]) -> None:
        self.means, self.roots, self.weights = shapes.means, shapes.covariance_roots, weights
        self.log_diagonals = np.log(self.roots.diagonal(axis1=1, axis2=2))
        ranges = directions.highs - directions.lows
        with one_blas_thread():
            left, _, right = np.linalg.svd(directions.axes * ranges[:, None], full_matrices=False)
            # (directions, columns), with orthonormal rows.
            self.turn = (left @ right).T
            vectors, lengths, _ = np.linalg.svd(self.roots)
            log_roots = vectors * np.log(lengths)[:, None, :] @ vectors.mT
            # (classes, columns): the shares of the log density at each class's mean.
            self.heights = np.array([self.diagonal(matrix) for matrix in log_roots])

    def diagonal(self, matrix: Reals) -> Reals:
        """By column, the shares of the trace of a matrix over the directions."""
        return (matrix @ self.turn * self.turn).sum(axis=0)

    def odds(self, points: Points, is_gap: Mask, pairs: Codes) -> Reals:
        """(rows, columns). A gap gets nothing."""
        with one_blas_thread():
            (ours, our_totals), (theirs, their_totals) = (self._scores(points, c) for c in pairs.T)
        odds = np.where(is_gap, 0, ours - theirs)
        # What fell to the gaps goes to the other cells, each by its size.
        sizes = np.where(is_gap, 0, np.abs(odds) + np.finfo(float).eps)
        rest = our_totals - their_totals - odds.sum(axis=1)
        return odds + sizes * (rest / np.maximum(sizes.sum(axis=1), np.finfo(float).eps))[:, None]

    def _scores(self, points: Points, classes: Codes) -> tuple[Reals, Reals]:
        """Each row's score for one class: by column, and in all."""
        clarities, residuals = 1 - points.blurs, points.places - self.means[classes]
        sizes, clear = clarities.sum(axis=1), clarities * residuals
        # Its product with the residual is the squared distance under the class's own covariance.
        pulls = np.empty(residuals.shape)
        for c in np.unique(classes).tolist():
            rows, root = classes == c, self.roots[c]
            pulls[rows] = clear[rows] @ root * clarities[rows] @ root.T * clarities[rows]
        gradients = np.zeros(residuals.shape)
        for pull, weight, freedom in zip((clear, pulls), self.weights, FREEDOMS, strict=True):
            distances = np.vecdot(pull, residuals)
            gradients += weight * slopes(distances, sizes + freedom, freedom)[:, None] * pull
        heights = np.vecdot(clarities, self.log_diagonals[classes])
        by_column = (gradients @ self.turn) * (residuals @ self.turn)
        by_column += self.weights[1] * self.heights[classes]
        return by_column, np.vecdot(gradients, residuals) + self.weights[1] * heights
