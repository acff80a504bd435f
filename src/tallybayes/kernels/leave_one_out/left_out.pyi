from collections.abc import Callable

from ...arrays import Codes, Mask, Reals
from ..scoring.terms import LikelihoodKernel

class LeftOut(LikelihoodKernel): ...

class LeftOutByFormula(LikelihoodKernel):
    def __init__(
        self,
        ordinary: LikelihoodKernel,
        formula: Callable[[Reals, Codes, Reals], tuple[Reals, Reals, Mask]],
    ) -> None: ...
