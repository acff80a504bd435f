"""Cut one text at a time into bags of words, pairs of words, and triples of characters.

A word is a run of letters, digits and marks, or any other single character but a space. Each word
makes a pair with the one before it, or with the start of the text. Triples run across spaces.
The first few words also make a pair with the opening, as they often tell what a text is about.
Each script of the text is one more triple, in capitals, which tells the language of a short word.
The text's own tokens are numbered first, so a large vocabulary is asked once for each of them.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.math cimport log, sqrt
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ..common.checks cimport require
from .encoded cimport (
    BASE64_SIGN, BLANK, BREAK, DIGIT, HEX, LETTER, SHORTEST_BLOCK, SIGN, VISIBLE, WHITE,
    blank_encoded,
)
from .key_table cimport add_keys, reserve
from .texts cimport JOINS, N_CODE_POINTS, SPACE, character_flags, scripts
from .vocabulary cimport (
    CHARACTERS, CODE_POINT_BITS, OPENING, PADDING, PAIRS, START, WORDS, pair_key,
)

import string

import numpy as np

cdef enum:
    # Enough for the start of a question, a command or a headline.
    OPENING_WORDS = 5
    # Tokens are numbered in batches of this many.
    BATCH = 256
    # A text's tables start roomy, as collisions are slow, but still within the cache.
    MAX_FIRST_BUCKETS = 16384
    # The logs of smaller counts come from a table.
    N_DAMPED = 64

N_OPENING_WORDS = OPENING_WORDS
cdef uint8_t lowered[256]
cdef uint8_t byte_kinds[256]
cdef double damped[N_DAMPED]
lowered = [
    BLANK if byte < 128 and character_flags[byte] & SPACE else bytes([byte]).lower()[0]
    for byte in range(256)
]
damped = [0, *[1 + log(n) for n in range(1, N_DAMPED)]]
for kind, members in {
    DIGIT: string.digits,
    LETTER: string.ascii_letters,
    HEX: string.hexdigits + "xX",
    SIGN: string.punctuation + string.whitespace,
    VISIBLE: string.digits + string.ascii_letters + string.punctuation,
    BASE64_SIGN: "+/=-_",
    BREAK: string.whitespace + ">",
    WHITE: string.whitespace,
}.items():
    for member in members.encode():
        byte_kinds[member] |= kind


cdef inline intp write_line(const uint8_t* text, intp size, uint8_t* line) noexcept nogil:
    """Returns its size. The text may be the line itself, from its second byte on."""
    cdef uint8_t byte, last = BLANK
    cdef intp k, n = 1
    line[0] = BLANK
    for k in range(size):
        byte = line[n] = lowered[text[k]]
        # Only a blank after a blank is overwritten. A branch would be mispredicted.
        n += (byte ^ BLANK | last ^ BLANK) != 0
        last = byte
    line[n] = BLANK
    n += last != BLANK
    memset(line + n, 0, 2 * PADDING)
    return n


cdef inline uint32_t continued(uint32_t code, uint8_t byte) noexcept nogil:
    """Append the six bits that a continuation byte of UTF-8 carries."""
    return code << 6 | byte & 0x3F


cdef inline uint64_t next_triple(uint64_t key, uint32_t character) noexcept nogil:
    """A triple's key is its code points in a row. Drop the first, and append another."""
    cdef uint64_t last_two = key & ((<uint64_t>1 << 2 * CODE_POINT_BITS) - 1)
    return last_two << <int>CODE_POINT_BITS | character


cdef inline uint32_t next_character(const uint8_t* line, intp* place) noexcept nogil:
    """Decode one character and step past it. It reads at most four bytes, whatever they are."""
    cdef const uint8_t* at = line + place[0]
    cdef uint32_t code = at[0]
    if code < 0x80:
        place[0] += 1
        return code
    if code < 0xE0:
        place[0] += 2
        return continued(code & 0x1F, at[1])
    if code < 0xF0:
        place[0] += 3
        return continued(continued(code & 0xF, at[1]), at[2])
    place[0] += 4
    code = continued(continued(continued(code & 0x7, at[1]), at[2]), at[3])
    return min(code, <uint32_t>N_CODE_POINTS - 1)


cdef inline intp end_of_word(const uint8_t* line, intp start, intp size) noexcept nogil:
    cdef intp stop = start, ahead
    if character_flags[next_character(line, &stop)] & JOINS:
        ahead = stop
        # The zeros that pad the line join nothing.
        while character_flags[next_character(line, &ahead)] & JOINS:
            stop = ahead
    return min(stop, size)


cdef inline double normalise(double* values, intp start, intp stop) noexcept nogil:
    """Returns what a count of 1 has become."""
    cdef double scale, squares = 0
    cdef intp k
    for k in range(start, stop):
        values[k] = damped[<intp>values[k]] if values[k] < N_DAMPED else 1 + log(values[k])
        squares += values[k] * values[k]
    scale = 1 / sqrt(max(squares, 1))
    for k in range(start, stop):
        values[k] *= scale
    return scale


@cython.final
cdef class Tokeniser:
    """For one thread. `wanted` says for words, pairs and characters whether to fill their bag."""

    def __cinit__(self, wanted):
        self.wanted[WORDS], self.wanted[PAIRS], self.wanted[CHARACTERS] = wanted
        self.tokens = Vocabulary()

    def __dealloc__(self):
        cdef intp token_type
        PyMem_RawFree(self.line)
        for token_type in range(N_TOKEN_TYPES):
            PyMem_RawFree(self.bags[token_type].values)
            PyMem_RawFree(self.bags[token_type].numbers)

    cdef int read(self, Texts texts, intp row) except -1 nogil:
        """Fill `tokens` with the row's tokens, and the bags with their counts."""
        cdef intp token_type, buckets_per_byte
        if not 0 <= row < texts.n_rows:
            with gil:
                raise IndexError(f"There is no row {row}.")
        self.tidy(texts.rows[row].start, texts.rows[row].size)
        for token_type in range(N_TOKEN_TYPES):
            if token_type != CHARACTERS:
                buckets_per_byte = 2
            else:
                buckets_per_byte = 8 if self.wanted[CHARACTERS] else 0
            self.tokens.clear(
                token_type, min(buckets_per_byte * self.size, <intp>MAX_FIRST_BUCKETS)
            )
            self.bags[token_type].n = self.n_plain[token_type] = 0
        # Pairs are made of words' numbers, so they need the words, if not their counts.
        if self.wanted[WORDS] or self.wanted[PAIRS]:
            self.read_words()
        if self.wanted[CHARACTERS]:
            self.read_characters()
        return 0

    cdef int tidy(self, const uint8_t* text, intp size) except -1 nogil:
        reserve(&self.line, &self.line_room, size + 2 + 2 * PADDING, 1)
        if size >= SHORTEST_BLOCK:
            self.line[0] = BLANK
            text = <const uint8_t*>memcpy(self.line + 1, text, size)
            memset(self.line + 1 + size, 0, PADDING)
            blank_encoded(byte_kinds, self.line, 1 + size)
        self.size = write_line(text, size, self.line)
        return 0

    cdef int count(self, intp token_type, const int32_t* numbers, intp n) except -1 nogil:
        cdef Bag* bag = &self.bags[token_type]
        cdef intp k, n_tokens = self.tokens.tables[token_type].n
        if not n or not self.wanted[token_type]:
            return 0
        reserve(&bag.values, &bag.value_room, n_tokens, sizeof(double))
        memset(bag.values + bag.n, 0, (n_tokens - bag.n) * sizeof(double))
        bag.n = n_tokens
        for k in range(n):
            bag.values[numbers[k]] += 1
        return 0

    cdef int read_words(self) except -1 nogil:
        cdef int32_t numbers[BATCH]
        cdef uint64_t pairs[BATCH]
        cdef uint64_t opening[OPENING_WORDS]
        cdef int32_t last = START
        cdef const uint8_t* line = self.line
        cdef intp k, n, stop, n_opening = 0, start = 1, size = self.size
        while start < size:
            n = 0
            while start < size and n < BATCH:
                stop = end_of_word(line, start, size)
                numbers[n] = self.tokens.add_word(line + start, stop - start)
                pairs[n], last = pair_key(last, numbers[n]), numbers[n]
                start, n = stop + (line[stop] == BLANK), n + 1
            self.count(WORDS, numbers, n)
            if self.wanted[PAIRS]:
                if not n_opening:
                    n_opening = min(n, <intp>OPENING_WORDS)
                    for k in range(n_opening):
                        opening[k] = pair_key(OPENING, numbers[k])
                add_keys(&self.tokens.tables[PAIRS], pairs, n, numbers)
                self.count(PAIRS, numbers, n)
        self.n_plain[WORDS], self.n_plain[PAIRS] = self.bags[WORDS].n, self.bags[PAIRS].n
        if n_opening:
            add_keys(&self.tokens.tables[PAIRS], opening, n_opening, numbers)
            self.count(PAIRS, numbers, n_opening)
        return 0

    cdef int read_characters(self) except -1 nogil:
        cdef int32_t numbers[BATCH]
        cdef uint64_t triples[BATCH]
        cdef const uint8_t* line = self.line
        cdef intp n, n_triples = 0, place = 1, size = self.size
        cdef uint64_t key = next_triple(BLANK, next_character(line, &place))
        while place < size:
            n = 0
            while place < size and n < BATCH:
                key = next_triple(key, next_character(line, &place))
                triples[n] = key
                n += 1
            add_keys(&self.tokens.tables[CHARACTERS], triples, n, numbers)
            self.count(CHARACTERS, numbers, n)
            n_triples += n
        self.n_plain[CHARACTERS] = self.bags[CHARACTERS].n
        # With a triple for each byte between its two ends, the line is ASCII.
        return self.read_scripts() if n_triples < size - 2 else 0

    cdef int read_scripts(self) except -1 nogil:
        """Each counts once, however many letters it has."""
        cdef intp place = 1
        cdef uint32_t script, last = 0
        cdef uint64_t key
        cdef int32_t number
        while place < self.size:
            script = scripts[next_character(self.line, &place)]
            if script and script != last:
                key = next_triple(next_triple(script >> 16, script >> 8 & 0xFF), script & 0xFF)
                add_keys(&self.tokens.tables[CHARACTERS], &key, 1, &number)
                self.count(CHARACTERS, &number, number == self.bags[CHARACTERS].n)
                last = script
        return 0

    cdef void weigh(self) noexcept nogil:
        """Turn each count n into 1 + log(n), and scale each bag to a Euclidean length of 1.

        The opening words have a length of their own, and a script is like a triple that came once.
        """
        cdef intp token_type, k, n, n_plain
        cdef double* values
        cdef double scale
        for token_type in range(N_TOKEN_TYPES):
            values, n = self.bags[token_type].values, self.bags[token_type].n
            n_plain = self.n_plain[token_type]
            scale = normalise(values, 0, n_plain)
            if token_type == PAIRS:
                normalise(values, n_plain, n)
            else:
                for k in range(n_plain, n):
                    values[k] = scale

    cdef int look_up(self, Vocabulary vocabulary, bint grow) except -1 nogil:
        """Fill in the bags' numbers. An unknown token is added, or else gets -1."""
        cdef intp token_type
        cdef Bag* bag
        for token_type in range(N_TOKEN_TYPES):
            bag = &self.bags[token_type]
            reserve(
                &bag.numbers, &bag.number_room, self.tokens.tables[token_type].n, sizeof(int32_t)
            )
            vocabulary.translate(
                self.tokens, token_type, self.bags[WORDS].numbers, bag.numbers, grow
            )
        return 0

    def bags_of(
        self, Texts texts not None, const intp[::1] rows not None, Vocabulary vocabulary not None,
        intp token_type, *, bint grow, bint weighed,
    ):
        """One token type of some rows, as the values, columns and row bounds of a CSR matrix.

        Its columns are the vocabulary's numbers, in the order of the text. Unknown tokens are left
        out, unless `grow` adds them. Values are counts, unless they are `weighed`.
        """
        require(0 <= token_type < N_TOKEN_TYPES and vocabulary is not self.tokens)
        cdef intp[::1] bounds = np.zeros(rows.shape[0] + 1, np.intp)
        cdef Bag* bag = &self.bags[token_type]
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
