import numpy as np

from ...arrays import Codes, Positions, Reals
from .tables import Tables

class TableScores:
    def __init__(
        self, tables: Tables, counts: Reals, smoothed: Reals, kept: Reals, unit: float
    ) -> None: ...
    def fill(self, weights: Reals, cell_scores: np.ndarray, start: int, stop: int) -> None: ...
    def add_left_out(
        self,
        fine: np.ndarray,
        coarse: np.ndarray,
        labels: Codes,
        leaving: Reals,
        slots: Positions,
        terms: np.ndarray,
        start: int,
        stop: int,
    ) -> None: ...
