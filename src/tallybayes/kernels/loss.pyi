from ..arrays import Codes, Reals

def loss_sums(
    scores: Reals, labels: Codes, weights: Reals, slope: float, intercept: Reals, max_loss: float
) -> Reals: ...
