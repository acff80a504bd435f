import numpy as np

from ...arrays import Positions

def find_candidates(
    keys: np.ndarray, asked: Positions, most: int
) -> tuple[Positions, Positions]: ...
