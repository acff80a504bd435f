"""The terms of tables: log P(the child's level | class, the parents' levels).

Let p[k] be that probability given the first k parents. With counts in units of one row,
p[k] = (count + BACK_OFF p[k - 1]) / (the context's total + BACK_OFF), so that each backs off to the
one before, and it stays the same from an unknown parent on. p[-1] is the level's share of all
classes, with 1/2 added to each level. A table without parents skips a level that no row has, unless
smoothing lends it its neighbours' counts. If it is not smoothed, it backs off by at least one row
for each level.
"""

from libc.stdint cimport int32_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from ..common.checks cimport is_shaped, require
from ..common.elementary cimport log_positive
from .tables cimport RUN, Levels, Tables
from ..common.vector cimport intp, sole_reals, weighted_sum

import numpy as np

cdef double BACK_OFF = 4

cdef struct Sums:
    # Of one table, with each context's rows in all that it starts with as well.
    # joint: (contexts, size, classes). totals: (contexts, classes). pooled: (size,).
    double* joint
    double* totals
    double* pooled
    double total, back_off
    intp size


cdef inline double backed_off(double count, double total, double m, double earlier) noexcept nogil:
    return max((count + m * earlier) / (total + m), 1e-300)


cdef inline double pooled_share(const Sums* sums, intp level, double gone) noexcept nogil:
    cdef double total = max(sums.total - gone, 0) + 0.5 * sums.size
    return (max(sums.pooled[level] - gone, 0) + 0.5) / total


cdef inline void add_to(const double* values, intp n, sole_reals sums) noexcept nogil:
    cdef intp k
    for k in range(n):
        sums[k] += values[k]


cdef class TableScores:
    """counts: (cells, classes). `unit` is the weight of one row. The first tables may be
    smoothed, and for their cells there are smoothed: (cells, classes), and kept: (cells,), which is
    how much of a count smoothing leaves in its cell."""

    cdef Tables tables
    cdef const double[:, ::1] counts, smoothed
    cdef const double[::1] kept
    cdef double scale
    cdef intp n_classes

    def __init__(self, Tables tables not None, counts, smoothed, kept, double unit):
        self.tables, self.counts, self.smoothed, self.kept = tables, counts, smoothed, kept
        self.scale, self.n_classes = 1 / unit, counts.shape[1]
        require(self.counts.shape[0] == tables.n_cells and self.n_classes > 0)
        require(is_shaped(self.smoothed, self.kept.shape[0], self.n_classes))

    cdef bint is_smoothed(self, intp table) noexcept nogil:
        return self.tables.firsts[table + 1] <= self.kept.shape[0]

    cdef inline double kept_in(self, intp table, intp level) noexcept nogil:
        return self.kept[self.tables.firsts[table] + 1 + level] if self.is_smoothed(table) else 1.0

    cdef double[:, ::1] scratch(self, intp start, intp stop):
        require(0 <= start <= stop <= self.tables.n_tables)
        return np.empty((4, self.tables.most_cells * self.n_classes))

    cdef Sums sums_of(self, intp table, double[:, ::1] scratch) noexcept nogil:
        cdef intp first = self.tables.firsts[table] + 1, n_classes = self.n_classes
        cdef intp k, x, place, n_deepest = 1, size = self.tables.sizes[self.tables.axes[table, 0]]
        cdef intp n_contexts = (self.tables.firsts[table + 1] - first) // size
        cdef intp width = size * n_classes, start = n_contexts, branches
        cdef Sums sums = Sums(&scratch[0, 0], &scratch[1, 0], &scratch[2, 0], 0, BACK_OFF, size)
        cdef const double* counts = &self.counts[first, 0]
        cdef double scale = self.scale
        for k in range(n_contexts * width):
            sums.joint[k] = counts[k] * scale
        for k in range(1, self.tables.depths[table] + 1):
            n_deepest *= self.tables.sizes[self.tables.axes[table, k]]
        for k in range(self.tables.depths[table], 0, -1):
            branches, start = self.tables.sizes[self.tables.axes[table, k]], start - n_deepest
            n_deepest //= branches
            for place in range(n_deepest):
                for x in range(branches):
                    add_to(
                        sums.joint + (start + place * branches + x) * width, width,
                        sums.joint + (start - n_deepest + place) * width,
                    )
        memset(sums.totals, 0, n_contexts * n_classes * sizeof(double))
        for place in range(n_contexts):
            for x in range(size):
                for k in range(n_classes):
                    sums.totals[place * n_classes + k] += sums.joint[
                        place * width + x * n_classes + k
                    ]
        for x in range(size):
            sums.pooled[x] = weighted_sum(sums.joint + x * n_classes, NULL, n_classes)
        sums.total = weighted_sum(sums.pooled, NULL, size)
        if not self.tables.depths[table] and not self.is_smoothed(table):
            sums.back_off = max(BACK_OFF, size)
        for k in range(width if self.is_smoothed(table) else 0):
            sums.joint[k] = (&self.smoothed[first, 0])[k] * scale
        return sums

    def fill(
        self, const double[::1] weights not None, float[::1] cell_scores not None, intp start, intp stop
    ):
        """cell_scores[cell] = weights[table] * the term, for the tables from start to stop

        The cell_scores is flat, and cell 0 of a table is 0.
        """
        cdef Tables tables = self.tables
        cdef double[:, ::1] scratch = self.scratch(start, stop)
        require(weights.shape[0] == tables.n_tables)
        require(cell_scores.shape[0] >= tables.n_cells * self.n_classes)
        cdef intp table, k, x, c, place, first, n_deepest, branches, width, n = self.n_classes
        cdef double weight
        cdef float* out
        cdef Sums sums
        with nogil:
            for table in range(start, stop):
                sums, out = self.sums_of(table, scratch), &cell_scores[tables.firsts[table] * n]
                memset(out, 0, n * sizeof(float))
                out, width, first, n_deepest = out + n, sums.size * n, 0, 1
                weight = weights[table]
                for x in range(sums.size):
                    for c in range(n):
                        sums.joint[x * n + c] = backed_off(
                            sums.joint[x * n + c], sums.totals[c], sums.back_off,
                            pooled_share(&sums, x, 0),
                        )
                for k in range(width):
                    out[k] = <float>(weight * log_positive(sums.joint[k]))
                for x in range(0 if tables.depths[table] else sums.size):
                    if not sums.pooled[x] > 0 and self.kept_in(table, x) == 1:
                        memset(out + x * n, 0, n * sizeof(float))
                for k in range(1, tables.depths[table] + 1):
                    branches = tables.sizes[tables.axes[table, k]]
                    for place in range(n_deepest * branches):
                        refine(
                            &sums, first + place // branches, first + n_deepest + place, n, weight,
                            &scratch[3, 0], out,
                        )
                    first, n_deepest = first + n_deepest, n_deepest * branches

    def add_left_out(
        self, const uint32_t[:, :] fine not None, const uint16_t[:, :] coarse not None,
        const int32_t[::1] labels not None,
        const double[::1] leaving not None, const intp[::1] slots not None,
        float[:, :, :, ::1] terms not None, intp start, intp stop,
    ):
        """terms[:, slots[table]] += the term less the last class's, without what leaves with a row

        terms: (blocks, slots, rows in a block, classes - 1). labels, leaving: (rows,).
        """
        cdef Tables tables = self.tables
        cdef double[:, ::1] scratch = self.scratch(start, stop)
        cdef intp table, block, k, i, n_rows = terms.shape[2], n = self.n_classes
        cdef Levels levels = tables.checked(fine, coarse)
        require(levels.n_rows == terms.shape[0] * n_rows)
        require(labels.shape[0] == leaving.shape[0] == levels.n_rows and 0 < n_rows <= RUN)
        require(terms.shape[3] == n - 1 > 0)
        require(slots.shape[0] == tables.n_tables)
        for i in range(labels.shape[0]):
            require(0 <= labels[i] < n)
        for table in range(start, stop):
            require(0 <= slots[table] < terms.shape[1])
        cdef double[:, ::1] flat = np.empty((4, n_rows * n))
        cdef Run run
        cdef Descent descent
        cdef Sums sums
        cdef intp axis, size, first, n_contexts
        cdef int32_t cells[RUN]
        cdef const uint16_t* parent
        run.n_rows, run.n_classes = n_rows, n
        run.p, run.counts, run.totals, run.logs = &flat[0, 0], &flat[1, 0], &flat[2, 0], &flat[3, 0]
        with nogil:
            for table in range(start, stop):
                sums = self.sums_of(table, scratch)
                for block in range(terms.shape[0]):
                    run.labels = &labels[block * n_rows]
                    tables.find_cells(table, &levels, block * n_rows, n_rows, cells)
                    self.begin_run(table, &sums, cells, &leaving[block * n_rows], &run)
                    memset(&descent, 0, sizeof(Descent))
                    first, n_contexts = 0, 1
                    for k in range(tables.depths[table] + 1):
                        if k:
                            axis = tables.axes[table, k]
                            size = tables.sizes[axis]
                            first, n_contexts = first + n_contexts, n_contexts * size
                            parent = &coarse[axis - tables.n_fine, block * n_rows]
                            for i in range(n_rows):
                                if descent.places[i] >= 0 and parent[i] < size:
                                    descent.places[i] = descent.places[i] * size + parent[i]
                                    descent.contexts[i] = first + descent.places[i]
                                else:
                                    descent.places[i] = -1
                        take_step(&sums, &descent, &run)
                    add_log_odds(&run, &terms[block, slots[table], 0, 0])

    cdef void begin_run(
        self, intp table, const Sums* sums, const int32_t* cells, const double* leaving, Run* run
    ) noexcept nogil:
        cdef intp i, c, x
        cdef double share, kept
        for i in range(run.n_rows):
            x = cells[i] - self.tables.firsts[table] - 1
            run.is_known[i], run.gone[i] = x >= 0, leaving[i] * self.scale
            x = run.levels[i] = max(x, 0) % sums.size
            kept, share = self.kept_in(table, x), pooled_share(sums, x, run.gone[i])
            run.gone_here[i] = run.gone[i] * kept
            if kept == 1 and not self.tables.depths[table]:
                run.is_known[i] &= sums.pooled[x] * (1 - 1e-9) > run.gone[i]
            for c in range(run.n_classes):
                run.p[i * run.n_classes + c] = share


cdef struct Descent:
    int32_t places[RUN]
    int32_t contexts[RUN]


cdef struct Run:
    # A block of rows on its way down a table. The pointers are to (rows, classes).
    intp n_rows, n_classes
    double* p
    double* counts
    double* totals
    double* logs
    const int32_t* labels
    int32_t levels[RUN]
    int32_t is_known[RUN]
    # What leaves the row's class, and its own cell.
    double gone[RUN]
    double gone_here[RUN]


cdef inline void gather(const Sums* sums, const Descent* descent, intp n, Run* run) noexcept nogil:
    cdef intp i, c, own
    cdef double reached
    cdef const double* joint
    cdef const double* totals
    for i in range(run.n_rows):
        # With nothing counted, p stays as it is.
        reached, totals = descent.places[i] >= 0, sums.totals + descent.contexts[i] * n
        joint = sums.joint + (descent.contexts[i] * sums.size + run.levels[i]) * n
        for c in range(n):
            run.counts[i * n + c], run.totals[i * n + c] = joint[c] * reached, totals[c] * reached
        own = run.labels[i]
        run.counts[i * n + own] = max(joint[own] - run.gone_here[i], 0) * reached
        run.totals[i * n + own] = max(totals[own] - run.gone[i], 0) * reached


cdef inline void back_off_all(
    const double* counts, const double* totals, double m, intp n, sole_reals p
) noexcept nogil:
    cdef intp k
    for k in range(n):
        p[k] = backed_off(counts[k], totals[k], m, p[k])


cdef void take_step(const Sums* sums, const Descent* descent, Run* run) noexcept nogil:
    if run.n_classes == 2:
        gather(sums, descent, 2, run)
    else:
        gather(sums, descent, run.n_classes, run)
    back_off_all(run.counts, run.totals, sums.back_off, run.n_rows * run.n_classes, run.p)


cdef inline void take_logs(const double* p, intp n, sole_reals logs) noexcept nogil:
    cdef intp k
    for k in range(n):
        logs[k] = log_positive(p[k])


cdef void add_log_odds(const Run* run, float* out) noexcept nogil:
    cdef intp i, c, n = run.n_classes
    cdef const double* logs
    if n == 2:
        for i in range(run.n_rows):
            out[i] += <float>(log_positive(run.p[2 * i] / run.p[2 * i + 1]) * run.is_known[i])
        return
    take_logs(run.p, run.n_rows * n, run.logs)
    for i in range(run.n_rows):
        logs = run.logs + i * n
        for c in range(n - 1 if run.is_known[i] else 0):
            out[i * (n - 1) + c] += <float>(logs[c] - logs[n - 1])


cdef inline void refine(
    const Sums* sums, intp shorter, intp context, intp n, double weight, double* totals, float* out
) noexcept nogil:
    """From the p and the cell_scores rows of the context that is one parent shorter."""
    cdef intp x, c, k, width = sums.size * n
    cdef const double* earlier = sums.joint + shorter * width
    cdef double* p = sums.joint + context * width
    out += context * width
    if not weighted_sum(sums.totals + context * n, NULL, n) > 0:
        # Every longer context is empty too, so its p is never needed.
        memcpy(out, out - (context - shorter) * width, width * sizeof(float))
        return
    for x in range(sums.size):
        for c in range(n):
            totals[x * n + c] = sums.totals[context * n + c]
    for k in range(width):
        p[k] = backed_off(p[k], totals[k], BACK_OFF, earlier[k])
    for k in range(width):
        out[k] = <float>(weight * log_positive(p[k]))
