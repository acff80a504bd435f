from ..arrays import Reals
from .decoding import Binarizer, Decoder, Leveler
from .grouping import Counter

class BitCounter(Counter):
    def __init__(
        self, decoder: Binarizer, totals: Reals, ones: Reals, marked: Reals | None
    ) -> None: ...

class LevelCounter(Counter):
    def __init__(self, decoder: Leveler, counts: Reals) -> None: ...

class SumCounter(Counter):
    def __init__(self, decoder: Decoder, counts: Reals) -> None: ...
