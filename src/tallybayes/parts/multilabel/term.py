"""What the tokens of a text say of each label against its absence."""

import numpy as np
import scipy.special

from ...arrays import Codes, Reals
from ...inputs import Input
from ...inputs.texts import column_texts, text_spans
from ...kernels.scoring.scorer import JOINT, LOG_PROBA, PROBA
from ...kernels.text.multilabel import LabelScorer
from ...threads import plan
from ..term import Term
from .steps import Steps

# Texts times labels that are scored at once, so that the steps' arrays stay in the cache.
STEP_CELLS = 2**15
FROM_LOG_ODDS = {JOINT: np.positive, PROBA: scipy.special.expit, LOG_PROBA: scipy.special.log_expit}


class LabelTerm(Term):
    """Its joint scores are each label's log odds. There is no best class."""

    def __init__(self, column: int, scorer: LabelScorer, steps: Steps) -> None:
        self.column, self.columns = column, np.array([column])
        self.scorer, self.steps = scorer, steps

    def spans(self, data: Input) -> list[plan.Range]:
        return text_spans(data)

    def write_scores(
        self, data: Input, mode: int, out: np.ndarray, matched: dict[int, bool]
    ) -> None:
        texts = column_texts(data, self.column)
        for start, stop in plan.ranges(len(out), STEP_CELLS // (out.shape[1] + 1) + 1):
            odds = self.steps.log_odds(*self.scorer.score(texts.take(np.arange(start, stop))))
            FROM_LOG_ODDS[mode](odds, out=out[start:stop])

    def add_odds(self, data: Input, pairs: Codes, baseline_odds: Reals, out: Reals) -> None:
        raise TypeError("A label is weighed against its absence, and not against another label.")
