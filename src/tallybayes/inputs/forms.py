"""Tell which form X has, and wrap it in the `Input` for that."""

from typing import Any

import numpy as np
import scipy.sparse

from .base import Input, Names
from .dense import DenseInput, as_array
from .frames import recognise_frame
from .frames.frame_input import frame_input
from .records import RecordsInput, as_records
from .sparse import sparse_input
from .streams import refuse_stream


def as_input(X: Any, expected_names: Names = None) -> Input:
    """Wrap X without copying it. Its values are checked later, as they are read."""
    data: Input
    if type(X) is np.ndarray and X.ndim == 2:
        data = DenseInput(X)
    elif scipy.sparse.issparse(X):
        data = sparse_input(X)
    elif frame := recognise_frame(X):
        data = frame_input(*frame, expected_names)
    elif records := as_records(X):
        return RecordsInput(records)
    else:
        refuse_stream(X)
        data = DenseInput(as_array(X))
    if not data.n_columns or not data.n_rows:
        lacking = "feature(s)" if data.n_rows else "sample(s)"
        raise ValueError(
            f"Found array with 0 {lacking} (shape=({data.n_rows}, {data.n_columns})) while a "
            "minimum of 1 is required."
        )
    return data
