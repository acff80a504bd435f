"""Leave-one-out for the families whose counts are plain sums."""

from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t

from ..common.checks cimport require
from ..common.elementary cimport log_positive
from ..common.vector cimport intp, prefetch, weighted_sum
from ..common.workspace cimport Workspace
from ..likelihoods.formulas cimport denominator, is_zero_factor, numerator
from ..reading.blocks cimport Entries, Reader, column_of
from ..reading.decoding cimport Binarizer
from ..reading.leveler cimport Leveler
from ..scoring.terms cimport LikelihoodKernel
from .left_out cimport (
    STRIP, Evidence, LeftOut, Row, gathered, log_of_product, lost_digits, n_strips, strip_of,
)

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
    if has_zeros:
        for k in range(strip.n):
            ratios[k] = numerator(cells.top[k]) / denominator(
                cells.bottom[k], widths[column_of(strip, first, k)] if widths else 2
            )
            evidence.zeros += is_zero_factor(cells.top[k], cells.bottom[k])
    evidence.log += log_of_product(ratios, strip.n)


cdef class LeftOutBits(LeftOut):
    """A bit's share of its class, with the row's weight taken from its count and from the total.

    totals: (classes,). ones, marked: (classes, columns). alpha_one, alpha_zero: (columns,).
    `exact` says that all counts are whole, so nothing rounds.
    """

    cdef const double[::1] totals, alpha_one, alpha_zero
    cdef const double[:, ::1] ones, marked
    cdef double threshold, trusted
    cdef bint exact

    def __init__(
        self, LikelihoodKernel finite, LikelihoodKernel zero_kernel, totals, ones, marked,
        alpha_one, alpha_zero,
        double trusted, bint exact,
    ):
        self.wrap(finite, zero_kernel)
        require(ones.shape == marked.shape == (self.n_classes, self.n_columns))
        require(len(totals) == self.n_classes)
        require(len(alpha_one) == len(alpha_zero) == self.n_columns)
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
            top = (one if x[k] > threshold else zero) - weight
            top += for_one if x[k] > threshold else for_zero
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


cdef class LeftOutLevels(LeftOut):
    """(counts[c, slot] - w kept[slot] + alpha[slot]) / (totals[c, column] - w + masses[column])

    counts: (classes, slots). totals: (classes, columns). `masses` is each column's sum of alpha.
    `slot_weights`, each slot's count over all classes, is given where levels are matched by value.
    `kept`, the share of a count that smoothing left in its slot, is 1 if it is not given.
    """

    cdef Leveler leveler
    cdef const double[:, ::1] counts, totals
    cdef const double[::1] alpha, masses, slot_weights, kept
    cdef double trusted
    cdef bint is_smoothed

    def __init__(
        self, LikelihoodKernel finite, LikelihoodKernel zero_kernel, counts, totals, alpha,
        masses, slot_weights, kept,
        double trusted,
    ):
        self.wrap(finite, zero_kernel)
        self.leveler = <Leveler?>self.decoder
        require(counts.shape == (self.n_classes, self.leveler.n_slots) and counts.size > 0)
        require(totals.shape == (self.n_classes, self.n_columns) and len(masses) == self.n_columns)
        require(len(alpha) == self.leveler.n_slots)
        require(slot_weights is None or len(slot_weights) == self.leveler.n_slots)
        self.counts, self.totals, self.alpha, self.masses = counts, totals, alpha, masses
        self.slot_weights, self.has_lone_cells = slot_weights, slot_weights is not None
        require(kept is None or len(kept) == self.leveler.n_slots)
        self.kept, self.is_smoothed, self.trusted = kept, kept is not None, trusted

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
        cdef double taken[STRIP]
        for k in range(cells.n):
            taken[k] = weight * self.kept[slots[k]] if self.is_smoothed else weight
        for k in range(cells.n):
            top, bottom = (counts[k] - taken[k]) + alpha[k], (totals[k] - weight) + masses[k]
            doubted = doubt(counts[k], taken[k], alpha[k], trusted)
            doubted += doubt(totals[k], weight, masses[k], trusted)
            # A missing cell is in a spare slot, where nothing is counted.
            fractions.top[k] = top if counts[k] > 0 else 1.0
            fractions.bottom[k] = bottom if counts[k] > 0 else 1.0
            doubts[k] = doubted if counts[k] > 0 else 0.0
        evidence.fragile += weighted_sum(doubts, NULL, cells.n)
        # A level that seems to be the row's alone, but whose count could have absorbed others.
        if self.has_lone_cells and weight > trusted:
            for k in range(cells.n):
                evidence.fragile += self.slot_weights[slots[k]] == weight
        add_fractions(&fractions, cells, first, &self.leveler.widths[0], evidence)
        return 0


cdef class LeftOutSums(LeftOut):
    """The sum over j of x[j] log((counts[c, j] - w x[j] + alpha[j]) / (totals[c] - w sum(x)))

    counts: (classes, columns). totals: (classes,), with alpha. With `complement`, the counts are
    those of all other classes, and the sign turns. With `log_sums`, each class's sum of
    log(count + alpha), complement weights are normalised.
    """

    cdef const double[:, ::1] counts
    cdef const double[::1] alpha, totals, log_sums
    cdef double trusted
    cdef bint complement, has_one_alpha

    def __init__(
        self, LikelihoodKernel finite, LikelihoodKernel zero_kernel, counts, alpha, totals,
        double trusted,
        bint complement=False, log_sums=None,
    ):
        self.wrap(finite, zero_kernel)
        require(counts.shape == (self.n_classes, self.n_columns) and len(alpha) == self.n_columns)
        require(len(totals) == self.n_classes)
        require(log_sums is None or len(log_sums) == self.n_classes)
        self.counts, self.alpha, self.totals, self.log_sums = counts, alpha, totals, log_sums
        self.trusted, self.complement = trusted, complement
        self.rescores_all, self.has_one_alpha = complement, alpha.min() == alpha.max()

    cdef int rescore(self, Row* row, Reader X, Workspace work) except -1 nogil:
        cdef double length = weighted_sum(row.entries.values, NULL, row.entries.n)
        cdef intp c
        if not self.complement:
            self.rescore_class(row, row.label, row.weight, length)
            return 0
        for c in range(self.n_classes):
            self.rescore_class(row, c, 0.0 if c == row.label else row.weight, length)
        return 0

    cdef void rescore_class(
        self, Row* row, intp label, double weight, double length
    ) noexcept nogil:
        if row.scores[label] == -INFINITY or length == 0:
            return
        cdef const double* counts
        cdef const double* alpha
        cdef double copies[2][STRIP]
        cdef double tops[STRIP]
        cdef double addends[STRIP]
        cdef double trusted = self.trusted, score = 0, zeros = 0, change = 0, fragile = 0, taken
        cdef intp strip, k
        cdef Entries cells
        for strip in range(n_strips(row.entries.n)):
            cells = strip_of(&row.entries, strip * STRIP)
            counts = gathered(&self.counts[label, 0], &cells, strip * STRIP, copies[0])
            alpha = &self.alpha[0]
            if not self.has_one_alpha:
                alpha = gathered(alpha, &cells, strip * STRIP, copies[1])
            if self.complement and cells.columns and label + 1 < self.n_classes:
                # The next class wants the same scattered columns.
                for k in range(cells.n):
                    prefetch(&self.counts[label + 1, cells.columns[k]])
            for k in range(cells.n):
                taken = weight * cells.values[k]
                addends[k] = doubt(counts[k], taken, alpha[k], trusted)
                tops[k] = (0.0 if counts[k] == taken else counts[k] - taken) + alpha[k]
            fragile += weighted_sum(addends, NULL, cells.n)
            for k in range(cells.n):
                addends[k] = log_positive(numerator(tops[k]))
            score += weighted_sum(addends, cells.values, cells.n)
            if row.zeros:
                for k in range(cells.n):
                    addends[k] = 1.0 if is_zero_factor(tops[k], 1) else 0.0
                zeros += weighted_sum(addends, cells.values, cells.n)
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


cdef class LeftOutWords(LeftOut):
    """As `LeftOutSums`, but a word that only this row has leaves the vocabulary with it.

    That changes the total of every class. counts: (classes, words). A word with none is unknown.
    """

    cdef const double[:, ::1] counts
    cdef const double[::1] totals
    # For each word, the number of classes that have it.
    cdef const intp[::1] spread
    cdef double alpha, trusted
    cdef intp n_words

    def __init__(
        self, LikelihoodKernel finite, LikelihoodKernel zero_kernel, counts, double alpha,
        double trusted,
    ):
        self.wrap(finite, zero_kernel)
        require(counts.shape == (self.n_classes, self.n_columns))
        self.counts, self.totals, self.spread = counts, counts.sum(axis=1), (counts > 0).sum(axis=0)
        self.alpha, self.trusted, self.n_words = alpha, trusted, counts.any(axis=0).sum()

    cdef inline bint is_lone(self, const Row* row, intp word, double times) noexcept nogil:
        return self.spread[word] == 1 and self.counts[row.label, word] == row.weight * times

    cdef void drop_lone_words(
        self, Row* row, intp label, double length, double known, intp n_words
    ) noexcept nogil:
        """Mend another class's ordinary score: only `known` of the row's `length` words stay in the
        vocabulary, which shrinks to `n_words`."""
        cdef double total = self.totals[label] + self.alpha * self.n_words
        row.scores[label] += length * log(denominator(total, self.n_words))
        row.scores[label] -= (length - known) * log(numerator(self.alpha))
        if row.zeros and is_zero_factor(self.alpha, total):
            row.zeros[label] -= length - known
        total = self.totals[label] + self.alpha * n_words
        row.scores[label] -= known * log(denominator(total, max(n_words, 1)))

    cdef int rescore(self, Row* row, Reader X, Workspace work) except -1 nogil:
        cdef intp c, k, word, n_words = self.n_words
        cdef double times, top, total, length = 0, known = 0
        for k in range(row.entries.n):
            word, times = column_of(&row.entries, 0, k), row.entries.values[k]
            if times > 0:
                length += times
                if doubt(self.counts[row.label, word], row.weight * times, 0, self.trusted):
                    row.fragile = True
                if self.is_lone(row, word, times):
                    n_words -= 1
                else:
                    known += times
        if known < length:
            for c in range(self.n_classes):
                if c != row.label:
                    self.drop_lone_words(row, c, length, known, n_words)
        if known == 0:
            return 0
        c = row.label
        total = (self.totals[c] - row.weight * length) + self.alpha * n_words
        if row.fragile or lost_digits(total, self.totals[c]):
            row.fragile = True
            return 0
        for k in range(row.entries.n):
            word, times = column_of(&row.entries, 0, k), row.entries.values[k]
            if times > 0 and not self.is_lone(row, word, times):
                top = self.counts[c, word]
                top = (0.0 if top == row.weight * times else top - row.weight * times) + self.alpha
                row.scores[c] += times * log_positive(numerator(top))
                if row.zeros and is_zero_factor(top, total):
                    row.zeros[c] += times
        row.scores[c] -= known * log(denominator(total, n_words))
        return 0
