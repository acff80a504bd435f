import numpy as np

from ...arrays import Reals
from ..reading.decoding import Decoder
from ..reading.leveler import Leveler

def new_table(n_rows: int, n_classes: int) -> Reals: ...

class LikelihoodKernel:
    @property
    def decoder(self) -> Decoder: ...
    @property
    def n_classes(self) -> int: ...
    @property
    def n_columns(self) -> int: ...

class LinearKernel(LikelihoodKernel):
    def __init__(self, decoder: Decoder, table: Reals, n_columns: int, n_classes: int) -> None: ...

class ZeroRateKernel(LinearKernel): ...

class QuadraticKernel(LikelihoodKernel):
    def __init__(
        self, decoder: Decoder, table: Reals, log_heights: Reals, at_zero: Reals, always: np.ndarray
    ) -> None: ...

class LookupKernel(LikelihoodKernel):
    def __init__(self, decoder: Leveler, table: Reals, n_classes: int) -> None: ...
