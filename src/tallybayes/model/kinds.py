"""Decide which family models each column."""

from collections.abc import Collection, Mapping

import numpy as np

from ..arrays import Mask, Positions
from ..encoders.base import Encoder, Names
from ..inputs.cells import TEXT
from ..inputs.rows import Rows
from ..inputs.value_types.free_text import FREE_TEXT, MIN_VALUES, first_values, judge_text
from .settings import Settings

# The kind of a column that is never read, and so needs no family.
IGNORE = "ignore"


def declared_kinds(
    settings: Settings, n_columns: int, names: tuple[str, ...] | None
) -> dict[int, str]:
    """The kinds that the user named, by position."""
    positions = (
        {name: place for place, name in enumerate(names or ())} if settings.kind_by_column else {}
    )
    declared: dict[int, str] = {}
    for key, kind in settings.kind_by_column.items():
        place = positions.get(key, -1) if isinstance(key, str) else int(key)
        if isinstance(key, str) and names is None:
            raise ValueError(
                f"kinds names the column {key!r}, but X has no column names. Ensembles such as "
                "BaggingClassifier and AdaBoostClassifier, and most transformers, turn a table "
                f"into an array. Give kinds by position instead, from 0 to {n_columns - 1}."
            )
        if not 0 <= place < n_columns:
            raise ValueError(
                f"kinds names the column {key!r}, which X does not have. Use a position from 0 to "
                f"{n_columns - 1}{', or the name of a column' if names else ''}."
            )
        if declared.setdefault(place, kind) != kind:
            raise ValueError(f"kinds makes the column {key!r} both {declared[place]} and {kind}.")
    return declared


def ignored_columns(settings: Settings, n_columns: int, names: tuple[str, ...] | None) -> Positions:
    is_any = IGNORE in settings.kind_by_column.values()
    declared = declared_kinds(settings, n_columns, names) if is_any else {}
    return np.array([place for place, kind in declared.items() if kind == IGNORE], dtype=np.intp)


def assign_kinds(
    settings: Settings,
    rows: Rows,
    names: Names,
    earlier: Mapping[str, Encoder],
    is_all_data: bool,
    free_text: Collection[int] | None,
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

    if ambiguous := settings.kind_by_column.keys() & data.misplaced_labels:
        key = ambiguous.pop()
        raise ValueError(
            f"kinds names the column {key}, but X has that label at another position. Only text "
            "labels are names: convert them with X.columns = X.columns.astype(str)."
        )
    for column, kind in declared_kinds(settings, data.n_columns, names).items():
        assign(kind, column)
        inferred[column] = False
    for kind, encoder in earlier.items():
        assign(kind, encoder.columns)
    for value_type, columns in data.value_types(np.flatnonzero(is_open), weights).items():
        if value_type == "complex":
            raise ValueError(f"Complex data not supported: {data.describe(columns[0])} holds some.")
        if value_type not in settings.kind_by_type:
            raise TypeError(
                f"{settings.owner} has no kind of feature for the {value_type} values in "
                f"{data.describe(columns[0])}. Each argument must be a string or a number: convert "
                "the column, or leave it out."
            )
        if value_type == TEXT and FREE_TEXT in settings.kind_by_type:
            free = _free_text(rows, columns, is_all_data) if free_text is None else free_text
            assign(settings.kind_by_type[FREE_TEXT], [c for c in columns if c in free])
            columns = [column for column in columns if column not in free]
        assign(settings.kind_by_type[value_type], columns)
    members.pop(IGNORE, None)
    return {kind: np.flatnonzero(mask) for kind, mask in members.items() if mask.any()}, inferred


def _free_text(rows: Rows, columns: list[int], is_all_data: bool) -> list[int]:
    found = []
    for column in columns:
        verdict = judge_text(first_values(rows.data, column, rows.weights))
        if verdict.is_doubtful and not is_all_data:
            raise ValueError(
                f"This batch has too few values in {rows.data.describe(column)} to tell free text "
                "from categories. Give the column the kind 'text' or 'categorical' in kinds, or "
                f"start with at least {MIN_VALUES} values."
            )
        if verdict.is_free_text:
            found.append(column)
    return found


def kinds_fit(settings: Settings, kinds: list[str | None], names: tuple[str, ...] | None) -> bool:
    """Whether these settings could have given the columns these kinds."""
    if not settings.kind_by_type:
        return set(kinds) == settings.families.keys()
    declared = declared_kinds(settings, len(kinds), names)
    allowed = {None, *settings.kind_by_type.values(), *declared.values()}
    return set(kinds) <= allowed and all(kinds[place] == kind for place, kind in declared.items())
