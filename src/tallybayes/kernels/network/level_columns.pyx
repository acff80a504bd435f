"""Write the levels of X as planes, and coarsen those. A missing cell has the level 0."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint8_t

from ..reading.blocks cimport MAX_ROWS, Block, Reader, Workspace
from ..reading.edge_search cimport GRID_CELLS, bin_from, grid_cell
from ..reading.leveler cimport Leveler

cdef enum:
    NO_LEVEL = 0xFFFF
    TILE_COLUMNS = 64

UNKNOWN = NO_LEVEL


cdef inline void write_codes(const float* x, intp n, float width, uint16_t* plane) noexcept nogil:
    cdef intp i
    cdef float level
    for i in range(n):
        level = x[i] + 1 if (x[i] >= 0) & (x[i] < width) else <float>NO_LEVEL
        plane[i] = <uint16_t><int32_t>(level if x[i] == x[i] else 0)


cdef inline bint write_bins(
    Leveler rule, intp column, const double* x, intp n, uint16_t* plane
) noexcept nogil:
    """Returns whether all values were finite or missing."""
    cdef const double* edges = &rule.edges[rule.offsets[column]]
    cdef const uint8_t* grid = &rule.grids[column * GRID_CELLS]
    cdef double centre = rule.lows[column], scale = rule.spans[column]
    cdef intp i, n_infinite = 0, width = rule.widths[column]
    for i in range(n):
        plane[i] = <uint16_t>grid_cell(x[i], centre, scale)
        n_infinite += fabs(x[i]) == INFINITY
    for i in range(n):
        plane[i] = <uint16_t>(1 + bin_from(edges, width, grid[plane[i]], x[i]))
    for i in range(n):
        plane[i] = 0 if x[i] != x[i] else plane[i] if width else <uint16_t>NO_LEVEL
    return not n_infinite


cdef bint write_columns(Leveler rule, Reader X, uint16_t[:, :] planes) noexcept nogil:
    """The short way for what tables give: whole columns of doubles, or of `ByValue`'s codes."""
    cdef const char* column
    cdef intp j
    if X.indices or X.holds_whole_numbers or rule.n_levels:
        return False
    if not X.row_step == X.item_size == (8 if rule.has_edges else 4):
        return False
    for j in range(X.n_columns if X.n_rows else 0):
        column = X.data + (X.selected[j] if X.selected else j) * X.column_step
        if not rule.has_edges:
            write_codes(<const float*>column, X.n_rows, rule.widths[j], &planes[j, 0])
        elif not write_bins(rule, j, <const double*>column, X.n_rows, &planes[j, 0]):
            return False
    return True


def write_planes(Leveler rule not None, Reader X not None, uint16_t[:, :] planes not None):
    """planes[j, i] = 1 + the level of X[i, j], or UNKNOWN if the column has no such level"""
    check_planes(planes, rule.n_columns, X.n_rows)
    require(X.n_columns == rule.n_columns and rule.widest < NO_LEVEL)
    cdef bint is_done
    with nogil:
        is_done = write_columns(rule, X, planes)
    if is_done:
        return
    cdef Workspace work = Workspace()
    cdef intp rows[MAX_ROWS]
    cdef intp i, j, start = 0
    # A sparse row is read whole, however few of its columns are wanted.
    cdef intp tile = X.n_columns if X.indices else min(X.n_columns, <intp>TILE_COLUMNS)
    cdef intp batch = min(<intp>MAX_ROWS, 32 + 2048 // tile // 32 * 32)
    cdef const int32_t* levels
    cdef uint16_t* plane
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
                    plane, width = &planes[block.first + j, start], rule.widths[block.first + j]
                    for i in range(block.n):
                        level = levels[i * block.width]
                        plane[i] = <uint16_t>(level + 1 if level < width else <int32_t>NO_LEVEL)
                block.first += block.width
            start += block.n


def coarsen(
    uint16_t[:, :] planes not None, const intp[::1] sources not None,
    const intp[::1] starts not None, const uint16_t[::1] maps not None,
):
    """Fill the last planes: the k-th is map k of planes[sources[k]], and UNKNOWN past its end.

    Map k is maps[starts[k]:starts[k + 1]].
    """
    cdef intp i, k, n = sources.shape[0], n_fine = planes.shape[0] - n, n_rows = planes.shape[1]
    check_planes(planes, n_fine + n, n_rows)
    require(starts.shape[0] == n + 1)
    for k in range(n):
        require(0 <= sources[k] < n_fine and 0 <= starts[k] < starts[k + 1] <= maps.shape[0])
    cdef const uint16_t* fine
    cdef const uint16_t* coarse_of
    cdef uint16_t* coarse
    cdef intp level, length
    with nogil:
        for k in range(n if n_rows else 0):
            fine, coarse = &planes[sources[k], 0], &planes[n_fine + k, 0]
            coarse_of, length = &maps[starts[k]], starts[k + 1] - starts[k]
            for i in range(n_rows):
                level = fine[i]
                coarse[i] = coarse_of[level] if level < length else <uint16_t>NO_LEVEL
