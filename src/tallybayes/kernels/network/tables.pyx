"""Count and score links. A link is a plane, its child, that depends on some others, its parents.

A context is the levels of a link's first k parents, for any k from 0. Contexts are numbered by k,
and then in row-major order. A row's context is the longest in which no level is unknown. Its cell
is 1 + context * (the child's size) + the child's level, or 0 if that level is unknown.
"""

from libc.string cimport memset

from ..common.checks cimport require
from ..common.vector cimport (
    LANES, round_up, sole_ints, vec, vec_add, vec_load, vec_load_floats, vec_store,
)
from ..common.workspace cimport SCORES, Workspace
from .level_columns cimport check_planes

import numpy as np

cdef enum:
    # Links whose table rows are added at once.
    TOGETHER = 8
    WIDEST_LANES = 8

# Scoring reads this many values past the end of a table's last row.
TABLE_PADDING = WIDEST_LANES


cdef inline void add_rows(
    const float* table, intp n_classes, const int32_t* cells, intp n, intp pitch, double* scores
) noexcept nogil:
    """Lanes are classes. Those past the last read the next row of the table, and are ignored."""
    cdef intp i, k, v
    cdef vec total
    for i in range(n):
        for v in range(pitch // LANES):
            total = vec_load(scores + i * pitch + v * LANES)
            for k in range(TOGETHER):
                total = vec_add(
                    total, vec_load_floats(table + cells[k * RUN + i] * n_classes + v * LANES)
                )
            vec_store(scores + i * pitch + v * LANES, total)


cdef inline void step_down(
    const uint16_t* levels, int32_t size, int32_t first, intp n, sole_ints places,
    sole_ints contexts,
) noexcept nogil:
    cdef intp i
    cdef int32_t place
    for i in range(n):
        place = places[i] * size + levels[i]
        place = place if (places[i] >= 0) & (levels[i] < size) else -1
        places[i], contexts[i] = place, first + place if place >= 0 else contexts[i]


cdef class Links:
    """sizes: (planes,), their numbers of levels. axes: (links, 1 + most parents), the planes of
    the child and the parents, and then -1. Counts and tables are (cells, classes), link by link."""

    def __init__(self, sizes, axes):
        self.sizes, self.axes = np.array(sizes, np.intp), np.array(axes, np.intp, order="C")
        self.n_links = self.axes.shape[0]
        self.depths = np.zeros(self.n_links, np.intp)
        self.firsts = np.zeros(self.n_links + 1, np.intp)
        cdef intp link, k, plane, n_contexts, n_deepest, n_cells
        require(self.axes.shape[1] > 0)
        for link in range(self.n_links):
            n_contexts = n_deepest = 1
            for k in range(self.axes.shape[1]):
                if (plane := self.axes[link, k]) < 0 < k:
                    break
                require(0 <= plane < self.sizes.shape[0] and 0 < self.sizes[plane] <= 0xFFFF)
                n_deepest *= self.sizes[plane] if k else 1
                n_contexts, self.depths[link] = n_contexts + n_deepest * (k > 0), k
                require(n_contexts < 1 << 15)
            n_cells = 1 + n_contexts * self.sizes[self.axes[link, 0]]
            self.firsts[link + 1] = self.firsts[link] + n_cells
            self.most_cells = max(self.most_cells, n_cells)
            require(self.firsts[link + 1] < 1 << 30)
        self.n_cells = self.firsts[self.n_links]

    @property
    def starts(self):
        """Each link's first cell, and the number of all."""
        return np.array(self.firsts)

    cdef void begin(self, Descent* descent, intp n) noexcept nogil:
        memset(descent.places, 0, n * sizeof(int32_t))
        memset(descent.contexts, 0, n * sizeof(int32_t))
        descent.first, descent.n = 0, 1

    cdef void descend(
        self, Descent* descent, intp plane, const uint16_t* levels, intp n
    ) noexcept nogil:
        cdef int32_t size = <int32_t>self.sizes[plane]
        descent.first, descent.n = descent.first + descent.n, descent.n * size
        step_down(levels, size, descent.first, n, descent.places, descent.contexts)

    cdef void find_cells(
        self, intp link, const uint16_t[:, :] planes, intp start, intp n, int32_t* cells
    ) noexcept nogil:
        cdef Descent descent
        cdef intp i, k
        cdef const uint16_t* levels = &planes[self.axes[link, 0], start]
        cdef int32_t size = <int32_t>self.sizes[self.axes[link, 0]]
        cdef int32_t first = <int32_t>self.firsts[link]
        self.begin(&descent, n)
        for k in range(1, self.depths[link] + 1):
            self.descend(&descent, self.axes[link, k], &planes[self.axes[link, k], start], n)
        for i in range(n):
            cells[i] = first + (levels[i] < size) * (1 + descent.contexts[i] * size + levels[i])

    def cells(self, const uint16_t[:, :] planes not None):
        """(links, rows): each row's cell among those of all links."""
        cdef intp link, run, n_rows = planes.shape[1]
        check_planes(planes, self.sizes.shape[0], n_rows)
        cdef int32_t[:, ::1] out = np.empty((self.n_links, n_rows), np.int32)
        with nogil:
            for link in range(self.n_links):
                for run in range((n_rows + RUN - 1) // RUN):
                    self.find_cells(
                        link, planes, run * RUN, min(<intp>RUN, n_rows - run * RUN),
                        &out[link, run * RUN],
                    )
        return out.base

    def count(
        self, const uint16_t[:, :] planes not None, const int32_t[::1] labels not None,
        const double[::1] weights, double[:, ::1] counts not None, intp start, intp stop,
    ):
        """counts[row i's cell, labels[i]] += weights[i], or 1, in the links from start to stop"""
        cdef intp i, link, run, n, n_rows = labels.shape[0], n_classes = counts.shape[1]
        check_planes(planes, self.sizes.shape[0], n_rows)
        require(0 <= start <= stop <= self.n_links and counts.shape[0] == self.n_cells)
        require(weights is None or weights.shape[0] == n_rows)
        cdef int32_t cells[RUN]
        cdef int32_t lowest = 0, highest = 0
        cdef const int32_t* label
        cdef double* sums
        with nogil:
            for i in range(n_rows):
                lowest, highest = min(lowest, labels[i]), max(highest, labels[i])
        require(lowest >= 0 and highest < n_classes)
        with nogil:
            for link in range(start, stop):
                for run in range((n_rows + RUN - 1) // RUN):
                    n, label = min(<intp>RUN, n_rows - run * RUN), &labels[run * RUN]
                    sums = &counts[0, 0]
                    self.find_cells(link, planes, run * RUN, n, cells)
                    for i in range(n if weights is None else 0):
                        sums[cells[i] * n_classes + label[i]] += 1
                    for i in range(0 if weights is None else n):
                        sums[cells[i] * n_classes + label[i]] += weights[run * RUN + i]

    def score(
        self, const uint16_t[:, :] planes not None, const float[::1] table not None,
        const intp[::1] chosen not None, const double[::1] log_prior not None,
    ):
        """(rows, classes): log_prior + the sum, over the chosen links, of table[the row's cell]

        The table is flat, with TABLE_PADDING values more. Cell 0 of the first link must be zeros.
        """
        cdef intp n_rows = planes.shape[1], n_classes = log_prior.shape[0]
        cdef intp i, k, c, n, group, start = 0, n_chosen = chosen.shape[0]
        check_planes(planes, self.sizes.shape[0], n_rows)
        require(n_classes > 0 and table.shape[0] == self.n_cells * n_classes + WIDEST_LANES)
        for k in range(n_chosen):
            require(0 <= chosen[k] < self.n_links)
        cdef double[:, ::1] out = np.empty((n_rows, n_classes))
        cdef intp pitch = round_up(n_classes, LANES)
        # Many rows at a time use what they have fetched of a link's table more than once.
        cdef intp batch = min(round_up(1 + 32768 // pitch, RUN), n_rows)
        cdef Workspace work = Workspace.__new__(Workspace)
        cdef double* scores = <double*>work.reserve(SCORES, (batch + 1) * pitch * sizeof(double))
        with nogil:
            while start < n_rows:
                n = min(batch, n_rows - start)
                memset(scores, 0, n * pitch * sizeof(double))
                for group in range((n_chosen + TOGETHER - 1) // TOGETHER):
                    add_links(
                        self, &chosen[group * TOGETHER], n_chosen - group * TOGETHER, planes,
                        start, n, &table[0], n_classes, pitch, scores,
                    )
                for i in range(n):
                    for c in range(n_classes):
                        out[start + i, c] = log_prior[c] + scores[i * pitch + c]
                start += n
        return out.base


cdef void add_links(
    Links links, const intp* chosen, intp n_chosen, const uint16_t[:, :] planes, intp start,
    intp n_rows, const float* table, intp n_classes, intp pitch, double* scores,
) noexcept nogil:
    cdef int32_t cells[TOGETHER * RUN]
    cdef intp k, n, stop = start + n_rows
    while start < stop:
        n = min(<intp>RUN, stop - start)
        for k in range(TOGETHER):
            if k >= n_chosen:
                memset(cells + k * RUN, 0, n * sizeof(int32_t))
                continue
            links.find_cells(chosen[k], planes, start, n, cells + k * RUN)
        if pitch == LANES:
            add_rows(table, n_classes, cells, n, LANES, scores)
        else:
            add_rows(table, n_classes, cells, n, pitch, scores)
        start, scores = start + n, scores + n * pitch
