"""Leave-one-out for the Gaussian family."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport uint8_t

from ..common.checks cimport require
from ..common.vector cimport intp, weighted_sum
from ..common.workspace cimport Workspace
from ..counting.moment_counter cimport (
    HIGH, LOW, MEAN, MIN_VARIANCE, NEXT_HIGH, NEXT_LOW, RESIDUE, SQUARES, WEIGHT, is_narrow,
)
from ..likelihoods.formulas cimport curvature, log_height, variance_in_use
from ..reading.blocks cimport Entries, Reader, column_of
from ..scoring.terms cimport LikelihoodKernel
from .left_out cimport (
    STRIP, Evidence, LeftOut, Row, gathered, log_of_product, lost_digits, n_strips, strip_of,
)

import numpy as np

cdef struct Remainder:
    # Per cell, once its value has left a class: the variance, or 0 for no spread; the value's
    # distance from the mean; 1 if there is anything left to score it by; 1 if digits were lost.
    double variances[STRIP]
    double distances[STRIP]
    double used[STRIP]
    double doubts[STRIP]


cdef class LeftOutMoments(LeftOut):
    """Takes x of weight w from a class of weight W: squares -= w (x - mean)**2 W / (W - w)

    moments: (classes + 1, 8 statistics, columns), the last being all together. stand_ins, noise:
    (columns,). lone_values: (columns, 2). borrowed: (columns, classes).

    A class that is left with no spread above `noise` gets its column's entry of `stand_ins`, and a
    column whose stand-in is 0 is ignored. A value in `lone_values` is the only one that keeps its
    column from being constant. `borrowed` marks where a class has no value, and uses all classes'.
    `epsilon` is added to every variance.
    """

    cdef const double[:, :, ::1] moments
    cdef const double[::1] stand_ins, noise
    cdef const double[:, ::1] lone_values
    cdef const uint8_t[::1] has_single_values
    cdef const uint8_t[:, ::1] borrowed
    cdef bint any_borrowed, weighted
    cdef double epsilon

    def __init__(
        self, LikelihoodKernel finite, moments, stand_ins, noise, lone_values, borrowed,
        bint weighted,
        double epsilon,
    ):
        self.wrap(finite, None)
        require(moments.shape == (self.n_classes + 1, NEXT_HIGH + 1, self.n_columns))
        require(stand_ins.shape == noise.shape == (self.n_columns,))
        require(lone_values.shape == (self.n_columns, 2))
        require(borrowed.shape == (self.n_columns, self.n_classes))
        self.moments, self.stand_ins, self.noise = moments, stand_ins, noise
        self.weighted, self.epsilon = weighted, epsilon
        self.borrowed, self.any_borrowed = borrowed.view(np.uint8), borrowed.any()
        self.has_single_values = np.isinf(moments[:, <int>NEXT_LOW]).any(axis=1).view(np.uint8)
        self.lone_values, self.has_lone_cells = lone_values, not np.isnan(lone_values).all()
        self.listed_always = np.isin(np.arange(self.n_columns), self.always).view(np.uint8)

    cdef bint is_alone(self, intp column, double value, double weight) noexcept nogil:
        return value == self.lone_values[column, 0] or value == self.lone_values[column, 1]

    cdef int add_cells(
        self, const Entries* cells, intp first, intp label, double weight, Evidence* evidence
    ) except -1 nogil:
        add_densities(self, cells, first, label, weight, self.epsilon, evidence)
        add_fallbacks(self, cells, first, label, True, weight, self.epsilon, evidence)
        return 0

    cdef int rescore(self, Row* row, Reader X, Workspace work) except -1 nogil:
        cdef Evidence without, within
        cdef intp c
        if not self.any_borrowed:
            return LeftOut.rescore(self, row, X, work)
        for c in range(self.n_classes):
            if c != row.label:
                without = within = Evidence(0, 0, 0)
                add_fallbacks(self, &row.entries, 0, c, False, row.weight, self.epsilon, &without)
                add_fallbacks(self, &row.entries, 0, c, False, 0, self.epsilon, &within)
                row.scores[c] += without.log - within.log
                row.fragile = row.fragile or without.fragile > 0
        return LeftOut.rescore(self, row, X, work)


cdef class LeftOutSmoothedMoments(LeftOutMoments):
    """With `var_smoothing`, a row changes what is added to every variance, and so every score.

    `variances` is each column's over all rows. Sparse rows must list all their columns.
    """

    cdef const double[::1] variances
    cdef double smoothing

    def __init__(self, double smoothing, variances, *arguments):
        LeftOutMoments.__init__(self, *arguments)
        require(len(variances) == self.n_columns)
        self.smoothing, self.variances = smoothing, variances
        self.rescores_all, self.has_lone_cells = True, False

    cdef double epsilon_without(self, const Entries* row, double weight) noexcept nogil:
        """From the columns that the row lists. It is 0 if digits were lost."""
        cdef intp k, strip
        cdef double largest = 0
        cdef Remainder left
        cdef Entries cells
        for strip in range(n_strips(row.n)):
            cells = strip_of(row, strip * STRIP)
            take_out(self, &cells, strip * STRIP, self.n_classes, weight, &left)
            if weighted_sum(left.doubts, NULL, cells.n) > 0:
                return 0
            for k in range(cells.n):
                if cells.values[k] != cells.values[k]:
                    largest = max(largest, self.variances[column_of(&cells, strip * STRIP, k)])
                elif left.used[k]:
                    largest = max(largest, left.variances[k])
        return self.smoothing * largest

    cdef int rescore(self, Row* row, Reader X, Workspace work) except -1 nogil:
        cdef intp c, strip, first
        cdef double epsilon = self.epsilon_without(&row.entries, row.weight)
        cdef Evidence evidence
        cdef Entries cells
        cdef double taken
        if row.fragile or epsilon < MIN_VARIANCE:
            row.fragile = True
            return 0
        for c in range(self.n_classes):
            taken = row.weight if c == row.label else 0.0
            evidence = Evidence(0, 0, 0)
            for strip in range(n_strips(row.entries.n)):
                first = strip * STRIP
                cells = strip_of(&row.entries, first)
                add_densities(self, &cells, first, c, taken, epsilon, &evidence)
                add_fallbacks(
                    self, &cells, first, c, c == row.label, row.weight, epsilon, &evidence
                )
            row.scores[c] += evidence.log
            row.fragile = row.fragile or evidence.fragile > 0
        return 0


cdef void add_fallbacks(
    LeftOutMoments kernel, const Entries* cells, intp first, intp label, bint is_own, double weight,
    double epsilon, Evidence* evidence,
) noexcept nogil:
    """Score by all classes the cells in which this one has no value, or only the row's own."""
    cdef Entries cell
    cdef intp j, k
    cdef bint is_empty
    if not kernel.has_single_values[label]:
        return
    for k in range(cells.n):
        j, cell = column_of(cells, first, k), Entries(1, NULL, cells.values + k)
        is_empty = kernel.borrowed[j, label]
        if is_own:
            is_empty = kernel.moments[label, NEXT_LOW, j] == INFINITY
            is_empty = is_empty and kernel.moments[label, LOW, j] == cells.values[k]
        if is_empty:
            add_densities(kernel, &cell, j, kernel.n_classes, weight, epsilon, evidence)


cdef void take_out(
    LeftOutMoments kernel, const Entries* cells, intp first, intp label, double weight,
    Remainder* left,
) noexcept nogil:
    """Fill `left` for a strip of cells. The loops select and never branch, so they vectorise."""
    cdef double copies[NEXT_HIGH + 1][STRIP]
    cdef const double* statistics[NEXT_HIGH + 1]
    cdef double ranges[STRIP]
    cdef double doubts[STRIP]
    cdef double used[STRIP]
    cdef double variances[STRIP]
    cdef double distances[STRIP]
    cdef intp k, n = cells.n
    for k in range(NEXT_HIGH + 1):
        statistics[k] = gathered(&kernel.moments[label, k, 0], cells, first, copies[k])
    cdef const double* x = cells.values
    cdef double copy[STRIP]
    cdef const double* noise = gathered(&kernel.noise[0], cells, first, copy)
    # With no weight, a value need not be one of the class's, and takes no extreme with it.
    cdef double slack = 0.0 if weight > 0 else INFINITY
    # The weight that is left if just two values are, or NaN where weights cannot tell.
    cdef double pair = 2.0 if not kernel.weighted and weight > 0 else NAN
    cdef double low, high, next_low, next_high, whole, inverse, before, after, distance, flag
    for k in range(n):
        low, high = statistics[LOW][k], statistics[HIGH][k]
        next_low, next_high = statistics[NEXT_LOW][k], statistics[NEXT_HIGH][k]
        # NaN is outside any range, like the zero of a sparse column in which the class has none.
        flag = 1.0 if x[k] >= low - slack else 0.0
        flag = flag if x[k] <= high + slack else 0.0
        low = next_low if x[k] - slack == low else low
        high = next_high if x[k] + slack == high else high
        used[k] = flag if low < INFINITY else 0.0
        ranges[k] = 0.0 if is_narrow(low, high, noise[k]) else high - low
    for k in range(n):
        whole, before = statistics[WEIGHT][k], statistics[SQUARES][k]
        inverse = 1 / (whole - weight)
        distance = (x[k] - statistics[MEAN][k]) - statistics[RESIDUE][k]
        distances[k] = distance * (whole * inverse)
        after = before - weight * distance * distances[k]
        # Two values that are left often lie close, but then their range gives their variance.
        flag = 1.0 if lost_digits(after, before) else 0.0
        flag = 0.0 if whole - weight == pair else flag
        after = ranges[k] * ranges[k] / 4 if whole - weight == pair else after * inverse
        variances[k] = after if ranges[k] > 0 else 0.0
        flag = flag if ranges[k] > 0 else 0.0
        doubts[k] = 1.0 if lost_digits(whole - weight, whole) else flag
    for k in range(n):
        left.variances[k], left.distances[k] = variances[k], distances[k]
        left.doubts[k], left.used[k] = used[k] * doubts[k], used[k] * (1 - doubts[k])


cdef void add_densities(
    LeftOutMoments kernel, const Entries* cells, intp first, intp label, double weight,
    double epsilon, Evidence* evidence,
) noexcept nogil:
    """Add each value's log density once it has left the class, unless that leaves no value."""
    cdef Remainder left
    cdef double copy[STRIP]
    cdef double variances[STRIP]
    cdef double squares[STRIP]
    cdef const double* stand_ins = gathered(&kernel.stand_ins[0], cells, first, copy)
    cdef double variance, square, used
    cdef double n_used[STRIP]
    cdef intp k, n = cells.n
    take_out(kernel, cells, first, label, weight, &left)
    for k in range(n):
        variance = left.variances[k] if left.variances[k] >= MIN_VARIANCE else 0.0
        variance = variance_in_use(variance, epsilon, stand_ins[k])
        square = left.distances[k] * curvature(variance) * left.distances[k]
        n_used[k] = used = left.used[k] if stand_ins[k] > 0 else 0.0
        variances[k], squares[k] = variance if used > 0 else 1.0, square if used > 0 else 0.0
    evidence.log += weighted_sum(squares, NULL, n)
    evidence.log += log_height(log_of_product(variances, n), weighted_sum(n_used, NULL, n))
    evidence.fragile += weighted_sum(left.doubts, NULL, n)
