from collections.abc import Callable

from ..arrays import Reals
from .decoding import Binarizer
from .term_shapes import Term

class BitTerm(Term):
    def __init__(
        self,
        decoder: Binarizer,
        table: Reals,
        n_columns: int,
        zero_score: Reals,
        make_zero_rows: Callable[[], Reals],
    ) -> None: ...
