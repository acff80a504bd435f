from collections.abc import Callable

from ...arrays import Codes, Mask, Reals
from ..scoring.terms import Term

class LeftOut(Term):
    @property
    def starts_from_zeros(self) -> bool: ...
    def zero_rows(self, label: int, weights: Reals) -> Reals: ...
    def use_curves(self, curves: Reals) -> None: ...

class LeftOutByFormula(Term):
    def __init__(
        self, ordinary: Term, formula: Callable[[Reals, Codes, Reals], tuple[Reals, Reals, Mask]]
    ) -> None: ...
