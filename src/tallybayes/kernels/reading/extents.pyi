from ...arrays import Reals
from .blocks import Reader
from .decoding import Decoder

def extents(
    X: Reader, weights: Reals | None, checker: Decoder | None, start: int, stop: int
) -> Reals: ...
