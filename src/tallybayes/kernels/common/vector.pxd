# The vector type, and the sums that a compiler may not vectorise because their order changes.

from libc.stdint cimport int32_t, uint8_t, uint64_t

ctypedef Py_ssize_t intp

cdef extern from "vector.h" nogil:
    enum: LANES
    ctypedef struct vec:
        pass
    ctypedef double* sole_reals
    ctypedef int32_t* sole_ints
    ctypedef uint8_t* sole_bytes

    vec vec_load(const double*)
    vec vec_load_floats(const float*)
    void vec_store(double*, vec)
    vec vec_splat(double)
    vec vec_add(vec, vec)
    vec vec_sub(vec, vec)
    vec vec_mul(vec, vec)
    vec vec_or(vec, vec)
    vec vec_fma(vec, vec, vec)
    void prefetch(const void*)
    uint64_t to_bits(double)
    double from_bits(uint64_t)


cdef inline intp round_up(intp n, intp multiple) noexcept nogil:
    return (n + multiple - 1) // multiple * multiple


cdef inline double weighted_sum(const double* values, const double* weights, intp n) noexcept nogil:
    """The sum of values, each times its weight unless weights is NULL."""
    cdef vec sums = vec_splat(0)
    cdef double lanes[LANES]
    cdef double result = 0
    cdef intp i, whole = n // LANES
    for i in range(whole):
        if weights:
            sums = vec_fma(vec_load(values + i * LANES), vec_load(weights + i * LANES), sums)
        else:
            sums = vec_add(vec_load(values + i * LANES), sums)
    if whole:
        vec_store(lanes, sums)
        for i in range(LANES):
            result += lanes[i]
    for i in range(whole * LANES, n):
        result += values[i] * weights[i] if weights else values[i]
    return result
