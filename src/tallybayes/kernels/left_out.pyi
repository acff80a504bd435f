from collections.abc import Callable

from ..arrays import Codes, Mask, Reals
from .term_shapes import Term

class LeftOut(Term): ...

class LeftOutByFormula(Term):
    def __init__(
        self, ordinary: Term, formula: Callable[[Reals, Codes, Reals], tuple[Reals, Reals, Mask]]
    ) -> None: ...
