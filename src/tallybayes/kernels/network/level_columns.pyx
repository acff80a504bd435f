"""Write the levels of X as level columns, and coarsen those. A missing cell has the level 0."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint8_t

from ..common.workspace cimport Workspace
from ..reading.blocks cimport MAX_ROWS, Block, Reader
from ..reading.edge_search cimport GRID_CELLS, bin_from, grid_cell
from ..reading.leveler cimport Leveler

cdef enum:
    # Past every level, and exact as a float.
    NO_LEVEL = 1 << 30
    NO_COARSE_LEVEL = 0xFFFF
    TILE_COLUMNS = 64
    # A block of about this many cells stays in the first cache.
    TILE_CELLS = 2048

UNKNOWN = NO_LEVEL
COARSE_UNKNOWN = NO_COARSE_LEVEL


cdef inline void write_codes(const float* x, intp n, float width, uint32_t* levels) noexcept nogil:
    cdef intp i
    cdef float level
    for i in range(n):
        level = x[i] + 1 if (x[i] >= 0) & (x[i] < width) else <float>NO_LEVEL
        levels[i] = <uint32_t><int32_t>(level if x[i] == x[i] else 0)


cdef inline bint write_bins(
    Leveler rule, intp column, const double* x, intp n, uint32_t* levels
) noexcept nogil:
    """Returns whether all values were finite or missing."""
    cdef const double* edges = &rule.edges[rule.offsets[column]]
    cdef const uint8_t* grid = &rule.grids[column * GRID_CELLS]
    cdef double centre = rule.lows[column], scale = rule.spans[column]
    cdef intp i, n_infinite = 0, width = rule.widths[column]
    # Three loops, as the first and the last then vectorise.
    for i in range(n):
        levels[i] = <uint32_t>grid_cell(x[i], centre, scale)
        n_infinite += fabs(x[i]) == INFINITY
    for i in range(n):
        levels[i] = <uint32_t>(1 + bin_from(edges, width, grid[levels[i]], x[i]))
    for i in range(n):
        levels[i] = 0 if x[i] != x[i] else levels[i] if width else <uint32_t>NO_LEVEL
    return not n_infinite


cdef bint write_by_column(Leveler rule, Reader X, uint32_t[:, :] fine) noexcept nogil:
    """The short way for what frames give: whole columns of doubles, or of `ByValue`'s codes."""
    cdef const char* column
    cdef intp j
    if X.indices or X.holds_whole_numbers or rule.n_levels or not X.n_rows:
        return False
    if not X.row_step == X.item_size == <intp>(sizeof(double) if rule.has_edges else sizeof(float)):
        return False
    for j in range(X.n_columns):
        column = X.data + (X.selected[j] if X.selected else j) * X.column_step
        if not rule.has_edges:
            write_codes(<const float*>column, X.n_rows, rule.widths[j], &fine[j, 0])
        elif not write_bins(rule, j, <const double*>column, X.n_rows, &fine[j, 0]):
            return False
    return True


cdef int write_by_block(Leveler rule, Reader X, uint32_t[:, :] fine) except -1:
    cdef Workspace work = Workspace()
    cdef intp rows[MAX_ROWS]
    cdef intp i, j, start = 0
    # A sparse row is read whole, however few of its columns are wanted.
    cdef intp tile = X.n_columns if X.indices else min(X.n_columns, <intp>TILE_COLUMNS)
    cdef intp batch = min(<intp>MAX_ROWS, 32 + TILE_CELLS // tile // 32 * 32)
    cdef const int32_t* levels
    cdef uint32_t* column
    cdef int32_t level, width
    cdef Block block
    block.rows, block.n_ahead = rows, 0
    with nogil:
        while start < X.n_rows:
            block.n, block.first = min(batch, X.n_rows - start), 0
            for i in range(block.n):
                rows[i] = start + i
            while block.first < X.n_columns:
                block.width = min(tile, X.n_columns - block.first)
                rule.block_levels(X, &block, work)
                for j in range(block.width):
                    levels = <const int32_t*>block.cells[0] + j
                    column, width = &fine[block.first + j, start], rule.widths[block.first + j]
                    for i in range(block.n):
                        level = levels[i * block.width]
                        column[i] = <uint32_t>(level + 1 if level < width else <int32_t>NO_LEVEL)
                block.first += block.width
            start += block.n
    return 0


def write_levels(Leveler rule not None, Reader X not None, uint32_t[:, :] fine not None):
    """fine[j, i] = 1 + the level of X[i, j], or UNKNOWN if the column has no such level"""
    check_fine(fine, rule.n_columns, X.n_rows)
    require(X.n_columns == rule.n_columns and rule.widest < NO_LEVEL)
    cdef bint is_done
    with nogil:
        is_done = write_by_column(rule, X, fine)
    if not is_done:
        write_by_block(rule, X, fine)


def coarsen(
    const uint32_t[:, :] fine not None, uint16_t[:, :] coarse not None,
    const intp[::1] sources not None, const intp[::1] starts not None,
    const uint16_t[::1] maps not None,
):
    """coarse[k] = map k of fine[sources[k]], and COARSE_UNKNOWN past that map's end

    Map k is maps[starts[k]:starts[k + 1]].
    """
    cdef intp i, k, n = sources.shape[0], n_rows = fine.shape[1]
    check_fine(fine, fine.shape[0], n_rows)
    check_coarse(coarse, n, n_rows)
    require(starts.shape[0] == n + 1)
    for k in range(n):
        require(0 <= sources[k] < fine.shape[0] and 0 <= starts[k] < starts[k + 1] <= maps.shape[0])
    if n_rows == 0:
        return
    cdef const uint32_t* levels
    cdef const uint16_t* coarse_of
    cdef uint16_t* out
    cdef intp level, length
    with nogil:
        for k in range(n):
            levels, out = &fine[sources[k], 0], &coarse[k, 0]
            coarse_of, length = &maps[starts[k]], starts[k + 1] - starts[k]
            for i in range(n_rows):
                level = levels[i]
                out[i] = coarse_of[level] if level < length else <uint16_t>NO_COARSE_LEVEL
