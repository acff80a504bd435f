"""Check the values of a block, and read them as reals or bits."""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from ..common.checks cimport require
from ..common.float_bits cimport SIGN_BIT, TWO_TO_52
from ..common.vector cimport sole_bytes, to_bits
from .blocks cimport float_size, look_ahead

import numpy as np

from ..common.faults import BadCell, Outgrown

cdef enum:
    GAP = 1
    # Of two faults in a block, the one with the higher number is reported.
    FRACTION = 2
    OUTSIDE = 4


cdef int refuse_cell(Reader X, intp row, intp column, double value) except -1 with gil:
    raise BadCell(X, row, column, value)


cdef int outgrow() except -1 with gil:
    raise Outgrown("X changed while it was counted, or is a malformed sparse matrix.")


cdef inline double fraction(double x) noexcept nogil:
    """Zero for a whole number. Adding 2**52 rounds to one."""
    cdef double size = min(fabs(x), TWO_TO_52)
    return ((size + TWO_TO_52) - TWO_TO_52) - size


cdef inline bint looks_clean(Decoder rule, const double* x, intp n, bint whole) noexcept nogil:
    """A screen in integer arithmetic, which every instruction set vectorises. NaN fails it."""
    cdef uint64_t limit = to_bits(rule.largest), excess = 0, signs = 0, fractions = 0
    cdef intp j
    for j in range(n):
        # Sizes are in the order of their bits, so one above the limit leaves the top bit set.
        excess |= limit - (to_bits(x[j]) & ~SIGN_BIT)
        signs |= to_bits(x[j])
    if whole:
        for j in range(n):
            fractions |= to_bits(fraction(x[j]))
    cdef uint64_t refused_signs = 0 if rule.signed_values else signs
    return not (fractions or (excess | refused_signs) & SIGN_BIT)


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
    if outside or (gaps and not rule.gaps_allowed):
        return OUTSIDE
    return FRACTION if fractions else GAP if gaps else 0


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
                found = max(found, inspect(self, X, <const double*>block.cells[i], block.width))
        if found > GAP:
            for i in range(block.n):
                row = <const double*>block.cells[i]
                for j in range(block.width):
                    if faults_in(self, row + j, 1) == found:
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
        if found > GAP:
            for k in range(entries.n):
                if faults_in(self, entries.values + k, 1) == found:
                    refuse_cell(X, row, entries.columns[k], entries.values[k])
        return found != 0

    def to_array(self, Reader X not None, intp start=0, stop=None):
        """Some rows, by default all, as this reads them, in a dense float64 array."""
        cdef intp row, end = X.n_rows if stop is None else stop
        require(0 <= start <= end <= X.n_rows)
        cdef double[:, ::1] array = np.empty((end - start, X.n_columns))
        cdef Workspace work = Workspace()
        cdef Block block
        block.rows, block.n, block.first, block.width = &row, 1, 0, X.n_columns
        if X.n_columns:
            for row in range(start, end):
                self.reals(X, &block, work)
                memcpy(&array[row - start, 0], block.cells[0], X.n_columns * sizeof(double))
        return array.base


cdef inline void compare_pieces(
    const uint8_t* x, intp n, intp piece, uint8_t threshold, sole_bytes bits
) noexcept nogil:
    """The last piece overlaps the one before it, which spares a scalar tail."""
    cdef intp j, k, first
    for k in range((n + piece - 1) // piece):
        first = min(k * piece, n - piece)
        for j in range(piece):
            bits[first + j] = x[first + j] > threshold


cdef inline void compare_bytes(
    const uint8_t* x, intp n, uint8_t threshold, sole_bytes bits
) noexcept nogil:
    if n >= 64:
        compare_pieces(x, n, 64, threshold, bits)
    elif n >= 16:
        compare_pieces(x, n, 16, threshold, bits)
    else:
        compare_pieces(x, n, 1, threshold, bits)


cdef inline bint are_bits(const uint8_t* x, intp n) noexcept nogil:
    cdef uint8_t seen = 0
    cdef intp j
    for j in range(n):
        seen |= x[j]
    return seen <= 1


cdef inline void compare_reals(
    const double* x, intp n, double threshold, sole_bytes bits, sole_bytes gaps
) noexcept nogil:
    cdef intp j
    for j in range(n):
        bits[j] = x[j] > threshold
    if gaps:
        for j in range(n):
            gaps[j] = x[j] != x[j]


cdef double rounded_up(double threshold, dtype, double largest):
    cdef double rounded = float(dtype(threshold)) if 0 < threshold < largest else 0
    return rounded if rounded > threshold else NAN


cdef inline bint meets_rounding(Binarizer rule, Reader X) noexcept nogil:
    if X.float_sizes:
        return rule.as_half > 0 or rule.as_single > 0
    return float_size(X, 0) == 4 and rule.as_single > 0


cdef inline void clear_equals(Binarizer rule, Reader X, Entries cells, intp first) noexcept nogil:
    """Narrow floats were copied to widen them, so this never writes to the user's X."""
    cdef double rounded = rule.as_single
    cdef intp k, size
    if not X.float_sizes:
        for k in range(cells.n):
            cells.values[k] = 0.0 if cells.values[k] == rounded else cells.values[k]
        return
    for k in range(cells.n):
        size = float_size(X, cells.columns[k] if cells.columns else first + k)
        if size < 8 and cells.values[k] == (rule.as_half if size == 2 else rounded):
            cells.values[k] = 0


PLAIN = Decoder(INFINITY, signed_values=True, whole_values=False, gaps_allowed=True)


cdef class Binarizer(Decoder):
    """Reads `x > threshold` as 1. Without a threshold, only 0 and 1 are allowed.

    A float32 0.3 is a little more than 0.3, but not above a threshold of 0.3: narrow floats that
    equal the threshold in their own type are read as 0.
    """

    def __init__(self, threshold):
        cdef bint strict = threshold is None
        Decoder.__init__(
            self, 1 if strict else DBL_MAX,
            signed_values=not strict, whole_values=strict, gaps_allowed=True,
        )
        self.threshold = 0 if strict else threshold
        if not self.threshold >= 0:
            raise ValueError("The threshold must not be negative, so that unstored cells are 0.")
        self.as_half = rounded_up(self.threshold, np.float16, 65504)
        self.as_single = rounded_up(self.threshold, np.float32, 3.4e38)

    cdef int reals(self, Reader X, Block* block, Workspace work) except -1 nogil:
        cdef bint has_gaps = Decoder.reals(self, X, block, work)
        cdef intp i
        if meets_rounding(self, X):
            for i in range(block.n):
                clear_equals(
                    self, X, Entries(block.width, NULL, <double*>block.cells[i]), block.first
                )
        return has_gaps

    cdef int entries(
        self, Reader X, intp row, const int32_t* always, intp n_always, Entries* entries,
        Workspace work,
    ) except -1 nogil:
        cdef bint has_gaps = Decoder.entries(self, X, row, always, n_always, entries, work)
        if meets_rounding(self, X):
            clear_equals(self, X, entries[0], 0)
        return has_gaps

    cdef int bits(
        self, Reader X, Block* block, intp step, uint8_t* bits, uint8_t* gaps, Workspace work
    ) except -1 nogil:
        """Write a byte per cell in rows `step` apart. `gaps` is written only if there are any."""
        cdef intp i, n, width
        cdef uint8_t threshold = <uint8_t>min(self.threshold, 255)
        cdef bint has_gaps, allowed = True
        if X.holds_bytes:
            X.read_bytes(block, work)
            n, width = runs_of(block, step)
            for i in range(n):
                look_ahead(X, block, i)
                compare_bytes(<const uint8_t*>block.cells[i], width, threshold, bits + i * step)
                if self.whole_values:
                    allowed &= are_bits(<const uint8_t*>block.cells[i], width)
            if allowed:
                return False
        has_gaps = self.reals(X, block, work)
        n, width = runs_of(block, step)
        for i in range(n):
            look_ahead(X, block, i)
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
