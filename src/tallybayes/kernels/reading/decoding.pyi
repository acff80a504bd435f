from ...arrays import Reals
from .blocks import Reader

class Decoder:
    def __init__(
        self, largest: float, *, signed_values: bool, whole_values: bool, gaps_allowed: bool
    ) -> None: ...
    @property
    def largest(self) -> float: ...
    @property
    def gaps_allowed(self) -> bool: ...
    def to_array(self, X: Reader, start: int = 0, stop: int | None = None) -> Reals: ...

PLAIN: Decoder

class Binarizer(Decoder):
    def __init__(self, threshold: float | None) -> None: ...
