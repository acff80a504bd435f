import numpy as np

from ...arrays import Codes, Positions, Reals

PADDING: int

class Tables:
    def __init__(self, sizes: Positions, axes: Positions, n_fine: int) -> None: ...
    @property
    def n_fine(self) -> int: ...
    @property
    def n_tables(self) -> int: ...
    @property
    def n_cells(self) -> int: ...
    @property
    def starts(self) -> Positions: ...
    def cells(self, fine: np.ndarray, coarse: np.ndarray) -> Codes: ...
    def count(
        self,
        fine: np.ndarray,
        coarse: np.ndarray,
        labels: Codes,
        weights: Reals | None,
        counts: Reals,
        start: int,
        stop: int,
    ) -> None: ...
    def score(
        self,
        fine: np.ndarray,
        coarse: np.ndarray,
        cell_scores: np.ndarray,
        chosen: Positions,
        baseline: Reals,
    ) -> Reals: ...
