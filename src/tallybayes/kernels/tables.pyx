"""From tallies to what is derived from them: smoothed log tables, and mutual information.

A tally has a row per class, and a table a row per column or level. Each function takes a range
of columns, so that threads can share the work.
"""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from .accumulation cimport CENTRE, CURVATURE, GAUSSIAN_ROWS
from .elementary cimport log_or_zero, log_positive
from .moments cimport HIGH, LOG_TWO_PI, LOW, MEAN, MIN_VARIANCE, SQUARES, WEIGHT, is_narrow
from .vector cimport intp, weighted_sum

import numpy as np

cdef enum:
    # Columns transposed at a time: their rows of the table stay in cache from class to class.
    STRIP = 128
    # A sparse row's zeros are scored in advance, and undone where it stores a value. Past this
    # many standard deviations from a mean, undoing would lose digits.
    FAR = 100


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


cdef inline double spread(const double* cell, intp step) noexcept nogil:
    """The maximum-likelihood variance, or 0 if there are no values or they show no spread."""
    cdef double variance = cell[SQUARES * step] / cell[WEIGHT * step]
    variance = 0.0 if is_narrow(cell[LOW * step], cell[HIGH * step]) else variance
    return variance if variance >= MIN_VARIANCE else 0.0


def spreads(const double[:, ::1] moments not None):
    """The `spread` of each column of one class."""
    cdef intp j, n = moments.shape[1]
    require(moments.shape[0] > HIGH and n > 0)
    cdef double[::1] out = np.empty(n)
    cdef const double* cells = &moments[0, 0]
    cdef double* result = &out[0]
    for j in range(n):
        result[j] = spread(cells + j, n)
    return out.base


def fill_curves(
    const double[:, :, ::1] moments not None, const double[:, ::1] overall not None,
    double epsilon, const double[:, ::1] given_stand_ins, double[:, :, ::1] curves not None,
    intp start, intp stop,
):
    """Fill in three planes of classes by columns: means, variances and stand-in variances.

    A class with no spread gets its stand-in, and one with no values the moments of all classes.
    A column that is constant overall gets a variance of 0, unless epsilon is added.
    """
    cdef intp c, k, n, n_classes = moments.shape[0], step = moments.shape[2]
    cdef bint is_given = given_stand_ins is not None
    cdef double pooled[STRIP]
    cdef double total[STRIP]
    cdef double results[3][STRIP]
    cdef double weight, own, stand_in
    cdef const double* cells
    cdef const double* everyone
    require(moments.shape[1] > HIGH and is_shaped(overall, moments.shape[1], step))
    require(curves.shape[0] == 3 and is_shaped(curves[0], n_classes, step))
    require(0 <= start <= stop <= step and (not is_given or is_shaped(given_stand_ins, n_classes, step)))
    with nogil:
        while start < stop:
            n, everyone = min(<intp>STRIP, stop - start), &overall[0, start]
            for k in range(n):
                pooled[k], total[k] = 0, spread(everyone + k, step)
            for c in range(n_classes):
                cells = &moments[c, 0, start]
                for k in range(n):
                    pooled[k] += spread(cells + k, step) * cells[WEIGHT * step + k]
            for k in range(n):
                pooled[k] = pooled[k] / everyone[WEIGHT * step + k] if pooled[k] > 0 else total[k]
                total[k] = total[k] + epsilon if everyone[WEIGHT * step + k] > 0 else 0.0
            for c in range(n_classes):
                cells = &moments[c, 0, start]
                for k in range(n):
                    stand_in = pooled[k] / (cells[WEIGHT * step + k] + 1)
                    results[2][k] = epsilon if epsilon > 0 else stand_in
                if is_given:
                    memcpy(results[2], &given_stand_ins[c, start], n * sizeof(double))
                for k in range(n):
                    weight, own = cells[WEIGHT * step + k], spread(cells + k, step)
                    own = own + epsilon if own > 0 else results[2][k]
                    own = own if weight > 0 else total[k]
                    results[1][k] = own if total[k] > 0 else 0.0
                    own, stand_in = cells[MEAN * step + k], everyone[MEAN * step + k]
                    results[0][k] = own if weight > 0 else stand_in
                for k in range(3):
                    memcpy(&curves[k, c, start], results[k], n * sizeof(double))
            start += n


def fill_gaussian_table(
    const double[:, ::1] means not None, const double[:, ::1] variances not None,
    uint8_t[::1] always not None, double[:, ::1] table not None, intp start, intp stop,
):
    """Returns each class's sum of log heights, and of what zeros add outside `always` columns.

    A variance of 0 leaves its column out. Columns far from zero are added to `always`.
    """
    cdef intp c, k, n, n_classes = means.shape[0], n_columns = means.shape[1]
    cdef double curvatures[STRIP]
    cdef double heights[STRIP]
    cdef double at_zero[STRIP]
    cdef double is_near[STRIP]
    cdef const double* mean
    cdef const double* variance
    require(is_shaped(variances, n_classes, n_columns) and always.shape[0] == n_columns)
    require(has_room(table, (GAUSSIAN_ROWS + 1) * n_columns, n_classes))
    require(0 <= start <= stop <= n_columns)
    cdef double[:, ::1] sums = np.zeros((2, n_classes))
    with nogil:
        while start < stop:
            n = min(<intp>STRIP, stop - start)
            for k in range(n):
                is_near[k] = not always[start + k]
            for c in range(n_classes):
                mean, variance = &means[c, start], &variances[c, start]
                for k in range(n):
                    at_zero[k] = 0.0 if mean[k] * mean[k] > FAR * FAR * variance[k] else is_near[k]
                    is_near[k] = at_zero[k] if variance[k] > 0 else is_near[k]
            for k in range(n):
                always[start + k] = not is_near[k]
            for c in range(n_classes):
                mean, variance = &means[c, start], &variances[c, start]
                for k in range(n):
                    curvatures[k] = -0.5 / variance[k] if variance[k] > 0 else 0.0
                    heights[k] = -0.5 * (LOG_TWO_PI + log_or_zero(variance[k]))
                    heights[k] = heights[k] if variance[k] > 0 else 0.0
                    at_zero[k] = mean[k] * curvatures[k] * mean[k] if is_near[k] > 0 else 0.0
                for k in range(n):
                    table[GAUSSIAN_ROWS * (start + k) + CENTRE, c] = mean[k]
                    table[GAUSSIAN_ROWS * (start + k) + CURVATURE, c] = curvatures[k]
                    table[GAUSSIAN_ROWS * n_columns + start + k, c] = heights[k]
                sums[0, c] += weighted_sum(heights, NULL, n)
                sums[1, c] += weighted_sum(at_zero, NULL, n)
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
