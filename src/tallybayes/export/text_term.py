"""A term of raw text has no `Formula`."""

from ..model.tally import Tally
from ..parts.text.part import TextPart
from ..parts.text.term import TextTerm
from .formula import Formula, refuse_raw_text, refuse_text_column
from .terms import add_term


@add_term.register
def _refuse_text(term: TextTerm, part: TextPart, tally: Tally, formula: Formula) -> None:
    if len(tally.parts) == 1:
        refuse_raw_text(tally.schema.owner, "Export a MultinomialNB of counts instead.")
    refuse_text_column(formula.describe(term.column))
