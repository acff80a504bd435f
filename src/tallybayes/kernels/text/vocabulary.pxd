cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from ..common.vector cimport intp
from .key_table cimport KeyTable

cdef enum:
    WORDS, PAIRS, CHARACTERS, N_TOKEN_TYPES

cdef enum:
    # Words are read eight bytes at a time, so this many must be readable past their end.
    PADDING = 8
    # Enough for any code point, and three of them fit a key.
    CODE_POINT_BITS = 21
    # In place of a pair's first word: the start of the text, and its first few words as a whole.
    START = -1
    OPENING = -2


cdef inline uint64_t pair_key(int32_t first, int32_t second) noexcept nogil:
    """From the numbers of two words."""
    return <uint64_t><uint32_t>(first + 1) << 32 | <uint64_t>second


cdef inline intp first_of_pair(uint64_t key) noexcept nogil:
    return <intp><int32_t>(key >> 32) - 1


cdef inline intp second_of_pair(uint64_t key) noexcept nogil:
    return <uint32_t>key


@cython.final
cdef class Vocabulary:
    cdef KeyTable tables[N_TOKEN_TYPES]
    # Word k is the UTF-8 in letters[bounds[k] : bounds[k + 1]].
    cdef uint8_t* letters
    cdef int64_t* bounds
    cdef intp letter_room, bound_room

    cdef int clear(self, intp token_type, intp min_buckets) except -1 nogil
    cdef int expect_words(self, intp n_words, intp n_letters) except -1 nogil
    cdef int expect_all(self, Vocabulary other) except -1 nogil
    cdef int32_t add_word(self, const uint8_t* word, intp size) except -1 nogil
    cdef int translate(
        self, Vocabulary other, intp token_type, const int32_t* words, int32_t* numbers, bint grow
    ) except -1 nogil
