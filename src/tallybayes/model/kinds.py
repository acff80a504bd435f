"""Decide which family models each column."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import Mask, Positions
from ..encoders.base import Encoder, Names
from ..inputs.cells import TEXT
from ..inputs.columns import plain_name
from ..inputs.rows import Rows
from ..inputs.value_types.date_text import DATES, holds_dates
from ..inputs.value_types.free_text import FREE_TEXT, MIN_VALUES, first_values, judge_text
from .settings import Settings

# The kind of a column that is never read, and so needs no family.
IGNORE = "ignore"


def declared_kinds(settings: Settings, n_columns: int, names: Names) -> dict[int, str]:
    """The kinds that the user named, by position."""
    if not settings.kind_by_column:
        return {}
    positions = {name: place for place, name in enumerate(names or ())}
    declared: dict[int, str] = {}
    for key, kind in settings.kind_by_column.items():
        place = _position(key, positions, n_columns)
        if declared.setdefault(place, kind) != kind:
            raise ValueError(f"kinds makes the column {key!r} both {declared[place]} and {kind}.")
    return declared


def _position(key: Any, positions: Mapping[Any, int], n_columns: int) -> int:
    """A number is a column's name if one has that name, and else a position."""
    if (name := plain_name(key)) in positions:
        return positions[name]
    if isinstance(name, int) and 0 <= name < n_columns:
        return int(name)
    if not (positions or isinstance(name, int)):
        raise ValueError(
            f"kinds names the column {key!r}, but X has no column names. Ensembles such as "
            "BaggingClassifier and AdaBoostClassifier, and most transformers, turn a table "
            f"into an array. Give kinds by position instead, from 0 to {n_columns - 1}."
        )
    raise ValueError(
        f"kinds names the column {key!r}, which X does not have. Use a position from 0 to "
        f"{n_columns - 1}{', or the name of a column' if positions else ''}."
    )


def ignored_columns(settings: Settings, n_columns: int, names: Names) -> Positions:
    is_any = IGNORE in settings.kind_by_column.values()
    declared = declared_kinds(settings, n_columns, names) if is_any else {}
    return np.array([place for place, kind in declared.items() if kind == IGNORE], dtype=np.intp)


def assign_kinds(
    settings: Settings,
    rows: Rows,
    names: Names,
    earlier: Mapping[str, Encoder],
    is_all_data: bool,
    text_types: Mapping[int, str] | None,
) -> tuple[dict[str, Positions], Mask]:
    """Each kind's columns, and which columns owe their kind to their values."""
    data, weights = rows.data, rows.weights
    inferred = np.full(data.n_columns, bool(settings.kind_by_type))
    if not settings.kind_by_type:
        return dict.fromkeys(settings.families, np.arange(data.n_columns)), inferred

    members = {kind: np.zeros(data.n_columns, dtype=bool) for kind in earlier}
    is_open = np.ones(data.n_columns, dtype=bool)

    def assign(kind: str, columns: Positions | list[int] | int) -> None:
        members.setdefault(kind, np.zeros(data.n_columns, dtype=bool))[columns] = True
        is_open[columns] = False

    for column, kind in declared_kinds(settings, data.n_columns, names).items():
        assign(kind, column)
        inferred[column] = False
    for kind, encoder in earlier.items():
        assign(kind, encoder.columns)
    by_type = data.value_types(np.flatnonzero(is_open), weights)
    if TEXT in by_type and FREE_TEXT in settings.kind_by_type:
        for column in by_type.pop(TEXT):
            value_type = _type_of_text(rows, column, is_all_data, text_types)
            by_type.setdefault(value_type, []).append(column)
    for value_type, columns in by_type.items():
        if value_type == "complex":
            raise ValueError(f"Complex data not supported: {data.describe(columns[0])} holds some.")
        if value_type not in settings.kind_by_type:
            raise TypeError(
                f"{settings.owner} has no kind of feature for the {value_type} values in "
                f"{data.describe(columns[0])}. Each argument must be a string or a number: convert "
                "the column, or leave it out."
            )
        assign(settings.kind_by_type[value_type], columns)
    members.pop(IGNORE, None)
    return {kind: np.flatnonzero(mask) for kind, mask in members.items() if mask.any()}, inferred


def _type_of_text(
    rows: Rows, column: int, is_all_data: bool, text_types: Mapping[int, str] | None
) -> str:
    """Whether a column of strings holds DATES, FREE_TEXT or plain TEXT, which is categories."""
    if text_types is not None:
        return text_types.get(column, TEXT)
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
    return FREE_TEXT if verdict.is_free_text else TEXT


def kinds_fit(settings: Settings, kinds: list[str | None], names: Names) -> bool:
    """Whether these settings could have given the columns these kinds."""
    if not settings.kind_by_type:
        return set(kinds) == settings.families.keys()
    declared = declared_kinds(settings, len(kinds), names)
    allowed = {None, *settings.kind_by_type.values(), *declared.values()}
    return set(kinds) <= allowed and all(kinds[place] == kind for place, kind in declared.items())
