"""pandas, Polars and PyArrow frames."""

import copy
from collections.abc import Hashable
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

from ...arrays import Positions
from ...kernels.reading.blocks import Reader, dense_reader, is_readable
from ..base import Input, Names
from ..cells import BOOLEAN, CATEGORY, NUMBER, TEXT, Distinct, as_levels, plain
from ..columns import column_names
from ..dense import ColumnsInput, DenseInput, as_reals, stored_type
from ..sparse import sparse_input
from .library import FEW_CELLS, Library
from .pandas import PANDAS

# A frame of fewer cells is copied faster than a view of it is found.
VIEWED_CELLS = 2**16
# Libraries charge by the column, so very short pieces would cost more than their cells.
FEWEST_ROWS_OF_NUMBERS = 256
# Other columns are converted one by one, and so cost yet more each.
FEWEST_ROWS = 8192
# But the pieces of a wide frame may be only so many times the usual size.
MAX_GROWTH = 16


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
    if dtype == nw.Boolean:
        return BOOLEAN
    return CATEGORY if dtype in (nw.Categorical, nw.Enum) else None


def _learn_storage(key: Hashable, library: Library, series: Any) -> None:
    _storage_by_key[key] = Storage(_value_type(series), library.value_dtype(series))


def _stores_all_but_zeros(key: Any) -> bool:
    """Whether this is pandas' sparse dtype for numbers or booleans, and what it leaves out is 0."""
    is_sparse = _storage_by_key[key].holds_numbers and hasattr(key, "fill_value")
    return is_sparse and plain(key.fill_value) == 0


def frame_input(library: Library, frame: Any, expected_names: Names) -> Input:
    labels = library.labels(frame)
    names = expected_names if tuple(labels) == expected_names else column_names(labels)
    data = _input_by_dtypes(library, frame, names)
    data.has_default_names = names is None
    return data


def _input_by_dtypes(library: Library, frame: Any, names: Names) -> Input:
    keys = library.dtype_keys(frame)
    distinct_keys = set(keys)
    for key in distinct_keys - _storage_by_key.keys():
        _learn_storage(key, library, library.series(frame, keys.index(key)))
    if library is PANDAS and keys and all(map(_stores_all_but_zeros, distinct_keys)):
        return SparseFrameInput(frame, names, keys)
    has_only_numbers = all(_storage_by_key[key].holds_numbers for key in distinct_keys)
    is_worth_a_view = len(distinct_keys) == 1 and len(frame) * len(keys) > VIEWED_CELLS
    if has_only_numbers and is_worth_a_view and (view := _in_place(library, frame, names)):
        return view
    return FrameInput(library, frame, names, keys, has_only_numbers)


def _in_place(library: Library, frame: Any, names: Names) -> Input | None:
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
        names: Names,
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
        usual = super().converted_rows
        if self.has_only_numbers:
            return max(2 * usual, FEWEST_ROWS_OF_NUMBERS)
        return max(2 * usual, min(MAX_GROWTH * usual, FEWEST_ROWS))

    def take(self, rows: slice | Positions) -> Self:
        piece = self.library.take(self.frame, rows)
        return type(self)(self.library, piece, self.names, self.keys, self.has_only_numbers)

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

    def strings(self, column: int) -> list[Any] | None:
        if self._storage(column).value_type != TEXT:
            return None
        return self.library.strings(self.library.series(self.frame, column))

    def declared_order(self, column: int) -> list[Any] | None:
        order = self.library.declared_order(self.library.series(self.frame, column))
        return order and as_levels([value for value in order if value is not None])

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
    """A pandas frame of sparse columns alone, which costs only its stored cells.

    Those are gathered once, as pandas charges dearly for each piece of each column. `frame` stays
    whole, and `picked` says which of its rows these are.
    """

    def __init__(self, frame: Any, names: Names, keys: list[Hashable]) -> None:
        super().__init__(PANDAS, frame, names, keys, has_only_numbers=True)
        self.picked = np.arange(self.n_rows)
        # Not pandas' `to_coo`, which fails for booleans beside numbers, as get_dummies leaves them.
        arrays = [series.array for _, series in frame.items()]
        values = np.concatenate([array.sp_values for array in arrays], dtype=np.float64)
        rows = np.concatenate([array.sp_index.indices for array in arrays])
        bounds = np.cumsum([0, *(len(array.sp_values) for array in arrays)])
        self.stored = scipy.sparse.csc_array((values, rows, bounds), frame.shape).tocsr()

    @property
    def row_cells(self) -> int:
        return self.stored.nnz // max(self.n_rows, 1) + 1

    def take(self, rows: slice | Positions) -> Self:
        piece = copy.copy(self)
        piece.picked, piece.stored = self.picked[rows], self.stored[rows]
        piece.n_rows, piece.first_row = len(piece.picked), 0
        return piece

    def numbers(self, columns: Positions | None) -> Reader:
        cells = self.stored if columns is None else self.stored[:, columns]
        return sparse_input(cells).numbers(None)

    def column(self, column: int, rows: slice | None) -> Distinct:
        # From the frame, as float64 would round large integers.
        series = PANDAS.series(self.frame, column)
        return PANDAS.distinct(PANDAS.take(series, self.picked[rows or slice(None)]))
