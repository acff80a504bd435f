"""Score some rows' points while other rows are out of the sums."""

import numpy as np
import scipy.sparse

from ...arrays import Positions, Reals
from ...inputs.sampling import new_generator
from ...kernels.joint.ellipsoids import Ellipsoids, LeftOut
from ...threads import plan
from ..reading import Reading, Runs
from .directions import Points
from .sums import PRODUCTS_PER_WORK


class JointReading(Reading):
    def __init__(
        self, points: Points, ellipsoids: Ellipsoids, row_weight: float, n_threads: int | None
    ) -> None:
        self.points, self.ellipsoids = points, ellipsoids
        self.row_weight, self.n_threads = row_weight, n_threads

    def fingerprints(self) -> np.ndarray:
        places, _, regions = self.points
        factors = new_generator().integers(2**63, size=places.shape[1], dtype=np.uint64) * 2 + 1
        return np.einsum("rk,k->r", places.view(np.uint64), factors) + regions.astype(np.uint64)

    # The same columns are in the network, whose levels say how alike two rows are.

    def keys(self, rows: Positions) -> np.ndarray:
        return np.empty((0, len(rows)), np.uint32)

    def shared_surprise(self, first: Positions, second: Positions) -> Reals:
        return np.zeros(len(first))

    def write_evidence(self, runs: Runs, mix: scipy.sparse.csr_array, out: np.ndarray) -> None:
        factors, size, n_classes = mix.toarray(), self.ellipsoids.size, self.ellipsoids.n_classes

        def write(start: int, stop: int) -> None:
            own = runs.between(start, stop)
            own = own._replace(weights=own.weights / self.row_weight)
            logs = LeftOut(self.ellipsoids, *self.points, own).log_densities()
            out[:, start:stop] = np.einsum("mt,trc->mrc", factors, logs[..., :-1] - logs[..., -1:])

        n_points = n_classes + len(runs.members) / max(len(runs.scored), 1)
        run_work = n_points * size * (1 + size / PRODUCTS_PER_WORK)
        plan.map_ranges(write, len(runs.scored), run_work, self.n_threads, 1)
