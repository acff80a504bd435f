from ..arrays import Mask, Reals
from .held_out import HeldOut
from .term_shapes import Term

class HeldOutMoments(HeldOut):
    def __init__(
        self,
        finite: Term,
        moments: Reals,
        stand_ins: Reals,
        noise: Reals,
        lone_values: Reals,
        borrowed: Mask,
        weighted: bool,
    ) -> None: ...

class HeldOutSmoothedMoments(HeldOutMoments):
    def __init__(self, smoothing: float, variances: Reals, *arguments: object) -> None: ...
