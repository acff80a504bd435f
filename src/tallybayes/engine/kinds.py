"""Decide which family models each column."""

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..families import Categorical, Family
from ..families.base import require
from ..families.settings import Settings
from ..inputs import Input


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


def assign_kinds(
    settings: Settings, data: Input, weights: Reals | None, earlier: dict[str, Family]
) -> tuple[dict[str, Positions], Mask]:
    """Each kind's columns, and which columns owe their kind to their values."""
    inferred = np.full(data.n_columns, settings.kind is None)
    if settings.kind:
        return {settings.kind: np.arange(data.n_columns)}, inferred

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
    for column, kind in declared_kinds(settings, data.n_columns, data.names).items():
        assign(kind, column)
        inferred[column] = False
    for kind, family in earlier.items():
        assign(kind, family.columns)
    for value_type, columns in data.value_types(np.flatnonzero(is_open), weights).items():
        if value_type == "complex":
            raise ValueError(f"Complex data not supported: {data.describe(columns[0])} holds some.")
        if value_type not in settings.kind_by_type:
            raise TypeError(
                f"{settings.owner} has no kind of feature for the {value_type} values in "
                f"{data.describe(columns[0])}. Each argument must be a string or a number: convert "
                "the column, or leave it out."
            )
        assign(settings.kind_by_type[value_type], columns)
    return {kind: np.flatnonzero(mask) for kind, mask in members.items() if mask.any()}, inferred


def check_kinds(
    settings: Settings, families: dict[str, Family], n_columns: int, names: tuple[str, ...] | None
) -> None:
    """Refuse families that these settings could not have led to."""
    if settings.kind:
        fits = [(kind, len(f.columns)) for kind, f in families.items()] == [
            (settings.kind, n_columns)
        ]
    else:
        declared = declared_kinds(settings, n_columns, names)
        fits = families.keys() <= {*settings.kind_by_type.values(), *declared.values()} and all(
            kind in families and column in families[kind].columns
            for column, kind in declared.items()
        )
    require(fits, f"its kinds of features do not suit this {settings.owner}")
    if isinstance(codes := families.get(Categorical.kind), Categorical):
        require(
            (codes.cut and codes.cut.n_levels) == settings.levels
            and (not codes.cut or len(codes.cut.low) == n_columns)
            and (
                settings.value_range is None
                or np.array_equal(settings.value_range, codes.cut[1:3] if codes.cut else (), True)
            ),
            "its levels differ from its parameters",
        )
