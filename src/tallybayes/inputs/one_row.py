"""One row of X, in the forms in which users pick it out."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

from ..kernels.reading.decoding import PLAIN
from .base import Input
from .cells import BOOLEAN, NUMBER
from .columns import column_names
from .dense import DenseInput, as_array
from .forms import as_input
from .frames import recognise_frame
from .records import RecordsInput, as_records
from .streams import refuse_stream


def as_row(row: Any, fitted_names: tuple[str, ...] | None) -> Input:
    """A row without names is taken to have the fitted ones: a 1-D row cannot carry any."""
    refuse_stream(row)
    if scipy.sparse.issparse(row):
        data = as_input(row.reshape(1, -1) if row.ndim == 1 else row)
    elif recognise_frame(row) or (fitted_names and as_records(row)):
        data = as_input(row)
    else:
        names = None
        if isinstance(row, dict):
            names, row = column_names(list(row)), np.fromiter(row.values(), dtype=object)
        elif nw.dependencies.is_pandas_series(row):
            names = column_names(row.index.tolist())
        values = as_array(row)
        data = DenseInput(values[None] if values.ndim == 1 else values, names)
    if data.n_rows != 1:
        raise ValueError(f"explain takes one row, but got {data.n_rows}. Pick one out first.")
    if isinstance(data, RecordsInput):
        return data
    if data.names is None and fitted_names and len(fitted_names) == data.n_columns:
        data.names = fitted_names
    return data


def row_values(data: Input) -> np.ndarray:
    """The first row's values: floats if all are numbers, and else objects."""
    columns = np.arange(data.n_columns)
    stored = data.stored_types(columns)
    if stored.keys() == {NUMBER} or (stored.keys() == {BOOLEAN}):
        values = PLAIN.to_array(data.numbers(None))[0]
        return values.astype(bool) if BOOLEAN in stored and not np.isnan(values).any() else values
    found = (data.distinct(column) for column in range(data.n_columns))
    return np.fromiter(([*values, None][codes[0]] for codes, values in found), dtype=object)
