import numpy as np

from ...arrays import Codes, Reals

def loss_sums(
    terms: np.ndarray,
    labels: Codes,
    row_weights: Reals,
    weights: Reals,
    intercept: Reals,
    max_loss: float,
    with_curvature: bool,
    start: int,
    stop: int,
) -> Reals: ...
