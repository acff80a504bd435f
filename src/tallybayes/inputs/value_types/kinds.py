"""Decide each column's kind, which says what models it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Mask, Positions
from ..base import Names
from ..cells import TEXT
from ..columns import plain_name
from ..rows import Rows
from .date_text import DATES, holds_dates
from .free_text import FREE_TEXT, MIN_VALUES, first_values, is_mostly_distinct, judge_text

# The kind of a column that is never read.
IGNORE = "ignore"


@dataclass(frozen=True, eq=False)
class KindRules:
    owner: str
    # A kind for each type of value, or else the one kind of all columns.
    by_type: Mapping[str, str] | str
    # The kinds that the user gave, by position. None if the classifier takes none.
    declared: Mapping[int, str] | None = None
    # What the columns of strings hold that are no categories, if other rows have shown that.
    text_types: Mapping[int, str] | None = None
    # Whether mostly distinct strings are free text however short they are.
    reads_names: bool = False

    @property
    def can_be_declared(self) -> bool:
        return self.declared is not None

    @property
    def finds_free_text(self) -> bool:
        return not isinstance(self.by_type, str) and FREE_TEXT in self.by_type

    def declared_as(self, kind: str) -> Positions:
        declared = self.declared or {}
        return np.array(sorted(column for column in declared if declared[column] == kind), np.intp)

    def assign(
        self, rows: Rows, earlier: Mapping[str, Positions], *, is_all_data: bool
    ) -> tuple[dict[str, Positions], Mask]:
        """Each kind's columns, and which columns owe their kind to their values.

        The `earlier` columns keep their kinds. One that has no values gets none.
        """
        n_columns = rows.data.n_columns
        if isinstance(self.by_type, str):
            return {self.by_type: np.arange(n_columns)}, np.zeros(n_columns, dtype=bool)
        members: dict[str, Mask] = {}
        is_open, is_inferred = np.ones((2, n_columns), dtype=bool)

        def assign(kind: str, columns: Positions | list[int] | int) -> None:
            members.setdefault(kind, np.zeros(n_columns, dtype=bool))[columns] = True
            is_open[columns] = False

        for column, kind in (self.declared or {}).items():
            assign(kind, column)
            is_inferred[column] = False
        for kind, columns in earlier.items():
            assign(kind, columns)
        for value_type, found in self._value_types(rows, is_open, is_all_data).items():
            self._require_kind(value_type, rows.data.describe(found[0]))
            assign(self.by_type[value_type], found)
        members.pop(IGNORE, None)
        return {kind: np.flatnonzero(mask) for kind, mask in members.items()}, is_inferred

    def _value_types(self, rows: Rows, is_open: Mask, is_all_data: bool) -> dict[str, list[int]]:
        by_type = rows.data.value_types(np.flatnonzero(is_open), rows.weights)
        if TEXT in by_type and self.finds_free_text:
            for column in by_type.pop(TEXT):
                value_type = _type_of_text(rows, column, is_all_data, self)
                by_type.setdefault(value_type, []).append(column)
        return by_type

    def _require_kind(self, value_type: str, column: str) -> None:
        if value_type == "complex":
            raise ValueError(f"Complex data not supported: {column} holds some.")
        if value_type not in self.by_type:
            raise TypeError(
                f"{self.owner} has no kind of feature for the {value_type} values in {column}. "
                "Each argument must be a string or a number: convert the column, or leave it out."
            )

    def could_give(self, kinds: Sequence[str | None]) -> bool:
        if isinstance(self.by_type, str):
            return set(kinds) == {self.by_type}
        declared = self.declared or {}
        allowed = {None, *self.by_type.values(), *declared.values()}
        return set(kinds) <= allowed and all(kinds[k] == kind for k, kind in declared.items())


def by_position[Value](
    parameter: str, by_key: Mapping[Any, Value], n_columns: int, names: Names
) -> dict[int, Value]:
    """What a parameter says of the columns that the user named."""
    if not by_key:
        return {}
    positions = {name: place for place, name in enumerate(names or ())}
    found: dict[int, Value] = {}
    for key, value in by_key.items():
        place = _position(parameter, key, positions, n_columns)
        if place in found and not np.array_equal(np.asarray(found[place]), np.asarray(value)):
            raise ValueError(
                f"{parameter} makes the column {key!r} both {found[place]} and {value}."
            )
        found[place] = value
    return found


def _position(parameter: str, key: Any, positions: Mapping[Any, int], n_columns: int) -> int:
    """A number is a column's name if one has that name, and else a position."""
    if (name := plain_name(key)) in positions:
        return positions[name]
    if isinstance(name, int) and 0 <= name < n_columns:
        return int(name)
    if not (positions or isinstance(name, int)):
        raise ValueError(
            f"{parameter} names the column {key!r}, but X has no column names. Ensembles such as "
            "BaggingClassifier and AdaBoostClassifier, and most transformers, turn a table "
            f"into an array. Give {parameter} by position instead, from 0 to {n_columns - 1}."
        )
    raise ValueError(
        f"{parameter} names the column {key!r}, which X does not have. Use a position from 0 to "
        f"{n_columns - 1}{', or the name of a column' if positions else ''}."
    )


def _type_of_text(rows: Rows, column: int, is_all_data: bool, rules: KindRules) -> str:
    """Whether a column of strings holds DATES, FREE_TEXT or plain TEXT, which is categories."""
    if rules.text_types is not None:
        return rules.text_types.get(column, TEXT)
    runs = first_values(rows.data, column, rows.weights)
    if holds_dates(runs, rows.data.describe(column)):
        return DATES
    verdict = judge_text(runs)
    if verdict.is_doubtful and not is_all_data:
        raise ValueError(
            f"This batch has too few values in {rows.data.describe(column)} to tell free text "
            "from categories. Give the column the kind 'text' or 'categorical' in kinds, or "
            f"start with at least {MIN_VALUES} values."
        )
    # A category of very many levels starts out as distinct values too.
    are_names = rules.reads_names and verdict.are_names and is_mostly_distinct(rows, column)
    return FREE_TEXT if verdict.is_free_text or are_names else TEXT
