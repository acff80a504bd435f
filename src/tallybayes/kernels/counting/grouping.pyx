"""The walk over rows that all counters share.

Rows are grouped by class first, so that a counter works on one row of its counts at a time.
"""

from libc.stdint cimport uint32_t
from libc.string cimport memset

from ..common.workspace cimport CLASS_ENDS, LISTED, SORTED, STORED, Role
from ..reading.blocks cimport MAX_ROWS

import numpy as np

from ..common.faults import BadCell, Outgrown

cdef enum:
    # So many counts fit the second-level cache beside a block.
    CACHED_COUNTS = 16384
    # Each class walks a window again, so one of rows that share cache lines must fit the cache.
    NARROW_WINDOW = 4096
    # Rows of so many bytes share next to none.
    WIDE_ROW_BYTES = 512
    # A longer window gives each class longer runs.
    WIDE_WINDOW = 16384
    # Each run of sparse rows ends with a pass over all columns.
    SPARSE_WINDOW = 65536
    # Where columns lie apart, all rows share cache lines.
    COLUMN_MAJOR_WINDOW = 2048
    # So a window of them takes only this many bytes of each row at a time.
    COLUMN_MAJOR_BYTES = 256
    # With up to so many classes, each addition to their weights would wait for the last.
    FEW_CLASSES = 64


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


cdef struct Window:
    # The rows that a call owns among some consecutive ones, with their labels and weights.
    intp n
    intp* rows
    int32_t* labels
    double* weights


cdef int list_rows(
    const int32_t* labels, const double* weights, intp start, intp stop, intp n_classes,
    Tile tile, Window* window,
) except -1 nogil:
    cdef intp row, n = 0
    cdef uint32_t label, outside = 0, first = <uint32_t>tile.first_class
    cdef uint32_t n_owned = <uint32_t>(tile.stop_class - tile.first_class)
    cdef intp* rows = window.rows
    cdef int32_t* kept = window.labels
    if not weights and n_owned == n_classes:
        for row in range(start, stop):
            kept[row - start] = label = labels[row]
            rows[row - start] = row
            outside |= label >= n_owned
        n = stop - start
    else:
        for row in range(start, stop):
            kept[n] = label = labels[row]
            rows[n] = row
            outside |= label >= <uint32_t>n_classes
            # Unsigned, so a label below the first is huge. There is no branch to mispredict.
            n += (label - first < n_owned) & (weights[row] > 0 if weights else True)
    if outside:
        refuse_label()
    window.n = n
    return 0


cdef int sort_by_class(
    const Window* listed, Tile tile, Window* out, Workspace work
) except -1 nogil:
    """A counting sort, which keeps each class's rows in order."""
    cdef intp i, c, place, n = listed.n, n_owned = tile.stop_class - tile.first_class
    cdef intp* ends = <intp*>work.reserve(CLASS_ENDS, n_owned * sizeof(intp))
    cdef const int32_t* labels = listed.labels
    cdef const intp* rows = listed.rows
    cdef intp* sorted_rows = out.rows
    cdef int32_t* sorted_labels = out.labels
    memset(ends, 0, n_owned * sizeof(intp))
    for i in range(n):
        ends[labels[i] - tile.first_class] += 1
    place = 0
    for c in range(n_owned):
        for i in range(place, place + ends[c]):
            sorted_labels[i] = <int32_t>(tile.first_class + c)
        place, ends[c] = place + ends[c], place
    for i in range(n):
        c = labels[i] - tile.first_class
        place = ends[c]
        ends[c], sorted_rows[place] = place + 1, rows[i]
    out.n = n
    return 0


cdef int reserve_window(Window* window, Role role, intp size, Workspace work) except -1 nogil:
    window.weights = <double*>work.reserve(
        role, size * (sizeof(double) + sizeof(intp) + sizeof(int32_t))
    )
    window.rows = <intp*>(window.weights + size)
    window.labels = <int32_t*>(window.rows + size)
    return 0


cdef inline intp run_length(const int32_t* labels, intp limit) noexcept nogil:
    """How many of the first `limit` sorted labels equal the first."""
    cdef intp n = 1
    if labels[limit - 1] == labels[0]:
        return limit
    while labels[n] == labels[0]:
        n += 1
    return n


cdef inline intp window_size(Reader X, bint in_any_order) noexcept nogil:
    """How many consecutive rows are grouped at a time."""
    if X.sparse:
        return SPARSE_WINDOW
    if not X.row_major:
        return COLUMN_MAJOR_WINDOW
    if in_any_order or X.n_columns * X.item_size >= WIDE_ROW_BYTES:
        return WIDE_WINDOW
    return NARROW_WINDOW


cdef inline intp block_width(Counter counter, Reader X) noexcept nogil:
    if X.sparse:
        return counter.n_columns
    return counter.max_width if X.row_major else COLUMN_MAJOR_BYTES // X.item_size


cdef inline intp block_height(Counter counter, Reader X) noexcept nogil:
    if X.sparse:
        return SPARSE_WINDOW
    cdef intp width = max(min(block_width(counter, X), counter.n_columns), 1)
    return min(max(counter.block_cells // width, 1), <intp>MAX_ROWS)


cdef class Counter:
    """Adds rows to the arrays that it was made with."""

    cdef void set_size(self, intp n_classes, intp n_columns, intp n_cells, bint by_class) noexcept:
        self.n_classes, self.n_columns, self.by_class = n_classes, n_columns, by_class
        # Few counts stay in cache anyway, and X is read fastest in its own order.
        self.sorts = n_cells > CACHED_COUNTS

    cdef bint suits_any_order(self, Reader X) noexcept nogil:
        return False

    cdef int add_in_any_order(
        self, Reader X, const Group* group, Block* block, Workspace work
    ) except -1 nogil:
        """A short way for a whole window of dense rows without weights, and the block's columns."""
        return 0

    cdef int add_block(
        self, Reader X, const Group* group, Block* block, Workspace work
    ) except -1 nogil:
        return 0

    cdef int add_entries(self, Reader X, const Group* group, Workspace work) except -1 nogil:
        return 0

    cdef int add_window(
        self, Reader X, const Group* window, Block* block, intp height, Workspace work
    ) except -1 nogil:
        """Add the block's columns of a window, in groups of at most `height` rows."""
        cdef Group group = window[0]
        cdef intp done = 0
        while done < window.n:
            group.rows, group.labels = window.rows + done, window.labels + done
            group.weights = window.weights + done if window.weights else NULL
            group.n = min(height, window.n - done)
            if self.by_class or X.sparse:
                group.n = run_length(group.labels, group.n)
            done += group.n
            block.rows, block.n, block.n_ahead = group.rows, group.n, window.n - done
            if X.sparse:
                self.add_entries(X, &group, work)
            else:
                self.add_block(X, &group, block, work)
        return 0

    cdef int add_rows(
        self, Reader X, const int32_t* labels, const double* weights, Tile tile, bint commit,
        Workspace work,
    ) except -1 nogil:
        cdef bint in_any_order = commit and not (weights or X.sparse) and self.suits_any_order(X)
        cdef bint sorts = (self.sorts or self.by_class or X.sparse) and not in_any_order
        cdef intp i, start = 0, size = min(window_size(X, in_any_order), X.n_rows)
        cdef intp width = block_width(self, X), height = block_height(self, X)
        cdef Window listed, window
        cdef Group group
        cdef Block block
        reserve_window(&listed, LISTED, size, work)
        reserve_window(&window, SORTED, size, work)
        while start < X.n_rows:
            list_rows(
                labels, weights, start, min(start + size, X.n_rows), self.n_classes, tile, &listed
            )
            if sorts and size > 1:
                sort_by_class(&listed, tile, &window, work)
            else:
                window = listed
            group = Group(
                window.n, window.rows, window.labels, NULL, commit, tile.first_column,
                tile.stop_column,
            )
            if weights:
                for i in range(window.n):
                    window.weights[i] = weights[window.rows[i]]
                group.weights = window.weights
            block.first = tile.first_column
            while block.first < tile.stop_column:
                block.width = min(width, tile.stop_column - block.first)
                if in_any_order:
                    self.add_in_any_order(X, &group, &block, work)
                else:
                    self.add_window(X, &group, &block, height, work)
                block.first += block.width
            start += size
        return 0

    def add(
        self, Reader X not None, const int32_t[::1] labels not None, const double[::1] weights,
        columns=None, classes=None,
    ):
        """Count the rows of X. Threads may each take a range of columns and of classes.

        labels, weights: (rows,). Each cell gets its rows in order, whatever the ranges are.
        """
        cdef Tile tile = whole_tile(self, X, labels, weights)
        if columns is not None:
            tile.first_column, tile.stop_column = slice(*columns).indices(self.n_columns)[:2]
        if classes is not None:
            tile.first_class, tile.stop_class = slice(*classes).indices(self.n_classes)[:2]
        if X.n_rows == 0 or tile.first_class >= tile.stop_class:
            return
        cdef Workspace work = Workspace()
        cdef const double* first_weight = start_of(weights)
        with nogil:
            self.add_rows(X, &labels[0], first_weight, tile, True, work)


cdef class ValueCounter(Counter):
    """Takes sparse rows a value at a time, and then each column's unstored zeros as one value."""

    cdef void add_value(
        self, intp label, intp column, double value, double weight, bint repeated
    ) noexcept nogil:
        pass

    cdef int add_entries(self, Reader X, const Group* group, Workspace work) except -1 nogil:
        cdef Stored* stored = nothing_stored(self.n_columns, work)
        cdef double weight, total = total_weight(group)
        cdef intp i, k, n_zeros
        cdef Entries row
        for i in range(group.n):
            owned_entries(self.decoder, X, group, i, &row, work)
            if not group.commit:
                continue
            weight = weight_of(group, i)
            for k in range(row.n):
                stored[row.columns[k]].weight += weight
                stored[row.columns[k]].rows += 1
                if row.values[k] == row.values[k]:
                    self.add_value(group.labels[0], row.columns[k], row.values[k], weight, False)
        if not group.commit:
            return 0
        for k in range(group.first_column, group.stop_column):
            n_zeros = group.n - stored[k].rows
            if n_zeros:
                self.add_value(group.labels[0], k, 0, total - stored[k].weight, n_zeros > 1)
        return 0


cdef const double* start_of(const double[::1] weights) noexcept:
    if weights is None:
        return NULL
    return &weights[0]


cdef Tile whole_tile(
    Counter counter, Reader X, const int32_t[::1] labels, const double[::1] weights
) except *:
    if X.n_columns != counter.n_columns or labels.shape[0] != X.n_rows:
        raise ValueError("The reader, the labels and the tally differ in shape.")
    if weights is not None and weights.shape[0] != X.n_rows:
        raise ValueError("The reader and the weights differ in length.")
    return Tile(0, counter.n_columns, 0, counter.n_classes)


def add_all_or_nothing(
    list counters, list readers, const int32_t[::1] labels not None, const double[::1] weights,
    double[::1] class_count not None,
):
    """Check a small batch against every counter, and only then count it.

    Returns False, having changed nothing, for one that has a bad cell or needs more room.
    The GIL is kept, so neither an interrupt nor a fork can see half of the batch.
    """
    cdef Workspace work = Workspace()
    cdef Counter counter
    cdef Reader X
    cdef Tile tile
    cdef intp row, k
    cdef int commit
    for row in range(labels.shape[0]):
        if not 0 <= labels[row] < class_count.shape[0]:
            refuse_label()
    if labels.shape[0] == 0 or (weights is not None and weights.shape[0] != labels.shape[0]):
        raise ValueError("A batch needs rows, and a weight for each or none.")
    try:
        for commit in range(2):
            for k in range(len(counters)):
                counter, X = <Counter?>counters[k], <Reader?>readers[k]
                tile = whole_tile(counter, X, labels, weights)
                counter.add_rows(X, &labels[0], start_of(weights), tile, commit, work)
    except (BadCell, Outgrown):
        return False
    add_to_classes(&labels[0], start_of(weights), labels.shape[0], class_count)
    return True


def class_weights(const int32_t[::1] labels not None, const double[::1] weights, intp n_classes):
    """result[c] = the sum of weights[i], or of 1, where labels[i] == c"""
    cdef double[::1] sums = np.zeros(n_classes)
    cdef const double* first_weight = start_of(weights)
    if weights is not None and weights.shape[0] != labels.shape[0]:
        raise ValueError("The labels and the weights differ in length.")
    with nogil:
        if labels.shape[0]:
            add_to_classes(&labels[0], first_weight, labels.shape[0], sums)
    return sums.base


cdef int add_to_classes(
    const int32_t* labels, const double* weights, intp n_rows, double[::1] totals
) except -1 nogil:
    cdef intp row, c, n_classes = totals.shape[0]
    # With few classes, rows take turns among four sums.
    cdef double sums[4][FEW_CLASSES]
    cdef bint takes_turns = n_classes <= FEW_CLASSES < n_rows
    if takes_turns:
        memset(sums, 0, sizeof(sums))
    for row in range(n_rows):
        if not 0 <= labels[row] < n_classes:
            refuse_label()
        if takes_turns:
            sums[row % 4][labels[row]] += weights[row] if weights else 1.0
        else:
            totals[labels[row]] += weights[row] if weights else 1.0
    if takes_turns:
        for c in range(n_classes):
            totals[c] += (sums[0][c] + sums[1][c]) + (sums[2][c] + sums[3][c])
    return 0
