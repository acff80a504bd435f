import numpy as np

from ...arrays import Codes, Positions, Reals

TABLE_PADDING: int

class Links:
    def __init__(self, sizes: Positions, axes: Positions) -> None: ...
    @property
    def n_links(self) -> int: ...
    @property
    def n_cells(self) -> int: ...
    @property
    def starts(self) -> Positions: ...
    def cells(self, planes: np.ndarray) -> Codes: ...
    def count(
        self,
        planes: np.ndarray,
        labels: Codes,
        weights: Reals | None,
        counts: Reals,
        start: int,
        stop: int,
    ) -> None: ...
    def score(
        self, planes: np.ndarray, table: np.ndarray, chosen: Positions, log_prior: Reals
    ) -> Reals: ...
