from ..arrays import Codes, Positions, Reals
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

class Leveler(Decoder):
    def __init__(
        self,
        offsets: Positions,
        widths: Positions,
        n_levels: int = 0,
        low: Reals | None = None,
        high: Reals | None = None,
        whole_values: bool = True,
        edges: Reals | None = None,
    ) -> None: ...
    @property
    def n_columns(self) -> int: ...
    @property
    def n_slots(self) -> int: ...
    def write_levels(self, X: Reader, out: Codes) -> None: ...
