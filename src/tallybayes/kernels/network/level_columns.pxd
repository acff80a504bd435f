# Level columns are (columns, rows), so that each column's levels lie together. A column's own
# levels are fine, and have 32 bits. Its coarse bins have 16.

from libc.stdint cimport uint16_t, uint32_t

from ..common.checks cimport require
from ..common.vector cimport intp


cdef inline int check_fine(const uint32_t[:, :] fine, intp n_columns, intp n_rows) except -1:
    require(fine.shape[0] == n_columns and fine.shape[1] == n_rows)
    return require(n_rows <= 1 or n_columns == 0 or fine.strides[1] == sizeof(uint32_t))


cdef inline int check_coarse(const uint16_t[:, :] coarse, intp n_columns, intp n_rows) except -1:
    require(coarse.shape[0] == n_columns and coarse.shape[1] == n_rows)
    return require(n_rows <= 1 or n_columns == 0 or coarse.strides[1] == sizeof(uint16_t))
