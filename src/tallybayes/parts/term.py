"""What every term provides: its scores, and their log odds shared out among the columns."""

import functools
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Codes, Positions, Reals
from ..inputs import Input
from ..threads.plan import Range
from .sparse_odds import SparseOdds, by_way_of_dense


class Baseline(NamedTuple):
    """What each class's score starts from. A term adds it in its own pass over the rows."""

    scores: Reals
    # For a row of which a term can tell that it holds no evidence at all.
    without_evidence: Reals

    @classmethod
    def zeros(cls, n_classes: int) -> Self:
        return cls(np.zeros(n_classes), np.zeros(n_classes))


class RecordLayout(NamedTuple):
    """How to turn a record into a row of numbers."""

    columns: list[int]
    # For each of those: the code of each of its values, or None if it holds numbers.
    codes: list[dict[Any, int] | None]


class Term(ABC):
    """Never changes. `mode` is one of the scorer's: joint scores, probabilities, their logs, or
    the best class."""

    # The columns of X that it reads, in rising order.
    columns: Positions
    # The most records that `score_cells` takes.
    most_records = 0

    @abstractmethod
    def spans(self, data: Input) -> list[Range]:
        """How to cut the rows for threads."""

    @abstractmethod
    def write_scores(
        self, data: Input, mode: int, out: np.ndarray, matched: dict[int, bool]
    ) -> None:
        """`matched` collects, for columns matched by value, whether any value was known."""

    @abstractmethod
    def add_odds(self, data: Input, pairs: Codes, baseline_odds: Reals, out: Reals) -> None:
        """Add to out[row, column] that cell's log odds between the row's pair of classes.

        `baseline_odds` has those of the baseline, and is corrected for rows with no evidence.
        """

    def for_rows(self, data: Input, n_threads: int | None) -> Term:
        """One for these rows alone, which may keep the work that their scores and odds share."""
        return self

    def sparse_odds(self, data: Input, pairs: Codes, baseline_odds: Reals) -> SparseOdds:
        add = functools.partial(self.add_odds, data, pairs, baseline_odds)
        return by_way_of_dense(data, self.columns, add)

    def odds_spans(self, data: Input) -> list[Range]:
        return self.spans(data)

    # Short ways for a few rows. Each gives None where the long way, or its messages, are needed.

    def score_directly(self, X: Any, mode: int) -> np.ndarray | None:
        """For X as the user gave it."""
        return None

    def record_layout(self) -> RecordLayout | None:
        return None

    def score_cells(self, cells: Reals, mode: int) -> np.ndarray | None:
        """For records that were read by `record_layout`."""
        return None
