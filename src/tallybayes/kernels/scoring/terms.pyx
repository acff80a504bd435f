"""Lookup, linear and quadratic terms. Each adds to scores: (rows, classes), for rows x."""

from libc.string cimport memset

from ..common.vector cimport LANES, round_up, vec_add, vec_load, vec_store
from ..common.workspace cimport PACKED
from ..reading.blocks cimport MAX_WIDTH, Block, block_after, column_of
from ..reading.decoding cimport refuse_cell
from ..reading.leveler cimport Leveler
from .accumulation cimport (
    GAUSSIAN_ROWS, Codes, Listed, add_codes, add_listed_rows, add_listed_squares, add_products,
    add_slots, add_squares,
)
from .batch_walk cimport Walk, append, begin_walk, next_block, reserve_list
from .few_classes cimport ByClass, add_by_class, are_few, turn

import numpy as np

cdef enum:
    STRIP_BYTES = 36000


def new_table(intp n_rows, intp n_classes):
    """An aligned table to fill, then rows of zeros so that no vector load runs past the end.

    Rows are padded to whole vectors. For a few classes they are packed closer than that, to keep
    the table small, and the lanes that spill into the next row are ignored.
    """
    cdef intp stride = round_up(n_classes, 2 if n_classes <= 4 else LANES)
    cdef intp size = (n_rows + spare_rows(stride)) * stride
    cdef double[::1] memory = np.empty(size + 8)
    cdef intp skip = (64 - <size_t>&memory[0] % 64) % 64 // sizeof(double)
    memset(&memory[skip + n_rows * stride], 0, spare_rows(stride) * stride * sizeof(double))
    return memory.base[skip:skip + size].reshape(-1, stride)


cdef inline intp spare_rows(intp stride) noexcept nogil:
    return (LANES - 1) // stride


cdef void add_constant(
    Scores scores, intp n_rows, const double* constant, intp n_classes
) noexcept nogil:
    cdef intp i, v, n_vectors = round_up(n_classes, LANES) // LANES
    cdef double* row
    for i in range(n_rows):
        for v in range(n_vectors):
            row = scores.rows + i * scores.pitch + v * LANES
            vec_store(row, vec_add(vec_load(row), vec_load(constant + v * LANES)))


cdef double[::1] padded(values, intp n_classes):
    result = np.zeros(round_up(n_classes, LANES))
    result[:n_classes] = values
    return result


cdef double largest(const double[::1] values) noexcept:
    cdef double size = 0
    cdef intp k
    for k in range(values.shape[0]):
        size = max(size, values[k], -values[k])
    return size


cdef class LikelihoodKernel:
    """A table from `new_table`, and the rule that reads rows of X for it. Never changes."""

    cdef int hold(self, Decoder decoder, table, intp n_rows, intp n_classes) except -1:
        self.decoder, self.table_owner, self.n_classes = decoder, table, n_classes
        cdef intp stride = self.table_owner.shape[1]
        if (
            decoder is None or not 0 < n_classes <= stride <= round_up(n_classes, LANES)
            or (stride > LANES and stride % LANES) or not 0 < n_rows < 2 ** 31
            or self.table_owner.shape[0] < n_rows + spare_rows(stride)
        ):
            raise ValueError("The table does not fit its columns and classes.")
        self.table = Table(&self.table_owner[0, 0], stride)
        return 0

    cdef int read_entries(
        self, Reader X, intp row, Entries* entries, Workspace work
    ) except -1 nogil:
        if self.always is None or self.always.shape[0] == 0:
            return self.decoder.entries(X, row, NULL, 0, entries, work)
        return self.decoder.entries(X, row, &self.always[0], self.always.shape[0], entries, work)

    cdef int add(self, Reader X, const Batch* batch, Scores scores, Workspace work) except -1 nogil:
        cdef Entries entries
        cdef intp i
        if not X.sparse:
            return self.add_dense(X, batch, scores, work)
        for i in range(batch.n):
            self.read_entries(X, batch.start + i, &entries, work)
            self.add_entries(&entries, scores_from(scores, i), work)
        return 0

    cdef int add_dense(
        self, Reader X, const Batch* batch, Scores scores, Workspace work
    ) except -1 nogil:
        return 0

    cdef int add_entries(
        self, const Entries* entries, Scores scores, Workspace work
    ) except -1 nogil:
        return 0

    def __cinit__(self):
        self.always = None


cdef int take_back_missing(
    Table constants, const Entries* cells, intp first, Scores scores, Workspace work
) except -1 nogil:
    """Rows start from the sum of all columns' constants, which a missing cell must not add."""
    cdef Listed listed
    cdef intp k
    reserve_list(&listed, cells.n, work)
    for k in range(cells.n):
        append(&listed, column_of(cells, first, k), -1, cells.values[k] != cells.values[k])
    if listed.n:
        add_listed_rows(&listed, constants, scores)
    return 0


cdef inline Table rows_from(Table table, intp row) noexcept nogil:
    return Table(table.rows + row * table.stride, table.stride)


cdef class RealKernel(LikelihoodKernel):
    """The walk over dense rows that linear and quadratic terms share."""

    cdef int add_cells(
        self, const Entries* cells, intp first, Scores scores, Workspace work
    ) except -1 nogil:
        """One row, which may have gaps."""
        return 0

    cdef int add_reals(
        self, Reader X, const Batch* batch, intp depth, Scores scores, Workspace work
    ) except -1 nogil:
        """Each column has `depth` rows in the table."""
        cdef Walk walk
        cdef Block* block = &walk.block
        cdef ByClass turned = ByClass(NULL, self.n_classes, depth)
        cdef Entries cells
        cdef Scores own
        cdef intp i
        cdef bint is_turned = False, gaps_allowed = self.decoder.gaps_allowed
        # A table too wide for the cache is fetched once a block, so it wants tall, narrow blocks.
        cdef intp stride = self.table.stride, block_cells = 256 * min(max(stride, 8), 128)
        begin_walk(&walk, X, 0, self.n_columns, MAX_WIDTH if stride <= 48 else 128, block_cells)
        while next_block(&walk, batch):
            own = scores_from(scores, walk.done)
            if not walk.done:
                is_turned = are_few(self.n_classes, batch.n, block.width)
                if is_turned:
                    turn(self.table, block, &turned, work)
            X.read_reals(block, work)
            if gaps_allowed and self.decoder.check(X, block):
                for i in range(block.n):
                    cells = Entries(block.width, NULL, <double*>block.cells[i])
                    self.add_cells(&cells, block.first, scores_from(own, i), work)
            elif is_turned:
                add_by_class(block, turned, own, block_after(X, block))
            elif depth == GAUSSIAN_ROWS:
                add_squares(block, self.table, own, block_after(X, block))
            else:
                add_products(block, self.table, own, block_after(X, block))
            # Checked afterwards, from cache, so that the arithmetic overlaps the wait for memory.
            if not gaps_allowed:
                self.decoder.check(X, block)
        return 0


cdef class LinearKernel(RealKernel):
    """scores += the sum over j of x[j] * table[j] + table[columns + j]

    The second half of the table, the constants, is there only if the decoder allows gaps.
    """

    def __init__(self, Decoder decoder not None, table, intp n_columns, intp n_classes):
        self.hold(decoder, table, n_columns * (1 + decoder.gaps_allowed), n_classes)
        self.n_columns = n_columns
        if decoder.gaps_allowed:
            self.base = padded(table[n_columns:2 * n_columns, :n_classes].sum(axis=0), n_classes)
            self.magnitude = largest(self.base)

    cdef int add_dense(
        self, Reader X, const Batch* batch, Scores scores, Workspace work
    ) except -1 nogil:
        if self.decoder.gaps_allowed:
            add_constant(scores, batch.n, &self.base[0], self.n_classes)
        return self.add_reals(X, batch, 1, scores, work)

    cdef int add_cells(
        self, const Entries* cells, intp first, Scores scores, Workspace work
    ) except -1 nogil:
        cdef Listed listed
        cdef const double* x = cells.values
        cdef intp k
        reserve_list(&listed, cells.n, work)
        for k in range(cells.n):
            append(&listed, column_of(cells, first, k), x[k], x[k] == x[k])
        add_listed_rows(&listed, self.table, scores)
        return take_back_missing(rows_from(self.table, self.n_columns), cells, first, scores, work)

    cdef int add_entries(
        self, const Entries* entries, Scores scores, Workspace work
    ) except -1 nogil:
        cdef Listed listed = Listed(entries.n, entries.columns, entries.values, NULL)
        if self.decoder.gaps_allowed:
            add_constant(scores, 1, &self.base[0], self.n_classes)
            return self.add_cells(entries, 0, scores, work)
        add_listed_rows(&listed, self.table, scores)
        return 0


cdef class ZeroRateKernel(LinearKernel):
    """Counts zero factors. A negative count of one would be an infinite factor, and is refused."""

    cdef const uint8_t[::1] has_zero_rate

    def __init__(self, Decoder decoder, table, intp n_columns, intp n_classes):
        LinearKernel.__init__(self, decoder, table, n_columns, n_classes)
        self.has_zero_rate = table[:n_columns, :n_classes].any(axis=1).view(np.uint8)

    cdef int add(self, Reader X, const Batch* batch, Scores scores, Workspace work) except -1 nogil:
        cdef Entries cells
        cdef intp row, k
        for row in range(batch.start, batch.start + batch.n):
            X.read_row(row, &cells, work)
            for k in range(cells.n):
                if cells.values[k] < 0 and self.has_zero_rate[column_of(&cells, 0, k)]:
                    refuse_cell(X, row, column_of(&cells, 0, k), cells.values[k])
        return LinearKernel.add(self, X, batch, scores, work)


cdef class QuadraticKernel(RealKernel):
    """scores += the sum over j of table[2 j + 1] * (x[j] - table[2 j])**2 + table[2 columns + j]

    Every row starts from the sum of all log heights. A sparse row also starts from `at_zero`, what
    zeros add in every column but the `always` ones. Those are the columns in which zero is so
    unlikely that undoing it would lose digits.
    """

    cdef double[::1] log_heights
    cdef uint8_t[::1] in_base

    def __init__(self, Decoder decoder, table, log_heights, at_zero, always):
        self.n_columns = len(always)
        self.hold(decoder, table, (GAUSSIAN_ROWS + 1) * self.n_columns, len(at_zero))
        self.log_heights = padded(log_heights, self.n_classes)
        self.base = padded(log_heights + at_zero, self.n_classes)
        self.magnitude = self.n_columns + largest(self.log_heights) + largest(self.base)
        self.in_base = np.logical_not(always).view(np.uint8)
        self.always = np.flatnonzero(always).astype(np.int32)

    cdef int add_dense(
        self, Reader X, const Batch* batch, Scores scores, Workspace work
    ) except -1 nogil:
        add_constant(scores, batch.n, &self.log_heights[0], self.n_classes)
        return self.add_reals(X, batch, GAUSSIAN_ROWS, scores, work)

    cdef int add_cells(
        self, const Entries* cells, intp first, Scores scores, Workspace work
    ) except -1 nogil:
        """Add each value's square, and take back the log height of each missing cell."""
        cdef Listed listed
        cdef intp k
        cdef Table heights = rows_from(self.table, GAUSSIAN_ROWS * self.n_columns)
        cdef const double* x = cells.values
        reserve_list(&listed, 2 * cells.n, work)
        for k in range(cells.n):
            listed.values[listed.n] = x[k]
            append(&listed, column_of(cells, first, k), 1, x[k] == x[k])
        cdef bint has_gaps = listed.n < cells.n
        if cells.columns:
            for k in range(cells.n):
                listed.values[listed.n] = 0
                append(&listed, cells.columns[k], -1, self.in_base[cells.columns[k]])
        add_listed_squares(&listed, self.table, scores)
        return take_back_missing(heights, cells, first, scores, work) if has_gaps else 0

    cdef int add_entries(
        self, const Entries* entries, Scores scores, Workspace work
    ) except -1 nogil:
        add_constant(scores, 1, &self.base[0], self.n_classes)
        return self.add_cells(entries, 0, scores, work)


cdef class LookupKernel(LikelihoodKernel):
    """scores += the sum over j of table[the slot of x[j]]. Each column's spare row is zeros."""

    cdef Leveler leveler
    cdef const int32_t[::1] zero_slots
    cdef intp strip

    def __init__(self, Leveler decoder not None, table, intp n_classes):
        self.hold(decoder, table, decoder.n_slots, n_classes)
        self.leveler, self.n_columns = decoder, decoder.n_columns
        cdef int32_t[::1] zero_slots = np.empty(self.n_columns, dtype=np.int32)
        cdef intp j, c
        self.base = padded(0, n_classes)
        for j in range(self.n_columns):
            zero_slots[j] = decoder.zero_slot(j)
            for c in range(n_classes):
                self.base[c] += self.table_owner[zero_slots[j], c]
        self.zero_slots, self.magnitude = zero_slots, largest(self.base)
        # As many columns as keep their piece of the table in first-level cache, if any do.
        cdef intp row_size = min(self.table.stride, 3 * LANES) * sizeof(double)
        self.strip = STRIP_BYTES // (decoder.n_slots // self.n_columns * row_size)
        self.strip = min(max(self.strip // 8 * 8, 8), 64)

    cdef int add_dense(
        self, Reader X, const Batch* batch, Scores scores, Workspace work
    ) except -1 nogil:
        cdef Walk walk
        if self.leveler.fits_bytes(X):
            return self.add_as_bytes(X, batch, scores, work)
        begin_walk(&walk, X, 0, self.n_columns, 32, 4096)
        while next_block(&walk, batch):
            self.leveler.block_slots(X, &walk.block, False, work)
            add_slots(&walk.block, self.table, scores_from(scores, walk.done))
        return 0

    cdef int add_as_bytes(
        self, Reader X, const Batch* batch, Scores scores, Workspace work
    ) except -1 nogil:
        """Decode a wide band of all rows, then walk its narrow strips while they are in cache."""
        cdef intp band = min(self.n_columns, MAX_WIDTH // 2 // self.strip * self.strip)
        cdef intp first = 0, stop, start, end
        cdef uint8_t* codes = <uint8_t*>work.reserve(PACKED, batch.n * band)
        cdef const int32_t* offsets = &self.leveler.offsets[0]
        cdef Codes strip
        cdef Walk walk
        while first < self.n_columns:
            stop = min(first + band, self.n_columns)
            strip.n, strip.step = batch.n, stop - first
            begin_walk(&walk, X, first, stop, band, 2048)
            while next_block(&walk, batch):
                self.leveler.block_codes(
                    X, &walk.block, codes + walk.done * strip.step + (walk.block.first - first),
                    strip.step, work,
                )
            while first < stop:
                strip.rows, strip.offsets = codes + (strip.step - (stop - first)), offsets + first
                strip.width = min(self.strip, stop - first)
                first += strip.width
                start, end = self.slot_at(first), self.slot_at(first + self.strip)
                strip.upcoming = self.table.rows + start * self.table.stride
                # Fetching it all pays only if the rows will use most of it.
                strip.n_upcoming = 0
                if batch.n * self.strip > 2 * (end - start):
                    strip.n_upcoming = (end - start) * self.table.stride
                add_codes(strip, self.table, scores)
        return 0

    cdef intp slot_at(self, intp column) noexcept nogil:
        return self.leveler.offsets[column] if column < self.n_columns else self.leveler.n_slots

    cdef int add_entries(
        self, const Entries* entries, Scores scores, Workspace work
    ) except -1 nogil:
        cdef Listed listed
        cdef intp k
        reserve_list(&listed, 2 * entries.n, work)
        self.leveler.entry_slots(entries, 0, False, listed.rows)
        for k in range(entries.n):
            listed.factors[k], listed.factors[entries.n + k] = 1, -1
            listed.rows[entries.n + k] = self.zero_slots[entries.columns[k]]
        listed.n = 2 * entries.n
        add_constant(scores, 1, &self.base[0], self.n_classes)
        add_listed_rows(&listed, self.table, scores)
        return 0
