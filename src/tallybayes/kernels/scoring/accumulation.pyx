"""The innermost loops of scoring: sums of table rows, held in vector registers.

Lanes are classes. The loops are written once, and Cython's fused types stamp them out for each
operation and for one, two or three vectors of classes, so that the compiler can unroll them.
"""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from ..common.vector cimport LANES, prefetch, vec_add, vec_splat, vec_store
from ..common.workspace cimport CACHE_LINE
from ..reading.blocks cimport MAX_ROWS

cdef struct Products:
    Upcoming upcoming

cdef struct Squares:
    Upcoming upcoming

cdef struct Slots:
    char unused

cdef struct Bytes:
    const int32_t* offsets
    const char* upcoming
    intp n_lines, lines_at_a_time

ctypedef fused Operation:
    Products
    Squares
    Slots
    Bytes

ctypedef fused Source:
    Block
    Listed

ctypedef fused Vectors:
    One
    Two
    Three


cdef inline void fetch_upcoming(Bytes* operation) noexcept nogil:
    cdef intp line, n = min(operation.lines_at_a_time, operation.n_lines)
    for line in range(n):
        prefetch(operation.upcoming + line * CACHE_LINE)
    operation.upcoming += n * CACHE_LINE
    operation.n_lines -= n


cdef inline intp take_byte(uint64_t* word) noexcept nogil:
    """Remove the lowest byte, and return it."""
    cdef uint8_t lowest = <uint8_t>word[0]
    word[0] >>= 8
    return lowest


cdef void sum_block(
    Operation* operation, Vectors* _vectors, Block* block, Table table, Scores scores
) noexcept nogil:
    cdef vec sums[ROWS][3]
    cdef const void* cells[ROWS]
    cdef uint64_t words[ROWS]
    cdef const double* column
    cdef const double* entry
    cdef vec x
    cdef intp group, first, j, stride = table.stride
    cdef size_t r, v
    cdef Upcoming upcoming
    for group in range((block.n + ROWS - 1) // ROWS):
        for r in range(<size_t>ROWS):
            # Past the last row, that row is scored again into spare room.
            cells[r] = block.cells[min(group * ROWS + <intp>r, block.n - 1)]
            for v in range(sizeof(Vectors)):
                sums[r][v] = vec_load(scores.rows + r * scores.pitch + v * LANES)
        # The next rows are fetched bit by bit, so that the arithmetic overlaps the wait.
        if Operation is Products or Operation is Squares:
            upcoming = operation.upcoming
            upcoming.start += group * upcoming.group_step
        first = 0
        if Operation is Bytes:
            fetch_upcoming(operation)
            # Loads are the bottleneck, so each one brings eight codes.
            while first + 8 <= block.width:
                for r in range(<size_t>ROWS):
                    memcpy(&words[r], <const uint8_t*>cells[r] + first, 8)
                for j in range(8):
                    column = table.rows + operation.offsets[first + j] * stride
                    for r in range(<size_t>ROWS):
                        entry = column + take_byte(&words[r]) * stride
                        for v in range(sizeof(Vectors)):
                            sums[r][v] = vec_add(sums[r][v], vec_load(entry + v * LANES))
                first += 8
        for j in range(first, block.width):
            if Operation is Products or Operation is Squares:
                prefetch(<const void*>(
                    upcoming.start + j % ROWS * upcoming.row_step + j * upcoming.step
                ))
            for r in range(<size_t>ROWS):
                if Operation is Products:
                    x, entry = vec_splat((<const double*>cells[r])[j]), table.rows + j * stride
                elif Operation is Squares:
                    x = vec_splat((<const double*>cells[r])[j])
                    entry = table.rows + j * GAUSSIAN_ROWS * stride
                elif Operation is Slots:
                    entry = table.rows + (<const int32_t*>cells[r])[j] * stride
                else:
                    entry = table.rows + operation.offsets[j] * stride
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
                vec_store(scores.rows + r * scores.pitch + v * LANES, sums[r][v])
        scores.rows += ROWS * scores.pitch


cdef inline void add_entry(
    Operation* _operation, Vectors* _vectors, const Listed* listed, intp k, Table table, vec* sums
) noexcept nogil:
    cdef intp step = table.stride * (GAUSSIAN_ROWS if Operation is Squares else 1)
    cdef const double* entry = table.rows + (listed.rows[k] if listed.rows else k) * step
    cdef vec addend, factor = vec_splat(listed.factors[k] if listed.factors else 1.0)
    cdef size_t v
    for v in range(sizeof(Vectors)):
        if Operation is Squares:
            addend = vec_splat(listed.values[k])
            addend = plus_square(vec_splat(0), addend, entry + v * LANES, table.stride)
        else:
            addend = vec_load(entry + v * LANES)
        sums[v] = vec_fma(factor, addend, sums[v])


cdef void sum_listed(
    Operation* operation, Vectors* vectors, Listed* listed, Table table, Scores scores
) noexcept nogil:
    """One row's entries take turns among several sums, so that additions need not wait."""
    cdef vec sums[ROWS][3]
    cdef intp k, whole = listed.n // ROWS
    cdef size_t r, v
    for v in range(sizeof(Vectors)):
        for r in range(<size_t>ROWS):
            sums[r][v] = vec_splat(0)
    if listed.rows and Operation is Products and sizeof(Vectors) * sizeof(vec) >= CACHE_LINE:
        # A large table is far away, and asking for all of a row's entries at once hides the wait.
        for k in range(listed.n):
            for v in range(sizeof(Vectors) * sizeof(vec) // CACHE_LINE):
                prefetch(table.rows + listed.rows[k] * table.stride + v * (CACHE_LINE // 8))
    for k in range(whole):
        for r in range(<size_t>ROWS):
            add_entry(operation, vectors, listed, k * ROWS + <intp>r, table, sums[r])
    for k in range(whole * ROWS, listed.n):
        add_entry(operation, vectors, listed, k, table, sums[0])
    for v in range(sizeof(Vectors)):
        for r in range(1, <size_t>ROWS):
            sums[0][v] = vec_add(sums[0][v], sums[r][v])
        vec_store(scores.rows + v * LANES, vec_add(vec_load(scores.rows + v * LANES), sums[0][v]))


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


cdef void add_products(Block* reals, Table table, Scores scores, Upcoming upcoming) noexcept nogil:
    """Add each value times its column's row."""
    table.rows += reals.first * table.stride
    cdef Listed only_row = Listed(reals.width, NULL, <double*>reals.cells[0], NULL)
    cdef Products operation
    operation.upcoming = upcoming
    if reals.n == 1:
        add_listed_rows(&only_row, table, scores)
    else:
        sum_classes(&operation, reals, table, scores)


cdef void add_squares(Block* reals, Table table, Scores scores, Upcoming upcoming) noexcept nogil:
    """Add each value's log density, less its log height."""
    table.rows += reals.first * GAUSSIAN_ROWS * table.stride
    cdef Listed only_row = Listed(reals.width, NULL, NULL, <double*>reals.cells[0])
    cdef Squares operation
    operation.upcoming = upcoming
    if reals.n == 1:
        add_listed_squares(&only_row, table, scores)
    else:
        sum_classes(&operation, reals, table, scores)


cdef void add_slots(Block* slots, Table table, Scores scores) noexcept nogil:
    """Add the row that each cell names."""
    sum_classes(<Slots*>NULL, slots, table, scores)


cdef void add_codes(Codes codes, Table table, Scores scores) noexcept nogil:
    """Add the row that each byte names."""
    cdef intp i, done = 0, n_lines = codes.n_upcoming // (CACHE_LINE // 8)
    cdef Bytes operation = Bytes(
        codes.offsets, <const char*>codes.upcoming, n_lines, n_lines * ROWS // codes.n + 1
    )
    cdef Block block
    block.width = codes.width
    while done < codes.n:
        block.n = min(<intp>MAX_ROWS, codes.n - done)
        for i in range(block.n):
            block.cells[i] = codes.rows + (done + i) * codes.step
        sum_classes(&operation, &block, table, scores)
        scores.rows += block.n * scores.pitch
        done += block.n


cdef void add_listed_rows(Listed* listed, Table table, Scores scores) noexcept nogil:
    sum_classes(<Products*>NULL, listed, table, scores)


cdef void add_listed_squares(Listed* listed, Table table, Scores scores) noexcept nogil:
    sum_classes(<Squares*>NULL, listed, table, scores)
