# A key is a float64's bits, arranged so that keys are in the order of their numbers.

from libc.stdint cimport uint64_t

from ..common.float_bits cimport SIGN_BIT, sign_of
from ..common.vector cimport from_bits, to_bits


cdef inline uint64_t key_of(double x) noexcept nogil:
    """A negative number has all its bits flipped, and any other only its sign."""
    # Adding 0 turns -0.0 into 0.0.
    cdef double number = x + 0.0
    cdef uint64_t ones_if_negative = 0 - sign_of(number)
    return to_bits(number) ^ (ones_if_negative | SIGN_BIT)


cdef inline double number_of(uint64_t key) noexcept nogil:
    return from_bits(key ^ SIGN_BIT if key & SIGN_BIT else ~key)
