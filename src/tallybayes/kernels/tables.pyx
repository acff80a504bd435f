"""From tallies to what is derived from them: smoothed log tables, and mutual information.

A tally has a row per class, and a table a row per column or level. Each function takes a range
of columns, so that threads can share the work.
"""

from libc.stdint cimport int32_t, uint8_t

from .accumulation cimport CENTRE, CURVATURE, GAUSSIAN_ROWS, LOG_HEIGHT
from .elementary cimport log_or_zero, log_positive
from .moments cimport HIGH, LOG_TWO_PI, LOW, MIN_VARIANCE, SQUARES, WEIGHT, is_narrow
from .vector cimport intp, weighted_sum

import numpy as np

cdef enum:
    # Columns transposed at a time: their rows of the table stay in cache from class to class.
    STRIP = 128


cdef int require(bint shapes_agree) except -1:
    if not shapes_agree:
        raise ValueError("The tally, its parameters and the table differ in shape.")
    return 0


cdef inline bint is_shaped(const double[:, ::1] array, intp n_rows, intp n_columns) noexcept:
    return array.shape[0] == n_rows and array.shape[1] == n_columns


cdef inline bint has_room(double[:, ::1] table, intp n_rows, intp n_classes) noexcept:
    return table.shape[0] >= n_rows and table.shape[1] >= n_classes


def fill_log_table(
    const double[:, ::1] counts not None, const double[::1] alpha not None,
    const int32_t[::1] groups not None, const double[:, ::1] log_totals not None,
    const double[::1] scales not None, double[:, ::1] table not None, intp start, intp stop,
):
    """table[r, c] = scales[c] * (log(counts[c, r] + alpha[r]) - log_totals[c, groups[r]])"""
    cdef intp c, k, n, n_classes = counts.shape[0], n_slots = counts.shape[1]
    cdef double logs[STRIP]
    cdef const double* row
    cdef const double* added
    cdef const double* totals
    cdef const int32_t* owners
    cdef double* column
    cdef double scale
    cdef intp stride = table.shape[1]
    require(alpha.shape[0] == groups.shape[0] == n_slots and 0 <= start <= stop <= n_slots)
    require(log_totals.shape[0] == scales.shape[0] == n_classes)
    require(has_room(table, n_slots, n_classes))
    for k in range(start, stop):
        require(0 <= groups[k] < log_totals.shape[1])
    with nogil:
        while start < stop:
            n, owners = min(<intp>STRIP, stop - start), &groups[start]
            for c in range(n_classes):
                row, added = &counts[c, start], &alpha[start]
                for k in range(n):
                    logs[k] = log_or_zero(row[k] + added[k])
                column, totals, scale = &table[start, c], &log_totals[c, 0], scales[c]
                for k in range(n):
                    column[k * stride] = scale * (logs[k] - totals[owners[k]])
            start += n


def fill_bit_table(
    const double[::1] totals not None, const double[:, ::1] ones not None,
    const double[:, ::1] marked not None, const double[::1] alpha_one not None,
    const double[::1] alpha_zero not None, double[:, ::1] table not None, intp start, intp stop,
):
    """Fill in the log odds of a 1, then the log probability of a 0. Returns the latter's sums."""
    cdef intp c, k, n, n_classes = ones.shape[0], n_columns = ones.shape[1]
    cdef double odds[STRIP]
    cdef double logs[STRIP]
    cdef double divisors[STRIP]
    cdef double one, zero, total
    cdef intp differs
    cdef const double* ones_row
    cdef const double* marked_row
    cdef const double* added_one
    cdef const double* added_zero
    require(is_shaped(marked, n_classes, n_columns) and totals.shape[0] == n_classes)
    require(alpha_one.shape[0] == alpha_zero.shape[0] == n_columns)
    require(has_room(table, 2 * n_columns, n_classes) and 0 <= start <= stop <= n_columns)
    cdef double[::1] sums = np.zeros(n_classes)
    with nogil:
        while start < stop:
            n = min(<intp>STRIP, stop - start)
            added_one, added_zero = &alpha_one[start], &alpha_zero[start]
            for c in range(n_classes):
                ones_row, marked_row, total = &ones[c, start], &marked[c, start], totals[c]
                differs = 0
                for k in range(n):
                    one = ones_row[k] + added_one[k]
                    zero = (total - marked_row[k]) + added_zero[k]
                    logs[k] = log_or_zero(zero)
                    odds[k] = log_or_zero(one) - logs[k]
                    divisors[k] = one + zero if one + zero > 0 else 2.0
                for k in range(n):
                    differs |= divisors[k] != divisors[0]
                # Without missing cells, one log usually serves the whole strip.
                for k in range(n if differs else 1):
                    divisors[k] = log_positive(divisors[k])
                for k in range(n):
                    logs[k] -= divisors[k * differs]
                    table[start + k, c], table[n_columns + start + k, c] = odds[k], logs[k]
                sums[c] += weighted_sum(logs, NULL, n)
            start += n
    return sums.base


def fill_complements(
    const double[:, ::1] counts not None, double[:, ::1] out not None, intp start, intp stop
):
    """Each class's sum over the others, by adding alone: all less its own would lose digits."""
    cdef intp c, k, n, n_classes = counts.shape[0]
    cdef double running[STRIP]
    cdef const double* row
    cdef double* result
    require(is_shaped(out, n_classes, counts.shape[1]) and 0 <= start <= stop <= counts.shape[1])
    with nogil:
        while start < stop:
            n = min(<intp>STRIP, stop - start)
            for k in range(n):
                running[k] = 0
            for c in range(n_classes):
                row, result = &counts[c, start], &out[c, start]
                for k in range(n):
                    result[k] = running[k]
                    running[k] += row[k]
            for k in range(n):
                running[k] = 0
            for c in range(n_classes - 1, -1, -1):
                row, result = &counts[c, start], &out[c, start]
                for k in range(n):
                    result[k] += running[k]
                    running[k] += row[k]
            start += n


def spreads(const double[:, :, ::1] moments not None):
    """Each class's maximum-likelihood variance, or 0 where it has no values or shows no spread."""
    cdef intp c, j, n = moments.shape[2]
    cdef double variance
    cdef const double* cell
    cdef double* row
    require(moments.shape[1] > HIGH)
    cdef double[:, ::1] out = np.empty((moments.shape[0], n))
    with nogil:
        for c in range(moments.shape[0] if n else 0):
            cell, row = &moments[c, 0, 0], &out[c, 0]
            for j in range(n):
                variance = cell[SQUARES * n + j] / cell[WEIGHT * n + j]
                variance = 0.0 if is_narrow(cell[LOW * n + j], cell[HIGH * n + j]) else variance
                row[j] = variance if variance >= MIN_VARIANCE else 0.0
    return out.base


def fill_gaussian_table(
    const double[:, ::1] means not None, const double[:, ::1] variances not None,
    const uint8_t[::1] always not None, double[:, ::1] table not None, intp start, intp stop,
):
    """A variance of 0 leaves its column out. Returns the score of zeros, but for `always`."""
    cdef intp c, k, n, n_classes = means.shape[0], n_columns = means.shape[1]
    cdef double curvatures[STRIP]
    cdef double heights[STRIP]
    cdef double at_zero[STRIP]
    cdef const double* mean
    cdef const double* variance
    cdef const uint8_t* left_out
    require(is_shaped(variances, n_classes, n_columns) and always.shape[0] == n_columns)
    require(has_room(table, GAUSSIAN_ROWS * n_columns, n_classes))
    require(0 <= start <= stop <= n_columns)
    cdef double[::1] sums = np.zeros(n_classes)
    with nogil:
        while start < stop:
            n, left_out = min(<intp>STRIP, stop - start), &always[start]
            for c in range(n_classes):
                mean, variance = &means[c, start], &variances[c, start]
                for k in range(n):
                    curvatures[k] = -0.5 / variance[k] if variance[k] > 0 else 0.0
                    heights[k] = -0.5 * (LOG_TWO_PI + log_or_zero(variance[k]))
                    heights[k] = heights[k] if variance[k] > 0 else 0.0
                for k in range(n):
                    at_zero[k] = 0.0 if left_out[k] else heights[k] + mean[k] * curvatures[k] * mean[k]
                    table[GAUSSIAN_ROWS * (start + k) + CENTRE, c] = mean[k]
                    table[GAUSSIAN_ROWS * (start + k) + CURVATURE, c] = curvatures[k]
                    table[GAUSSIAN_ROWS * (start + k) + LOG_HEIGHT, c] = heights[k]
                sums[c] += weighted_sum(at_zero, NULL, n)
            start += n
    return sums.base


def fill_information(
    const double[:, ::1] counts not None, const intp[::1] offsets not None,
    double[::1] out not None, intp start, intp stop,
):
    """The mutual information, in nats, of each column's table of classes by levels."""
    cdef intp j, widest = 1, n_classes = counts.shape[0]
    require(0 <= start <= stop <= out.shape[0] == offsets.shape[0] - 1 and n_classes > 0)
    for j in range(start, stop):
        require(0 <= offsets[j] <= offsets[j + 1] <= counts.shape[1])
        widest = max(widest, offsets[j + 1] - offsets[j])
    cdef double[::1] by_level = np.empty(widest), by_class = np.empty(n_classes)
    with nogil:
        for j in range(start, stop):
            out[j] = 0
            if offsets[j + 1] > offsets[j]:
                out[j] = information(
                    &counts[0, offsets[j]], counts.shape[1], n_classes,
                    offsets[j + 1] - offsets[j], &by_class[0], &by_level[0],
                )


cdef inline double sum_of_logs(double* ratios, const double* shares, intp n) noexcept nogil:
    cdef intp k
    for k in range(n):
        ratios[k] = log_or_zero(ratios[k])
    return weighted_sum(ratios, shares, n)


cdef double information(
    const double* counts, intp step, intp n_classes, intp n_levels, double* by_class,
    double* by_level,
) noexcept nogil:
    cdef double ratios[2 * STRIP]
    cdef double cells[2 * STRIP]
    cdef double total = 0, result = 0
    cdef intp c, k, first, width, n = 0, classes_seen = 0, levels_seen = 0
    cdef const double* row
    for k in range(n_levels):
        by_level[k] = 0
    for c in range(n_classes):
        row = counts + c * step
        by_class[c] = weighted_sum(row, NULL, n_levels)
        total += by_class[c]
        classes_seen += by_class[c] > 0
        for k in range(n_levels):
            by_level[k] += row[k]
    for k in range(n_levels):
        levels_seen += by_level[k] > 0
        by_level[k] = total / by_level[k] if by_level[k] > 0 else 0.0
    if classes_seen < 2 or levels_seen < 2:
        return 0
    # Cells queue up across classes, so that narrow tables fill the vectors too.
    for c in range(n_classes):
        first = 0
        while first < n_levels and by_class[c] > 0:
            row, width = counts + c * step + first, min(<intp>STRIP, n_levels - first)
            for k in range(width):
                cells[n + k], ratios[n + k] = row[k], row[k] / by_class[c] * by_level[first + k]
            n, first = n + width, first + width
            if n >= STRIP:
                result += sum_of_logs(ratios, cells, n)
                n = 0
    return max((result + sum_of_logs(ratios, cells, n)) / total, 0.0)
