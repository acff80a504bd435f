# Find a number's bin among sorted edges, mostly in one step, with the help of a grid.

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..common.float_bits cimport MANTISSA_BITS
from ..common.vector cimport intp, to_bits

cdef enum:
    # Half lie on each side of the centre, and cover eight doublings of the distance from it.
    GRID_CELLS = 1024
    # The top six bits of a mantissa cut each doubling into 64 cells.
    IGNORED_BITS = MANTISSA_BITS - 6


cdef inline int32_t grid_cell(double x, double centre, double scale) noexcept nogil:
    """Never falls as x rises. There are 64 cells to each doubling of the distance plus `scale`."""
    # The bits of a positive float grow about as its logarithm does.
    cdef int64_t log_ratio = <int64_t>(to_bits(fabs(x - centre) + scale) - to_bits(scale))
    cdef int64_t steps = log_ratio >> <int>IGNORED_BITS
    steps = min(max(steps, 0), GRID_CELLS // 2 - 1)
    return <int32_t>(GRID_CELLS // 2 + (steps if x >= centre else -1 - steps))


cdef inline void fill_grid(
    const double* edges, intp n_edges, double* centre, double* scale, uint8_t* grid
) noexcept nogil:
    """grid[cell] = how many edges lie in lower cells, or at least 255 of them"""
    cdef intp k, stop, cell = 0
    centre[0], scale[0] = edges[n_edges // 2] if n_edges else 0.0, 1
    if n_edges > 1:
        scale[0] = max(edges[3 * n_edges // 4] / 2 - edges[n_edges // 4] / 2, 5e-324)
    for k in range(n_edges + 1):
        stop = grid_cell(edges[k], centre[0], scale[0]) + 1 if k < n_edges else <intp>GRID_CELLS
        while cell < stop:
            grid[cell], cell = <uint8_t>min(k, 255), cell + 1


cdef inline int32_t bin_from(const double* edges, intp n_bins, intp first, double x) noexcept nogil:
    """The first bin from `first` on whose edge x does not exceed. The last edge is infinite."""
    cdef intp half, n
    first += edges[first] < x
    if edges[first] < x:
        n = n_bins - first
        while n > 1:
            half = n // 2
            first, n = first + half * (edges[first + half - 1] < x), n - half
    return <int32_t>first
