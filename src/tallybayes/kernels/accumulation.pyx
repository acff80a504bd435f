"""The innermost loops of scoring: sums of table rows, held in vector registers.

Lanes are classes. The loops are written once, and Cython's fused types stamp them out for each
operation and for one, two or three vectors of classes, so that the compiler can unroll them.
"""

from libc.stdint cimport uint8_t

from .vector cimport LANES, vec, vec_add, vec_fma, vec_load, vec_mul, vec_splat, vec_store, vec_sub

cdef struct Products:
    char unused

cdef struct Squares:
    char unused

cdef struct Slots:
    char unused

cdef struct Subsets:
    int bits

ctypedef fused Operation:
    Products
    Squares
    Slots
    Subsets

ctypedef fused Source:
    Block
    Listed

# The size of each of these types is its number of vectors.
cdef struct One:
    char size[1]

cdef struct Two:
    char size[2]

cdef struct Three:
    char size[3]

ctypedef fused Vectors:
    One
    Two
    Three

cdef enum:
    # Rows that share each load from the table, and hide the latency of each other's additions.
    ROWS = 4


cdef inline vec plus_square(vec total, vec x, const double* entry, intp stride) noexcept nogil:
    # Subtracting before squaring keeps the digits of values far from zero, such as timestamps.
    cdef vec distance = vec_sub(x, vec_load(entry + CENTRE * stride))
    return vec_fma(vec_mul(distance, vec_load(entry + CURVATURE * stride)), distance, total)


cdef void sum_block(
    Operation* operation, Vectors* _vectors, Block* block, Table table, Scores scores
) noexcept nogil:
    cdef vec sums[ROWS][3]
    cdef vec heights[3]
    cdef const void* cells[ROWS]
    cdef const double* entry
    cdef vec x
    cdef intp group, j, stride = table.stride
    cdef size_t r, v
    if Operation is Squares:
        for v in range(sizeof(Vectors)):
            heights[v] = vec_splat(0)
            for j in range(block.width):
                entry = table.rows + (j * GAUSSIAN_ROWS + LOG_HEIGHT) * stride + v * LANES
                heights[v] = vec_add(heights[v], vec_load(entry))
    for group in range((block.n + ROWS - 1) // ROWS):
        for r in range(<size_t>ROWS):
            # Past the last row, that row is scored again into spare room.
            cells[r] = block.cells[min(group * ROWS + <intp>r, block.n - 1)]
            for v in range(sizeof(Vectors)):
                sums[r][v] = vec_load(scores.rows + r * scores.pitch + v * LANES)
        for j in range(block.width):
            for r in range(<size_t>ROWS):
                if Operation is Products:
                    x, entry = vec_splat((<const double*>cells[r])[j]), table.rows + j * stride
                elif Operation is Squares:
                    x = vec_splat((<const double*>cells[r])[j])
                    entry = table.rows + j * GAUSSIAN_ROWS * stride
                elif Operation is Slots:
                    entry = table.rows + (<const int32_t*>cells[r])[j] * stride
                else:
                    entry = table.rows + (j << operation.bits) * stride
                    entry += (<const uint8_t*>cells[r])[j] * stride
                for v in range(sizeof(Vectors)):
                    if Operation is Products:
                        sums[r][v] = vec_fma(x, vec_load(entry + v * LANES), sums[r][v])
                    elif Operation is Squares:
                        sums[r][v] = plus_square(sums[r][v], x, entry + v * LANES, stride)
                    else:
                        sums[r][v] = vec_add(sums[r][v], vec_load(entry + v * LANES))
        for r in range(<size_t>ROWS):
            for v in range(sizeof(Vectors)):
                if Operation is Squares:
                    sums[r][v] = vec_add(sums[r][v], heights[v])
                vec_store(scores.rows + r * scores.pitch + v * LANES, sums[r][v])
        scores.rows += ROWS * scores.pitch


cdef void sum_listed(
    Operation* _operation, Vectors* _vectors, Listed* listed, Table table, Scores scores
) noexcept nogil:
    cdef vec sums[3]
    cdef vec factor, term
    cdef const double* entry
    cdef intp k, stride = table.stride
    cdef size_t v
    for v in range(sizeof(Vectors)):
        sums[v] = vec_splat(0)
    for k in range(listed.n):
        factor = vec_splat(listed.factors[k])
        for v in range(sizeof(Vectors)):
            if Operation is Squares:
                entry = table.rows + listed.rows[k] * (GAUSSIAN_ROWS * stride) + v * LANES
                term = vec_load(entry + LOG_HEIGHT * stride)
                term = plus_square(term, vec_splat(listed.values[k]), entry, stride)
            else:
                term = vec_load(table.rows + listed.rows[k] * stride + v * LANES)
            sums[v] = vec_fma(factor, term, sums[v])
    for v in range(sizeof(Vectors)):
        vec_store(scores.rows + v * LANES, vec_add(vec_load(scores.rows + v * LANES), sums[v]))


cdef inline void sum_vectors(
    Operation* operation, Vectors* vectors, Source* source, Table table, Scores scores
) noexcept nogil:
    if Source is Block:
        sum_block(operation, vectors, source, table, scores)
    else:
        sum_listed(operation, vectors, source, table, scores)


cdef inline void sum_classes(
    Operation* operation, Source* source, Table table, Scores scores
) noexcept nogil:
    cdef intp taken, left = (table.stride + LANES - 1) // LANES
    while left:
        taken = 2 if left == 4 else min(left, 3)
        if taken == 3:
            sum_vectors(operation, <Three*>NULL, source, table, scores)
        elif taken == 2:
            sum_vectors(operation, <Two*>NULL, source, table, scores)
        else:
            sum_vectors(operation, <One*>NULL, source, table, scores)
        table.rows += taken * LANES
        scores.rows += taken * LANES
        left -= taken


cdef void add_products(Block* reals, Table table, Scores scores) noexcept nogil:
    """Add each value times its column's row."""
    table.rows += reals.first * table.stride
    sum_classes(<Products*>NULL, reals, table, scores)


cdef void add_squares(Block* reals, Table table, Scores scores) noexcept nogil:
    """Add each value's log density."""
    table.rows += reals.first * GAUSSIAN_ROWS * table.stride
    sum_classes(<Squares*>NULL, reals, table, scores)


cdef void add_slots(Block* slots, Table table, Scores scores) noexcept nogil:
    """Add the row that each cell names."""
    sum_classes(<Slots*>NULL, slots, table, scores)


cdef void add_subsets(Block* codes, int bits, Table table, Scores scores) noexcept nogil:
    """Add the row that each byte names, among the 2**bits rows of its column."""
    cdef Subsets operation = Subsets(bits)
    sum_classes(&operation, codes, table, scores)


cdef void add_listed_rows(Listed* listed, Table table, Scores scores) noexcept nogil:
    sum_classes(<Products*>NULL, listed, table, scores)


cdef void add_listed_squares(Listed* listed, Table table, Scores scores) noexcept nogil:
    sum_classes(<Squares*>NULL, listed, table, scores)
