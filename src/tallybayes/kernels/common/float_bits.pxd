# The layout of a float64: a sign bit, 11 bits of exponent, and 52 of mantissa.

from libc.stdint cimport uint64_t

from .vector cimport to_bits

cdef enum:
    MANTISSA_BITS = 52
    EXPONENT_BIAS = 1023

cdef extern from *:
    const uint64_t SIGN_BIT "0x8000000000000000ULL"
    const uint64_t EXPONENT_MASK "0x7FF0000000000000ULL"
    const uint64_t MANTISSA_MASK "0x000FFFFFFFFFFFFFULL"
    # From here on, every float64 is a whole number.
    const double TWO_TO_52 "4503599627370496.0"


cdef inline uint64_t sign_of(double x) noexcept nogil:
    """1 if the sign bit is set, as it is in -0.0, and else 0."""
    return to_bits(x) >> 63
