"""How strongly pairs of coarse level columns depend on each other within classes.

Rows are in the order of their classes: those of class c run from bounds[c] to bounds[c + 1].
"""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint16_t, uint64_t
from libc.string cimport memset

from ..common.checks cimport require
from ..common.elementary cimport log_or_zero
from .level_columns cimport check_coarse
from ..common.vector cimport intp, sole_ints, sole_reals, weighted_sum

import numpy as np

cdef enum:
    # Pairs that are counted side by side, so that additions to one cell need not wait.
    TOGETHER = 4
    RUN = 256

# At about one row a cell, chance gives the most that it can.
cdef double MOST_SURPLUS = 0.2


cdef int check_bounds(const intp[::1] bounds, intp end) except -1:
    cdef intp c
    require(bounds.shape[0] > 0 and bounds[0] >= 0 and bounds[bounds.shape[0] - 1] <= end)
    for c in range(1, bounds.shape[0]):
        require(bounds[c - 1] <= bounds[c])
    return 0


cdef inline void find_cells(
    const uint16_t* a, const uint16_t* b, int32_t n_a, int32_t n_b, intp n, sole_ints cells
) noexcept nogil:
    cdef intp i
    for i in range(n):
        cells[i] = min(<int32_t>a[i], n_a - 1) * n_b + min(<int32_t>b[i], n_b - 1)


cdef inline double sum_x_log_x(const double* x, intp n, sole_reals logs) noexcept nogil:
    cdef intp k
    for k in range(n):
        logs[k] = log_or_zero(x[k])
    return weighted_sum(x, logs, n)


cdef inline (double, double) table_information(
    const double* table, intp n_a, intp n_b, double* margins, double* logs
) noexcept nogil:
    """The table's weight times its mutual information, and its degrees of freedom."""
    cdef intp a, b, used_a = 0, used_b = 0
    memset(margins, 0, (n_a + n_b) * sizeof(double))
    for a in range(n_a):
        for b in range(n_b):
            margins[n_a + b] += table[a * n_b + b]
        margins[a] = weighted_sum(table + a * n_b, NULL, n_b)
        used_a += margins[a] > 0
    for b in range(n_b):
        used_b += margins[n_a + b] > 0
    if used_a < 2 or used_b < 2:
        return 0, 0
    cdef double total = weighted_sum(margins, NULL, n_a)
    # Williams's correction: in thin cells, chance gives more than the degrees of freedom say.
    cdef double surplus = min((used_a + 1) * (used_b + 1) / (6 * total), MOST_SURPLUS)
    return (
        sum_x_log_x(table, n_a * n_b, logs) - sum_x_log_x(margins, n_a + n_b, logs)
        + total * log_or_zero(total),
        (used_a - 1) * (used_b - 1) * (1 + surplus),
    )


def fill_gains(
    const uint16_t[:, :] coarse not None, const intp[::1] sizes not None,
    const intp[::1] bounds not None, const double[::1] weights not None,
    const intp[:, ::1] pairs not None, double doubt, double[::1] gains not None, intp start,
    intp stop,
):
    """gains[k] = G - f / 2 - sqrt(f doubt) - doubt, for the columns pairs[k] from start to stop

    G is the rows' weight times the pair's mutual information given the class, and f its degrees of
    freedom. Chance gives a gain above 0 less than once in exp(doubt) tries.
    """
    cdef intp k, t, c, i, n, row, group, room = 0
    check_coarse(coarse, sizes.shape[0], weights.shape[0])
    check_bounds(bounds, weights.shape[0])
    require(0 <= start <= stop <= pairs.shape[0] == gains.shape[0] and pairs.shape[1] == 2)
    for k in range(start, stop):
        for t in range(2):
            require(0 <= pairs[k, t] < sizes.shape[0] and 0 < sizes[pairs[k, t]] <= 0xFFFF)
        room = max(room, (sizes[pairs[k, 0]] + 1) * (sizes[pairs[k, 1]] + 1))
    require(room < 1 << 28)
    cdef double[:, ::1] tables = np.empty((TOGETHER + 2, room + 1))
    cdef int32_t cells[TOGETHER][RUN]
    cdef double found[TOGETHER]
    cdef double freedom[TOGETHER]
    cdef double* table[TOGETHER]
    cdef intp a[TOGETHER]
    cdef intp b[TOGETHER]
    cdef double weight, own, own_freedom
    with nogil:
        for group in range((stop - start + TOGETHER - 1) // TOGETHER):
            for t in range(TOGETHER):
                k = min(start + group * TOGETHER + t, stop - 1)
                a[t], b[t], table[t] = pairs[k, 0], pairs[k, 1], &tables[t, 0]
                found[t] = freedom[t] = 0
            for c in range(bounds.shape[0] - 1):
                row = bounds[c]
                if bounds[c + 1] - row < 2:
                    continue
                for t in range(TOGETHER):
                    memset(table[t], 0, sizes[a[t]] * sizes[b[t]] * sizeof(double))
                while row < bounds[c + 1]:
                    n = min(<intp>RUN, bounds[c + 1] - row)
                    for t in range(TOGETHER):
                        find_cells(
                            &coarse[a[t], row], &coarse[b[t], row], <int32_t>sizes[a[t]],
                            <int32_t>sizes[b[t]], n, cells[t],
                        )
                    for i in range(n):
                        weight = weights[row + i]
                        for t in range(TOGETHER):
                            table[t][cells[t][i]] += weight
                    row += n
                for t in range(TOGETHER):
                    own, own_freedom = table_information(
                        table[t], sizes[a[t]], sizes[b[t]], &tables[TOGETHER, 0],
                        &tables[TOGETHER + 1, 0],
                    )
                    found[t], freedom[t] = found[t] + own, freedom[t] + own_freedom
            for t in range(min(<intp>TOGETHER, stop - start - group * TOGETHER)):
                gains[start + group * TOGETHER + t] = (
                    found[t] - freedom[t] / 2 - sqrt(freedom[t] * doubt) - doubt
                )


cdef inline uint64_t count_ones(uint64_t x) noexcept nogil:
    """Compilers know this form, and use the processor's instruction where there is one."""
    x -= (x >> 1) & 0x5555555555555555ULL
    x = (x & 0x3333333333333333ULL) + ((x >> 2) & 0x3333333333333333ULL)
    return (((x + (x >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL) >> 56


def fill_chi_squares(
    const uint64_t[:, ::1] bits not None, const intp[::1] bounds not None,
    const double[:, ::1] shares not None, const double[::1] n_rows not None,
    float[:, ::1] out not None, intp start, intp stop,
):
    """out[a, b] = the sum over classes of Pearson's chi-square of two columns of bits, for b < a

    bits: (columns, words), where bounds count words. shares: (columns, classes), those of the ones.
    n_rows: (classes,). a runs from start to stop.
    """
    cdef intp a, b, c, k, n = bits.shape[0], n_classes = n_rows.shape[0]
    check_bounds(bounds, bits.shape[1])
    require(0 <= start <= stop <= n == shares.shape[0] == out.shape[0] == out.shape[1])
    require(bounds.shape[0] == n_classes + 1 and shares.shape[1] == n_classes)
    cdef uint64_t both
    cdef double total, p, q, excess
    with nogil:
        for a in range(start, stop):
            for b in range(a):
                total = 0
                for c in range(n_classes):
                    both, p, q = 0, shares[a, c], shares[b, c]
                    for k in range(bounds[c], bounds[c + 1]):
                        both += count_ones(bits[a, k] & bits[b, k])
                    excess = <intp>both - n_rows[c] * p * q
                    total += excess * excess / (n_rows[c] * p * (1 - p) * q * (1 - q) + 1)
                out[a, b] = <float>total
