from libc.stdint cimport int32_t

from ..common.vector cimport intp
from ..common.workspace cimport Workspace
from ..reading.blocks cimport Block, Entries, Reader
from ..reading.decoding cimport Decoder

cdef struct Group:
    # Rows of positive weight. Without weights, each counts 1.
    intp n
    const intp* rows
    const int32_t* labels
    const double* weights
    # False in a dry run, which checks the rows and changes nothing.
    bint commit
    # The columns that this call may add to.
    intp first_column, stop_column

cdef struct Tile:
    # The counts that one call owns.
    intp first_column, stop_column, first_class, stop_class

cdef struct Stored:
    # How much of a group stores a value in one column. The rest of the group is zeros.
    double weight
    intp rows


cdef class Counter:
    cdef intp n_classes, n_columns
    # The most columns and cells that it wants in a block.
    cdef intp max_width, block_cells
    # Whether a group must be of one class, and whether rows are sorted by class at all.
    cdef bint by_class, sorts

    cdef void set_size(self, intp n_classes, intp n_columns, intp n_cells, bint by_class) noexcept
    cdef bint suits_any_order(self, Reader X) noexcept nogil
    cdef int add_in_any_order(
        self, Reader X, const Group* group, Block* block, Workspace work
    ) except -1 nogil
    cdef int add_block(
        self, Reader X, const Group* group, Block* block, Workspace work
    ) except -1 nogil
    cdef int add_entries(self, Reader X, const Group* group, Workspace work) except -1 nogil
    cdef int add_window(
        self, Reader X, const Group* window, Block* block, intp height, Workspace work
    ) except -1 nogil
    cdef int add_rows(
        self, Reader X, const int32_t* labels, const double* weights, Tile tile, bint commit,
        Workspace work,
    ) except -1 nogil


cdef class ValueCounter(Counter):
    cdef Decoder decoder

    cdef void add_value(
        self, intp label, intp column, double value, double weight, bint repeated
    ) noexcept nogil


cdef inline double weight_of(const Group* group, intp i) noexcept nogil:
    return group.weights[i] if group.weights else 1.0


cdef inline int owned_entries(
    Decoder decoder, Reader X, const Group* group, intp i, Entries* row, Workspace work
) except -1 nogil:
    """Read the group's row i, less the columns of other calls. Returns whether it has gaps."""
    cdef bint has_gaps = decoder.entries(X, group.rows[i], NULL, 0, row, work)
    cdef intp k, kept = 0
    if group.stop_column - group.first_column < X.n_columns:
        for k in range(row.n):
            row.columns[kept], row.values[kept] = row.columns[k], row.values[k]
            kept += group.first_column <= row.columns[k] < group.stop_column
        row.n = kept
    return has_gaps


cdef Stored* nothing_stored(intp n_columns, Workspace work) except NULL nogil
cdef double total_weight(const Group* group) noexcept nogil
