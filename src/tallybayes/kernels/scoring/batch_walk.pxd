# How a term visits the blocks of a batch, and lists rows of its table.

from libc.stdint cimport int32_t

from ..common.vector cimport intp
from ..common.workspace cimport LIST_FACTORS, LIST_ROWS, Workspace
from ..reading.blocks cimport MAX_ROWS, Block, Reader
from .accumulation cimport Listed
from .terms cimport Batch

cdef struct Walk:
    # A batch's blocks in the order that keeps a band of the table in cache: all rows, then on.
    Block block
    intp rows[2 * MAX_ROWS]
    intp done, height, max_width, stop_column


cdef inline void begin_walk(
    Walk* walk, Reader X, intp first, intp stop, intp max_width, intp block_cells
) noexcept nogil:
    if not X.row_major:
        # Long runs down a few columns.
        max_width, block_cells = min(max_width, 64), max(block_cells, 8192)
    walk.max_width, walk.stop_column, walk.done = max_width, stop, 0
    walk.height = min(
        max(block_cells // max(min(max_width, stop - first), 1) // 4 * 4, 4), MAX_ROWS
    )
    walk.block.rows, walk.block.n, walk.block.first = walk.rows, 0, first


cdef inline bint next_block(Walk* walk, const Batch* batch) noexcept nogil:
    cdef intp i
    walk.done += walk.block.n
    if walk.done == batch.n:
        walk.done, walk.block.first = 0, walk.block.first + walk.max_width
    walk.block.width = min(walk.max_width, walk.stop_column - walk.block.first)
    walk.block.n = min(walk.height, batch.n - walk.done)
    walk.block.n_ahead = min(walk.block.n, batch.n - walk.done - walk.block.n)
    for i in range(walk.block.n + walk.block.n_ahead):
        walk.rows[i] = batch.start + walk.done + i
    return walk.block.width > 0


cdef inline int reserve_list(Listed* listed, intp size, Workspace work) except -1 nogil:
    listed.n = 0
    listed.rows = <int32_t*>work.reserve(LIST_ROWS, size * sizeof(int32_t))
    listed.factors = <double*>work.reserve(LIST_FACTORS, 2 * size * sizeof(double))
    listed.values = listed.factors + size
    return 0


cdef inline void append(Listed* listed, intp row, double factor, bint wanted) noexcept nogil:
    # Writing always and stepping sometimes avoids a branch that no processor could predict.
    listed.rows[listed.n], listed.factors[listed.n] = <int32_t>row, factor
    listed.n += wanted
