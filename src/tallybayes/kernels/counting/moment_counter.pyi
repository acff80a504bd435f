from ...arrays import Positions, Reals
from ..reading.decoding import Decoder
from .grouping import Counter

STATISTICS: tuple[int, int, int, int, int, int, int, int]

class MomentCounter(Counter):
    def __init__(self, decoder: Decoder, moments: Reals) -> None: ...

def merge_moments(into: Reals, added: Reals, classes: Positions) -> None: ...
