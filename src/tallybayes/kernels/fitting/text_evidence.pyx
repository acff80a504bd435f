"""Score texts as `token_scores` does, while other texts, a run's members, are out of the counts.

A class that loses a text has another total, so all its rates change, and no log can be kept from
one run to the next. So a run's cells are laid end to end, and their logs are taken in vectors.
Of the tokens that vanish from the vocabulary with the members, only the scored text's are noticed.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.float cimport DBL_MIN
from libc.stdint cimport INT32_MAX, int32_t, uint8_t
from libc.string cimport memcpy, memset

from ..common.checks cimport is_index, require
from ..common.single cimport log_from_one
from ..common.vector cimport intp, prefetch
from ..text.key_table cimport LOOKAHEAD, reserve
from ..text.texts cimport Texts
from ..text.token_counts cimport Cell, Chains, TokenCounts
from ..text.token_rates cimport (
    N_ALPHAS, N_BASES, N_CURVES, N_POWERS, ROUNDING, grade_of, per_alpha, unclaimed, unevenness,
)
from ..text.tokeniser cimport Bag, Tokeniser
from ..text.vocabulary cimport N_TOKEN_TYPES

import numpy as np

cdef enum:
    # Cells are scored in batches of about this many, which stay in the fastest cache.
    BATCH = 256
    # The sums of one class and grade, which fill a vector.
    WIDTH = N_POWERS * N_CURVES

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
    intp n_tokens, n_grades
    intp entry_room, bound_room, total_room, number_room, start_room, cell_room

cdef struct Run:
    intp scored, n_members
    const intp* members
    const int32_t* labels
    const double* weights

cdef struct Place:
    # A class while a run's members are out: one over its total, or 0 if it has nothing left, and
    # where in `taken` its losses are.
    double per_total
    intp start

cdef struct Rated:
    # A cell of a scored token: its offset, and the token's place in the text.
    int32_t offset, entry

cdef struct Sums:
    # Of a scored token, over its classes: the shares of their totals, the squares of those, and
    # the shares of all counts.
    double shares, squares, of_all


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
        bags.n_grades = max(bags.n_grades, grade + 1)
        while cell >= 0:
            offset = cells[cell].label * <intp>N_BASES + grade * WIDTH
            bags.cells[n] = Count(cells[cell].count, cells[cell].label, <int32_t>offset)
            cell, n = cells[cell].next, n + 1
    bags.starts[bags.n_tokens] = n
    return 0


cdef inline void add_curves(const float* curves, const float* factors, float* sums) noexcept nogil:
    """By way of a local array, so that the compiler need not fear that the others overlap."""
    cdef float added[WIDTH]
    cdef intp power, k
    for power in range(N_POWERS):
        for k in range(N_CURVES):
            added[power * N_CURVES + k] = (
                sums[power * N_CURVES + k] + factors[power * N_CURVES + k] * curves[k]
            )
    memcpy(sums, added, sizeof(added))


cdef inline double reciprocal(double total) noexcept nogil:
    return 1 / total if total > DBL_MIN else 0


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
    # What is left of each class's texts, and one over what is left of all counts of a type.
    cdef double* totals
    cdef double per_all
    # By cell of the scored text, and by its token.
    cdef float* shares
    cdef float* of_all
    cdef Rated* rated
    cdef Sums* sums
    cdef float* factors
    # (classes, grades, powers, curves): the sums of one batch.
    cdef float* partial
    cdef intp gone_room, taken_room, place_room, share_room, rated_room, sum_room, factor_room
    cdef intp partial_room, total_room, of_all_room

    def __cinit__(
        self, TokenCounts counts not None, wanted, Texts texts not None,
        const intp[::1] rows not None, intp n_scored,
    ):
        require(0 <= n_scored <= rows.shape[0] and counts.n_classes < INT32_MAX // N_BASES)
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
            reserve(&self.partial, &self.partial_room, self.n_classes * N_BASES, sizeof(float))
            reserve(&self.totals, &self.total_room, self.n_classes, sizeof(double))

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
        PyMem_RawFree(self.totals)
        PyMem_RawFree(self.shares)
        PyMem_RawFree(self.of_all)
        PyMem_RawFree(self.rated)
        PyMem_RawFree(self.sums)
        PyMem_RawFree(self.factors)
        PyMem_RawFree(self.partial)

    cdef intp count_classes_left(self, Run run) noexcept nogil:
        cdef const double* whole = &self.counts.sums[N_TOKEN_TYPES, 0]
        cdef intp c, k, n_left = 0
        memcpy(self.totals, whole, self.n_classes * sizeof(double))
        for k in range(run.n_members):
            self.totals[run.labels[k]] -= run.weights[k]
        for c in range(self.n_classes):
            n_left += self.totals[c] > ROUNDING * whole[c]
        return n_left

    cdef int take_members(self, intp token_type, Run run) except -1 nogil:
        """Fill `places`, `taken` and `per_all`."""
        cdef const Bags* bags = &self.bags[token_type]
        cdef const double* whole = &self.counts.sums[token_type, 0]
        cdef const Entry* entries = bags.entries
        cdef const Entry* own = entries + bags.bounds[run.scored]
        cdef double* gone = self.gone
        cdef intp n_own = bags.bounds[run.scored + 1] - bags.bounds[run.scored], start = 0
        cdef intp c, i, k, first, member
        cdef double weight, total, all_left = 0
        cdef intp n_rows = min(run.n_members, self.n_classes) + 1
        reserve(&self.taken, &self.taken_room, n_rows * n_own, sizeof(double))
        memset(self.taken, 0, n_own * sizeof(double))
        for c in range(self.n_classes):
            self.places[c] = Place(reciprocal(whole[c]), 0)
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
            total = total if total > ROUNDING * whole[c] else 0
            self.places[c], all_left = Place(reciprocal(total), start), all_left + total
        for c in range(self.n_classes):
            all_left += 0 if self.places[c].start else whole[c]
        self.per_all = reciprocal(all_left)
        return 0

    cdef intp write_shares(self, const Bags* bags, const Entry* own, intp n_own) except -1 nogil:
        """Fill `shares`, `of_all`, `rated` and `sums` from what is left. Returns how many cells."""
        cdef intp i, k, n = 0
        cdef double left, share, shares, squares, lefts, per_all = self.per_all
        cdef const Place* places = self.places
        cdef const double* taken = self.taken
        cdef const Count* cells = bags.cells
        cdef Count cell
        for i in range(n_own):
            prefetch(bags.cells + bags.starts[own[i].token])
            n += bags.starts[own[i].token + 1] - bags.starts[own[i].token]
        reserve(&self.shares, &self.share_room, n, sizeof(float))
        reserve(&self.of_all, &self.of_all_room, n, sizeof(float))
        reserve(&self.rated, &self.rated_room, n, sizeof(Rated))
        reserve(&self.sums, &self.sum_room, n_own, sizeof(Sums))
        cdef float* by_cell = self.shares
        cdef float* of_all = self.of_all
        cdef Rated* rated = self.rated
        n = 0
        for i in range(n_own):
            shares = squares = lefts = 0
            for k in range(bags.starts[own[i].token], bags.starts[own[i].token + 1]):
                cell = cells[k]
                left = cell.count - taken[places[cell.label].start + i]
                left = left if left > ROUNDING * cell.count else 0
                share, left = left * places[cell.label].per_total, left * per_all
                share, left = share if share < 1.0 else 1.0, left if left < 1.0 else 1.0
                shares, squares, lefts = shares + share, squares + share * share, lefts + left
                by_cell[n], of_all[n] = <float>share, <float>left
                rated[n] = Rated(cell.offset, <int32_t>i)
                n += 1
            self.sums[i] = Sums(shares, squares, lefts)
        return n

    cdef int write_factors(
        self, const Entry* own, intp n_own, intp n_used, intp n_tokens
    ) except -1 nogil:
        """What multiplies a token's curves. The last also turns a share of all into a claim."""
        cdef intp i, power, k
        cdef double factor, whole, uneven, spare = unclaimed(1, n_tokens)
        cdef float* factors
        reserve(&self.factors, &self.factor_room, WIDTH * n_own, sizeof(float))
        for i in range(n_own):
            uneven = unevenness(self.sums[i].shares, self.sums[i].squares, n_used)
            factor, whole = own[i].value, 1 / (self.sums[i].of_all + spare)
            for power in range(N_POWERS):
                factors = self.factors + WIDTH * i + N_CURVES * power
                for k in range(N_ALPHAS):
                    factors[k] = <float>factor
                factors[N_ALPHAS] = <float>(factor * whole * whole)
                factor *= uneven
        return 0

    cdef void add_cells(self, intp start, intp stop, intp n_tokens) noexcept nogil:
        """Add at most a batch of cells to `partial`."""
        cdef float curves[BATCH][N_CURVES]
        cdef float logs[N_ALPHAS][BATCH]
        cdef const float* shares = self.shares + start
        cdef const float* of_all = self.of_all + start
        cdef const Rated* rated = self.rated + start
        cdef const float* factors = self.factors
        cdef float* partial = self.partial
        cdef float scale
        cdef intp a, k
        for a in range(N_ALPHAS):
            scale = <float>(n_tokens * per_alpha(a))
            for k in range(stop - start):
                logs[a][k] = log_from_one(<float>1 + scale * shares[k])
        for k in range(stop - start):
            for a in range(N_ALPHAS):
                curves[k][a] = logs[a][k]
            curves[k][N_ALPHAS] = of_all[k] * of_all[k]
        for k in range(stop - start):
            add_curves(curves[k], factors + WIDTH * rated[k].entry, partial + rated[k].offset)

    cdef intp add_bases(self, intp token_type, Run run, intp n_used, float* bases) except -1 nogil:
        """Add to (bases, classes). Returns how many of the text's tokens are still known."""
        cdef const Bags* bags = &self.bags[token_type]
        cdef const Entry* own = bags.entries + bags.bounds[run.scored]
        cdef intp n_own = bags.bounds[run.scored + 1] - bags.bounds[run.scored]
        cdef intp i, c, base, n_cells, n_tokens, start = 0, n_known = 0
        cdef intp n_classes = self.n_classes, n_bases = WIDTH * bags.n_grades
        cdef float* partial = self.partial
        if not n_own:
            return 0
        self.take_members(token_type, run)
        n_cells = self.write_shares(bags, own, n_own)
        for i in range(n_own):
            n_known += self.sums[i].shares > 0
        n_tokens = self.counts.chains[token_type].n_heads - (n_own - n_known)
        self.write_factors(own, n_own, n_used, n_tokens)
        while start < n_cells:
            # Single precision is enough for the sum of about a batch of cells a class.
            memset(partial, 0, n_classes * N_BASES * sizeof(float))
            for _ in range(n_classes):
                if start < n_cells:
                    self.add_cells(start, min(start + BATCH, n_cells), n_tokens)
                    start += BATCH
            for base in range(n_bases):
                for c in range(n_classes):
                    bases[base * n_classes + c] += partial[c * N_BASES + base]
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
        cdef float[:, ::1] bases = np.empty((N_TOKEN_TYPES * N_BASES, n_classes), np.float32)
        cdef float[::1] scores = np.empty(n_classes, np.float32)
        cdef uint8_t[::1] is_known = np.zeros(n_runs, np.uint8)
        # Each component has few bases: those that are listed for it, up to a -1.
        cdef intp[:, ::1] listed = np.full((mix.shape[0], mix.shape[1] + 1), -1, np.intp)
        cdef intp token_type, n_used, component, base
        for component in range(mix.shape[0]):
            k = 0
            for base in range(mix.shape[1]):
                if mix[component, base] != 0:
                    listed[component, k], k = base, k + 1
        cdef Run run = Run(0, 0, NULL, NULL, NULL)
        with nogil:
            for k in range(n_runs):
                run.scored, run.n_members = scored[k], bounds[k + 1] - bounds[k]
                if run.n_members:
                    run.members, run.labels = &members[bounds[k]], &labels[bounds[k]]
                    run.weights = &weights[bounds[k]]
                for component in range(mix.shape[0]):
                    prefetch(&out[component, places[k], 0])
                n_used = self.count_classes_left(run)
                memset(&bases[0, 0], 0, bases.shape[0] * n_classes * sizeof(float))
                for token_type in range(N_TOKEN_TYPES):
                    if self.add_bases(token_type, run, n_used, &bases[token_type * N_BASES, 0]):
                        is_known[k] = True
                for component in range(mix.shape[0]):
                    write_odds(
                        &mix[component, 0], &listed[component, 0], &bases[0, 0], n_classes,
                        &scores[0], &out[component, places[k], 0],
                    )
        return is_known.base.view(bool)


cdef inline void write_odds(
    const double* weights, const intp* listed, const float* bases, intp n_classes, float* scores,
    float* odds,
) noexcept nogil:
    cdef const float* own
    cdef float weight, last
    cdef intp c
    memset(scores, 0, n_classes * sizeof(float))
    while listed[0] >= 0:
        weight, own = <float>weights[listed[0]], bases + listed[0] * n_classes
        for c in range(n_classes):
            scores[c] += weight * own[c]
        listed += 1
    last = scores[n_classes - 1]
    for c in range(n_classes - 1):
        odds[c] = scores[c] - last
