from libc.stdint cimport int32_t, uint8_t

from .blocks cimport Block, Entries, Reader, Workspace
from .vector cimport intp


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


cdef class Leveler(Decoder):
    cdef readonly intp n_columns, n_slots
    cdef const int32_t[::1] offsets, widths
    cdef int32_t n_levels, byte_factor, byte_offset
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


cdef int refuse_cell(Reader X, intp row, intp column, double value) except -1 with gil
cdef int outgrow() except -1 with gil


cdef inline int32_t spare_slot(Leveler leveler, intp column) noexcept nogil:
    return leveler.offsets[column] + leveler.widths[column]
