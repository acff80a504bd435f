from .blocks cimport Workspace
from .vector cimport intp


cdef intp normalise(
    const double* scores, intp pitch, intp n_rows, intp n_classes, bint as_logs, double* out,
    Workspace work,
) except -1 nogil
