from libc.stdint cimport int32_t, uint8_t

from ..common.vector cimport intp
from ..common.workspace cimport Workspace
from .blocks cimport Block, Entries, Reader


cdef class Decoder:
    cdef readonly double largest
    cdef bint signed_values, whole_values
    cdef readonly bint gaps_allowed

    cdef int check(self, Reader X, const Block* block) except -1 nogil
    cdef int reals(self, Reader X, Block* block, Workspace work) except -1 nogil
    cdef int entries(
        self, Reader X, intp row, const int32_t* always, intp n_always, Entries* entries,
        Workspace work,
    ) except -1 nogil


cdef class Binarizer(Decoder):
    cdef double threshold
    # The threshold rounded up to 16 and to 32 bits, or NaN where it does not round up.
    cdef double as_half, as_single

    cdef int bits(
        self, Reader X, Block* block, intp step, uint8_t* bits, uint8_t* gaps, Workspace work
    ) except -1 nogil


cdef int refuse_cell(Reader X, intp row, intp column, double value) except -1 with gil
cdef int outgrow() except -1 with gil
