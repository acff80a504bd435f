"""Count and merge the Gaussian tally, without ever subtracting large sums."""

from libc.math cimport INFINITY

from ..reading.blocks cimport TILE, Block, Reader, Workspace, look_ahead
from .grouping cimport Group, ValueCounter, total_weight, weight_of
from ..reading.decoding cimport Decoder
from ..common.vector cimport intp, sole_reals

cdef enum:
    MAX_PLANES = NEXT_HIGH + 1

PLANES = WEIGHT, MEAN, RESIDUE, SQUARES, LOW, HIGH, NEXT_LOW, NEXT_HIGH


cdef inline void pool_moments(
    sole_reals weight, sole_reals mean, sole_reals residue, sole_reals squares,
    const double* part, intp step, intp n,
) noexcept nogil:
    """Chan's formula, stepping from the heavier side's mean."""
    cdef double ours, theirs, their_mean, their_residue, total, distance, share, base, shift
    cdef intp j
    for j in range(n):
        ours, theirs = weight[j], part[WEIGHT * step + j]
        their_mean, their_residue = part[MEAN * step + j], part[RESIDUE * step + j]
        total = ours + theirs
        distance = (their_mean - mean[j]) + (their_residue - residue[j])
        share = min(ours, theirs) / (total if total > 0 else 1.0)
        base = mean[j] if ours >= theirs else their_mean
        shift = residue[j] if ours >= theirs else their_residue
        shift += distance * (share if ours >= theirs else -share)
        squares[j] += part[SQUARES * step + j] + distance * distance * (max(ours, theirs) * share)
        weight[j], mean[j] = total, base + shift
        residue[j] = shift - (mean[j] - base)


cdef inline void pool_ranges(
    sole_reals low, sole_reals high, const double* other_low, const double* other_high, intp n
) noexcept nogil:
    cdef intp j
    for j in range(n):
        low[j] = other_low[j] if other_low[j] < low[j] else low[j]
        high[j] = other_high[j] if other_high[j] > high[j] else high[j]


cdef inline void pool_runners_up(
    sole_reals next_low, sole_reals next_high, const double* low, const double* high,
    const double* other_low, const double* other_high, intp n,
) noexcept nogil:
    """The loser of two extremes may be the runner-up. A NaN in the other changes nothing."""
    cdef double loser
    cdef intp j
    for j in range(n):
        loser = low[j] if low[j] > other_low[j] else other_low[j]
        next_low[j] = loser if loser < next_low[j] else next_low[j]
        loser = high[j] if high[j] < other_high[j] else other_high[j]
        next_high[j] = loser if loser > next_high[j] else next_high[j]


cdef void pool(
    double* into, intp step, const double* part, intp part_step, intp n, intp n_planes
) noexcept nogil:
    """Merge n cells into a tally. The steps are the distances between planes."""
    cdef double* low = into + LOW * step
    cdef double* high = into + HIGH * step
    cdef const double* part_low = part + LOW * part_step
    cdef const double* part_high = part + HIGH * part_step
    pool_moments(
        into + WEIGHT * step, into + MEAN * step, into + RESIDUE * step, into + SQUARES * step,
        part, part_step, n,
    )
    if n_planes == MAX_PLANES:
        pool_runners_up(
            into + NEXT_LOW * step, into + NEXT_HIGH * step, low, high, part_low, part_high, n
        )
        pool_ranges(
            into + NEXT_LOW * step, into + NEXT_HIGH * step,
            part + NEXT_LOW * part_step, part + NEXT_HIGH * part_step, n,
        )
    pool_ranges(low, high, part_low, part_high, n)


cdef int check_planes(intp n_planes) except -1:
    if n_planes != HIGH + 1 and n_planes != MAX_PLANES:
        raise ValueError("A Gaussian tally has six planes, or eight.")
    return 0


def merge_moments(
    double[:, :, ::1] into not None, const double[:, :, ::1] part not None,
    const intp[::1] classes not None,
):
    """Merge part[c] into into[classes[c]]. Both are (classes, planes, columns).

    With weights a and b, and means d apart: squares = both squares + d**2 a b / (a + b)
    """
    cdef intp c, n_planes = into.shape[1], n = into.shape[2]
    check_planes(n_planes)
    if (part.shape[0], part.shape[1], part.shape[2]) != (classes.shape[0], n_planes, n):
        raise ValueError("The tallies differ in shape.")
    for c in range(part.shape[0] if n else 0):
        if not 0 <= classes[c] < into.shape[0]:
            raise IndexError("A class lies outside the tally.")
        pool(&into[classes[c], 0, 0], n, &part[c, 0, 0], n, n, n_planes)


cdef struct Four:
    # Rows that share each load and store of the running sums.
    const double* rows[4]
    double weights[4]


cdef inline Four four_rows(const Group* group, const Block* block, intp first) noexcept nogil:
    """Past the group's end, its last row stands in with no weight."""
    cdef Four four
    cdef intp r
    for r in range(4):
        four.rows[r] = <const double*>block.cells[min(first + r, group.n - 1)]
        four.weights[r] = weight_of(group, first + r) if first + r < group.n else 0.0
    return four


cdef inline void add_to_sums(sole_reals part, Four four, intp n, bint has_gaps) noexcept nogil:
    cdef double value, low, high, total, weight
    cdef intp j, r
    for j in range(n):
        # Weights are summed row by row, as they are in a block with no gaps.
        low, high, total = part[LOW * TILE + j], part[HIGH * TILE + j], 0
        weight = part[WEIGHT * TILE + j]
        for r in range(4):
            value = four.rows[r][j]
            low = value if value < low else low
            high = value if value > high else high
            if has_gaps:
                weight += four.weights[r] if value == value else 0.0
                value = value if value == value else 0.0
            total += four.weights[r] * value
        part[LOW * TILE + j], part[HIGH * TILE + j] = low, high
        part[MEAN * TILE + j] += total
        if has_gaps:
            part[WEIGHT * TILE + j] = weight


cdef inline void add_to_squares(sole_reals part, Four four, intp n) noexcept nogil:
    cdef double distance, drift, squares
    cdef intp j, r
    for j in range(n):
        drift = squares = 0
        for r in range(4):
            distance = four.rows[r][j] - part[MEAN * TILE + j]
            distance = distance if distance == distance else 0.0
            drift += four.weights[r] * distance
            squares += four.weights[r] * distance * distance
        part[RESIDUE * TILE + j] += drift
        part[SQUARES * TILE + j] += squares


cdef void first_pass(
    sole_reals part, Reader X, const Group* group, const Block* block, bint has_gaps, intp n_planes
) noexcept nogil:
    """A block's weights, ranges and plain sums."""
    cdef intp i, j, n = block.width
    cdef double weight = 0.0 if has_gaps else total_weight(group)
    cdef const double* x
    for j in range(n):
        part[WEIGHT * TILE + j] = weight
        part[MEAN * TILE + j] = part[RESIDUE * TILE + j] = part[SQUARES * TILE + j] = 0
        part[LOW * TILE + j], part[HIGH * TILE + j] = INFINITY, -INFINITY
    for j in range(n if n_planes == MAX_PLANES else 0):
        part[NEXT_LOW * TILE + j], part[NEXT_HIGH * TILE + j] = INFINITY, -INFINITY
    for i in range(group.n if n_planes == MAX_PLANES else 0):
        x = <const double*>block.cells[i]
        pool_runners_up(
            part + NEXT_LOW * TILE, part + NEXT_HIGH * TILE, part + LOW * TILE, part + HIGH * TILE,
            x, x, n,
        )
        pool_ranges(part + LOW * TILE, part + HIGH * TILE, x, x, n)
    for i in range((group.n + 3) // 4):
        if has_gaps:
            add_to_sums(part, four_rows(group, block, 4 * i), n, True)
        else:
            look_ahead(X, block, 2 * i)
            look_ahead(X, block, 2 * i + 1)
            add_to_sums(part, four_rows(group, block, 4 * i), n, False)


cdef inline bint looks_clean(const double* part, intp n, double largest) noexcept nogil:
    """A missing or refused value shows in the sums or the ranges, which spares a pass to look."""
    cdef intp j, faults = 0
    for j in range(n):
        faults |= part[MEAN * TILE + j] != part[MEAN * TILE + j]
        faults |= (part[LOW * TILE + j] < -largest) | (part[HIGH * TILE + j] > largest)
    return not faults


cdef void second_pass(
    sole_reals part, Reader X, const Group* group, const Block* block
) noexcept nogil:
    """Distances from the centre that the first pass found."""
    cdef intp i, j, n = block.width
    cdef double weight, centre, drift
    for j in range(n):
        weight = part[WEIGHT * TILE + j]
        centre = part[MEAN * TILE + j] / weight
        centre = min(max(centre, part[LOW * TILE + j]), part[HIGH * TILE + j])
        part[MEAN * TILE + j] = centre if weight > 0 else 0.0
    for i in range((group.n + 3) // 4):
        look_ahead(X, block, (group.n + 3) // 4 * 2 + 2 * i)
        look_ahead(X, block, (group.n + 3) // 4 * 2 + 2 * i + 1)
        add_to_squares(part, four_rows(group, block, 4 * i), n)
    for j in range(n):
        weight, drift = part[WEIGHT * TILE + j], part[RESIDUE * TILE + j]
        centre = drift / (weight if weight > 0 else 1.0)
        part[RESIDUE * TILE + j] = centre
        part[SQUARES * TILE + j] = max(part[SQUARES * TILE + j] - drift * centre, 0.0)


cdef class MomentCounter(ValueCounter):
    """Takes each block's moments around its own mean, and merges them as `merge_moments` does.

    moments: (classes, planes, columns).
    """

    cdef double[:, :, ::1] moments
    cdef intp n_planes

    def __init__(self, Decoder decoder not None, double[:, :, ::1] moments not None):
        check_planes(moments.shape[1])
        self.decoder, self.moments, self.n_planes = decoder, moments, moments.shape[1]
        self.shape(len(moments), moments.shape[2], 0, True)
        self.tile, self.block_cells = TILE // 2, 16384

    cdef inline void add_part(
        self, intp label, intp first, double* part, intp step, intp n
    ) noexcept nogil:
        cdef double* into = &self.moments[label, 0, first]
        pool(into, self.n_columns, part, step, n, self.n_planes)

    cdef int add_block(
        self, Reader X, const Group* group, Block* block, Workspace work
    ) except -1 nogil:
        cdef double part[MAX_PLANES * TILE]
        X.read_reals(block, work)
        first_pass(part, X, group, block, False, self.n_planes)
        if not looks_clean(part, block.width, self.decoder.largest):
            self.decoder.check(X, block)
            first_pass(part, X, group, block, True, self.n_planes)
        if group.commit:
            second_pass(part, X, group, block)
            self.add_part(group.labels[0], block.first, part, TILE, block.width)
        return 0

    cdef void add_value(
        self, intp label, intp column, double value, double weight, bint repeated
    ) noexcept nogil:
        cdef double part[MAX_PLANES]
        part[WEIGHT], part[RESIDUE], part[SQUARES] = weight, 0, 0
        part[MEAN] = part[LOW] = part[HIGH] = value
        part[NEXT_LOW] = value if repeated else INFINITY
        part[NEXT_HIGH] = value if repeated else -INFINITY
        self.add_part(label, column, part, 1, 1)
