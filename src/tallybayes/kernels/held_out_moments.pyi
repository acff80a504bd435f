from ..arrays import Mask, Reals
from .held_out import HeldOut
from .likelihood import Term

class HeldOutMoments(HeldOut):
    def __init__(
        self,
        finite: Term,
        moments: Reals,
        stand_ins: Reals,
        epsilon: float,
        lone_values: Reals,
        borrowed: Mask,
    ) -> None: ...
