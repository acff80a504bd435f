import numpy as np
import scipy.sparse

from ...arrays import Reals
from ...parts.reading import Runs
from .tables import Tables

class TableScores:
    def __init__(
        self, tables: Tables, counts: Reals, bandwidths: Reals, row_weight: float
    ) -> None: ...
    def fill(self, weights: Reals, cell_scores: np.ndarray, start: int, stop: int) -> None: ...

class LeftOutScores:
    def __init__(
        self,
        scores: TableScores,
        fine: np.ndarray,
        coarse: np.ndarray,
        runs: Runs,
        mix: scipy.sparse.csr_array,
    ) -> None: ...
    def add_odds(self, out: np.ndarray, start: int, stop: int) -> None: ...
