# A log in single precision, without calls or branches.

from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy


cdef inline float log_from_one(float x) noexcept nogil:
    """log(x) for finite x >= 1, as `log_positive` takes it, but twice as many to a vector."""
    cdef uint32_t bits, root_half = 0x3F3504F3, one = 0x3F800000, mantissa = 0x7FFFFF
    cdef float f, s, z, series, k
    memcpy(&bits, &x, 4)
    bits += one - root_half
    k = <float>(<int32_t>(bits >> 23) - 127)
    bits = (bits & mantissa) + root_half
    memcpy(&f, &bits, 4)
    s = (f - <float>1) / (f + <float>1)
    z = s * s
    series = <float>(2.0 / 3.0) + z * (<float>(2.0 / 5.0) + z * <float>(2.0 / 7.0))
    return k * <float>0.6931471805599453 + s * (<float>2 + z * series)
