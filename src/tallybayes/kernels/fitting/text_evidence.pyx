"""Score texts as `token_scores` does, while other texts, a run's members, are out of the counts.

A class that loses a text has another total, so all its rates change, and no log can be kept from
one run to the next. So a run's cells are laid end to end, and their logs are taken in vectors.
Of the tokens that vanish from the vocabulary with the members, only the scored text's are noticed.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from ..common.checks cimport is_index, require
from ..common.vector cimport intp, prefetch
from ..text.key_table cimport LOOKAHEAD, reserve
from ..text.texts cimport Texts
from ..text.token_counts cimport Cell, Chains, TokenCounts
from ..text.token_rates cimport (
    N_ALPHAS, N_BASES, N_GRADES, N_POWERS, ROUNDING, grade_of, per_alpha, unevenness,
)
from ..text.tokeniser cimport Bag, Tokeniser
from ..text.vocabulary cimport N_TOKEN_TYPES

import numpy as np

cdef enum:
    # Cells are scored in batches of about this many, which stay in the fastest cache.
    BATCH = 256
    # A cell's logs, filled up to a whole vector.
    WIDTH = 4
    # The sums of one class.
    CLASS_WIDTH = N_GRADES * N_POWERS * WIDTH

cdef struct Entry:
    # A token of a text, numbered among those of the scored texts.
    double value
    intp token

cdef struct Count:
    double count
    # The class, and where in `partial` the sums of that class and the token's grade are.
    int32_t label, offset

cdef struct Bags:
    # Of one token type. Text k has the entries from bounds[k] to bounds[k + 1].
    Entry* entries
    intp* bounds
    # By text: what it added to its class's total.
    double* totals
    # By token: its number in the vocabulary, and where its cells start.
    int32_t* numbers
    intp* starts
    Count* cells
    intp n_tokens, entry_room, bound_room, total_room, number_room, start_room, cell_room

cdef struct Run:
    intp scored, n_members
    const intp* members
    const int32_t* labels
    const double* weights

cdef struct Place:
    # A class while a run's members are out: its total, and where in `taken` its losses are.
    # A class with nothing left has an infinite total, which gives shares of 0 without a branch.
    double total
    intp start

cdef struct Rated:
    # A cell of a scored token: its offset, and the token's place in the text.
    int32_t offset, entry

cdef struct Sums:
    # Over the classes of a scored token.
    double shares, squares


cdef inline float log_from_one(float x) noexcept nogil:
    """log(x) for finite x >= 1, as `log_positive` takes it, but twice as many to a vector."""
    cdef uint32_t bits, root_half = 0x3F3504F3, one = 0x3F800000, mantissa = 0x7FFFFF
    cdef float f, s, z, series, k
    memcpy(&bits, &x, 4)
    bits += one - root_half
    k = <float>(<int32_t>(bits >> 23) - 127)
    bits = (bits & mantissa) + root_half
    memcpy(&f, &bits, 4)
    s = (f - <float>1) / (f + <float>1)
    z = s * s
    series = <float>(2.0 / 3.0) + z * (<float>(2.0 / 5.0) + z * <float>(2.0 / 7.0))
    return k * <float>0.6931471805599453 + s * (<float>2 + z * series)


cdef int append_bag(Bags* bags, Bag bag, int32_t* tokens, intp k, bint is_scored) except -1 nogil:
    """As text k. `tokens` has, by the vocabulary's number, ours plus one, or else 0."""
    cdef intp i, n = bags.bounds[k]
    cdef int32_t number
    cdef double total = 0
    reserve(&bags.entries, &bags.entry_room, n + bag.n, sizeof(Entry))
    reserve(&bags.numbers, &bags.number_room, bags.n_tokens + bag.n, sizeof(int32_t))
    for i in range(bag.n):
        number = bag.numbers[i]
        if number < 0:
            continue
        if is_scored:
            bags.numbers[bags.n_tokens] = number
            bags.n_tokens += tokens[number] == 0
            tokens[number] = tokens[number] if tokens[number] else <int32_t>bags.n_tokens
        total += bag.values[i]
        # A token that no scored text has matters only to the total.
        bags.entries[n] = Entry(bag.values[i], tokens[number] - 1)
        n += tokens[number] > 0
    bags.bounds[k + 1], bags.totals[k] = n, total
    return 0


cdef int copy_cells(Bags* bags, TokenCounts counts, intp token_type) except -1 nogil:
    """Side by side, as they are read many times."""
    cdef const Chains* chains = &counts.chains[token_type]
    cdef intp token, grade, offset, n = 0
    cdef int32_t cell
    cdef const Cell* cells = chains.cells
    reserve(&bags.starts, &bags.start_room, bags.n_tokens + 1, sizeof(intp))
    for token in range(bags.n_tokens):
        if token + 2 * LOOKAHEAD < bags.n_tokens:
            prefetch(chains.heads + bags.numbers[token + 2 * LOOKAHEAD])
            prefetch(cells + max(chains.heads[bags.numbers[token + LOOKAHEAD]], 0))
        reserve(&bags.cells, &bags.cell_room, n + counts.n_classes, sizeof(Count))
        bags.starts[token], cell = n, chains.heads[bags.numbers[token]]
        grade = grade_of(counts.vocabulary, token_type, bags.numbers[token])
        while cell >= 0:
            offset = cells[cell].label * <intp>CLASS_WIDTH + grade * N_POWERS * WIDTH
            bags.cells[n] = Count(cells[cell].count, cells[cell].label, <int32_t>offset)
            cell, n = cells[cell].next, n + 1
    bags.starts[bags.n_tokens] = n
    return 0


cdef inline void add_logs(const float* logs, const float* factors, float* sums) noexcept nogil:
    """By way of a local array, so that the compiler need not fear that the others overlap."""
    cdef float added[N_POWERS * WIDTH]
    cdef intp power, a
    for power in range(N_POWERS):
        for a in range(WIDTH):
            added[power * WIDTH + a] = sums[power * WIDTH + a] + factors[power] * logs[a]
    memcpy(sums, added, sizeof(added))


@cython.final
cdef class TextEvidence:
    """For one thread. It reads some rows of `texts`, and can score the first `n_scored` of them.

    It is good only until the counts change.
    """

    cdef TokenCounts counts
    cdef Bags bags[N_TOKEN_TYPES]
    cdef intp n_classes, n_texts, n_scored
    # By token: what the members of one class have of it.
    cdef double* gone
    # For each class that loses a text, what it loses of each token of the scored one. The first
    # row has zeros, for all other classes.
    cdef double* taken
    cdef Place* places
    # By cell of the scored text, and by its token.
    cdef float* shares
    cdef Rated* rated
    cdef Sums* sums
    cdef float* factors
    # (classes, grades, powers, WIDTH): the sums of one batch.
    cdef float* partial
    cdef intp gone_room, taken_room, place_room, share_room, rated_room, sum_room, factor_room
    cdef intp partial_room

    def __cinit__(
        self, TokenCounts counts not None, wanted, Texts texts not None,
        const intp[::1] rows not None, intp n_scored,
    ):
        require(0 <= n_scored <= rows.shape[0] and counts.n_classes < INT32_MAX // CLASS_WIDTH)
        self.counts, self.n_classes = counts, counts.n_classes
        self.n_texts, self.n_scored = rows.shape[0], n_scored
        cdef Tokeniser tokeniser = Tokeniser(wanted)
        # Pages that are never touched take no memory.
        cdef int32_t[::1] tokens = np.zeros(sum(counts.vocabulary.sizes) + 1, np.int32)
        cdef intp k, token_type, first
        cdef Bags* bags
        with nogil:
            for token_type in range(N_TOKEN_TYPES):
                bags = &self.bags[token_type]
                reserve(&bags.bounds, &bags.bound_room, self.n_texts + 1, sizeof(intp))
                reserve(&bags.totals, &bags.total_room, self.n_texts, sizeof(double))
                bags.bounds[0] = 0
            for k in range(self.n_texts):
                tokeniser.read(texts, rows[k])
                tokeniser.weigh()
                tokeniser.look_up(counts.vocabulary, False)
                first = 0
                for token_type in range(N_TOKEN_TYPES):
                    bags = &self.bags[token_type]
                    append_bag(bags, tokeniser.bags[token_type], &tokens[first], k, k < n_scored)
                    first += counts.vocabulary.tables[token_type].n
            for token_type in range(N_TOKEN_TYPES):
                bags = &self.bags[token_type]
                copy_cells(bags, counts, token_type)
                reserve(&self.gone, &self.gone_room, bags.n_tokens + 1, sizeof(double))
            memset(self.gone, 0, self.gone_room * sizeof(double))
            reserve(&self.places, &self.place_room, self.n_classes, sizeof(Place))
            reserve(&self.partial, &self.partial_room, self.n_classes * CLASS_WIDTH, sizeof(float))

    def __dealloc__(self):
        cdef intp token_type
        for token_type in range(N_TOKEN_TYPES):
            PyMem_RawFree(self.bags[token_type].entries)
            PyMem_RawFree(self.bags[token_type].bounds)
            PyMem_RawFree(self.bags[token_type].totals)
            PyMem_RawFree(self.bags[token_type].numbers)
            PyMem_RawFree(self.bags[token_type].starts)
            PyMem_RawFree(self.bags[token_type].cells)
        PyMem_RawFree(self.gone)
        PyMem_RawFree(self.taken)
        PyMem_RawFree(self.places)
        PyMem_RawFree(self.shares)
        PyMem_RawFree(self.rated)
        PyMem_RawFree(self.sums)
        PyMem_RawFree(self.factors)
        PyMem_RawFree(self.partial)

    cdef intp count_classes_left(self, Run run) noexcept nogil:
        cdef const double* whole = &self.counts.sums[N_TOKEN_TYPES, 0]
        cdef intp c, k, n_left = 0
        for c in range(self.n_classes):
            self.places[c].total = whole[c]
        for k in range(run.n_members):
            self.places[run.labels[k]].total -= run.weights[k]
        for c in range(self.n_classes):
            n_left += self.places[c].total > ROUNDING * whole[c]
        return n_left

    cdef int take_members(self, intp token_type, Run run) except -1 nogil:
        """Fill `places` and `taken`."""
        cdef const Bags* bags = &self.bags[token_type]
        cdef const double* whole = &self.counts.sums[token_type, 0]
        cdef const Entry* entries = bags.entries
        cdef const Entry* own = entries + bags.bounds[run.scored]
        cdef double* gone = self.gone
        cdef intp n_own = bags.bounds[run.scored + 1] - bags.bounds[run.scored], start = 0
        cdef intp c, i, k, first, member
        cdef double weight, total
        cdef intp n_rows = min(run.n_members, self.n_classes) + 1
        reserve(&self.taken, &self.taken_room, n_rows * n_own, sizeof(double))
        memset(self.taken, 0, n_own * sizeof(double))
        for c in range(self.n_classes):
            self.places[c] = Place(whole[c] if whole[c] > 0 else INFINITY, 0)
        for first in range(run.n_members):
            c = run.labels[first]
            if self.places[c].start:
                continue
            # What other tokens hold is never read, so it need not be cleared.
            for i in range(n_own):
                gone[own[i].token] = 0
            total = whole[c]
            for k in range(first, run.n_members):
                if run.labels[k] == c:
                    member, weight = run.members[k], run.weights[k]
                    total -= weight * bags.totals[member]
                    for i in range(bags.bounds[member], bags.bounds[member + 1]):
                        gone[entries[i].token] += weight * entries[i].value
            start += n_own
            for i in range(n_own):
                self.taken[start + i] = gone[own[i].token]
            self.places[c] = Place(total if total > ROUNDING * whole[c] else INFINITY, start)
        return 0

    cdef intp write_shares(self, const Bags* bags, const Entry* own, intp n_own) except -1 nogil:
        """Fill `shares`, `rated` and `sums` from what is left. Returns the number of cells."""
        cdef intp i, k, n = 0
        cdef double left, share, shares, squares
        cdef const Place* places = self.places
        cdef const double* taken = self.taken
        cdef const Count* cells = bags.cells
        cdef Count cell
        for i in range(n_own):
            prefetch(bags.cells + bags.starts[own[i].token])
            n += bags.starts[own[i].token + 1] - bags.starts[own[i].token]
        reserve(&self.shares, &self.share_room, n, sizeof(float))
        reserve(&self.rated, &self.rated_room, n, sizeof(Rated))
        reserve(&self.sums, &self.sum_room, n_own, sizeof(Sums))
        cdef float* by_cell = self.shares
        cdef Rated* rated = self.rated
        n = 0
        for i in range(n_own):
            shares = squares = 0
            for k in range(bags.starts[own[i].token], bags.starts[own[i].token + 1]):
                cell = cells[k]
                left = cell.count - taken[places[cell.label].start + i]
                left = left if left > ROUNDING * cell.count else 0
                share = left / places[cell.label].total
                share = share if share < 1.0 else 1.0
                shares, squares = shares + share, squares + share * share
                by_cell[n], rated[n] = <float>share, Rated(cell.offset, <int32_t>i)
                n += 1
            self.sums[i] = Sums(shares, squares)
        return n

    cdef void add_cells(self, intp start, intp stop, intp n_tokens) noexcept nogil:
        """Add at most a batch of cells to `partial`."""
        cdef float logs[BATCH][WIDTH]
        cdef float planes[N_ALPHAS][BATCH]
        cdef const float* shares = self.shares + start
        cdef const Rated* rated = self.rated + start
        cdef const float* factors = self.factors
        cdef float* partial = self.partial
        cdef float scale
        cdef intp a, k
        for a in range(N_ALPHAS):
            scale = <float>(n_tokens * per_alpha(a))
            for k in range(stop - start):
                planes[a][k] = log_from_one(<float>1 + scale * shares[k])
        for k in range(stop - start):
            for a in range(WIDTH):
                logs[k][a] = planes[a][k] if a < N_ALPHAS else 0
        for k in range(stop - start):
            add_logs(logs[k], factors + N_POWERS * rated[k].entry, partial + rated[k].offset)

    cdef intp add_bases(self, intp token_type, Run run, intp n_used, double* bases) except -1 nogil:
        """Add to (bases, classes). Returns how many of the text's tokens are still known."""
        cdef const Bags* bags = &self.bags[token_type]
        cdef const Entry* own = bags.entries + bags.bounds[run.scored]
        cdef intp n_own = bags.bounds[run.scored + 1] - bags.bounds[run.scored]
        cdef intp i, c, factor, a, n_cells, n_tokens, start = 0, n_known = 0
        cdef intp n_classes = self.n_classes
        if not n_own:
            return 0
        self.take_members(token_type, run)
        n_cells = self.write_shares(bags, own, n_own)
        reserve(&self.factors, &self.factor_room, N_POWERS * n_own, sizeof(float))
        for i in range(n_own):
            n_known += self.sums[i].shares > 0
            self.factors[N_POWERS * i] = <float>own[i].value
            self.factors[N_POWERS * i + 1] = <float>(
                own[i].value * unevenness(self.sums[i].shares, self.sums[i].squares, n_used)
            )
        n_tokens = self.counts.chains[token_type].n_heads - (n_own - n_known)
        while start < n_cells:
            # Single precision is enough for the sum of about a batch of cells a class.
            memset(self.partial, 0, n_classes * CLASS_WIDTH * sizeof(float))
            for _ in range(n_classes):
                if start < n_cells:
                    self.add_cells(start, min(start + BATCH, n_cells), n_tokens)
                    start += BATCH
            for factor in range(N_GRADES * N_POWERS):
                for a in range(N_ALPHAS):
                    for c in range(n_classes):
                        bases[(factor * N_ALPHAS + a) * n_classes + c] += self.partial[
                            c * CLASS_WIDTH + factor * WIDTH + a
                        ]
        return n_known

    def write(
        self, const intp[::1] scored not None, const intp[::1] bounds not None,
        const intp[::1] members not None, const int32_t[::1] labels not None,
        const double[::1] weights not None, const double[:, ::1] mix not None,
        const intp[::1] places not None, float[:, :, ::1] out not None,
    ):
        """Fill out[component, places[run]] with log odds against the last class.

        The first five are as in `Runs`, with the texts numbered as they were read here. `mix` is
        (components, weights). Returns for each run whether any token of its text is still known.
        """
        cdef intp n_runs = scored.shape[0], n_classes = self.n_classes, k
        require(bounds.shape[0] == n_runs + 1 and places.shape[0] == n_runs)
        require(members.shape[0] == labels.shape[0] == weights.shape[0])
        require(mix.shape[1] == N_TOKEN_TYPES * N_BASES)
        require(out.shape[0] == mix.shape[0] and out.shape[2] == n_classes - 1 > 0)
        for k in range(n_runs):
            require(is_index(scored[k], self.n_scored) and is_index(places[k], out.shape[1]))
            require(0 <= bounds[k] <= bounds[k + 1] <= members.shape[0])
        for k in range(members.shape[0]):
            require(is_index(members[k], self.n_texts) and is_index(labels[k], n_classes))
        cdef double[:, ::1] bases = np.empty((N_TOKEN_TYPES * N_BASES, n_classes))
        cdef double[::1] scores = np.empty(n_classes)
        cdef uint8_t[::1] is_known = np.zeros(n_runs, np.uint8)
        cdef intp token_type, n_used, component
        cdef Run run = Run(0, 0, NULL, NULL, NULL)
        with nogil:
            for k in range(n_runs):
                run.scored, run.n_members = scored[k], bounds[k + 1] - bounds[k]
                if run.n_members:
                    run.members, run.labels = &members[bounds[k]], &labels[bounds[k]]
                    run.weights = &weights[bounds[k]]
                n_used = self.count_classes_left(run)
                memset(&bases[0, 0], 0, bases.shape[0] * n_classes * sizeof(double))
                for token_type in range(N_TOKEN_TYPES):
                    if self.add_bases(token_type, run, n_used, &bases[token_type * N_BASES, 0]):
                        is_known[k] = True
                for component in range(mix.shape[0]):
                    write_odds(
                        &mix[component, 0], &bases[0, 0], n_classes, &scores[0],
                        &out[component, places[k], 0],
                    )
        return is_known.base.view(bool)


cdef inline void write_odds(
    const double* weights, const double* bases, intp n_classes, double* scores, float* odds
) noexcept nogil:
    cdef intp base, c
    memset(scores, 0, n_classes * sizeof(double))
    for base in range(N_TOKEN_TYPES * N_BASES):
        if weights[base] != 0:
            for c in range(n_classes):
                scores[c] += weights[base] * bases[base * n_classes + c]
    for c in range(n_classes - 1):
        odds[c] = <float>(scores[c] - scores[n_classes - 1])
