"""Tell dates, free text and categories apart once, so that all partitions agree on the kinds."""

import contextlib
from typing import Any

import numpy as np

from ..inputs import as_input
from ..inputs.base import Names, describe_column
from ..inputs.cells import Distinct
from ..inputs.columns import column_names
from ..inputs.labels import check_weights
from ..inputs.value_types.date_text import DATES, holds_dates
from ..inputs.value_types.free_text import FREE_TEXT, are_enough, first_values, judge_text
from ..model.settings import Settings
from .pairing import Partition

type Runs = dict[int, list[Distinct]]


def names_of(X: Any) -> Names:
    return column_names(list(X.columns)) if hasattr(X, "columns") else None


def open_columns(settings: Settings, X: Any) -> list[int]:
    """Those that could turn out to be dates or free text."""
    if not settings.kinds.finds_free_text:
        return []
    dtypes = list(X.dtypes) if hasattr(X, "columns") else [X.dtype] * X.shape[1]
    declared = settings.kinds.declared or {}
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


def judge_types(names: Names, *pieces: Runs) -> dict[int, str]:
    """The columns that are no categories, and what they hold instead."""
    types = {}
    for column, runs in join_runs(*pieces).items():
        if holds_dates([_each_once(runs)], describe_column(names, column)):
            types[column] = DATES
        elif judge_text(runs).is_free_text:
            types[column] = FREE_TEXT
    return types


def _each_once(runs: list[Distinct]) -> Distinct:
    """A value that is in many partitions counts no more than it would in one."""
    values = list(dict.fromkeys(value for run in runs for value in run.occurring()))
    return Distinct(np.arange(len(values), dtype=np.int32), values)
