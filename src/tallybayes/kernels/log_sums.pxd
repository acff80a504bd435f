from libc.math cimport fabs

from .blocks cimport Workspace
from .vector cimport intp


cdef inline double tie_floor(double top, double magnitude) noexcept nogil:
    """The lowest score that differs from the top one by rounding alone.

    `magnitude` is the size of the constants in the scores, which their terms may have cancelled.
    """
    return top - (fabs(top) + magnitude) / 17592186044416.0


cdef intp normalise(
    const double* scores, intp pitch, intp n_rows, intp n_classes, double magnitude, bint as_logs,
    double* out, Workspace work,
) except -1 nogil
