"""A model of several labels a text has one feature, and no table or picture of all its tokens."""

from ...arrays import Reals
from ...parts.multilabel.part import MultiLabelPart
from ...parts.multilabel.term import LabelTerm
from ..common.describer import Describer
from ..common.scorecard import Card
from ..common.separations import Gains


class MultiLabelDescriber(Describer[MultiLabelPart, LabelTerm]):
    def add_separations(self, alone: Reals, gains: Gains) -> None:
        alone[self.part.column] = len(self.tally.classes) and any(self.part.counts.vocabulary.sizes)

    def cards(self, names: object, log_prior: Reals) -> list[Card]:
        raise TypeError(
            f"{self.tally.schema.owner} has no scorecard, as what a term adds depends on the rest "
            "of the text. Use its explain or top_terms."
        )

    def check_drawable(self) -> None:
        raise TypeError(
            f"{self.tally.schema.owner} has too many tokens to draw. Use its top_terms, or "
            "plot.evidence."
        )
