"""Names for the array types that the package passes around."""

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]
Positions = NDArray[np.intp]
Codes = NDArray[np.int32]
Mask = NDArray[np.bool_]


def frozen(array: np.ndarray) -> np.ndarray:
    """Make an array that nothing else refers to read-only."""
    array.flags.writeable = False
    return array


def ranges_of(starts: Positions, widths: Positions) -> Positions:
    """The numbers of several ranges, one after another."""
    return np.repeat(starts - (widths.cumsum() - widths), widths) + np.arange(widths.sum())
