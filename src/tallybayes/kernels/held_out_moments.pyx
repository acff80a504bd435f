"""Leave-one-out for the Gaussian family."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport uint8_t

from .blocks cimport Entries, Reader, Workspace, column_of
from .held_out cimport STRIP, Evidence, HeldOut, Row, gathered, log_of_product, lost_digits
from .likelihood cimport Term
from .moments cimport (
    HIGH, LOG_TWO_PI, LOW, MEAN, MIN_VARIANCE, NEXT_HIGH, NEXT_LOW, RESIDUE, SQUARES, WEIGHT,
    is_narrow,
)
from .shapes cimport require
from .vector cimport intp, weighted_sum

import numpy as np


cdef class HeldOutMoments(HeldOut):
    """For the Gaussian tally, with runners-up, and with all classes together as one more class.

    The variance of a class that is left with no spread is its entry in `stand_ins`, and any other
    gets `epsilon` added. A column whose stand-ins are 0 is ignored. A value in `lone_values` is the
    only one that keeps its column from being constant. `borrowed` marks where a class has no
    value, and so uses the moments of all classes.
    """

    cdef const double[:, :, ::1] moments
    cdef const double[:, ::1] stand_ins, lone_values
    cdef const uint8_t[::1] has_single_values
    cdef const uint8_t[:, ::1] borrowed
    cdef double epsilon
    cdef bint any_borrowed

    def __init__(
        self, Term finite, moments, stand_ins, double epsilon, lone_values, borrowed
    ):
        self.wrap(finite, None)
        require(moments.shape == (self.n_classes + 1, NEXT_HIGH + 1, self.n_columns))
        require(stand_ins.shape == (self.n_classes + 1, self.n_columns))
        require(lone_values.shape == (self.n_columns, 2))
        require(borrowed.shape == (self.n_columns, self.n_classes))
        self.moments, self.stand_ins, self.epsilon = moments, stand_ins, epsilon
        self.borrowed = borrowed.view(np.uint8)
        self.has_single_values = np.isinf(moments[:, <int>NEXT_LOW]).any(axis=1).view(np.uint8)
        self.lone_values, self.has_lone_cells = lone_values, not np.isnan(lone_values).all()
        self.any_borrowed = borrowed.any()
        self.listed_always = np.isin(np.arange(self.n_columns), self.always).view(np.uint8)

    cdef bint is_alone(self, intp column, double value, double weight) noexcept nogil:
        return value == self.lone_values[column, 0] or value == self.lone_values[column, 1]

    cdef int add_cells(
        self, const Entries* cells, intp first, intp label, double weight, Evidence* evidence
    ) except -1 nogil:
        cdef intp k, j
        cdef double x
        add_densities(self, cells, first, label, weight, evidence)
        # A class that loses its only value falls back on all classes.
        for k in range(cells.n if self.has_single_values[label] else 0):
            j, x = column_of(cells, first, k), cells.values[k]
            if self.moments[label, NEXT_LOW, j] == INFINITY and self.moments[label, LOW, j] == x:
                add_overall_density(self, j, x, weight, evidence)
        return 0

    cdef int rescore(self, Row* row, Reader X, Workspace work) except -1 nogil:
        cdef Evidence without, within
        cdef intp c, j, k
        cdef double x
        for k in range(row.entries.n if self.any_borrowed else 0):
            j, x = column_of(&row.entries, 0, k), row.entries.values[k]
            for c in range(self.n_classes):
                if self.borrowed[j, c] and c != row.label:
                    without = within = Evidence(0, 0, 0)
                    add_overall_density(self, j, x, row.weight, &without)
                    add_overall_density(self, j, x, 0, &within)
                    row.scores[c] += without.log - within.log
                    row.fragile = row.fragile or without.fragile > 0
        return HeldOut.rescore(self, row, X, work)


cdef void add_overall_density(
    HeldOutMoments term, intp column, double x, double weight, Evidence* evidence
) noexcept nogil:
    cdef Entries cell = Entries(1, NULL, &x)
    add_densities(term, &cell, column, term.n_classes, weight, evidence)


cdef void add_densities(
    HeldOutMoments term, const Entries* cells, intp first, intp label, double weight,
    Evidence* evidence,
) noexcept nogil:
    """Add each value's log density once it has left the class, unless it was the only one."""
    cdef double copies[NEXT_HIGH + 2][STRIP]
    cdef const double* planes[NEXT_HIGH + 1]
    cdef intp k, n = cells.n
    for k in range(NEXT_HIGH + 1):
        planes[k] = gathered(&term.moments[label, k, 0], cells, first, copies[k])
    cdef const double* stand_ins = gathered(
        &term.stand_ins[label, 0], cells, first, copies[NEXT_HIGH + 1]
    )
    cdef const double* x = cells.values
    cdef double epsilon = term.epsilon, leaving = 0.0 if weight > 0 else NAN
    cdef double variances[STRIP]
    cdef double squares[STRIP]
    cdef double used[STRIP]
    cdef double doubts[STRIP]
    cdef double low, high, next_low, next_high
    cdef double whole, left, before, after, distance, counts, doubted
    for k in range(n):
        low, high = planes[LOW][k], planes[HIGH][k]
        next_low, next_high = planes[NEXT_LOW][k], planes[NEXT_HIGH][k]
        # NaN is outside any range, like the zero of a sparse column in which the class has none.
        counts = 1.0 if x[k] >= low else 0.0
        counts = counts if x[k] <= high else 0.0
        counts = counts if stand_ins[k] > 0 else 0.0
        low = next_low if x[k] + leaving == low else low
        high = next_high if x[k] + leaving == high else high
        used[k] = counts if low < INFINITY else 0.0
        variances[k] = 0.0 if is_narrow(low, high) else 1.0
    for k in range(n):
        whole, before = planes[WEIGHT][k], planes[SQUARES][k]
        left = 1 / (whole - weight)
        distance = (x[k] - planes[MEAN][k]) - planes[RESIDUE][k]
        after = before - weight * distance * (distance * (whole * left))
        distance *= whole * left
        doubted = variances[k] if lost_digits(after, before) else 0.0
        doubted = 1.0 if lost_digits(whole - weight, whole) else doubted
        counts = used[k] * (1 - doubted)
        doubts[k], used[k] = used[k] * doubted, counts
        after = after * left * variances[k]
        after = after + epsilon if after >= MIN_VARIANCE else stand_ins[k]
        variances[k] = after if counts > 0 else 1.0
        distance = distance * distance / after + LOG_TWO_PI
        squares[k] = distance if counts > 0 else 0.0
    evidence.log -= 0.5 * (weighted_sum(squares, NULL, n) + log_of_product(variances, n))
    evidence.fragile += weighted_sum(doubts, NULL, n)
