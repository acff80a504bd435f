from collections.abc import Iterable

from ..arrays import Mask
from .left_out_moments import LeftOutMoments, LeftOutSmoothedMoments
from .term_shapes import Term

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
