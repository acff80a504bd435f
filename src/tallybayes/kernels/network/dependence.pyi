import numpy as np

from ...arrays import Positions, Reals

def fill_gains(
    coarse: np.ndarray,
    sizes: Positions,
    bounds: Positions,
    weights: Reals,
    pairs: Positions,
    doubt: float,
    gains: Reals,
    start: int,
    stop: int,
) -> None: ...
def fill_chi_squares(
    bits: np.ndarray,
    bounds: Positions,
    shares: Reals,
    n_rows: Reals,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None: ...
