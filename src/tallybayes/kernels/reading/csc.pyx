"""Turn a few rows of a CSC matrix into CSR, in pieces that stay in cache."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from ..common.checks cimport require
from .decoding cimport outgrow
from ..common.vector cimport intp

import numpy as np

ctypedef fused Index:
    int32_t
    int64_t

# Values are only moved, so their size is all that matters.
ctypedef fused Bits:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef enum:
    PIECE_CELLS = 32768


cdef int check_bounds(const intp[::1] indptr, intp n_stored) except -1:
    cdef intp j
    require(indptr.shape[0] > 1 and indptr[0] >= 0 and indptr[indptr.shape[0] - 1] <= n_stored)
    for j in range(indptr.shape[0] - 1):
        require(indptr[j] <= indptr[j + 1])
    return 0


def are_in_order(const Index[::1] rows not None, const intp[::1] indptr not None, intp n_rows):
    """Whether each column lists rows of the matrix, and never an earlier one after a later."""
    check_bounds(indptr, rows.shape[0])
    cdef intp j, k
    cdef Index faults = 0
    with nogil:
        for j in range(indptr.shape[0] - 1):
            for k in range(indptr[j] + 1, indptr[j + 1]):
                faults |= rows[k] < rows[k - 1]
            if indptr[j] < indptr[j + 1]:
                faults |= rows[indptr[j]] < 0 or rows[indptr[j + 1] - 1] >= n_rows
    return not faults


cdef inline intp first_from(const Index* rows, intp low, intp high, intp row) noexcept nogil:
    cdef intp middle
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rows[middle] < row else (low, middle)
    return low


def csr_of_rows(
    const Bits[::1] values not None, const Index[::1] rows not None,
    const intp[::1] indptr not None, intp start, intp stop,
):
    """The data, indices and indptr of the rows from `start` to `stop`, if `are_in_order`."""
    check_bounds(indptr, min(rows.shape[0], values.shape[0]))
    require(0 <= start <= stop and rows.shape[0] > 0)
    cdef intp j, k, place, first = start, last, n_cells = 0, n_columns = indptr.shape[0] - 1
    cdef intp[:, ::1] cursors = np.empty((3, n_columns), np.intp)
    cdef intp* lows = &cursors[0, 0]
    cdef intp* highs = &cursors[1, 0]
    cdef intp* ends = &cursors[2, 0]
    for j in range(n_columns):
        lows[j] = first_from(&rows[0], indptr[j], indptr[j + 1], start)
        ends[j] = first_from(&rows[0], lows[j], indptr[j + 1], stop)
        n_cells += ends[j] - lows[j]
    cdef Bits[::1] data = np.empty(n_cells, values.base.dtype)
    cdef int32_t[::1] columns = np.zeros(n_cells, np.int32)
    cdef intp[::1] bounds = np.zeros(stop - start + 1, np.intp)
    cdef intp height = 1 + max(<intp>PIECE_CELLS, 32 * n_columns) * (stop - start) // (n_cells + 1)
    # Each row's size, then where its next cell goes, and so at last its end.
    cdef intp* places
    cdef size_t row
    with nogil:
        while first < stop:
            last, places = min(first + height, stop), &bounds[first - start + 1]
            for j in range(n_columns):
                k = lows[j]
                while k < ends[j] and (row := <size_t>(rows[k] - first)) < <size_t>(last - first):
                    places[row] += 1
                    k += 1
                highs[j] = k
            place = bounds[first - start]
            for k in range(last - first):
                place, places[k] = place + places[k], place
            for j in range(n_columns):
                for k in range(lows[j], highs[j]):
                    row = rows[k] - first
                    if row >= <size_t>(last - first) or places[row] >= n_cells:
                        outgrow()
                    place = places[row]
                    data[place], columns[place], places[row] = values[k], <int32_t>j, place + 1
                lows[j] = highs[j]
            first = last
    return data.base, columns.base, bounds.base
