"""A dict, or a list of dicts, as X."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

from ...arrays import Positions
from ...kernels.reading.records import all_keys, gather
from ..dense import DenseInput
from ..warning import warn
from .spelling import Spelling

Records = Sequence[Mapping[Any, Any]]
# A table past this many cells must have a value in one of so many.
FEW_CELLS, MAX_CELLS_PER_VALUE = 2**24, 64


def as_records(X: Any) -> Records | None:
    """X as a sequence of mappings, if it is one or starts as one."""
    if type(X) is dict:
        return (X,)
    if isinstance(X, list | tuple):
        return X if X and _is_record(X[0]) else None
    if isinstance(X, np.ndarray) or nw.dependencies.is_pandas_series(X):
        is_objects = X.ndim == 1 and X.dtype == object and len(X)
        return X.tolist() if is_objects and _is_record(next(iter(X))) else None
    return (X,) if _is_record(X) else None


def _is_record(value: Any) -> bool:
    # SciPy's DOK format is a dict.
    return type(value) is dict or (isinstance(value, Mapping) and not scipy.sparse.issparse(value))


def cells_of(records: Records, names: tuple[str, ...], spelling: Spelling | None) -> np.ndarray:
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
    return isinstance(value, list | dict) or bool(getattr(value, "ndim", 0))


class RecordsInput(DenseInput):
    """To learn from, its columns are all keys. A fitted model picks its own with `with_names`."""

    needs_no_copy = False
    dtype = np.dtype(object)

    def __init__(self, records: Records) -> None:
        self.records, self.n_rows = records, len(records)

    @functools.cached_property
    def _table(self) -> DenseInput:
        keys, n_values = all_keys(self.records)
        names = tuple(key for key in keys if key != self.label_column or key is None)
        if odd := [key for key in names if not isinstance(key, str)]:
            raise TypeError(f"The keys of records must be text, but one is {odd[0]!r}.")
        if not names:
            raise ValueError("Found records with 0 feature(s) while a minimum of 1 is required.")
        if self.n_rows * len(names) > max(FEW_CELLS, MAX_CELLS_PER_VALUE * n_values):
            raise ValueError(
                f"The records have {len(names):,} keys, each in few of them, and every key would "
                "be a column. For counts of words or items, use DictVectorizer and MultinomialNB."
            )
        return DenseInput(cells_of(self.records, names, None), names)

    @property
    def values(self) -> np.ndarray:  # type: ignore[override]
        return self._table.values

    @property
    def names(self) -> tuple[str, ...] | None:  # type: ignore[override]
        return self._table.names

    @property
    def n_columns(self) -> int:  # type: ignore[override]
        return self._table.n_columns

    def take(self, rows: slice | Positions) -> Any:
        return self._table.take(rows)

    def with_names(self, spelling: Spelling) -> DenseInput:
        names = spelling.names
        cells = cells_of(self.records, names, spelling)
        if any(self.records) and not any(name in r for r in self.records for name in names):
            warn(
                f"No key of the records is a column of the model, such as {names[0]!r}, so all "
                "their cells are missing."
            )
        return DenseInput(cells, names)
