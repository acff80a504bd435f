"""Score texts from their tokens' counts. In a type of V tokens, for token t and class c of C:

    rate[t, c]    = V * count[t, c] / total[c]
    unevenness[t] = sqrt((C * sum(rate[t] ** 2) / sum(rate[t]) ** 2 - 1) / (C - 1))
    claim[t, c]   = count[t, c] / (sum(count[t]) + sum(total) / (4 * V))
    curves[t, c]  = log(1 + rate[t, c] / alpha) for each of the ALPHAS, and claim[t, c] ** 2
    score[text, c] = the sum over types, t, p, k of
        value[t] * weight[type, grade, p, k] * unevenness[t] ** p * curves[t, c][k]

Unevenness runs from 0, for a token that all classes use alike, to 1, for one that only one uses.
Short words, and tokens like them, are of a grade that has weights of its own, and so are opening
words. Rates favour small classes, whose every token is a large share of them, and claims do not.
A class that never had the token gets 0, so scores are as sparse as the counts.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.math cimport NAN, log
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ..common.checks cimport is_shaped, require
from ..common.vector cimport intp, prefetch, sole_reals
from .key_table cimport reserve
from .texts cimport Texts
from .token_counts cimport Chains, TokenCounts
from .token_rates cimport (
    N_ALPHAS, N_CURVES, N_GRADES, N_POWERS, grade_of, per_alpha, share_of, unclaimed, unevenness,
)
from .tokeniser cimport Bag, Tokeniser
from .vocabulary cimport N_TOKEN_TYPES

import numpy as np

cdef enum:
    # Tokens are fetched from memory in batches of this many.
    BATCH = 64
    # At most this many numbers of a listing are fetched. The processor sees to the rest.
    FETCHED = 32

ALPHAS = tuple([1 / per_alpha(a) for a in range(N_ALPHAS)])
WEIGHTS_SHAPE = (N_TOKEN_TYPES, N_GRADES, N_POWERS, N_CURVES)

cdef struct Token:
    # One entry per cell.
    int32_t* labels
    double* counts
    double* rates
    intp n
    double count_sum, rate_sum, square_sum


cdef inline double smoothed_log(double rate, intp a) noexcept nogil:
    return log(1 + rate * per_alpha(a))


@cython.final
cdef class Scratch:
    """One thread's room for a token."""

    cdef Token token
    cdef double* listing
    cdef intp room

    def __cinit__(self, intp n_classes):
        reserve(&self.listing, &self.room, 5 * n_classes + 2, sizeof(double))
        self.token.rates = self.listing + 2 * n_classes + 2
        self.token.counts = self.token.rates + n_classes
        self.token.labels = <int32_t*>(self.token.counts + n_classes)

    def __dealloc__(self):
        PyMem_RawFree(self.listing)


cdef inline void add_listing(
    const double* listing, double value, intp n_classes, sole_reals scores
) noexcept nogil:
    """A listing is a number n, n scores, and their classes as int32 unless n is all of them."""
    cdef intp k, n = <intp>listing[0]
    cdef int32_t label
    if n == n_classes:
        for k in range(n):
            scores[k] += value * listing[1 + k]
    else:
        for k in range(n):
            memcpy(&label, <const char*>(listing + 1 + n) + k * sizeof(label), sizeof(label))
            scores[label] += value * listing[1 + k]


@cython.final
cdef class TextScorer:
    """Scores straight from the counts, or to the same digits from a table, once that is filled.

    It is good only until the counts change, and refuses to read them once they have new tokens.
    """

    cdef TokenCounts counts
    cdef object wanted
    cdef double weights[N_TOKEN_TYPES][N_GRADES][N_POWERS][N_CURVES]
    cdef double unclaimed[N_TOKEN_TYPES]
    cdef intp n_classes, n_used
    cdef intp n_tokens[N_TOKEN_TYPES]
    # Each token's listing, or NULL for one that is not in the table.
    cdef const double** listings[N_TOKEN_TYPES]
    # The listings of all types, in one array so that it gets huge pages, and how much is in use.
    cdef double[::1] table
    cdef intp table_size

    def __cinit__(
        self, TokenCounts counts not None, wanted, const double[::1] weights not None,
        bint with_table=False,
    ):
        require(weights.shape[0] * sizeof(double) == sizeof(self.weights))
        memcpy(self.weights, &weights[0], sizeof(self.weights))
        self.counts, self.wanted, self.n_classes = counts, wanted, counts.n_classes
        cdef intp token_type, c, room, size
        cdef double total
        for c in range(self.n_classes):
            self.n_used += counts.sums[N_TOKEN_TYPES, c] > 0
        for token_type in range(N_TOKEN_TYPES):
            self.n_tokens[token_type], room = counts.chains[token_type].n_heads, 0
            total = 0
            for c in range(self.n_classes):
                total += counts.sums[token_type, c]
            self.unclaimed[token_type] = unclaimed(total, self.n_tokens[token_type])
            if with_table:
                size = self.n_tokens[token_type] + 1
                reserve(&self.listings[token_type], &room, size, sizeof(double*))
                memset(self.listings[token_type], 0, room * sizeof(double*))
        if with_table:
            # Pages that are never written take no memory.
            self.table = np.empty(sum(counts.vocabulary.sizes) + 3 * counts.n_cells + FETCHED)

    def __dealloc__(self):
        cdef intp token_type
        for token_type in range(N_TOKEN_TYPES):
            PyMem_RawFree(self.listings[token_type])

    cdef Scratch begin(self):
        cdef intp token_type
        for token_type in range(N_TOKEN_TYPES):
            if self.n_tokens[token_type] != self.counts.vocabulary.tables[token_type].n:
                raise ValueError("The counts have changed since this scorer was made.")
        return Scratch(self.n_classes)

    cdef void fetch(self, intp token_type, const int32_t* numbers, intp n) noexcept nogil:
        """Bring a batch of tokens into the cache, so that the misses overlap."""
        cdef const double** listings = self.listings[token_type]
        cdef const Chains* chains = &self.counts.chains[token_type]
        cdef int32_t cells[BATCH]
        cdef const double* listing
        cdef intp k, line, n_open = 0, n_lines = min((self.n_classes + 11) // 8, FETCHED // 8)
        for k in range(n):
            cells[n_open] = numbers[k]
            n_open += numbers[k] >= 0
        if listings:
            for k in range(n_open):
                prefetch(listings + cells[k])
            for k in range(n_open):
                listing = listings[cells[k]]
                if listing:
                    for line in range(n_lines):
                        prefetch(listing + 8 * line)
            return
        for k in range(n_open):
            cells[k] = chains.heads[cells[k]]
        # The lists are walked side by side, a cell of each at a time.
        while n_open:
            n, n_open = n_open, 0
            for k in range(n):
                if cells[k] >= 0:
                    prefetch(chains.cells + cells[k])
                    cells[n_open] = cells[k]
                    n_open += 1
            for k in range(n_open):
                cells[k] = chains.cells[cells[k]].next

    cdef inline void gather(self, intp token_type, intp number, Token* token) noexcept nogil:
        cdef const Chains* chains = &self.counts.chains[token_type]
        cdef int32_t label, cell = chains.heads[number]
        cdef double count, rate, count_sum = 0, rate_sum = 0, square_sum = 0
        cdef intp n = 0
        while cell >= 0:
            label, count = chains.cells[cell].label, chains.cells[cell].count
            rate = share_of(count, self.counts.sums[token_type, label]) * self.n_tokens[token_type]
            token.labels[n], token.counts[n], token.rates[n] = label, count, rate
            count_sum += count
            rate_sum, square_sum = rate_sum + rate, square_sum + rate * rate
            cell, n = chains.cells[cell].next, n + 1
        token.n, token.count_sum = n, count_sum
        token.rate_sum, token.square_sum = rate_sum, square_sum

    cdef intp write_listing(
        self, intp token_type, intp number, Token* token, double* listing
    ) noexcept nogil:
        """Returns its length, of at most classes + 2."""
        self.gather(token_type, number, token)
        cdef double score, uneven = unevenness(token.rate_sum, token.square_sum, self.n_used)
        cdef double claim, whole = token.count_sum + self.unclaimed[token_type]
        cdef double weights[N_CURVES]
        cdef intp a, k, n = token.n, grade = grade_of(self.counts.vocabulary, token_type, number)
        # Adding a few zeros in vectors is faster than adding the others one by one.
        cdef bint is_dense = 3 * n >= self.n_classes
        for a in range(N_CURVES):
            weights[a] = self.weights[token_type][grade][0][a]
            weights[a] += uneven * self.weights[token_type][grade][1][a]
        if is_dense:
            memset(listing + 1, 0, self.n_classes * sizeof(double))
        else:
            memcpy(listing + 1 + n, token.labels, n * sizeof(int32_t))
        for k in range(n):
            claim = share_of(token.counts[k], whole)
            score = weights[N_ALPHAS] * claim * claim
            for a in range(N_ALPHAS):
                if weights[a] != 0:
                    score += weights[a] * smoothed_log(token.rates[k], a)
            listing[1 + (token.labels[k] if is_dense else k)] = score
        listing[0] = self.n_classes if is_dense else n
        return 1 + (self.n_classes if is_dense else n + (n + 1) // 2)

    cdef inline void add_token(
        self, intp token_type, intp number, double value, Scratch scratch, double* scores
    ) noexcept nogil:
        cdef const double** listings = self.listings[token_type]
        cdef const double* listing = listings[number] if listings else NULL
        if not listing:
            self.write_listing(token_type, number, &scratch.token, scratch.listing)
            listing = scratch.listing
        add_listing(listing, value, self.n_classes, scores)

    def fill_table(self, intp token_type, intp start, intp stop):
        """Enter a range of tokens. Threads may do different ranges at once."""
        require(0 <= token_type < N_TOKEN_TYPES and 0 <= start < stop <= self.n_tokens[token_type])
        require(self.listings[token_type] != NULL)
        cdef Scratch scratch = self.begin()
        cdef intp[::1] places = np.empty(stop - start, np.intp)
        cdef double* draft = NULL
        cdef intp number, first, size = 0, room = 0
        try:
            with nogil:
                for number in range(start, stop):
                    reserve(&draft, &room, size + self.n_classes + 2, sizeof(double))
                    places[number - start] = size
                    size += self.write_listing(token_type, number, &scratch.token, draft + size)
            with cython.critical_section(self):
                first = self.table_size
                self.table_size += size
            require(first + size + FETCHED <= self.table.shape[0])
            with nogil:
                memcpy(&self.table[first], draft, size * sizeof(double))
                for number in range(start, stop):
                    self.listings[token_type][number] = &self.table[first + places[number - start]]
        finally:
            PyMem_RawFree(draft)

    def score(
        self, Texts texts not None, intp start, const double[:, ::1] priors not None,
        double[:, ::1] out not None,
    ):
        """Write the scores of the rows from `start` on into `out`, which is (rows, classes).

        `priors` is (2, classes): what to add for a text with no known token, and with one.
        """
        require(is_shaped(priors, 2, self.n_classes) and out.shape[1] == self.n_classes)
        cdef Scratch scratch = self.begin()
        cdef Tokeniser tokeniser = Tokeniser(self.wanted)
        cdef intp row, token_type, k, c, is_known
        cdef Bag bag
        with nogil:
            for row in range(out.shape[0]):
                tokeniser.read(texts, start + row)
                tokeniser.weigh()
                tokeniser.look_up(self.counts.vocabulary, False)
                memset(&out[row, 0], 0, self.n_classes * sizeof(double))
                is_known = 0
                for token_type in range(N_TOKEN_TYPES):
                    bag = tokeniser.bags[token_type]
                    for k in range(bag.n):
                        if k % BATCH == 0:
                            self.fetch(token_type, bag.numbers + k, min(<intp>BATCH, bag.n - k))
                        if bag.numbers[k] >= 0:
                            is_known = 1
                            self.add_token(
                                token_type, bag.numbers[k], bag.values[k], scratch, &out[row, 0]
                            )
                for c in range(self.n_classes):
                    out[row, c] += priors[is_known, c]

    def evidence(self, Texts texts not None, intp row, intp label, intp against):
        """By type, what each distinct token of a row adds to the odds of one class to another.

        The tokens are in the order of the text, and an unknown one has NaN.
        """
        require(0 <= label < self.n_classes and 0 <= against < self.n_classes)
        cdef Scratch scratch = self.begin()
        cdef Tokeniser tokeniser = Tokeniser(self.wanted)
        cdef double[::1] odds, scores = np.zeros(self.n_classes)
        cdef intp token_type, k
        cdef Bag bag
        tokeniser.read(texts, row)
        tokeniser.weigh()
        tokeniser.look_up(self.counts.vocabulary, False)
        found = []
        for token_type in range(N_TOKEN_TYPES):
            bag = tokeniser.bags[token_type]
            odds = np.full(bag.n, NAN)
            for k in range(bag.n):
                if bag.numbers[k] >= 0:
                    scores[label] = scores[against] = 0
                    self.add_token(token_type, bag.numbers[k], bag.values[k], scratch, &scores[0])
                    odds[k] = scores[label] - scores[against]
            found.append(odds.base)
        return found

    def cell_scores(
        self, intp token_type, const int32_t[::1] lengths not None,
        const int32_t[::1] labels not None,
    ):
        """What each token of a type adds to the score of each of its classes.

        lengths: (tokens,) and labels: (cells,) are as `TokenCounts.cells` gives them.
        """
        require(0 <= token_type < N_TOKEN_TYPES and lengths.shape[0] == self.n_tokens[token_type])
        cdef Scratch scratch = self.begin()
        cdef double[::1] scores = np.empty(self.n_classes), out = np.empty(labels.shape[0])
        cdef intp number, k, start = 0
        for number in range(lengths.shape[0]):
            require(0 <= lengths[number] <= labels.shape[0] - start)
            memset(&scores[0], 0, self.n_classes * sizeof(double))
            self.add_token(token_type, number, 1, scratch, &scores[0])
            for k in range(start, start + lengths[number]):
                require(0 <= labels[k] < self.n_classes)
                out[k] = scores[labels[k]]
            start += lengths[number]
        require(start == labels.shape[0])
        return out.base
