"""Find rows that repeat, and how likely a repeat is by chance. Dense and sparse rows agree."""

from libc.math cimport log
from libc.stdint cimport int32_t, uint64_t

from .blocks cimport Entries, Reader, Workspace, column_of
from ..common.checks cimport require
from ..common.vector cimport intp, to_bits

cdef enum:
    # Values are counted in 2**BUCKET_BITS buckets. A collision only makes a value look commoner.
    BUCKET_BITS = 18

N_BUCKETS = 1 << BUCKET_BITS


cdef inline uint64_t mixed(uint64_t x) noexcept nogil:
    x = (x ^ (x >> 32)) * 0x9E3779B97F4A7C15ULL
    x = (x ^ (x >> 32)) * 0xD6E8FEB86659FD93ULL
    return x ^ (x >> 32)


cdef inline uint64_t cell_hash(intp column, double value) noexcept nogil:
    cdef uint64_t bits = to_bits(value) if value == value else 1
    return mixed(bits + <uint64_t>column * 0x2545F4914F6CDD1DULL)


def hash_rows(Reader X not None, uint64_t[::1] hashes not None):
    """hashes[i] = mixed(hashes[i]) + the sum of a hash of each cell of row i that is not 0"""
    require(hashes.shape[0] == X.n_rows)
    cdef Workspace work = Workspace()
    cdef Entries cells
    cdef intp i, k
    cdef uint64_t total
    with nogil:
        for i in range(X.n_rows):
            X.read_row(i, &cells, work)
            total = mixed(hashes[i])
            if cells.columns:
                for k in range(cells.n):
                    total += cell_hash(cells.columns[k], cells.values[k]) * (cells.values[k] != 0)
            else:
                for k in range(cells.n):
                    total += cell_hash(k, cells.values[k]) * (cells.values[k] != 0)
            hashes[i] = total


cdef inline intp bucket_of(intp label, intp column, double value) noexcept nogil:
    return mixed(cell_hash(column, value) + <uint64_t>label) >> (64 - BUCKET_BITS)


cdef int check_shapes(
    Reader X, const int32_t[::1] labels, const double[::1] per_row, const double[::1] buckets,
    const double[:, ::1] per_column,
) except -1:
    cdef intp i
    require(labels.shape[0] == per_row.shape[0] == X.n_rows and buckets.shape[0] == N_BUCKETS)
    require(per_column.shape[1] == X.n_columns)
    for i in range(X.n_rows):
        require(0 <= labels[i] < per_column.shape[0])
    return 0


def count_values(
    Reader X not None, const int32_t[::1] labels not None, const double[::1] weights not None,
    double[::1] buckets not None, double[:, ::1] nonzero not None,
):
    """Each cell that is not 0 adds its row's weight to its bucket and to nonzero[class, column].

    labels, weights: (rows,). buckets: (N_BUCKETS,). nonzero: (classes, columns).
    """
    check_shapes(X, labels, weights, buckets, nonzero)
    cdef Workspace work = Workspace()
    cdef Entries cells
    cdef intp i, j, k
    with nogil:
        for i in range(X.n_rows):
            if not weights[i]:
                continue
            X.read_row(i, &cells, work)
            for k in range(cells.n):
                if cells.values[k] != 0:
                    j = column_of(&cells, 0, k)
                    buckets[bucket_of(labels[i], j, cells.values[k])] += weights[i]
                    nonzero[labels[i], j] += weights[i]


def add_log_odds_to_zeros(
    Reader X not None, const int32_t[::1] labels not None, const double[::1] wanted not None,
    const double[::1] buckets not None, const double[:, ::1] nonzero not None,
    const double[::1] totals not None, double[::1] out not None,
):
    """out[i] += the sum, over cells that are not 0, of log(count of the value / count of zeros)

    Counts are within the row's class, whose weight is in totals: (classes,). In a column without
    zeros, the divisor is that weight. Rows where wanted: (rows,) is 0 are passed over.
    """
    check_shapes(X, labels, out, buckets, nonzero)
    require(totals.shape[0] == nonzero.shape[0] and wanted.shape[0] == X.n_rows)
    cdef Workspace work = Workspace()
    cdef Entries cells
    cdef intp i, j, k
    cdef double count, stored, total
    with nogil:
        for i in range(X.n_rows):
            if not wanted[i]:
                continue
            X.read_row(i, &cells, work)
            for k in range(cells.n):
                if cells.values[k] != 0:
                    j = column_of(&cells, 0, k)
                    stored, total = nonzero[labels[i], j], totals[labels[i]]
                    count = min(buckets[bucket_of(labels[i], j, cells.values[k])], stored)
                    out[i] += log(count / (total - stored if total - stored > 0.5 else total))
