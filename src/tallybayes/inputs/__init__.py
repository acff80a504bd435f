"""Users' data in all its forms, behind one interface."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

from .base import Input
from .dense import DenseInput, as_array
from .sparse import sparse_input
from .tables import table_input

__all__ = ["Input", "as_input"]


def as_input(X: Any, *, empty_allowed: bool = False) -> Input:
    """Wrap X without copying it. Its values are checked later, as they are read."""
    data: Input
    if type(X) is np.ndarray:
        data = DenseInput(X)
    elif scipy.sparse.issparse(X):
        data = sparse_input(X)
    elif isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
        data = table_input(frame)
    elif isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy table. Collect it first, or use tallybayes.dask.")
    else:
        data = DenseInput(as_array(X))
    if not data.n_columns or not (data.n_rows or empty_allowed):
        lacking = "feature(s)" if data.n_rows else "sample(s)"
        raise ValueError(
            f"Found array with 0 {lacking} (shape=({data.n_rows}, {data.n_columns})) while a "
            "minimum of 1 is required."
        )
    return data
