"""Compare rows by their levels in some of the fine level columns."""

from libc.stdint cimport uint32_t, uint64_t

from ..common.checks cimport is_index, require
from ..common.hashing cimport mix, rotate_left
from ..common.vector cimport intp
from .level_columns cimport check_fine

import numpy as np


cdef int check_numbers(const intp[::1] numbers, intp limit) except -1:
    cdef intp k
    for k in range(numbers.shape[0]):
        require(is_index(numbers[k], limit))
    return 0


def hash_levels(const uint32_t[:, :] fine not None, const intp[::1] columns not None):
    """A uint64 for each row, of which the high bits are well spread."""
    cdef intp i, k, n_rows = fine.shape[1]
    check_fine(fine, fine.shape[0], n_rows)
    check_numbers(columns, fine.shape[0])
    cdef uint64_t[::1] out = np.zeros(n_rows, np.uint64)
    cdef uint64_t* hashes = &out[0]
    cdef const uint32_t* levels
    with nogil:
        for k in range(columns.shape[0]):
            levels = &fine[columns[k], 0]
            for i in range(n_rows):
                hashes[i] = mix(rotate_left(hashes[i], 29) ^ levels[i])
    return out.base


def add_shared(
    const uint32_t[::1] levels not None, const double[::1] values not None,
    const intp[::1] first not None, const intp[::1] second not None, double[::1] out not None,
):
    """out[k] += values[level], if the rows first[k] and second[k] have one level, which is known"""
    require(first.shape[0] == second.shape[0] == out.shape[0])
    cdef intp k, n_rows = levels.shape[0]
    cdef uint32_t level
    with nogil:
        for k in range(out.shape[0]):
            if is_index(first[k], n_rows) and is_index(second[k], n_rows):
                level = levels[first[k]]
                if level < values.shape[0]:
                    out[k] += values[level] * (level == levels[second[k]])
