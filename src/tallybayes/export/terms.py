"""The one place that asks for a term's type. Each type registers in a module `*_term.py`."""

import functools

from ..model.tally import Tally
from ..parts.base import Part
from ..parts.term import Term
from .formula import Formula


@functools.singledispatch
def add_term(term: Term, part: Part, tally: Tally, formula: Formula) -> None:
    """Write a part's term into the formula, and what its columns hold if that is no numbers."""
    raise TypeError(f"Cannot export {tally.schema.owner}: {type(term).__name__} has no formula.")
