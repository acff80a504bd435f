from ...arrays import Positions, Reals
from ..reading.decoding import Decoder
from .grouping import Counter

PLANES: tuple[int, int, int, int, int, int, int, int]

class MomentCounter(Counter):
    def __init__(self, decoder: Decoder, moments: Reals) -> None: ...

def merge_moments(into: Reals, part: Reals, classes: Positions) -> None: ...
