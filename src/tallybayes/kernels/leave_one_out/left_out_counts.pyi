from ...arrays import Reals
from ..scoring.terms import LikelihoodKernel
from .left_out import LeftOut

class LeftOutBits(LeftOut):
    def __init__(
        self,
        finite: LikelihoodKernel,
        zero_kernel: LikelihoodKernel | None,
        totals: Reals,
        ones: Reals,
        marked: Reals,
        alpha_one: Reals,
        alpha_zero: Reals,
        trusted: float,
        exact: bool,
    ) -> None: ...

class LeftOutLevels(LeftOut):
    def __init__(
        self,
        finite: LikelihoodKernel,
        zero_kernel: LikelihoodKernel | None,
        counts: Reals,
        totals: Reals,
        alpha: Reals,
        masses: Reals,
        slot_weights: Reals | None,
        kept: Reals | None,
        trusted: float,
    ) -> None: ...

class LeftOutSums(LeftOut):
    def __init__(
        self,
        finite: LikelihoodKernel,
        zero_kernel: LikelihoodKernel | None,
        counts: Reals,
        alpha: Reals,
        totals: Reals,
        trusted: float,
        complement: bool = False,
        log_sums: Reals | None = None,
    ) -> None: ...

class LeftOutWords(LeftOut):
    def __init__(
        self,
        finite: LikelihoodKernel,
        zero_kernel: LikelihoodKernel | None,
        counts: Reals,
        alpha: float,
        trusted: float,
    ) -> None: ...
