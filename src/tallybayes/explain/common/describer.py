"""All that explaining needs of a part's counts, and the one place that asks for its type."""

import functools
from typing import NamedTuple, cast

import numpy as np

from ...arrays import Mask, Positions, Reals
from ...families.profiles import Profile
from ...inputs import Input
from ...model.tally import Tally
from ...parts.base import Part
from ...parts.term import Term
from .drift import CountedLevels
from .effect_curves import EffectCurve
from .scorecard import Card
from .separations import Gains


class RowNotes(NamedTuple):
    """What an explanation says of a row beside its weights. Each part fills in its own columns."""

    skipped: Mask
    bins: dict[int, str]
    words: dict[int, dict[str, float]]
    # The places of the two classes.
    pair: tuple[int, int]


class Describer[OwnPart: Part, OwnTerm: Term]:
    """For use under the tally's lock. By default, a part has nothing to add."""

    def __init__(self, part: OwnPart, tally: Tally, n_threads: int | None) -> None:
        self.part, self.tally, self.n_threads = part, tally, n_threads
        self.place = tally.parts.index(part)
        self.weights = tally.weighting.weights[self.place]

    @property
    def term(self) -> OwnTerm:
        """Asking for it makes the whole model, which freezes the counts of some parts."""
        return cast(OwnTerm, self.tally.model(self.n_threads).terms[self.place])

    def note_row(self, row: Input, odds: Reals, notes: RowNotes) -> None:
        """`odds` has the log odds that each of the row's cells adds."""

    def add_separations(self, alone: Reals, gains: Gains) -> None:
        """Fill in its share of the fields of `Separations`."""

    def cards(self, names: np.ndarray, log_prior: Reals) -> list[Card]:
        """Its rows of the scorecard. `names` has those of all columns of X."""
        return []

    def counted_levels(self) -> list[CountedLevels]:
        """For the columns that it has bins or levels of. They share none of its counts."""
        return []

    def parents(self) -> dict[int, list[int]] | None:
        """For the columns that have any. None if this type of part never has."""
        return None

    def check_drawable(self) -> None:
        """Refuse a model of which no picture can be drawn."""

    def mark_identifiers(self, is_identifier: Mask) -> None:
        """Mark the columns that only name their rows."""

    def profiles(self) -> list[tuple[Positions, Profile]]:
        """Each with the columns that it is of."""
        return []

    def effect_curve(self, column: int) -> EffectCurve | None:
        """None for a column that it does not score."""
        return None


@functools.singledispatch
def describer_of(part: Part, tally: Tally, n_threads: int | None) -> Describer:
    return Describer(part, tally, n_threads)
