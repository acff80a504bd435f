from ..common.vector cimport intp
from ..common.workspace cimport Workspace
from ..reading.blocks cimport Block, Upcoming
from .accumulation cimport Scores, Table

cdef struct ByClass:
    # Some columns of a table: (classes, vectors of columns, rows of a column, lanes).
    const double* vectors
    intp n_classes
    # A column's rows in the table: 1 for products, and GAUSSIAN_ROWS for squares.
    intp depth

cdef bint are_few(intp n_classes, intp n_rows, intp width) noexcept nogil
cdef int turn(Table table, const Block* block, ByClass* turned, Workspace work) except -1 nogil
cdef void add_by_class(Block* reals, ByClass table, Scores scores, Upcoming upcoming) noexcept nogil
