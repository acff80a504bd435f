"""Leave-one-out: score each row as if it had been taken out of the counts.

The ordinary kernels score the classes that a row doesn't touch. For the others its weight is
subtracted cell by cell. Where that cancels too many digits the row is marked as fragile, and the
caller counts the other rows afresh.
"""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ..common.checks cimport require
from ..common.workspace cimport ALL_COLUMNS, EARLIER_SCORES, KEPT_VALUES, ZERO_ROWS
from ..reading.blocks cimport MAX_ROWS, Block, column_of

import numpy as np

cdef enum:
    # Dense rows are decoded about this many cells at a time, which stay in the first cache.
    BLOCK_CELLS = 4096
    # However wide they are, this many rows share the cost of a call to the decoder.
    FEWEST_BLOCK_ROWS = 8
    # A formula in NumPy gets about this many cells at a time, which outweigh its calls.
    FORMULA_CELLS = 16384

cdef struct ZeroRow:
    # The evidence of a row of zeros, from which sparse rows of that class and weight start.
    double weight
    Evidence evidence


cdef int refuse_use() except -1 with gil:
    raise ValueError("Leave-one-out needs labels, and zero counts if it has a kernel for them.")


cdef class LeftOut(LikelihoodKernel):
    """Wraps a family's ordinary kernels, and replaces what they say about each row's own class."""

    cdef int wrap(self, LikelihoodKernel finite, LikelihoodKernel zero_kernel) except -1:
        if finite is None or (zero_kernel is not None and (
            (zero_kernel.n_classes, zero_kernel.n_columns) != (finite.n_classes, finite.n_columns)
        )):
            raise ValueError("The kernels differ in shape.")
        self.finite, self.zero_kernel = finite, zero_kernel
        self.decoder, self.always = finite.decoder, finite.always
        self.listed_always = None
        self.n_classes, self.n_columns = finite.n_classes, finite.n_columns
        return 0

    cdef int add(self, Reader X, const Batch* batch, Scores scores, Workspace work) except -1 nogil:
        if not batch.labels or (self.zero_kernel is not None and not batch.zeros):
            refuse_use()
        cdef intp size = batch.n * scores.pitch
        cdef double* earlier = <double*>work.reserve(EARLIER_SCORES, 2 * size * sizeof(double))
        memcpy(earlier, scores.rows, size * sizeof(double))
        self.finite.add(X, batch, scores, work)
        if batch.zeros:
            memcpy(earlier + size, batch.zeros, size * sizeof(double))
            if self.zero_kernel is not None:
                self.zero_kernel.add(X, batch, Scores(batch.zeros, scores.pitch), work)
        memset(
            work.reserve(ZERO_ROWS, self.n_classes * sizeof(ZeroRow)), 0,
            self.n_classes * sizeof(ZeroRow),
        )

        cdef intp rows[MAX_ROWS]
        cdef intp i, at, done = 0
        cdef intp height = min(<intp>MAX_ROWS, FEWEST_BLOCK_ROWS + BLOCK_CELLS // self.n_columns)
        cdef Block block
        cdef Row row
        while done < batch.n:
            block.rows, block.n = rows, min(height, batch.n - done)
            block.first, block.width = 0, self.n_columns
            for i in range(block.n):
                rows[i] = batch.start + done + i
            if not X.sparse:
                self.decoder.reals(X, &block, work)
            for i in range(block.n):
                row.label, row.fragile = batch.labels[rows[i]], False
                row.weight = batch.weights[rows[i]] if batch.weights else 1.0
                if not row.weight > 0:
                    continue
                if X.sparse:
                    self.read_entries(X, rows[i], &row.entries, work)
                else:
                    row.entries = Entries(block.width, NULL, <double*>block.cells[i])
                at = (done + i) * scores.pitch
                row.scores, row.zeros = scores.rows + at, batch.zeros + at if batch.zeros else NULL
                self.leave_out(&row, earlier + at, size, X, work)
                batch.fragile[rows[i]] |= row.fragile
            done += block.n
        return 0

    cdef int leave_out(
        self, Row* row, const double* earlier, intp size, Reader X, Workspace work
    ) except -1 nogil:
        """Undo the ordinary scores that the row's leaving changes, and score those anew.

        `earlier` has its scores from before this kernel, and `size` further on its zero counts.
        """
        if self.has_lone_cells and self.skip_lone_cells(row, work):
            restore(row, earlier, size, 0, self.n_classes)
            self.finite.add_entries(&row.entries, Scores(row.scores, 0), work)
            if self.zero_kernel is not None:
                self.zero_kernel.add_entries(&row.entries, Scores(row.zeros, 0), work)
        if self.rescores_all:
            restore(row, earlier, size, 0, self.n_classes)
        else:
            restore(row, earlier, size, row.label, row.label + 1)
        return self.rescore(row, X, work)

    cdef bint is_alone(self, intp column, double value, double weight) noexcept nogil:
        """Whether no other row has anything to say about this cell, so that all classes skip it."""
        return False

    cdef int skip_lone_cells(self, Row* row, Workspace work) except -1 nogil:
        """If the row has lone cells, point it at a copy in which they are missing."""
        cdef intp k, n = row.entries.n
        cdef double* kept = NULL
        for k in range(n):
            if self.is_alone(column_of(&row.entries, 0, k), row.entries.values[k], row.weight):
                if not kept:
                    kept = <double*>work.reserve(KEPT_VALUES, n * sizeof(double))
                    memcpy(kept, row.entries.values, n * sizeof(double))
                kept[k] = NAN
        if not kept:
            return False
        row.entries.values = kept
        if not row.entries.columns:
            row.entries.columns = <int32_t*>work.reserve(ALL_COLUMNS, n * sizeof(int32_t))
            for k in range(n):
                row.entries.columns[k] = <int32_t>k
        return True

    cdef int add_cells(
        self, const Entries* cells, intp first, intp label, double weight, Evidence* evidence
    ) except -1 nogil:
        """Add a strip of cells' evidence for a class that has lost this weight."""
        return 0

    cdef int rescore(self, Row* row, Reader X, Workspace work) except -1 nogil:
        if row.scores[row.label] == -INFINITY:
            return 0
        cdef Evidence total = Evidence(0, 0, 0), replaced = Evidence(0, 0, 0)
        cdef ZeroRow* zero_row
        cdef Entries cells
        cdef intp strip
        for strip in range(n_strips(row.entries.n)):
            cells = strip_of(&row.entries, strip * STRIP)
            self.add_cells(&cells, strip * STRIP, row.label, row.weight, &total)
            if X.sparse:
                add_zeros(self, cells.columns, 0, cells.n, row, &replaced)
        if X.sparse:
            zero_row = <ZeroRow*>work.reserve(ZERO_ROWS, 0) + row.label
            if zero_row.weight != row.weight:
                zero_row[0] = ZeroRow(row.weight, Evidence(0, 0, 0))
                add_zero_row(self, row, &zero_row.evidence)
            total.log += zero_row.evidence.log - replaced.log
            total.zeros += zero_row.evidence.zeros - replaced.zeros
            total.fragile += max(zero_row.evidence.fragile - replaced.fragile, 0)
        row.scores[row.label] += total.log
        if row.zeros:
            row.zeros[row.label] += total.zeros
        row.fragile = row.fragile or total.fragile > 0
        return 0


cdef int add_zero_row(LeftOut kernel, const Row* row, Evidence* evidence) except -1 nogil:
    cdef intp strip, first
    for strip in range(n_strips(kernel.n_columns)):
        first = strip * STRIP
        add_zeros(kernel, NULL, first, min(<intp>STRIP, kernel.n_columns - first), row, evidence)
    return 0


cdef class LeftOutByFormula(LikelihoodKernel):
    """For a likelihood that is written in NumPy, at the price of holding the GIL.

    `formula(x, labels, weights)` gets x: (rows, columns). It returns the finite scores and the
    counts of zero factors, each (rows, classes), and which rows are fragile.
    """

    cdef object formula

    def __init__(self, LikelihoodKernel ordinary not None, formula):
        self.decoder, self.formula = ordinary.decoder, formula
        self.n_classes, self.n_columns = ordinary.n_classes, ordinary.n_columns

    cdef int add(self, Reader X, const Batch* batch, Scores scores, Workspace work) except -1 nogil:
        if not batch.labels:
            refuse_use()
        cdef intp first, height = 1 + FORMULA_CELLS // self.n_columns
        with gil:
            for first in range(0, batch.n, height):
                self.add_rows(X, batch, first, min(batch.n - first, height), scores)
        return 0

    cdef int add_rows(
        self, Reader X, const Batch* batch, intp first, intp n, Scores scores
    ) except -1:
        cdef intp i, c, at, start = batch.start + first
        cdef const double[:, :] finite, zeros
        cdef const uint8_t[:] fragile
        finite, zeros, fragile = self.formula(
            self.decoder.to_array(X, start, start + n),
            np.array(<int32_t[:n]><int32_t*>(batch.labels + start)),
            np.array(<double[:n]><double*>(batch.weights + start)) if batch.weights else np.ones(n),
        )
        require(finite.base.shape == zeros.base.shape == (n, self.n_classes) and len(fragile) == n)
        for i in range(n):
            batch.fragile[start + i] |= fragile[i]
            for c in range(self.n_classes):
                at = (first + i) * scores.pitch + c
                scores.rows[at] += finite[i, c]
                if batch.zeros:
                    batch.zeros[at] += zeros[i, c]
        return 0


cdef inline void restore(
    Row* row, const double* earlier, intp size, intp first, intp stop
) noexcept nogil:
    cdef intp c
    for c in range(first, stop):
        row.scores[c] = earlier[c]
        if row.zeros:
            row.zeros[c] = earlier[size + c]


cdef int add_zeros(
    LeftOut kernel, int32_t* columns, intp first, intp n, const Row* row, Evidence* evidence
) except -1 nogil:
    """Add the evidence of unstored cells. Columns that are always listed have none."""
    cdef double zeros[STRIP]
    cdef Entries cells = Entries(n, columns, &zeros[0])
    cdef intp k
    for k in range(n):
        zeros[k] = 0
    if kernel.listed_always is not None:
        for k in range(n):
            zeros[k] = NAN if kernel.listed_always[column_of(&cells, first, k)] else 0.0
    return kernel.add_cells(&cells, first, row.label, row.weight, evidence)
