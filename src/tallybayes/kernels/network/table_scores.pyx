"""The log lifts of tables: of every cell, and of rows while some rows are out of the counts."""

cimport cython
from libc.stdint cimport int32_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from ..common.checks cimport require
from ..common.vector cimport intp, sole_reals, weighted_sum
from ..likelihoods.smoothing cimport MAX_BINS, fill_spread, spread_counts
from .lifts cimport Batch, refine, take_logs
from .tables cimport RUN, Levels, Tables

import numpy as np

cdef enum:
    # A batch's cells times its classes, so that it stays in cache.
    BATCH_VALUES = 1024
    FEWEST_IN_BATCH = 8


cdef struct Context:
    # How many parents it has, and the context without the last of them.
    int32_t length, shorter
    # Numbered depth first, the contexts that start with it are the `n_within` from `order` on.
    uint32_t order, n_within


cdef struct Place:
    # Of a cell. That of unknown levels is within no context.
    uint32_t order
    int32_t level


cdef inline void add_to(const double* values, intp n, sole_reals sums) noexcept nogil:
    cdef intp k
    for k in range(n):
        sums[k] += values[k]


@cython.final
cdef class TableScores:
    """counts: (cells, classes). The first `n_smoothed` tables are of bins, and have no parents."""

    cdef Tables tables
    cdef const double[:, ::1] counts
    cdef intp n_smoothed, n_classes
    cdef double row_weight

    def __init__(self, Tables tables not None, counts, intp n_smoothed, double row_weight):
        self.tables, self.counts, self.n_classes = tables, counts, counts.shape[1]
        self.n_smoothed, self.row_weight = n_smoothed, row_weight
        require(self.counts.shape[0] == tables.n_cells and self.n_classes > 0)
        require(0 <= n_smoothed <= tables.n_tables)
        for table in range(n_smoothed):
            require(not tables.depths[table] and tables.sizes[tables.axes[table, 0]] <= MAX_BINS + 1)

    def fill(
        self, const double[::1] weights not None, float[::1] cell_scores not None, intp start,
        intp stop,
    ):
        """cell_scores[cell, class] = weights[table] * the log lift, from table `start` to `stop`"""
        require(0 <= start <= stop <= self.tables.n_tables == weights.shape[0])
        require(cell_scores.shape[0] >= self.tables.n_cells * self.n_classes)
        cdef Table table = Table(self)
        cdef intp number
        with nogil:
            for number in range(start, stop):
                table.load(number)
                table.fill(weights[number], &cell_scores[self.tables.firsts[number] * self.n_classes])


@cython.final
cdef class LeftOutScores:
    """For `runs` of rows with these levels, and for components that are the rows of a CSR `mix`."""

    cdef TableScores scores
    cdef Levels levels
    cdef object level_columns
    cdef const intp[::1] scored, bounds, members, mix_bounds, mixed
    cdef const int32_t[::1] labels
    cdef const double[::1] sizes, factors

    def __init__(
        self, TableScores scores not None, const uint32_t[:, :] fine not None,
        const uint16_t[:, :] coarse not None, runs, mix,
    ):
        self.scores, self.level_columns = scores, (fine, coarse)
        self.levels = scores.tables.checked(fine, coarse)
        self.scored = checked_numbers(runs.scored, self.levels.n_rows)
        self.members = checked_numbers(runs.members, self.levels.n_rows)
        self.bounds = checked_numbers(runs.bounds, len(runs.members) + 1)
        self.labels = checked_numbers(runs.labels, scores.n_classes).astype(np.int32)
        self.sizes = runs.weights / scores.row_weight
        self.mixed = checked_numbers(mix.indices, scores.tables.n_tables)
        self.mix_bounds = checked_numbers(mix.indptr, len(mix.indices) + 1)
        self.factors = np.array(mix.data, np.float64)
        require(len(self.members) == len(self.labels) == len(self.sizes))
        require(len(self.bounds) == len(self.scored) + 1 and len(self.mixed) == len(self.factors))

    def add_odds(self, float[:, :, ::1] out not None, intp start, intp stop):
        """out[component, run] += the log odds against the last class, from `start` to `stop`"""
        cdef intp n_runs = self.scored.shape[0], n_rows = self.levels.n_rows
        require(0 <= start <= stop <= out.shape[0] == self.mix_bounds.shape[0] - 1)
        require(out.shape[1] == n_runs and out.shape[2] == self.scores.n_classes - 1 > 0)
        cdef Table table = Table(self.scores)
        cdef int32_t[::1] cells = np.empty(n_rows + 1, np.int32)
        cdef intp component, k, step, first, pitch = table.batch.pitch
        with nogil:
            for component in range(start, stop):
                for k in range(self.mix_bounds[component], self.mix_bounds[component + 1]):
                    table.load(self.mixed[k])
                    table.place_cells()
                    for step in range((n_rows + RUN - 1) // RUN):
                        first = step * RUN
                        self.scores.tables.find_cells(
                            self.mixed[k], &self.levels, first, min(<intp>RUN, n_rows - first),
                            &cells[first],
                        )
                    for step in range((n_runs + pitch - 1) // pitch):
                        first = step * pitch
                        table.batch.n = min(pitch, n_runs - first)
                        self.score_batch(table, &cells[0], first)
                        add_log_odds(&table.batch, self.factors[k], &out[component, first, 0])

    cdef void score_batch(self, Table table, const int32_t* cells, intp first) noexcept nogil:
        cdef intp i, k, width = table.n_classes * table.batch.pitch
        cdef double* observed = &table.observed[0, 0]
        cdef double* totals = &table.totals[0, 0]
        memset(observed, 0, (table.depth + 1) * width * sizeof(double))
        memset(totals, 0, (table.depth + 1) * width * sizeof(double))
        for i in range(table.batch.n):
            self.note_members(table, cells, first + i, observed + i, totals + i)
        # What leaves a context leaves all shorter ones too.
        for k in range(table.depth, 0, -1):
            add_to(observed + k * width, width, observed + (k - 1) * width)
            add_to(totals + k * width, width, totals + (k - 1) * width)
        for i in range(table.batch.n):
            table.leave_rest(cells[self.scored[first + i]], observed + i, totals + i)
        for k in range(width):
            table.batch.lifts[k] = 1
        for k in range(table.depth + 1):
            refine(&table.batch, observed + k * width, totals + k * width)
        take_logs(&table.batch)

    cdef inline void note_members(
        self, Table table, const int32_t* cells, intp run, double* observed, double* totals
    ) noexcept nogil:
        """Add each to the longest context that it shares with the row that is scored."""
        cdef intp cell = cells[self.scored[run]] - table.first_cell
        if not cell:
            return
        cdef const Context* contexts = table.contexts
        cdef const Context* longest = contexts + <int32_t>(cell - 1) // <int32_t>table.size
        cdef const Context* context
        cdef const Place* places = table.places
        cdef Place own = places[cell], place
        cdef intp k, at, length, pitch = table.batch.pitch, n_classes = table.n_classes
        cdef double size
        for k in range(self.bounds[run], self.bounds[run + 1]):
            place = places[cells[self.members[k]] - table.first_cell]
            if place.level < 0:
                continue
            length, context = 0, longest
            while context.length:
                length += place.order - context.order < context.n_within
                context = contexts + context.shorter
            at, size = (length * n_classes + self.labels[k]) * pitch, self.sizes[k]
            totals[at] += size
            if table.is_smoothed and own.level and place.level:
                observed[at] += size * table.spread[(place.level - 1) * table.n_bins + own.level - 1]
            else:
                observed[at] += size * (place.level == own.level)


def checked_numbers(numbers, intp limit):
    numbers = np.array(numbers, np.intp)
    require(numbers.ndim == 1 and numbers.min(initial=0) >= 0 and numbers.max(initial=-1) < limit)
    return numbers


cdef void add_log_odds(const Batch* batch, double factor, float* out) noexcept nogil:
    cdef intp i, c, last = batch.n_classes - 1
    cdef const double* against = batch.logs + last * batch.pitch
    for c in range(last):
        for i in range(batch.n):
            out[i * last + c] += <float>(factor * (batch.logs[c * batch.pitch + i] - against[i]))


@cython.final
cdef class Table:
    """One thread's room for one table at a time. Its counts are in rows, and a row is in every
    context that its own starts with."""

    cdef TableScores scores
    cdef intp n_classes, first_cell, depth, size, n_bins, n_contexts
    cdef bint is_smoothed
    # (contexts, levels, classes) and (contexts, classes)
    cdef double* by_level
    cdef double* by_context
    cdef double* spread
    cdef Context* contexts
    cdef Place* places
    cdef Batch batch
    # The batch's counts in its cells and contexts, for each length of those.
    cdef double[:, ::1] observed, totals
    cdef list memory

    def __init__(self, TableScores scores not None):
        cdef intp n_classes = scores.n_classes, most_cells = scores.tables.most_cells
        cdef intp pitch = min(max(BATCH_VALUES // n_classes, <intp>FEWEST_IN_BATCH), <intp>RUN)
        self.scores, self.n_classes, self.memory = scores, n_classes, []
        self.by_level = <double*>self.reserve(most_cells * n_classes * sizeof(double))
        self.by_context = <double*>self.reserve(most_cells * n_classes * sizeof(double))
        self.spread = <double*>self.reserve(min(most_cells, <intp>MAX_BINS) ** 2 * sizeof(double))
        self.contexts = <Context*>self.reserve(most_cells * sizeof(Context))
        self.places = <Place*>self.reserve(most_cells * sizeof(Place))
        self.batch.pitch, self.batch.n_classes = pitch, n_classes
        self.batch.lifts = <double*>self.reserve(pitch * n_classes * sizeof(double))
        self.batch.logs = <double*>self.reserve(pitch * n_classes * sizeof(double))
        self.observed, self.totals = np.empty((2, scores.tables.axes.shape[1], n_classes * pitch))

    cdef void* reserve(self, intp n_bytes) except NULL:
        cdef double[::1] array = np.empty(n_bytes // sizeof(double) + 1)
        self.memory.append(array)
        return &array[0]

    cdef void load(self, intp number) noexcept nogil:
        cdef intp k, x, c, n = self.n_classes
        self.first_cell = self.scores.tables.firsts[number]
        self.depth = self.scores.tables.depths[number]
        self.size = self.scores.tables.sizes[self.scores.tables.axes[number, 0]]
        self.n_contexts = (self.scores.tables.firsts[number + 1] - self.first_cell - 1) // self.size
        self.number_contexts(number)
        cdef intp width = self.size * n
        cdef const double* counts = &self.scores.counts[self.first_cell + 1, 0]
        cdef double row_weight = self.scores.row_weight
        for k in range(self.n_contexts * width):
            self.by_level[k] = counts[k] / row_weight
        for k in range(self.n_contexts - 1, 0, -1):
            add_to(self.by_level + k * width, width, self.by_level + self.contexts[k].shorter * width)
        memset(self.by_context, 0, self.n_contexts * n * sizeof(double))
        for k in range(self.n_contexts):
            for x in range(self.size):
                for c in range(n):
                    self.by_context[k * n + c] += self.by_level[k * width + x * n + c]
        self.is_smoothed = number < self.scores.n_smoothed and self.smooth()

    cdef void number_contexts(self, intp number) noexcept nogil:
        cdef intp k, branches, n_within, shorter = 0, context = 1
        cdef Context* before
        self.contexts[0] = Context(0, 0, 0, self.n_contexts)
        while context < self.n_contexts:
            before = self.contexts + shorter
            branches = self.scores.tables.sizes[self.scores.tables.axes[number, before.length + 1]]
            n_within = (before.n_within - 1) // branches
            for k in range(branches):
                self.contexts[context + k] = Context(
                    before.length + 1, shorter, before.order + 1 + k * n_within, n_within
                )
            shorter, context = shorter + 1, context + branches

    cdef bint smooth(self) noexcept nogil:
        """All levels but that of missing cells. False if they have no rows."""
        cdef double pooled[MAX_BINS]
        cdef double shares[MAX_BINS]
        cdef intp b, c, n = self.n_classes, n_seen = 0
        self.n_bins = self.size - 1
        for b in range(self.n_bins):
            pooled[b] = weighted_sum(self.by_level + (1 + b) * n, NULL, n)
        cdef double total = weighted_sum(pooled, NULL, self.n_bins)
        if not total > 0:
            return False
        for c in range(n):
            n_seen += self.by_context[c] > 0
        fill_spread(pooled, self.n_bins, total, n_seen, shares, self.spread)
        for c in range(n):
            spread_counts(self.spread, self.n_bins, self.by_level + n + c, n)
        return True

    cdef void place_cells(self) noexcept nogil:
        cdef intp k, x
        self.places[0] = Place(0, -1)
        for k in range(self.n_contexts):
            for x in range(self.size):
                self.places[1 + k * self.size + x] = Place(self.contexts[k].order, x)

    cdef inline void leave_rest(self, intp cell, double* observed, double* totals) noexcept nogil:
        """In place of what leaves each context of a cell, write what stays."""
        if cell == self.first_cell:
            return
        cdef intp c, at, n = self.n_classes, level = self.places[cell - self.first_cell].level
        cdef intp context = <int32_t>(cell - self.first_cell - 1) // <int32_t>self.size
        cdef intp length
        for length in range(self.contexts[context].length, -1, -1):
            for c in range(n):
                at = (length * n + c) * self.batch.pitch
                observed[at] = max(self.by_level[(context * self.size + level) * n + c] - observed[at], 0)
                totals[at] = max(self.by_context[context * n + c] - totals[at], 0)
            context = self.contexts[context].shorter

    cdef void fill(self, double weight, float* out) noexcept nogil:
        """This uses the table up: a cell's lifts take the place of its counts."""
        cdef intp cells[RUN]
        cdef intp context, x, cell, n = self.n_classes, width = self.size * n
        memset(out, 0, (n + width) * sizeof(float))
        out, self.batch.n = out + n, 0
        for context in range(self.n_contexts):
            if context:
                if self.contexts[context].length > self.contexts[context - 1].length:
                    self.finish_cells(cells, weight, out)
                # That is all there is to an empty cell.
                memcpy(
                    out + context * width, out + self.contexts[context].shorter * width,
                    width * sizeof(float),
                )
            if not has_rows(self.by_context + context * n, n):
                continue
            for x in range(self.size):
                cell = context * self.size + x
                if has_rows(self.by_level + cell * n, n):
                    cells[self.batch.n] = cell
                    self.begin_cell(context, x)
                    if self.batch.n == self.batch.pitch:
                        self.finish_cells(cells, weight, out)
        self.finish_cells(cells, weight, out)

    cdef inline void begin_cell(self, intp context, intp level) noexcept nogil:
        cdef intp c, at, n = self.n_classes
        cdef intp before = self.contexts[context].shorter * self.size + level
        for c in range(n):
            at = c * self.batch.pitch + self.batch.n
            self.observed[0, at] = self.by_level[(context * self.size + level) * n + c]
            self.totals[0, at] = self.by_context[context * n + c]
            self.batch.lifts[at] = self.by_level[before * n + c] if context else 1.0
        self.batch.n += 1

    cdef void finish_cells(self, const intp* cells, double weight, float* out) noexcept nogil:
        cdef intp i, c, n = self.n_classes, pitch = self.batch.pitch
        refine(&self.batch, &self.observed[0, 0], &self.totals[0, 0])
        take_logs(&self.batch)
        for i in range(self.batch.n):
            for c in range(n):
                self.by_level[cells[i] * n + c] = self.batch.lifts[c * pitch + i]
                out[cells[i] * n + c] = <float>(weight * self.batch.logs[c * pitch + i])
        self.batch.n = 0


cdef inline bint has_rows(const double* counts, intp n_classes) noexcept nogil:
    cdef intp c
    for c in range(n_classes):
        if counts[c] > 0:
            return True
    return False
