import numpy as np

from ...arrays import Codes, Positions, Reals
from .tables import Links

class LinkTerms:
    def __init__(
        self, links: Links, counts: Reals, smoothed: Reals, kept: Reals, unit: float
    ) -> None: ...
    def fill_table(self, weights: Reals, table: np.ndarray, start: int, stop: int) -> None: ...
    def add_left_out(
        self,
        planes: np.ndarray,
        labels: Codes,
        leaving: Reals,
        slots: Positions,
        terms: np.ndarray,
        start: int,
        stop: int,
    ) -> None: ...
