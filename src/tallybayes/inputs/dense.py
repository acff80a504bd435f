"""NumPy arrays, whole or by column, and lists."""

import contextlib
import copy
import itertools
from collections import deque
from typing import Any, Self

import numpy as np

from ..arrays import Positions, Reals
from ..kernels.reading.blocks import Columns, Reader, dense_reader, is_readable
from .base import Input, Names, require_two_dimensions
from .cells import BOOLEAN, NUMBER, Distinct, distinct_in_array, type_name, type_names

# Not so other subclasses: NumPy turns a member of a (str, Enum) class into the start of its name.
CONVERTED_FAITHFULLY = {str, bytes, int, bool, np.str_, np.bytes_}
# From here on, float64 rounds some integers.
EXACT_INTEGERS = 2**53


def as_array(values: Any) -> np.ndarray:
    """Like `np.asarray`, but masks are kept, and no cell of a list is turned into another value."""
    if np.ma.is_masked(values):
        return np.ma.masked_array(np.asarray(values), np.ma.getmaskarray(values))
    try:
        array = np.asarray(values)
    except UnicodeDecodeError:  # bytes beside text
        return np.array(values, dtype=object)
    if (
        not isinstance(values, list | tuple | deque)
        or array.ndim > 2
        or array.dtype.kind not in "iufUS"
    ):
        return array
    types = set(map(type, values))
    if np.ma.MaskedArray in types:
        return np.ma.asarray(values)
    if array.ndim == 2 and all(issubclass(cls, list | tuple) for cls in types):
        types = set(map(type, itertools.chain.from_iterable(values)))
    if any(issubclass(cls, str | bytes | int) for cls in types - CONVERTED_FAITHFULLY):
        is_changed = True
    elif array.dtype.kind in "US":
        is_changed = len(set(map(type_name, types))) > 1
    else:
        is_rounded = (
            array.dtype.kind == "f" and int in types and (np.abs(array) >= EXACT_INTEGERS).any()
        )
        is_changed = bool(is_rounded or types & {bool, np.bool_})
    return np.array(values, dtype=object) if is_changed else array


def stored_type(dtype: np.dtype) -> str | None:
    return BOOLEAN if dtype.kind == "b" else NUMBER if dtype.kind in "iuf" else None


def as_reals(values: np.ndarray) -> Reals | None:
    """The array as float64, if NumPy can tell that it holds only numbers and missing cells."""
    cells = np.ma.getdata(values)
    if stored_type(cells.dtype) or (cells.dtype == object and type_names(cells.flat) <= {NUMBER}):
        with contextlib.suppress(OverflowError), np.errstate(over="ignore"):
            reals = cells.astype(np.float64)
            if np.ma.is_masked(values):
                reals[np.ma.getmaskarray(values)] = np.nan
            return reals
    return None


class OneDtypeInput(Input):
    # The user's, which the values may have lost on their way here.
    dtype: np.dtype

    def stored_types(self, columns: Positions) -> dict[str | None, Positions]:
        return {stored_type(self.dtype): columns}

    def holds_uint8(self, columns: Positions) -> bool:
        return self.dtype == np.uint8

    def narrow_floats(self) -> dict[np.dtype, Positions]:
        is_narrow = self.dtype.char in "ef"
        return {np.dtype(self.dtype.char): np.arange(self.n_columns)} if is_narrow else {}


class DenseInput(OneDtypeInput):
    def __init__(self, values: np.ndarray, names: Names = None) -> None:
        if values.dtype.names:
            raise TypeError("X is a structured array. Make it a table first: pandas.DataFrame(X).")
        if values.ndim != 2:
            require_two_dimensions(values.shape)
        self.values, self.names, self.dtype = values, names, values.dtype
        self.n_rows, self.n_columns = values.shape
        self.needs_no_copy = type(values) is np.ndarray and is_readable(values)
        if not self.needs_no_copy and values.dtype.kind == "c":
            raise ValueError("Complex data not supported: take the real part or the size of X.")

    def take(self, rows: slice | Positions) -> Self:
        return type(self)(self.values[rows], self.names)

    def numbers(self, columns: Positions | None) -> Reader:
        if self.needs_no_copy:
            return dense_reader(self.values, columns)
        reals = as_reals(self.values if columns is None else self.values[:, columns])
        if reals is None:
            chosen = range(self.n_columns) if columns is None else columns
            reals = np.empty((self.n_rows, len(chosen)), order="F")
            for place, column in enumerate(chosen):
                self.convert_by_value(column, reals[:, place])
        return dense_reader(reals)

    def times(self, column: int) -> np.ndarray | None:
        is_plain = type(self.values) is np.ndarray and self.values.dtype.kind in "mM"
        return self.values[:, column] if is_plain else None

    def column(self, column: int, rows: slice | None) -> Distinct:
        return distinct_in_array(self.values[rows or slice(None), column])


class ColumnsInput(OneDtypeInput):
    """Arrays of one readable dtype, a column each, as frame libraries hold them."""

    def __init__(self, arrays: list[np.ndarray], names: Names) -> None:
        self.arrays, self.columns, self.names = arrays, Columns(arrays), names
        self.n_rows, self.n_columns, self.dtype = len(arrays[0]), len(arrays), arrays[0].dtype
        self.span = slice(0, self.n_rows)

    def take(self, rows: slice | Positions) -> Self:
        if not isinstance(rows, slice):
            return type(self)([array[self.span][rows] for array in self.arrays], self.names)
        piece, own = copy.copy(self), range(self.span.start, self.span.stop)[rows]
        piece.span, piece.n_rows, piece.first_row = slice(own.start, own.stop), len(own), 0
        return piece

    def numbers(self, columns: Positions | None) -> Reader:
        return self.columns.reader(self.span, columns)

    def column(self, column: int, rows: slice | None) -> Distinct:
        return distinct_in_array(self.arrays[column][self.span][rows or slice(None)])
