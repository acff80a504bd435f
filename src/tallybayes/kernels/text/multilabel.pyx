"""Count and score texts that have any number of labels. The last class counts every text.

For a token and a label, in units of the mean value of one occurrence:

    seen     = the token's count in all texts
    observed = its count in those with the label
    expected = seen * the label's share of all tokens of that type
    odds[a]  = log((observed + a) / (expected + a) * (seen - expected + a) / (seen - observed + a))
    share[a] = (observed - expected) / (seen + a)

for each pseudo-count a. Both are 0 unless more was observed than expected. For each token type
and a, a text has three bases: the sums of value * odds and of value * odds**2, and the top share.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.math cimport NAN
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from ..common.checks cimport is_index, require
from ..common.single cimport log_from_one
from ..common.vector cimport intp, prefetch
from .key_table cimport LOOKAHEAD, MAX_ENTRIES, reserve
from .texts cimport Texts
from .token_counts cimport Chains, TokenCounts, add_count, extend
from .token_rates cimport ROUNDING
from .tokeniser cimport Bag, Tokeniser
from .vocabulary cimport N_TOKEN_TYPES, Vocabulary

import numpy as np

cdef enum:
    # As many pseudo-counts as fill the narrowest vector.
    WIDTH = 4
    # So much of a token's cells is fetched ahead. The processor sees to the rest.
    FETCHED_LINES = 6
    CELLS_PER_LINE = 4

cdef enum:
    ODDS, SQUARES, TOP_SHARE, N_FORMS

cdef enum:
    # Of one token type.
    N_BASES = N_FORMS * WIDTH

cdef extern from *:
    # A token that was seen more often is scaled down to this, so that products fit a float.
    const double MOST_SEEN "1e15"

PSEUDO_COUNTS = (0.1, 1.0, 10.0, 100.0)
BASES_SHAPE = (N_TOKEN_TYPES, N_FORMS, WIDTH)
cdef float pseudo_counts[WIDTH]
pseudo_counts = PSEUDO_COUNTS

cdef struct Entry:
    # A token of a text. Its number is -1 if the vocabulary lacks it.
    double value
    int32_t number

cdef struct Count:
    double count
    intp label

cdef struct Surplus:
    # Of a token in a label that has more of it than expected. The last is `seen - observed`.
    int32_t label
    float expected, excess, elsewhere

cdef struct Listed:
    # The same under some weights. `score` is what a value of 1 adds.
    int32_t label
    float score, excess

cdef struct Listing:
    # A token's place among the listed cells.
    intp start
    int32_t n
    float seen

cdef struct Members:
    intp n
    const intp* texts
    const int32_t* codes
    const double* weights

cdef struct Hit:
    # What one member of a run has of a token of the scored text, and that token's next hit.
    double count
    int32_t code, next


cdef inline void write_odds(const Surplus* cells, intp n, float* odds) noexcept nogil:
    """(cells, WIDTH). In two plain loops, each of which becomes one of vectors."""
    cdef float pseudo[WIDTH]
    cdef float expected, observed, elsewhere, absent
    cdef intp k, a
    memcpy(pseudo, pseudo_counts, sizeof(pseudo))
    for k in range(n):
        expected, elsewhere = cells[k].expected, cells[k].elsewhere
        observed, absent = expected + cells[k].excess, elsewhere + cells[k].excess
        for a in range(WIDTH):
            odds[k * WIDTH + a] = (
                (observed + pseudo[a]) * (absent + pseudo[a])
                / ((expected + pseudo[a]) * (elsewhere + pseudo[a]))
            )
    for k in range(n * WIDTH):
        odds[k] = log_from_one(odds[k])


cdef inline void write_divisors(float seen, float* per_seen) noexcept nogil:
    cdef intp a
    for a in range(WIDTH):
        per_seen[a] = <float>1 / (seen + pseudo_counts[a])


cdef inline void raise_shares(float excess, const float* per_seen, float* tops) noexcept nogil:
    """By way of a local array, so that the compiler need not fear that the others overlap."""
    cdef float raised[WIDTH]
    cdef float share
    cdef intp a
    for a in range(WIDTH):
        share = excess * per_seen[a]
        raised[a] = share if share > tops[a] else tops[a]
    memcpy(tops, raised, sizeof(raised))


cdef inline void add_odds(const float* odds, float value, float* bases) noexcept nogil:
    cdef float sums[2 * WIDTH]
    cdef intp a
    for a in range(WIDTH):
        sums[ODDS * WIDTH + a] = bases[ODDS * WIDTH + a] + value * odds[a]
    for a in range(WIDTH):
        sums[SQUARES * WIDTH + a] = bases[SQUARES * WIDTH + a] + value * odds[a] * odds[a]
    memcpy(bases, sums, sizeof(sums))


cdef int require_lists(const intp[::1] bounds, const int32_t[::1] items, intp limit) except -1:
    """List k has the items from bounds[k] to bounds[k + 1], each under the limit."""
    cdef intp k
    require(bounds.shape[0] > 0)
    for k in range(bounds.shape[0] - 1):
        require(0 <= bounds[k] <= bounds[k + 1] <= items.shape[0])
    for k in range(items.shape[0]):
        require(is_index(items[k], limit))
    return 0


@cython.final
cdef class Bags:
    """The weighed tokens of some texts, each of which is cut up once."""

    cdef Entry* entries
    # Those of text k and some token type start at bounds[k * N_TOKEN_TYPES + type].
    cdef intp[::1] bounds
    # (texts, token types): the sum of the known tokens' values.
    cdef double[:, ::1] totals
    cdef intp n_texts, room

    def __dealloc__(self):
        PyMem_RawFree(self.entries)

    cdef inline intp start(self, intp text, intp token_type) noexcept nogil:
        return self.bounds[text * N_TOKEN_TYPES + token_type]


cdef Bags read_bags(wanted, Texts texts, const intp[::1] rows, Vocabulary vocabulary, bint grow):
    cdef Bags self = Bags()
    cdef Tokeniser tokeniser = Tokeniser(wanted)
    cdef intp text, token_type, k, n = 0
    cdef double total
    cdef Bag bag
    self.n_texts = rows.shape[0]
    self.bounds = np.zeros(self.n_texts * N_TOKEN_TYPES + 1, np.intp)
    self.totals = np.empty((self.n_texts, N_TOKEN_TYPES))
    with nogil:
        for text in range(self.n_texts):
            tokeniser.read(texts, rows[text])
            tokeniser.weigh()
            tokeniser.look_up(vocabulary, grow)
            for token_type in range(N_TOKEN_TYPES):
                bag, total = tokeniser.bags[token_type], 0
                reserve(&self.entries, &self.room, n + bag.n, sizeof(Entry))
                for k in range(bag.n):
                    self.entries[n + k] = Entry(bag.values[k], bag.numbers[k])
                    total += bag.values[k] if bag.numbers[k] >= 0 else 0
                n += bag.n
                self.bounds[text * N_TOKEN_TYPES + token_type + 1] = n
                self.totals[text, token_type] = total
    return self


def count_texts(
    wanted, Texts texts not None, const intp[::1] rows not None, const double[::1] weights not None,
    const intp[::1] bounds not None, const int32_t[::1] members not None,
):
    """The counts of some rows, which have these weights.

    Class c has the members from bounds[c] to bounds[c + 1], which are places in `rows`. Class by
    class, a token's cell is always the first of its list.
    """
    require(weights.shape[0] == rows.shape[0])
    require_lists(bounds, members, rows.shape[0])
    cdef TokenCounts counts = TokenCounts(bounds.shape[0] - 1)
    cdef Bags bags = read_bags(wanted, texts, rows, counts.vocabulary, True)
    cdef intp token_type, member, text, first, stop, k
    cdef int32_t label
    cdef double weight
    cdef Chains* chains
    with nogil:
        for token_type in range(N_TOKEN_TYPES):
            chains = &counts.chains[token_type]
            extend(chains, counts.vocabulary.tables[token_type].n, 0)
            for label in range(<int32_t>counts.n_classes):
                for member in range(bounds[label], bounds[label + 1]):
                    text = members[member]
                    first, stop = bags.start(text, token_type), bags.start(text, token_type + 1)
                    weight = weights[text]
                    extend(chains, chains.n_heads, stop - first)
                    for k in range(first, stop):
                        add_count(
                            chains, chains.heads + bags.entries[k].number, label,
                            weight * bags.entries[k].value,
                        )
                    counts.sums[token_type, label] += weight * bags.totals[text, token_type]
                    if token_type == 0:
                        counts.sums[N_TOKEN_TYPES, label] += weight
    return counts


@cython.final
cdef class Rater:
    """One thread's way from a token's counts to its surpluses, for one token type at a time."""

    cdef TokenCounts counts
    cdef intp n_labels, token_type
    cdef double row_weight, unit
    # By class: its share of all tokens, and what has left it of the token at hand.
    cdef double* shares
    cdef double* gone
    # That token's cells, and what follows from them.
    cdef Count* cells
    cdef Surplus* surpluses
    cdef float* odds
    cdef float seen
    cdef object owner

    def __cinit__(self, TokenCounts counts not None, double row_weight):
        self.counts, self.n_labels, self.row_weight = counts, counts.n_classes - 1, row_weight
        cdef intp n = counts.n_classes
        cdef uint8_t[::1] memory = np.zeros(
            n * (2 * sizeof(double) + sizeof(Count) + sizeof(Surplus) + WIDTH * sizeof(float)),
            np.uint8,
        )
        self.owner, self.shares = memory, <double*>&memory[0]
        self.gone = self.shares + n
        self.cells = <Count*>(self.gone + n)
        self.surpluses = <Surplus*>(self.cells + n)
        self.odds = <float*>(self.surpluses + n)

    cdef void begin(self, intp token_type) noexcept nogil:
        """Here `gone` has what has left each class's total. It is 0 afterwards."""
        cdef const double* totals = &self.counts.sums[token_type, 0]
        cdef intp c, last = self.n_labels
        cdef double n_texts = self.counts.sums[N_TOKEN_TYPES, last]
        cdef double left = totals[last] - self.gone[last]
        self.token_type = token_type
        # The squares of a text's values sum to 1, which gives the size of one of them.
        self.unit = self.row_weight * (n_texts / totals[last] if n_texts < totals[last] else 1)
        for c in range(last + 1):
            self.shares[c] = min(max(totals[c] - self.gone[c], 0) / left, 1) if left > 0 else 1
            self.gone[c] = 0

    cdef inline intp gather(self, intp number, Count* cells) noexcept nogil:
        cdef const Chains* chains = &self.counts.chains[self.token_type]
        cdef intp n = 0, cell = chains.heads[number]
        while cell >= 0:
            cells[n] = Count(chains.cells[cell].count, chains.cells[cell].label)
            cell, n = chains.cells[cell].next, n + 1
        return n

    cdef inline intp rate(self, const Count* cells, intp n_cells) noexcept nogil:
        """Fill in `seen`, which is 0 if the token is gone, and return the number of surpluses."""
        self.seen = 0
        if not n_cells or cells[0].label != self.n_labels:
            return 0
        cdef double seen = cells[0].count - self.gone[self.n_labels]
        if not seen > ROUNDING * cells[0].count:
            return 0
        cdef double scale = min(1 / self.unit, MOST_SEEN / seen), observed, expected
        cdef const double* gone = self.gone
        cdef const double* shares = self.shares
        cdef Surplus* surpluses = self.surpluses
        cdef intp k, label, n = 0
        # However light, a token that was seen is known.
        self.seen = <float>max(seen * scale, 1e-30)
        for k in range(1, n_cells):
            label = cells[k].label
            observed, expected = min(cells[k].count - gone[label], seen), seen * shares[label]
            surpluses[n] = Surplus(
                <int32_t>label, <float>(expected * scale), <float>((observed - expected) * scale),
                <float>((seen - observed) * scale),
            )
            n += observed - expected > ROUNDING * cells[k].count
        write_odds(surpluses, n, self.odds)
        return n

    cdef inline intp rate_token(self, intp number) noexcept nogil:
        return self.rate(self.cells, self.gather(number, self.cells))


@cython.final
cdef class LabelScorer:
    """Scores straight from the counts, or to the same digits from a table of all surpluses.

    It is good only until the counts change, and refuses to read them once they have new tokens.
    """

    cdef TokenCounts counts
    cdef object wanted, sizes
    cdef double row_weight
    cdef double weights[N_TOKEN_TYPES][N_FORMS][WIDTH]
    # By token, or NULL without a table.
    cdef Listing* listings[N_TOKEN_TYPES]
    cdef Listed* table

    def __cinit__(
        self, TokenCounts counts not None, wanted, double row_weight,
        const double[::1] weights not None, bint with_table=False,
    ):
        require(weights.shape[0] * sizeof(double) == sizeof(self.weights))
        memcpy(self.weights, &weights[0], sizeof(self.weights))
        self.counts, self.wanted, self.row_weight = counts, wanted, row_weight
        self.sizes = counts.vocabulary.sizes
        if with_table:
            self.fill_table(self.new_rater())

    def __dealloc__(self):
        cdef intp token_type
        for token_type in range(N_TOKEN_TYPES):
            PyMem_RawFree(self.listings[token_type])
        PyMem_RawFree(self.table)

    cdef Rater new_rater(self):
        if self.sizes != self.counts.vocabulary.sizes:
            raise ValueError("The counts have changed since this scorer was made.")
        return Rater(self.counts, self.row_weight)

    cdef inline float score_of(self, Rater rater, intp k) noexcept nogil:
        cdef const double* of_odds = self.weights[rater.token_type][<intp>ODDS]
        cdef const double* of_squares = self.weights[rater.token_type][<intp>SQUARES]
        cdef const float* odds = rater.odds + k * WIDTH
        cdef double score = 0
        cdef intp a
        for a in range(WIDTH):
            score += odds[a] * (of_odds[a] + odds[a] * of_squares[a])
        return <float>score

    cdef inline Listing list_token(self, Rater rater, intp number, Listed* out) noexcept nogil:
        cdef intp k, n = rater.rate_token(number)
        cdef Surplus cell
        for k in range(n):
            cell = rater.surpluses[k]
            out[k] = Listed(cell.label, self.score_of(rater, k), cell.excess)
        return Listing(0, <int32_t>n, rater.seen)

    cdef int fill_table(self, Rater rater) except -1:
        cdef intp token_type, number, n_tokens, room, size = 0, table_room = 0
        cdef Listing* listings
        cdef const Chains* chains
        with nogil:
            for token_type in range(N_TOKEN_TYPES):
                n_tokens, room = self.counts.chains[token_type].n_heads, 0
                reserve(&self.listings[token_type], &room, n_tokens + 1, sizeof(Listing))
                listings = self.listings[token_type]
                rater.begin(token_type)
                chains = &self.counts.chains[token_type]
                for number in range(n_tokens):
                    if number + LOOKAHEAD < n_tokens:
                        prefetch(chains.cells + max(chains.heads[number + LOOKAHEAD], 0))
                    reserve(&self.table, &table_room, size + rater.n_labels + 1, sizeof(Listed))
                    listings[number] = self.list_token(rater, number, self.table + size)
                    listings[number].start = size
                    size += listings[number].n
        return 0

    cdef bint add_bag(
        self, intp token_type, Bag bag, Rater rater, Listed* scratch, float* tops, double* scores
    ) noexcept nogil:
        """Returns whether any token is known. `tops` is (labels, WIDTH), and 0 before and after."""
        cdef const Listing* listings = self.listings[token_type]
        cdef const double* of_shares = self.weights[token_type][<intp>TOP_SHARE]
        cdef const Listed* cells = scratch
        cdef Listing listing
        cdef float per_seen[WIDTH]
        cdef intp i, k, a
        cdef bint is_known = False
        if not listings:
            rater.begin(token_type)
        for i in range(bag.n):
            if listings and i + LOOKAHEAD < bag.n:
                prefetch(listings + max(bag.numbers[i + LOOKAHEAD], 0))
            if bag.numbers[i] < 0:
                continue
            if listings:
                listing = listings[bag.numbers[i]]
                cells = self.table + listing.start
            else:
                listing = self.list_token(rater, bag.numbers[i], scratch)
            is_known |= listing.seen > 0
            write_divisors(listing.seen, per_seen)
            for k in range(listing.n):
                scores[cells[k].label] += bag.values[i] * cells[k].score
                raise_shares(cells[k].excess, per_seen, tops + <intp>WIDTH * cells[k].label)
        for k in range(rater.n_labels):
            for a in range(WIDTH):
                scores[k] += of_shares[a] * tops[k * WIDTH + a]
        memset(tops, 0, rater.n_labels * WIDTH * sizeof(float))
        return is_known

    def score(self, Texts texts not None):
        """(texts, labels): the weighted sums of the bases. And by text, its number of distinct
        tokens, which is 0 if none of them is known."""
        cdef Rater rater = self.new_rater()
        cdef Tokeniser tokeniser = Tokeniser(self.wanted)
        cdef intp row, token_type, n_labels = rater.n_labels
        cdef double[::1] scores = np.zeros(texts.n_rows * n_labels + 1)
        cdef intp[::1] lengths = np.zeros(texts.n_rows, np.intp)
        cdef float[::1] tops = np.zeros(n_labels * WIDTH + 1, np.float32)
        cdef uint8_t[::1] scratch = np.empty((n_labels + 1) * sizeof(Listed), np.uint8)
        cdef bint is_known
        with nogil:
            for row in range(texts.n_rows):
                tokeniser.read(texts, row)
                tokeniser.weigh()
                tokeniser.look_up(self.counts.vocabulary, False)
                is_known = False
                for token_type in range(N_TOKEN_TYPES):
                    lengths[row] += tokeniser.bags[token_type].n
                    is_known |= self.add_bag(
                        token_type, tokeniser.bags[token_type], rater, <Listed*>&scratch[0],
                        &tops[0], &scores[row * n_labels],
                    )
                lengths[row] = lengths[row] if is_known else 0
        return scores.base[:texts.n_rows * n_labels].reshape(texts.n_rows, n_labels), lengths.base

    cdef void find_surplus(self, Rater rater, intp number, intp label, double* out) noexcept nogil:
        """Write the token's score, excess and `seen`, if it has a surplus in this label."""
        cdef intp k
        for k in range(rater.rate_token(number)):
            if rater.surpluses[k].label == label:
                out[0] = self.score_of(rater, k)
                out[1], out[2] = rater.surpluses[k].excess, rater.seen

    def in_text(self, Texts texts not None, intp row, intp label):
        """By type, (tokens, 3): each distinct token's part in the label's sums, its excess and
        `seen`. They are in the order of the text, and an unknown one has NaN."""
        cdef Rater rater = self.new_rater()
        cdef Bags bags = read_bags(
            self.wanted, texts, np.array([row], np.intp), self.counts.vocabulary, False
        )
        cdef double[:, ::1] found = np.zeros((bags.start(1, 0), 3))
        cdef intp token_type, k
        for token_type in range(N_TOKEN_TYPES):
            rater.begin(token_type)
            for k in range(bags.start(0, token_type), bags.start(0, token_type + 1)):
                if bags.entries[k].number >= 0:
                    self.find_surplus(rater, bags.entries[k].number, label, &found[k, 0])
                    found[k, 0] *= bags.entries[k].value
                else:
                    found[k, 0] = NAN
        return np.split(found.base, bags.bounds.base[1:N_TOKEN_TYPES])

    def in_vocabulary(self, intp token_type, intp label):
        """The same for all tokens of a type, each with a value of 1."""
        require(0 <= token_type < N_TOKEN_TYPES)
        cdef Rater rater = self.new_rater()
        cdef double[:, ::1] found = np.zeros((self.sizes[token_type], 3))
        cdef intp number
        with nogil:
            rater.begin(token_type)
            for number in range(found.shape[0]):
                self.find_surplus(rater, number, label, &found[number, 0])
        return found.base


@cython.final
cdef class LabelEvidence:
    """The bases of texts while other texts, a run's members, are out of the counts.

    It is for one thread, and good only until the counts change. It reads some rows of `texts`. A
    member with the code k leaves the classes from set_bounds[k] to set_bounds[k + 1].
    """

    cdef Rater rater
    cdef Bags bags
    cdef const intp[::1] set_bounds
    cdef const int32_t[::1] set_classes
    # By token, type after type: its place in the scored text plus one, or else 0. And where its
    # cells were copied to, as they are read many times. The first label there is their number.
    cdef int32_t[::1] places
    cdef intp[::1] copies
    cdef intp firsts[N_TOKEN_TYPES]
    cdef Count* cells
    # By token of the scored text: its last hit, or -1.
    cdef int32_t* last_hits
    cdef Hit* hits
    cdef intp n_cells, cell_room, last_room, hit_room

    def __cinit__(
        self, TokenCounts counts not None, wanted, double row_weight, Texts texts not None,
        const intp[::1] rows not None, const intp[::1] set_bounds not None,
        const int32_t[::1] set_classes not None,
    ):
        require_lists(set_bounds, set_classes, counts.n_classes)
        self.set_bounds, self.set_classes = set_bounds, set_classes
        self.rater = Rater(counts, row_weight)
        self.bags = read_bags(wanted, texts, rows, counts.vocabulary, False)
        cdef intp token_type, n_tokens = 0
        for token_type in range(N_TOKEN_TYPES):
            self.firsts[token_type] = n_tokens
            n_tokens += counts.vocabulary.tables[token_type].n
        # Pages that are never touched take no memory.
        self.places = np.zeros(n_tokens + 1, np.int32)
        self.copies = np.zeros(n_tokens + 1, np.intp)
        self.n_cells = 1

    def __dealloc__(self):
        PyMem_RawFree(self.cells)
        PyMem_RawFree(self.last_hits)
        PyMem_RawFree(self.hits)

    cdef inline void take(self, intp code, double count) noexcept nogil:
        cdef double* gone = self.rater.gone
        cdef intp k
        for k in range(self.set_bounds[code], self.set_bounds[code + 1]):
            gone[self.set_classes[k]] += count

    cdef inline void put_back(self, intp code) noexcept nogil:
        cdef intp k
        for k in range(self.set_bounds[code], self.set_bounds[code + 1]):
            self.rater.gone[self.set_classes[k]] = 0

    cdef int find_hits(
        self, intp token_type, const Entry* own, intp n_own, Members members
    ) except -1 nogil:
        """Also note what the members take from each class's total."""
        cdef int32_t* places = &self.places[self.firsts[token_type]]
        cdef const Entry* entries = self.bags.entries
        cdef intp i, k, member, text, first, stop, n_hits = 0
        cdef int32_t code
        reserve(&self.last_hits, &self.last_room, n_own, sizeof(int32_t))
        for i in range(n_own):
            self.last_hits[i] = -1
            if own[i].number >= 0:
                places[own[i].number] = <int32_t>(i + 1)
        for member in range(members.n):
            text, code = members.texts[member], members.codes[member]
            self.take(code, members.weights[member] * self.bags.totals[text, token_type])
            first, stop = self.bags.start(text, token_type), self.bags.start(text, token_type + 1)
            if n_hits + stop - first > MAX_ENTRIES:
                with gil:
                    raise MemoryError("These texts are too long to learn weights from.")
            reserve(&self.hits, &self.hit_room, n_hits + stop - first, sizeof(Hit))
            for k in range(first, stop):
                i = places[entries[k].number] - 1 if entries[k].number >= 0 else -1
                if i >= 0:
                    self.hits[n_hits] = Hit(
                        members.weights[member] * entries[k].value, code, self.last_hits[i]
                    )
                    self.last_hits[i], n_hits = <int32_t>n_hits, n_hits + 1
        for i in range(n_own):
            if own[i].number >= 0:
                places[own[i].number] = 0
        return 0

    cdef inline intp copy_of(self, intp number) except -1 nogil:
        cdef intp* start = &self.copies[self.firsts[self.rater.token_type] + number]
        cdef intp n
        if not start[0]:
            n = self.n_cells + self.rater.n_labels + 2
            reserve(&self.cells, &self.cell_room, n, sizeof(Count))
            n = self.rater.gather(number, self.cells + self.n_cells + 1)
            self.cells[self.n_cells].label, start[0] = n, self.n_cells
            self.n_cells += n + 1
        return start[0]

    cdef inline void fetch(self, intp number) noexcept nogil:
        """Bring a token's first cells into the cache."""
        if number < 0:
            return
        cdef const Chains* chains = &self.rater.counts.chains[self.rater.token_type]
        cdef intp line, start = self.copies[self.firsts[self.rater.token_type] + number]
        if not start:
            prefetch(chains.cells + max(chains.heads[number], 0))
            return
        for line in range(FETCHED_LINES):
            prefetch(self.cells + min(start + line * CELLS_PER_LINE, self.n_cells - 1))

    cdef intp add_bases(self, const Entry* own, intp n_own, float* bases) except -1 nogil:
        """Returns how many of the tokens are still known."""
        cdef intp i, k, hit, start, n, n_known = 0
        cdef float per_seen[WIDTH]
        cdef const intp* copies = &self.copies[self.firsts[self.rater.token_type]]
        cdef const int32_t* heads = self.rater.counts.chains[self.rater.token_type].heads
        cdef float value
        cdef float* of_label
        cdef const float* odds = self.rater.odds
        cdef const Surplus* surpluses = self.rater.surpluses
        cdef Surplus cell
        for i in range(n_own):
            if i + LOOKAHEAD < n_own:
                prefetch(copies + max(own[i + LOOKAHEAD].number, 0))
                prefetch(heads + max(own[i + LOOKAHEAD].number, 0))
                self.fetch(own[i + LOOKAHEAD // 4].number)
            if own[i].number < 0:
                continue
            start, hit = self.copy_of(own[i].number), self.last_hits[i]
            while hit >= 0:
                self.take(self.hits[hit].code, self.hits[hit].count)
                hit = self.hits[hit].next
            n = self.rater.rate(self.cells + start + 1, self.cells[start].label)
            hit = self.last_hits[i]
            while hit >= 0:
                self.put_back(self.hits[hit].code)
                hit = self.hits[hit].next
            n_known += self.rater.seen > 0
            write_divisors(self.rater.seen, per_seen)
            value = <float>own[i].value
            for k in range(n):
                cell = surpluses[k]
                of_label = bases + <intp>cell.label * N_TOKEN_TYPES * N_BASES
                add_odds(odds + k * WIDTH, value, of_label)
                raise_shares(cell.excess, per_seen, of_label + TOP_SHARE * WIDTH)
        return n_known

    def bases(
        self, const intp[::1] scored not None, const intp[::1] bounds not None,
        const intp[::1] members not None, const int32_t[::1] codes not None,
        const double[::1] weights not None,
    ):
        """float32 (runs, labels, bases), and the texts' lengths as `LabelScorer.score` gives them.

        The arguments are as in `Runs`, with the texts numbered as they were read here.
        """
        cdef intp run, token_type, first, n_own, n_known, n_runs = scored.shape[0]
        require(bounds.shape[0] == n_runs + 1 and self.rater.n_labels > 0)
        require(members.shape[0] == codes.shape[0] == weights.shape[0])
        require_lists(bounds, codes, self.set_bounds.shape[0] - 1)
        for run in range(n_runs):
            require(is_index(scored[run], self.bags.n_texts))
        for first in range(members.shape[0]):
            require(is_index(members[first], self.bags.n_texts))
        shape = n_runs, self.rater.n_labels, <intp>N_TOKEN_TYPES * N_BASES
        cdef float[:, :, ::1] out = np.zeros(shape, np.float32)
        cdef intp[::1] lengths = np.zeros(n_runs, np.intp)
        cdef const Entry* own
        cdef Members leaving = Members(0, NULL, NULL, NULL)
        with nogil:
            for run in range(n_runs):
                first, n_known = bounds[run], 0
                leaving.n = bounds[run + 1] - first
                if leaving.n:
                    leaving = Members(leaving.n, &members[first], &codes[first], &weights[first])
                for token_type in range(N_TOKEN_TYPES):
                    first = self.bags.start(scored[run], token_type)
                    n_own = self.bags.start(scored[run], token_type + 1) - first
                    own = self.bags.entries + first
                    self.find_hits(token_type, own, n_own, leaving)
                    self.rater.begin(token_type)
                    first = token_type * N_BASES
                    n_known += self.add_bases(own, n_own, &out[run, 0, first])
                    lengths[run] += n_own
                lengths[run] = lengths[run] if n_known else 0
        return out.base, lengths.base
