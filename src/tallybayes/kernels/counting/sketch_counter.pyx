"""Count numbers by key, dropping as many of a column's low bits as it takes to fit its room.

The bits dropped depend only on the set of values seen, so any order and any merge agree.
"""

from libc.stdint cimport int32_t, uint16_t, uint64_t
from libc.string cimport memset

from ..common.checks cimport require
from ..common.hashing cimport bucket_after, home_bucket, mix, n_buckets
from ..common.vector cimport intp
from ..common.workspace cimport Workspace
from ..reading.blocks cimport MAX_ROWS, Block, Reader
from ..reading.decoding cimport Decoder
from .grouping cimport Group, ValueCounter, weight_of
from .sketch_keys cimport key_of

import numpy as np

cdef struct Column:
    # In the order in which they came. Each has a row of `sums`, and there is room for one too many.
    uint64_t* keys
    double* sums
    # A hash table of places in `keys`, plus 1, at most a quarter full.
    uint16_t* index
    int32_t size, shift, capacity, index_bits
    intp n_classes


cdef inline size_t probe(const Column* column, uint64_t key, int dropped) noexcept nogil:
    """Where in the index the key is, or would be, among keys less `dropped` more bits."""
    cdef size_t at = home_bucket(mix(key), column.index_bits)
    while column.index[at] and column.keys[column.index[at] - 1] >> dropped != key:
        at = bucket_after(at, column.index_bits)
    return at


cdef bint fits_without(Column* column, int dropped) noexcept nogil:
    """Spoils the index."""
    cdef intp k, n_distinct = 0
    cdef size_t at
    memset(column.index, 0, sizeof(uint16_t) * n_buckets(column.index_bits))
    for k in range(column.size):
        at = probe(column, column.keys[k] >> dropped, dropped)
        n_distinct += not column.index[at]
        column.index[at] = <uint16_t>(k + 1)
    return n_distinct <= column.capacity


cdef void drop_bits(Column* column, int dropped) noexcept nogil:
    cdef intp k, c, place, n = column.size, n_classes = column.n_classes
    cdef uint64_t key
    cdef size_t at
    cdef double weight
    memset(column.index, 0, sizeof(uint16_t) * n_buckets(column.index_bits))
    column.size, column.shift = 0, column.shift + dropped
    for k in range(n):
        key = column.keys[k] >> dropped
        at = probe(column, key, 0)
        if not column.index[at]:
            column.keys[column.size], column.index[at] = key, <uint16_t>(column.size + 1)
            column.size += 1
        place = column.index[at] - 1
        if place != k:
            for c in range(n_classes):
                weight, column.sums[k * n_classes + c] = column.sums[k * n_classes + c], 0
                column.sums[place * n_classes + c] += weight


cdef double* new_row(Column* column, uint64_t whole_key, size_t at) noexcept nogil:
    cdef int dropped = 0
    column.keys[column.size] = whole_key >> column.shift
    column.size += 1
    column.index[at] = <uint16_t>column.size
    if column.size > column.capacity:
        # The low bits of measured values seldom tell two apart, so the first are dropped by eights.
        while not column.shift and dropped < 48 and not fits_without(column, dropped + 8):
            dropped += 8
        dropped += 1
        while column.shift + dropped < 63 and not fits_without(column, dropped):
            dropped += 1
        drop_bits(column, dropped)
        at = probe(column, whole_key >> column.shift, 0)
    return column.sums + (column.index[at] - 1) * column.n_classes


cdef inline double* row_of(Column* column, uint64_t whole_key) noexcept nogil:
    """The key's sums by class, once it has been given room."""
    cdef size_t at = probe(column, whole_key >> column.shift, 0)
    if not column.index[at]:
        return new_row(column, whole_key, at)
    return column.sums + (column.index[at] - 1) * column.n_classes


cdef class SketchCounter(ValueCounter):
    """sums[j, the place of key(x[j]) >> shifts[j], c] += w

    keys: (columns, capacity + 1). sums: (columns, capacity + 1, classes). index: (columns, a power
    of 2 from 4 * capacity). sizes, shifts: (columns,). All start as zeros, and only this changes
    them. Threads may share out the columns, but not the classes.
    """

    cdef uint64_t[:, ::1] keys
    cdef double[:, :, ::1] sums
    cdef uint16_t[:, ::1] index
    cdef int32_t[::1] sizes, shifts
    cdef int32_t capacity, index_bits

    def __init__(self, Decoder decoder not None, keys, sums, index, sizes, shifts):
        n_columns, room, n_classes = sums.shape
        self.capacity, self.index_bits = room - 1, index.shape[1].bit_length() - 1
        require(keys.shape == (n_columns, room) and sizes.shape == shifts.shape == (n_columns,))
        require(index.shape == (n_columns, n_buckets(self.index_bits)) and n_classes > 0)
        require(2 <= self.capacity <= 2 ** 12 and index.shape[1] >= 4 * self.capacity)
        self.decoder, self.keys, self.sums, self.index = decoder, keys, sums, index
        self.sizes, self.shifts = sizes, shifts
        self.set_size(n_classes, n_columns, 0, False)
        self.max_width, self.block_cells = 32, 32 * MAX_ROWS

    cdef inline Column column(self, intp j) noexcept nogil:
        return Column(
            &self.keys[j, 0], &self.sums[j, 0, 0], &self.index[j, 0], self.sizes[j], self.shifts[j],
            self.capacity, self.index_bits, self.n_classes,
        )

    cdef inline void keep(self, intp j, const Column* column) noexcept nogil:
        # Threads with neighbouring columns would otherwise fight over these cache lines.
        if self.sizes[j] != column.size or self.shifts[j] != column.shift:
            self.sizes[j], self.shifts[j] = column.size, column.shift

    cdef int add_block(
        self, Reader X, const Group* group, Block* block, Workspace work
    ) except -1 nogil:
        cdef Column column
        cdef intp i, j
        cdef double x
        self.decoder.reals(X, block, work)
        if not group.commit:
            return 0
        for j in range(block.width):
            column = self.column(block.first + j)
            for i in range(group.n):
                x = (<const double*>block.cells[i])[j]
                if x == x:
                    row_of(&column, key_of(x))[group.labels[i]] += weight_of(group, i)
            self.keep(block.first + j, &column)
        return 0

    cdef void add_value(
        self, intp label, intp j, double x, double weight, bint repeated
    ) noexcept nogil:
        cdef Column column = self.column(j)
        row_of(&column, key_of(x))[label] += weight
        self.keep(j, &column)

    def find(
        self, const intp[::1] columns not None, const uint64_t[::1] keys not None,
        const int32_t[::1] shifts not None,
    ):
        """The place in its column of each key of another sketch, which lacks `shifts` low bits.

        All have one entry per key. It is -1 for a key that is absent, or coarser than ours, and
        for a column of -1.
        """
        cdef intp k
        cdef Column column
        require(columns.shape[0] == keys.shape[0] == shifts.shape[0])
        cdef intp[::1] places = np.full(keys.shape[0], -1, np.intp)
        for k in range(keys.shape[0]):
            require(-1 <= columns[k] < self.n_columns and shifts[k] >= 0)
            if columns[k] >= 0 and shifts[k] <= self.shifts[columns[k]]:
                column = self.column(columns[k])
                places[k] += column.index[probe(&column, keys[k] >> (column.shift - shifts[k]), 0)]
        return places.base

    def drop_empty_keys(self):
        """Drop the keys whose sums are all 0. The others keep their order and their resolution."""
        cdef intp j, k, c, n
        cdef Column column
        cdef double* row
        with nogil:
            for j in range(self.n_columns):
                column, n = self.column(j), 0
                for k in range(column.size):
                    row, c = column.sums + k * self.n_classes, 0
                    while c < self.n_classes and row[c] == 0:
                        c += 1
                    if c == self.n_classes:
                        continue
                    column.keys[n] = column.keys[k]
                    if n < k:
                        for c in range(self.n_classes):
                            column.sums[n * self.n_classes + c], row[c] = row[c], 0
                    n += 1
                if n < column.size:
                    column.size = <int32_t>n
                    drop_bits(&column, 0)
                    self.keep(j, &column)

    def merge(
        self, const uint64_t[:, ::1] keys not None, const double[:, :, ::1] sums not None,
        const int32_t[::1] sizes not None, const int32_t[::1] shifts not None,
        const intp[::1] theirs not None, const intp[::1] ours not None,
        const intp[::1] classes not None,
    ):
        """Add another sketch's columns `theirs` to `ours`. `classes` places its classes."""
        cdef intp at, j, k, c
        cdef Column column
        cdef double* row
        require(keys.shape[0] == sums.shape[0] == sizes.shape[0] == shifts.shape[0])
        require(keys.shape[1] == sums.shape[1] and sums.shape[2] == classes.shape[0])
        require(theirs.shape[0] == ours.shape[0])
        for c in range(classes.shape[0]):
            require(0 <= classes[c] < self.n_classes)
        for at in range(ours.shape[0]):
            require(0 <= ours[at] < self.n_columns and 0 <= theirs[at] < keys.shape[0])
            require(0 <= sizes[theirs[at]] <= keys.shape[1] and 0 <= shifts[theirs[at]] < 64)
        with nogil:
            for at in range(ours.shape[0]):
                column, j = self.column(ours[at]), theirs[at]
                if shifts[j] > column.shift:
                    drop_bits(&column, shifts[j] - column.shift)
                for k in range(sizes[j]):
                    row = row_of(&column, keys[j, k] << shifts[j])
                    for c in range(classes.shape[0]):
                        row[classes[c]] += sums[j, k, c]
                self.keep(ours[at], &column)
