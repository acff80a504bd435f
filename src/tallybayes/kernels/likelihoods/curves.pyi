import numpy as np

from ...arrays import Reals

def spreads(moments: Reals) -> Reals: ...
def fill_curves(
    moments: Reals,
    overall: Reals,
    noise: Reals,
    epsilon: float,
    stand_ins: Reals,
    curves: Reals,
    start: int,
    stop: int,
) -> None: ...
def fill_gaussian_table(
    means: Reals, variances: Reals, always: np.ndarray, table: Reals, start: int, stop: int
) -> Reals: ...
