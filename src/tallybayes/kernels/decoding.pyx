"""Check the values of a block, and turn them into bits or table slots."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint32_t, uint64_t

from .blocks cimport MAX_ROWS, SLOTS, TILE
from .vector cimport sole_bytes, sole_ints, to_bits

import numpy as np

from .faults import BadCell, Outgrown

cdef enum:
    GAP = 1
    BAD = 2
    MISSING_LEVEL = -1
    # Byte values become levels in fixed-point arithmetic with this many fractional bits.
    POINT = 20


cdef int refuse_cell(Reader X, intp row, intp column, double value) except -1 with gil:
    raise BadCell(X, row, column, value)


cdef int outgrow() except -1 with gil:
    raise Outgrown


cdef inline double fraction(double x) noexcept nogil:
    """Zero for a whole number. From 2**52 on, every double is one."""
    cdef double size = min(fabs(x), 4503599627370496.0)
    return ((size + 4503599627370496.0) - 4503599627370496.0) - size


cdef inline bint looks_clean(Decoder rule, const double* x, intp n, bint whole) noexcept nogil:
    """A screen in integer arithmetic, which every instruction set vectorises. NaN fails it."""
    cdef uint64_t sign = <uint64_t>1 << 63, limit = to_bits(rule.largest)
    cdef uint64_t excess = 0, signs = 0, fractions = 0
    cdef intp j
    for j in range(n):
        excess |= limit - (to_bits(x[j]) & ~sign)
        signs |= to_bits(x[j])
    if whole:
        for j in range(n):
            fractions |= to_bits(fraction(x[j]))
    return not (fractions or (excess | (0 if rule.signed_values else signs)) & sign)


cdef inline int faults_in(Decoder rule, const double* x, intp n) noexcept nogil:
    cdef double largest = rule.largest, smallest = -largest if rule.signed_values else 0
    cdef uint64_t gaps = 0, outside = 0, fractions = 0
    cdef intp j
    for j in range(n):
        gaps |= x[j] != x[j]
        outside |= (x[j] < smallest) | (x[j] > largest)
    if rule.whole_values:
        for j in range(n):
            fractions |= fabs(fraction(x[j])) > 0
    if outside or fractions or (gaps and not rule.gaps_allowed):
        return BAD
    return GAP if gaps else 0


cdef inline int inspect(Decoder rule, Reader X, const double* x, intp n) noexcept nogil:
    if looks_clean(rule, x, n, rule.whole_values and not X.holds_whole_numbers):
        return 0
    return faults_in(rule, x, n)


cdef class Decoder:
    """Reads float64, and raises BadCell for a value outside its rule. NaN is a missing cell.

    Its methods return whether any cell was missing.
    """

    def __init__(self, double largest, *, bint signed_values, bint whole_values, bint gaps_allowed):
        self.largest, self.signed_values = largest, signed_values
        self.whole_values, self.gaps_allowed = whole_values, gaps_allowed

    cdef int check(self, Reader X, const Block* block) except -1 nogil:
        cdef intp i, j
        cdef int found = 0
        cdef const double* row
        if X.holds_bytes and self.largest >= 255:
            return False
        if block.contiguous:
            found = inspect(self, X, <const double*>block.cells[0], block.n * block.width)
        else:
            for i in range(block.n):
                found |= inspect(self, X, <const double*>block.cells[i], block.width)
        if found & BAD:
            for i in range(block.n):
                row = <const double*>block.cells[i]
                for j in range(block.width):
                    if faults_in(self, row + j, 1) == BAD:
                        refuse_cell(X, block.rows[i], block.first + j, row[j])
        return found != 0

    cdef int reals(self, Reader X, Block* block, Workspace work) except -1 nogil:
        X.read_reals(block, work)
        return self.check(X, block)

    cdef int entries(
        self, Reader X, intp row, const int32_t* always, intp n_always, Entries* entries,
        Workspace work,
    ) except -1 nogil:
        cdef intp k
        X.read_entries(row, always, n_always, entries, work)
        cdef int found = inspect(self, X, entries.values, entries.n)
        if found == BAD:
            for k in range(entries.n):
                if faults_in(self, entries.values + k, 1) == BAD:
                    refuse_cell(X, row, entries.columns[k], entries.values[k])
        return found != 0


cdef inline uint8_t compare_bytes(
    const uint8_t* x, intp n, uint8_t threshold, sole_bytes bits
) noexcept nogil:
    """Returns the union of the values' bits."""
    cdef uint8_t seen = 0
    cdef intp j
    for j in range(n):
        bits[j] = x[j] > threshold
        seen |= x[j]
    return seen


cdef inline void compare_reals(
    const double* x, intp n, double threshold, sole_bytes bits, sole_bytes gaps
) noexcept nogil:
    cdef intp j
    for j in range(n):
        bits[j] = x[j] > threshold
    if gaps:
        for j in range(n):
            gaps[j] = x[j] != x[j]


cdef class Binarizer(Decoder):
    """Reads `x > threshold` as 1. Without a threshold, only 0 and 1 are allowed."""

    def __init__(self, threshold):
        cdef bint strict = threshold is None
        Decoder.__init__(
            self, 1 if strict else np.finfo(float).max,
            signed_values=not strict, whole_values=strict, gaps_allowed=True,
        )
        self.threshold = 0 if strict else threshold
        if not self.threshold >= 0:
            raise ValueError("The threshold must not be negative, so that unstored cells are 0.")

    cdef int bits(
        self, Reader X, Block* block, intp step, uint8_t* bits, uint8_t* gaps, Workspace work
    ) except -1 nogil:
        """Write a byte per cell in rows `step` apart. `gaps` is written only if there are any."""
        cdef intp i, n, width
        cdef uint8_t seen = 0, threshold = <uint8_t>min(self.threshold, 255)
        cdef bint has_gaps = False
        if X.holds_bytes:
            X.read_bytes(block, work)
            n, width = runs_of(block, step)
            for i in range(n):
                seen |= compare_bytes(
                    <const uint8_t*>block.cells[i], width, threshold, bits + i * step
                )
            if seen <= self.largest:
                return False
        has_gaps = self.reals(X, block, work)
        n, width = runs_of(block, step)
        for i in range(n):
            compare_reals(
                <const double*>block.cells[i], width, self.threshold, bits + i * step,
                gaps + i * step if has_gaps else NULL,
            )
        return has_gaps


cdef inline (intp, intp) runs_of(const Block* block, intp step) noexcept nogil:
    """How many runs of what length cover the block. One long run beats many short rows."""
    if block.contiguous and step == block.width:
        return 1, block.n * block.width
    return block.n, block.width


cdef inline void levels_of_reals(
    Leveler rule, const double* x, intp n, sole_ints levels
) noexcept nogil:
    cdef double level, low = rule.low, span = rule.span, n_levels = rule.n_levels
    cdef intp j
    if rule.n_levels:
        for j in range(n):
            level = (x[j] - low) * n_levels / span
            level = level if level > 0 else 0
            level = level if level < n_levels - 1 else n_levels - 1
            levels[j] = <int32_t>(level if x[j] == x[j] else <double>MISSING_LEVEL)
    else:
        for j in range(n):
            level = 2147483647.0 if x[j] > 2147483647.0 else x[j]
            levels[j] = <int32_t>(level if level >= 0 else <double>MISSING_LEVEL)


cdef inline void levels_of_bytes(
    Leveler rule, const uint8_t* x, intp n, sole_ints levels
) noexcept nogil:
    cdef int32_t factor = rule.byte_factor, offset = rule.byte_offset, top = rule.n_levels - 1
    cdef intp j
    if rule.n_levels:
        for j in range(n):
            levels[j] = min(max(x[j] * factor + offset, 0) >> POINT, top)
    else:
        for j in range(n):
            levels[j] = x[j]


cdef inline int32_t slot_of(int32_t level, const int32_t* offset, int32_t skip) noexcept nogil:
    cdef uint32_t slot = <uint32_t>offset[0] + <uint32_t>level
    return <int32_t>slot if <uint32_t>level < <uint32_t>(offset[1] - offset[0]) else skip


cdef inline int32_t place_levels(
    sole_ints levels, const int32_t* offsets, const int32_t* columns, intp n, int32_t skip
) noexcept nogil:
    """Turn levels into slots. Returns whether any lay beyond its column's last."""
    cdef int32_t beyond = 0
    cdef const int32_t* offset
    cdef intp j
    for j in range(n):
        offset = offsets + (columns[j] if columns else j)
        beyond |= levels[j] >= offset[1] - offset[0]
        levels[j] = slot_of(levels[j], offset, skip)
    return beyond


cdef class Leveler(Decoder):
    """Reads level codes, or cuts values into `n_levels`, and gives each cell's row in a table.

    Column j owns the slots from offsets[j] to offsets[j + 1]. Missing cells and unknown levels
    get one more slot after all those.
    """

    def __init__(
        self, offsets, int32_t n_levels=0, double low=0, double high=0, bint whole_values=True
    ):
        Decoder.__init__(
            self, np.finfo(float).max,
            signed_values=n_levels > 0, whole_values=whole_values, gaps_allowed=True,
        )
        if offsets[0] != 0 or (np.diff(offsets) < 0).any() or offsets.max() >= 2 ** 31 - 1:
            raise ValueError("Offsets must rise from 0, and fit in 32 bits.")
        self.offsets = offsets.astype(np.int32)
        self.n_columns = len(offsets) - 1
        self.n_slots = self.offsets[self.n_columns]
        self.n_levels, self.low = max(n_levels, 0), low
        self.span = high - low if high > low else INFINITY
        self.has_byte_formula = self.n_levels == 0 or find_byte_formula(self)

    cdef int block_slots(
        self, Reader X, Block* block, bint must_fit, Workspace work
    ) except -1 nogil:
        """Leave the block pointing at slots. With `must_fit`, an unknown level raises Outgrown."""
        cdef intp i, n, width, step = block.width
        cdef int32_t* slots = <int32_t*>work.reserve(SLOTS, block.n * step * sizeof(int32_t))
        cdef const int32_t* offsets = &self.offsets[block.first]
        cdef bint has_gaps = False, as_bytes = X.holds_bytes and self.has_byte_formula
        cdef int32_t beyond = 0
        if as_bytes:
            X.read_bytes(block, work)
        else:
            has_gaps = self.reals(X, block, work)
        n, width = runs_of(block, step)
        for i in range(n):
            if as_bytes:
                levels_of_bytes(self, <const uint8_t*>block.cells[i], width, slots + i * step)
            else:
                levels_of_reals(self, <const double*>block.cells[i], width, slots + i * step)
        for i in range(block.n):
            beyond |= place_levels(slots + i * step, offsets, NULL, step, <int32_t>self.n_slots)
            block.cells[i] = slots + i * step
        if beyond and must_fit:
            outgrow()
        return has_gaps

    cdef int entry_slots(
        self, const Entries* entries, intp first, bint must_fit, int32_t* slots
    ) except -1 nogil:
        """The slots of checked entries. If they have no columns, they start at column `first`."""
        levels_of_reals(self, entries.values, entries.n, slots)
        cdef const int32_t* offsets = &self.offsets[0 if entries.columns else first]
        if place_levels(slots, offsets, entries.columns, entries.n, <int32_t>self.n_slots):
            if must_fit:
                outgrow()
        return 0

    cdef int32_t zero_slot(self, intp column) noexcept nogil:
        cdef double zero = 0
        cdef int32_t level
        levels_of_reals(self, &zero, 1, &level)
        return slot_of(level, &self.offsets[column], <int32_t>self.n_slots)

    def write_levels(self, Reader X not None, int32_t[:, ::1] out not None):
        """Write the level of each cell of a dense X, or -1 where it is missing or unknown."""
        if X.sparse or not X.n_columns == self.n_columns == out.shape[1] or X.n_rows != len(out):
            raise ValueError("The reader, the offsets and the output differ in shape.")
        cdef Workspace work = Workspace()
        cdef intp rows[MAX_ROWS]
        cdef intp i, j, start = 0, batch = min(<intp>MAX_ROWS, 8 + 4096 // max(X.n_columns, 1))
        cdef int32_t skip = <int32_t>self.n_slots
        cdef const int32_t* slots
        cdef const int32_t* offsets
        cdef int32_t* levels
        cdef Block block
        with nogil:
            while start < X.n_rows:
                block.rows, block.n, block.first = rows, min(batch, X.n_rows - start), 0
                for i in range(block.n):
                    rows[i] = start + i
                while block.first < X.n_columns:
                    block.width = min(<intp>TILE, X.n_columns - block.first)
                    self.block_slots(X, &block, False, work)
                    offsets = &self.offsets[block.first]
                    for i in range(block.n):
                        slots, levels = <const int32_t*>block.cells[i], &out[rows[i], block.first]
                        for j in range(block.width):
                            levels[j] = slots[j] - (offsets[j] if slots[j] != skip else skip + 1)
                    block.first += block.width
                start += block.n


cdef bint find_byte_formula(Leveler rule) noexcept:
    """Try the fixed-point form of the cut on all 256 bytes; it is used only if all agree."""
    cdef double factor = rule.n_levels / rule.span * (1 << POINT)
    cdef double offset = -rule.low * factor
    if not 255 * (factor + 1) + fabs(offset) + 1 < 2147483647.0:
        return False
    rule.byte_factor, rule.byte_offset = <int32_t>factor + 1, <int32_t>offset
    cdef uint8_t values[256]
    cdef double reals[256]
    cdef int32_t quick[256]
    cdef int32_t exact[256]
    cdef int value
    for value in range(256):
        values[value], reals[value] = value, value
    levels_of_bytes(rule, values, 256, quick)
    levels_of_reals(rule, reals, 256, exact)
    for value in range(256):
        if quick[value] != exact[value]:
            return False
    return True
