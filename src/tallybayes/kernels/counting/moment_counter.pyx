"""Count and merge Gaussian moments, without ever subtracting large sums."""

from libc.math cimport INFINITY

from ..common.vector cimport intp, sole_reals
from ..common.workspace cimport Workspace
from ..reading.blocks cimport MAX_WIDTH, Block, Reader, look_ahead
from ..reading.decoding cimport Decoder
from .grouping cimport Group, ValueCounter, total_weight, weight_of

cdef enum:
    MAX_STATISTICS = NEXT_HIGH + 1
    # The distance between the statistics of a block.
    STEP = MAX_WIDTH

STATISTICS = WEIGHT, MEAN, RESIDUE, SQUARES, LOW, HIGH, NEXT_LOW, NEXT_HIGH


cdef inline void pool_moments(
    sole_reals weight, sole_reals mean, sole_reals residue, sole_reals squares,
    const double* added, intp step, intp n,
) noexcept nogil:
    """Chan's formula, stepping from the heavier side's mean."""
    cdef double ours, theirs, their_mean, their_residue, total, distance, share, base, shift, pull
    cdef intp j
    for j in range(n):
        ours, theirs = weight[j], added[WEIGHT * step + j]
        their_mean, their_residue = added[MEAN * step + j], added[RESIDUE * step + j]
        total = ours + theirs
        distance = (their_mean - mean[j]) + (their_residue - residue[j])
        share = min(ours, theirs) / (total if total > 0 else 1.0)
        base = mean[j] if ours >= theirs else their_mean
        shift = residue[j] if ours >= theirs else their_residue
        shift += distance * (share if ours >= theirs else -share)
        pull = max(ours, theirs) * share
        squares[j] += added[SQUARES * step + j] + distance * distance * pull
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
    double* into, intp step, const double* added, intp added_step, intp n, intp n_statistics
) noexcept nogil:
    """Merge n cells into a tally. The steps are the distances between statistics."""
    cdef double* low = into + LOW * step
    cdef double* high = into + HIGH * step
    cdef const double* added_low = added + LOW * added_step
    cdef const double* added_high = added + HIGH * added_step
    pool_moments(
        into + WEIGHT * step, into + MEAN * step, into + RESIDUE * step, into + SQUARES * step,
        added, added_step, n,
    )
    if n_statistics == MAX_STATISTICS:
        pool_runners_up(
            into + NEXT_LOW * step, into + NEXT_HIGH * step, low, high, added_low, added_high, n
        )
        pool_ranges(
            into + NEXT_LOW * step, into + NEXT_HIGH * step,
            added + NEXT_LOW * added_step, added + NEXT_HIGH * added_step, n,
        )
    pool_ranges(low, high, added_low, added_high, n)


cdef int check_statistics(intp n_statistics) except -1:
    if n_statistics != HIGH + 1 and n_statistics != MAX_STATISTICS:
        raise ValueError("Gaussian moments have six statistics, or eight.")
    return 0


def merge_moments(
    double[:, :, ::1] into not None, const double[:, :, ::1] added not None,
    const intp[::1] classes not None,
):
    """Merge added[c] into into[classes[c]]. Both are (classes, statistics, columns).

    With weights a and b, and means d apart: squares = both squares + d**2 a b / (a + b)
    """
    cdef intp c, n_statistics = into.shape[1], n = into.shape[2]
    check_statistics(n_statistics)
    if (added.shape[0], added.shape[1], added.shape[2]) != (classes.shape[0], n_statistics, n):
        raise ValueError("The tallies differ in shape.")
    if n:
        for c in range(added.shape[0]):
            if not 0 <= classes[c] < into.shape[0]:
                raise IndexError("A class lies outside the tally.")
            pool(&into[classes[c], 0, 0], n, &added[c, 0, 0], n, n, n_statistics)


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


cdef inline void add_to_sums(sole_reals added, Four four, intp n, bint has_gaps) noexcept nogil:
    cdef double value, low, high, total, weight
    cdef intp j, r
    for j in range(n):
        # Weights are summed row by row, as they are in a block with no gaps.
        low, high, total = added[LOW * STEP + j], added[HIGH * STEP + j], 0
        weight = added[WEIGHT * STEP + j]
        for r in range(4):
            value = four.rows[r][j]
            low = value if value < low else low
            high = value if value > high else high
            if has_gaps:
                weight += four.weights[r] if value == value else 0.0
                value = value if value == value else 0.0
            total += four.weights[r] * value
        added[LOW * STEP + j], added[HIGH * STEP + j] = low, high
        added[MEAN * STEP + j] += total
        if has_gaps:
            added[WEIGHT * STEP + j] = weight


cdef inline void add_to_squares(sole_reals added, Four four, intp n) noexcept nogil:
    cdef double distance, drift, squares
    cdef intp j, r
    for j in range(n):
        drift = squares = 0
        for r in range(4):
            distance = four.rows[r][j] - added[MEAN * STEP + j]
            distance = distance if distance == distance else 0.0
            drift += four.weights[r] * distance
            squares += four.weights[r] * distance * distance
        added[RESIDUE * STEP + j] += drift
        added[SQUARES * STEP + j] += squares


cdef void first_pass(
    sole_reals added, Reader X, const Group* group, const Block* block, bint has_gaps,
    intp n_statistics,
) noexcept nogil:
    """A block's weights, ranges and plain sums."""
    cdef intp i, j, n = block.width
    cdef double weight = 0.0 if has_gaps else total_weight(group)
    cdef const double* x
    for j in range(n):
        added[WEIGHT * STEP + j] = weight
        added[MEAN * STEP + j] = added[RESIDUE * STEP + j] = added[SQUARES * STEP + j] = 0
        added[LOW * STEP + j], added[HIGH * STEP + j] = INFINITY, -INFINITY
    if n_statistics == MAX_STATISTICS:
        for j in range(n):
            added[NEXT_LOW * STEP + j], added[NEXT_HIGH * STEP + j] = INFINITY, -INFINITY
        for i in range(group.n):
            x = <const double*>block.cells[i]
            pool_runners_up(
                added + NEXT_LOW * STEP, added + NEXT_HIGH * STEP, added + LOW * STEP,
                added + HIGH * STEP, x, x, n,
            )
            pool_ranges(added + LOW * STEP, added + HIGH * STEP, x, x, n)
    for i in range((group.n + 3) // 4):
        if has_gaps:
            add_to_sums(added, four_rows(group, block, 4 * i), n, True)
        else:
            look_ahead(X, block, 2 * i)
            look_ahead(X, block, 2 * i + 1)
            add_to_sums(added, four_rows(group, block, 4 * i), n, False)


cdef inline bint looks_clean(const double* added, intp n, double largest) noexcept nogil:
    """A missing or refused value shows in the sums or the ranges, which spares a pass to look."""
    cdef intp j, faults = 0
    for j in range(n):
        faults |= added[MEAN * STEP + j] != added[MEAN * STEP + j]
        faults |= (added[LOW * STEP + j] < -largest) | (added[HIGH * STEP + j] > largest)
    return not faults


cdef void second_pass(
    sole_reals added, Reader X, const Group* group, const Block* block
) noexcept nogil:
    """Distances from the centre that the first pass found."""
    cdef intp i, j, n = block.width
    cdef double weight, centre, drift
    for j in range(n):
        weight = added[WEIGHT * STEP + j]
        centre = added[MEAN * STEP + j] / weight
        centre = min(max(centre, added[LOW * STEP + j]), added[HIGH * STEP + j])
        added[MEAN * STEP + j] = centre if weight > 0 else 0.0
    for i in range((group.n + 3) // 4):
        look_ahead(X, block, (group.n + 3) // 4 * 2 + 2 * i)
        look_ahead(X, block, (group.n + 3) // 4 * 2 + 2 * i + 1)
        add_to_squares(added, four_rows(group, block, 4 * i), n)
    for j in range(n):
        weight, drift = added[WEIGHT * STEP + j], added[RESIDUE * STEP + j]
        centre = drift / (weight if weight > 0 else 1.0)
        added[RESIDUE * STEP + j] = centre
        added[SQUARES * STEP + j] = max(added[SQUARES * STEP + j] - drift * centre, 0.0)


cdef class MomentCounter(ValueCounter):
    """Takes each block's moments around its own mean, and merges them as `merge_moments` does.

    moments: (classes, statistics, columns).
    """

    cdef double[:, :, ::1] moments
    cdef intp n_statistics

    def __init__(self, Decoder decoder not None, double[:, :, ::1] moments not None):
        check_statistics(moments.shape[1])
        self.decoder, self.moments, self.n_statistics = decoder, moments, moments.shape[1]
        self.set_size(len(moments), moments.shape[2], 0, True)
        self.max_width, self.block_cells = MAX_WIDTH // 2, 16384

    cdef inline void add_moments(
        self, intp label, intp first, double* added, intp step, intp n
    ) noexcept nogil:
        cdef double* into = &self.moments[label, 0, first]
        pool(into, self.n_columns, added, step, n, self.n_statistics)

    cdef int add_block(
        self, Reader X, const Group* group, Block* block, Workspace work
    ) except -1 nogil:
        cdef double added[MAX_STATISTICS * STEP]
        X.read_reals(block, work)
        first_pass(added, X, group, block, False, self.n_statistics)
        if not looks_clean(added, block.width, self.decoder.largest):
            self.decoder.check(X, block)
            first_pass(added, X, group, block, True, self.n_statistics)
        if group.commit:
            second_pass(added, X, group, block)
            self.add_moments(group.labels[0], block.first, added, STEP, block.width)
        return 0

    cdef void add_value(
        self, intp label, intp column, double value, double weight, bint repeated
    ) noexcept nogil:
        cdef double added[MAX_STATISTICS]
        added[WEIGHT], added[RESIDUE], added[SQUARES] = weight, 0, 0
        added[MEAN] = added[LOW] = added[HIGH] = value
        added[NEXT_LOW] = value if repeated else INFINITY
        added[NEXT_HIGH] = value if repeated else -INFINITY
        self.add_moments(label, column, added, 1, 1)
