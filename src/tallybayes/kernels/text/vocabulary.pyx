"""A growing set of tokens. Those of each type are numbered in the order that they came.

Every token has a 64-bit key. That of a pair holds its words' numbers, that of three characters
their code points, and that of a word of up to seven bytes the word itself. A longer word's key is
a hash, so its letters are compared too.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.string cimport memcmp, memcpy

from ..common.checks cimport require
from ..common.hashing cimport rotate_left
from .key_table cimport (
    add_keys, expect, fetch, find_keys, first_bucket, next_bucket, release, reserve, spread,
)

import os

import numpy as np

cdef enum:
    # Tokens are looked up in batches of this many.
    BATCH = 128

cdef uint64_t secret[4]
cdef uint64_t hash_mask
# Ones in the first k bytes, in this machine's byte order.
cdef uint64_t first_bytes[8]


def set_hashing(bytes key not None, int n_bits):
    """Set the secret, and the bits kept of a long word's hash. This spoils all vocabularies."""
    global hash_mask
    require(len(key) == sizeof(secret) and 0 <= n_bits <= 64)
    memcpy(secret, <const char*>key, sizeof(secret))
    hash_mask = 2 ** <object>n_bits - 1


set_hashing(os.urandom(sizeof(secret)), 64)
first_bytes = np.tril(np.full((8, 8), 255, dtype=np.uint8), -1).view(np.uint64).ravel().tolist()


cdef inline uint64_t eight_bytes(const uint8_t* start) noexcept nogil:
    cdef uint64_t value
    memcpy(&value, start, 8)
    return value


cdef inline void sip_round(uint64_t* v) noexcept nogil:
    v[0] += v[1]
    v[2] += v[3]
    v[1], v[3] = rotate_left(v[1], 13) ^ v[0], rotate_left(v[3], 16) ^ v[2]
    v[0] = rotate_left(v[0], 32) + v[3]
    v[2] += v[1]
    v[1], v[3] = rotate_left(v[1], 17) ^ v[2], rotate_left(v[3], 21) ^ v[0]
    v[2] = rotate_left(v[2], 32)


cdef inline uint64_t word_key(const uint8_t* word, intp size) noexcept nogil:
    """A short word, filled up with bytes 0xFF, which UTF-8 never has. Else its SipHash-1-3."""
    cdef size_t n_last = <size_t>size % 8
    cdef uint64_t piece, last = eight_bytes(word + size - n_last) | ~first_bytes[n_last]
    if size < 8:
        return last
    cdef uint64_t v[4]
    cdef intp k
    v[0], v[1] = secret[0] ^ 0x736F6D6570736575ULL, secret[1] ^ 0x646F72616E646F6DULL
    v[2], v[3] = secret[0] ^ 0x6C7967656E657261ULL, secret[1] ^ 0x7465646279746573ULL
    for k in range(size // 8 + 1):
        piece = eight_bytes(word + 8 * k) if k < size // 8 else last
        v[3] ^= piece
        sip_round(v)
        v[0] ^= piece
    v[2] ^= 0xFF
    for _ in range(3):
        sip_round(v)
    # With the high bit of its last byte clear, it is no short word's key.
    return (v[0] ^ v[1] ^ v[2] ^ v[3]) & hash_mask & (first_bytes[7] | 0x7F7F7F7F7F7F7F7FULL)


cdef inline size_t word_bucket(
    Vocabulary known, uint64_t key, const uint8_t* word, intp size
) noexcept nogil:
    """The word's bucket, or the empty one that it would get."""
    cdef const KeyTable* table = &known.tables[WORDS]
    cdef size_t bucket = first_bucket(table, key)
    cdef intp k
    while table.buckets[bucket]:
        k = table.buckets[bucket] - 1
        if table.keys[k] == key and (size < 8 or (
            known.bounds[k + 1] - known.bounds[k] == size
            and memcmp(known.letters + known.bounds[k], word, size) == 0
        )):
            break
        bucket = next_bucket(table, bucket)
    return bucket


cdef inline int32_t add_keyed(
    Vocabulary known, uint64_t key, const uint8_t* word, intp size
) except -1 nogil:
    cdef KeyTable* table = &known.tables[WORDS]
    cdef size_t bucket = word_bucket(known, key, word, size)
    if table.buckets[bucket]:
        return table.buckets[bucket] - 1
    cdef intp n = table.n
    cdef int bits = table.bits
    known.expect_words(1, size)
    if table.bits != bits:
        bucket = word_bucket(known, key, word, size)
    if size <= PADDING:  # a copy of fixed size needs no call
        memcpy(known.letters + known.bounds[n], word, PADDING)
    else:
        memcpy(known.letters + known.bounds[n], word, size)
    known.bounds[n + 1], table.keys[n] = known.bounds[n] + size, key
    table.n = table.buckets[bucket] = <int32_t>(n + 1)
    return <int32_t>n


@cython.final
cdef class Vocabulary:
    """Any number of threads may read it at once, but none while another adds to the same type."""

    def __cinit__(self):
        cdef intp token_type
        for token_type in range(N_TOKEN_TYPES):
            self.tables[token_type].mask = secret[2]
            # Only an odd multiplier is one to one.
            self.tables[token_type].multiplier = secret[3] | 1
            self.clear(token_type, 0)
        reserve(&self.bounds, &self.bound_room, 1, sizeof(int64_t))
        self.bounds[0] = 0
        self.expect_words(0, 0)

    def __dealloc__(self):
        cdef intp token_type
        for token_type in range(N_TOKEN_TYPES):
            release(&self.tables[token_type])
        PyMem_RawFree(self.letters)
        PyMem_RawFree(self.bounds)

    cdef int clear(self, intp token_type, intp min_buckets) except -1 nogil:
        self.tables[token_type].n = 0
        return spread(&self.tables[token_type], min_buckets)

    cdef int expect_words(self, intp n_words, intp n_letters) except -1 nogil:
        cdef intp n = self.tables[WORDS].n
        expect(&self.tables[WORDS], n_words)
        reserve(&self.bounds, &self.bound_room, n + n_words + 1, sizeof(int64_t))
        return reserve(&self.letters, &self.letter_room, self.bounds[n] + n_letters + PADDING, 1)

    cdef int expect_all(self, Vocabulary other) except -1 nogil:
        """After this, adding the other's tokens cannot fail."""
        self.expect_words(other.tables[WORDS].n, other.bounds[other.tables[WORDS].n])
        expect(&self.tables[PAIRS], other.tables[PAIRS].n)
        return expect(&self.tables[CHARACTERS], other.tables[CHARACTERS].n)

    cdef int32_t add_word(self, const uint8_t* word, intp size) except -1 nogil:
        """The word's number, which is the next free one if it is new."""
        return add_keyed(self, word_key(word, size), word, size)

    cdef int translate(
        self, Vocabulary other, intp token_type, const int32_t* words, int32_t* numbers, bint grow
    ) except -1 nogil:
        """Write our number for each of the other's tokens. A new one is added, or else gets -1.

        `numbers` has one place per token of the other's type. For pairs, `words` is the result of
        this call for words.
        """
        cdef KeyTable* table = &self.tables[token_type]
        cdef const uint64_t* keys = other.tables[token_type].keys
        cdef intp k, size, start = 0, n = other.tables[token_type].n
        cdef const uint8_t* word
        cdef uint64_t renumbered[BATCH]
        cdef const uint64_t* batch = renumbered
        cdef int32_t first, second
        if token_type == WORDS:
            for k in range(n):
                if k % BATCH == 0:
                    fetch(table, keys + k, min(<intp>BATCH, n - k))
                word, size = other.letters + other.bounds[k], other.bounds[k + 1] - other.bounds[k]
                if grow:
                    numbers[k] = add_keyed(self, keys[k], word, size)
                else:
                    numbers[k] = <int32_t>table.buckets[word_bucket(self, keys[k], word, size)] - 1
            return 0
        while start < n:
            size = min(<intp>BATCH, n - start)
            if token_type == PAIRS:
                for k in range(size):
                    first, second = <int32_t>first_of_pair(keys[k]), words[second_of_pair(keys[k])]
                    if second < 0 or (first >= 0 and words[first] < 0):
                        renumbered[k] = <uint64_t>-1  # no pair's key
                    else:
                        renumbered[k] = pair_key(words[first] if first >= 0 else first, second)
            else:
                batch = keys
            if grow:
                add_keys(table, batch, size, numbers + start)
            else:
                find_keys(table, batch, size, numbers + start)
            keys, start = keys + size, start + size
        return 0

    @property
    def sizes(self):
        """The numbers of words, pairs and character triples."""
        return self.tables[WORDS].n, self.tables[PAIRS].n, self.tables[CHARACTERS].n

    def numbers_of(self, Vocabulary other not None):
        """By type, our number for each of the other's tokens, or -1. Rows are filled up with 0."""
        cdef int32_t[:, ::1] numbers = np.zeros((N_TOKEN_TYPES, max(other.sizes) + 1), np.int32)
        cdef intp token_type
        for token_type in range(N_TOKEN_TYPES):
            self.translate(other, token_type, &numbers[0, 0], &numbers[token_type, 0], False)
        return numbers.base

    def add_words_of(self, Vocabulary other not None):
        require(other is not self)
        cdef int32_t[::1] numbers = np.empty(other.tables[WORDS].n + 1, np.int32)
        self.translate(other, WORDS, NULL, &numbers[0], True)

    def count_unknown(self, Vocabulary other not None):
        """How many of the other's tokens are not among ours."""
        return np.count_nonzero(self.numbers_of(other) < 0)

    def word(self, intp number):
        require(0 <= number < self.tables[WORDS].n)
        return self.letters[self.bounds[number]:self.bounds[number + 1]].decode(
            "utf-8", "surrogatepass"
        )

    def to_arrays(self):
        """The words' UTF-8 end to end, their sizes, and the keys of the pairs and the triples."""
        cdef intp n_words = self.tables[WORDS].n
        bounds = np.frombuffer((<char*>self.bounds)[:8 * (n_words + 1)], np.int64)
        letters = np.frombuffer(self.letters[:self.bounds[n_words]], np.uint8)
        return letters, np.diff(bounds), self.keys(PAIRS), self.keys(CHARACTERS)

    def keys(self, intp token_type):
        require(token_type == PAIRS or token_type == CHARACTERS)
        cdef const KeyTable* table = &self.tables[token_type]
        if not table.n:
            return np.empty(0, np.uint64)
        return np.frombuffer((<char*>table.keys)[:table.n * sizeof(uint64_t)], np.uint64)

    @staticmethod
    def from_arrays(
        const uint8_t[::1] letters not None, const int64_t[::1] sizes not None,
        const uint64_t[::1] pairs not None, const uint64_t[::1] triples not None,
    ):
        """The inverse of `to_arrays`. Raises ValueError for what that cannot have given."""
        cdef Vocabulary self = Vocabulary()
        cdef const uint8_t[::1] padded = np.append(letters, np.zeros(PADDING + 1, np.uint8))
        cdef int32_t[::1] numbers = np.empty(max(pairs.shape[0], triples.shape[0]) + 1, np.int32)
        cdef intp k, first, start = 0, n_words = sizes.shape[0]
        if np.max(letters, initial=0) == 0xFF:
            raise ValueError("the words are not UTF-8")
        self.expect_words(n_words, letters.shape[0])
        for k in range(n_words):
            if not 0 < sizes[k] <= letters.shape[0] - start:
                raise ValueError("the sizes of the words do not fit their letters")
            self.add_word(&padded[start], sizes[k])
            start += sizes[k]
        if start != letters.shape[0]:
            raise ValueError("some letters belong to no word")
        for k in range(pairs.shape[0]):
            first = first_of_pair(pairs[k])
            if not OPENING <= first < n_words or second_of_pair(pairs[k]) >= n_words:
                raise ValueError("a pair has a word that is not listed")
        if pairs.shape[0]:
            add_keys(&self.tables[PAIRS], &pairs[0], pairs.shape[0], &numbers[0])
        if triples.shape[0]:
            add_keys(&self.tables[CHARACTERS], &triples[0], triples.shape[0], &numbers[0])
        if self.sizes != (n_words, pairs.shape[0], triples.shape[0]):
            raise ValueError("a term is listed twice")
        return self
