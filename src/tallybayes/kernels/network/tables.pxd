from libc.stdint cimport int32_t, uint16_t, uint32_t

from ..common.vector cimport intp

cdef enum:
    # Rows whose cells are found at once.
    RUN = 256


cdef struct Levels:
    # Some rows' level columns: the first of each sort, and the levels from one to the next.
    const uint32_t* fine
    const uint16_t* coarse
    intp fine_step, coarse_step, n_rows


cdef class Tables:
    cdef const intp[::1] sizes
    cdef const intp[:, ::1] axes
    cdef intp[::1] depths, firsts
    cdef readonly intp n_fine, n_tables, n_cells
    cdef intp most_cells

    cdef Levels checked(self, const uint32_t[:, :] fine, const uint16_t[:, :] coarse) except *
    cdef void find_cells(
        self, intp table, const Levels* levels, intp start, intp n, int32_t* cells
    ) noexcept nogil
