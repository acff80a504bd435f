"""Look at values before they are counted, for encoders that must know their range."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t

from .blocks cimport MAX_ROWS, Block, Entries, Reader, Workspace
from ..common.checks cimport require
from .decoding cimport Decoder
from ..common.vector cimport intp, sole_reals

import numpy as np

ctypedef fused Cell:
    uint8_t
    int64_t
    double


cdef inline void widen(
    const Cell* x, intp step, intp n_runs, intp n, sole_reals low, sole_reals high
) noexcept nogil:
    """Runs of n cells, `step` apart, share each load and store of the ends."""
    cdef double least, most, value
    cdef intp j, r
    for j in range(n):
        least, most = low[j], high[j]
        for r in range(n_runs):
            value = <double>x[r * step + j]
            least, most = value if value < least else least, value if value > most else most
        low[j], high[j] = least, most


cdef inline void widen_by_block(
    const Cell* _type, const Block* block, intp repeats, double* low, double* high
) noexcept nogil:
    cdef intp n, i = 0, together = repeats if block.contiguous else 1
    while block.contiguous and i + 4 * together <= block.n:
        n = together * block.width
        widen(<const Cell*>block.cells[i], n, 4, n, low, high)
        i += 4 * together
    while i < block.n:
        n = min(together, block.n - i) * block.width
        widen(<const Cell*>block.cells[i], 0, 1, n, low, high)
        i += together


def extents(
    Reader X not None, const double[::1] weights, Decoder checker, intp start, intp stop
):
    """Returns (2, columns): each column's least and greatest value in rows of positive weight.

    A column with none has (inf, -inf). Values are checked only if there is a `checker`.
    """
    cdef bint weighted = weights is not None, checks = checker is not None
    require(0 <= start <= stop <= X.n_rows and (not weighted or weights.shape[0] == X.n_rows))
    cdef intp n = X.n_columns, height = min(<intp>MAX_ROWS, 8 + 4096 // n)
    # Narrow rows that follow each other are done as one long row, with the columns repeated.
    cdef intp repeats = 1 if X.sparse else 8 if n < 128 else 1
    cdef double[:, ::1] ends = np.empty((2, n * repeats))
    ends[0, :], ends[1, :] = INFINITY, -INFINITY
    cdef double* low = &ends[0, 0]
    cdef double* high = &ends[1, 0]
    cdef intp[::1] n_stored = np.zeros(n if X.sparse else 0, dtype=np.intp)
    cdef intp rows[MAX_ROWS]
    cdef intp i, j, k, n_counted = 0
    cdef Workspace work = Workspace()
    cdef Block block
    cdef Entries row
    block.rows, block.first, block.width, block.n_ahead = rows, 0, n, 0
    height = max(height // 32 * 32, 8) if X.row_major else min(<intp>MAX_ROWS, 8 + 65536 // n)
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
                    widen(row.values + k, 0, 1, 1, low + j, high + j)
                    n_stored[j] += 1
            if X.sparse or not block.n:
                continue
            if X.holds_bytes:
                X.read_bytes(&block, work)
                widen_by_block(<const uint8_t*>NULL, &block, repeats, low, high)
            elif X.point_at_integers(&block):
                widen_by_block(<const int64_t*>NULL, &block, repeats, low, high)
            else:
                X.read_reals(&block, work)
                if checks:
                    checker.check(X, &block)
                widen_by_block(<const double*>NULL, &block, repeats, low, high)
        for j in range(n if X.sparse else 0):
            if n_stored[j] < n_counted:
                low[j], high[j] = min(low[j], 0), max(high[j], 0)
        for k in range(n, n * repeats):
            low[k % n], high[k % n] = min(low[k % n], low[k]), max(high[k % n], high[k])
    return ends.base[:, :n]
