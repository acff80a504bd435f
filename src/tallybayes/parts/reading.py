"""What a part provides for its weights to be fitted: its reading of some rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse

from ..arrays import Codes, Mask, Positions, Reals, ranges_of

# No part has more components than this, over the number of classes.
ROW_CELLS = 2**17
# In fewer rows, leave-one-out may well miss real evidence, so the columns keep up to so much say.
FEW_ROWS, LEAST_SAY = 100, 0.4


def least_say(n_rows: float) -> float:
    return LEAST_SAY * max(1 - n_rows / FEW_ROWS, 0)


class Runs(NamedTuple):
    """Rows to score, each while some counted rows, its run's members, are out of the counts.

    Run k scores the row scored[k], and its members are those from bounds[k] to bounds[k + 1].
    """

    scored: Positions
    bounds: Positions
    # A member is the cells of this row, leaving this class with this weight.
    members: Positions
    codes: Codes
    weights: Reals

    @classmethod
    def of_strangers(cls, scored: Positions) -> Self:
        """For rows that were not counted, so that nothing leaves."""
        bounds = np.zeros(len(scored) + 1, np.intp)
        return cls(scored, bounds, np.empty(0, np.intp), np.empty(0, np.int32), np.empty(0))

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        scored, _, *members = map(np.concatenate, zip(*pieces, strict=True))
        lengths = np.concatenate([[0], *(np.diff(piece.bounds) for piece in pieces)])
        return cls(scored, lengths.cumsum(), *members)

    def take(self, numbers: Positions) -> Self:
        lengths = np.diff(self.bounds)[numbers]
        own = ranges_of(self.bounds[numbers], lengths)
        members = self.members[own], self.codes[own], self.weights[own]
        return type(self)(self.scored[numbers], np.append(0, lengths.cumsum()), *members)

    def between(self, start: int, stop: int) -> Self:
        own = slice(self.bounds[start], self.bounds[stop])
        bounds = self.bounds[start : stop + 1] - own.start
        members = self.members[own], self.codes[own], self.weights[own]
        return type(self)(self.scored[start:stop], bounds, *members)


class Components(NamedTuple):
    """What is fitted of a part's weights: weights = coefficients @ mix.

    All other fields have an entry for each component.
    """

    mix: scipy.sparse.csr_array
    # Numbered from 0, in rising order. Like components first share one factor.
    bundles: Positions
    # The coefficients that are believed before any evidence, and the least that each may have.
    defaults: Reals
    floors: Reals
    # How hard each is pulled towards its bundle's value, in rows.
    pulls: Reals
    # How many of its standard errors each must earn.
    doubts: Reals


class Likeness(ABC):
    """How alike some rows are, as one part reads them."""

    @abstractmethod
    def fingerprints(self) -> np.ndarray:
        """A uint64 for each row, equal for rows that the part cannot tell apart."""

    @abstractmethod
    def keys(self, rows: Positions) -> np.ndarray:
        """uint32 (bands, rows). Look-alikes are likely to agree in some band, and others not."""

    @abstractmethod
    def shared_surprise(self, first: Positions, second: Positions) -> Reals:
        """For each pair of rows, minus the log of how common each thing is that both have.

        That of a row and itself is its whole surprise. Pairs of one first row are side by side.
        """


class Reading(Likeness):
    """Some rows as one part reads them. It is good for as long as the part's counts stay."""

    @abstractmethod
    def write_evidence(
        self, runs: Runs, mix: scipy.sparse.csr_array, out: np.ndarray
    ) -> Mask | None:
        """Fill `out`, which is float32 zeros of (components, runs, classes - 1), with each
        component's log odds of each class against the last.

        A part whose term can tell that a row holds no evidence returns which runs hold any.
        """
