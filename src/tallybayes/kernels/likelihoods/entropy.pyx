"""Mutual information from counts of classes by levels."""

from ..common.checks cimport require
from ..common.elementary cimport log_or_zero
from ..common.vector cimport intp, weighted_sum

import numpy as np

cdef enum:
    STRIP = 128


def fill_information(
    const double[:, ::1] counts not None, const intp[::1] offsets not None,
    double[::1] out not None, intp start, intp stop,
):
    """out[j] = the sum of p log(p / (p_class p_level)) over column j's table, as shares p of it

    counts: (classes, slots). Column j has the slots from offsets[j] to offsets[j + 1].
    """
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
