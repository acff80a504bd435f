"""What the order of some rows says about how far they belong together."""

import numpy as np

from ..arrays import Codes, Reals

# The most rows on each side of a row that are taken to belong with it.
BESIDE = 8
# In standard errors.
BEYOND_CHANCE = 2.5


def class_correlations(codes: Codes) -> Reals:
    """Of rows that lie 1 to BESIDE apart. Zeros if chance explains them."""
    shares = np.bincount(codes) / len(codes)
    chances = shares.take(codes) - shares @ shares / 2
    sums, squares = np.zeros((2, BESIDE))
    for step in range(1, BESIDE + 1):
        surplus = (codes[step:] == codes[:-step]) - chances[step:] - chances[:-step]
        sums[step - 1], squares[step - 1] = surplus.sum(), np.square(surplus).sum()
    if (sums.cumsum() <= BEYOND_CHANCE * np.sqrt(squares.cumsum())).all():
        return np.zeros(BESIDE)
    return np.maximum(sums, 0) / (len(codes) * (1 - shares @ shares))
