"""The linear term for bits, which sums its table's rows by subsets."""

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ..common.checks cimport is_shaped, require
from ..common.vector cimport LANES, intp, round_up, sole_bytes, vec, vec_add, vec_load, vec_store
from ..common.workspace cimport BITS, GAPS, PACKED, SUBSET_SUMS, Workspace
from ..reading.blocks cimport MAX_WIDTH, Block, Entries, Reader
from ..reading.decoding cimport Binarizer
from .accumulation cimport Codes, Listed, Scores, Table, add_codes, add_listed_rows
from .batch_walk cimport Walk, append, begin_walk, next_block, reserve_list
from .terms cimport Batch, LikelihoodKernel, add_constant, largest, padded, scores_from

cdef extern from *:
    # Multiplying by these moves the lowest bit of each of 8 or 4 bytes to the top, in order.
    const uint64_t GATHER_EIGHT "0x0102040810204080ULL"
    const uint32_t GATHER_FOUR "0x10204080U"


cdef inline void pack_bits(const uint8_t* bits, intp n, int size, sole_bytes codes) noexcept nogil:
    """Pack 8 or 4 bytes of 0 or 1 into each of n codes."""
    cdef uint64_t eight
    cdef uint32_t four
    cdef intp k
    if size == 8:
        for k in range(n):
            memcpy(&eight, bits + 8 * k, 8)
            codes[k] = <uint8_t>((eight * GATHER_EIGHT) >> (64 - 8))
    else:
        for k in range(n):
            memcpy(&four, bits + 4 * k, 4)
            codes[k] = <uint8_t>((four * GATHER_FOUR) >> (32 - 4))


cdef inline void sum_subsets(
    const double* rows, intp stride, intp n_rows, intp width, double* sums
) noexcept nogil:
    """The sum of every subset of a few table rows, numbered by its bits."""
    cdef intp bit, subset, v, n_subsets
    cdef vec added
    memset(sums, 0, width * sizeof(double))
    for bit in range(n_rows):
        n_subsets = <intp>1 << bit
        for v in range(width // LANES):
            added = vec_load(rows + bit * stride + v * LANES)
            for subset in range(n_subsets):
                vec_store(
                    sums + (n_subsets + subset) * width + v * LANES,
                    vec_add(vec_load(sums + subset * width + v * LANES), added),
                )


cdef class BitTerm(LikelihoodKernel):
    """scores += zero_score + the sum over j of bit(x[j]) * table[j]

    A missing cell takes back what its 0 added. Most data has none, so the table of those, which
    `make_zero_rows` returns, is only asked for when one turns up.
    """

    cdef Binarizer binarizer
    cdef object make_zero_rows
    cdef list zero_row_owners
    cdef const double* zero_rows

    def __init__(self, Binarizer decoder, table, intp n_columns, zero_score, make_zero_rows):
        self.hold(decoder, table, n_columns, len(zero_score))
        self.binarizer, self.n_columns = decoder, n_columns
        self.base = padded(zero_score, self.n_classes)
        self.magnitude = largest(self.base)
        self.make_zero_rows, self.zero_row_owners = make_zero_rows, []

    cdef int fetch_zero_rows(self) except -1 with gil:
        cdef const double[:, ::1] rows = self.make_zero_rows()
        require(is_shaped(rows, self.table_owner.shape[0], self.table.stride))
        # Threads may race to here. All their tables are equal, and all are kept alive.
        self.zero_row_owners.append(rows.base)
        self.zero_rows = &rows[0, 0]
        return 0

    cdef int add_listed(self, Listed* listed, bint missing, Scores scores) except -1 nogil:
        if missing and not self.zero_rows:
            self.fetch_zero_rows()
        add_listed_rows(
            listed, Table(self.zero_rows, self.table.stride) if missing else self.table, scores
        )
        return 0

    cdef int add_dense(
        self, Reader X, const Batch* batch, Scores scores, Workspace work
    ) except -1 nogil:
        # With enough rows it pays to sum all subsets of 4 or 8 columns, and look those up.
        cdef int size = 8 if batch.n >= 512 else 4 if batch.n >= 8 else 0
        cdef intp i, step, stop, first = 0
        cdef uint8_t* codes = <uint8_t*>work.reserve(PACKED, batch.n * (MAX_WIDTH // max(size, 4)))
        cdef uint8_t* bits
        cdef uint8_t* gaps
        cdef bint has_gaps
        cdef Scores row
        cdef Walk walk
        cdef Block* block = &walk.block
        add_constant(scores, batch.n, &self.base[0], self.n_classes)
        while first < self.n_columns:
            stop = min(first + MAX_WIDTH, self.n_columns)
            begin_walk(&walk, X, first, stop, MAX_WIDTH, 8192)
            while next_block(&walk, batch):
                step = round_up(block.width, 8)
                bits = <uint8_t*>work.reserve(BITS, block.n * step)
                gaps = <uint8_t*>work.reserve(GAPS, block.n * step)
                if step != block.width:
                    memset(bits, 0, block.n * step)
                has_gaps = self.binarizer.bits(X, block, step, bits, gaps, work)
                for i in range(walk.done, walk.done + block.n):
                    row = scores_from(scores, i)
                    if size:
                        pack_bits(
                            bits, step // size, size,
                            codes + i * (MAX_WIDTH // size) + (block.first - first) // size,
                        )
                    else:
                        self.add_marked(bits, block, False, row, work)
                    if has_gaps:
                        self.add_marked(gaps, block, True, row, work)
                    bits, gaps = bits + step, gaps + step
            if size:
                self.add_packed(codes, batch.n, size, first, stop, scores, work)
            first = stop
        return 0

    cdef int add_marked(
        self, const uint8_t* marks, const Block* block, bint missing, Scores scores, Workspace work
    ) except -1 nogil:
        cdef Listed listed
        cdef intp j
        reserve_list(&listed, block.width, work)
        for j in range(block.width):
            append(&listed, block.first + j, -1 if missing else 1, marks[j])
        return self.add_listed(&listed, missing, scores)

    cdef int add_packed(
        self, const uint8_t* codes, intp n_rows, int size, intp first, intp stop, Scores scores,
        Workspace work,
    ) except -1 nogil:
        """Take a few vectors of classes and 64 columns at a time, so the sums stay in cache."""
        cdef intp stride = self.table.stride, lane = 0, width, start, column, k
        cdef intp subsets_per_code = 1 << size, n_subsets = 64 // size * subsets_per_code
        cdef double* sums = <double*>work.reserve(SUBSET_SUMS, n_subsets * 3 * sizeof(vec))
        cdef int32_t offsets[16]
        cdef Codes strip = Codes(NULL, n_rows, 0, MAX_WIDTH // size, &offsets[0], NULL, 0)
        for k in range(16):
            offsets[k] = <int32_t>(k * subsets_per_code)
        while lane < stride:
            width, start = min(round_up(stride - lane, LANES), 3 * LANES), first
            while start < stop:
                strip.rows = codes + (start - first) // size
                strip.width = (min(64, stop - start) + size - 1) // size
                for k in range(strip.width):
                    column = start + k * size
                    sum_subsets(
                        self.table.rows + column * stride + lane, stride,
                        min(<intp>size, stop - column), width, sums + offsets[k] * width,
                    )
                add_codes(strip, Table(sums, width), Scores(scores.rows + lane, scores.pitch))
                start += 64
            lane += width
        return 0

    cdef int add_entries(
        self, const Entries* entries, Scores scores, Workspace work
    ) except -1 nogil:
        cdef const double* x = entries.values
        cdef double threshold = self.binarizer.threshold
        cdef Listed listed
        cdef intp k, n_missing = 0
        reserve_list(&listed, entries.n, work)
        for k in range(entries.n):
            append(&listed, entries.columns[k], 1, x[k] > threshold)
            n_missing += x[k] != x[k]
        add_constant(scores, 1, &self.base[0], self.n_classes)
        self.add_listed(&listed, False, scores)
        if n_missing:
            listed.n = 0
            for k in range(entries.n):
                append(&listed, entries.columns[k], -1, x[k] != x[k])
            self.add_listed(&listed, True, scores)
        return 0
