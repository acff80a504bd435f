from ...arrays import Mask, Reals
from ..scoring.terms import LikelihoodKernel
from .left_out import LeftOut

class LeftOutMoments(LeftOut):
    def __init__(
        self,
        finite: LikelihoodKernel,
        moments: Reals,
        stand_ins: Reals,
        noise: Reals,
        lone_values: Reals,
        borrowed: Mask,
        weighted: bool,
        epsilon: float,
    ) -> None: ...

class LeftOutSmoothedMoments(LeftOutMoments):
    def __init__(self, smoothing: float, variances: Reals, *arguments: object) -> None: ...
