# Gaussian moments: per class, one row of each statistic.

from libc.math cimport fabs

from ..common.float_bits cimport EXPONENT_MASK, TWO_TO_52
from ..common.vector cimport from_bits, to_bits

cdef enum:
    WEIGHT
    MEAN
    # What rounding took from the mean. Without it, batches of timestamps would drift.
    RESIDUE
    # The weighted sum of squared distances from the mean.
    SQUARES
    LOW
    HIGH
    # The second smallest and second largest value. Only leave-one-out keeps these two.
    NEXT_LOW
    NEXT_HIGH

cdef extern from *:
    # A smaller variance counts as no spread, as its inverse could overflow.
    const double MIN_VARIANCE "1e-280"


cdef inline bint is_narrow(double low, double high, double noise) noexcept nogil:
    """Whether values show no spread: they lie within 64 units in the last place, or under noise."""
    cdef double size = max(fabs(low), fabs(high))
    cdef double last_place = from_bits(to_bits(size) & EXPONENT_MASK) / TWO_TO_52
    return (high - low <= 64 * last_place) | (size < noise)
