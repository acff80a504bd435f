from libc.stdint cimport int32_t, uint8_t

from ..common.vector cimport intp, vec, vec_fma, vec_load, vec_mul, vec_sub
from ..reading.blocks cimport Block, Upcoming

cdef struct Table:
    # Rows of one value per class, `stride` apart. A vector load from any row stays in bounds.
    const double* rows
    intp stride

cdef struct Scores:
    # Rows of running sums, `pitch` apart: whole vectors, and room for a multiple of four rows.
    double* rows
    intp pitch

cdef struct Listed:
    # Chosen rows of a table, each with a factor and, for squares, the value to measure.
    # Without rows they are the first n, and without factors each counts once.
    intp n
    int32_t* rows
    double* factors
    double* values

cdef struct Codes:
    # A byte per cell, in rows `step` apart. Column j's code counts table rows from offsets[j].
    const uint8_t* rows
    intp n, width, step
    const int32_t* offsets
    # The piece of the table that will be needed next, to fetch meanwhile.
    const double* upcoming
    intp n_upcoming

# A Gaussian table has these rows for each column, and after them all a row of log heights for each.
cdef enum:
    CENTRE, CURVATURE, GAUSSIAN_ROWS

# The size of each of these types is its number, for loops that the compiler unrolls.
cdef struct One:
    char size[1]

cdef struct Two:
    char size[2]

cdef struct Three:
    char size[3]

cdef enum:
    # Rows that share each load from the table, and hide the latency of each other's additions.
    ROWS = 4


cdef inline vec plus_square(vec total, vec x, const double* entry, intp stride) noexcept nogil:
    # Subtracting before squaring keeps the digits of values far from zero, such as timestamps.
    cdef vec distance = vec_sub(x, vec_load(entry + CENTRE * stride))
    return vec_fma(vec_mul(distance, vec_load(entry + CURVATURE * stride)), distance, total)


cdef void add_products(Block* reals, Table table, Scores scores, Upcoming upcoming) noexcept nogil
cdef void add_squares(Block* reals, Table table, Scores scores, Upcoming upcoming) noexcept nogil
cdef void add_slots(Block* slots, Table table, Scores scores) noexcept nogil
cdef void add_codes(Codes codes, Table table, Scores scores) noexcept nogil
cdef void add_listed_rows(Listed* listed, Table table, Scores scores) noexcept nogil
cdef void add_listed_squares(Listed* listed, Table table, Scores scores) noexcept nogil
