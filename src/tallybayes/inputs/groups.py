"""The group of each row, such as its customer or its day."""

from typing import Any

import numpy as np

from ..arrays import Codes, Reals
from .cells import distinct_in_array
from .dense import as_array
from .frames import recognise_series
from .label_column import split_labels
from .labels import require_length
from .records import as_records


def split_groups(X: Any, groups: Any) -> tuple[Any, Any]:
    """If `groups` names a column: X without it, and that column."""
    rest, column = split_labels(X, groups, "groups")
    if isinstance(groups, str) and (records := as_records(rest)):
        rest = [{key: cell for key, cell in own.items() if key != groups} for own in records]
    return rest, column


def encode_groups(groups: Any, n_rows: int, weights: Reals | None) -> Codes:
    """Numbers from 0, in the order in which the groups first come."""
    if series := recognise_series(groups):
        codes, values = series[0].distinct(series[1])
    elif (array := as_array(groups)).ndim == 1:
        codes, values = distinct_in_array(array)
    else:
        raise ValueError(f"groups must have one value a row, but has the shape {array.shape}.")
    require_length("groups", len(codes), n_rows)
    is_missing = np.array([*(value is None for value in values), True])[codes]
    if is_missing.any():
        raise ValueError(
            f"groups is missing in row {is_missing.argmax()}. Give every row a group, or drop "
            "those rows."
        )
    # Equal values may have two codes, and libraries number them in orders of their own.
    numbers: dict[Any, int] = {}
    used, firsts = np.unique(codes, return_index=True)
    by_code = np.zeros(len(values), np.int32)
    for code in used[firsts.argsort()].tolist():
        by_code[code] = numbers.setdefault(values[code], len(numbers))
    codes = by_code.take(codes)
    counted = codes if weights is None else codes[weights > 0]
    if len(counted) and counted.min() == counted.max():
        raise ValueError(
            "groups must have at least two groups, as each is scored by the others, but all rows "
            "are in one."
        )
    return codes
