"""One row of X, in the forms in which users pick it out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse

from ..kernels.reading.decoding import PLAIN
from .base import Input, Names
from .cells import BOOLEAN, NUMBER
from .columns import column_names, text_names
from .dense import DenseInput, as_array
from .forms import as_input
from .frames import PANDAS, recognise_frame, recognise_series
from .records import RecordsInput, as_records, has_positions_as_keys
from .streams import refuse_stream


def as_row(row: Any, fitted_names: Names) -> Input:
    """A row without names is taken to have the fitted ones: a 1-D row cannot carry any."""
    refuse_stream(row)
    data = _as_rows(row, fitted_names)
    if data.n_rows != 1:
        raise ValueError(f"explain takes one row, but got {data.n_rows}. Pick one out first.")
    if isinstance(data, RecordsInput):
        return data
    if data.names is None and len(text_names(fitted_names) or ()) == data.n_columns:
        data.names = fitted_names
    return data


def _as_rows(row: Any, fitted_names: Names) -> Input:
    if scipy.sparse.issparse(row):
        return as_input(row.reshape(1, -1) if row.ndim == 1 else row)
    if recognise_frame(row):
        return as_input(row)
    if (records := as_records(row)) and (fitted_names or has_positions_as_keys(records)):
        return as_input(row)
    labels = None
    if isinstance(row, Mapping):
        labels, row = list(row), np.fromiter(row.values(), dtype=object)
    elif (found := recognise_series(row)) and found[0] is PANDAS:
        labels = found[1].index.tolist()
    values = as_array(row)
    data = DenseInput(values[None] if values.ndim == 1 else values)
    if labels is not None:
        data.names = column_names(labels)
        data.has_default_names = data.names is None
    return data


def row_values(data: Input) -> np.ndarray:
    """The first row's values: floats if all are numbers, and else objects."""
    columns = np.arange(data.n_columns)
    stored = data.stored_types(columns)
    if stored.keys() in ({NUMBER}, {BOOLEAN}):
        values = PLAIN.to_array(data.numbers(None))[0]
        return values.astype(bool) if BOOLEAN in stored and not np.isnan(values).any() else values
    found = (data.distinct(column) for column in range(data.n_columns))
    return np.fromiter(([*values, None][codes[0]] for codes, values in found), dtype=object)
