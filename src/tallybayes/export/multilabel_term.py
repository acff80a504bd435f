"""A term of raw text with several labels has no `Formula`."""

from ..model.tally import Tally
from ..parts.multilabel.part import MultiLabelPart
from ..parts.multilabel.term import LabelTerm
from .formula import Formula, refuse_raw_text
from .terms import add_term


@add_term.register
def _refuse_text(term: LabelTerm, part: MultiLabelPart, tally: Tally, formula: Formula) -> None:
    refuse_raw_text(tally.schema.owner, "Export a MultinomialNB of counts for each label instead.")
