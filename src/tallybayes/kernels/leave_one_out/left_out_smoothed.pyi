from collections.abc import Iterable

from ...arrays import Mask
from ..scoring.terms import Term
from .left_out_moments import LeftOutMoments, LeftOutSmoothedMoments

class LeftOutInterpolated(Term):
    @property
    def parts(self) -> tuple[LeftOutMoments, ...]: ...
    def __init__(
        self,
        exact: LeftOutSmoothedMoments,
        parts: Iterable[LeftOutMoments],
        candidates: Mask,
        heaviest: float,
    ) -> None: ...
