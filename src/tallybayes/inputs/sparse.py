"""SciPy's sparse matrices and arrays."""

from typing import Any, Self

import numpy as np

from ..arrays import Positions
from ..kernels.common.faults import malformed
from ..kernels.reading.blocks import Reader, is_readable, sparse_reader
from ..kernels.reading.csc import are_in_order, csr_of_rows
from ..kernels.reading.decoding import PLAIN
from .base import CONVERTED_CELLS, Input, require_two_dimensions
from .cells import Distinct, distinct_in_array
from .dense import OneDtypeInput, stored_type

MAX_DENSE_COLUMNS = 256
# Each piece of a CSC matrix takes a search in every column.
MAX_CSC_COLUMNS = 4096


def _check_indices(indices: np.ndarray, limit: int) -> None:
    if indices.size and not 0 <= indices.min() <= indices.max() < limit:
        raise malformed("an index outside the matrix")


def _check_parts(X: Any, n_lines: int) -> None:
    """What can be checked of a compressed matrix without reading it."""
    if any(part.ndim != 1 or part.dtype.kind not in "iu" for part in (X.indices, X.indptr)):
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
        _check_parts(X, n_lines)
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


def _large_csc(X: Any) -> CscInput | None:
    """None for one that SciPy should convert whole, or that must be looked at more closely."""
    _check_parts(X, X.shape[1])
    is_plain = is_readable(X.data) and X.data.flags.c_contiguous
    if not (is_plain and X.nnz > CONVERTED_CELLS and X.shape[1] <= MAX_CSC_COLUMNS):
        return None
    rows, indptr = _readable_indices(X.indices), X.indptr.astype(np.intp)
    if (np.diff(indptr) < 0).any() or not are_in_order(rows, indptr, X.shape[0]):
        return None
    return CscInput(X.data, rows, indptr, range(X.shape[0]), X.nnz // X.shape[0] + 1)


def sparse_input(X: Any) -> Input:
    require_two_dimensions(X.shape)
    if X.format == "csc" and (by_columns := _large_csc(X)):
        return by_columns
    dtype = X.dtype
    if X.format != "csr":
        _check_before_conversion(X)
        if X.format == "coo" and X.dtype.kind != "b" and not X.has_canonical_format:
            # SciPy would sum repeated cells in their own type, which can overflow or round.
            X = X if X.dtype.itemsize >= 8 else type(X)((X.data.astype(float), X.coords), X.shape)
        X = X.tocsr()
    _check_parts(X, X.shape[0])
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
        parts = self.data, self.indices, self.indptr
        if not self.needs_no_copy:
            stored = slice(self.indptr[0], self.indptr[-1])
            data = self.data[stored].astype(bool if self.data.dtype == bool else np.float64)
            parts = data, self.indices[stored], self.indptr - self.indptr[0]
        # Where rows are short or well filled, the dense loops beat visiting cells one by one.
        as_dense = self.n_columns <= min(4 * self.row_cells + 16, MAX_DENSE_COLUMNS)
        return sparse_reader(*parts, self.n_columns, columns, as_dense)

    def column(self, column: int, rows: slice | None) -> Distinct:
        values = PLAIN.to_array((self.take(rows) if rows else self).numbers(np.array([column])))[
            :, 0
        ]
        return distinct_in_array(values if self.data.dtype.kind == "f" else values.astype(np.int64))


class CscInput(OneDtypeInput):
    """A run of rows of a CSC matrix, which become CSR piece by piece, on the threads that read."""

    sparse, needs_no_copy = True, False
    _by_rows: SparseInput | None = None

    def __init__(
        self, data: np.ndarray, rows: np.ndarray, indptr: Positions, span: range, row_cells: int
    ) -> None:
        self.parts, self.span, self.typical_cells = (data, rows, indptr), span, row_cells
        self.n_rows, self.n_columns, self.dtype = len(span), len(indptr) - 1, data.dtype

    @property
    def keeps_dtype(self) -> bool:
        return True

    @property
    def row_cells(self) -> int:
        return self.typical_cells

    @property
    def by_rows(self) -> SparseInput:
        # Python 3.11's cached_property would make all threads take turns.
        if self._by_rows is None:
            data, rows, indptr = self.parts
            bits = data.view(f"u{data.itemsize}")
            bits, columns, bounds = csr_of_rows(bits, rows, indptr, self.span.start, self.span.stop)
            values = bits.view(self.dtype)
            self._by_rows = SparseInput(values, columns, bounds, self.n_columns, self.dtype)
        return self._by_rows

    def take(self, rows: slice | Positions) -> Any:
        if isinstance(rows, slice):
            return CscInput(*self.parts, self.span[rows], self.typical_cells)
        return self.by_rows.take(rows)

    def numbers(self, columns: Positions | None) -> Reader:
        return self.by_rows.numbers(columns)

    def column(self, column: int, rows: slice | None) -> Distinct:
        data, stored, indptr = self.parts
        alone = CscInput(
            data, stored, indptr[column : column + 2], self.span[rows or slice(None)], 1
        )
        return alone.by_rows.column(0, None)
