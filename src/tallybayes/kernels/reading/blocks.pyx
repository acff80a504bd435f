"""Read any dense or CSR matrix in cache-sized blocks, so that each hot loop exists once."""

cimport numpy as cnp
from libc.math cimport fabs
from libc.stdint cimport int8_t, int16_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from ..common.checks cimport is_index
from ..common.hashing cimport bucket_after, home_bucket, mix, n_buckets
from ..common.workspace cimport CELLS, ENTRIES, ENTRY_HASH

import numpy as np

from ..common.faults import malformed

cnp.import_array()

ctypedef fused Number:
    uint8_t
    int8_t
    uint16_t
    int16_t
    uint32_t
    int32_t
    uint64_t
    int64_t
    float
    double

ctypedef fused Cell:
    uint8_t
    double

ctypedef fused Index:
    int32_t
    int64_t

cdef enum:
    BOOL, UINT8, INT8, UINT16, INT16, UINT32, INT32, UINT64, INT64, FLOAT32, FLOAT64, UNREADABLE

cdef enum:
    # So many columns of float64 fill a whole cache line of a copy.
    GROUP = 8
    # A hash table this sparse has next to no collisions.
    BUCKETS_PER_ENTRY = 8
    # Positions in a row are kept in 32 bits.
    MAX_HASH_BITS = 31

cdef extern from *:
    # Larger values that are stored twice can add up to infinity, and those to NaN.
    const double LARGEST_SUMMAND "1e290"


cdef int refuse_structure(const char* fault) except -1 with gil:
    raise malformed(fault.decode())


cdef int type_number_of(cnp.ndarray values) noexcept:
    cdef int size = cnp.PyArray_ITEMSIZE(values)
    cdef int log_size = (size >= 2) + (size >= 4) + (size >= 8)
    if not cnp.PyArray_ISBEHAVED_RO(values):
        return UNREADABLE
    if cnp.PyArray_TYPE(values) == cnp.NPY_BOOL:
        return BOOL
    if cnp.PyArray_ISINTEGER(values):
        return (INT8 if cnp.PyArray_ISSIGNED(values) else UINT8) + 2 * log_size
    if cnp.PyArray_TYPE(values) == cnp.NPY_FLOAT:
        return FLOAT32
    return FLOAT64 if cnp.PyArray_TYPE(values) == cnp.NPY_DOUBLE else UNREADABLE


cpdef bint is_readable(values) noexcept:
    """Whether kernels can read this array in place: aligned, native numbers of a common type."""
    return cnp.PyArray_Check(values) and type_number_of(values) != UNREADABLE


cdef inline const char* row_start(Reader X, const Block* block, intp i) noexcept nogil:
    return X.data + block.rows[i] * X.row_step


cdef inline void gather_by_columns(
    const Number* _type, Reader X, const Block* block, Cell* out
) noexcept nogil:
    """A group of columns at a time, while the next group is fetched."""
    cdef intp i, j, k, group, at
    cdef intp n = block.n, width = block.width, step = X.column_step, row_step = X.row_step
    cdef const intp* rows = block.rows
    cdef const intp* selected = X.selected + block.first if X.selected else NULL
    cdef const char* source
    cdef const char* sources[2 * GROUP]
    for group in range(width // GROUP):
        for k in range(2 * GROUP):
            j = min(GROUP * group + k, width - 1)
            sources[k] = X.data + (selected[j] if selected else block.first + j) * step
        for i in range(n):
            at = rows[i] * row_step
            prefetch(sources[GROUP + i % GROUP] + at)
            for k in range(GROUP):
                out[i * width + GROUP * group + k] = <Cell>(<const Number*>(sources[k] + at))[0]
    for j in range(width // GROUP * GROUP, width):
        source = X.data + (selected[j] if selected else block.first + j) * step
        for i in range(n):
            out[i * width + j] = <Cell>(<const Number*>(source + rows[i] * row_step))[0]


cdef void gather(const Number* _type, Reader X, const Block* block, Cell* out) noexcept nogil:
    """Copy a block to consecutive rows, walking the source in the order it lies in memory."""
    cdef intp i, j, n = block.n, width = block.width, step = X.column_step
    cdef const intp* selected = X.selected + block.first if X.selected else NULL
    cdef const char* source
    if not X.row_major:
        gather_by_columns(_type, X, block, out)
    elif selected:
        for i in range(n):
            source = row_start(X, block, i)
            for j in range(width):
                out[i * width + j] = <Cell>(<const Number*>(source + selected[j] * step))[0]
    elif step == sizeof(Number):
        if is_one_run(X, block):
            n, width = 1, n * width
        for i in range(n):
            source = row_start(X, block, i) + block.first * step
            for j in range(width):
                out[i * width + j] = <Cell>(<const Number*>source)[j]
    else:
        for i in range(n):
            source = row_start(X, block, i) + block.first * step
            for j in range(width):
                out[i * width + j] = <Cell>(<const Number*>(source + j * step))[0]


cdef inline bint is_one_run(Reader X, const Block* block) noexcept nogil:
    cdef intp i, jumps = 0
    if X.row_step != block.width * X.item_size:
        return False
    for i in range(block.n):
        jumps |= block.rows[i] - block.rows[0] - i
    return jumps == 0


cdef void gather_reals(Reader X, const Block* block, double* out) noexcept nogil:
    if X.type_number <= UINT8:
        gather(<const uint8_t*>NULL, X, block, out)
    elif X.type_number == INT8:
        gather(<const int8_t*>NULL, X, block, out)
    elif X.type_number == UINT16:
        gather(<const uint16_t*>NULL, X, block, out)
    elif X.type_number == INT16:
        gather(<const int16_t*>NULL, X, block, out)
    elif X.type_number == UINT32:
        gather(<const uint32_t*>NULL, X, block, out)
    elif X.type_number == INT32:
        gather(<const int32_t*>NULL, X, block, out)
    elif X.type_number == UINT64:
        gather(<const uint64_t*>NULL, X, block, out)
    elif X.type_number == INT64:
        gather(<const int64_t*>NULL, X, block, out)
    elif X.type_number == FLOAT32:
        gather(<const float*>NULL, X, block, out)
    else:
        gather(<const double*>NULL, X, block, out)


cdef bint point_in_place(Reader X, Block* block) noexcept nogil:
    """Point the block at X itself, if its rows lie there in one piece each."""
    cdef intp i
    if not X.in_runs:
        return False
    for i in range(block.n):
        block.cells[i] = row_start(X, block, i) + block.first * X.item_size
    block.contiguous = is_one_run(X, block)
    return True


cdef void point_at_copy(Block* block, const Cell* copy) noexcept nogil:
    cdef intp i
    for i in range(block.n):
        block.cells[i] = copy + i * block.width
    block.contiguous = True


cdef int copy_columns(const Index* indices, intp n, intp limit, int32_t* out) noexcept nogil:
    """Returns -1 for an index out of range, 1 if they rise strictly, and else 0."""
    cdef intp k
    cdef Index index, outside = 0, last = <Index>(limit - 1)
    cdef int32_t unordered = 0
    for k in range(n):
        index = indices[k]
        outside |= (index < 0) | (index > last)
        out[k] = <int32_t>index
    for k in range(1, n):
        unordered |= out[k] <= out[k - 1]
    return -1 if outside else not unordered


cdef int sum_repeats(Entries* entries, bint as_booleans, Workspace work) except -1 nogil:
    """Merge entries of the same column, through a hash table as small as the row."""
    cdef int bits = 4
    while n_buckets(bits) < <size_t>(BUCKETS_PER_ENTRY * entries.n) and bits < MAX_HASH_BITS:
        bits += 1
    cdef size_t place, size = n_buckets(bits)
    cdef int32_t* positions = <int32_t*>work.reserve(ENTRY_HASH, size * sizeof(int32_t))
    cdef int32_t* columns = entries.columns
    cdef double* values = entries.values
    cdef int32_t column, kept = 0
    cdef intp k, earlier
    memset(positions, 0, size * sizeof(int32_t))
    for k in range(entries.n):
        column = columns[k]
        place = home_bucket(mix(<uint32_t>column), bits)
        while positions[place] and columns[positions[place] - 1] != column:
            place = bucket_after(place, bits)
        if positions[place]:
            earlier = positions[place] - 1
            values[earlier] += values[k]
            if as_booleans:
                values[earlier] = min(values[earlier], 1)
        else:
            columns[kept], values[kept] = column, values[k]
            kept += 1
            positions[place] = kept
    entries.n = kept
    return 0


cdef inline int64_t index_at(const char* indices, bint wide, intp i) noexcept nogil:
    return (<const int64_t*>indices)[i] if wide else (<const int32_t*>indices)[i]


cdef inline int64_t row_end(Reader X, intp row, int64_t start, int64_t limit) except -1 nogil:
    cdef int64_t stop = index_at(X.indptr, X.wide_indptr, row + 1)
    if not 0 <= start <= stop <= limit:
        refuse_structure("an indptr range that runs backwards or past the stored values")
    return stop


cdef int read_stored(
    Reader X, intp row, intp n_rows, intp n_spare, Entries* entries, Workspace work
) except -1 nogil:
    """Copy and check what consecutive rows store. Returns whether the columns rise strictly."""
    cdef int64_t start = index_at(X.indptr, X.wide_indptr, row)
    cdef intp n = row_end(X, row + n_rows - 1, start, X.n_stored) - start
    cdef size_t entry_size = sizeof(double) + sizeof(int32_t)
    entries.n, entries.values = n, <double*>work.reserve(ENTRIES, (n + n_spare) * entry_size)
    entries.columns = <int32_t*>(entries.values + n + n_spare)
    cdef intp limit = X.n_source_columns
    cdef int ordered
    if X.wide_indices:
        ordered = copy_columns(<const int64_t*>X.indices + start, n, limit, entries.columns)
    else:
        ordered = copy_columns(<const int32_t*>X.indices + start, n, limit, entries.columns)
    if ordered < 0:
        refuse_structure("a column index outside the matrix")
    # The stored values are read as the one row of a dense matrix.
    cdef intp only_row = 0
    cdef Block block
    block.rows, block.n, block.first, block.width = &only_row, 1, start, n
    gather_reals(X, &block, entries.values)
    return ordered


cdef int spread_out(Reader X, const Block* block, double* out, Workspace work) except -1 nogil:
    """Write CSR rows as a dense block. Runs of consecutive rows are read in one go."""
    cdef intp i = 0, k, column, n_together
    cdef int64_t first, start, stop
    cdef Entries entries
    memset(out, 0, block.n * block.width * sizeof(double))
    while i < block.n:
        n_together = 1
        while i + n_together < block.n and block.rows[i + n_together] == block.rows[i] + n_together:
            n_together += 1
        read_stored(X, block.rows[i], n_together, 0, &entries, work)
        first = stop = index_at(X.indptr, X.wide_indptr, block.rows[i])
        for _ in range(n_together):
            start, stop = stop, row_end(X, block.rows[i], stop, first + entries.n)
            for k in range(start - first, stop - first):
                column = X.renumbered[entries.columns[k]] if X.renumbered else entries.columns[k]
                if is_index(column - block.first, block.width):
                    out[i * block.width + column - block.first] += entries.values[k]
            i += 1
    if X.type_number == BOOL:
        for k in range(block.n * block.width):
            out[k] = min(out[k], 1)
    return 0


cdef class Reader:
    """Some columns of a matrix. Made by `dense_reader` and `sparse_reader`."""

    cdef int adopt(self, values) except -1:
        if not is_readable(values):
            raise TypeError("Kernels read aligned arrays of native numbers only.")
        self.data = <const char*>cnp.PyArray_DATA(values)
        self.item_size = cnp.PyArray_ITEMSIZE(values)
        self.type_number = type_number_of(values)
        self.holds_bytes = self.type_number <= UINT8
        self.holds_whole_numbers = self.type_number < FLOAT32
        return 0

    cdef int read_reals(self, Block* block, Workspace work) except -1 nogil:
        if self.type_number == FLOAT64 and point_in_place(self, block):
            return 0
        cdef double* copy = <double*>work.reserve(CELLS, block.n * block.width * sizeof(double))
        if self.indptr:
            spread_out(self, block, copy, work)
        else:
            gather_reals(self, block, copy)
        point_at_copy(block, copy)
        return 0

    cdef int read_bytes(self, Block* block, Workspace work) except -1 nogil:
        if point_in_place(self, block):
            return 0
        cdef uint8_t* copy = <uint8_t*>work.reserve(CELLS, block.n * block.width)
        gather(<const uint8_t*>NULL, self, block, copy)
        point_at_copy(block, copy)
        return 0

    cdef bint point_at_integers(self, Block* block) noexcept nogil:
        """Point the block at X itself, if that is rows of int64, as level codes usually are."""
        return self.type_number == INT64 and point_in_place(self, block)

    cdef int read_row(self, intp row, Entries* entries, Workspace work) except -1 nogil:
        """Read one row, dense or sparse, without checking its values."""
        if self.sparse:
            return self.read_entries(row, NULL, 0, entries, work)
        cdef Block block
        block.rows, block.n, block.first, block.width = &row, 1, 0, self.n_columns
        self.read_reals(&block, work)
        entries[0] = Entries(self.n_columns, NULL, <double*>block.cells[0])
        return 0

    cdef int read_entries(
        self, intp row, const int32_t* always, intp n_always, Entries* entries, Workspace work
    ) except -1 nogil:
        """Read a sparse row. The columns in `always` are listed even where nothing is stored."""
        cdef intp k, kept
        cdef bint ordered = read_stored(self, row, 1, n_always, entries, work)
        cdef intp n = entries.n
        cdef int32_t* columns = entries.columns
        cdef double* values = entries.values
        if self.renumbered:
            kept = 0
            for k in range(n):
                columns[kept], values[kept] = self.renumbered[columns[k]], values[k]
                kept += columns[kept] >= 0
            n = kept
        for k in range(n_always):
            columns[n + k], values[n + k] = always[k], 0
        entries.n = n + n_always
        if n_always or not ordered:
            sum_repeats(entries, self.type_number == BOOL, work)
        return 0

    def widened_from(self, const uint8_t[::1] float_sizes not None):
        """Say how many bytes each column's floats had before they were copied for this reader."""
        if not 0 < float_sizes.shape[0] == self.n_columns:
            raise ValueError("There must be a size for each column.")
        self.float_sizes, self.owners = &float_sizes[0], (self.owners, float_sizes)

    def visit_zeros(self):
        """Have kernels read a sparse matrix's unstored cells too, as if it were dense."""
        self.sparse = False

    def may_have_gaps(self):
        """False if no cell is missing. Only the values that a sparse matrix stores are read."""
        if self.holds_whole_numbers or not self.indptr:
            return not self.holds_whole_numbers
        cdef intp k, odd = 0, start = max(index_at(self.indptr, self.wide_indptr, 0), 0)
        cdef intp stop = min(index_at(self.indptr, self.wide_indptr, self.n_rows), self.n_stored)
        if self.type_number == FLOAT32:
            for k in range(start, stop):
                odd |= not fabs((<const float*>self.data)[k]) < LARGEST_SUMMAND
        else:
            for k in range(start, stop):
                odd |= not fabs((<const double*>self.data)[k]) < LARGEST_SUMMAND
        return odd != 0


cdef cnp.ndarray checked_selection(selected, intp n_columns):
    selected = np.array(selected, dtype=np.intp, ndmin=1)
    if selected.ndim != 1 or ((selected < 0) | (selected >= n_columns)).any():
        raise IndexError("A selected column lies outside the matrix.")
    return selected


cpdef Reader dense_reader(values, selected=None):
    """Read the `selected` columns, by default all, of a 2-D array with any strides."""
    cdef Reader X = Reader.__new__(Reader)
    X.adopt(values)
    if cnp.PyArray_NDIM(values) != 2:
        raise ValueError("A dense reader needs a 2-D array.")
    X.n_rows, X.n_columns = cnp.PyArray_DIM(values, 0), cnp.PyArray_DIM(values, 1)
    X.row_step, X.column_step = cnp.PyArray_STRIDE(values, 0), cnp.PyArray_STRIDE(values, 1)
    X.row_major = X.n_rows == 1 or abs(X.column_step) <= abs(X.row_step)
    X.owners = values
    if selected is not None:
        selected = checked_selection(selected, X.n_columns)
        X.selected, X.n_columns = <const intp*>cnp.PyArray_DATA(selected), len(selected)
        X.owners = values, selected
    X.in_runs = selected is None and X.column_step == X.item_size
    return X


cdef class Columns:
    """1-D arrays of one length and dtype, wherever they lie, as the columns of a matrix."""

    cdef tuple arrays
    # From the first one, in bytes.
    cdef cnp.ndarray distances

    def __cinit__(self, arrays):
        self.arrays = tuple(arrays)
        cdef cnp.ndarray column, first = self.arrays[0]
        cdef list distances = []
        for column in self.arrays:
            if (
                not is_readable(column) or type_number_of(column) != type_number_of(first)
                or cnp.PyArray_NDIM(column) != 1 or len(column) != len(first)
                or not cnp.PyArray_IS_C_CONTIGUOUS(column)
            ):
                raise ValueError("The columns must be contiguous, and of one length and dtype.")
            distances.append(<intp>cnp.PyArray_DATA(column) - <intp>cnp.PyArray_DATA(first))
        self.distances = np.array(distances, np.intp)

    def reader(self, slice rows not None, selected=None):
        cdef Reader X = dense_reader(self.arrays[0][rows, None])
        cdef cnp.ndarray distances = self.distances
        if selected is not None:
            distances = distances.take(checked_selection(selected, len(distances)))
        # With a step of one byte, a selection of columns can lie anywhere.
        X.selected, X.column_step = <const intp*>cnp.PyArray_DATA(distances), 1
        X.n_columns, X.row_major, X.in_runs = len(distances), False, False
        X.owners = self, distances
        return X


cdef bint is_wide_index(indices) except -1:
    cdef int type_number = type_number_of(indices) if is_readable(indices) else UNREADABLE
    if type_number != INT32 and type_number != INT64:
        raise TypeError("Kernels read 32- and 64-bit indices only.")
    return type_number == INT64


def sparse_reader(data, indices, indptr, intp n_columns, selected=None, bint as_dense=False):
    """Read the `selected` columns of a CSR matrix. Each row's structure is checked as it's read."""
    cdef Reader X = Reader.__new__(Reader)
    X.adopt(data)
    X.wide_indices, X.wide_indptr = is_wide_index(indices), is_wide_index(indptr)
    for array in (data, indices, indptr):
        if cnp.PyArray_NDIM(array) != 1 or not cnp.PyArray_IS_C_CONTIGUOUS(array):
            raise ValueError("A sparse reader needs contiguous 1-D arrays.")
    if len(indptr) == 0 or not 0 <= n_columns < 2 ** 31:
        raise ValueError("A sparse reader needs an indptr, and fewer than 2**31 columns.")
    X.sparse, X.row_major, X.holds_bytes = not as_dense, True, False
    X.column_step = X.item_size
    X.indices = <const char*>cnp.PyArray_DATA(indices)
    X.indptr = <const char*>cnp.PyArray_DATA(indptr)
    X.n_rows, X.n_stored = len(indptr) - 1, min(len(data), len(indices))
    X.n_columns = X.n_source_columns = n_columns
    renumbered = None
    if selected is not None:
        selected = checked_selection(selected, n_columns)
        renumbered = np.full(n_columns, -1, dtype=np.int32)
        renumbered[selected] = np.arange(len(selected))
        X.renumbered, X.n_columns = <const int32_t*>cnp.PyArray_DATA(renumbered), len(selected)
    X.owners = data, indices, indptr, renumbered
    return X
