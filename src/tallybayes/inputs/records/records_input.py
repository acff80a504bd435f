"""A dict, or a list of dicts, as X."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

from ...arrays import Positions
from ...kernels.reading.records import all_keys, gather
from ..base import Names
from ..columns import column_names
from ..dense import DenseInput
from ..frames import to_native
from ..warning import warn
from .spelling import Spelling

type Records = Sequence[Mapping[Any, Any]]

# Up to this many cells take little memory, however empty they are.
FEW_CELLS = 2**24
# Records that are emptier than this are bags of words or items, not rows of columns.
MAX_CELLS_PER_VALUE = 64


def as_records(X: Any) -> Records | None:
    """X as a sequence of mappings, if it is one or starts as one."""
    if type(X) is dict:
        return (X,)
    if isinstance(X, list | tuple):
        return X if X and _is_record(X[0]) else None
    if _is_record(X):
        return (X,)
    vector = to_native(X)
    if getattr(vector, "ndim", None) != 1:
        return None
    is_vector = isinstance(vector, np.ndarray) or nw.dependencies.is_pandas_series(vector)
    holds_objects = is_vector and vector.dtype == object and len(vector)
    return vector.tolist() if holds_objects and _is_record(next(iter(vector))) else None


def has_positions_as_keys(records: Records) -> bool:
    """Whether they could be the rows of a frame with the default names 0, 1, 2, ..."""
    return any(isinstance(key, int | np.integer) for key in all_keys(records)[0])


def _is_record(value: Any) -> bool:
    # SciPy's DOK format is a dict.
    return type(value) is dict or (isinstance(value, Mapping) and not scipy.sparse.issparse(value))


def cells_of(records: Records, names: tuple[Any, ...], spelling: Spelling | None) -> np.ndarray:
    """Objects, by record and name."""
    cells = gather(records, names, spelling)
    first = [cell for cell in cells[0] if cell is not None] if len(cells) == 1 else []
    if first and all(map(_is_column, first)):
        raise TypeError(
            f"A dict is one row, with one value a key, but X has a {type(first[0]).__name__} for "
            "each. Make a dict of columns a table: pandas.DataFrame(X)."
        )
    return cells


def _is_column(value: Any) -> bool:
    return isinstance(value, list | Mapping) or bool(getattr(value, "ndim", 0))


class RecordsInput(DenseInput):
    """To learn from, its columns are all keys. A fitted model picks its own with `with_names`."""

    needs_no_copy = False
    dtype = np.dtype(object)

    def __init__(self, records: Records) -> None:
        self.records, self.n_rows = records, len(records)

    @functools.cached_property
    def _cells(self) -> DenseInput:
        keys, n_values = all_keys(self.records)
        names = tuple(key for key in keys if key != self.label_column or key is None)
        if not names:
            raise ValueError("Found records with 0 feature(s) while a minimum of 1 is required.")
        if self.n_rows * len(names) > max(FEW_CELLS, MAX_CELLS_PER_VALUE * n_values):
            raise ValueError(
                f"The records have {len(names):,} keys, each in few of them, and every key would "
                "be a column. For counts of words or items, use DictVectorizer and MultinomialNB."
            )
        return DenseInput(cells_of(self.records, names, None), column_names(names))

    @property
    def values(self) -> np.ndarray:  # type: ignore[override]
        return self._cells.values

    @property
    def names(self) -> Names:  # type: ignore[override]
        return self._cells.names

    @property
    def n_columns(self) -> int:  # type: ignore[override]
        return self._cells.n_columns

    def take(self, rows: slice | Positions) -> Any:
        return self._cells.take(rows)

    def with_names(self, spelling: Spelling) -> DenseInput:
        names = spelling.names
        cells = cells_of(self.records, names, spelling)
        if any(self.records) and not any(name in r for r in self.records for name in names):
            warn(
                f"No key of the records is a column of the model, such as {names[0]!r}, so all "
                "their cells are missing."
            )
        return DenseInput(cells, names)
