"""Add rows of class c and weight w to counts: the counters of bits, of levels and of sums."""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from ..common.float_bits cimport sign_of
from ..common.vector cimport (
    LANES, intp, prefetch, round_up, sole_bytes, sole_reals, vec, vec_add, vec_fma, vec_load,
    vec_or, vec_splat, vec_store,
)
from ..common.workspace cimport BITS, CACHE_LINE, GAPS, PENDING, SLOTS, Workspace
from ..reading.blocks cimport MAX_ROWS, MAX_WIDTH, Block, Entries, Reader, look_ahead, row_ahead
from ..reading.decoding cimport Binarizer, Decoder, outgrow
from ..reading.leveler cimport Leveler, spare_slot
from .grouping cimport (
    Counter, Group, Stored, nothing_stored, owned_entries, total_weight, weight_of,
)

from ..common.faults import Outgrown

cdef enum:
    # The sums of so many classes fit the cache as bytes.
    MAX_PENDING_CLASSES = 64
    # With fewer rows to a class, moving those sums to the counts costs more than they save.
    MIN_PENDING_ROWS = 16
    # One more row could overflow a byte.
    MAX_PENDING_ROWS = 255


cdef inline void sum_pieces(
    const uint8_t* bits, intp n_rows, intp width, intp piece, sole_bytes sums
) noexcept nogil:
    """Sum down the columns, a register's worth at a time. The last piece overlaps its neighbour."""
    cdef uint8_t running[64]
    cdef intp i, j, k, first
    for k in range((width + piece - 1) // piece):
        first = min(k * piece, width - piece)
        for j in range(piece):
            running[j] = 0
        for i in range(n_rows):
            for j in range(piece):
                running[j] += bits[i * width + first + j]
        for j in range(piece):
            sums[first + j] = running[j]


cdef void add_bits(
    sole_reals counts, const uint8_t* bits, const Group* group, intp width, double sign
) noexcept nogil:
    cdef uint8_t whole[MAX_WIDTH]
    cdef double weighted[MAX_WIDTH]
    cdef double weight
    cdef intp i, j
    if group.weights:
        memset(weighted, 0, width * sizeof(double))
        for i in range(group.n):
            weight = group.weights[i]
            for j in range(width):
                weighted[j] += weight * bits[i * width + j]
        for j in range(width):
            counts[j] += sign * weighted[j]
    else:
        if width >= 64:
            sum_pieces(bits, group.n, width, 64, whole)
        elif width >= 16:
            sum_pieces(bits, group.n, width, 16, whole)
        else:
            sum_pieces(bits, group.n, width, 1, whole)
        for j in range(width):
            counts[j] += sign * whole[j]


cdef inline void add_bytes(sole_bytes sums, const uint8_t* bits, intp n_lines) noexcept nogil:
    cdef intp j, line
    for line in range(n_lines):
        for j in range(CACHE_LINE):
            sums[line * CACHE_LINE + j] += bits[line * CACHE_LINE + j]


cdef class BitCounter(Counter):
    """ones[c, j] += w for each 1. Zeros are totals[c] - marked[c, j], so sparse rows skip them.

    A row adds its weight to `totals`, and to `marked` where it has a one or a missing value. Both
    are summed in one order, so a count of zeros that should be 0 is exactly 0. A dense row with a
    weight instead takes that from `marked` where it has a zero, which loses no digits at all.

    `marked` may be None, for "the same as ones", if no cell is missing and no dense row has a
    weight.
    """

    cdef Binarizer decoder
    cdef double[::1] totals
    cdef double[:, ::1] ones, marked
    cdef bint keeps_marked

    def __init__(
        self, Binarizer decoder not None, double[::1] totals not None,
        double[:, ::1] ones not None, double[:, ::1] marked,
    ):
        self.decoder, self.totals, self.ones, self.marked = decoder, totals, ones, marked
        self.keeps_marked = marked is not None
        if len(totals) != len(ones) or (
            self.keeps_marked and (len(marked), marked.shape[1]) != (len(ones), ones.shape[1])
        ):
            raise ValueError("The arrays of the counts differ in shape.")
        self.set_size(len(ones), ones.shape[1], len(ones) * ones.shape[1], True)
        self.max_width, self.block_cells = MAX_WIDTH, 32768

    cdef bint suits_any_order(self, Reader X) noexcept nogil:
        """If all classes' sums fit the cache as bytes, X can be read in its own order."""
        if self.n_classes > MAX_PENDING_CLASSES:
            return False
        return X.n_rows >= MIN_PENDING_ROWS * self.n_classes

    cdef int add_in_any_order(
        self, Reader X, const Group* group, Block* block, Workspace work
    ) except -1 nogil:
        cdef intp i, label, done = 0, width = block.width, step = round_up(width, CACHE_LINE)
        cdef intp height = min(4096 // width if X.row_major else MAX_ROWS, <intp>MAX_ROWS)
        # Rows are added in whole lines, so what follows them lands in the padding of the sums.
        cdef uint8_t* bits = <uint8_t*>work.reserve(BITS, height * width + CACHE_LINE)
        cdef uint8_t* gaps = <uint8_t*>work.reserve(GAPS, height * width + CACHE_LINE)
        cdef uint8_t* sums = <uint8_t*>work.reserve(PENDING, 2 * self.n_classes * step)
        cdef uint8_t* gap_sums = sums + self.n_classes * step
        cdef uint8_t n_pending[MAX_PENDING_CLASSES]
        cdef bint has_gaps
        memset(sums, 0, 2 * self.n_classes * step)
        memset(n_pending, 0, sizeof(n_pending))
        while done < group.n:
            block.rows, block.n = group.rows + done, min(height, group.n - done)
            block.n_ahead = group.n - done - block.n
            has_gaps = self.decoder.bits(X, block, width, bits, gaps, work)
            if has_gaps and not self.keeps_marked:
                outgrow()
            for i in range(block.n):
                label = group.labels[done + i]
                add_bytes(sums + label * step, bits + i * width, step // CACHE_LINE)
                if has_gaps:
                    add_bytes(gap_sums + label * step, gaps + i * width, step // CACHE_LINE)
                n_pending[label] += 1
                if n_pending[label] == MAX_PENDING_ROWS:
                    self.settle(
                        label, MAX_PENDING_ROWS, sums + label * step, gap_sums + label * step, block
                    )
                    n_pending[label] = 0
            done += block.n
        for label in range(self.n_classes):
            if n_pending[label]:
                self.settle(
                    label, n_pending[label], sums + label * step, gap_sums + label * step, block
                )
        return 0

    cdef void settle(
        self, intp label, intp n_rows, sole_bytes sums, sole_bytes gap_sums, const Block* block
    ) noexcept nogil:
        """Move a class's sums from the bytes to the counts."""
        cdef intp j, width = block.width
        cdef double* counts = &self.ones[label, block.first]
        for j in range(width):
            counts[j] += sums[j]
        if self.keeps_marked:
            counts = &self.marked[label, block.first]
            for j in range(width):
                counts[j] += sums[j] + gap_sums[j]
            memset(gap_sums, 0, width)
        memset(sums, 0, width)
        if block.first == 0:
            self.totals[label] += n_rows

    cdef int add_block(
        self, Reader X, const Group* group, Block* block, Workspace work
    ) except -1 nogil:
        cdef intp k, size = block.n * block.width
        cdef uint8_t* bits = <uint8_t*>work.reserve(BITS, size)
        cdef uint8_t* gaps = <uint8_t*>work.reserve(GAPS, size)
        cdef bint has_gaps = self.decoder.bits(X, block, block.width, bits, gaps, work)
        if (has_gaps or group.weights) and not self.keeps_marked:
            outgrow()
        if not group.commit:
            return 0
        add_bits(&self.ones[group.labels[0], block.first], bits, group, block.width, 1)
        if self.keeps_marked:
            if has_gaps:
                for k in range(size):
                    bits[k] |= gaps[k]
            if group.weights:
                for k in range(size):
                    bits[k] = 1 - bits[k]
            add_bits(
                &self.marked[group.labels[0], block.first], bits, group, block.width,
                -1 if group.weights else 1,
            )
        if block.first == 0 and not group.weights:
            self.totals[group.labels[0]] += group.n
        return 0

    cdef int add_entries(self, Reader X, const Group* group, Workspace work) except -1 nogil:
        cdef double weight, threshold = self.decoder.threshold
        cdef double* ones = &self.ones[group.labels[0], 0]
        cdef double* marked = &self.marked[group.labels[0], 0] if self.keeps_marked else NULL
        cdef Entries row
        cdef intp i, k
        for i in range(group.n):
            if owned_entries(self.decoder, X, group, i, &row, work) and not marked:
                outgrow()
            if not group.commit:
                continue
            weight = weight_of(group, i)
            if group.first_column == 0:
                self.totals[group.labels[0]] += weight
            for k in range(row.n):
                ones[row.columns[k]] += weight * (row.values[k] > threshold)
            if marked:
                for k in range(row.n):
                    marked[row.columns[k]] += weight * (not row.values[k] <= threshold)
        return 0


cdef class LevelCounter(Counter):
    """counts[c, slot] += w for the slot of each cell's level. counts: (classes, slots)"""

    cdef Leveler decoder
    cdef double[:, ::1] counts
    cdef bint notes_progress
    cdef intp next_row

    def __init__(self, Leveler decoder not None, double[:, ::1] counts not None):
        if counts.shape[1] != decoder.n_slots:
            raise ValueError("The tally needs a column for each slot.")
        self.decoder, self.counts = decoder, counts
        self.set_size(len(counts), decoder.n_columns, len(counts) * counts.shape[1], False)
        self.max_width, self.block_cells = 256, 2048

    def add_leading(self, Reader X not None, labels, weights):
        """Count rows until a block has a level with no slot. Returns how many rows that was.

        That is none unless rows are counted whole and in order.
        """
        if self.sorts or X.sparse or not X.row_major or X.n_columns > self.max_width:
            return 0
        self.notes_progress = True
        try:
            self.add(X, labels, weights)
        except Outgrown:
            return self.next_row
        return X.n_rows

    cdef int add_block(
        self, Reader X, const Group* group, Block* block, Workspace work
    ) except -1 nogil:
        if self.notes_progress:
            self.next_row = group.rows[0]
        cdef bint has_gaps = self.decoder.block_slots(X, block, True, work)
        cdef intp i, j, width = block.width
        cdef double* counts
        cdef const int32_t* slots
        cdef double weight
        if not group.commit:
            return 0
        for i in range(group.n):
            look_ahead(X, block, i)
            counts = &self.counts[group.labels[i], 0]
            slots, weight = <const int32_t*>block.cells[i], weight_of(group, i)
            for j in range(width // 4):
                counts[slots[4 * j]] += weight
                counts[slots[4 * j + 1]] += weight
                counts[slots[4 * j + 2]] += weight
                counts[slots[4 * j + 3]] += weight
            for j in range(width // 4 * 4, width):
                counts[slots[j]] += weight
            # Missing cells fell into the spare slots, which is cheaper than a branch on each.
            if has_gaps and (i + 1 == group.n or group.labels[i + 1] != group.labels[i]):
                for j in range(block.first, block.first + width):
                    counts[spare_slot(self.decoder, j)] = 0
        return 0

    cdef int add_entries(self, Reader X, const Group* group, Workspace work) except -1 nogil:
        cdef Stored* stored = nothing_stored(self.n_columns, work)
        cdef double* counts = &self.counts[group.labels[0], 0]
        cdef intp i, k, slot
        cdef int32_t* slots
        cdef double weight, total = total_weight(group)
        cdef Entries row
        for i in range(group.n):
            owned_entries(self.decoder, X, group, i, &row, work)
            slots = <int32_t*>work.reserve(SLOTS, row.n * sizeof(int32_t))
            self.decoder.entry_slots(&row, 0, True, slots)
            weight = weight_of(group, i)
            for k in range(row.n):
                stored[row.columns[k]].weight += weight
                stored[row.columns[k]].rows += 1
                if group.commit and row.values[k] == row.values[k]:
                    counts[slots[k]] += weight
        for k in range(group.first_column, group.stop_column):
            if stored[k].rows < group.n:
                slot = self.decoder.zero_slot(k)
                if slot == spare_slot(self.decoder, k):
                    outgrow()
                if group.commit:
                    counts[slot] += total - stored[k].weight
        return 0


cdef struct Seen:
    # The sum of values and the union of their bits. With no sign among those, it bounds them all.
    vec total, bits


cdef inline void add_scaled(
    sole_reals sums, const double* values, double weight, intp n, const char* upcoming, Seen* seen
) noexcept nogil:
    """Fetches as much of `upcoming` as it reads, a line at a time, which keeps memory busy."""
    cdef intp j
    cdef vec x, factor = vec_splat(weight), total = vec_splat(0), bits = vec_splat(0)
    for j in range(n // 8):
        prefetch(upcoming + j * CACHE_LINE)
        for _ in range(8 // LANES):
            x = vec_load(values)
            total, bits = vec_add(total, x), vec_or(bits, x)
            vec_store(sums, vec_fma(factor, x, vec_load(sums)))
            sums, values = sums + LANES, values + LANES
    for j in range(n % 8):
        sums[j] += weight * values[j]
    if n >= 8 and n % 8:
        for j in range(8 // LANES):
            x = vec_load(values + n % 8 - 8 + j * LANES)
            total, bits = vec_add(total, x), vec_or(bits, x)
    seen.total, seen.bits = vec_add(seen.total, total), vec_or(seen.bits, bits)


cdef inline bint are_counts(Seen seen, double largest) noexcept nogil:
    cdef double totals[LANES]
    cdef double bits[LANES]
    cdef intp k, faults = 0
    vec_store(totals, seen.total)
    vec_store(bits, seen.bits)
    for k in range(LANES):
        faults |= (not totals[k] <= largest) | <intp>sign_of(bits[k])
    return not faults


cdef class SumCounter(Counter):
    """counts[c, j] += w x[j]. counts: (classes, columns)"""

    cdef Decoder decoder
    cdef double[:, ::1] counts

    def __init__(self, Decoder decoder not None, double[:, ::1] counts not None):
        self.decoder, self.counts = decoder, counts
        self.set_size(len(counts), counts.shape[1], len(counts) * counts.shape[1], False)
        self.max_width, self.block_cells = MAX_WIDTH, 2048

    cdef int add_block(
        self, Reader X, const Group* group, Block* block, Workspace work
    ) except -1 nogil:
        cdef const char* upcoming
        cdef Seen seen
        cdef intp i
        seen.total = seen.bits = vec_splat(0)
        X.read_reals(block, work)
        if not group.commit:
            self.decoder.check(X, block)
            return 0
        for i in range(group.n):
            upcoming = row_ahead(X, block, i)
            if not upcoming or X.item_size != sizeof(double):
                look_ahead(X, block, i)
                upcoming = <const char*>block.cells[i]
            add_scaled(
                &self.counts[group.labels[i], block.first], <const double*>block.cells[i],
                weight_of(group, i), block.width, upcoming, &seen,
            )
        # Counts that a bad value can spoil are scratch, and are dropped.
        cdef bint was_seen = block.width >= 8 and not self.decoder.whole_values
        if not (was_seen and are_counts(seen, self.decoder.largest)):
            self.decoder.check(X, block)
        return 0

    cdef int add_entries(self, Reader X, const Group* group, Workspace work) except -1 nogil:
        cdef double* counts = &self.counts[group.labels[0], 0]
        cdef double weight
        cdef Entries row
        cdef intp i, k
        for i in range(group.n):
            owned_entries(self.decoder, X, group, i, &row, work)
            weight = weight_of(group, i)
            if group.commit:
                for k in range(row.n):
                    counts[row.columns[k]] += weight * row.values[k]
        return 0
