"""Smoothed log tables from counts.

Counts have a row per class, and a table a row per column or level. Each function takes a range
of columns, so that threads can share the work.
"""

from libc.stdint cimport int32_t

from ..common.checks cimport clear_rows, has_room, is_shaped, require
from ..common.elementary cimport log_positive
from ..common.vector cimport intp, sole_reals, weighted_sum
from .formulas cimport denominator, is_zero_factor, numerator

import numpy as np

cdef enum:
    # Columns transposed at a time: their rows of the table stay in cache from class to class.
    STRIP = 128


def fill_log_shares(
    const double[:, ::1] counts not None, const double[::1] alpha not None,
    const int32_t[::1] groups not None, const double[:, ::1] totals not None,
    const intp[::1] n_levels not None, double sign, double[:, ::1] table not None,
    double[:, ::1] zero_table, intp start, intp stop,
):
    """table[s, c] = sign * log((counts[c, s] + alpha[s]) / totals[c, groups[s]])

    counts: (classes, slots). totals: (classes, groups), with alpha. n_levels: (groups,). Groups are
    runs of slots, numbered in order. zero_table, if given, gets a 1 for each zero factor.
    """
    cdef intp c, k, n, first, n_classes = counts.shape[0], n_slots = counts.shape[1]
    cdef double logs[STRIP]
    cdef double log_totals[STRIP]
    cdef const double* row
    cdef const double* added
    cdef const int32_t* owners
    cdef double* column
    cdef intp stride = table.shape[1]
    cdef bint counts_zeros = zero_table is not None
    require(alpha.shape[0] == groups.shape[0] == n_slots and 0 <= start <= stop <= n_slots)
    require(is_shaped(totals, n_classes, n_levels.shape[0]) and has_room(table, n_slots, n_classes))
    require(not counts_zeros or has_room(zero_table, n_slots, n_classes))
    for k in range(start, stop):
        require(0 <= groups[k] < totals.shape[1])
        require(k == start or 0 <= groups[k] - groups[k - 1] <= 1)
    with nogil:
        while start < stop:
            n, owners, first = min(<intp>STRIP, stop - start), &groups[start], groups[start]
            clear_rows(table, start, n)
            if counts_zeros:
                clear_rows(zero_table, start, n)
            for c in range(n_classes):
                row, added, column = &counts[c, start], &alpha[start], &table[start, c]
                for k in range(n):
                    logs[k] = log_positive(numerator(row[k] + added[k]))
                for k in range(first, owners[n - 1] + 1):
                    log_totals[k - first] = log_positive(denominator(totals[c, k], n_levels[k]))
                for k in range(n):
                    column[k * stride] = sign * (logs[k] - log_totals[owners[k] - first])
                if counts_zeros:
                    for k in range(n):
                        zero_table[start + k, c] = is_zero_factor(
                            row[k] + added[k], totals[c, owners[k]]
                        )
            start += n


cdef inline void subtract_logs(sole_reals logs, const double* divisors, intp n) noexcept nogil:
    """Without missing cells the divisors are usually equal, and one log serves all."""
    cdef intp k, differs = 0
    cdef double common
    for k in range(n):
        differs |= divisors[k] != divisors[0]
    if differs:
        for k in range(n):
            logs[k] -= log_positive(divisors[k])
    else:
        common = log_positive(divisors[0])
        for k in range(n):
            logs[k] -= common


def fill_bit_table(
    const double[::1] totals not None, const double[:, ::1] ones not None,
    const double[:, ::1] marked not None, const double[::1] alpha_one not None,
    const double[::1] alpha_zero not None, double[:, ::1] table not None, intp start, intp stop,
):
    """table[j, c] = log((ones[c, j] + alpha_one[j]) / (totals[c] - marked[c, j] + alpha_zero[j]))

    ones, marked: (classes, columns). Returns (classes,): the sums of the log shares of a 0.
    """
    cdef intp c, k, n, n_classes = ones.shape[0], n_columns = ones.shape[1]
    cdef double odds[STRIP]
    cdef double logs[STRIP]
    cdef double divisors[STRIP]
    cdef double one, zero, total
    cdef intp stride = table.shape[1]
    cdef double* column
    cdef const double* ones_row
    cdef const double* marked_row
    cdef const double* added_one
    cdef const double* added_zero
    require(is_shaped(marked, n_classes, n_columns) and totals.shape[0] == n_classes)
    require(alpha_one.shape[0] == alpha_zero.shape[0] == n_columns)
    require(has_room(table, n_columns, n_classes) and 0 <= start <= stop <= n_columns)
    cdef double[::1] sums = np.zeros(n_classes)
    with nogil:
        while start < stop:
            n = min(<intp>STRIP, stop - start)
            added_one, added_zero = &alpha_one[start], &alpha_zero[start]
            clear_rows(table, start, n)
            for c in range(n_classes):
                ones_row, marked_row, total = &ones[c, start], &marked[c, start], totals[c]
                for k in range(n):
                    one = ones_row[k] + added_one[k]
                    zero = (total - marked_row[k]) + added_zero[k]
                    logs[k] = log_positive(numerator(zero))
                    odds[k] = log_positive(numerator(one)) - logs[k]
                    divisors[k] = denominator(one + zero, 2)
                subtract_logs(logs, divisors, n)
                column = &table[start, c]
                for k in range(n):
                    column[k * stride] = odds[k]
                sums[c] += weighted_sum(logs, NULL, n)
            start += n
    return sums.base


def fill_complements(
    const double[:, ::1] counts not None, double[:, ::1] out not None, intp start, intp stop
):
    """out[c, j] = the sum of counts[k, j] over k != c. Both are (classes, columns).

    It only adds: all less a class's own would lose digits.
    """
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
