# For hash tables of 2**bits buckets that are probed one after another.

from libc.stdint cimport uint64_t

cdef extern from *:
    # 2**64 over the golden ratio. It is odd, so multiplying by it is one to one.
    const uint64_t GOLDEN_RATIO "0x9E3779B97F4A7C15ULL"


cdef inline uint64_t mix(uint64_t key) noexcept nogil:
    """Fibonacci hashing. Only the high bits of the result depend on all of the key."""
    return key * GOLDEN_RATIO


cdef inline uint64_t rotate_left(uint64_t value, int n) noexcept nogil:
    return value << n | value >> (64 - n)


cdef inline size_t n_buckets(int bits) noexcept nogil:
    return <size_t>1 << bits


cdef inline size_t home_bucket(uint64_t hashed, int bits) noexcept nogil:
    """Where the search for a hash starts: at its top bits."""
    return hashed >> (64 - bits)


cdef inline size_t bucket_after(size_t bucket, int bits) noexcept nogil:
    """The last bucket is followed by the first."""
    return (bucket + 1) & (n_buckets(bits) - 1)
