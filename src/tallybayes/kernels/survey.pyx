"""Look at values before they are counted, for encoders that must know their range."""

from libc.stdint cimport uint8_t

from .blocks cimport MAX_ROWS, Block, Entries, Reader, Workspace
from .checks cimport require
from .decoding cimport Decoder
from .vector cimport intp, sole_reals

import numpy as np

ctypedef fused Cell:
    uint8_t
    double


cdef inline void widen(const Cell* x, intp n, sole_reals low, sole_reals high) noexcept nogil:
    cdef intp j
    for j in range(n):
        low[j] = x[j] if x[j] < low[j] else low[j]
        high[j] = x[j] if x[j] > high[j] else high[j]


def extents(
    Reader X not None, const double[::1] weights, Decoder checker, intp start, intp stop
):
    """Returns (2, columns): each column's least and greatest value in rows of positive weight.

    A column with none has (inf, -inf). Values are checked only if there is a `checker`.
    """
    cdef bint weighted = weights is not None, checks = checker is not None
    require(0 <= start <= stop <= X.n_rows and (not weighted or weights.shape[0] == X.n_rows))
    cdef intp n = X.n_columns, height = min(<intp>MAX_ROWS, 8 + 2048 // n)
    # Narrow rows that follow each other are done as one long row, with the columns repeated.
    cdef intp repeats = 1 if X.sparse else min(max(256 // n, 1), height)
    cdef double[:, ::1] ends = np.tile([[np.inf], [-np.inf]], n * repeats)
    cdef double* low = &ends[0, 0]
    cdef double* high = &ends[1, 0]
    cdef intp[::1] n_stored = np.zeros(n if X.sparse else 0, dtype=np.intp)
    cdef intp rows[MAX_ROWS]
    cdef intp i, j, k, together, n_counted = 0
    cdef Workspace work = Workspace()
    cdef Block block
    cdef Entries row
    block.rows, block.first, block.width, block.n_ahead = rows, 0, n, 0
    height = height if X.row_major else min(<intp>MAX_ROWS, 8 + 65536 // n)
    with nogil:
        while start < stop:
            block.n = 0
            while start < stop and block.n < height:
                rows[block.n] = start
                block.n += weights[start] > 0 if weighted else True
                start += 1
            n_counted += block.n
            for i in range(block.n if X.sparse else 0):
                if checks:
                    checker.entries(X, rows[i], NULL, 0, &row, work)
                X.read_row(rows[i], &row, work)
                for k in range(row.n):
                    j = row.columns[k]
                    widen(row.values + k, 1, low + j, high + j)
                    n_stored[j] += 1
            if X.sparse or not block.n:
                continue
            if X.holds_bytes:
                X.read_bytes(&block, work)
            elif checks:
                checker.reals(X, &block, work)
            else:
                X.read_reals(&block, work)
            i, together = 0, repeats if block.contiguous else 1
            while i < block.n:
                if X.holds_bytes:
                    widen(<const uint8_t*>block.cells[i], min(together, block.n - i) * n, low, high)
                else:
                    widen(<const double*>block.cells[i], min(together, block.n - i) * n, low, high)
                i += together
        for j in range(n if X.sparse else 0):
            if n_stored[j] < n_counted:
                low[j], high[j] = min(low[j], 0), max(high[j], 0)
        for k in range(n, n * repeats):
            low[k % n], high[k % n] = min(low[k % n], low[k]), max(high[k % n], high[k])
    return ends.base[:, :n]
