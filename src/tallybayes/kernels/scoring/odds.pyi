import numpy as np

from ...arrays import Codes, Positions, Reals
from ..reading.blocks import Reader
from ..reading.decoding import Decoder
from ..reading.leveler import Leveler

class Odds:
    def write_dense(self, X: Reader, pairs: Codes, weight: float, out: Reals) -> None: ...
    def to_sparse(
        self, X: Reader, pairs: Codes, weight: float, last: int
    ) -> tuple[Reals, Codes, np.ndarray]: ...

class LookupOdds(Odds):
    def __init__(
        self, decoder: Leveler, table: Reals, n_classes: int, targets: Positions
    ) -> None: ...

class LinearOdds(Odds):
    def __init__(
        self,
        decoder: Decoder,
        slopes: Reals,
        constants: Reals | None,
        n_classes: int,
        targets: Positions,
    ) -> None: ...

class BagOdds(LinearOdds):
    def __init__(
        self, decoder: Decoder, slopes: Reals, n_classes: int, targets: Positions
    ) -> None: ...

class QuadraticOdds(Odds):
    def __init__(
        self, decoder: Decoder, table: Reals, always: np.ndarray, n_classes: int, targets: Positions
    ) -> None: ...

def add_cell_odds(
    cells: Codes, targets: Positions, table: np.ndarray, n_classes: int, pairs: Codes, out: Reals
) -> None: ...
def pick_pairs(scores: Reals, label: int, against: int) -> Codes: ...
def mark_surplus(odds: Reals, zeros: Reals, indptr: np.ndarray, priors: Reals) -> None: ...
