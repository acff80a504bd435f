"""Check the values of a block, and turn them into bits or table slots."""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from .blocks cimport MAX_ROWS, SLOTS, float_size, look_ahead
from .checks cimport require
from .edge_search cimport GRID_CELLS, bin_from, fill_grid, grid_cell
from .vector cimport sole_bytes, sole_ints, to_bits

import numpy as np

from .faults import BadCell, Outgrown

cdef enum:
    GAP = 1
    # Of two faults in a block, the one with the higher number is reported.
    FRACTION = 2
    OUTSIDE = 4
    MISSING_LEVEL = -1
    # Byte values become levels in fixed-point arithmetic with this many fractional bits.
    POINT = 20


cdef int refuse_cell(Reader X, intp row, intp column, double value) except -1 with gil:
    raise BadCell(X, row, column, value)


cdef int outgrow() except -1 with gil:
    raise Outgrown("X changed while it was counted, or is a malformed sparse matrix.")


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
        for row in range(start, end if X.n_columns else 0):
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
    for k in range(0 if X.float_sizes else cells.n):
        cells.values[k] = 0.0 if cells.values[k] == rounded else cells.values[k]
    for k in range(cells.n if X.float_sizes else 0):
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
        for i in range(block.n if meets_rounding(self, X) else 0):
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


cdef inline int32_t level_of(double x, double low, double span, double n_levels) noexcept nogil:
    cdef double level = (x - low) * n_levels / span
    level = level if level > 0 else 0
    level = level if level < n_levels - 1 else n_levels - 1
    return <int32_t>(level if x == x else <double>MISSING_LEVEL)


cdef void levels_by_edges(
    Leveler rule, const double* x, intp n, intp first, const int32_t* columns, sole_ints levels
) noexcept nogil:
    cdef const double* edges = &rule.edges[0]
    cdef const double* centres = &rule.lows[first]
    cdef const double* scales = &rule.spans[first]
    cdef const int32_t* offsets = &rule.offsets[first]
    cdef const int32_t* widths = &rule.widths[first]
    cdef const int32_t* owners = &rule.owners[first]
    cdef const uint8_t* grids = &rule.grids[0]
    cdef intp j, k, start
    for k in range(0 if columns else n):
        levels[k] = grid_cell(x[k], centres[k], scales[k])
    for k in range(n if columns else 0):
        levels[k] = grid_cell(x[k], centres[columns[k]], scales[columns[k]])
    for k in range(n):
        j = columns[k] if columns else k
        start = grids[<intp>owners[j] * GRID_CELLS + levels[k]]
        levels[k] = bin_from(edges + offsets[j], widths[j], start, x[k])
    for k in range(n):
        levels[k] = levels[k] if x[k] == x[k] else <int32_t>MISSING_LEVEL


cdef int lay_out_edges(Leveler rule, const double[::1] edges, double[:, ::1] ranges) except -1:
    cdef intp j, n = rule.n_columns
    cdef uint8_t[::1] grids = np.empty(n * GRID_CELLS, dtype=np.uint8)
    cdef double[::1] own = np.array(edges)
    require(own.shape[0] == rule.n_slots)
    for j in range(n):
        require(own[rule.offsets[j] + max(rule.widths[j] - 1, 0)] == INFINITY)
        fill_grid(
            &own[rule.offsets[j]], max(rule.widths[j] - 1, 0), &ranges[0, j], &ranges[1, j],
            &grids[j * GRID_CELLS],
        )
    for j in range(n, n * rule.repeats):
        ranges[0, j], ranges[1, j] = ranges[0, j - n], ranges[1, j - n]
    rule.edges, rule.grids = own, grids
    rule.owners = np.tile(np.arange(n, dtype=np.int32), rule.repeats)
    return 0


cdef inline bint levels_of_integers(const int64_t* x, intp n, sole_ints levels) noexcept nogil:
    """Returns False if any is negative or huge, and so needs a closer look."""
    cdef int64_t seen = 0
    cdef intp j
    for j in range(n):
        levels[j], seen = <int32_t>x[j], seen | x[j]
    return not seen >> 31


cdef inline void levels_of_reals(
    Leveler rule, const double* x, intp n, intp first, const int32_t* columns, sole_ints levels
) noexcept nogil:
    """The cells are in `columns` or, without those, in the columns from `first` on."""
    cdef const double* lows = &rule.lows[first]
    cdef const double* spans = &rule.spans[first]
    cdef double level, low = lows[0], span = spans[0], n_levels = rule.n_levels
    cdef intp j
    if rule.has_edges:
        levels_by_edges(rule, x, n, first, columns, levels)
    elif rule.n_levels and rule.has_one_range:
        for j in range(n):
            levels[j] = level_of(x[j], low, span, n_levels)
    elif rule.n_levels and columns:
        for j in range(n):
            levels[j] = level_of(x[j], lows[columns[j]], spans[columns[j]], n_levels)
    elif rule.n_levels:
        for j in range(n):
            levels[j] = level_of(x[j], lows[j], spans[j], n_levels)
    else:
        for j in range(n):
            level = 2147483647.0 if x[j] > 2147483647.0 else x[j]
            levels[j] = <int32_t>(level if level >= 0 else <double>MISSING_LEVEL)


cdef inline void levels_of_bytes(
    Leveler rule, const uint8_t* x, intp n, sole_ints levels
) noexcept nogil:
    cdef int32_t level, factor = rule.byte_factor, offset = rule.byte_offset
    cdef int32_t top = rule.n_levels - 1
    cdef intp j
    if rule.n_levels:
        for j in range(n):
            level = x[j] * factor + offset
            level = (level if level > 0 else 0) >> <int32_t>POINT
            levels[j] = level if level < top else top
    else:
        for j in range(n):
            levels[j] = x[j]


cdef inline int32_t place_levels(
    sole_ints levels, const int32_t* offsets, const int32_t* widths, const int32_t* columns, intp n
) noexcept nogil:
    """Turn levels into slots. Returns whether any lay beyond its column's last."""
    cdef int32_t beyond = 0
    cdef intp j, k
    for k in range(n):
        j = columns[k] if columns else k
        beyond |= levels[k] >= widths[j]
        levels[k] = offsets[j] + bounded(levels[k], widths[j])
    return beyond


cdef inline int32_t bounded(int32_t level, int32_t width) noexcept nogil:
    """The level or, if it is missing or unknown, the spare one after the column's last."""
    return <int32_t>min(<uint32_t>level, <uint32_t>width)


cdef inline void narrow_levels(
    const int32_t* levels, const int32_t* widths, intp n, sole_bytes codes
) noexcept nogil:
    cdef intp k, first = 0
    # In pieces of a fixed size, as compilers finish a loop over bytes with a long scalar tail.
    while first + 64 <= n:
        for k in range(64):
            codes[first + k] = <uint8_t>bounded(levels[first + k], widths[first + k])
        first += 64
    while first + 16 <= n:
        for k in range(16):
            codes[first + k] = <uint8_t>bounded(levels[first + k], widths[first + k])
        first += 16
    for k in range(first, n):
        codes[k] = <uint8_t>bounded(levels[k], widths[k])


cdef class Leveler(Decoder):
    """Gives each cell's row in a table, from its level. That is one of:

    x itself; clip(floor((x - low) * n_levels / (high - low))), with low, high: (columns,); or the
    first of its column's `edges`: (slots,) that x does not exceed.

    Column j has widths[j] slots from offsets[j] on. Missing cells and unknown levels get the spare
    slot after those. offsets[-1] is the number of slots.
    """

    def __init__(
        self, offsets, widths, int32_t n_levels=0, low=None, high=None, bint whole_values=True,
        edges=None,
    ):
        self.has_edges = edges is not None
        Decoder.__init__(
            self, DBL_MAX, signed_values=n_levels > 0 or self.has_edges, whole_values=whole_values,
            gaps_allowed=True,
        )
        cdef const intp[::1] starts = offsets, sizes = widths
        cdef intp j, k, n = sizes.shape[0]
        if starts.shape[0] != n + 1 or n == 0 or not 0 <= starts[n] < 2 ** 31 - 1:
            raise ValueError("There must be an offset for each column and one more, in 32 bits.")
        # Narrow rows that follow each other are done as one long row, with the columns repeated.
        self.n_columns, self.n_slots, self.repeats = n, starts[n], max(256 // n, 1)
        cdef int32_t[:, ::1] layout = np.empty((2, n * self.repeats), dtype=np.int32)
        for j in range(n):
            if not (0 <= starts[j] <= starts[n] and 0 <= sizes[j] < starts[n] - starts[j]):
                raise ValueError("A column's slots lie outside the table.")
            self.widest = max(self.widest, sizes[j])
            for k in range(self.repeats):
                layout[0, k * n + j], layout[1, k * n + j] = <int32_t>starts[j], <int32_t>sizes[j]
        self.offsets, self.widths = layout[0], layout[1]
        cdef double[:, ::1] ranges = np.zeros((2, n * self.repeats))
        cdef const double[::1] lows = low, highs = high
        self.n_levels = 0 if self.has_edges else max(n_levels, 0)
        self.has_one_range = not self.has_edges
        if self.has_edges:
            lay_out_edges(self, edges, ranges)
        if self.n_levels and (low is None or high is None or not len(low) == len(high) == n):
            raise ValueError("There must be a range for each column.")
        for k in range(n * self.repeats if self.n_levels else 0):
            j = k % n
            ranges[0, k] = lows[j] if highs[j] > lows[j] else 0
            ranges[1, k] = highs[j] - lows[j] if highs[j] > lows[j] else INFINITY
            self.has_one_range &= ranges[0, k] == ranges[0, 0] and ranges[1, k] == ranges[1, 0]
        self.lows, self.spans = ranges[0], ranges[1]
        self.has_byte_formula = self.has_one_range and (n_levels <= 0 or find_byte_formula(self))

    cdef int block_levels(self, Reader X, Block* block, Workspace work) except -1 nogil:
        """Leave the block pointing at levels, in rows that follow each other."""
        cdef intp width, i = 0, together = 1, step = block.width
        cdef int32_t* levels = <int32_t*>work.reserve(SLOTS, block.n * step * sizeof(int32_t))
        cdef bint has_gaps = False, as_bytes = X.holds_bytes and self.has_byte_formula
        if not (self.n_levels or self.has_edges) and X.point_at_integers(block):
            if block.contiguous and levels_of_integers(
                <const int64_t*>block.cells[0], block.n * step, levels
            ):
                i = block.n
        if as_bytes:
            X.read_bytes(block, work)
        elif i < block.n:
            has_gaps = self.reals(X, block, work)
        if block.contiguous:
            together = block.n if self.has_one_range else 1
            together = max(together, self.repeats) if step == self.n_columns else together
        while i < block.n:
            width = min(together, block.n - i) * step
            if as_bytes:
                levels_of_bytes(self, <const uint8_t*>block.cells[i], width, levels + i * step)
            else:
                levels_of_reals(
                    self, <const double*>block.cells[i], width, block.first, NULL, levels + i * step
                )
            i += together
        for i in range(block.n):
            block.cells[i] = levels + i * step
        return has_gaps

    cdef int block_slots(
        self, Reader X, Block* block, bint must_fit, Workspace work
    ) except -1 nogil:
        """Leave the block pointing at slots. With `must_fit`, an unknown level raises Outgrown."""
        cdef bint has_gaps = self.block_levels(X, block, work)
        cdef intp i, together = self.repeats if block.width == self.n_columns else 1
        cdef int32_t beyond = 0
        for i in range((block.n + together - 1) // together):
            beyond |= place_levels(
                <int32_t*>block.cells[i * together], &self.offsets[block.first],
                &self.widths[block.first], NULL,
                min(together, block.n - i * together) * block.width,
            )
        if beyond and must_fit:
            outgrow()
        return has_gaps

    cdef bint fits_bytes(self, Reader X) noexcept nogil:
        """Whether every level, and the spare one if X can need it, is below 256."""
        return self.widest < 256 or (X.holds_bytes and self.n_levels <= 256 and not self.has_edges)

    cdef int block_codes(
        self, Reader X, Block* block, uint8_t* codes, intp step, Workspace work
    ) except -1 nogil:
        """Write each cell's place among its column's slots, in rows `step` apart."""
        self.block_levels(X, block, work)
        cdef intp i, together = self.repeats if step == block.width == self.n_columns else 1
        for i in range(block.n):
            look_ahead(X, block, i)
        for i in range((block.n + together - 1) // together):
            narrow_levels(
                <const int32_t*>block.cells[i * together], &self.widths[block.first],
                min(together, block.n - i * together) * block.width, codes + i * together * step,
            )
        return 0

    cdef int entry_slots(
        self, const Entries* entries, intp first, bint must_fit, int32_t* slots
    ) except -1 nogil:
        """The slots of checked entries. If they have no columns, they start at column `first`."""
        first = 0 if entries.columns else first
        levels_of_reals(self, entries.values, entries.n, first, entries.columns, slots)
        cdef int32_t beyond = place_levels(
            slots, &self.offsets[first], &self.widths[first], entries.columns, entries.n
        )
        if beyond and must_fit:
            outgrow()
        return 0

    cdef int32_t zero_slot(self, intp column) noexcept nogil:
        cdef double zero = 0
        cdef int32_t level
        levels_of_reals(self, &zero, 1, column, NULL, &level)
        return self.offsets[column] + bounded(level, self.widths[column])

    def write_levels(self, Reader X not None, int32_t[:, ::1] out not None):
        """Write the level of each cell, or -1 where it is missing."""
        if not X.n_columns == self.n_columns == out.shape[1] or X.n_rows != len(out):
            raise ValueError("The reader, the offsets and the output differ in shape.")
        cdef Workspace work = Workspace()
        cdef intp rows[MAX_ROWS]
        cdef intp i, start = 0, batch = min(<intp>MAX_ROWS, 8 + 4096 // X.n_columns)
        cdef Block block
        block.rows, block.first, block.width = rows, 0, X.n_columns
        with nogil:
            while start < X.n_rows:
                block.n = min(batch, X.n_rows - start)
                for i in range(block.n):
                    rows[i] = start + i
                self.block_levels(X, &block, work)
                memcpy(&out[start, 0], block.cells[0], block.n * block.width * sizeof(int32_t))
                start += block.n


cdef bint find_byte_formula(Leveler rule) noexcept:
    """Try the fixed-point form of the cut on all 256 bytes; it is used only if all agree."""
    cdef double factor = rule.n_levels / rule.spans[0] * (1 << POINT)
    cdef double offset = -rule.lows[0] * factor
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
    levels_of_reals(rule, reals, 256, 0, NULL, exact)
    for value in range(256):
        if quick[value] != exact[value]:
            return False
    return True
