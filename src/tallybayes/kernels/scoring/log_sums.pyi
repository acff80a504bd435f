import numpy as np

from ...arrays import Reals

SEGMENT_LENGTH: int

def sum_segments(
    a: np.ndarray, b: Reals | None, out: Reals, signs: Reals | None, start: int, stop: int
) -> None: ...
