from libc.stdint cimport uint8_t

from ..common.elementary cimport log_positive
from ..common.vector cimport intp, weighted_sum
from ..common.workspace cimport Workspace
from ..reading.blocks cimport Entries, Reader
from ..scoring.accumulation cimport Scores
from ..scoring.terms cimport Batch, LikelihoodKernel

cdef struct Row:
    Entries entries
    intp label
    double weight
    # This row's running scores and zero counts, and whether digits were lost.
    double* scores
    double* zeros
    bint fragile

cdef struct Evidence:
    # Sums over cells: finite log factors, zero factors, and cells that lost digits.
    double log, zeros, fragile

cdef enum:
    # Cells worked on at a time. Not a power of two, at which buffers would share cache sets.
    STRIP = 272
    # With fewer factors than this, multiplying them together saves too few logarithms.
    FEWEST_TO_FOLD = 32
    # Three folds multiply eight factors, which stay doubles if each is within 1e30 of 1.
    N_FOLDS = 3


cdef class LeftOut(LikelihoodKernel):
    cdef LikelihoodKernel finite, zero_kernel
    cdef bint has_lone_cells, rescores_all
    cdef const uint8_t[::1] listed_always

    cdef int wrap(self, LikelihoodKernel finite, LikelihoodKernel zero_kernel) except -1
    cdef int leave_out(
        self, Row* row, const double* earlier, intp size, Reader X, Workspace work
    ) except -1 nogil
    cdef int rescore(self, Row* row, Reader X, Workspace work) except -1 nogil
    cdef int add_cells(
        self, const Entries* cells, intp first, intp label, double weight, Evidence* evidence
    ) except -1 nogil
    cdef bint is_alone(self, intp column, double value, double weight) noexcept nogil
    cdef int skip_lone_cells(self, Row* row, Workspace work) except -1 nogil


cdef inline intp n_strips(intp n_cells) noexcept nogil:
    return (n_cells + STRIP - 1) // STRIP


cdef inline Entries strip_of(const Entries* entries, intp first) noexcept nogil:
    cdef Entries strip = entries[0]
    strip.n, strip.values = min(<intp>STRIP, strip.n - first), strip.values + first
    if strip.columns:
        strip.columns += first
    return strip


cdef inline const double* gathered(
    const double* values, const Entries* cells, intp first, double* copy
) noexcept nogil:
    """The values at the cells' columns, side by side."""
    cdef intp k
    if not cells.columns:
        return values + first
    for k in range(cells.n):
        copy[k] = values[cells.columns[k]]
    return copy


cdef inline bint lost_digits(double left, double whole) noexcept nogil:
    """Whether what a subtraction left of `whole` is too small to be good to about 1e-9."""
    return left < 1e-6 * whole


cdef inline double log_of_product(double* factors, intp n) noexcept nogil:
    """Multiplies halves together while that can't leave the range of doubles, to save on logs."""
    cdef intp k, half, extreme = 0
    for k in range(n):
        extreme |= (factors[k] < 1e-30) | (factors[k] > 1e30)
    if n >= FEWEST_TO_FOLD and not extreme:
        for _ in range(N_FOLDS):
            half = n // 2
            n -= half
            for k in range(half):
                factors[k] *= factors[n + k]
    for k in range(n):
        factors[k] = log_positive(factors[k])
    return weighted_sum(factors, NULL, n)
