"""Tell free text from categories once, so that all partitions give a column the same kind."""

import contextlib
from typing import Any

from ..inputs import as_input
from ..inputs.cells import Distinct
from ..inputs.columns import column_names
from ..inputs.labels import check_weights
from ..inputs.value_types.free_text import FREE_TEXT, are_enough, first_values, judge_text
from ..model.kinds import declared_kinds
from ..model.settings import Settings
from .pairing import Partition

type Runs = dict[int, list[Distinct]]


def open_columns(settings: Settings, X: Any) -> list[int]:
    """Those that could turn out to be free text."""
    if FREE_TEXT not in settings.kind_by_type:
        return []
    is_frame = hasattr(X, "columns")
    dtypes = list(X.dtypes) if is_frame else [X.dtype] * X.shape[1]
    names = column_names(list(X.columns)) if is_frame else None
    declared = declared_kinds(settings, len(dtypes), names)
    return [
        column
        for column, dtype in enumerate(dtypes)
        if dtype.kind in "OSTU" and dtype.name != "category" and column not in declared
    ]


def first_runs(partition: Partition, columns: list[int]) -> Runs:
    # Counting skips an empty partition, and refuses a faulty one with its number.
    with contextlib.suppress(ValueError, TypeError):
        data = as_input(partition.X)
        weights = check_weights(partition.weights, data.n_rows)
        return {column: first_values(data, column, weights) for column in columns}
    return {}


def join_runs(*pieces: Runs) -> Runs:
    joined: Runs = {}
    for piece in pieces:
        for column, runs in piece.items():
            if not are_enough(joined.setdefault(column, [])):
                joined[column] += runs
    return joined


def free_columns(*pieces: Runs) -> set[int]:
    return {column for column, runs in join_runs(*pieces).items() if judge_text(runs).is_free_text}
