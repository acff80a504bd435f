from collections.abc import Callable

from ...arrays import Reals
from ..reading.decoding import Binarizer
from .terms import LikelihoodKernel

class BitTerm(LikelihoodKernel):
    def __init__(
        self,
        decoder: Binarizer,
        table: Reals,
        n_columns: int,
        zero_score: Reals,
        make_zero_rows: Callable[[], Reals],
    ) -> None: ...
