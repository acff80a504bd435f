"""Turn the values of a block into levels, and those into the slots of a table."""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT32_MAX, int64_t, uint32_t
from libc.string cimport memcpy

from ..common.checks cimport require
from ..common.vector cimport sole_bytes, sole_ints
from ..common.workspace cimport SLOTS
from .blocks cimport MAX_ROWS, look_ahead
from .decoding cimport outgrow
from .edge_search cimport GRID_CELLS, bin_from, fill_grid, grid_cell

import numpy as np

cdef enum:
    MISSING_LEVEL = -1
    # Byte values become levels in fixed-point arithmetic with this many fractional bits.
    POINT = 20
    FIXED_ONE = 1 << POINT

ctypedef fused Level:
    uint8_t
    int32_t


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
    if not columns:
        for k in range(n):
            levels[k] = grid_cell(x[k], centres[k], scales[k])
    else:
        for k in range(n):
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
    return 0 <= seen <= INT32_MAX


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
            level = <double>INT32_MAX if x[j] > INT32_MAX else x[j]
            levels[j] = <int32_t>(level if level >= 0 else <double>MISSING_LEVEL)


cdef inline int32_t level_of_byte(uint8_t x, ByteCut cut) noexcept nogil:
    cdef int32_t level = x * cut.factor + cut.offset
    level = (level if level > 0 else 0) >> <int32_t>POINT
    return level if level < cut.top else cut.top


cdef inline void levels_of_bytes(
    ByteCut cut, const uint8_t* x, intp n, sole_ints levels
) noexcept nogil:
    cdef intp j
    for j in range(n):
        levels[j] = level_of_byte(x[j], cut)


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


cdef inline void narrow_piece(
    const Level* cells, ByteCut cut, const int32_t* widths, intp n, sole_bytes codes
) noexcept nogil:
    cdef intp k
    for k in range(n):
        if Level is uint8_t:
            codes[k] = <uint8_t>bounded(level_of_byte(cells[k], cut), widths[k])
        else:
            codes[k] = <uint8_t>bounded(cells[k], widths[k])


cdef inline void narrow_levels(
    const Level* cells, ByteCut cut, const int32_t* widths, intp n, sole_bytes codes
) noexcept nogil:
    """From levels, or in the same pass from the bytes that give them."""
    cdef intp first = 0
    # In pieces of a fixed size, as compilers finish a loop over bytes with a long scalar tail.
    while first + 64 <= n:
        narrow_piece(cells + first, cut, widths + first, 64, codes + first)
        first += 64
    while first + 16 <= n:
        narrow_piece(cells + first, cut, widths + first, 16, codes + first)
        first += 16
    narrow_piece(cells + first, cut, widths + first, n - first, codes + first)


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
        if self.n_levels:
            for k in range(n * self.repeats):
                j = k % n
                ranges[0, k] = lows[j] if highs[j] > lows[j] else 0
                ranges[1, k] = highs[j] - lows[j] if highs[j] > lows[j] else INFINITY
                self.has_one_range &= ranges[0, k] == ranges[0, 0] and ranges[1, k] == ranges[1, 0]
        self.lows, self.spans = ranges[0], ranges[1]
        self.byte_cut = ByteCut(FIXED_ONE, 0, 255)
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
                levels_of_bytes(
                    self.byte_cut, <const uint8_t*>block.cells[i], width, levels + i * step
                )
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
        cdef bint as_bytes = X.holds_bytes and self.has_byte_formula
        if as_bytes:
            X.read_bytes(block, work)
        else:
            self.block_levels(X, block, work)
        cdef bint is_run = step == block.width == self.n_columns
        is_run &= block.contiguous or not as_bytes
        cdef intp n, row, i = 0, together = self.repeats if is_run else 1
        cdef ByteCut cut = self.byte_cut
        cdef const int32_t* widths = &self.widths[block.first]
        while i < block.n:
            n = min(together, block.n - i)
            for row in range(i, i + n):
                look_ahead(X, block, row)
            if as_bytes:
                narrow_levels(<uint8_t*>block.cells[i], cut, widths, n * block.width, codes)
            else:
                narrow_levels(<int32_t*>block.cells[i], cut, widths, n * block.width, codes)
            i, codes = i + n, codes + n * step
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
    cdef double factor = rule.n_levels / rule.spans[0] * FIXED_ONE
    cdef double offset = -rule.lows[0] * factor
    if not 255 * (factor + 1) + fabs(offset) + 1 < INT32_MAX:
        return False
    rule.byte_cut = ByteCut(<int32_t>factor + 1, <int32_t>offset, rule.n_levels - 1)
    cdef uint8_t values[256]
    cdef double reals[256]
    cdef int32_t quick[256]
    cdef int32_t exact[256]
    cdef int value
    for value in range(256):
        values[value], reals[value] = value, value
    levels_of_bytes(rule.byte_cut, values, 256, quick)
    levels_of_reals(rule, reals, 256, 0, NULL, exact)
    for value in range(256):
        if quick[value] != exact[value]:
            return False
    return True
