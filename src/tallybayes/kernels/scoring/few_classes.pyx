"""Products and squares with columns in the lanes, for classes that would leave many lanes empty."""

from ..common.vector cimport LANES, prefetch, round_up, vec, vec_fma, vec_load, vec_splat, vec_store
from ..common.workspace cimport TURNED
from .accumulation cimport GAUSSIAN_ROWS, ROWS, One, Three, Two, plus_square

# The sizes of these types are the numbers of classes, and of a column's rows in the table.
ctypedef fused Classes:
    One
    Two
    Three

ctypedef fused Depth:
    One
    Two


cdef bint are_few(intp n_classes, intp n_rows, intp width) noexcept nogil:
    """Whether this takes a quarter fewer steps, with those that add up each class's lanes."""
    cdef intp by_columns = n_classes * (round_up(width, LANES) + LANES * LANES // 2)
    cdef intp by_classes = round_up(n_classes, LANES) * width
    return n_classes < LANES <= width and n_rows >= 32 and 4 * by_columns <= 3 * by_classes


cdef int turn(Table table, const Block* block, ByClass* turned, Workspace work) except -1 nogil:
    """Copy the block's columns. The last vector overlaps the one before, and has zeros there."""
    cdef intp c, v, row, k, column, depth = turned.depth, width = block.width
    cdef intp size = turned.n_classes * round_up(width, LANES) * depth
    cdef double* out = <double*>work.reserve(TURNED, size * sizeof(double))
    cdef const double* rows = table.rows + block.first * depth * table.stride
    turned.vectors = out
    for c in range(turned.n_classes):
        for v in range((width + LANES - 1) // LANES):
            for row in range(depth):
                for k in range(LANES):
                    column = min(v * LANES, width - LANES) + k
                    out[k] = rows[(column * depth + row) * table.stride + c]
                    out[k] = out[k] if column >= v * LANES else 0.0
                out += LANES
    return 0


cdef inline double sum_lanes(vec sums) noexcept nogil:
    cdef double lanes[LANES]
    cdef intp k, half = LANES // 2
    vec_store(lanes, sums)
    while half:
        for k in range(half):
            lanes[k] += lanes[half + k]
        half //= 2
    return lanes[0]


cdef inline void sum_rows(
    Depth* _depth, Classes* _classes, const double** cells, intp width, const double* table,
    Scores scores, Upcoming upcoming,
) noexcept nogil:
    cdef vec sums[ROWS][3]
    cdef vec x
    cdef const double* entry
    cdef intp v, first, n_vectors = (width + LANES - 1) // LANES
    cdef size_t r, c
    for r in range(<size_t>ROWS):
        for c in range(sizeof(Classes)):
            sums[r][c] = vec_splat(0)
    for v in range(n_vectors):
        first = min(v * LANES, width - LANES)
        for r in range(<size_t>ROWS):
            prefetch(<const void*>(upcoming.start + r * upcoming.row_step + v * upcoming.step))
            x = vec_load(cells[r] + first)
            for c in range(sizeof(Classes)):
                entry = table + (c * n_vectors + v) * sizeof(Depth) * LANES
                if Depth is One:
                    sums[r][c] = vec_fma(x, vec_load(entry), sums[r][c])
                else:
                    sums[r][c] = plus_square(sums[r][c], x, entry, LANES)
    for r in range(<size_t>ROWS):
        for c in range(sizeof(Classes)):
            scores.rows[r * scores.pitch + c] += sum_lanes(sums[r][c])


cdef inline void sum_block(
    Depth* depth, Block* block, ByClass table, Scores scores, Upcoming upcoming
) noexcept nogil:
    cdef const double* cells[ROWS]
    cdef const double* vectors
    cdef intp group, r, c, taken, width = block.width, n_passes = (table.n_classes + 2) // 3
    cdef Scores own = scores
    cdef Upcoming piece = upcoming
    # Each pass over the rows fetches its piece of the next ones.
    piece.step = (upcoming.step * LANES + n_passes - 1) // n_passes
    for group in range((block.n + ROWS - 1) // ROWS):
        for r in range(ROWS):
            # Past the last row, that row is scored again into spare room.
            cells[r] = <const double*>block.cells[min(group * ROWS + r, block.n - 1)]
        c, piece.start = 0, upcoming.start + group * upcoming.group_step
        while c < table.n_classes:
            taken = 2 if table.n_classes - c == 4 else min(table.n_classes - c, 3)
            vectors = table.vectors + c * round_up(width, LANES) * sizeof(Depth)
            own.rows = scores.rows + group * ROWS * scores.pitch + c
            if taken == 3:
                sum_rows(depth, <Three*>NULL, cells, width, vectors, own, piece)
            elif taken == 2:
                sum_rows(depth, <Two*>NULL, cells, width, vectors, own, piece)
            else:
                sum_rows(depth, <One*>NULL, cells, width, vectors, own, piece)
            c, piece.start = c + taken, piece.start + width * upcoming.step // n_passes


cdef void add_by_class(
    Block* reals, ByClass table, Scores scores, Upcoming upcoming
) noexcept nogil:
    """As `add_products` or `add_squares`, for a block at least a vector wide."""
    if table.depth == GAUSSIAN_ROWS:
        sum_block(<Two*>NULL, reals, table, scores, upcoming)
    else:
        sum_block(<One*>NULL, reals, table, scores, upcoming)
