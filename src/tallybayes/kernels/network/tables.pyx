"""Count and score contingency tables. Each is of one level column, its child, given some parents.

A context is the levels of a table's first k parents, for any k from 0. Contexts are numbered by k,
and then in row-major order. A row's context is the longest in which no level is unknown. Its cell
is 1 + context * (the child's size) + the child's level, or 0 if that level is unknown.
"""

from libc.string cimport memset

from ..common.checks cimport require
from ..common.vector cimport (
    LANES, round_up, sole_ints, vec, vec_add, vec_load, vec_load_floats, vec_store,
)
from ..common.workspace cimport SCORES, Workspace
from .level_columns cimport check_coarse, check_fine

import numpy as np

cdef enum:
    # Tables whose scores are added at once.
    TOGETHER = 8
    WIDEST_LANES = 8
    # Many rows at a time use what they have fetched of a table more than once.
    BATCH_SCORES = 32768
    # Cells are numbered in 32 bits.
    MAX_CONTEXTS = 1 << 15
    MAX_CELLS = 1 << 30

ctypedef fused level_t:
    uint16_t
    uint32_t

# Scoring reads this many values past the last cell's scores.
PADDING = WIDEST_LANES


cdef inline void add_cell_scores(
    const float* cell_scores, intp n_classes, const int32_t* cells, intp n, intp pitch,
    double* scores,
) noexcept nogil:
    """Lanes are classes. Those past the last read the next cell's scores, and are ignored."""
    cdef intp i, k, v
    cdef vec total
    for i in range(n):
        for v in range(pitch // LANES):
            total = vec_load(scores + i * pitch + v * LANES)
            for k in range(TOGETHER):
                total = vec_add(
                    total, vec_load_floats(cell_scores + cells[k * RUN + i] * n_classes + v * LANES)
                )
            vec_store(scores + i * pitch + v * LANES, total)


cdef inline void add_parent(
    const uint16_t* levels, int32_t size, int32_t first_context, intp n, sole_ints places,
    sole_ints contexts,
) noexcept nogil:
    """`places` are among the contexts of one length, or -1 once a parent's level was unknown."""
    cdef intp i
    cdef int32_t place
    for i in range(n):
        place = places[i] * size + levels[i]
        place = place if (places[i] >= 0) & (levels[i] < size) else -1
        places[i], contexts[i] = place, first_context + place if place >= 0 else contexts[i]


cdef inline void add_child(
    const level_t* levels, uint32_t size, int32_t first_cell, const int32_t* contexts, intp n,
    sole_ints cells,
) noexcept nogil:
    cdef intp i
    cdef uint32_t cell
    for i in range(n):
        cell = 1 + <uint32_t>contexts[i] * size + levels[i]
        cells[i] = first_cell + <int32_t>(cell if levels[i] < size else 0)


cdef class Tables:
    """The layout of the cells. Counts and scores are (cells, classes), table after table.

    sizes: the numbers of levels of the `n_fine` fine level columns, and then of the coarse ones.
    axes: (tables, 1 + most parents), the child's and the parents' numbers among those, and then -1.
    Parents are coarse.
    """

    def __init__(self, sizes, axes, intp n_fine):
        self.sizes, self.axes = np.array(sizes, np.intp), np.array(axes, np.intp, order="C")
        self.n_fine, self.n_tables = n_fine, self.axes.shape[0]
        self.depths = np.zeros(self.n_tables, np.intp)
        self.firsts = np.zeros(self.n_tables + 1, np.intp)
        cdef intp table, k, axis, n_contexts, n_longest, n_cells
        require(self.axes.shape[1] > 0 and 0 <= n_fine <= self.sizes.shape[0])
        for k in range(self.sizes.shape[0]):
            require(0 < self.sizes[k] < MAX_CELLS)
        for table in range(self.n_tables):
            require(0 <= self.axes[table, 0] < self.sizes.shape[0])
            n_contexts = n_longest = 1
            for k in range(1, self.axes.shape[1]):
                axis = self.axes[table, k]
                if axis < 0:
                    break
                require(n_fine <= axis < self.sizes.shape[0])
                n_longest *= self.sizes[axis]
                n_contexts += n_longest
                self.depths[table] = k
                require(n_contexts < MAX_CONTEXTS)
            n_cells = 1 + n_contexts * self.sizes[self.axes[table, 0]]
            self.firsts[table + 1] = self.firsts[table] + n_cells
            self.most_cells = max(self.most_cells, n_cells)
            require(self.firsts[table + 1] < MAX_CELLS)
        self.n_cells = self.firsts[self.n_tables]

    @property
    def starts(self):
        """Each table's first cell, and the number of all."""
        return np.array(self.firsts)

    cdef Levels checked(self, const uint32_t[:, :] fine, const uint16_t[:, :] coarse) except *:
        cdef Levels levels = Levels(NULL, NULL, 0, 0, fine.shape[1])
        check_fine(fine, self.n_fine, levels.n_rows)
        check_coarse(coarse, self.sizes.shape[0] - self.n_fine, levels.n_rows)
        if levels.n_rows and fine.shape[0]:
            levels.fine, levels.fine_step = &fine[0, 0], fine.strides[0] // <intp>sizeof(uint32_t)
        if levels.n_rows and coarse.shape[0]:
            levels.coarse = &coarse[0, 0]
            levels.coarse_step = coarse.strides[0] // <intp>sizeof(uint16_t)
        return levels

    cdef void find_cells(
        self, intp table, const Levels* levels, intp start, intp n, int32_t* cells
    ) noexcept nogil:
        """For at most RUN rows from `start` on."""
        cdef int32_t places[RUN]
        cdef int32_t contexts[RUN]
        cdef int32_t size, first_context = 0, n_contexts = 1
        cdef int32_t first_cell = <int32_t>self.firsts[table]
        cdef intp k, axis
        cdef const uint16_t* coarse
        memset(places, 0, n * sizeof(int32_t))
        memset(contexts, 0, n * sizeof(int32_t))
        for k in range(1, self.depths[table] + 1):
            axis = self.axes[table, k]
            size = <int32_t>self.sizes[axis]
            first_context, n_contexts = first_context + n_contexts, n_contexts * size
            coarse = levels.coarse + (axis - self.n_fine) * levels.coarse_step
            add_parent(coarse + start, size, first_context, n, places, contexts)
        axis = self.axes[table, 0]
        size = <int32_t>self.sizes[axis]
        if axis < self.n_fine:
            add_child(
                levels.fine + axis * levels.fine_step + start, size, first_cell, contexts, n, cells
            )
        else:
            coarse = levels.coarse + (axis - self.n_fine) * levels.coarse_step
            add_child(coarse + start, size, first_cell, contexts, n, cells)

    def cells(self, const uint32_t[:, :] fine not None, const uint16_t[:, :] coarse not None):
        """(tables, rows): each row's cell among those of all tables."""
        cdef Levels levels = self.checked(fine, coarse)
        cdef int32_t[:, ::1] out = np.empty((self.n_tables, levels.n_rows), np.int32)
        cdef intp table, run, n
        with nogil:
            for table in range(self.n_tables):
                for run in range((levels.n_rows + RUN - 1) // RUN):
                    n = min(<intp>RUN, levels.n_rows - run * RUN)
                    self.find_cells(table, &levels, run * RUN, n, &out[table, run * RUN])
        return out.base

    def count(
        self, const uint32_t[:, :] fine not None, const uint16_t[:, :] coarse not None,
        const int32_t[::1] labels not None, const double[::1] weights,
        double[:, ::1] counts not None, intp start, intp stop,
    ):
        """counts[row i's cell, labels[i]] += weights[i], or 1, in the tables from start to stop"""
        cdef Levels levels = self.checked(fine, coarse)
        cdef intp i, table, run, n, n_rows = levels.n_rows, n_classes = counts.shape[1]
        require(0 <= start <= stop <= self.n_tables and counts.shape[0] == self.n_cells)
        require(labels.shape[0] == n_rows and (weights is None or weights.shape[0] == n_rows))
        cdef int32_t cells[RUN]
        cdef int32_t lowest = 0, highest = 0
        cdef const int32_t* label
        cdef double* sums
        with nogil:
            for i in range(n_rows):
                lowest, highest = min(lowest, labels[i]), max(highest, labels[i])
        require(lowest >= 0 and highest < n_classes)
        with nogil:
            for table in range(start, stop):
                for run in range((n_rows + RUN - 1) // RUN):
                    n, label = min(<intp>RUN, n_rows - run * RUN), &labels[run * RUN]
                    sums = &counts[0, 0]
                    self.find_cells(table, &levels, run * RUN, n, cells)
                    if weights is None:
                        for i in range(n):
                            sums[cells[i] * n_classes + label[i]] += 1
                    else:
                        for i in range(n):
                            sums[cells[i] * n_classes + label[i]] += weights[run * RUN + i]

    def score(
        self, const uint32_t[:, :] fine not None, const uint16_t[:, :] coarse not None,
        const float[::1] cell_scores not None, const intp[::1] chosen not None,
        const double[::1] baseline not None,
    ):
        """(rows, classes): baseline + the sum, over the chosen tables, of the row's cell's scores

        `cell_scores` is flat, with PADDING values more. Those of the very first cell must be zeros.
        """
        cdef Levels levels = self.checked(fine, coarse)
        cdef intp n_rows = levels.n_rows, n_classes = baseline.shape[0]
        cdef intp i, k, c, n, group, start = 0, n_chosen = chosen.shape[0]
        require(n_classes > 0 and cell_scores.shape[0] == self.n_cells * n_classes + WIDEST_LANES)
        for k in range(n_chosen):
            require(0 <= chosen[k] < self.n_tables)
        cdef double[:, ::1] out = np.empty((n_rows, n_classes))
        cdef intp pitch = round_up(n_classes, LANES)
        cdef intp batch = min(round_up(1 + BATCH_SCORES // pitch, RUN), n_rows)
        cdef Workspace work = Workspace.__new__(Workspace)
        cdef double* scores = <double*>work.reserve(SCORES, (batch + 1) * pitch * sizeof(double))
        with nogil:
            while start < n_rows:
                n = min(batch, n_rows - start)
                memset(scores, 0, n * pitch * sizeof(double))
                for group in range((n_chosen + TOGETHER - 1) // TOGETHER):
                    add_tables(
                        self, &chosen[group * TOGETHER], n_chosen - group * TOGETHER, &levels,
                        start, n, &cell_scores[0], n_classes, pitch, scores,
                    )
                for i in range(n):
                    for c in range(n_classes):
                        out[start + i, c] = baseline[c] + scores[i * pitch + c]
                start += n
        return out.base


cdef void add_tables(
    Tables tables, const intp* chosen, intp n_chosen, const Levels* levels, intp start,
    intp n_rows, const float* cell_scores, intp n_classes, intp pitch, double* scores,
) noexcept nogil:
    """Add the first TOGETHER of the chosen tables. The very first cell stands in for any lack."""
    cdef int32_t cells[TOGETHER * RUN]
    cdef intp k, n, stop = start + n_rows
    while start < stop:
        n = min(<intp>RUN, stop - start)
        for k in range(TOGETHER):
            if k < n_chosen:
                tables.find_cells(chosen[k], levels, start, n, cells + k * RUN)
            else:
                memset(cells + k * RUN, 0, n * sizeof(int32_t))
        # With a constant pitch, the compiler drops the inner loop.
        if pitch == LANES:
            add_cell_scores(cell_scores, n_classes, cells, n, LANES, scores)
        else:
            add_cell_scores(cell_scores, n_classes, cells, n, pitch, scores)
        start, scores = start + n, scores + n * pitch
