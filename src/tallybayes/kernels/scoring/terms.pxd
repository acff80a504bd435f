from libc.stdint cimport int32_t, uint8_t

from ..common.vector cimport intp
from ..common.workspace cimport Workspace
from ..reading.blocks cimport Entries, Reader
from ..reading.decoding cimport Decoder
from .accumulation cimport Scores, Table

cdef struct Batch:
    # Consecutive rows that are scored together.
    intp start, n
    # With alpha=0, each row's count of zero factors per class, laid out like its scores.
    double* zeros
    # Leave-one-out only, indexed like the reader: each row's class and weight, and whether
    # taking it out of the tally cancelled too many digits.
    const int32_t* labels
    const double* weights
    uint8_t* fragile


cdef class LikelihoodKernel:
    cdef readonly intp n_classes, n_columns
    cdef readonly Decoder decoder
    cdef Table table
    cdef const double[:, ::1] table_owner
    # The score of a row of zeros, from which sparse rows and bits start.
    cdef double[::1] base
    # The size of the constants that scores start from, and so of their rounding errors.
    cdef double magnitude
    # Columns that are scored even where a sparse row stores nothing.
    cdef const int32_t[::1] always

    cdef int hold(self, Decoder decoder, table, intp n_rows, intp n_classes) except -1
    cdef int read_entries(
        self, Reader X, intp row, Entries* entries, Workspace work
    ) except -1 nogil
    cdef int add(self, Reader X, const Batch* batch, Scores scores, Workspace work) except -1 nogil
    cdef int add_dense(
        self, Reader X, const Batch* batch, Scores scores, Workspace work
    ) except -1 nogil
    cdef int add_entries(
        self, const Entries* entries, Scores scores, Workspace work
    ) except -1 nogil


cdef inline Scores scores_from(Scores scores, intp row) noexcept nogil:
    scores.rows += row * scores.pitch
    return scores


cdef void add_constant(
    Scores scores, intp n_rows, const double* constant, intp n_classes
) noexcept nogil
cdef double largest(const double[::1] values) noexcept
cdef double[::1] padded(values, intp n_classes)
