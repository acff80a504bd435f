# exp and log without calls or branches, so that loops over them vectorise. Each is good to 1 ulp.

from libc.stdint cimport uint64_t

from .vector cimport from_bits, to_bits


cdef inline double plus_log_twos(double x, double k) noexcept nogil:
    """x + k log 2, for whole k. The leading part of log 2 is short, so its product is exact."""
    return (x + k * 1.9082149292705877e-10) + k * 0.6931471803691238


cdef inline double exp_nonpositive(double x) noexcept nogil:
    """exp(x) for x <= 0 or NaN."""
    # Adding 1.5 * 2**52 rounds to a whole number and leaves it in the low bits.
    cdef double rounder = 6755399441055744.0
    cdef double bounded = 0.0 if x < -746.0 else x
    cdef double shifted = bounded * 1.4426950408889634 + rounder
    cdef double k = shifted - rounder
    cdef double r = (bounded - k * 0.6931471803691238) - k * 1.9082149292705877e-10
    cdef double r2 = r * r
    # Taylor's series in even and odd halves, which run side by side.
    cdef double even = 1.0 / 3628800.0 + r2 * (1.0 / 479001600.0)
    cdef double odd = 1.0 / 39916800.0 + r2 * (1.0 / 6227020800.0)
    even = 0.5 + r2 * (1.0 / 24.0 + r2 * (1.0 / 720.0 + r2 * (1.0 / 40320.0 + r2 * even)))
    odd = 1.0 / 6.0 + r2 * (1.0 / 120.0 + r2 * (1.0 / 5040.0 + r2 * (1.0 / 362880.0 + r2 * odd)))
    cdef double series = 1.0 + (r + r2 * (even + r * odd))
    # 2**(k + 64) and then 2**-64, so that subnormal results come out right.
    cdef double result = series * from_bits((to_bits(shifted) + 1087) << 52) * 5.421010862427522e-20
    return 0.0 if x < -746.0 else result


cdef inline double log_positive(double x) noexcept nogil:
    """log(x) for finite x > 0."""
    cdef double normal = x * 18446744073709551616.0 if x < 1e-300 else x
    cdef double bias = 4503599627370496.0 + (1087.0 if x < 1e-300 else 1023.0)
    # Split into 2**k * (1 + f) with 1 + f between sqrt(1/2) and sqrt(2).
    cdef uint64_t root_half = 0x3FE6A09E667F3BCDULL
    cdef uint64_t bits = to_bits(normal) + (0x3FF0000000000000ULL - root_half)
    cdef double k = from_bits((bits >> 52) | 0x4330000000000000ULL) - bias
    cdef double f = from_bits((bits & 0x000FFFFFFFFFFFFFULL) + root_half) - 1.0
    # log(1 + f) = 2 atanh(s)
    cdef double s = f / (2.0 + f)
    cdef double z = s * s
    cdef double z2 = z * z
    cdef double even = 2.0 / 11.0 + z2 * (2.0 / 15.0 + z2 * (2.0 / 19.0))
    cdef double odd = 2.0 / 13.0 + z2 * (2.0 / 17.0)
    even = 2.0 / 3.0 + z2 * (2.0 / 7.0 + z2 * even)
    odd = 2.0 / 5.0 + z2 * (2.0 / 9.0 + z2 * odd)
    return plus_log_twos(f - s * (f - z * (even + z * odd)), k)


cdef inline double log_one_plus(double x) noexcept nogil:
    """log(1 + x) for finite x > -1 or NaN, exact for tiny x."""
    cdef double rounded = 1.0 + x
    return log_positive(rounded) + (x - (rounded - 1.0)) / rounded


cdef inline double log_or_zero(double x) noexcept nogil:
    """The finite part of log(x): a factor of zero is counted elsewhere and stands as 1 here."""
    return log_positive(x if x > 0 else 1.0)
