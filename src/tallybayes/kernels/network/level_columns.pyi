import numpy as np

from ...arrays import Positions
from ..reading.blocks import Reader
from ..reading.leveler import Leveler

UNKNOWN: int
COARSE_UNKNOWN: int

def write_levels(rule: Leveler, X: Reader, fine: np.ndarray) -> None: ...
def coarsen(
    fine: np.ndarray, coarse: np.ndarray, sources: Positions, starts: Positions, maps: np.ndarray
) -> None: ...
