from collections.abc import Callable

from ...arrays import Codes, Mask, Reals
from ..scoring.terms import Term

class LeftOut(Term): ...

class LeftOutByFormula(Term):
    def __init__(
        self, ordinary: Term, formula: Callable[[Reals, Codes, Reals], tuple[Reals, Reals, Mask]]
    ) -> None: ...
