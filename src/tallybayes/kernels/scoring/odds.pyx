"""What each cell adds to the log odds between two classes, which differ from row to row.

With (a, b) = pairs[i], odds[i, j] = weight * (score(x[i, j], a) - score(x[i, j], b)), and 0 for a
missing cell. Each likelihood has its own score, from the table that its kernel scores with.
Those that are formulas keep it by class, so that a row's two classes are read in whole vectors.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

from ..common.checks cimport has_room, require
from ..common.vector cimport intp, sole_reals, weighted_sum
from ..common.workspace cimport LIST_FACTORS, LIST_ROWS, ZERO_ROWS, Workspace
from ..reading.blocks cimport MAX_ROWS, MAX_WIDTH, Block, Entries, Reader
from ..reading.decoding cimport Binarizer, Decoder, outgrow
from ..reading.leveler cimport Leveler
from .accumulation cimport CENTRE, CURVATURE, GAUSSIAN_ROWS
from .batch_walk cimport Walk, begin_walk, next_block
from .terms cimport Batch

import numpy as np

from ..common.faults import Unscorable

cdef struct Run:
    # Cells of one row: in `columns` or, without those, in the columns from `first` on.
    const void* cells
    const int32_t* columns
    intp first, n
    intp label, against
    double weight


cdef int refuse_row(intp row) except -1 with gil:
    raise Unscorable(row)


cdef inline intp column_at(const Run* run, intp k) noexcept nogil:
    return run.columns[k] if run.columns else run.first + k


cdef int check_pairs(const int32_t[:, ::1] pairs, intp n_rows, size_t n_classes) except -1:
    require(pairs.shape[0] == n_rows and pairs.shape[1] == 2)
    cdef intp i
    cdef bint is_outside = False
    with nogil:
        for i in range(n_rows):
            is_outside |= max(<size_t>pairs[i, 0], <size_t>pairs[i, 1]) >= n_classes
    return require(not is_outside)


cdef class Odds:
    """Never changes its answers, so threads can share it.

    `targets`: (columns,) has the column of the result for each column of the readers.
    """

    cdef Decoder decoder
    cdef const int32_t[::1] targets
    cdef intp n_classes, n_columns, last_target, max_width
    cdef bint targets_are_a_range, zeros_add_nothing
    # The columns in which a zero scores so much that subtracting it from a sum would lose digits.
    cdef const int32_t[::1] always
    cdef const uint8_t[::1] is_always
    cdef list zero_rows

    cdef int hold(self, Decoder decoder, intp n_classes, targets) except -1:
        targets = np.array(targets, np.int32)
        self.decoder, self.targets = decoder, targets
        self.n_classes, self.n_columns = n_classes, len(targets)
        require(decoder is not None and n_classes > 0 and len(targets) and targets.min() >= 0)
        self.last_target, self.targets_are_a_range = targets.max(), (np.diff(targets) == 1).all()
        self.always, self.is_always = targets[:0], np.zeros(len(targets), np.uint8)
        self.zero_rows, self.max_width = [], MAX_WIDTH
        return 0

    cdef int read_block(self, Reader X, Block* block, Workspace work) except -1 nogil:
        return self.decoder.reals(X, block, work)

    cdef const void* decode(self, const Entries* entries, Workspace work) except NULL nogil:
        return entries.values

    cdef bint weigh(self, Run run, sole_reals out) noexcept nogil:
        """Returns whether a cell overflowed in both classes."""
        return False

    cdef int check(self, Reader X, const int32_t[:, ::1] pairs, intp width) except -1:
        require(0 < self.n_columns == X.n_columns and self.last_target < width)
        return check_pairs(pairs, X.n_rows, self.n_classes)

    def write_dense(
        self, Reader X not None, const int32_t[:, ::1] pairs not None, double weight,
        double[:, ::1] out not None,
    ):
        """out[i, targets[j]] = odds[i, j]. Raises Unscorable for odds of infinity to infinity."""
        self.check(X, pairs, out.shape[1])
        require(out.shape[0] == X.n_rows)
        cdef Workspace work = Workspace()
        with nogil:
            self.fill(X, pairs, weight, out, work)

    cdef int fill(
        self, Reader X, const int32_t[:, ::1] pairs, double weight, double[:, ::1] out,
        Workspace work,
    ) except -1 nogil:
        cdef double* own = <double*>work.reserve(LIST_FACTORS, MAX_WIDTH * sizeof(double))
        cdef Batch batch = Batch(0, 0, NULL, NULL, NULL, NULL)
        cdef Walk walk
        cdef Block* block = &walk.block
        cdef const int32_t* targets
        cdef double* written
        cdef intp i, k, row
        cdef Run run
        while batch.start < X.n_rows:
            batch.n = min(<intp>MAX_ROWS, X.n_rows - batch.start)
            begin_walk(&walk, X, 0, self.n_columns, self.max_width, 4096)
            while next_block(&walk, &batch):
                self.read_block(X, block, work)
                targets = &self.targets[block.first]
                for i in range(block.n):
                    row, written = block.rows[i], &out[block.rows[i], 0]
                    run = Run(
                        block.cells[i], NULL, block.first, block.width, pairs[row, 0],
                        pairs[row, 1], weight,
                    )
                    if self.weigh(run, written + targets[0] if self.targets_are_a_range else own):
                        refuse_row(row)
                    if not self.targets_are_a_range:
                        for k in range(block.width):
                            written[targets[k]] = own[k]
            batch.start += batch.n
        return 0

    cdef double sum_at_zero(self, Run run, Workspace work) except? -1 nogil:
        """What the run's columns would add if they held zeros, leaving out the `always` ones."""
        cdef double* zeros = <double*>work.reserve(ZERO_ROWS, 2 * run.n * sizeof(double))
        cdef double* odds = zeros + run.n
        cdef Entries entries = Entries(run.n, <int32_t*>run.columns, zeros)
        cdef intp k
        memset(zeros, 0, run.n * sizeof(double))
        run.cells = self.decode(&entries, work)
        self.weigh(run, odds)
        if self.always.shape[0]:
            for k in range(run.n):
                odds[k] = 0 if self.is_always[column_at(&run, k)] else odds[k]
        return weighted_sum(odds, NULL, run.n)

    cdef const double[::1] row_of_zeros(self, Workspace work):
        """(classes,): its odds against the first class. Only sparse rows need it."""
        cdef double[::1] sums = np.zeros(self.n_classes)
        cdef intp c
        if not self.zero_rows and not self.zeros_add_nothing:
            with nogil:
                for c in range(1, self.n_classes):
                    sums[c] = self.sum_at_zero(Run(NULL, NULL, 0, self.n_columns, c, 0, 1), work)
            # Threads may race to here. All their sums are equal.
            self.zero_rows.append(sums.base)
        return self.zero_rows[0] if self.zero_rows else sums.base

    def to_sparse(
        self, Reader X not None, const int32_t[:, ::1] pairs not None, double weight, int32_t last
    ):
        """The data, indices and indptr of a CSR matrix, from a reader of one.

        A cell that is not 0 has its odds in its target. Each row ends with the sum of the odds of
        all its zeros, in the column `last`.
        """
        self.check(X, pairs, last)
        require(X.indptr != NULL)
        cdef Workspace work = Workspace()
        cdef const double[::1] at_zero = self.row_of_zeros(work)
        cdef intp row, k, n = 0, n_always = self.always.shape[0]
        cdef intp room = X.n_rows + n_stored(X)
        cdef double[::1] data = np.empty(room + 1)
        cdef int32_t[::1] indices = np.empty(room + 1, np.int32)
        cdef int64_t[::1] indptr = np.zeros(X.n_rows + 1, np.int64)
        cdef const int32_t* always = &self.always[0] if n_always else NULL
        cdef Entries entries
        cdef double* odds
        cdef double zeros
        cdef Run run
        with nogil:
            for row in range(X.n_rows):
                self.decoder.entries(X, row, always, n_always, &entries, work)
                if n + entries.n - n_always >= room:
                    outgrow()
                run = Run(NULL, entries.columns, 0, entries.n, pairs[row, 0], pairs[row, 1], weight)
                run.cells = self.decode(&entries, work)
                odds = <double*>work.reserve(LIST_FACTORS, entries.n * sizeof(double))
                if self.weigh(run, odds):
                    refuse_row(row)
                zeros = weight * (at_zero[run.label] - at_zero[run.against])
                if not self.zeros_add_nothing:
                    zeros -= self.sum_at_zero(run, work)
                for k in range(entries.n):
                    if entries.values[k] == 0:
                        zeros += odds[k]
                    elif n < room:
                        data[n], indices[n] = odds[k], self.targets[entries.columns[k]]
                        n += 1
                data[n], indices[n] = zeros, last
                n = indptr[row + 1] = min(n + 1, room)
        return data.base[:n], indices.base[:n], indptr.base


cdef intp n_stored(Reader X) noexcept:
    """How many cells the rows store, if the matrix is sound."""
    cdef int64_t start, stop
    if X.wide_indptr:
        start, stop = (<const int64_t*>X.indptr)[0], (<const int64_t*>X.indptr)[X.n_rows]
    else:
        start, stop = (<const int32_t*>X.indptr)[0], (<const int32_t*>X.indptr)[X.n_rows]
    return stop - start if 0 <= start <= stop <= X.n_stored else X.n_stored


cdef class LookupOdds(Odds):
    """score(x, c) = table[the slot of x, c]. Each column's spare row is zeros."""

    cdef Leveler leveler
    cdef const double[:, ::1] table

    def __init__(self, Leveler decoder not None, table, intp n_classes, targets):
        self.leveler, self.table = decoder, table
        require(table is not None and has_room(self.table, decoder.n_slots, n_classes))
        require(len(targets) == decoder.n_columns)
        self.hold(decoder, n_classes, targets)
        # A narrow strip of the table stays in cache while a batch's rows pick from it.
        self.max_width = 128

    cdef int read_block(self, Reader X, Block* block, Workspace work) except -1 nogil:
        return self.leveler.block_slots(X, block, False, work)

    cdef const void* decode(self, const Entries* entries, Workspace work) except NULL nogil:
        cdef int32_t* slots = <int32_t*>work.reserve(LIST_ROWS, entries.n * sizeof(int32_t))
        self.leveler.entry_slots(entries, 0, False, slots)
        return slots

    cdef bint weigh(self, Run run, sole_reals out) noexcept nogil:
        cdef const int32_t* slots = <const int32_t*>run.cells
        cdef const double* a = &self.table[0, run.label]
        cdef const double* b = &self.table[0, run.against]
        cdef intp k, stride = self.table.shape[1]
        for k in range(run.n):
            out[k] = run.weight * (a[slots[k] * stride] - b[slots[k] * stride])
        return False


cdef const double[:, ::1] by_class(table, intp n_columns, intp n_classes):
    turned = np.ascontiguousarray(table[:n_columns, :n_classes].T, dtype=np.float64)
    require(turned.shape == (n_classes, n_columns))
    return turned


cdef class LinearOdds(Odds):
    """score(x[j], c) = x[j] * slopes[j, c] + constants[j, c], where a `Binarizer` makes x a bit

    slopes, constants: (columns, classes) or more. `constants` may be None.
    """

    cdef const double[:, ::1] slopes, constants
    cdef bint reads_bits
    cdef double threshold

    def __init__(self, Decoder decoder, slopes, constants, intp n_classes, targets):
        self.slopes = by_class(slopes, len(targets), n_classes)
        self.zeros_add_nothing = constants is None
        if constants is not None:
            self.constants = by_class(constants, len(targets), n_classes)
        self.reads_bits = isinstance(decoder, Binarizer)
        self.threshold = (<Binarizer>decoder).threshold if self.reads_bits else 0
        self.hold(decoder, n_classes, targets)

    cdef bint weigh(self, Run run, sole_reals out) noexcept nogil:
        cdef const double* x = <const double*>run.cells
        cdef const double* a = &self.slopes[run.label, 0]
        cdef const double* b = &self.slopes[run.against, 0]
        cdef double value, threshold = self.threshold
        cdef bint reads_bits = self.reads_bits
        cdef intp k
        for k in range(run.n):
            value = (1.0 if x[k] > threshold else 0.0) if reads_bits else x[k]
            out[k] = value * (a[column_at(&run, k)] - b[column_at(&run, k)])
        if not self.zeros_add_nothing:
            a, b = &self.constants[run.label, 0], &self.constants[run.against, 0]
            for k in range(run.n):
                out[k] += a[column_at(&run, k)] - b[column_at(&run, k)]
        for k in range(run.n):
            # Adding 0 takes the sign off a zero.
            out[k] = run.weight * out[k] + 0.0 if x[k] == x[k] else 0.0
        return False


cdef class BagOdds(LinearOdds):
    """For a reader of a sparse matrix, whose columns share targets: their odds add up there."""

    cdef const int32_t[::1] distinct_targets

    def __init__(self, Decoder decoder, slopes, intp n_classes, targets):
        self.distinct_targets = np.unique(targets).astype(np.int32)
        LinearOdds.__init__(self, decoder, slopes, None, n_classes, targets)

    cdef int check(self, Reader X, const int32_t[:, ::1] pairs, intp width) except -1:
        require(X.indptr != NULL)
        return LinearOdds.check(self, X, pairs, width)

    cdef int fill(
        self, Reader X, const int32_t[:, ::1] pairs, double weight, double[:, ::1] out,
        Workspace work,
    ) except -1 nogil:
        cdef Entries cells
        cdef double* odds
        cdef intp row, k
        for row in range(X.n_rows):
            self.decoder.entries(X, row, NULL, 0, &cells, work)
            odds = <double*>work.reserve(LIST_FACTORS, cells.n * sizeof(double))
            self.weigh(
                Run(cells.values, cells.columns, 0, cells.n, pairs[row, 0], pairs[row, 1], weight),
                odds,
            )
            for k in range(self.distinct_targets.shape[0]):
                out[row, self.distinct_targets[k]] = 0
            for k in range(cells.n):
                out[row, self.targets[cells.columns[k]]] += odds[k]
        return 0


cdef struct Bells:
    # One class's, by column.
    const double* centres
    const double* curvatures
    const double* heights


cdef inline double bell(double x, const Bells* bells, intp j) noexcept nogil:
    return bells.heights[j] + (x - bells.centres[j]) * bells.curvatures[j] * (x - bells.centres[j])


cdef class QuadraticOdds(Odds):
    """score(x[j], c) = table[2 j + 1, c] * (x[j] - table[2 j, c])**2 + table[2 columns + j, c]

    `always`: (columns,) marks those in which zero lies very far from a mean.
    """

    cdef const double[:, ::1] centres, curvatures, heights

    def __init__(self, Decoder decoder, table, always, intp n_classes, targets):
        cdef intp n = len(targets)
        require(np.shape(always) == (n,))
        self.centres = by_class(table[<intp>CENTRE::<intp>GAUSSIAN_ROWS], n, n_classes)
        self.curvatures = by_class(table[<intp>CURVATURE::<intp>GAUSSIAN_ROWS], n, n_classes)
        self.heights = by_class(table[GAUSSIAN_ROWS * n:], n, n_classes)
        self.hold(decoder, n_classes, targets)
        self.is_always = np.array(always, np.uint8)
        self.always = np.flatnonzero(always).astype(np.int32)

    cdef inline Bells bells_of(self, intp c) noexcept nogil:
        return Bells(&self.centres[c, 0], &self.curvatures[c, 0], &self.heights[c, 0])

    cdef bint weigh(self, Run run, sole_reals out) noexcept nogil:
        cdef const double* x = <const double*>run.cells
        cdef Bells a = self.bells_of(run.label), b = self.bells_of(run.against)
        cdef intp j, k, n_lost = 0
        for k in range(run.n):
            j = column_at(&run, k)
            out[k] = run.weight * (bell(x[k], &a, j) - bell(x[k], &b, j))
        for k in range(run.n):
            out[k] = out[k] if x[k] == x[k] else 0.0
            n_lost += out[k] != out[k]
        return n_lost != 0


def add_cell_odds(
    const int32_t[:, ::1] cells not None, const intp[::1] targets not None,
    const float[::1] table not None, intp n_classes, const int32_t[:, ::1] pairs not None,
    double[:, ::1] out not None,
):
    """out[i, targets[k]] += table[cells[k, i], a] - table[cells[k, i], b], unless that target is -1

    cells: (tables, rows). targets: (tables,). `table` is (cells, classes), and flat.
    """
    cdef intp i, k, n_rows = cells.shape[1]
    require(targets.shape[0] == cells.shape[0] and n_classes > 0 and out.shape[0] == n_rows)
    check_pairs(pairs, n_rows, n_classes)
    for k in range(targets.shape[0]):
        require(targets[k] < out.shape[1])
    cdef size_t cell, n_cells = table.shape[0] // n_classes
    cdef bint is_outside = False
    cdef const float* scores
    with nogil:
        for k in range(targets.shape[0]):
            if targets[k] < 0:
                continue
            for i in range(n_rows):
                if (cell := <size_t>cells[k, i]) >= n_cells:
                    is_outside = True
                    break
                scores = &table[cell * n_classes]
                out[i, targets[k]] += <double>scores[pairs[i, 0]] - <double>scores[pairs[i, 1]]
    require(not is_outside)


cdef inline int32_t best_but(const double* scores, intp n_classes, intp taken) noexcept nogil:
    cdef intp c, best = 1 if taken == 0 else 0
    cdef double top = scores[best]
    for c in range(best + 1, n_classes):
        best = c if (scores[c] > top) & (c != taken) else best
        top = top if c == taken else max(top, scores[c])
    return <int32_t>best


def pick_pairs(const double[:, ::1] scores not None, int32_t label, int32_t against):
    """(rows, 2): `label` and `against`. One that is -1 becomes the row's best class that is left.

    scores: (rows, classes). The first class wins a tie.
    """
    cdef intp i, n_classes = scores.shape[1]
    require(n_classes > 1 and -1 <= min(label, against) and max(label, against) < n_classes)
    cdef int32_t[:, ::1] pairs = np.empty((scores.shape[0], 2), np.int32)
    with nogil:
        for i in range(scores.shape[0]):
            pairs[i, 0] = label if label >= 0 else best_but(&scores[i, 0], n_classes, against)
            pairs[i, 1] = (
                against if against >= 0 else best_but(&scores[i, 0], n_classes, pairs[i, 0])
            )
    return pairs.base


def mark_surplus(
    double[::1] odds not None, const double[::1] zeros not None, const int64_t[::1] indptr not None,
    const double[::1] priors not None,
):
    """Zero factors on a row's two sides cancel. A surplus makes the odds of its cells infinite.

    odds, zeros: (cells,), where `zeros` has the label's zero factors less the other class's.
    Row i has the cells from indptr[i] to indptr[i + 1]. An infinite prior has decided it already.
    """
    cdef intp i, k
    cdef double surplus, size
    require(odds.shape[0] == zeros.shape[0] and indptr.shape[0] == priors.shape[0] + 1)
    for i in range(priors.shape[0]):
        require(0 <= indptr[i] <= indptr[i + 1] <= odds.shape[0])
    with nogil:
        for i in range(priors.shape[0]):
            surplus = size = 0
            for k in range(indptr[i], indptr[i + 1]):
                surplus, size = surplus + zeros[k], size + fabs(zeros[k])
            if fabs(priors[i]) < INFINITY and fabs(surplus) > 1e-12 * size:
                surplus = 1 if surplus > 0 else -1
                for k in range(indptr[i], indptr[i + 1]):
                    odds[k] = -surplus * INFINITY if zeros[k] * surplus > 0 else odds[k]
