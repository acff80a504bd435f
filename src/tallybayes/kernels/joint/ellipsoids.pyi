import numpy as np

from ...arrays import Codes, Positions, Reals
from ..reading.blocks import Reader
from ..reading.decoding import Decoder

REACH: int

class Projector:
    n_columns: int
    size: int
    def __init__(
        self,
        decoder: Decoder,
        lows: Reals,
        highs: Reals,
        centres: Reals,
        axes: Reals,
        gap_blurs: Reals,
    ) -> None: ...
    def project(
        self, X: Reader, points: Reals, blurs: Reals | None, has_gap: np.ndarray
    ) -> None: ...

def read_columns(decoder: Decoder, X: Reader, rows: Positions) -> Reals: ...
def add_products(points: Reals, codes: Codes, weights: Reals, sums: Reals) -> None: ...

class Ellipsoids:
    n_classes: int
    size: int
    def __init__(
        self,
        means: Reals,
        roots: Reals,
        mean_rows: Reals,
        scatter_rows: Reals,
        shared_freedom: float,
        own_freedom: float,
    ) -> None: ...
    def score(
        self,
        projector: Projector,
        X: Reader,
        shared_weight: float,
        own_weight: float,
        baseline: Reals,
    ) -> Reals: ...

class LeftOut:
    def __init__(
        self,
        classes: Ellipsoids,
        points: Reals,
        blurs: Reals,
        runs: tuple[Positions, Positions, Positions, Codes, Reals],
    ) -> None: ...
    def log_densities(self) -> Reals: ...
