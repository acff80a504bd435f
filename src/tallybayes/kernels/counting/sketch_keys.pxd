# A key is a float64's bits, arranged so that keys are in the order of their numbers.

from libc.stdint cimport uint64_t

from ..common.vector cimport from_bits, to_bits


cdef inline uint64_t key_of(double x) noexcept nogil:
    # Adding 0 turns -0.0 into 0.0.
    cdef uint64_t bits = to_bits(x + 0.0), sign = <uint64_t>1 << 63
    return bits ^ ((0 - (bits >> 63)) | sign)


cdef inline double number_of(uint64_t key) noexcept nogil:
    cdef uint64_t sign = <uint64_t>1 << 63
    return from_bits(key ^ sign if key & sign else ~key)
