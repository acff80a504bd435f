cimport cython
from libc.stdint cimport uint8_t, uint32_t

from ..common.vector cimport intp

# What a character does in a text. Letters, digits and marks join into words, and anything else
# but a space is a word by itself.
cdef enum:
    KNOWN = 1
    JOINS = 2
    SPACE = 4
    MARK = 8
    IGNORABLE = 16
    N_CODE_POINTS = 0x110000

# Those flags by code point, filled in for each character that a `Texts` has held.
cdef uint8_t character_flags[N_CODE_POINTS]
# And the three bytes of their `script_of`, the first one highest, or 0.
cdef uint32_t scripts[N_CODE_POINTS]

cdef struct Text:
    const uint8_t* start
    intp size


@cython.final
cdef class Texts:
    cdef Text* rows
    cdef intp n_rows, room
    cdef readonly intp n_bytes
    cdef list owners

    cdef int append(self, const void* start, intp size) except -1
    cdef int append_string(self, str text) except -1
    cdef int append_bytes(self, const uint8_t* start, intp size) except -1
