"""What the tokens of a text add to the scores."""

from typing import Any

import numpy as np

from ...arrays import Codes, Reals
from ...inputs import Input
from ...inputs.texts import column_texts, read_texts, text_spans
from ...kernels.scoring.scorer import from_joint
from ...kernels.text.texts import Texts
from ...kernels.text.token_scores import TextScorer
from ...threads import parallel_map, plan
from ..term import Baseline, Term

# Up to so many texts, of so many bytes in all, are not worth a thread.
FEW_TEXTS, FEW_BYTES = 64, plan.MIN_SPAN_BYTES


def joint_scores(scorer: TextScorer, texts: Texts, starts: Reals) -> Reals:
    """`starts` is what the scores start from for a text with no known token, and with one."""
    joint = np.empty((len(texts), starts.shape[1]))
    scorer.score(texts, 0, starts, joint)
    return joint


def starts_of(baseline: Baseline) -> Reals:
    return np.array([baseline.without_evidence, baseline.scores])


class TextTerm(Term):
    def __init__(self, column: int, scorer: TextScorer, baseline: Baseline) -> None:
        self.column, self.columns = column, np.array([column])
        self.scorer, self.starts = scorer, starts_of(baseline)

    def spans(self, data: Input) -> list[plan.Range]:
        return text_spans(data)

    def write_scores(
        self, data: Input, mode: int, out: np.ndarray, matched: dict[int, bool]
    ) -> None:
        texts = column_texts(data, self.column)
        out[:] = from_joint(joint_scores(self.scorer, texts, self.starts), mode)

    def score_directly(self, X: Any, mode: int) -> np.ndarray | None:
        if type(X) is not list or not 0 < len(X) <= FEW_TEXTS or type(X[0]) is not str:
            return None
        texts = read_texts(X)
        if len(texts) > 1 and texts.n_bytes > FEW_BYTES:
            return None
        return from_joint(joint_scores(self.scorer, texts, self.starts), mode)

    def evidence(self, data: Input) -> Reals:
        """The scores without the baseline. They are NaN for a text that has no known token."""
        marks = np.zeros(self.starts.shape)
        marks[0] = np.nan
        return joint_scores(self.scorer, column_texts(data, self.column), marks)

    def for_rows(self, data: Input, n_threads: int | None) -> Term:
        return ScoredTexts(self, data, n_threads)

    def add_odds(self, data: Input, pairs: Codes, baseline_odds: Reals, out: Reals) -> None:
        ours, theirs = np.take_along_axis(self.evidence(data), pairs, axis=1).T
        is_unknown = np.isnan(ours)
        out[:, self.column] += np.where(is_unknown, 0, ours - theirs)
        if not np.array_equal(*self.starts):
            ours, theirs = self.starts[0].take(pairs[is_unknown]).T
            baseline_odds[is_unknown] = ours - theirs


class ScoredTexts(TextTerm):
    """A term for some rows, which has read their texts once and for all."""

    def __init__(self, term: TextTerm, data: Input, n_threads: int | None) -> None:
        vars(self).update(vars(term))
        pieces = parallel_map(
            lambda span: term.evidence(data.rows(*span)), term.spans(data), n_threads
        )
        self.first_row, self.all_evidence = data.first_row, np.concatenate(pieces)

    def evidence(self, data: Input) -> Reals:
        start = data.first_row - self.first_row
        return self.all_evidence[start : start + data.n_rows]

    def write_scores(
        self, data: Input, mode: int, out: np.ndarray, matched: dict[int, bool]
    ) -> None:
        evidence, (without_evidence, start) = self.evidence(data), self.starts
        joint = evidence + start
        joint[np.isnan(evidence[:, 0])] = without_evidence
        out[:] = from_joint(joint, mode)
