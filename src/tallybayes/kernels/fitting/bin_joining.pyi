import numpy as np

from ...arrays import Positions, Reals

def join_bins(
    counts: Reals,
    bounds: Positions,
    least_rows: Reals,
    max_bins: int,
    min_gain: float,
    is_first: np.ndarray,
) -> Reals: ...
