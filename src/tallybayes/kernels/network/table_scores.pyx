"""The log lifts of tables: of every cell, and of rows while some rows are out of the counts."""

cimport cython
from libc.stdint cimport int32_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from ..common.checks cimport require
from ..common.float_bits cimport EXPONENT_BIAS, MANTISSA_BITS
from ..common.vector cimport intp, sole_reals, to_bits, weighted_sum
from ..likelihoods.smoothing cimport MAX_BINS, fill_spread, spread_counts
from .lifts cimport Batch, refine, take_logs
from .tables cimport RUN, Levels, Tables

import numpy as np

cdef enum:
    # A batch's cells times its classes, so that it stays in cache. It has at most RUN cells.
    BATCH_VALUES = 192
    # Arrays that lie an even number of lines apart would evict each other from the cache.
    VALUES_PER_LINE = 8
    KEY_BITS = 31


cdef struct Context:
    # How many parents it has, and the context without the last of them.
    int32_t length, shorter


cdef struct Place:
    # A cell's key has, from its high bits down: 1, each parent's level + 1 as far as its context
    # goes, and the child's level. So the first bit in which two keys differ tells what they share.
    # The cell of unknown levels has the key 0.
    uint32_t key
    int32_t context


cdef inline intp highest_bit(uint32_t bits) noexcept nogil:
    """Its place, from 0. It is 0 too if no bit is set."""
    return <intp>(to_bits(<double>(bits | 1)) >> MANTISSA_BITS) - EXPONENT_BIAS


cdef inline void add_to(const double* values, intp n, sole_reals sums) noexcept nogil:
    cdef intp k
    for k in range(n):
        sums[k] += values[k]


@cython.final
cdef class TableScores:
    """counts: (cells, classes). bandwidths: by table, as a multiple of the usual one, or 0.

    Only a table of bins without parents can be smoothed.
    """

    cdef Tables tables
    cdef const double[:, ::1] counts
    cdef const double[::1] bandwidths
    cdef intp n_classes, pitch
    cdef double row_weight

    def __init__(self, Tables tables not None, counts, bandwidths, double row_weight):
        self.tables, self.counts, self.n_classes = tables, counts, counts.shape[1]
        self.bandwidths, self.row_weight = np.array(bandwidths, np.float64), row_weight
        require(self.counts.shape[0] == tables.n_cells and self.n_classes > 0)
        self.pitch = VALUES_PER_LINE * (BATCH_VALUES // VALUES_PER_LINE // self.n_classes | 1)
        require(self.bandwidths.shape[0] == tables.n_tables)
        cdef intp table
        for table in range(tables.n_tables):
            if self.bandwidths[table] > 0:
                require(not tables.depths[table])
                require(tables.sizes[tables.axes[table, 0]] <= MAX_BINS + 1)

    def fill(
        self, const double[::1] weights not None, float[::1] cell_scores not None, intp start,
        intp stop,
    ):
        """cell_scores[cell, class] = weights[table] * the log lift, from table `start` to `stop`"""
        require(0 <= start <= stop <= self.tables.n_tables == weights.shape[0])
        require(cell_scores.shape[0] >= self.tables.n_cells * self.n_classes)
        cdef Table table = Table(self)
        cdef intp number, first
        with nogil:
            for number in range(start, stop):
                table.load(number)
                first = self.tables.firsts[number] * self.n_classes
                table.fill(weights[number], &cell_scores[first])


@cython.final
cdef class LeftOutScores:
    """For `runs` of rows with these levels, and for components that are the rows of a CSR `mix`."""

    cdef TableScores scores
    cdef Levels levels
    cdef object level_columns
    cdef const intp[::1] scored, bounds, members, mix_bounds, mixed
    # By member: its place among a batch's values.
    cdef const intp[::1] places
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
        in_batch = (np.arange(len(runs.scored)) % scores.pitch).repeat(np.diff(self.bounds))
        self.places = checked_numbers(runs.codes, scores.n_classes) * scores.pitch + in_batch
        self.sizes = runs.weights / scores.row_weight
        self.mixed = checked_numbers(mix.indices, scores.tables.n_tables)
        self.mix_bounds = checked_numbers(mix.indptr, len(mix.indices) + 1)
        self.factors = np.array(mix.data, np.float64)
        require(len(self.members) == len(self.places) == len(self.sizes))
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
                    table.place_cells(self.mixed[k])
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
        cdef intp i, k, width = table.steps.shape[2]
        memset(&table.steps[0, 0, 0], 0, (table.depth + 1) * 2 * width * sizeof(double))
        for i in range(table.batch.n):
            if table.is_smoothed:
                self.note_spread_members(table, cells, first + i)
            else:
                self.note_members(table, cells, first + i)
        for k in range(table.depth + 1):
            add_to(&table.steps[k, 0, 0], width, &table.steps[k, 1, 0])
        # What leaves a context leaves all shorter ones too.
        for k in range(table.depth, 0, -1):
            add_to(&table.steps[k, 0, 0], 2 * width, &table.steps[k - 1, 0, 0])
        for i in range(table.batch.n):
            table.leave_rest(cells[self.scored[first + i]], i)
        for k in range(width):
            table.batch.lifts[k] = 1
        for k in range(table.depth + 1):
            refine(&table.batch, &table.steps[k, 0, 0], &table.steps[k, 1, 0])
        take_logs(&table.batch)

    cdef inline void note_members(self, Table table, const int32_t* cells, intp run) noexcept nogil:
        """Add each to the step of the longest context that it shares with the scored row: to the
        first half if it has that row's level, and else to the second."""
        cdef const Place* places = table.places - table.first_cell
        cdef uint32_t difference, key = places[cells[self.scored[run]]].key
        cdef intp k, at, width = table.steps.shape[2]
        cdef double* steps = &table.steps[0, 0, 0]
        for k in range(self.bounds[run], self.bounds[run + 1]):
            difference = key ^ places[cells[self.members[k]]].key
            at = table.step_of_bit[highest_bit(difference)] + self.places[k]
            steps[at + width * ((difference & table.level_mask) != 0)] += self.sizes[k]

    cdef inline void note_spread_members(
        self, Table table, const int32_t* cells, intp run
    ) noexcept nogil:
        """The same where there are no parents, and a part of each bin goes to the others."""
        cdef intp k, other, level = cells[self.scored[run]] - table.first_cell - 1
        cdef double share
        for k in range(self.bounds[run], self.bounds[run + 1]):
            other = cells[self.members[k]] - table.first_cell - 1
            share = other == level
            if level > 0 and other > 0:
                share = table.spread[(other - 1) * table.n_bins + level - 1]
            if other >= table.first_level:
                table.steps[0, 0, self.places[k]] += self.sizes[k] * share
                table.steps[0, 1, self.places[k]] += self.sizes[k] * (1 - share)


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
    cdef intp n_classes, first_cell, depth, size, n_bins, first_level, n_contexts
    cdef bint is_smoothed
    # (contexts, levels, classes) and (contexts, classes)
    cdef double* by_level
    cdef double* by_context
    cdef double* spread
    cdef Context* contexts
    cdef Place* places
    cdef Batch batch
    # For each length of context: the batch's counts in its cells, and in its contexts. One more
    # step is for members that are in no context.
    cdef double[:, :, ::1] steps
    # The bits of a key that hold the child's level. And the step for each highest differing bit.
    cdef uint32_t level_mask
    cdef intp step_of_bit[KEY_BITS + 1]
    cdef list memory

    def __init__(self, TableScores scores not None):
        cdef intp n_classes = scores.n_classes, most_cells = scores.tables.most_cells
        cdef intp pitch = scores.pitch
        self.scores, self.n_classes, self.memory = scores, n_classes, []
        self.by_level = <double*>self.reserve(most_cells * n_classes * sizeof(double))
        self.by_context = <double*>self.reserve(most_cells * n_classes * sizeof(double))
        self.spread = <double*>self.reserve(min(most_cells, <intp>MAX_BINS) ** 2 * sizeof(double))
        self.contexts = <Context*>self.reserve(most_cells * sizeof(Context))
        self.places = <Place*>self.reserve(most_cells * sizeof(Place))
        self.batch.pitch, self.batch.n_classes = pitch, n_classes
        self.batch.lifts = <double*>self.reserve(pitch * n_classes * sizeof(double))
        self.batch.logs = <double*>self.reserve(pitch * n_classes * sizeof(double))
        self.steps = np.zeros((scores.tables.axes.shape[1] + 1, 2, n_classes * pitch))

    cdef void* reserve(self, intp n_bytes) except NULL:
        cdef double[::1] array = np.empty(n_bytes // sizeof(double) + 1)
        self.memory.append(array)
        return &array[0]

    cdef void load(self, intp number) noexcept nogil:
        cdef intp k, x, c, shorter, n = self.n_classes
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
            shorter = self.contexts[k].shorter
            add_to(self.by_level + k * width, width, self.by_level + shorter * width)
        memset(self.by_context, 0, self.n_contexts * n * sizeof(double))
        for k in range(self.n_contexts):
            for x in range(self.size):
                for c in range(n):
                    self.by_context[k * n + c] += self.by_level[k * width + x * n + c]
        self.is_smoothed = self.smooth(self.scores.bandwidths[number])

    cdef inline intp n_branches(self, intp number, intp length) noexcept nogil:
        """How many contexts are one parent longer than one of this length."""
        return self.scores.tables.sizes[self.scores.tables.axes[number, length + 1]]

    cdef void number_contexts(self, intp number) noexcept nogil:
        cdef intp _, length, shorter = 0, context = 1
        self.contexts[0] = Context(0, 0)
        while context < self.n_contexts:
            length = self.contexts[shorter].length
            for _ in range(self.n_branches(number, length)):
                self.contexts[context] = Context(length + 1, shorter)
                context += 1
            shorter += 1

    cdef bint smooth(self, double bandwidth) noexcept nogil:
        """All levels but that of missing cells. False if nothing was smoothed."""
        if not bandwidth > 0:
            return False
        cdef double pooled[MAX_BINS]
        cdef double shares[MAX_BINS]
        cdef intp b, c, n = self.n_classes, n_seen = 0
        self.n_bins, self.first_level = self.size - 1, 0
        for b in range(self.n_bins):
            pooled[b] = weighted_sum(self.by_level + (1 + b) * n, NULL, n)
        cdef double total = weighted_sum(pooled, NULL, self.n_bins)
        if not total > 0:
            return False
        for c in range(n):
            n_seen += self.by_context[c] > 0
        if bandwidth > 1:
            # Its weight makes up for the blur, which missing cells lack. So it leaves them out.
            self.first_level = 1
            for c in range(n):
                self.by_context[c] = max(self.by_context[c] - self.by_level[c], 0)
                self.by_level[c] = 0
        fill_spread(pooled, self.n_bins, total, n_seen, bandwidth, shares, self.spread)
        for c in range(n):
            spread_counts(self.spread, self.n_bins, self.by_level + n + c, n)
        return True

    cdef int place_cells(self, intp number) except -1 nogil:
        cdef intp k, x, bit, length, shift = highest_bit(self.size - 1) + 1
        cdef intp step = 2 * self.steps.shape[2]
        cdef intp shifts[KEY_BITS]
        cdef uint32_t key = <uint32_t>1 << KEY_BITS, branch = 0
        self.level_mask = (<uint32_t>1 << shift) - 1
        for bit in range(shift):
            self.step_of_bit[bit] = self.depth * step
        for length in range(self.depth - 1, -1, -1):
            k = shift + highest_bit(self.n_branches(number, length)) + 1
            if k > KEY_BITS or length >= KEY_BITS:
                raise ValueError("A table has too many parents to leave rows out of it.")
            for bit in range(shift, k):
                self.step_of_bit[bit] = length * step
            shifts[length], shift = shift, k
        self.step_of_bit[KEY_BITS] = (self.depth + 1) * step
        self.places[0] = Place(0, 0)
        for k in range(self.n_contexts):
            if k:
                length, x = self.contexts[k].length, self.contexts[k].shorter
                branch = branch + 1 if k > 1 and x == self.contexts[k - 1].shorter else 1
                key = self.places[1 + x * self.size].key | branch << shifts[length - 1]
            for x in range(self.size):
                self.places[1 + k * self.size + x] = Place(key | x, k)
        return 0

    cdef inline void leave_rest(self, intp cell, intp i) noexcept nogil:
        """In place of what leaves each context of the batch's cell i, write what stays."""
        cdef Place place = self.places[cell - self.first_cell]
        cdef intp c, length, n = self.n_classes, pitch = self.batch.pitch, context = place.context
        cdef intp longest = self.contexts[context].length if place.key else -1
        cdef const double* in_cell
        cdef const double* in_context
        cdef double* observed
        cdef double* totals
        for length in range(self.depth, -1, -1):
            observed, totals = &self.steps[length, 0, i], &self.steps[length, 1, i]
            if length > longest:
                for c in range(n):
                    observed[c * pitch] = totals[c * pitch] = 0
                continue
            in_cell = self.by_level + (context * self.size + (place.key & self.level_mask)) * n
            in_context, context = self.by_context + context * n, self.contexts[context].shorter
            for c in range(n):
                observed[c * pitch] = max(in_cell[c] - observed[c * pitch], 0)
                totals[c * pitch] = max(in_context[c] - totals[c * pitch], 0)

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
            self.steps[0, 0, at] = self.by_level[(context * self.size + level) * n + c]
            self.steps[0, 1, at] = self.by_context[context * n + c]
            self.batch.lifts[at] = self.by_level[before * n + c] if context else 1.0
        self.batch.n += 1

    cdef void finish_cells(self, const intp* cells, double weight, float* out) noexcept nogil:
        cdef intp i, c, n = self.n_classes, pitch = self.batch.pitch
        refine(&self.batch, &self.steps[0, 0, 0], &self.steps[0, 1, 0])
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
