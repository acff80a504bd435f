cimport cython
from libc.stdint cimport int32_t

from ..common.vector cimport intp
from .vocabulary cimport N_TOKEN_TYPES, Vocabulary

cdef struct Cell:
    double count
    # The class, and the token's next cell or -1. Each token's cells go from high classes to low.
    int32_t label, next

cdef struct Chains:
    # Each token's first cell, or -1.
    int32_t* heads
    Cell* cells
    intp n_heads, n_cells, head_room, cell_room


@cython.final
cdef class TokenCounts:
    cdef readonly Vocabulary vocabulary
    cdef readonly intp n_classes
    cdef Chains chains[N_TOKEN_TYPES]
    # (token types, classes): the sum of the counts. One more row has the weight of the texts.
    cdef double[:, ::1] sums
    # Whether tokens were dropped, from these counts or from any that were added to them.
    cdef public bint is_pruned

    cdef int add_type(
        self, TokenCounts other, intp token_type, const int32_t* positions, const int32_t* words,
        int32_t* numbers,
    ) except -1 nogil
