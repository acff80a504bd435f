"""Bell curves from Gaussian moments, and the table that scores with them."""

from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from ..common.checks cimport clear_rows, has_room, is_shaped, require
from ..common.elementary cimport log_or_zero
from ..common.vector cimport intp, weighted_sum
from ..counting.moment_counter cimport HIGH, LOW, MEAN, MIN_VARIANCE, SQUARES, WEIGHT, is_narrow
from ..scoring.accumulation cimport CENTRE, CURVATURE, GAUSSIAN_ROWS
from .formulas cimport curvature, log_height, variance_in_use

import numpy as np

cdef enum:
    # Columns done at a time: their sums and table rows stay in cache from class to class.
    STRIP = 128
    # A sparse row's zeros are scored in advance, and undone where it stores a value. Past this
    # many standard deviations from a mean, undoing would lose digits.
    FAR = 100


cdef inline double spread(const double* cell, intp step, double noise) noexcept nogil:
    """The maximum-likelihood variance, or 0 if there are no values or they show no spread."""
    cdef double variance = cell[SQUARES * step] / cell[WEIGHT * step]
    variance = 0.0 if is_narrow(cell[LOW * step], cell[HIGH * step], noise) else variance
    return variance if variance >= MIN_VARIANCE else 0.0


def spreads(const double[:, ::1] moments not None):
    """The `spread` of each column. moments: (statistics, columns), of one class."""
    cdef intp j, n = moments.shape[1]
    require(moments.shape[0] > HIGH and n > 0)
    cdef double[::1] out = np.empty(n)
    cdef const double* cells = &moments[0, 0]
    cdef double* result = &out[0]
    for j in range(n):
        result[j] = spread(cells + j, n, 0)
    return out.base


def fill_curves(
    const double[:, :, ::1] moments not None, const double[:, ::1] overall not None,
    const double[::1] noise not None, double epsilon, double[::1] stand_ins not None,
    double[:, :, ::1] curves not None, intp start, intp stop,
):
    """curves[0, c, j] = the mean, and curves[1, c, j] = squares / weight + epsilon

    moments: (classes, statistics, columns). overall: (statistics, columns), of all classes.
    noise, stand_ins: (columns,). A stand-in that is NaN becomes the pooled variance within classes
    or, if that is 0, the overall variance over the weight plus 1.

    A class with no spread gets its column's stand-in, and one with no values the moments of all
    classes. A column with no spread overall gets a variance of 0, unless epsilon is added.
    """
    cdef intp c, k, n, n_classes = moments.shape[0], step = moments.shape[2]
    cdef double pooled[STRIP]
    cdef double total[STRIP]
    cdef double results[2][STRIP]
    cdef double weight, own, shared
    cdef const double* cells
    cdef const double* everyone
    cdef const double* floors
    require(moments.shape[1] > HIGH and is_shaped(overall, moments.shape[1], step))
    require(curves.shape[0] == 2 and is_shaped(curves[0], n_classes, step))
    require(0 <= start <= stop <= step == noise.shape[0] == stand_ins.shape[0])
    with nogil:
        while start < stop:
            n, everyone, floors = min(<intp>STRIP, stop - start), &overall[0, start], &noise[start]
            for k in range(n):
                pooled[k], total[k] = 0, spread(everyone + k, step, floors[k])
            for c in range(n_classes):
                cells = &moments[c, 0, start]
                for k in range(n):
                    pooled[k] += spread(cells + k, step, floors[k]) * cells[WEIGHT * step + k]
            for k in range(n):
                weight, shared = everyone[WEIGHT * step + k], stand_ins[start + k]
                own = pooled[k] / weight if pooled[k] > 0 else total[k] / (weight + 1)
                own = variance_in_use(0, epsilon, own if shared != shared else shared)
                total[k] = total[k] + epsilon if weight > 0 else 0.0
                pooled[k] = max(own, MIN_VARIANCE) if total[k] > 0 else 0.0
                stand_ins[start + k] = pooled[k]
            for c in range(n_classes):
                cells = &moments[c, 0, start]
                for k in range(n):
                    weight, own = cells[WEIGHT * step + k], spread(cells + k, step, floors[k])
                    own = variance_in_use(own, epsilon, pooled[k]) if weight > 0 else total[k]
                    results[1][k] = own if total[k] > 0 else 0.0
                    own, shared = cells[MEAN * step + k], everyone[MEAN * step + k]
                    results[0][k] = own if weight > 0 else shared
                for k in range(2):
                    memcpy(&curves[k, c, start], results[k], n * sizeof(double))
            start += n


def fill_gaussian_table(
    const double[:, ::1] means not None, const double[:, ::1] variances not None,
    uint8_t[::1] always not None, double[:, ::1] table not None, intp start, intp stop,
):
    """table[2 j] = means[:, j], table[2 j + 1] = curvatures, table[2 columns + j] = log heights

    means, variances: (classes, columns). always: (columns,). Returns (2, classes): the sums of the
    log heights, and of what zeros add outside `always` columns.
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
            clear_rows(table, GAUSSIAN_ROWS * start, GAUSSIAN_ROWS * n)
            clear_rows(table, GAUSSIAN_ROWS * n_columns + start, n)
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
                    curvatures[k] = curvature(variance[k]) if variance[k] > 0 else 0.0
                    heights[k] = log_height(log_or_zero(variance[k]), 1)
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
