"""The rows among which some are scored, and their companions are sought."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Positions, Reals
from ..inputs.rows import Rows
from ..inputs.sampling import draw, draw_stretches, heaviest_row, row_weight, rows_in
from ..parts.base import Part

# It bounds the cost of a fit's weights, however many rows there are.
MOST_ROWS = 2**18
# For each row. So few do little harm if they stay in the counts.
FEW_COPIES = 0.2


class Pool(NamedTuple):
    """Rows that have weight, in the order of the input."""

    rows: Rows
    # Where each was in the input, and how many of its rows each stands for.
    positions: Positions
    stand_for: Reals

    @classmethod
    def for_parts(cls, rows: Rows, parts: Sequence[Part], stand_for: Reals | None = None) -> Self:
        """As many as the parts can afford."""
        n_wanted = min(MOST_ROWS, *(part.most_read_rows(rows.data) for part in parts))
        return cls.of(rows, n_wanted, stand_for)

    @classmethod
    def of(cls, rows: Rows, n_wanted: int, stand_for: Reals | None = None) -> Self:
        """With `stand_for`, the rows are a sample already."""
        weights = rows.weights
        if stand_for is not None:
            weights = stand_for if weights is None else stand_for * weights
        chosen, own = draw_stretches(rows.codes, weights, n_wanted)
        own = own if stand_for is None else own * stand_for[chosen]
        return cls(rows if len(chosen) == len(rows.codes) else rows.take(chosen), chosen, own)

    @property
    def weights(self) -> Reals:
        return np.ones(len(self.positions)) if self.rows.weights is None else self.rows.weights

    @property
    def total_weight(self) -> float:
        """That of all the rows that it stands for."""
        return float((self.weights * self.stand_for).sum())

    @property
    def row_weight(self) -> float:
        return row_weight(self.rows.weights, self.stand_for)

    @property
    def sizes(self) -> Reals:
        """How many rows each is: 1, unless it is very heavy."""
        return rows_in(self.weights, self.stand_for)

    def misses_copies(self, n_copies: float) -> bool:
        """Whether rows that have so many copies here have more outside.

        Those could not leave with them, so the weights must come from counts of the pool alone.
        """
        return bool(n_copies * (self.stand_for.mean() - 1) > FEW_COPIES)

    def one_row(self, rows: Positions) -> Reals:
        """The weight of each of these, or of one of the rows that a very heavy one is."""
        return np.minimum(self.weights[rows], heaviest_row(self.total_weight))

    def draw(self, n_wanted: int, n_together: int = 1) -> tuple[Positions, Reals]:
        """Rows to score, and the weight that each stands for. Each class keeps its weight."""
        codes, stands_for = self.rows.codes, self.weights * self.stand_for
        if n_together > 1:
            rows, factors = draw_stretches(codes, stands_for, n_wanted, n_together)
        else:
            rows, factors = draw(codes, stands_for, n_wanted)
        weights, whole = stands_for[rows] * factors, np.bincount(codes, stands_for)
        return rows, weights / np.bincount(codes[rows], weights)[codes[rows]] * whole[codes[rows]]
