"""Look at values before they are counted, for encoders that must know their range."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t

from ..common.checks cimport require
from ..common.vector cimport intp, sole_reals
from ..common.workspace cimport Workspace
from .blocks cimport MAX_ROWS, Block, Entries, Reader
from .decoding cimport Decoder

import numpy as np

ctypedef fused Cell:
    uint8_t
    int64_t
    double

cdef enum:
    # Rows of fewer columns that follow each other are done as one long row, which fills vectors.
    NARROW_ROW = 128
    # So many rows make the long one.
    REPEATS = 8
    # A block of whole rows stays in first-level cache.
    ROW_MAJOR_CELLS = 4096
    # Columns that lie apart are read fastest in long runs.
    COLUMN_MAJOR_CELLS = 65536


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


cdef intp list_rows(
    const double* weights, intp start, intp stop, intp height, intp* rows, Block* block
) noexcept nogil:
    """Give the block the next rows of positive weight. Returns the row to go on from."""
    cdef intp n = 0
    while start < stop and n < height:
        rows[n] = start
        n += weights[start] > 0 if weights else True
        start += 1
    block.rows, block.n = rows, n
    return start


cdef int widen_by_dense(
    Reader X, Block* block, Decoder checker, intp repeats, double* low, double* high, Workspace work
) except -1 nogil:
    if X.holds_bytes:
        X.read_bytes(block, work)
        widen_by_block(<const uint8_t*>NULL, block, repeats, low, high)
    elif X.point_at_integers(block):
        widen_by_block(<const int64_t*>NULL, block, repeats, low, high)
    else:
        X.read_reals(block, work)
        if checker is not None:
            checker.check(X, block)
        widen_by_block(<const double*>NULL, block, repeats, low, high)
    return 0


cdef int widen_by_sparse(
    Reader X, const Block* block, Decoder checker, intp* n_stored, double* low, double* high,
    Workspace work,
) except -1 nogil:
    """By the stored values only, which are counted by column in `n_stored`."""
    cdef Entries row
    cdef intp i, j, k
    for i in range(block.n):
        if checker is not None:
            checker.entries(X, block.rows[i], NULL, 0, &row, work)
        X.read_row(block.rows[i], &row, work)
        for k in range(row.n):
            j = row.columns[k]
            widen(row.values + k, 0, 1, 1, low + j, high + j)
            n_stored[j] += 1
    return 0


cdef intp block_height(Reader X) noexcept:
    if not X.row_major:
        return min(<intp>MAX_ROWS, REPEATS + COLUMN_MAJOR_CELLS // X.n_columns)
    cdef intp height = min(<intp>MAX_ROWS, REPEATS + ROW_MAJOR_CELLS // X.n_columns)
    # `widen_by_block` is fastest on four long rows at a time.
    return max(height - height % (4 * REPEATS), <intp>REPEATS)


def extents(
    Reader X not None, const double[::1] weights, Decoder checker, intp start, intp stop
):
    """Returns (2, columns): each column's least and greatest value in rows of positive weight.

    A column with none has (inf, -inf). Values are checked only if there is a `checker`.
    """
    require(0 <= start <= stop <= X.n_rows and (weights is None or weights.shape[0] == X.n_rows))
    cdef const double* first_weight = NULL
    if weights is not None and X.n_rows:
        first_weight = &weights[0]
    cdef intp j, k, n_counted = 0, n = X.n_columns, height = block_height(X)
    cdef intp repeats = <intp>REPEATS if n < NARROW_ROW and not X.sparse else 1
    cdef double[:, ::1] ends = np.empty((2, n * repeats))
    ends[0, :], ends[1, :] = INFINITY, -INFINITY
    cdef double* low = &ends[0, 0]
    cdef double* high = &ends[1, 0]
    cdef intp[::1] n_stored = np.zeros(n if X.sparse else 0, dtype=np.intp)
    cdef intp rows[MAX_ROWS]
    cdef Workspace work = Workspace()
    cdef Block block
    block.first, block.width, block.n_ahead = 0, n, 0
    with nogil:
        while start < stop:
            start = list_rows(first_weight, start, stop, height, rows, &block)
            n_counted += block.n
            if X.sparse:
                widen_by_sparse(X, &block, checker, &n_stored[0], low, high, work)
            elif block.n:
                widen_by_dense(X, &block, checker, repeats, low, high, work)
        if X.sparse:
            for j in range(n):
                if n_stored[j] < n_counted:
                    low[j], high[j] = min(low[j], 0), max(high[j], 0)
        for k in range(n, n * repeats):
            low[k % n], high[k % n] = min(low[k % n], low[k]), max(high[k % n], high[k])
    return ends.base[:, :n]
