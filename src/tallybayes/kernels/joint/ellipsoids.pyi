from ...arrays import Codes, Positions, Reals
from ..reading.blocks import Reader
from ..reading.decoding import Decoder

REACH: int

class Projector:
    n_columns: int
    n_regions: int
    size: int
    def __init__(
        self,
        decoder: Decoder,
        lows: Reals,
        highs: Reals,
        centres: Reals,
        axes: Reals,
        gap_blurs: Reals,
        prototypes: Reals,
    ) -> None: ...
    def project(self, X: Reader, places: Reals, blurs: Reals, regions: Codes) -> None: ...

def read_columns(decoder: Decoder, X: Reader, rows: Positions) -> Reals: ...
def add_products(points: Reals, codes: Codes, weights: Reals, sums: Reals) -> None: ...

class Ellipsoids:
    n_regions: int
    n_classes: int
    size: int
    def __init__(
        self,
        means: Reals,
        roots: Reals,
        mean_rows: Reals,
        scatter_rows: Reals,
        class_rows: Reals,
        shared_freedom: float,
        own_freedom: float,
    ) -> None: ...
    def score(
        self,
        projector: Projector,
        X: Reader,
        shared_weight: float,
        own_weight: float,
    ) -> Reals: ...

class LeftOut:
    def __init__(
        self,
        classes: Ellipsoids,
        points: Reals,
        blurs: Reals,
        regions: Codes,
        runs: tuple[Positions, Positions, Positions, Codes, Reals],
    ) -> None: ...
    def log_densities(self) -> Reals: ...
