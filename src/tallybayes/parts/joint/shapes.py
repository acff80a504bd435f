"""Each class's mean and covariance in each region and in all, from its sums."""

from typing import NamedTuple, Self

import numpy as np
import scipy.linalg

from ...arrays import Reals
from ...kernels.joint.ellipsoids import Ellipsoids
from ...threads.blas import one_blas_thread

# Student's degrees of freedom, for the term of the shared covariance and for that of a class's own.
FREEDOMS = (64.0, 4.0)
# A class's mean starts from so many rows at the centre, and its covariance from so many rows for
# each direction that have the shared one.
MEAN_ROWS, ROWS_PER_DIRECTION = 0.5, 0.25
# More than rounding can have taken from any variance, as a share of the sum of all.
SLACK = 1e-9


class Shapes(NamedTuple):
    """By region and class. The last region is all of them. For the fields, see `Ellipsoids`."""

    means: Reals
    roots: Reals
    mean_rows: Reals
    scatter_rows: Reals
    class_rows: Reals

    @classmethod
    def of_sums(cls, sums: Reals, row_weight: float) -> Self:
        sums = np.concatenate([sums.swapaxes(0, 1), sums.sum(axis=1)[None]]) / row_weight
        n_rows, size = np.ascontiguousarray(sums[..., 0, 0]), sums.shape[-1] - 1
        mean_rows, shared_rows = n_rows + MEAN_ROWS, ROWS_PER_DIRECTION * size
        means = sums[..., 0, 1:] / mean_rows[..., None]
        scatters = sums[..., 1:, 1:] - sums[..., 1:, :1] * means[..., None, :]
        ridges = np.maximum(shared_rows, SLACK * np.linalg.trace(sums))
        scatters += ridges[..., None, None] * np.eye(size)
        with one_blas_thread():
            roots = scipy.linalg.inv(
                np.linalg.cholesky(scatters, upper=True), assume_a="upper triangular"
            )
        class_rows = mean_rows.copy()
        class_rows[:-1] = mean_rows[:-1].sum(axis=0)
        return cls(means, roots, mean_rows, n_rows + shared_rows, class_rows)

    @property
    def covariance_roots(self) -> Reals:
        """A residual times its root has a covariance of 1."""
        return self.roots * np.sqrt(self.scatter_rows)[..., None, None]

    @property
    def log_shares(self) -> Reals:
        """Of each class's rows, in each region."""
        return np.log(self.mean_rows / self.class_rows)

    def ellipsoids(self) -> Ellipsoids:
        return Ellipsoids(*self, *FREEDOMS)
