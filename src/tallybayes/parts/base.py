"""What every part provides. Classes are only numbers here, and no part has a lock."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..arrays import Positions, Reals
from ..counts.removal import Removal
from ..inputs import Input
from ..inputs.rows import Rows
from ..inputs.sampling import Sample
from ..inputs.schema import Schema
from ..inputs.value_types.kinds import KindRules
from ..snapshots import Snapshot
from .reading import Components, Reading
from .term import Baseline, Term

# Takes the classes' weights, and adds a batch to both them and the part, or else to neither.
type Addition = Callable[[Reals], bool]


class Draft(NamedTuple):
    parts: list[Part]
    # The columns in which the sample had no values.
    empty: Sequence[int] = ()


@dataclass(frozen=True, eq=False)
class PartSettings(ABC):
    """The parameters of one type of part, and nothing that is learned."""

    # What snapshots call the type.
    name: ClassVar[str]

    schema: Schema

    def with_kinds(self, kinds: KindRules) -> Self:
        """For a type that gives columns their kinds by itself."""
        return self

    def draft(self, sample: Sample, n_threads: int | None) -> Draft:
        """Parts that have counted nothing, for the sample's columns of the kinds that suit it."""
        raise NotImplementedError

    def empty(self) -> Part:
        """A part that has seen no rows, for a type that needs no sample to start from."""
        raise NotImplementedError

    @abstractmethod
    def restored(
        self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray], class_count: Reals
    ) -> Part:
        """The part of a snapshot. Raises ValueError for one that no rows could have given."""


@dataclass(eq=False)
class Part(ABC):
    """Only `addition` changes a part. All else makes a new one, so a failure loses nothing."""

    # How many rows side by side are drawn to be scored, if that saves work on their companions.
    scored_together: ClassVar[int] = 1
    # Whether the labels choose its bins, so that rows must leave it a fold at a time.
    chooses_by_labels: ClassVar[bool] = False
    # Of each class's offsets, if this is the first part.
    offsets_shape: ClassVar[tuple[int, ...]] = ()

    settings: PartSettings
    # Whether something else reads its counts, which must then stay as they are.
    is_shared: bool = dataclasses.field(default=False, init=False)

    @property
    @abstractmethod
    def n_cells(self) -> int:
        """How many counts `plus` visits."""

    @property
    def takes_batches_apart(self) -> bool:
        """Whether batches may be counted without sight of each other, and added later."""
        return True

    def kinds(self) -> Mapping[str, Positions]:
        """The columns that it gave a kind by itself, as their first values came."""
        return {}

    def with_settings(self, settings: Any) -> Self:
        """The same counts under other parameters. From then on, both parts share them."""
        other = dataclasses.replace(self, settings=settings)
        self.is_shared = other.is_shared = True
        return other

    # The life of the counts

    @abstractmethod
    def count(self, rows: Rows, n_threads: int | None, *, is_all_data: bool) -> Self:
        """The counts of these rows alone, read as this part reads them."""

    @abstractmethod
    def plus(
        self,
        others: Sequence[Self],
        places: Sequence[Positions],
        n_classes: int,
        n_threads: int | None,
    ) -> Self:
        """The sum. `places` has the new numbers of our classes, and then of each other's.

        It has the settings of the last.
        """

    @abstractmethod
    def minus(self, rows: Rows, removal: Removal, n_threads: int | None) -> Self:
        """Without these rows, and with the classes that `removal` keeps. Raises `Refused`.

        A part that counts the classes' weights more exactly may mend `removal.class_count`.
        """

    @abstractmethod
    def scaled(self, factors: Reals) -> Self:
        """With each class's counts multiplied by its factor."""

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """It shares no array that `addition` changes."""

    def check(self) -> None:  # noqa: B027
        """Refuse what no further rows can mend. Only for the counts of all rows so far."""

    def surely_adds(self, other: Self) -> bool:
        """Whether `plus` and then `check` will pass, told at the cost of `other` alone."""
        return False

    # From counts to scores

    def check_scorable(self) -> None:  # noqa: B027
        """Refuse counts that give no term, though more rows might mend that."""

    @abstractmethod
    def default_weights(self) -> Reals:
        """Those of a part whose weights were never fitted."""

    @abstractmethod
    def term(self, weights: Reals, baseline: Baseline, n_threads: int | None) -> Term:
        """What the counts add to the scores. Later additions don't change it."""

    # Fitting its weights

    @property
    def recurring_share(self) -> float:
        """How many new rows are expected to repeat a counted one, even if none has so far."""
        return 0.0

    def most_read_rows(self, data: Input) -> int:
        """How many rows like these a `Reading` can afford to hold."""
        raise NotImplementedError

    def most_scored_rows(self, data: Input, n_classes: int) -> int:
        """How many runs of such rows its weights need at most, and it can afford to score."""
        raise NotImplementedError

    def read(self, data: Input, n_threads: int | None) -> Reading:
        raise NotImplementedError

    def components(self, n_rows: float, n_classes: int, weights: Reals | None) -> Components:
        """For a fit on so many independent rows, which have no effect on the mix.

        If it has `weights` already, they are the default.
        """
        raise NotImplementedError

    def trimmed(self, weights: Reals) -> tuple[Self, Reals] | None:
        """Without the counts that have no weight. None if that is all of them."""
        return (self, weights) if weights.any() else None

    # Short ways for a model that learns a few rows between predictions

    def takes_in_place(self, data: Input) -> bool:
        """Whether a batch of this size is worth offering to `addition`."""
        return False

    def addition(self, rows: Rows, n_threads: int | None) -> Addition | None:
        """Prepare to add rows in place, at their own cost. None if they need `plus`."""
        return None

    def scores_without_term(self, X: Any) -> bool:
        """Whether X, as the user gave it, is worth offering to `score_from_counts`."""
        return False

    def score_from_counts(
        self, data: Input, weights: Reals, baseline: Baseline, mode: int
    ) -> np.ndarray | None:
        """What the term would give. None once doing without it has cost as much as to make it."""
        return None
