from ...arrays import Codes, Positions, Reals
from .blocks import Reader
from .decoding import Decoder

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
