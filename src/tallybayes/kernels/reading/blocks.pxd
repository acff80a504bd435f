from libc.stdint cimport int32_t, uint8_t

from ..common.vector cimport LANES, intp, prefetch
from ..common.workspace cimport CACHE_LINE, Workspace

cdef enum:
    # The most rows in a block: a multiple of four that an 8-bit counter can hold.
    MAX_ROWS = 248
    # The most columns that a kernel keeps in first-level cache. Not a power of two, at which
    # arrays of this length would evict each other.
    MAX_WIDTH = 832

cdef struct Block:
    # What to read: columns first to first + width of n rows.
    const intp* rows
    intp n, first, width
    # How many more rows, those that will be read next, follow in that list.
    intp n_ahead
    # Where each row is: a pointer to double, uint8 or int32, as the last stage left it.
    const void* cells[MAX_ROWS]
    # Whether each row ends where the next begins.
    bint contiguous

cdef struct Upcoming:
    # Where the next block's cells lie, to fetch meanwhile. It is never read, so it may be past X.
    # The steps are to the next four rows, the next of those, and the next column.
    size_t start, group_step, row_step, step

cdef struct Entries:
    # One row's cells, each column at most once. Without columns, it is a whole dense row.
    intp n
    int32_t* columns
    double* values


cdef class Reader:
    cdef readonly intp n_rows, n_columns
    cdef readonly bint sparse
    cdef bint holds_bytes, holds_whole_numbers, row_major
    # Whether each row's cells lie in one piece.
    cdef bint in_runs
    cdef object owners
    cdef const char* data
    cdef int type_number
    cdef intp item_size, row_step, column_step
    cdef const intp* selected
    # If some columns were widened from narrow floats: the bytes that each column's cells had.
    cdef const uint8_t* float_sizes
    # CSR input only. If it is not `sparse`, blocks of it are spread out and read as dense.
    cdef const char* indices
    cdef const char* indptr
    cdef bint wide_indices, wide_indptr
    cdef intp n_stored, n_source_columns
    cdef const int32_t* renumbered

    cdef int adopt(self, values) except -1
    cdef int read_reals(self, Block* block, Workspace work) except -1 nogil
    cdef int read_bytes(self, Block* block, Workspace work) except -1 nogil
    cdef bint point_at_integers(self, Block* block) noexcept nogil
    cdef int read_row(self, intp row, Entries* entries, Workspace work) except -1 nogil
    cdef int read_entries(
        self, intp row, const int32_t* always, intp n_always, Entries* entries, Workspace work
    ) except -1 nogil


cdef inline intp column_of(const Entries* cells, intp first, intp k) noexcept nogil:
    return cells.columns[k] if cells.columns else first + k


cdef inline intp float_size(Reader X, intp column) noexcept nogil:
    if X.float_sizes:
        return X.float_sizes[column]
    return 8 if X.holds_whole_numbers else X.item_size


cdef inline const char* row_ahead(Reader X, const Block* block, intp i) noexcept nogil:
    """Where row i of the next block lies, or NULL if there is none in one piece."""
    if i >= block.n_ahead or not X.in_runs:
        return NULL
    return X.data + block.rows[block.n + i] * X.row_step + block.first * X.item_size


cdef inline Upcoming block_after(Reader X, const Block* block) noexcept nogil:
    """For a block of consecutive rows."""
    cdef size_t row_step = X.row_step if X.in_runs else 0, step = X.item_size if X.in_runs else 0
    cdef size_t start = <size_t>X.data + (block.rows[0] + block.n) * row_step + block.first * step
    if row_step == block.width * step:
        # Rows that follow each other come fastest in the order of memory.
        return Upcoming(start, 4 * row_step, LANES * step, 4 * step)
    return Upcoming(start, 4 * row_step, row_step, step)


cdef inline void look_ahead(Reader X, const Block* block, intp i) noexcept nogil:
    """Start fetching row i of the next block. Processors don't foresee scattered rows.

    Call it while working on row i, so that the work overlaps the wait.
    """
    cdef const char* start = row_ahead(X, block, i)
    cdef intp line
    if start:
        for line in range((block.width * X.item_size + 2 * CACHE_LINE - 2) // CACHE_LINE):
            prefetch(start + line * CACHE_LINE)


cpdef bint is_readable(values) noexcept
cpdef Reader dense_reader(values, selected=*)
