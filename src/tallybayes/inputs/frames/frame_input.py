"""pandas, Polars and PyArrow frames."""

import copy
from collections.abc import Hashable
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

from ...arrays import Positions, Reals
from ...kernels.reading.blocks import Reader, dense_reader, is_readable
from ..base import CONVERTED_CELLS, Input
from ..cells import BOOLEAN, CATEGORY, NUMBER, TEXT, Distinct, plain
from ..columns import column_names
from ..dense import ColumnsInput, DenseInput, as_reals, stored_type
from ..sparse import sparse_input
from .library import FEW_CELLS, Library
from .pandas import PANDAS


class Storage(NamedTuple):
    """What a dtype promises. Objects promise nothing, even if Narwhals takes them for text."""

    value_type: str | None
    dtype_name: str = ""

    @property
    def holds_numbers(self) -> bool:
        return self.value_type in (NUMBER, BOOLEAN)


# The key None stands for a dtype that has not been read.
_storage_by_key: dict[Hashable, Storage] = {None: Storage(None)}


def _value_type(series: Any) -> str | None:
    if hasattr(series, "sparse"):
        return stored_type(series.dtype.subtype)
    dtype = nw.from_native(series, series_only=True).dtype
    if dtype in (nw.String, nw.Binary) and not isinstance(getattr(series, "dtype", None), np.dtype):
        return TEXT
    if dtype.is_numeric():
        return NUMBER
    return (
        BOOLEAN if dtype == nw.Boolean else CATEGORY if dtype in (nw.Categorical, nw.Enum) else None
    )


def _learn_storage(key: Hashable, library: Library, series: Any) -> None:
    _storage_by_key[key] = Storage(_value_type(series), library.value_dtype(series))


def _is_sparse(key: Any) -> bool:
    """Whether this is pandas' sparse dtype for numbers or booleans."""
    return _storage_by_key[key].holds_numbers and hasattr(key, "fill_value")


def frame_input(library: Library, frame: Any, expected_names: tuple[str, ...] | None) -> Input:
    labels, keys = library.labels(frame), library.dtype_keys(frame)
    names = expected_names if tuple(labels) == expected_names else column_names(labels)
    distinct_keys = set(keys)
    for key in distinct_keys - _storage_by_key.keys():
        _learn_storage(key, library, library.series(frame, keys.index(key)))
    has_only_numbers = all(_storage_by_key[key].holds_numbers for key in distinct_keys)
    is_sparse = library is PANDAS and any(map(_is_sparse, distinct_keys))
    data = None
    if len(frame) * len(keys) > CONVERTED_CELLS // 8 and len(distinct_keys) == 1:
        data = _in_place(library, frame, names) if has_only_numbers else None
    if data is None:
        input_type = SparseFrameInput if is_sparse else FrameInput
        data = input_type(library, frame, names, keys, has_only_numbers)
    if names is None and labels != list(range(len(labels))):
        data.misplaced_labels = frozenset(label for k, label in enumerate(labels) if label != k)
    return data


def _in_place(library: Library, frame: Any, names: tuple[str, ...] | None) -> Input | None:
    """For numbers of one dtype: a view of where they lie, unless gaps or chunks prevent that."""
    if (array := library.free_array(frame)) is not None:
        return DenseInput(array, names)
    # Libraries charge by the column, and a frame that is converted in one piece pays them once.
    if len(frame) <= FEW_CELLS:
        return None
    arrays = []
    for column in range(frame.shape[1]):
        array = library.free_column(library.series(frame, column))
        if array is None or not (is_readable(array) and array.flags.c_contiguous):
            return None
        arrays.append(array)
    return ColumnsInput(arrays, names) if len({array.dtype for array in arrays}) == 1 else None


class FrameInput(Input):
    needs_no_copy = False

    def __init__(
        self,
        library: Library,
        frame: Any,
        names: tuple[str, ...] | None,
        keys: list[Hashable],
        has_only_numbers: bool,
    ) -> None:
        self.library, self.frame, self.names = library, frame, names
        self.keys, self.has_only_numbers = keys, has_only_numbers
        self.n_rows, self.n_columns = len(frame), len(keys)

    def _storage(self, column: int) -> Storage:
        if (key := self.keys[column]) is None:
            series = self.library.series(self.frame, column)
            if (key := self.library.dtype_key(series)) not in _storage_by_key:
                _learn_storage(key, self.library, series)
            self.keys[column] = key
        return _storage_by_key[key]

    @property
    def converted_rows(self) -> int:
        # Libraries charge by the column, so very short pieces would cost more than their cells.
        fewest = 256 if self.has_only_numbers else min(16 * super().converted_rows, 8192)
        return max(2 * super().converted_rows, fewest)

    def take(self, rows: slice | Positions) -> Self:
        part = self.library.take(self.frame, rows)
        return type(self)(self.library, part, self.names, self.keys, self.has_only_numbers)

    def numbers(self, columns: Positions | None) -> Reader:
        chosen = None if columns is None else columns.tolist()
        listed = range(self.n_columns) if chosen is None else chosen
        if self.has_only_numbers or all(self._storage(column).holds_numbers for column in listed):
            array = self.library.numbers(self.frame, chosen)
            return dense_reader(array if is_readable(array) else array.astype(np.float64))
        reals = np.empty((self.n_rows, len(listed)), order="F")
        for place, column in enumerate(listed):
            series, converted = self.library.series(self.frame, column), None
            if self._storage(column).holds_numbers:
                converted = self.library.numbers(self.frame, [column])[:, 0]
            elif isinstance(getattr(series, "dtype", None), np.dtype):
                converted = as_reals(series.to_numpy())
            if converted is None:
                self.convert_by_value(column, reals[:, place])
            else:
                reals[:, place] = converted
        return dense_reader(reals)

    def column(self, column: int, rows: slice | None) -> Distinct:
        series = self.library.series(self.frame, column)
        if rows and rows != slice(0, self.n_rows):
            series = self.library.take(series, rows)
        return self.library.distinct(series)

    def times(self, column: int) -> np.ndarray | None:
        return self.library.times(self.library.series(self.frame, column))

    def stored_types(self, columns: Positions) -> dict[str | None, Positions]:
        groups: dict[str | None, list[int]] = {}
        for column in columns.tolist():
            groups.setdefault(self._storage(column).value_type, []).append(column)
        return {name: np.array(found) for name, found in groups.items()}

    def holds_uint8(self, columns: Positions) -> bool:
        return all(self._storage(column) == (NUMBER, "uint8") for column in columns.tolist())

    def narrow_floats(self) -> dict[np.dtype, Positions]:
        found: dict[str, list[int]] = {}
        for column in range(self.n_columns):
            value_type, name = self._storage(column)
            if value_type in (CATEGORY, None):
                # Their keys don't tell what is encoded.
                name = self.library.value_dtype(self.library.series(self.frame, column))
            if name in ("float16", "float32"):
                found.setdefault(name, []).append(column)
        return {np.dtype(name): np.array(columns) for name, columns in found.items()}


class SparseFrameInput(FrameInput):
    """A pandas frame with sparse columns, which are gathered once: pandas charges dearly for each
    piece of each. `frame` stays whole, and `picked` says which of its rows these are."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.picked = np.arange(self.n_rows)
        arrays = {
            column: series.array
            for column, (_, series) in enumerate(self.frame.items())
            if _is_sparse(self.keys[column])
        }
        self.fills = np.full(self.n_columns, np.nan)
        self.fills[list(arrays)] = np.array([plain(a.fill_value) for a in arrays.values()], float)
        lengths = np.zeros(self.n_columns + 1, dtype=np.intp)
        lengths[1:][list(arrays)] = [len(array.sp_values) for array in arrays.values()]
        values = np.concatenate([array.sp_values for array in arrays.values()], dtype=np.float64)
        rows = np.concatenate([array.sp_index.indices for array in arrays.values()])
        shape = self.n_rows, self.n_columns
        self.stored = scipy.sparse.csc_array((values, rows, lengths.cumsum()), shape).tocsr()
        others = [column for column in range(self.n_columns) if column not in arrays]
        self.dense_columns = np.array(
            [k for k in others if self._storage(k).holds_numbers], np.intp
        )
        self.other_columns = np.setdiff1d(others, self.dense_columns)
        self.dense = self.frame.take(self.dense_columns, axis=1)

    @property
    def row_cells(self) -> int:
        return self.stored.nnz // max(self.n_rows, 1) + int(np.count_nonzero(self.fills)) + 1

    def take(self, rows: slice | Positions) -> Self:
        part = copy.copy(self)
        part.picked, part.stored = self.picked[rows], self.stored[rows]
        part.dense = self.library.take(self.dense, rows)
        part.n_rows, part.first_row = len(part.picked), 0
        return part

    def numbers(self, columns: Positions | None) -> Reader:
        chosen = np.arange(self.n_columns) if columns is None else columns
        # A kernel takes a cell that isn't stored for 0, so all other cells must be written out.
        full = np.flatnonzero(self.fills[chosen])
        if len(full) == len(chosen):
            return dense_reader(self._written_out(chosen))
        cells = self.stored if columns is None else self.stored[:, columns]
        if len(full):
            cells = cells.copy()
            cells.data[self.fills[chosen][cells.indices] != 0] = 0
            starts = len(full) * np.arange(self.n_rows + 1)
            parts = self._written_out(chosen[full]).ravel(), np.tile(full, self.n_rows), starts
            cells = cells + scipy.sparse.csr_array(parts, cells.shape)
        return sparse_input(cells).numbers(None)

    def times(self, column: int) -> None:
        return None

    def _written_out(self, columns: Positions) -> Reals:
        reals = np.tile(self.fills[columns], (self.n_rows, 1))
        stored = self.stored[:, columns].tocoo()
        reals[stored.coords] = stored.data
        if (is_dense := np.isin(columns, self.dense_columns)).any():
            places = self.dense_columns.searchsorted(columns[is_dense])
            reals[:, is_dense] = self.library.numbers(self.dense, places.tolist())
        for place in np.flatnonzero(np.isin(columns, self.other_columns)):
            self.convert_by_value(columns[place], reals[:, place])
        return reals

    def column(self, column: int, rows: slice | None) -> Distinct:
        picked = self.picked[rows or slice(None)]
        is_run = (np.diff(picked) == 1).all()
        series = self.library.series(self.frame, column)
        return self.library.distinct(
            self.library.take(series, slice(picked[0], picked[-1] + 1) if is_run else picked)
        )
