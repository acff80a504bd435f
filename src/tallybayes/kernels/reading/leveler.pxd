from libc.stdint cimport int32_t, uint8_t

from ..common.vector cimport intp
from ..common.workspace cimport Workspace
from .blocks cimport Block, Entries, Reader
from .decoding cimport Decoder

cdef struct ByteCut:
    int32_t factor, offset, top


cdef class Leveler(Decoder):
    cdef readonly intp n_columns, n_slots
    cdef const int32_t[::1] offsets, widths
    cdef int32_t n_levels
    cdef ByteCut byte_cut
    # With edges, the first two are the centres and the scales of the grids.
    cdef const double[::1] lows, spans, edges
    # The column of each place in a run of repeated rows.
    cdef const int32_t[::1] owners
    cdef const uint8_t[::1] grids
    cdef intp repeats, widest
    cdef bint has_one_range, has_edges, has_byte_formula

    cdef int block_levels(self, Reader X, Block* block, Workspace work) except -1 nogil
    cdef bint fits_bytes(self, Reader X) noexcept nogil
    cdef int block_codes(
        self, Reader X, Block* block, uint8_t* codes, intp step, Workspace work
    ) except -1 nogil
    cdef int block_slots(
        self, Reader X, Block* block, bint must_fit, Workspace work
    ) except -1 nogil
    cdef int entry_slots(
        self, const Entries* entries, intp first, bint must_fit, int32_t* slots
    ) except -1 nogil
    cdef int32_t zero_slot(self, intp column) noexcept nogil


cdef inline int32_t spare_slot(Leveler leveler, intp column) noexcept nogil:
    return leveler.offsets[column] + leveler.widths[column]
