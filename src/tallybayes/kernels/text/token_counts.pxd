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


cdef int extend(Chains* chains, intp n_tokens, intp n_more) except -1 nogil


cdef inline int32_t* add_count(
    Chains* chains, int32_t* link, int32_t label, double count
) noexcept nogil:
    """Add to the class's cell in the list from `link` on. Returns the link to that cell."""
    while link[0] >= 0 and chains.cells[link[0]].label > label:
        link = &chains.cells[link[0]].next
    if link[0] >= 0 and chains.cells[link[0]].label == label:
        chains.cells[link[0]].count += count
    else:
        chains.cells[chains.n_cells] = Cell(count, label, link[0])
        link[0] = <int32_t>chains.n_cells
        chains.n_cells += 1
    return link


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
