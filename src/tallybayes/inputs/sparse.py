"""SciPy's sparse matrices and arrays."""

from typing import Any, Self

import numpy as np

from ..arrays import Positions
from ..kernels.common.faults import malformed
from ..kernels.reading.blocks import Reader, is_readable, sparse_reader
from ..kernels.reading.decoding import PLAIN
from .base import Input, require_two_dimensions
from .cells import Distinct, distinct_in_array
from .dense import OneDtypeInput, stored_type

# Rows are spread out for the dense loops only if a block of them stays in cache.
MAX_DENSE_COLUMNS = 256


def _check_indices(indices: np.ndarray, limit: int) -> None:
    if indices.size and not 0 <= indices.min() <= indices.max() < limit:
        raise malformed("an index outside the matrix")


def _check_arrays(X: Any, n_lines: int) -> None:
    """What can be checked of a compressed matrix without reading it."""
    if any(array.ndim != 1 or array.dtype.kind not in "iu" for array in (X.indices, X.indptr)):
        raise malformed("indices or an indptr that are not 1-D arrays of integers")
    if len(X.indptr) != n_lines + 1 or X.indptr[0] != 0:
        raise malformed("an indptr of the wrong length, or one that does not start at 0")
    if X.data.ndim != (3 if X.format == "bsr" else 1) or len(X.data) != len(X.indices):
        raise malformed("data and indices of different shapes")
    if not 0 <= X.indptr[-1] <= len(X.data):
        raise malformed("an indptr that runs past the stored values")


def _check_before_conversion(X: Any) -> None:
    """SciPy's conversions trust the structure, and would write out of bounds."""
    if X.format in ("csc", "bsr"):
        n_lines, limit = (
            X.shape[::-1] if X.format == "csc" else np.floor_divide(X.shape, X.blocksize)
        )
        _check_arrays(X, n_lines)
        if (X.indptr[1:] < X.indptr[:-1]).any():
            raise malformed("an indptr that runs backwards")
        _check_indices(X.indices[: X.indptr[-1]], limit)
    elif X.format == "coo":
        for indices, limit in zip(X.coords, X.shape, strict=True):
            if indices.shape != X.data.shape:
                raise malformed("data and coordinates of different shapes")
            _check_indices(indices, limit)
    elif X.format == "lil":
        lengths = list(map(len, X.rows))
        if len(lengths) != X.shape[0] or lengths != list(map(len, X.data)):
            raise malformed("rows and data of different lengths")
    elif X.format == "dia" and (X.data.ndim != 2 or X.offsets.shape != X.data.shape[:1]):
        raise malformed("diagonals and offsets of different shapes")


def _readable_indices(indices: np.ndarray) -> np.ndarray:
    if indices.dtype.char in "ilq" and indices.flags.c_contiguous and is_readable(indices):
        return indices
    return indices.astype(np.int64)


def sparse_input(X: Any) -> Input:
    require_two_dimensions(X.shape)
    dtype = X.dtype
    if X.format != "csr":
        _check_before_conversion(X)
        may_repeat_cells = X.format == "coo" and not X.has_canonical_format
        if may_repeat_cells and dtype.kind != "b" and dtype.itemsize < 8:
            # SciPy would sum repeated cells in their own type, which can overflow or round.
            X = type(X)((X.data.astype(float), X.coords), X.shape)
        X = X.tocsr()
    _check_arrays(X, X.shape[0])
    if not stored_type(X.data.dtype):
        raise ValueError(f"Complex data not supported, nor any but real numbers: X is {X.dtype}.")
    return SparseInput(
        X.data, _readable_indices(X.indices), _readable_indices(X.indptr), X.shape[1], dtype
    )


class SparseInput(OneDtypeInput):
    """CSR rows. Kernels check each row's structure as they read it."""

    sparse = True

    def __init__(
        self,
        data: np.ndarray,
        indices: np.ndarray,
        indptr: np.ndarray,
        n_columns: int,
        dtype: np.dtype,
    ) -> None:
        self.dtype = dtype
        self.data, self.indices, self.indptr = data, indices, indptr
        self.n_rows, self.n_columns = len(indptr) - 1, n_columns
        self.needs_no_copy = is_readable(data) and data.flags.c_contiguous

    @property
    def keeps_dtype(self) -> bool:
        return self.needs_no_copy and self.data.dtype == self.dtype

    @property
    def row_cells(self) -> int:
        return max(int(self.indptr[-1]) - int(self.indptr[0]), 0) // max(self.n_rows, 1) + 1

    def take(self, rows: slice | Positions) -> Self:
        if isinstance(rows, slice):
            indptr = self.indptr[rows.start : rows.stop + 1]
            return type(self)(self.data, self.indices, indptr, self.n_columns, self.dtype)
        starts, lengths = self.indptr[rows], self.indptr[rows + 1] - self.indptr[rows]
        indptr = np.concatenate([[0], lengths.cumsum()])
        stored = np.repeat(starts - indptr[:-1], lengths) + np.arange(indptr[-1])
        return type(self)(
            self.data[stored], self.indices[stored], indptr, self.n_columns, self.dtype
        )

    def numbers(self, columns: Positions | None) -> Reader:
        arrays = self.data, self.indices, self.indptr
        if not self.needs_no_copy:
            stored = slice(self.indptr[0], self.indptr[-1])
            data = self.data[stored].astype(bool if self.data.dtype == bool else np.float64)
            arrays = data, self.indices[stored], self.indptr - self.indptr[0]
        # Where rows are short or well filled, the dense loops beat visiting cells one by one.
        as_dense = self.n_columns <= min(4 * self.row_cells + 16, MAX_DENSE_COLUMNS)
        return sparse_reader(*arrays, self.n_columns, columns, as_dense)

    def column(self, column: int, rows: slice | None) -> Distinct:
        source = self if rows is None else self.take(rows)
        values = PLAIN.to_array(source.numbers(np.array([column])))[:, 0]
        return distinct_in_array(values if self.data.dtype.kind == "f" else values.astype(np.int64))
