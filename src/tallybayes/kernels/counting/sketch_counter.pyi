import numpy as np

from ...arrays import Codes, Positions, Reals
from ..reading.decoding import Decoder
from .grouping import Counter

class SketchCounter(Counter):
    def __init__(
        self,
        decoder: Decoder,
        keys: np.ndarray,
        sums: Reals,
        index: np.ndarray,
        sizes: Codes,
        shifts: Codes,
    ) -> None: ...
    def find(self, columns: Positions, keys: np.ndarray, shifts: Codes) -> Positions: ...
    def drop_empty_keys(self) -> None: ...
    def merge(
        self,
        keys: np.ndarray,
        sums: Reals,
        sizes: Codes,
        shifts: Codes,
        theirs: Positions,
        ours: Positions,
        classes: Positions,
    ) -> None: ...
