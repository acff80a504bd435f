from ...arrays import Codes, Reals
from ..reading.blocks import Reader
from ..reading.decoding import Binarizer, Decoder
from ..reading.leveler import Leveler
from .grouping import Counter

class BitCounter(Counter):
    def __init__(
        self, decoder: Binarizer, totals: Reals, ones: Reals, marked: Reals | None
    ) -> None: ...

class LevelCounter(Counter):
    def __init__(self, decoder: Leveler, counts: Reals) -> None: ...
    def add_leading(self, X: Reader, labels: Codes, weights: Reals | None) -> int: ...

class SumCounter(Counter):
    def __init__(self, decoder: Decoder, counts: Reals) -> None: ...
