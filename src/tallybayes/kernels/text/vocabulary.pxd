cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from .key_table cimport TermTable
from ..common.vector cimport intp

cdef enum:
    WORDS, PAIRS, CHARACTERS, N_BLOCKS

cdef enum:
    # Words are read eight bytes at a time, so this many must be readable past their end.
    PADDING = 8


cdef inline uint64_t pair_key(int32_t first, int32_t second) noexcept nogil:
    """From the numbers of two words. A first word of -1 is the start of the text."""
    return <uint64_t>(first + 1) << 32 | <uint64_t>second


@cython.final
cdef class Vocabulary:
    cdef TermTable tables[N_BLOCKS]
    # Word k is the UTF-8 in letters[bounds[k] : bounds[k + 1]].
    cdef uint8_t* letters
    cdef int64_t* bounds
    cdef intp letter_room, bound_room

    cdef int clear(self, intp block, intp n_slots) except -1 nogil
    cdef int expect_words(self, intp n_words, intp n_letters) except -1 nogil
    cdef int expect_all(self, Vocabulary other) except -1 nogil
    cdef int32_t add_word(self, const uint8_t* word, intp size) except -1 nogil
    cdef int translate(
        self, Vocabulary other, intp block, const int32_t* words, int32_t* numbers, bint grow
    ) except -1 nogil
