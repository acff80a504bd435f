from ..arrays import Reals
from .held_out import HeldOut
from .term_shapes import Term

class HeldOutBits(HeldOut):
    def __init__(
        self,
        finite: Term,
        zero_term: Term | None,
        totals: Reals,
        ones: Reals,
        marked: Reals,
        alpha_one: Reals,
        alpha_zero: Reals,
        trusted: float,
        exact: bool,
    ) -> None: ...

class HeldOutLevels(HeldOut):
    def __init__(
        self,
        finite: Term,
        zero_term: Term | None,
        counts: Reals,
        totals: Reals,
        alpha: Reals,
        masses: Reals,
        slot_weights: Reals | None,
        kept: Reals | None,
        trusted: float,
    ) -> None: ...

class HeldOutSums(HeldOut):
    def __init__(
        self,
        finite: Term,
        zero_term: Term | None,
        counts: Reals,
        alpha: Reals,
        totals: Reals,
        trusted: float,
        complement: bool = False,
        log_sums: Reals | None = None,
    ) -> None: ...
