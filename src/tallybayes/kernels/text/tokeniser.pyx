"""Cut one text at a time into bags of words, pairs of words, and triples of characters.

A word is a run of letters, digits and marks, or any other single character but a space. Each word
makes a pair with the one before it, or with the start of the text. Triples run across spaces.
The text's own terms are numbered first, so a large vocabulary is asked once for each of them.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.math cimport log, sqrt
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from ..common.checks cimport require
from .key_table cimport add_keys, reserve, scramble
from .texts cimport JOINS, N_CODE_POINTS, SPACE, character_flags
from .vocabulary cimport CHARACTERS, PADDING, PAIRS, WORDS, pair_key

import numpy as np

cdef enum:
    BLANK = 32
    # Terms are numbered in batches of this many.
    BATCH = 256
    # A text's tables start roomy, as collisions are slow, but still within the cache.
    MAX_FIRST_SLOTS = 16384
    N_DAMPED = 64

cdef uint8_t lowered[256]
cdef double damped[N_DAMPED]
lowered = [
    BLANK if byte < 128 and character_flags[byte] & SPACE else bytes([byte]).lower()[0]
    for byte in range(256)
]
damped = [0, *[1 + log(n) for n in range(1, N_DAMPED)]]


cdef inline uint32_t next_character(const uint8_t* line, intp* place) noexcept nogil:
    """Decode one character and step past it. It reads at most four bytes, whatever they are."""
    cdef const uint8_t* at = line + place[0]
    cdef uint32_t code = at[0]
    if code < 0x80:
        place[0] += 1
        return code
    if code < 0xE0:
        place[0] += 2
        return (code & 0x1F) << 6 | at[1] & 0x3F
    if code < 0xF0:
        place[0] += 3
        return (code & 0xF) << 12 | (at[1] & 0x3F) << 6 | at[2] & 0x3F
    place[0] += 4
    code = (code & 0x7) << 18 | (at[1] & 0x3F) << 12 | (at[2] & 0x3F) << 6 | at[3] & 0x3F
    return min(code, <uint32_t>N_CODE_POINTS - 1)


cdef inline intp end_of_word(const uint8_t* line, intp start, intp size) noexcept nogil:
    cdef intp stop = start, ahead
    if character_flags[next_character(line, &stop)] & JOINS:
        ahead = stop
        # The zeros that pad the line join nothing.
        while character_flags[next_character(line, &ahead)] & JOINS:
            stop = ahead
    return min(stop, size)


@cython.final
cdef class Tokeniser:
    """For one thread. `wanted` says for words, pairs and characters whether to fill their bag."""

    def __cinit__(self, wanted):
        self.wanted[WORDS], self.wanted[PAIRS], self.wanted[CHARACTERS] = wanted
        self.terms = Vocabulary()

    def __dealloc__(self):
        cdef intp block
        PyMem_RawFree(self.line)
        for block in range(N_BLOCKS):
            PyMem_RawFree(self.bags[block].values)
            PyMem_RawFree(self.bags[block].numbers)

    cdef int read(self, Texts texts, intp row) except -1 nogil:
        """Fill `terms` with the row's terms, and the bags with their counts."""
        cdef intp block, slots_per_byte
        if not 0 <= row < texts.n_rows:
            with gil:
                raise IndexError(f"There is no row {row}.")
        self.tidy(texts.rows[row].start, texts.rows[row].size)
        for block in range(N_BLOCKS):
            slots_per_byte = 8 * self.wanted[block] if block == CHARACTERS else 2
            self.terms.clear(block, min(slots_per_byte * self.size, <intp>MAX_FIRST_SLOTS))
            self.bags[block].n = 0
        # Pairs are made of words' numbers, so they need the words, if not their counts.
        if self.wanted[WORDS] or self.wanted[PAIRS]:
            self.read_words()
        if self.wanted[CHARACTERS]:
            self.read_characters()
        return 0

    cdef int tidy(self, const uint8_t* text, intp size) except -1 nogil:
        reserve(&self.line, &self.line_room, size + 2 + 2 * PADDING, 1)
        cdef uint8_t* line = self.line
        cdef uint8_t byte, last = BLANK
        cdef uint64_t piece, fingerprint = 0
        cdef intp k, n = 1
        line[0] = BLANK
        for k in range(size):
            byte = line[n] = lowered[text[k]]
            n += (byte ^ BLANK | last ^ BLANK) != 0
            last = byte
        line[n] = BLANK
        self.size = n + (last != BLANK)
        memset(line + self.size, 0, 2 * PADDING)
        for k in range((self.size + 7) // 8):
            memcpy(&piece, line + 8 * k, 8)
            fingerprint = scramble(&self.terms.tables[WORDS], fingerprint ^ piece)
        self.fingerprint = fingerprint
        return 0

    cdef int count(self, intp block, const int32_t* numbers, intp n) except -1 nogil:
        cdef Bag* bag = &self.bags[block]
        cdef intp k, n_terms = self.terms.tables[block].n
        if not n or not self.wanted[block]:
            return 0
        reserve(&bag.values, &bag.value_room, n_terms, sizeof(double))
        memset(bag.values + bag.n, 0, (n_terms - bag.n) * sizeof(double))
        bag.n = n_terms
        for k in range(n):
            bag.values[numbers[k]] += 1
        return 0

    cdef int read_words(self) except -1 nogil:
        cdef int32_t numbers[BATCH]
        cdef uint64_t pairs[BATCH]
        cdef int32_t last = -1
        cdef const uint8_t* line = self.line
        cdef intp n, stop, start = 1, size = self.size
        while start < size:
            n = 0
            while start < size and n < BATCH:
                stop = end_of_word(line, start, size)
                numbers[n] = self.terms.add_word(line + start, stop - start)
                pairs[n], last = pair_key(last, numbers[n]), numbers[n]
                start, n = stop + (line[stop] == BLANK), n + 1
            self.count(WORDS, numbers, n)
            if self.wanted[PAIRS]:
                add_keys(&self.terms.tables[PAIRS], pairs, n, numbers)
                self.count(PAIRS, numbers, n)
        return 0

    cdef int read_characters(self) except -1 nogil:
        """A triple's key is its code points, in 21 bits each."""
        cdef int32_t numbers[BATCH]
        cdef uint64_t triples[BATCH]
        cdef const uint8_t* line = self.line
        cdef intp n, place = 1, size = self.size
        cdef uint64_t key = <uint64_t>BLANK << 21 | next_character(line, &place)
        while place < size:
            n = 0
            while place < size and n < BATCH:
                key = (key & 0x3FFFFFFFFFFULL) << 21 | next_character(line, &place)
                triples[n] = key
                n += 1
            add_keys(&self.terms.tables[CHARACTERS], triples, n, numbers)
            self.count(CHARACTERS, numbers, n)
        return 0

    cdef void weigh(self) noexcept nogil:
        """Turn each count n into 1 + log(n), and scale each bag to a Euclidean length of 1."""
        cdef intp block, k
        cdef double* values
        cdef double squares, scale
        for block in range(N_BLOCKS):
            values, squares = self.bags[block].values, 0
            for k in range(self.bags[block].n):
                values[k] = damped[<intp>values[k]] if values[k] < N_DAMPED else 1 + log(values[k])
                squares += values[k] * values[k]
            scale = 1 / sqrt(max(squares, 1))
            for k in range(self.bags[block].n):
                values[k] *= scale

    cdef int look_up(self, Vocabulary vocabulary, bint grow) except -1 nogil:
        """Fill in the bags' numbers. An unknown term is added, or else gets -1."""
        cdef intp block
        cdef Bag* bag
        for block in range(N_BLOCKS):
            bag = &self.bags[block]
            reserve(&bag.numbers, &bag.number_room, self.terms.tables[block].n, sizeof(int32_t))
            vocabulary.translate(self.terms, block, self.bags[WORDS].numbers, bag.numbers, grow)
        return 0

    def bags_of(
        self, Texts texts not None, const intp[::1] rows not None, Vocabulary vocabulary not None,
        intp block, *, bint grow, bint weighed,
    ):
        """One block of some rows, as the values, columns and row bounds of a CSR matrix.

        Its columns are the vocabulary's numbers, in the order of the text. Unknown terms are left
        out, unless `grow` adds them. Values are counts, unless they are `weighed`.
        """
        require(0 <= block < N_BLOCKS and vocabulary is not self.terms)
        cdef intp[::1] bounds = np.zeros(rows.shape[0] + 1, np.intp)
        cdef Bag* bag = &self.bags[block]
        cdef Bag kept = Bag(NULL, NULL, 0, 0, 0)
        cdef intp i, k
        try:
            with nogil:
                for i in range(rows.shape[0]):
                    self.read(texts, rows[i])
                    if weighed:
                        self.weigh()
                    self.look_up(vocabulary, grow)
                    reserve(&kept.values, &kept.value_room, kept.n + bag.n, sizeof(double))
                    reserve(&kept.numbers, &kept.number_room, kept.n + bag.n, sizeof(int32_t))
                    for k in range(bag.n):
                        kept.values[kept.n], kept.numbers[kept.n] = bag.values[k], bag.numbers[k]
                        kept.n += bag.numbers[k] >= 0
                    bounds[i + 1] = kept.n
            if not kept.n:
                return np.empty(0), np.empty(0, np.int32), bounds.base
            values = np.array(<double[:kept.n]>kept.values)
            return values, np.array(<int32_t[:kept.n]>kept.numbers), bounds.base
        finally:
            PyMem_RawFree(kept.values)
            PyMem_RawFree(kept.numbers)

    def words_of(self, Texts texts not None, intp row):
        """A row's words in order, and for each whether a space comes before it."""
        cdef intp stop, start = 1
        cdef list found = []
        self.read(texts, row)
        while start < self.size:
            stop = end_of_word(self.line, start, self.size)
            word = self.line[start:stop].decode("utf-8", "surrogatepass")
            found.append((word, self.line[start - 1] == BLANK))
            start = stop + (self.line[stop] == BLANK)
        return found
