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
