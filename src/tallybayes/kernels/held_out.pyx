"""Leave-one-out: score each row as if it had been taken out of the tally.

The ordinary terms score the classes that a row doesn't touch. For the others its weight is
subtracted cell by cell. Where that cancels too many digits the row is marked as fragile, and the
caller counts the other rows afresh.
"""

from libc.math cimport INFINITY, NAN, log
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from .blocks cimport ALL_COLUMNS, EARLIER_SCORES, KEPT_VALUES, MAX_ROWS, ZERO_ROWS, Block
from .decoding cimport Binarizer, Leveler
from .elementary cimport log_or_zero, log_positive
from .moments cimport HIGH, LOG_TWO_PI, LOW, MEAN, MIN_VARIANCE, NEXT_HIGH, NEXT_LOW, RESIDUE, SQUARES, WEIGHT, is_narrow
from .vector cimport weighted_sum

import numpy as np

cdef struct ZeroRow:
    # The evidence of a row of zeros, from which sparse rows of that class and weight start.
    double weight
    Evidence evidence


cdef int refuse_use() except -1 with gil:
    raise ValueError("A held-out term needs labels, and zero counts if it has a term for them.")


cdef class HeldOut(Term):
    """Wraps a family's ordinary terms, and replaces what they say about each row's own class."""

    cdef int wrap(self, Term finite, Term zero_term) except -1:
        if finite is None or (zero_term is not None and (
            (zero_term.n_classes, zero_term.n_columns) != (finite.n_classes, finite.n_columns)
        )):
            raise ValueError("The terms differ in shape.")
        self.finite, self.zero_term = finite, zero_term
        self.decoder, self.always = finite.decoder, finite.always
        self.listed_always = None
        self.n_classes, self.n_columns = finite.n_classes, finite.n_columns
        return 0

    cdef int add(self, Reader X, const Batch* batch, Scores scores, Workspace work) except -1 nogil:
        if not batch.labels or (self.zero_term is not None and not batch.zeros):
            refuse_use()
        cdef intp size = batch.n * scores.pitch
        cdef double* earlier = <double*>work.reserve(EARLIER_SCORES, 2 * size * sizeof(double))
        memcpy(earlier, scores.rows, size * sizeof(double))
        self.finite.add(X, batch, scores, work)
        if batch.zeros:
            memcpy(earlier + size, batch.zeros, size * sizeof(double))
            if self.zero_term is not None:
                self.zero_term.add(X, batch, Scores(batch.zeros, scores.pitch), work)
        memset(
            work.reserve(ZERO_ROWS, self.n_classes * sizeof(ZeroRow)), 0,
            self.n_classes * sizeof(ZeroRow),
        )

        cdef intp rows[MAX_ROWS]
        cdef intp i, at, done = 0, height = min(<intp>MAX_ROWS, 8 + 4096 // self.n_columns)
        cdef Block block
        cdef Row row
        while done < batch.n:
            block.rows, block.n = rows, min(height, batch.n - done)
            block.first, block.width = 0, self.n_columns
            for i in range(block.n):
                rows[i] = batch.start + done + i
            if not X.sparse:
                self.decoder.reals(X, &block, work)
            for i in range(block.n):
                row.label, row.fragile = batch.labels[rows[i]], False
                row.weight = batch.weights[rows[i]] if batch.weights else 1.0
                if not row.weight > 0:
                    continue
                if X.sparse:
                    self.read_entries(X, rows[i], &row.entries, work)
                else:
                    row.entries = Entries(block.width, NULL, <double*>block.cells[i])
                at = (done + i) * scores.pitch
                row.scores, row.zeros = scores.rows + at, batch.zeros + at if batch.zeros else NULL
                if self.has_lone_cells and self.skip_lone_cells(&row, work):
                    restore(&row, earlier + at, size, 0, self.n_classes)
                    self.finite.add_entries(&row.entries, Scores(row.scores, 0), work)
                    if self.zero_term is not None:
                        self.zero_term.add_entries(&row.entries, Scores(row.zeros, 0), work)
                if self.rescores_all:
                    restore(&row, earlier + at, size, 0, self.n_classes)
                else:
                    restore(&row, earlier + at, size, row.label, row.label + 1)
                self.rescore(&row, X, work)
                batch.fragile[rows[i]] |= row.fragile
            done += block.n
        return 0

    cdef bint is_alone(self, intp column, double value, double weight) noexcept nogil:
        """Whether no other row has anything to say about this cell, so that all classes skip it."""
        return False

    cdef int skip_lone_cells(self, Row* row, Workspace work) except -1 nogil:
        """If the row has lone cells, point it at a copy in which they are missing."""
        cdef intp k, n = row.entries.n
        cdef double* kept = NULL
        for k in range(n):
            if self.is_alone(column_of(&row.entries, 0, k), row.entries.values[k], row.weight):
                if not kept:
                    kept = <double*>work.reserve(KEPT_VALUES, n * sizeof(double))
                    memcpy(kept, row.entries.values, n * sizeof(double))
                kept[k] = NAN
        if not kept:
            return False
        row.entries.values = kept
        if not row.entries.columns:
            row.entries.columns = <int32_t*>work.reserve(ALL_COLUMNS, n * sizeof(int32_t))
            for k in range(n):
                row.entries.columns[k] = <int32_t>k
        return True

    cdef int add_cells(
        self, const Entries* cells, intp first, intp label, double weight, Evidence* evidence
    ) except -1 nogil:
        """Add a strip of cells' evidence for a class that has lost this weight."""
        return 0

    cdef int rescore(self, Row* row, Reader X, Workspace work) except -1 nogil:
        if row.scores[row.label] == -INFINITY:
            return 0
        cdef Evidence total = Evidence(0, 0, 0), replaced = Evidence(0, 0, 0)
        cdef ZeroRow* zero_row
        cdef Entries cells
        cdef intp strip, first
        for strip in range((row.entries.n + STRIP - 1) // STRIP):
            cells = strip_of(&row.entries, strip * STRIP)
            self.add_cells(&cells, strip * STRIP, row.label, row.weight, &total)
            if X.sparse:
                add_zeros(self, cells.columns, 0, cells.n, row, &replaced)
        if X.sparse:
            zero_row = <ZeroRow*>work.reserve(ZERO_ROWS, 0) + row.label
            if zero_row.weight != row.weight:
                zero_row[0] = ZeroRow(row.weight, Evidence(0, 0, 0))
                for strip in range((self.n_columns + STRIP - 1) // STRIP):
                    first = strip * STRIP
                    add_zeros(
                        self, NULL, first, min(<intp>STRIP, self.n_columns - first), row,
                        &zero_row.evidence,
                    )
            total.log += zero_row.evidence.log - replaced.log
            total.zeros += zero_row.evidence.zeros - replaced.zeros
            total.fragile += zero_row.evidence.fragile - replaced.fragile
        row.scores[row.label] += total.log
        if row.zeros:
            row.zeros[row.label] += total.zeros
        row.fragile = row.fragile or total.fragile > 0
        return 0


cdef inline void restore(
    Row* row, const double* earlier, intp size, intp first, intp stop
) noexcept nogil:
    cdef intp c
    for c in range(first, stop):
        row.scores[c] = earlier[c]
        if row.zeros:
            row.zeros[c] = earlier[size + c]


cdef int add_zeros(
    HeldOut term, int32_t* columns, intp first, intp n, const Row* row, Evidence* evidence
) except -1 nogil:
    """Add the evidence of unstored cells. Columns that are always listed have none."""
    cdef double zeros[STRIP]
    cdef Entries cells = Entries(n, columns, &zeros[0])
    cdef intp k
    for k in range(n):
        zeros[k] = 0
    if term.listed_always is not None:
        for k in range(n):
            zeros[k] = NAN if term.listed_always[column_of(&cells, first, k)] else 0.0
    return term.add_cells(&cells, first, row.label, row.weight, evidence)


cdef struct Fractions:
    # Per cell: its level's count and the feature's total, each with smoothing and less the row.
    double top[STRIP]
    double bottom[STRIP]


cdef inline double doubt(double count, double weight, double alpha, double trusted) noexcept nogil:
    """1 if taking the weight out of the count loses digits, and else 0.

    A count that equals the weight is that row's alone, unless it could have absorbed others.
    """
    cdef double lost = 1.0 if lost_digits((count - weight) + alpha, count) else 0.0
    cdef double lost_if_equal = lost if count > trusted else 0.0
    return lost_if_equal if count == weight else lost


cdef inline void add_fractions(
    Fractions* cells, const Entries* strip, intp first, const int32_t* widths, Evidence* evidence
) noexcept nogil:
    """`widths` has each column's number of levels, or is NULL for two."""
    cdef double ratios[STRIP]
    cdef intp k, has_zeros = 0
    for k in range(strip.n):
        ratios[k] = cells.top[k] / cells.bottom[k]
        has_zeros |= cells.top[k] <= 0
    for k in range(strip.n if has_zeros else 0):
        if cells.bottom[k] <= 0:
            ratios[k] = 1.0 / (widths[column_of(strip, first, k)] if widths else 2)
        elif cells.top[k] <= 0:
            ratios[k] = 1.0 / cells.bottom[k]
            evidence.zeros += 1
    evidence.log += log_of_product(ratios, strip.n)


cdef inline double log_of_product(double* factors, intp n) noexcept nogil:
    """Multiplies halves together while that can't leave the range of doubles, to save on logs."""
    cdef intp k, half, extreme = 0
    for k in range(n):
        extreme |= (factors[k] < 1e-30) | (factors[k] > 1e30)
    for _ in range(0 if extreme or n < 32 else 3):
        half = n // 2
        n -= half
        for k in range(half):
            factors[k] *= factors[n + k]
    for k in range(n):
        factors[k] = log_positive(factors[k])
    return weighted_sum(factors, NULL, n)


cdef int require(bint shapes_agree) except -1:
    if not shapes_agree:
        raise ValueError("The tally, its parameters and the terms differ in shape.")
    return 0


cdef class HeldOutBits(HeldOut):
    """For the Bernoulli tally. `exact` says that all its counts are whole, so nothing rounds."""

    cdef const double[::1] totals, alpha_one, alpha_zero
    cdef const double[:, ::1] ones, marked
    cdef double threshold, trusted
    cdef bint exact

    def __init__(
        self, Term finite, Term zero_term, totals, ones, marked, alpha_one, alpha_zero,
        double trusted, bint exact,
    ):
        self.wrap(finite, zero_term)
        require(ones.shape == marked.shape == (self.n_classes, self.n_columns))
        require(len(totals) == self.n_classes and len(alpha_one) == len(alpha_zero) == self.n_columns)
        self.totals, self.ones, self.marked = totals, ones, marked
        self.alpha_one, self.alpha_zero = alpha_one, alpha_zero
        self.threshold = (<Binarizer?>self.decoder).threshold
        self.trusted, self.exact = trusted, exact

    cdef int add_cells(
        self, const Entries* cells, intp first, intp label, double weight, Evidence* evidence
    ) except -1 nogil:
        cdef double copies[4][STRIP]
        cdef double doubts[STRIP]
        cdef const double* x = cells.values
        cdef const double* ones = gathered(&self.ones[label, 0], cells, first, copies[0])
        cdef const double* marked = gathered(&self.marked[label, 0], cells, first, copies[1])
        cdef const double* alpha_one = gathered(&self.alpha_one[0], cells, first, copies[2])
        cdef const double* alpha_zero = gathered(&self.alpha_zero[0], cells, first, copies[3])
        cdef double total = self.totals[label], threshold = self.threshold, trusted = self.trusted
        cdef double one, zero, for_one, for_zero, top
        cdef intp k
        cdef Fractions fractions
        for k in range(cells.n):
            one, zero, for_one, for_zero = ones[k], total - marked[k], alpha_one[k], alpha_zero[k]
            top = ((one if x[k] > threshold else zero) - weight) + (for_one if x[k] > threshold else for_zero)
            one, zero = one + for_one, zero + for_zero
            fractions.top[k] = top if x[k] == x[k] else 1.0
            top += zero if x[k] > threshold else one
            fractions.bottom[k] = top if x[k] == x[k] else 1.0
        if not self.exact:
            for k in range(cells.n):
                one = doubt(ones[k], weight, alpha_one[k], trusted)
                zero = doubt(total - marked[k], weight, alpha_zero[k], trusted)
                # The zeros of sparse rows are a difference already, only as good as the total.
                zero = 1.0 if lost_digits(fractions.top[k], total) else zero
                top = one if x[k] > threshold else zero
                doubts[k] = top if x[k] == x[k] else 0.0
            evidence.fragile += weighted_sum(doubts, NULL, cells.n)
        add_fractions(&fractions, cells, first, NULL, evidence)
        return 0


cdef class HeldOutLevels(HeldOut):
    """For the categorical tally. `masses` is each column's sum of alpha.

    `slot_weights`, each slot's count over all classes, is given where levels are matched by value.
    """

    cdef Leveler leveler
    cdef const double[:, ::1] counts, totals
    cdef const double[::1] alpha, masses, slot_weights
    cdef double trusted

    def __init__(
        self, Term finite, Term zero_term, counts, totals, alpha, masses, slot_weights,
        double trusted,
    ):
        self.wrap(finite, zero_term)
        self.leveler = <Leveler?>self.decoder
        require(counts.shape == (self.n_classes, self.leveler.n_slots) and counts.size > 0)
        require(totals.shape == (self.n_classes, self.n_columns) and len(masses) == self.n_columns)
        require(len(alpha) == self.leveler.n_slots)
        require(slot_weights is None or len(slot_weights) == self.leveler.n_slots)
        self.counts, self.totals, self.alpha, self.masses = counts, totals, alpha, masses
        self.slot_weights, self.has_lone_cells = slot_weights, slot_weights is not None
        self.trusted = trusted

    cdef bint is_alone(self, intp column, double value, double weight) noexcept nogil:
        cdef intp first = self.leveler.offsets[column]
        if not 0 <= value < self.leveler.widths[column]:
            return False
        return self.slot_weights[first + <intp>value] == weight <= self.trusted

    cdef int add_cells(
        self, const Entries* cells, intp first, intp label, double weight, Evidence* evidence
    ) except -1 nogil:
        cdef int32_t slots[STRIP]
        self.leveler.entry_slots(cells, first, False, slots)
        cdef double copies[4][STRIP]
        cdef double doubts[STRIP]
        cdef Entries by_slot = Entries(cells.n, &slots[0], NULL)
        cdef const double* counts = gathered(&self.counts[label, 0], &by_slot, 0, copies[0])
        cdef const double* alpha = gathered(&self.alpha[0], &by_slot, 0, copies[1])
        cdef const double* totals = gathered(&self.totals[label, 0], cells, first, copies[2])
        cdef const double* masses = gathered(&self.masses[0], cells, first, copies[3])
        cdef double trusted = self.trusted, top, bottom, doubted
        cdef intp k
        cdef Fractions fractions
        for k in range(cells.n):
            top, bottom = (counts[k] - weight) + alpha[k], (totals[k] - weight) + masses[k]
            doubted = doubt(counts[k], weight, alpha[k], trusted)
            doubted += doubt(totals[k], weight, masses[k], trusted)
            # A missing cell is in a spare slot, where nothing is counted.
            fractions.top[k] = top if counts[k] > 0 else 1.0
            fractions.bottom[k] = bottom if counts[k] > 0 else 1.0
            doubts[k] = doubted if counts[k] > 0 else 0.0
        evidence.fragile += weighted_sum(doubts, NULL, cells.n)
        add_fractions(&fractions, cells, first, &self.leveler.widths[0], evidence)
        return 0


cdef class HeldOutSums(HeldOut):
    """For the multinomial tally or, with `complement`, the complements that all other classes use.

    `totals` has each class's counts plus alpha. With `log_sums`, each class's sum of
    log(count + alpha), complement weights are normalised.
    """

    cdef const double[:, ::1] counts
    cdef const double[::1] alpha, totals, log_sums
    cdef double trusted
    cdef bint complement

    def __init__(
        self, Term finite, Term zero_term, counts, alpha, totals, double trusted,
        bint complement=False, log_sums=None,
    ):
        self.wrap(finite, zero_term)
        require(counts.shape == (self.n_classes, self.n_columns) and len(alpha) == self.n_columns)
        require(len(totals) == self.n_classes and (log_sums is None or len(log_sums) == len(totals)))
        self.counts, self.alpha, self.totals, self.log_sums = counts, alpha, totals, log_sums
        self.trusted, self.complement = trusted, complement
        self.rescores_all = complement

    cdef int rescore(self, Row* row, Reader X, Workspace work) except -1 nogil:
        cdef double length = weighted_sum(row.entries.values, NULL, row.entries.n)
        cdef intp c
        if not self.complement:
            self.rescore_class(row, row.label, row.weight, length)
            return 0
        for c in range(self.n_classes):
            self.rescore_class(row, c, 0.0 if c == row.label else row.weight, length)
        return 0

    cdef void rescore_class(self, Row* row, intp label, double weight, double length) noexcept nogil:
        if row.scores[label] == -INFINITY or length == 0:
            return
        cdef const double* counts
        cdef const double* alpha
        cdef double copies[2][STRIP]
        cdef double tops[STRIP]
        cdef double terms[STRIP]
        cdef double trusted = self.trusted, score = 0, zeros = 0, change = 0, fragile = 0, taken
        cdef intp strip, k
        cdef Entries cells
        for strip in range((row.entries.n + STRIP - 1) // STRIP):
            cells = strip_of(&row.entries, strip * STRIP)
            counts = gathered(&self.counts[label, 0], &cells, strip * STRIP, copies[0])
            alpha = gathered(&self.alpha[0], &cells, strip * STRIP, copies[1])
            for k in range(cells.n):
                taken = weight * cells.values[k]
                terms[k] = doubt(counts[k], taken, alpha[k], trusted)
                tops[k] = (0.0 if counts[k] == taken else counts[k] - taken) + alpha[k]
            fragile += weighted_sum(terms, NULL, cells.n)
            for k in range(cells.n):
                terms[k] = log_or_zero(tops[k])
            score += weighted_sum(terms, cells.values, cells.n)
            if row.zeros:
                for k in range(cells.n):
                    terms[k] = 1.0 if tops[k] <= 0 else 0.0
                zeros += weighted_sum(terms, cells.values, cells.n)
            if self.log_sums is not None:
                for k in range(cells.n):
                    tops[k] /= counts[k] + alpha[k]
                change += log_of_product(tops, cells.n)

        cdef double total = self.totals[label] - weight * length
        if fragile or lost_digits(total, self.totals[label]):
            row.fragile = True
            return
        score -= length * log(total)
        if self.log_sums is not None:
            change += self.log_sums[label] - self.n_columns * log(total)
            score = score / change if self.n_columns > 1 else 0.0
        elif self.complement:
            score = -score
        row.scores[label] += score
        if row.zeros:
            row.zeros[label] += zeros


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
    cdef const double* stand_ins = gathered(&term.stand_ins[label, 0], cells, first, copies[NEXT_HIGH + 1])
    cdef const double* x = cells.values
    cdef double epsilon = term.epsilon, leaving = 0.0 if weight > 0 else NAN
    cdef double variances[STRIP]
    cdef double squares[STRIP]
    cdef double used[STRIP]
    cdef double doubts[STRIP]
    cdef double low, high, next_low, next_high, whole, left, before, after, distance, counts, doubted
    for k in range(n):
        low, high, next_low, next_high = planes[LOW][k], planes[HIGH][k], planes[NEXT_LOW][k], planes[NEXT_HIGH][k]
        # NaN is outside any range, and so is the zero of a sparse column in which the class has none.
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
