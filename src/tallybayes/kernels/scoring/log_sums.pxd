from libc.math cimport fabs

from ..common.vector cimport intp, sole_reals
from ..common.workspace cimport Workspace

cdef enum:
    MAX_SUMS = 120

cdef struct Folded:
    # Each sum is exp(peak) * (ties + rest). Keeping the largest values apart preserves a tiny rest.
    double peak[MAX_SUMS]
    # Terms from here up count as equal to the peak.
    double floor[MAX_SUMS]
    double ties[MAX_SUMS]
    double rest[MAX_SUMS]


cdef inline double tie_floor(double top, double magnitude) noexcept nogil:
    """The lowest score that differs from the top one by rounding alone.

    `magnitude` is the size of the constants in the scores, which their terms may have cancelled.
    """
    return top - (fabs(top) + magnitude) / 17592186044416.0


cdef inline double largest_of(const double* scores, intp n) noexcept nogil:
    """In strands, as a compiler may not vectorise a maximum."""
    cdef intp c, k, whole = n // 8 * 8 if n >= 16 else 0
    cdef double tops[8]
    cdef double top = scores[0]
    if whole:
        for k in range(8):
            tops[k] = top
        for c in range(whole // 8):
            for k in range(8):
                tops[k] = max(tops[k], scores[8 * c + k])
        for k in range(8):
            top = max(top, tops[k])
    for c in range(whole, n):
        top = max(top, scores[c])
    return top


cdef void fold(
    sole_reals values, const double* weights, intp n_values, intp n_sums, double magnitude,
    Folded* sums,
) noexcept nogil
cdef intp normalise(
    const double* scores, intp pitch, intp n_rows, intp n_classes, double magnitude, bint as_logs,
    double* out, Workspace work,
) except -1 nogil
