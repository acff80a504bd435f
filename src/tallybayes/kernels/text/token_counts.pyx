"""Sums by token and class, stored only for the (token, class) pairs that were seen.

    count[t, c] = the sum over the texts of class c of weight * value[t]

A token's cells are a linked list, so that adding one never moves the others.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree

from ..common.checks cimport require
from ..common.vector cimport prefetch
from .key_table cimport LOOKAHEAD, MAX_ENTRIES, reserve
from .texts cimport Texts
from .tokeniser cimport Bag, Tokeniser
from .vocabulary cimport CHARACTERS, PAIRS, WORDS

import numpy as np


cdef int expect_cells(Chains* chains, intp n_tokens, intp n_more) except -1 nogil:
    if chains.n_cells + n_more >= MAX_ENTRIES:
        with gil:
            raise MemoryError("There are too many (term, class) pairs. Lower max_terms.")
    reserve(&chains.heads, &chains.head_room, n_tokens, sizeof(int32_t))
    return reserve(&chains.cells, &chains.cell_room, chains.n_cells + n_more, sizeof(Cell))


cdef int extend(Chains* chains, intp n_tokens, intp n_more) except -1 nogil:
    """Give new tokens empty lists, and make room for more cells."""
    cdef intp token
    expect_cells(chains, n_tokens, n_more)
    for token in range(chains.n_heads, n_tokens):
        chains.heads[token] = -1
    chains.n_heads = n_tokens
    return 0


cdef int require_positions(const int32_t[::1] positions, intp n, intp n_classes) except -1:
    cdef intp c
    require(positions.shape[0] == n and positions[0] >= 0 and positions[n - 1] < n_classes)
    for c in range(1, n):
        require(positions[c - 1] < positions[c])
    return 0


@cython.final
cdef class TokenCounts:
    """Any number of threads may read it at once, but none while it is added to."""

    def __cinit__(self, intp n_classes):
        require(0 < n_classes < MAX_ENTRIES)
        self.vocabulary, self.n_classes = Vocabulary(), n_classes
        self.sums = np.zeros((N_TOKEN_TYPES + 1, n_classes))

    def __dealloc__(self):
        cdef intp token_type
        for token_type in range(N_TOKEN_TYPES):
            PyMem_RawFree(self.chains[token_type].heads)
            PyMem_RawFree(self.chains[token_type].cells)

    def __reduce__(self):
        cells_by_type = [self.cells(token_type) for token_type in range(N_TOKEN_TYPES)]
        tokens = self.vocabulary.to_arrays()
        return counts_from_arrays, (tokens, cells_by_type, self.totals, self.is_pruned)

    @property
    def totals(self):
        """(4, classes): the sum of each token type's counts, and the weight of the texts."""
        return np.array(self.sums.base)

    @property
    def n_cells(self):
        cdef Chains* chains = self.chains
        return chains[WORDS].n_cells + chains[PAIRS].n_cells + chains[CHARACTERS].n_cells

    def add_rows(
        self, Tokeniser tokeniser not None, Texts texts not None, const intp[::1] rows not None,
        const int32_t[::1] labels not None, const double[::1] weights not None,
    ):
        """Count some rows. The labels and weights have one entry per text.

        It is fastest with the rows in the order of their classes. After a failure, drop the counts.
        """
        require(labels.shape[0] == weights.shape[0] == texts.n_rows)
        cdef intp i, k, row, token_type
        cdef int32_t label
        cdef double weight, total
        cdef Chains* chains
        cdef Bag bag
        with nogil:
            for i in range(rows.shape[0]):
                row = rows[i]
                tokeniser.read(texts, row)
                label, weight = labels[row], weights[row]
                if not 0 <= label < self.n_classes:
                    with gil:
                        raise IndexError(f"There is no class {label}.")
                tokeniser.weigh()
                tokeniser.look_up(self.vocabulary, True)
                self.sums[N_TOKEN_TYPES, label] += weight
                for token_type in range(N_TOKEN_TYPES):
                    chains, bag, total = &self.chains[token_type], tokeniser.bags[token_type], 0
                    extend(chains, self.vocabulary.tables[token_type].n, bag.n)
                    for k in range(bag.n):
                        add_count(
                            chains, chains.heads + bag.numbers[k], label, weight * bag.values[k]
                        )
                        total += bag.values[k]
                    self.sums[token_type, label] += weight * total

    cdef int add_type(
        self, TokenCounts other, intp token_type, const int32_t* positions, const int32_t* words,
        int32_t* numbers,
    ) except -1 nogil:
        cdef Chains* chains = &self.chains[token_type]
        cdef const Chains* source = &other.chains[token_type]
        cdef intp c, token, n = source.n_heads
        cdef int32_t cell
        cdef int32_t* link
        self.vocabulary.translate(other.vocabulary, token_type, words, numbers, True)
        extend(chains, self.vocabulary.tables[token_type].n, source.n_cells)
        for token in range(n):
            if token + 2 * LOOKAHEAD < n:
                prefetch(chains.heads + numbers[token + 2 * LOOKAHEAD])
                prefetch(chains.cells + max(chains.heads[numbers[token + LOOKAHEAD]], 0))
            cell, link = source.heads[token], chains.heads + numbers[token]
            while cell >= 0:
                link = add_count(
                    chains, link, positions[source.cells[cell].label], source.cells[cell].count
                )
                cell = source.cells[cell].next
        if token_type == WORDS and other.is_pruned:
            self.is_pruned = True
        for c in range(other.n_classes):
            self.sums[token_type, positions[c]] += other.sums[token_type, c]
            if token_type == WORDS:
                self.sums[N_TOKEN_TYPES, positions[c]] += other.sums[N_TOKEN_TYPES, c]
        return 0

    def add_words_or_characters(
        self, TokenCounts other not None, const int32_t[::1] positions not None, bint characters
    ):
        """Add the other's words and pairs, or else its characters. Two threads may do one each.

        `positions` has our number for each of its classes. After a failure, drop the counts.
        """
        require(other is not self)
        require_positions(positions, other.n_classes, self.n_classes)
        cdef int32_t[:, ::1] numbers = np.empty((2, max(other.vocabulary.sizes) + 1), np.int32)
        with nogil:
            if characters:
                self.add_type(other, CHARACTERS, &positions[0], NULL, &numbers[0, 0])
            else:
                self.add_type(other, WORDS, &positions[0], NULL, &numbers[0, 0])
                self.add_type(other, PAIRS, &positions[0], &numbers[0, 0], &numbers[1, 0])

    def add(
        self, TokenCounts other not None, const int32_t[::1] positions not None,
        double[::1] class_count not None,
    ):
        """Add all of the other's counts, and its texts' weights to `class_count`, or else nothing.

        It keeps the GIL, so no interrupt can come between the two.
        """
        require(other is not self and class_count.shape[0] == self.n_classes)
        require_positions(positions, other.n_classes, self.n_classes)
        cdef int32_t[:, ::1] numbers = np.empty((2, max(other.vocabulary.sizes) + 1), np.int32)
        cdef intp token_type, c, row, n_tokens
        self.vocabulary.expect_all(other.vocabulary)
        for token_type in range(N_TOKEN_TYPES):
            n_tokens = self.vocabulary.tables[token_type].n + other.vocabulary.tables[token_type].n
            expect_cells(&self.chains[token_type], n_tokens, other.chains[token_type].n_cells)
        for token_type in range(N_TOKEN_TYPES):
            # The numbers of the words are kept, as pairs are made of them.
            row = 0 if token_type == WORDS else 1
            self.add_type(other, token_type, &positions[0], &numbers[0, 0], &numbers[row, 0])
        for c in range(other.n_classes):
            class_count[positions[c]] += other.sums[N_TOKEN_TYPES, c]

    def cells(self, intp token_type):
        """The number of cells of each token, and then all their classes and counts end to end."""
        require(0 <= token_type < N_TOKEN_TYPES)
        cdef const Chains* chains = &self.chains[token_type]
        cdef int32_t[::1] lengths = np.zeros(chains.n_heads, np.int32)
        cdef int32_t[::1] labels = np.empty(chains.n_cells, np.int32)
        cdef double[::1] counts = np.empty(chains.n_cells)
        cdef intp token, cell, n = 0
        for token in range(chains.n_heads):
            cell = chains.heads[token]
            while cell >= 0:
                labels[n], counts[n] = chains.cells[cell].label, chains.cells[cell].count
                lengths[token] += 1
                cell, n = chains.cells[cell].next, n + 1
        return lengths.base, labels.base, counts.base


cdef int fill(
    Chains* chains, intp n_tokens, intp n_classes, const int32_t[::1] lengths,
    const int32_t[::1] labels, const double[::1] counts,
) except -1:
    cdef intp token, limit, n = 0
    cdef int32_t* link
    if not (lengths.shape[0] == n_tokens and labels.shape[0] == counts.shape[0] == np.sum(lengths)):
        raise ValueError("the counts do not fit the terms")
    extend(chains, n_tokens, labels.shape[0])
    for token in range(n_tokens):
        link, limit = chains.heads + token, n_classes
        if not 0 <= lengths[token] <= labels.shape[0] - n:
            raise ValueError("the counts do not fit the terms")
        for _ in range(lengths[token]):
            if not 0 <= labels[n] < limit:
                raise ValueError("a term's classes are unknown or out of order")
            link, limit = add_count(chains, link, labels[n], counts[n]), labels[n]
            n += 1
    return 0


def counts_from_arrays(tokens, cells_by_type, totals, bint is_pruned=False):
    """From `Vocabulary.to_arrays`, the `cells` of each token type, and `totals`."""
    cdef TokenCounts self = TokenCounts(totals.shape[1])
    cdef intp token_type
    self.sums.base[...], self.is_pruned = totals, is_pruned
    self.vocabulary = Vocabulary.from_arrays(*tokens)
    for token_type in range(N_TOKEN_TYPES):
        lengths, labels, counts = [np.asarray(array) for array in cells_by_type[token_type]]
        fill(
            &self.chains[token_type], self.vocabulary.tables[token_type].n, self.n_classes,
            lengths, labels, counts,
        )
    return self
