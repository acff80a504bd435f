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
        self.log_diagonals, self.log_shares = (
            np.log(np.linalg.diagonal(self.roots)),
            shapes.log_shares,
        )
        ranges = directions.highs - directions.lows
        with one_blas_thread():
            left, _, right = np.linalg.svd(directions.axes * ranges[:, None], full_matrices=False)
            # (directions, columns), with orthonormal rows.
            self.turn = (left @ right).T
        self._heights: dict[tuple[int, int], Reals] = {}

    def heights(self, region: int, c: int) -> Reals:
        """By column, the shares of the log density at a class's mean."""
        if (region, c) not in self._heights:
            vectors, lengths, _ = np.linalg.svd(self.roots[region, c])
            self._heights[region, c] = self.diagonal(vectors * np.log(lengths) @ vectors.T)
        return self._heights[region, c]

    def diagonal(self, matrix: Reals) -> Reals:
        """By column, the shares of the trace of a matrix over the directions."""
        return (matrix @ self.turn * self.turn).sum(axis=0)

    def odds(self, points: Points, is_gap: Mask, pairs: Codes) -> Reals:
        """(rows, columns). A gap gets nothing."""
        with one_blas_thread():
            (ours, our_totals), (theirs, their_totals) = (self._scores(points, c) for c in pairs.T)
        odds = np.where(is_gap, 0, ours - theirs)
        # What fell to the gaps, and what the region says, goes to the other cells by size.
        sizes = np.where(is_gap, 0, np.abs(odds) + np.finfo(float).eps)
        rest = our_totals - their_totals - odds.sum(axis=1)
        return odds + sizes * (rest / np.maximum(sizes.sum(axis=1), np.finfo(float).eps))[:, None]

    def _scores(self, points: Points, classes: Codes) -> tuple[Reals, Reals]:
        """Each row's score for one class: by column, and in all."""
        (places, blurs, regions), n_classes = points, self.means.shape[1]
        clarities, residuals = 1 - blurs, places - self.means[-1, classes]
        by_column, totals = self._distances(residuals, clarities * residuals, clarities, 0)
        residuals, pulls = places - self.means[regions, classes], np.empty(places.shape)
        ellipsoids = regions * n_classes + classes
        order = np.argsort(ellipsoids, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(ellipsoids[order])) + 1):
            region, c = divmod(int(ellipsoids[rows[0]]), n_classes)
            root, own = self.roots[region, c], clarities[rows]
            pulls[rows] = own * residuals[rows] @ root * own @ root.T * own
            by_column[rows] += self.weights[1] * self.heights(region, c)
        heights = np.vecdot(clarities, self.log_diagonals[regions, classes])
        totals += self.weights[1] * (heights + self.log_shares[regions, classes])
        own_by_column, own_totals = self._distances(residuals, pulls, clarities, 1)
        return by_column + own_by_column, totals + own_totals

    def _distances(
        self, residuals: Reals, pulls: Reals, clarities: Reals, density: int
    ) -> tuple[Reals, Reals]:
        """What one density takes off for its squared distances, which are residuals times pulls."""
        distances, freedom = np.vecdot(residuals, pulls), FREEDOMS[density]
        factors = self.weights[density] * slopes(
            distances, clarities.sum(axis=1) + freedom, freedom
        )
        return (factors[:, None] * pulls @ self.turn) * (residuals @ self.turn), factors * distances
