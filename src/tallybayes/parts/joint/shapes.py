"""Each class's mean and covariance, from its sums."""

from typing import NamedTuple, Self

import numpy as np

from ...arrays import Reals
from ...kernels.joint.ellipsoids import Ellipsoids
from ...threads.blas import one_blas_thread

# Student's degrees of freedom, for the term of the shared covariance and for that of a class's own.
FREEDOMS = (64.0, 4.0)
# A class's mean starts from so many rows at the centre, and its covariance from so many rows for
# each direction that have the shared one.
MEAN_ROWS, ROWS_PER_DIRECTION = 0.1, 0.25
# More than rounding can have taken from any variance, as a share of the sum of all.
SLACK = 1e-9


class Shapes(NamedTuple):
    """By class. For the fields, see `Ellipsoids`."""

    means: Reals
    roots: Reals
    mean_rows: Reals
    scatter_rows: Reals

    @classmethod
    def of_sums(cls, sums: Reals) -> Self:
        """`sums` is in rows."""
        n_rows, size = sums[:, 0, 0], sums.shape[1] - 1
        mean_rows, shared_rows = n_rows + MEAN_ROWS, ROWS_PER_DIRECTION * size
        means = sums[:, 0, 1:] / mean_rows[:, None]
        scatters = sums[:, 1:, 1:] - sums[:, 1:, :1] * means[:, None, :]
        ridges = np.maximum(shared_rows, SLACK * sums.trace(axis1=1, axis2=2))
        scatters += ridges[:, None, None] * np.eye(size)
        with one_blas_thread():
            roots = np.triu(np.linalg.inv(np.linalg.cholesky(scatters, upper=True)))
        return cls(means, roots, mean_rows, n_rows + shared_rows)

    @property
    def covariance_roots(self) -> Reals:
        """A residual times its class's root has a covariance of 1."""
        return self.roots * np.sqrt(self.scatter_rows)[:, None, None]

    def ellipsoids(self) -> Ellipsoids:
        return Ellipsoids(*self, *FREEDOMS)
