# A level's lift for a class is how much commoner it is in the class than in all. It starts at 1,
# and each context, from the shortest on, multiplies it by (observed + 1) / (expected + 1). That is
# in rows, and what is expected follows from the lifts so far. So an empty cell says nothing.

from ..common.elementary cimport log_positive
from ..common.vector cimport intp, sole_reals
from .tables cimport RUN


cdef struct Batch:
    # Up to `pitch` cells side by side. The pointers are to (classes, pitch).
    intp n, pitch, n_classes
    double* lifts
    double* logs


cdef inline void refine(
    const Batch* batch, const double* observed, const double* totals
) noexcept nogil:
    """Take one more context into account, with its counts in the cell and at all levels."""
    cdef double in_cell[RUN]
    cdef double in_context[RUN]
    cdef double lifted[RUN]
    cdef intp i, c, first
    for i in range(batch.n):
        in_cell[i] = in_context[i] = lifted[i] = 0
    for c in range(batch.n_classes):
        first = c * batch.pitch
        for i in range(batch.n):
            in_cell[i] += observed[first + i]
            in_context[i] += totals[first + i]
            lifted[i] += totals[first + i] * batch.lifts[first + i]
    for i in range(batch.n):
        in_context[i] = in_context[i] / lifted[i] if in_cell[i] > 0 and lifted[i] > 0 else 1.0
        in_cell[i] = in_cell[i] / lifted[i] if lifted[i] > 0 else 0.0
    for c in range(batch.n_classes):
        first = c * batch.pitch
        refine_class(
            observed + first, totals + first, in_cell, in_context, batch.n, batch.lifts + first
        )


cdef inline void refine_class(
    const double* observed, const double* totals, const double* rates, const double* scales, intp n,
    sole_reals lifts,
) noexcept nogil:
    """The scales bring the lifts' mean in the context back to 1."""
    cdef intp i
    cdef double expected, lift
    for i in range(n):
        expected = rates[i] * totals[i] * lifts[i]
        lift = lifts[i] * scales[i] * ((observed[i] + 1) / (expected + 1))
        lifts[i] = min(max(lift, 1e-300), 1e300)


cdef inline void take_logs(const Batch* batch) noexcept nogil:
    cdef intp c
    for c in range(batch.n_classes):
        write_logs(batch.lifts + c * batch.pitch, batch.n, batch.logs + c * batch.pitch)


cdef inline void write_logs(const double* values, intp n, sole_reals logs) noexcept nogil:
    cdef intp i
    for i in range(n):
        logs[i] = log_positive(values[i])
