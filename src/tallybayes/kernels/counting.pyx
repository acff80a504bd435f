"""Add rows to a tally: the walk over rows by class, and the counters of bits, levels and counts.

Rows are grouped by class first, so that a counter works on one row of its tally at a time.
"""

from libc.stdint cimport uint8_t
from libc.string cimport memset

from .blocks cimport (
    BITS, CLASS_ENDS, GAPS, MAX_ROWS, ORDER, ORDERED_WEIGHTS, SLOTS, STORED, TILE, Entries
)
from .decoding cimport Binarizer, Decoder, Leveler
from .vector cimport sole_bytes, sole_reals

from .faults import Outgrown


cdef int outgrow() except -1 with gil:
    raise Outgrown


cdef Stored* nothing_stored(intp n_columns, Workspace work) except NULL nogil:
    cdef Stored* stored = <Stored*>work.reserve(STORED, n_columns * sizeof(Stored))
    memset(stored, 0, n_columns * sizeof(Stored))
    return stored


cdef double total_weight(const Group* group) noexcept nogil:
    """Summed row by row like every cell, so that a cell which all rows reach equals it exactly."""
    cdef double total = 0
    cdef intp i
    if not group.weights:
        return group.n
    for i in range(group.n):
        total += group.weights[i]
    return total


cdef int refuse_label() except -1 with gil:
    raise IndexError("A label lies outside the tally's classes.")


cdef intp sort_by_class(
    const int32_t* labels, const double* weights, intp start, intp stop, intp n_classes,
    Share share, intp* order, int32_t* sorted_labels, double* sorted_weights, Workspace work,
) except -1 nogil:
    """List the share's rows of positive weight, class by class. Returns how many there are."""
    cdef intp row, place, size, n = 0, n_owned = share.stop_class - share.first_class
    cdef int32_t label
    cdef size_t outside = 0
    for row in range(start, stop):
        sorted_labels[row - start] = label = labels[row]
        outside |= <size_t>label >= <size_t>n_classes
    if outside:
        refuse_label()
    # Rows that are left out go to one more class, after the others.
    for row in range(start, stop):
        label = sorted_labels[row - start] - <int32_t>share.first_class
        if <size_t>label >= <size_t>n_owned or (weights and not weights[row] > 0):
            label = <int32_t>n_owned
        sorted_labels[row - start] = label
    cdef intp* ends = <intp*>work.reserve(CLASS_ENDS, (n_owned + 1) * sizeof(intp))
    memset(ends, 0, (n_owned + 1) * sizeof(intp))
    for row in range(stop - start):
        ends[sorted_labels[row]] += 1
    for place in range(n_owned + 1):
        size, ends[place] = ends[place], n
        n += size
    n = ends[n_owned]
    for row in range(start, stop):
        place = ends[sorted_labels[row - start]]
        ends[sorted_labels[row - start]] = place + 1
        order[place] = row
    if weights:
        for place in range(n):
            sorted_weights[place] = weights[order[place]]
    place = 0
    for label in range(<int32_t>n_owned):
        for row in range(place, ends[label]):
            sorted_labels[row] = <int32_t>share.first_class + label
        place = ends[label]
    return n


cdef inline intp run_length(const int32_t* labels, intp limit) noexcept nogil:
    """How many of the first `limit` sorted labels equal the first."""
    cdef intp n = 1
    if labels[limit - 1] == labels[0]:
        return limit
    while labels[n] == labels[0]:
        n += 1
    return n


cdef class Counter:
    """Adds rows to the arrays that it was made with."""

    cdef int add_block(
        self, Reader X, const Group* group, Block* block, Workspace work
    ) except -1 nogil:
        return 0

    cdef int add_entries(self, Reader X, const Group* group, Workspace work) except -1 nogil:
        return 0

    cdef int add_rows(
        self, Reader X, const int32_t* labels, const double* weights, Share share, bint commit,
        Workspace work,
    ) except -1 nogil:
        # Each class walks the window again. Where rows share cache lines, it must fit the cache.
        cdef intp window = 4096, tile = self.tile
        if X.sparse:
            window, tile = 65536, self.n_columns
        elif not X.row_major:
            window, tile = 2048, 256 // X.item_size
        elif X.n_columns * X.item_size >= 512:
            window = 16384
        window = min(window, X.n_rows)
        cdef intp batch = self.block_cells // max(min(tile, self.n_columns), 1)
        batch = window if X.sparse else min(max(batch, 1), <intp>MAX_ROWS)

        cdef intp* order = <intp*>work.reserve(ORDER, window * (sizeof(intp) + sizeof(int32_t)))
        cdef int32_t* sorted_labels = <int32_t*>(order + window)
        cdef double* sorted_weights = NULL
        if weights:
            sorted_weights = <double*>work.reserve(ORDERED_WEIGHTS, window * sizeof(double))
        cdef intp n, done, start = 0
        cdef Group group
        cdef Block block
        group.commit = commit
        while start < X.n_rows:
            n = sort_by_class(
                labels, weights, start, min(start + window, X.n_rows), self.n_classes, share,
                order, sorted_labels, sorted_weights, work,
            )
            block.first = share.first_column
            while block.first < share.stop_column:
                block.width = min(tile, share.stop_column - block.first)
                done = 0
                while done < n:
                    group.label = sorted_labels[done]
                    group.n = block.n = run_length(sorted_labels + done, min(batch, n - done))
                    group.rows = block.rows = order + done
                    group.weights = sorted_weights + done if weights else NULL
                    if X.sparse:
                        self.add_entries(X, &group, work)
                    else:
                        self.add_block(X, &group, &block, work)
                    done += group.n
                block.first += block.width
            start += window
        return 0

    def add(
        self, Reader X not None, const int32_t[::1] labels not None, const double[::1] weights,
        columns=None, classes=None,
    ):
        """Count the rows of X. Threads may each take a range of dense columns, or of classes."""
        cdef Share share = whole_tally(self, X, labels, weights)
        if columns is not None and not X.sparse:
            share.first_column, share.stop_column = slice(*columns).indices(self.n_columns)[:2]
        if classes is not None:
            share.first_class, share.stop_class = slice(*classes).indices(self.n_classes)[:2]
        if X.n_rows == 0 or share.first_class >= share.stop_class:
            return
        cdef Workspace work = Workspace()
        cdef const double* first_weight = start_of(weights)
        with nogil:
            self.add_rows(X, &labels[0], first_weight, share, True, work)


cdef const double* start_of(const double[::1] weights) noexcept:
    if weights is None:
        return NULL
    return &weights[0]


cdef Share whole_tally(
    Counter counter, Reader X, const int32_t[::1] labels, const double[::1] weights
) except *:
    if X.n_columns != counter.n_columns or labels.shape[0] != X.n_rows:
        raise ValueError("The reader, the labels and the tally differ in shape.")
    if weights is not None and weights.shape[0] != X.n_rows:
        raise ValueError("The reader and the weights differ in length.")
    return Share(0, counter.n_columns, 0, counter.n_classes)


def add_all_or_nothing(
    list counters, list readers, const int32_t[::1] labels not None, const double[::1] weights,
    double[::1] class_weights not None,
):
    """Check a small batch against every counter, and only then count it.

    The GIL is kept, so neither an interrupt nor a fork can see half of the batch.
    """
    cdef Workspace work = Workspace()
    cdef Counter counter
    cdef Reader X
    cdef Share share
    cdef intp row
    cdef int commit
    for row in range(labels.shape[0]):
        if not 0 <= labels[row] < class_weights.shape[0]:
            refuse_label()
    if labels.shape[0] == 0 or (weights is not None and weights.shape[0] != labels.shape[0]):
        raise ValueError("A batch needs rows, and a weight for each or none.")
    for commit in range(2):
        for row in range(len(counters)):
            counter, X = <Counter?>counters[row], <Reader?>readers[row]
            share = whole_tally(counter, X, labels, weights)
            counter.add_rows(X, &labels[0], start_of(weights), share, commit, work)
    add_class_weights(labels, weights, class_weights)


cpdef add_class_weights(
    const int32_t[::1] labels, const double[::1] weights, double[::1] class_weights
):
    """Add each row's weight, or 1, to its class."""
    cdef intp row, n_classes = class_weights.shape[0]
    cdef bint weighted = weights is not None
    if weighted and weights.shape[0] != labels.shape[0]:
        raise ValueError("The labels and the weights differ in length.")
    for row in range(labels.shape[0]):
        if not 0 <= labels[row] < n_classes:
            refuse_label()
        class_weights[labels[row]] += weights[row] if weighted else 1.0


cdef inline void add_bytes(sole_bytes sums, const uint8_t* bits, intp n) noexcept nogil:
    cdef intp j
    for j in range(n):
        sums[j] += bits[j]


cdef void add_bits(
    sole_reals counts, const uint8_t* bits, const Group* group, intp width
) noexcept nogil:
    cdef uint8_t whole[TILE]
    cdef double weighted[TILE]
    cdef double weight
    cdef intp i, j
    if group.weights:
        memset(weighted, 0, width * sizeof(double))
        for i in range(group.n):
            weight = group.weights[i]
            for j in range(width):
                weighted[j] += weight * bits[i * width + j]
        for j in range(width):
            counts[j] += weighted[j]
    else:
        memset(whole, 0, width)
        for i in range(group.n):
            add_bytes(whole, bits + i * width, width)
        for j in range(width):
            counts[j] += whole[j]


cdef class BitCounter(Counter):
    """Counts ones. Zeros are `totals` less `marked`, the cells that are one or missing.

    All three are summed in the same order, so a count of zeros that should be 0 is exactly 0.
    `marked` may be None until a missing cell is seen, which then raises Outgrown.
    """

    cdef Binarizer decoder
    cdef double[::1] totals
    cdef double[:, ::1] ones, marked
    cdef bint keeps_marked

    def __init__(
        self, Binarizer decoder not None, double[::1] totals not None,
        double[:, ::1] ones not None, double[:, ::1] marked,
    ):
        self.decoder, self.totals, self.ones, self.marked = decoder, totals, ones, marked
        self.keeps_marked = marked is not None
        if len(totals) != len(ones) or (
            self.keeps_marked and (len(marked), marked.shape[1]) != (len(ones), ones.shape[1])
        ):
            raise ValueError("The parts of the tally differ in shape.")
        self.n_classes, self.n_columns = ones.shape[0], ones.shape[1]
        self.tile, self.block_cells = TILE, 32768

    cdef int add_block(
        self, Reader X, const Group* group, Block* block, Workspace work
    ) except -1 nogil:
        cdef intp k, size = block.n * block.width
        cdef uint8_t* bits = <uint8_t*>work.reserve(BITS, size)
        cdef uint8_t* gaps = <uint8_t*>work.reserve(GAPS, size)
        cdef bint has_gaps = self.decoder.bits(X, block, block.width, bits, gaps, work)
        if has_gaps and not self.keeps_marked:
            outgrow()
        if not group.commit:
            return 0
        add_bits(&self.ones[group.label, block.first], bits, group, block.width)
        if has_gaps:
            for k in range(size):
                bits[k] |= gaps[k]
        if self.keeps_marked:
            add_bits(&self.marked[group.label, block.first], bits, group, block.width)
        if block.first == 0:
            self.totals[group.label] += total_weight(group)
        return 0

    cdef int add_entries(self, Reader X, const Group* group, Workspace work) except -1 nogil:
        cdef double weight, threshold = self.decoder.threshold
        cdef double* ones = &self.ones[group.label, 0]
        cdef double* marked = &self.marked[group.label, 0] if self.keeps_marked else NULL
        cdef Entries row
        cdef intp i, k
        for i in range(group.n):
            if self.decoder.entries(X, group.rows[i], NULL, 0, &row, work) and not marked:
                outgrow()
            if not group.commit:
                continue
            weight = weight_of(group, i)
            self.totals[group.label] += weight
            for k in range(row.n):
                ones[row.columns[k]] += weight * (row.values[k] > threshold)
            if marked:
                for k in range(row.n):
                    marked[row.columns[k]] += weight * (not row.values[k] <= threshold)
        return 0


cdef class LevelCounter(Counter):
    """Counts each cell in the slot of its level."""

    cdef Leveler decoder
    cdef double[:, ::1] counts

    def __init__(self, Leveler decoder not None, double[:, ::1] counts not None):
        if counts.shape[1] != decoder.n_slots:
            raise ValueError("The tally needs a column for each slot.")
        self.decoder, self.counts = decoder, counts
        self.n_classes, self.n_columns = counts.shape[0], decoder.n_columns
        self.tile, self.block_cells = 256, 2048

    cdef int add_block(
        self, Reader X, const Group* group, Block* block, Workspace work
    ) except -1 nogil:
        cdef bint has_gaps = self.decoder.block_slots(X, block, True, work)
        cdef intp i, j, width = block.width, skip = self.decoder.n_slots
        if not group.commit or skip == 0:
            return 0
        cdef double* counts = &self.counts[group.label, 0]
        cdef const int32_t* slots
        cdef double weight
        for i in range(group.n):
            slots, weight = <const int32_t*>block.cells[i], weight_of(group, i)
            if has_gaps:
                for j in range(width):
                    if slots[j] != skip:
                        counts[slots[j]] += weight
            else:
                for j in range(width):
                    counts[slots[j]] += weight
        return 0

    cdef int add_entries(self, Reader X, const Group* group, Workspace work) except -1 nogil:
        cdef Stored* stored = nothing_stored(self.n_columns, work)
        cdef intp i, k, slot, skip = self.decoder.n_slots
        cdef int32_t* slots
        cdef double weight, total = total_weight(group)
        cdef Entries row
        for i in range(group.n):
            self.decoder.entries(X, group.rows[i], NULL, 0, &row, work)
            slots = <int32_t*>work.reserve(SLOTS, row.n * sizeof(int32_t))
            self.decoder.entry_slots(&row, 0, True, slots)
            weight = weight_of(group, i)
            for k in range(row.n):
                stored[row.columns[k]].weight += weight
                stored[row.columns[k]].rows += 1
                if group.commit and slots[k] != skip:
                    self.counts[group.label, slots[k]] += weight
        for k in range(self.n_columns):
            if stored[k].rows < group.n:
                slot = self.decoder.zero_slot(k)
                if slot == skip:
                    outgrow()
                if group.commit:
                    self.counts[group.label, slot] += total - stored[k].weight
        return 0


cdef inline void add_scaled(
    sole_reals sums, const double* values, double weight, intp n
) noexcept nogil:
    cdef intp j
    for j in range(n):
        sums[j] += weight * values[j]


cdef class SumCounter(Counter):
    """Adds the values themselves."""

    cdef Decoder decoder
    cdef double[:, ::1] counts

    def __init__(self, Decoder decoder not None, double[:, ::1] counts not None):
        self.decoder, self.counts = decoder, counts
        self.n_classes, self.n_columns = counts.shape[0], counts.shape[1]
        self.tile, self.block_cells = TILE, 2048

    cdef int add_block(
        self, Reader X, const Group* group, Block* block, Workspace work
    ) except -1 nogil:
        cdef double* counts = &self.counts[group.label, block.first]
        cdef intp i
        self.decoder.reals(X, block, work)
        for i in range(group.n if group.commit else 0):
            add_scaled(counts, <const double*>block.cells[i], weight_of(group, i), block.width)
        return 0

    cdef int add_entries(self, Reader X, const Group* group, Workspace work) except -1 nogil:
        cdef double* counts = &self.counts[group.label, 0]
        cdef double weight
        cdef Entries row
        cdef intp i, k
        for i in range(group.n):
            self.decoder.entries(X, group.rows[i], NULL, 0, &row, work)
            weight = weight_of(group, i)
            for k in range(row.n if group.commit else 0):
                counts[row.columns[k]] += weight * row.values[k]
        return 0
