"""Give like cells one code, to compare rows by. Cells of 0 have none, as in a sparse row."""

from libc.math cimport INFINITY, fabs, floor, log
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from ..common.checks cimport require
from ..common.hashing cimport GOLDEN_RATIO, mix
from ..common.vector cimport intp, to_bits
from ..reading.blocks cimport Entries, Reader, Workspace, column_of

import numpy as np

cdef enum:
    # A collision only makes a cell look commoner, so more codes than this are not worth the cache.
    MOST_CODE_BITS = 18
    # So many rows tell how far apart a column's numbers lie.
    SPREAD_ROWS = 256
    # Like numbers are within a step, of which this many make the mean distance between two.
    STEPS_APART = 3
    HASHES = 16

N_HASHES = HASHES


cdef inline uint64_t scrambled(uint64_t x) noexcept nogil:
    x = mix(x ^ (x >> 32))
    x = mix(x ^ (x >> 29))
    return x ^ (x >> 32)


cdef inline uint64_t cell_hash(intp column, double value) noexcept nogil:
    return scrambled((to_bits(value) if value == value else 1) + <uint64_t>column * GOLDEN_RATIO)


cdef double[::1] steps_per_unit(Reader X, Workspace work):
    """By column. It is 0 where the numbers are all the same."""
    cdef double[::1] last = np.zeros(X.n_columns), distances = np.zeros(X.n_columns)
    cdef double[::1] steps = np.zeros(X.n_columns)
    cdef Entries cells
    cdef intp i, j, k
    for i in range(0, X.n_rows, 1 + X.n_rows // SPREAD_ROWS):
        X.read_row(i, &cells, work)
        for k in range(cells.n):
            if fabs(cells.values[k]) > 0:
                j = column_of(&cells, 0, k)
                if last[j]:
                    distances[j] += fabs(cells.values[k] - last[j])
                    steps[j] += STEPS_APART
                last[j] = cells.values[k]
    for j in range(X.n_columns):
        steps[j] = steps[j] / distances[j] if distances[j] else 0
    return steps


cdef intp most_cells(Reader X, Workspace work) except -1:
    if not X.sparse:
        return X.n_rows * X.n_columns
    cdef Entries cells
    cdef intp i, total = 0
    for i in range(X.n_rows):
        X.read_row(i, &cells, work)
        total += cells.n
    return total


cdef class CellCodes:
    """Levels are alike if they are equal, and other numbers if they are close.

    The columns are numbered from `first_column`, so that those of several readers differ.
    """

    # By row. Equal rows have the same.
    cdef readonly object fingerprints
    # Row i has the codes from bounds[i] to bounds[i + 1].
    cdef intp[::1] bounds
    cdef int32_t[::1] codes
    # By code: how many cells have it, and minus the log of their share of the rows.
    cdef int32_t[::1] counts
    cdef float[::1] surprises

    def __init__(self, Reader X not None, bint are_levels, intp first_column):
        cdef Workspace work = Workspace()
        cdef double[::1] scales = np.zeros(X.n_columns) if are_levels else steps_per_unit(X, work)
        cdef intp room = most_cells(X, work), n = 0, i, j, k
        cdef int bits = min(int(4 * room).bit_length(), MOST_CODE_BITS)
        self.fingerprints = np.zeros(X.n_rows, np.uint64)
        self.bounds, self.codes = np.zeros(X.n_rows + 1, np.intp), np.empty(room, np.int32)
        self.counts, self.surprises = np.zeros(1 << bits, np.int32), np.zeros(1 << bits, np.float32)
        cdef uint64_t[::1] fingerprints = self.fingerprints
        cdef uint64_t hashed, mask = (1 << bits) - 1
        cdef Entries cells
        cdef double value
        with nogil:
            for i in range(X.n_rows):
                X.read_row(i, &cells, work)
                # Another thread may have changed X since the cells were counted.
                for k in range(min(cells.n, room - n)):
                    value = cells.values[k]
                    if value == 0:
                        continue
                    j = column_of(&cells, 0, k)
                    hashed = cell_hash(first_column + j, value)
                    fingerprints[i] += hashed
                    if scales[j]:
                        hashed = cell_hash(first_column + j, floor(value * scales[j]))
                    self.codes[n] = <int32_t>(hashed & mask)
                    self.counts[hashed & mask] += 1
                    n += 1
                self.bounds[i + 1] = n
            for k in range(self.counts.shape[0]):
                if 0 < self.counts[k] < X.n_rows:
                    self.surprises[k] = <float>log(<double>X.n_rows / self.counts[k])

    cdef int check_rows(self, const intp[::1] rows) except -1:
        cdef intp i
        for i in range(rows.shape[0]):
            require(0 <= rows[i] < self.bounds.shape[0] - 1)
        return 0

    def min_hashes(self, const intp[::1] rows not None):
        """float32 (rows, N_HASHES): the least of a random number for each of a row's codes.

        Rare codes have smaller numbers. One that no other cell has can match none, and is skipped.
        """
        self.check_rows(rows)
        cdef float[:, ::1] out = np.empty((rows.shape[0], HASHES), np.float32)
        cdef uint32_t factors[HASHES]
        cdef float least[HASHES]
        cdef float commonness, number
        cdef uint32_t seed
        cdef int32_t code
        cdef intp i, k, h
        for h in range(HASHES):
            factors[h] = <uint32_t>scrambled(h + 1) | 1
        with nogil:
            for i in range(rows.shape[0]):
                for h in range(HASHES):
                    least[h] = INFINITY
                for k in range(self.bounds[rows[i]], self.bounds[rows[i] + 1]):
                    code = self.codes[k]
                    if self.counts[code] < 2:
                        continue
                    seed, commonness = <uint32_t>scrambled(code + 1), <float>self.counts[code]
                    for h in range(HASHES):
                        number = commonness * <float><int32_t>(seed * factors[h] >> 1)
                        least[h] = number if number < least[h] else least[h]
                for h in range(HASHES):
                    out[i, h] = least[h]
        return out.base

    def shared_surprise(self, const intp[::1] first not None, const intp[::1] second not None):
        """For each pair of rows, the sum over the codes that both have."""
        require(first.shape[0] == second.shape[0])
        self.check_rows(first)
        self.check_rows(second)
        cdef double[::1] out = np.empty(first.shape[0])
        cdef uint8_t[::1] is_marked = np.zeros(self.counts.shape[0], np.uint8)
        cdef intp i, k, marked = -1
        cdef float total
        with nogil:
            for i in range(first.shape[0]):
                if first[i] != marked:
                    if marked >= 0:
                        self.mark(marked, &is_marked[0], False)
                    marked = first[i]
                    self.mark(marked, &is_marked[0], True)
                total = 0
                for k in range(self.bounds[second[i]], self.bounds[second[i] + 1]):
                    total += self.surprises[self.codes[k]] * is_marked[self.codes[k]]
                out[i] = total
        return out.base

    cdef void mark(self, intp row, uint8_t* is_marked, uint8_t flag) noexcept nogil:
        cdef intp k
        for k in range(self.bounds[row], self.bounds[row + 1]):
            is_marked[self.codes[k]] = flag
