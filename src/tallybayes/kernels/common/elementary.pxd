# exp and log without calls or branches, so that loops over them vectorise. Each is good to 1 ulp.

from libc.stdint cimport uint64_t

from .float_bits cimport EXPONENT_BIAS, MANTISSA_BITS, MANTISSA_MASK, TWO_TO_52
from .vector cimport from_bits, to_bits

cdef extern from *:
    # log 2 as a sum. The high piece is short, so its product with an exponent is exact.
    const double LOG_2_HIGH "0.6931471803691238"
    const double LOG_2_LOW "1.9082149292705877e-10"
    const double PER_LOG_2 "1.4426950408889634"
    # exp of anything less rounds to 0.
    const double LEAST_EXPONENT "(-746.0)"
    # A factor that lifts every subnormal number into the normal range.
    const double TWO_TO_64 "18446744073709551616.0"


cdef inline double plus_log_twos(double x, double k) noexcept nogil:
    """x + k log 2, for whole k."""
    return (x + k * LOG_2_LOW) + k * LOG_2_HIGH


cdef inline double exp_nonpositive(double x) noexcept nogil:
    """exp(x) for x <= 0 or NaN."""
    # Adding 1.5 * 2**52 rounds to a whole number and leaves it in the low bits.
    cdef double rounder = 1.5 * TWO_TO_52
    cdef double bounded = 0.0 if x < LEAST_EXPONENT else x
    cdef double shifted = bounded * PER_LOG_2 + rounder
    cdef double k = shifted - rounder
    cdef double r = (bounded - k * LOG_2_HIGH) - k * LOG_2_LOW
    cdef double r2 = r * r
    # Taylor's series in even and odd halves, which run side by side.
    cdef double even = 1.0 / 3628800.0 + r2 * (1.0 / 479001600.0)
    cdef double odd = 1.0 / 39916800.0 + r2 * (1.0 / 6227020800.0)
    even = 0.5 + r2 * (1.0 / 24.0 + r2 * (1.0 / 720.0 + r2 * (1.0 / 40320.0 + r2 * even)))
    odd = 1.0 / 6.0 + r2 * (1.0 / 120.0 + r2 * (1.0 / 5040.0 + r2 * (1.0 / 362880.0 + r2 * odd)))
    cdef double series = 1.0 + (r + r2 * (even + r * odd))
    # 2**(k + 64) and then 2**-64, so that subnormal results come out right.
    cdef double power = from_bits((to_bits(shifted) + EXPONENT_BIAS + 64) << MANTISSA_BITS)
    cdef double result = series * power * (1 / TWO_TO_64)
    return 0.0 if x < LEAST_EXPONENT else result


cdef inline double log_positive(double x) noexcept nogil:
    """log(x) for finite x > 0."""
    cdef double normal = x * TWO_TO_64 if x < 1e-300 else x
    cdef double bias = TWO_TO_52 + (EXPONENT_BIAS + 64.0 if x < 1e-300 else <double>EXPONENT_BIAS)
    # Split into 2**k * (1 + f) with 1 + f between sqrt(1/2) and sqrt(2).
    cdef uint64_t root_half = 0x3FE6A09E667F3BCDULL
    cdef uint64_t bits = to_bits(normal) + (to_bits(1.0) - root_half)
    # As the mantissa of 2**52, the exponent becomes a float without a conversion, which is slow.
    cdef double k = from_bits((bits >> MANTISSA_BITS) | to_bits(TWO_TO_52)) - bias
    cdef double f = from_bits((bits & MANTISSA_MASK) + root_half) - 1.0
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
    """What is finite of log(x): a factor of zero is counted elsewhere and stands as 1 here."""
    return log_positive(x if x > 0 else 1.0)
