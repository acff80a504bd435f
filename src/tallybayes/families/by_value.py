"""Multi-level features whose levels are the values seen: words, or any others."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..inputs import Input
from ..inputs.base import describe_column
from ..inputs.quantities import refuse_numbers_as_text
from ..inputs.values import (
    CATEGORY,
    TEXT,
    Distinct,
    sort_key,
    type_name,
    type_names,
)
from ..kernels.blocks import Reader, dense_reader
from ..kernels.faults import Outgrown
from . import base
from .base import Survey
from .levels import MAX_LEVELS, Levels
from .settings import Settings


class Vocabulary:
    """One column's levels, numbered in the order in which they came."""

    def __init__(self, values: Any = ()) -> None:
        self.codes: dict[Any, int] = {}
        self.types: set[str] = set()
        # Whether a kind or a dtype has said that these are categories, whatever they look like.
        self.is_declared = False
        self.learn(values)

    def learn(self, values: Any) -> None:
        new = [value for value in dict.fromkeys(values) if value not in self.codes]
        self.codes.update(zip(new, range(len(self.codes), len(self.codes) + len(new)), strict=True))
        self.types |= type_names(new)

    def check_types(self, values: list[Any], column: str) -> None:
        """A word among numbers, or a number among words, is a reader's doing and no new level."""
        if self.types and (strange := type_names(values) - self.types):
            value = next(value for value in values if type_name(type(value)) in strange)
            raise ValueError(
                f"The levels of {column} are {' and '.join(sorted(self.types))} values, but it "
                f"also holds the {type_name(type(value))} value {value!r}. Read all of it with "
                "one dtype."
            )

    def sorted_codes(self) -> Positions:
        return np.array([self.codes[value] for value in sorted(self.codes, key=sort_key)], np.intp)

    def sorted_values(self) -> np.ndarray:
        values = sorted(self.codes, key=sort_key)
        if set(map(type, values)) in ({bool}, {float}):
            return np.array(values)
        if set(map(type, values)) == {int}:
            return (
                array
                if (array := np.array(values)).dtype.kind in "iu"
                else np.array(values, object)
            )
        return np.fromiter(values, dtype=object)


class ByValue(Levels):
    kind = "categorical"

    def __init__(self, columns: Positions, n_classes: int, vocabularies: list[Vocabulary]) -> None:
        self.vocabularies = vocabularies
        self.lay_out(columns, n_classes, self._sizes())

    def _sizes(self) -> Positions:
        return np.array([len(vocabulary.codes) for vocabulary in self.vocabularies], np.intp)

    def _by_position(self) -> dict[int, Vocabulary]:
        return dict(zip(self.columns.tolist(), self.vocabularies, strict=True))

    @classmethod
    def start(
        cls, columns: Positions, n_classes: int, settings: Settings, survey: Survey, earlier: Any
    ) -> Self:
        return cls(columns, n_classes, [Vocabulary() for _ in columns])

    def blank(self, n_classes: int, other: Self | None = None) -> Self:
        columns = base.united_columns(self, other)
        vocabularies = {column: Vocabulary() for column in columns.tolist()}
        for family in (self, other) if other else (self,):
            for column, vocabulary in family._by_position().items():
                vocabularies[column].learn(vocabulary.codes)
                vocabularies[column].is_declared |= vocabulary.is_declared
        return type(self)(columns, n_classes, list(vocabularies.values()))

    def has_room_for(self, other: Self) -> bool:
        return super().has_room_for(other) and all(
            ours.codes.keys() >= theirs.codes.keys()
            for ours, theirs in zip(self.vocabularies, other.vocabularies, strict=True)
        )

    def check_mergeable(self, other: Self, names: tuple[str, ...] | None) -> None:
        known = self._by_position()
        for column, theirs in other._by_position().items():
            if column in known:
                known[column].check_types(list(theirs.codes), describe_column(names, column))

    def note_origins(self, inferred: Mask, data: Input, weights: Reals | None) -> None:
        """Only a column that the user gave its kind may mix types."""
        typed = set(data.stored_types(self.columns).get(CATEGORY, ()))
        for is_inferred, (column, vocabulary) in zip(
            inferred, self._by_position().items(), strict=True
        ):
            vocabulary.is_declared = not is_inferred or column in typed
            if is_inferred and len(vocabulary.types) > 1:
                raise data.stray_cell(column, weights)

    def check_text(self, names: tuple[str, ...] | None) -> None:
        for column, vocabulary in self._by_position().items():
            if not vocabulary.is_declared and vocabulary.types == {TEXT}:
                refuse_numbers_as_text(vocabulary.codes, describe_column(names, column))

    def add(self, other: Self, classes: Positions) -> None:
        slots: list[int] = []
        for place, theirs in zip(
            self.columns.searchsorted(other.columns), other.vocabularies, strict=True
        ):
            first, ours = int(self.offsets[place]), self.vocabularies[place].codes
            self.vocabularies[place].is_declared |= theirs.is_declared
            slots += [first + ours[value] for value in theirs.codes]
        base.add_into(self.counts, other.live_counts(), classes, np.array(slots, dtype=np.intp))

    def select(self, keep: Mask) -> Self:
        vocabularies = [self.vocabularies[place] for place in np.flatnonzero(keep)]
        result = type(self)(self.columns[keep], self.n_classes, vocabularies)
        result.counts = self.counts_of(keep)
        return result

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        levels = [list(vocabulary.codes) for vocabulary in self.vocabularies]
        declared = [vocabulary.is_declared for vocabulary in self.vocabularies]
        return {"levels": levels, "declared": declared}, {"counts": self.live_counts()}

    @classmethod
    def restore(
        cls,
        columns: Positions,
        class_count: Reals,
        facts: Mapping[str, Any],
        arrays: Mapping[str, np.ndarray],
    ) -> Self:
        levels = facts["levels"]
        base.require(len(levels) == len(columns), "the lists of levels do not fit the columns")
        family = cls(columns, len(class_count), [Vocabulary(values) for values in levels])
        base.require(
            family.widths.tolist() == list(map(len, levels)) and not any(None in v for v in levels),
            "a level is repeated or missing",
        )
        for vocabulary, is_declared in zip(family.vocabularies, facts["declared"], strict=True):
            vocabulary.is_declared = bool(is_declared)
        return family.filled_from(arrays, class_count)

    def _encode(self, data: Input, on_values: Any) -> Reader:
        codes = np.empty((data.n_rows, len(self.columns)), dtype=np.float32, order="F")
        for place, (column, vocabulary) in enumerate(self._by_position().items()):
            distinct = data.distinct(column)
            on_values(column, vocabulary, distinct)
            known = vocabulary.codes
            distinct.translate(
                [known.get(value, np.nan) for value in distinct.values], codes[:, place]
            )
        return dense_reader(codes)

    def read(self, data: Input, matched: dict[int, bool] | None = None) -> Reader:
        def note(column: int, vocabulary: Vocabulary, distinct: Distinct) -> None:
            values = [value for value in distinct.values if value is not None]
            vocabulary.check_types(values, data.describe(column))
            _refuse_infinity(values, data.describe(column))
            if matched is not None and values:
                if not vocabulary.codes.keys().isdisjoint(values):
                    matched[column] = True
                matched.setdefault(column, False)

        return self._encode(data, note)

    def read_to_count(self, data: Input, weights: Reals | None, *, may_grow: bool) -> Reader:
        def learn(column: int, vocabulary: Vocabulary, distinct: Distinct) -> None:
            values = distinct.values if weights is None else distinct.occurring(weights > 0)
            new = [value for value in values if value is not None and value not in vocabulary.codes]
            if not new:
                return
            if not may_grow:
                raise Outgrown
            _refuse_infinity(new, data.describe(column))
            vocabulary.learn(new)
            if len(vocabulary.codes) > MAX_LEVELS:
                raise ValueError(
                    f"{data.describe(column)} is past the limit of {MAX_LEVELS:,} levels. If it "
                    "identifies rows, leave it out."
                )

        reader = self._encode(data, learn)
        if not np.array_equal(sizes := self._sizes(), self.widths):
            earlier = self.counts, self.offsets[:-1], self.widths
            self.lay_out(self.columns, self.n_classes, sizes)
            self.copy_slots(*earlier)
        return reader

    def objection(self, value: float, settings: Settings) -> tuple[str, str]:
        raise AssertionError("This family makes its own codes.")

    def _slots_in_order(self) -> list[Positions]:
        return [
            first + vocabulary.sorted_codes()
            for first, vocabulary in zip(self.offsets, self.vocabularies, strict=False)
        ]

    def level_values(self) -> list[np.ndarray]:
        return [vocabulary.sorted_values() for vocabulary in self.vocabularies]

    def by_column(self, values: Reals) -> list[Reals]:
        return [values.take(slots, axis=1) for slots in self._slots_in_order()]

    def slot_alphas(self, settings: Settings) -> Reals:
        alpha = super().slot_alphas(settings)
        if settings.alpha.ndim:
            alpha[np.concatenate(self._slots_in_order())] = alpha[self.live_slots()]
        return alpha

    def skipped_slots(self) -> Positions:
        # A refit for leave-one-out keeps levels that none of its rows has.
        return np.flatnonzero(~self.counts.any(axis=0))

    def lone_slot_weights(self) -> Reals:
        return self.counts.sum(axis=0)


def _refuse_infinity(values: list[Any], column: str) -> None:
    if np.inf in values or -np.inf in values:
        raise ValueError(f"Input X contains infinity in {column}. Clip it, or replace it.")
