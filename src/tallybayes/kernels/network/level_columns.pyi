import numpy as np

from ...arrays import Positions
from ..reading.blocks import Reader
from ..reading.leveler import Leveler

UNKNOWN: int

def write_planes(rule: Leveler, X: Reader, planes: np.ndarray) -> None: ...
def coarsen(
    planes: np.ndarray, sources: Positions, starts: Positions, maps: np.ndarray
) -> None: ...
