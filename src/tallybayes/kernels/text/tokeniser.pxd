cimport cython
from libc.stdint cimport int32_t, uint8_t

from ..common.vector cimport intp
from .texts cimport Texts
from .vocabulary cimport N_TOKEN_TYPES, Vocabulary

cdef struct Bag:
    # For each distinct token of one type in a text: how often it came or, once weighed, its value;
    # and its number in the vocabulary that it was last looked up in.
    double* values
    int32_t* numbers
    intp n, value_room, number_room


@cython.final
cdef class Tokeniser:
    cdef readonly Vocabulary tokens
    cdef Bag bags[N_TOKEN_TYPES]
    cdef bint wanted[N_TOKEN_TYPES]
    # How many tokens of each bag come before its opening words or scripts.
    cdef intp n_plain[N_TOKEN_TYPES]
    # The text in lower case, with one space at each end and for each run of spaces.
    cdef uint8_t* line
    cdef intp size, line_room

    cdef int read(self, Texts texts, intp row) except -1 nogil
    cdef int tidy(self, const uint8_t* text, intp size) except -1 nogil
    cdef int count(self, intp token_type, const int32_t* numbers, intp n) except -1 nogil
    cdef int read_words(self) except -1 nogil
    cdef int read_characters(self) except -1 nogil
    cdef int read_scripts(self) except -1 nogil
    cdef void weigh(self) noexcept nogil
    cdef int look_up(self, Vocabulary vocabulary, bint grow) except -1 nogil
