"""The walk over rows that all counters share.

Rows are grouped by class first, so that a counter works on one row of its tally at a time.
"""

from libc.stdint cimport uint32_t
from libc.string cimport memset

from ..reading.blocks cimport CLASS_ENDS, LISTED, MAX_ROWS, SORTED, STORED, Role

import numpy as np

from ..common.faults import BadCell, Outgrown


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
    Share share, Window* window,
) except -1 nogil:
    cdef intp row, n = 0
    cdef uint32_t label, outside = 0, first = <uint32_t>share.first_class
    cdef uint32_t n_owned = <uint32_t>(share.stop_class - share.first_class)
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
            n += (label - first < n_owned) & (weights[row] > 0 if weights else True)
    if outside:
        refuse_label()
    window.n = n
    return 0


cdef int sort_by_class(
    const Window* listed, Share share, Window* out, Workspace work
) except -1 nogil:
    """A counting sort, which keeps each class's rows in order."""
    cdef intp i, c, place, n = listed.n, n_owned = share.stop_class - share.first_class
    cdef intp* ends = <intp*>work.reserve(CLASS_ENDS, n_owned * sizeof(intp))
    cdef const int32_t* labels = listed.labels
    cdef const intp* rows = listed.rows
    cdef intp* sorted_rows = out.rows
    cdef int32_t* sorted_labels = out.labels
    memset(ends, 0, n_owned * sizeof(intp))
    for i in range(n):
        ends[labels[i] - share.first_class] += 1
    place = 0
    for c in range(n_owned):
        for i in range(place, place + ends[c]):
            sorted_labels[i] = <int32_t>(share.first_class + c)
        place, ends[c] = place + ends[c], place
    for i in range(n):
        c = labels[i] - share.first_class
        place = ends[c]
        ends[c], sorted_rows[place] = place + 1, rows[i]
    out.n = n
    return 0


cdef int reserve_window(Window* window, Role role, intp size, Workspace work) except -1 nogil:
    window.weights = <double*>work.reserve(role, size * (8 + sizeof(intp) + 4))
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


cdef class Counter:
    """Adds rows to the arrays that it was made with."""

    cdef void shape(self, intp n_classes, intp n_columns, intp n_cells, bint by_class) noexcept:
        self.n_classes, self.n_columns, self.by_class = n_classes, n_columns, by_class
        # A small tally stays in cache anyway, and X is read fastest in its own order.
        self.sorts = n_cells > 16384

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

    cdef int add_rows(
        self, Reader X, const int32_t* labels, const double* weights, Share share, bint commit,
        Workspace work,
    ) except -1 nogil:
        # Each class walks the window again. Where rows share cache lines, it must fit the cache.
        cdef intp size = 4096, tile = self.tile
        cdef bint by_class = self.by_class or X.sparse
        cdef bint in_any_order = commit and not (weights or X.sparse) and self.suits_any_order(X)
        if X.sparse:
            size, tile = 65536, self.n_columns
        elif not X.row_major:
            size, tile = 2048, 256 // X.item_size
        elif X.n_columns * X.item_size >= 512 or in_any_order:
            size = 16384
        size = min(size, X.n_rows)
        cdef intp batch = self.block_cells // max(min(tile, self.n_columns), 1)
        batch = size if X.sparse else min(max(batch, 1), <intp>MAX_ROWS)

        cdef Window listed, window
        cdef intp i, done, start = 0
        cdef Group group
        cdef Block block
        reserve_window(&listed, LISTED, size, work)
        reserve_window(&window, SORTED, size, work)
        group.commit = commit
        group.first_column, group.stop_column = share.first_column, share.stop_column
        while start < X.n_rows:
            list_rows(
                labels, weights, start, min(start + size, X.n_rows), self.n_classes, share, &listed
            )
            if (self.sorts or by_class) and size > 1 and not in_any_order:
                sort_by_class(&listed, share, &window, work)
            else:
                window = listed
            for i in range(window.n if weights else 0):
                window.weights[i] = weights[window.rows[i]]
            block.first = share.first_column
            while block.first < share.stop_column:
                block.width = min(tile, share.stop_column - block.first)
                done = 0
                if in_any_order:
                    group.rows, group.labels, group.weights = window.rows, window.labels, NULL
                    group.n = done = window.n
                    self.add_in_any_order(X, &group, &block, work)
                while done < window.n:
                    group.rows, group.labels = window.rows + done, window.labels + done
                    group.weights = window.weights + done if weights else NULL
                    group.n = min(batch, window.n - done)
                    if by_class:
                        group.n = run_length(group.labels, group.n)
                    done += group.n
                    block.rows, block.n, block.n_ahead = group.rows, group.n, window.n - done
                    if X.sparse:
                        self.add_entries(X, &group, work)
                    else:
                        self.add_block(X, &group, &block, work)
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
        cdef Share share = whole_tally(self, X, labels, weights)
        if columns is not None:
            share.first_column, share.stop_column = slice(*columns).indices(self.n_columns)[:2]
        if classes is not None:
            share.first_class, share.stop_class = slice(*classes).indices(self.n_classes)[:2]
        if X.n_rows == 0 or share.first_class >= share.stop_class:
            return
        cdef Workspace work = Workspace()
        cdef const double* first_weight = start_of(weights)
        with nogil:
            self.add_rows(X, &labels[0], first_weight, share, True, work)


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
            weight = weight_of(group, i)
            for k in range(row.n if group.commit else 0):
                stored[row.columns[k]].weight += weight
                stored[row.columns[k]].rows += 1
                if row.values[k] == row.values[k]:
                    self.add_value(group.labels[0], row.columns[k], row.values[k], weight, False)
        for k in range(group.first_column, group.stop_column if group.commit else 0):
            n_zeros = group.n - stored[k].rows
            if n_zeros:
                self.add_value(group.labels[0], k, 0, total - stored[k].weight, n_zeros > 1)
        return 0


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
    double[::1] class_count not None,
):
    """Check a small batch against every counter, and only then count it.

    Returns False, having changed nothing, for one that has a bad cell or needs more room.
    The GIL is kept, so neither an interrupt nor a fork can see half of the batch.
    """
    cdef Workspace work = Workspace()
    cdef Counter counter
    cdef Reader X
    cdef Share share
    cdef intp row
    cdef int commit
    for row in range(labels.shape[0]):
        if not 0 <= labels[row] < class_count.shape[0]:
            refuse_label()
    if labels.shape[0] == 0 or (weights is not None and weights.shape[0] != labels.shape[0]):
        raise ValueError("A batch needs rows, and a weight for each or none.")
    try:
        for commit in range(2):
            for row in range(len(counters)):
                counter, X = <Counter?>counters[row], <Reader?>readers[row]
                share = whole_tally(counter, X, labels, weights)
                counter.add_rows(X, &labels[0], start_of(weights), share, commit, work)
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
    cdef intp row, n_classes = totals.shape[0]
    # With few classes each addition would wait for the last, so rows take turns among four sums.
    cdef double sums[4][64]
    cdef bint takes_turns = n_classes <= 64 < n_rows
    if takes_turns:
        memset(sums, 0, sizeof(sums))
    for row in range(n_rows):
        if not 0 <= labels[row] < n_classes:
            refuse_label()
        if takes_turns:
            sums[row & 3][labels[row]] += weights[row] if weights else 1.0
        else:
            totals[labels[row]] += weights[row] if weights else 1.0
    for row in range(n_classes if takes_turns else 0):
        totals[row] += (sums[0][row] + sums[1][row]) + (sums[2][row] + sums[3][row])
    return 0
