# Planes are (planes, rows) of 16-bit levels, so that each column's levels lie together.

from libc.stdint cimport uint16_t

from ..common.checks cimport require
from ..common.vector cimport intp


cdef inline int check_planes(const uint16_t[:, :] planes, intp n_planes, intp n_rows) except -1:
    require(planes.shape[0] == n_planes and planes.shape[1] == n_rows)
    return require(n_rows <= 1 or planes.strides[1] == sizeof(uint16_t))
