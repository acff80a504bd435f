import numpy as np

from ...arrays import Positions, Reals

def hash_levels(fine: np.ndarray, columns: Positions) -> np.ndarray: ...
def add_shared(
    levels: np.ndarray, values: Reals, first: Positions, second: Positions, out: Reals
) -> None: ...
