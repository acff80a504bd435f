from libc.stdint cimport int32_t, uint16_t

from ..common.vector cimport intp

cdef enum:
    # Rows whose cells are found at once.
    RUN = 256


cdef struct Descent:
    # For each row: its place among the contexts of the present depth, or -1 once a parent's level
    # was unknown; and the last context that it reached.
    int32_t places[RUN]
    int32_t contexts[RUN]
    # The number of the first context of the present depth, and how many it has.
    int32_t first, n


cdef class Links:
    cdef const intp[::1] sizes
    cdef const intp[:, ::1] axes
    cdef intp[::1] depths, firsts
    cdef readonly intp n_links, n_cells
    cdef intp most_cells

    cdef void begin(self, Descent* descent, intp n) noexcept nogil
    cdef void descend(
        self, Descent* descent, intp plane, const uint16_t* levels, intp n
    ) noexcept nogil
    cdef void find_cells(
        self, intp link, const uint16_t[:, :] planes, intp start, intp n, int32_t* cells
    ) noexcept nogil
