from ..arrays import Codes, Reals

def loss_sums(
    terms: Reals,
    labels: Codes,
    row_weights: Reals,
    weights: Reals,
    intercept: Reals,
    max_loss: float,
    start: int,
    stop: int,
) -> Reals: ...
