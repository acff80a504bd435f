"""Run a model's terms over rows, and turn the sums into scores, probabilities or classes."""

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from ..common.checks cimport require
from ..common.vector cimport LANES, intp, round_up, vec_load, vec_store
from ..common.workspace cimport SCORES, UNWEIGHTED, Workspace
from ..reading.blocks cimport Reader, dense_reader, is_readable
from .accumulation cimport Scores
from .log_sums cimport largest_of, normalise, tie_floor
from .terms cimport Batch, LikelihoodKernel, padded

import numpy as np

from ..common.faults import BadCell, Unscorable

cnp.import_array()

cpdef enum:
    JOINT = 0
    LOG_PROBA = 1
    PROBA = 2
    BEST = 3

cdef enum:
    MAX_TERMS = 16

cdef struct Weighted:
    PyObject* term
    # The same family's term for counting zero factors, or NULL.
    PyObject* zero_term
    double weight


cdef int refuse_row(intp row) except -1 with gil:
    raise Unscorable(row)


cdef void rule_out(double* scores, const double* zeros, intp n_classes, bint joint) noexcept nogil:
    """As alpha goes to 0, the classes with the fewest zero factors take all the probability."""
    cdef double fewest = 0 if joint else INFINITY
    cdef intp c
    for c in range(n_classes):
        if scores[c] > -INFINITY:
            fewest = min(fewest, zeros[c])
    for c in range(n_classes):
        # Fractional counts that are equal may have been rounded differently.
        if zeros[c] > fewest * (1 + 1e-12):
            scores[c] = -INFINITY


cdef inline intp best_class(const double* scores, intp n_classes, double magnitude) noexcept nogil:
    """The first class that ties with the best, so that no order of summing changes the answer."""
    cdef intp c, best = n_classes
    cdef double top = tie_floor(largest_of(scores, n_classes), magnitude)
    for c in range(n_classes):
        best = min(best, c if scores[c] >= top else n_classes)
    return best if best < n_classes else -1


cdef inline void repeat_row(const double* row, intp pitch, intp n, double* out) noexcept nogil:
    cdef intp i, v
    for i in range(n):
        for v in range(pitch // LANES):
            vec_store(out + i * pitch + v * LANES, vec_load(row + v * LANES))


cdef int add_weighted(
    const Weighted* weighted, Reader X, const Batch* batch, Scores scores, intp size, Workspace work
) except -1 nogil:
    if weighted.weight == 1:
        return (<LikelihoodKernel>weighted.term).add(X, batch, scores, work)
    cdef double* own = <double*>work.reserve(UNWEIGHTED, size * sizeof(double))
    cdef intp k
    memset(own, 0, size * sizeof(double))
    (<LikelihoodKernel>weighted.term).add(X, batch, Scores(own, scores.pitch), work)
    for k in range(size):
        scores.rows[k] += weighted.weight * own[k]
    return 0


cdef class Scorer:
    """scores = log_prior + the sum of weight * term. Never changes, so threads can share it."""

    cdef readonly intp n_classes, batch_rows
    cdef intp n_terms, n_columns, pitch
    cdef double[::1] log_prior
    cdef tuple terms
    cdef Weighted weighted[MAX_TERMS]
    cdef bint counts_zeros
    cdef double magnitude

    def __init__(self, log_prior, terms, bint counts_zeros):
        """`terms` has for each: the term, None or its term for zero factors, and its weight."""
        self.n_classes, self.terms = len(log_prior), tuple(map(tuple, terms))
        if self.n_classes == 0 or len(self.terms) > MAX_TERMS:
            raise ValueError("A scorer needs classes, and at most 16 terms.")
        self.log_prior, self.counts_zeros = padded(log_prior, self.n_classes), counts_zeros
        self.pitch = round_up(self.n_classes, LANES)
        self.batch_rows = min(2048, round_up(131072 // round_up(self.n_classes, 8) + 1, 8))
        cdef LikelihoodKernel term, zero_term
        cdef double weight
        self.n_terms = self.n_columns = 0
        for term, zero_term, weight in self.terms:
            if term is None or term.n_classes != self.n_classes or (zero_term is not None and (
                (zero_term.n_classes, zero_term.n_columns) != (term.n_classes, term.n_columns)
                or not counts_zeros
            )):
                raise ValueError("The terms do not fit the scorer.")
            self.weighted[self.n_terms].term = <PyObject*>term
            self.weighted[self.n_terms].zero_term = (
                NULL if zero_term is None else <PyObject*>zero_term
            )
            self.weighted[self.n_terms].weight = weight
            self.n_terms += 1
            self.n_columns += term.n_columns
            self.magnitude += weight * term.magnitude

    cdef int score_rows(
        self, PyObject** readers, Batch batch, intp stop, const double* own_priors, int mode,
        void* out, Workspace work,
    ) except -1 nogil:
        cdef intp size = round_up(min(self.batch_rows, stop - batch.start), 4) * self.pitch
        cdef size_t n_bytes = (1 + self.counts_zeros) * size * sizeof(double)
        cdef Scores scores = Scores(<double*>work.reserve(SCORES, n_bytes), self.pitch)
        cdef intp i, t
        batch.zeros = scores.rows + size if self.counts_zeros else NULL
        while batch.start < stop:
            batch.n = min(self.batch_rows, stop - batch.start)
            repeat_row(&self.log_prior[0], self.pitch, round_up(batch.n, 4), scores.rows)
            if batch.zeros:
                memset(batch.zeros, 0, size * sizeof(double))
            if own_priors:
                for i in range(batch.start, batch.start + batch.n):
                    scores.rows[(i - batch.start) * self.pitch + batch.labels[i]] = own_priors[i]
            for t in range(self.n_terms):
                add_weighted(&self.weighted[t], <Reader>readers[t], &batch, scores, size, work)
                if self.weighted[t].zero_term:
                    (<LikelihoodKernel>self.weighted[t].zero_term).add(
                        <Reader>readers[t], &batch, Scores(batch.zeros, self.pitch), work
                    )
            self.finish(&batch, scores.rows, mode, out, work)
            batch.start += batch.n
        return 0

    cdef int finish(
        self, const Batch* batch, double* scores, int mode, void* out, Workspace work
    ) except -1 nogil:
        cdef intp i, c, pitch = self.pitch, n_classes = self.n_classes
        cdef double* rows
        if batch.zeros:
            for i in range(batch.n):
                rule_out(scores + i * pitch, batch.zeros + i * pitch, n_classes, mode == JOINT)
        if mode == BEST:
            for i in range(batch.n):
                c = best_class(scores + i * pitch, n_classes, self.magnitude)
                if c < 0 or not fabs(scores[i * pitch + c]) < INFINITY:
                    refuse_row(batch.start + i)
                (<intp*>out)[batch.start + i] = c
            return 0
        rows = <double*>out + batch.start * n_classes
        if mode == JOINT:
            for i in range(batch.n):
                for c in range(n_classes):
                    rows[i * n_classes + c] = scores[i * pitch + c]
            return 0
        if batch.fragile:
            # These rows' scores mean nothing, and will be replaced.
            for i in range(batch.n):
                if batch.fragile[batch.start + i]:
                    memset(scores + i * pitch, 0, pitch * sizeof(double))
        i = normalise(
            scores, pitch, batch.n, n_classes, self.magnitude, mode == LOG_PROBA, rows, work
        )
        if i < batch.n:
            refuse_row(batch.start + i)
        return 0

    cpdef cnp.ndarray new_output(self, intp n_rows, int mode):
        cdef cnp.npy_intp shape[2]
        shape[0], shape[1] = n_rows, self.n_classes
        if mode == BEST:
            return cnp.PyArray_EMPTY(1, shape, cnp.NPY_INTP, 0)
        return cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)

    def score(self, readers, cnp.ndarray out not None, int mode, left_out=None):
        """Score every row of the readers, one per term, into rows from `new_output`.

        For leave-one-out, `left_out` has each row's label, weight (or None) and own log prior,
        and an array in which to mark fragile rows.
        """
        readers = tuple(readers)
        cdef intp t, row, n_rows = len(out)
        cdef PyObject* pointers[MAX_TERMS]
        cdef Reader X
        if (
            len(readers) != self.n_terms or not cnp.PyArray_ISCARRAY(out)
            or not cnp.PyArray_EquivTypenums(
                cnp.PyArray_TYPE(out), cnp.NPY_INTP if mode == BEST else cnp.NPY_DOUBLE
            )
            or cnp.PyArray_SIZE(out) != n_rows * (1 if mode == BEST else self.n_classes)
        ):
            raise ValueError("The readers or the output do not fit the scorer.")
        for t in range(self.n_terms):
            X = <Reader?>readers[t]
            kernel = self.weighted[t].term
            if X.n_rows != n_rows or X.n_columns != (<LikelihoodKernel>kernel).n_columns:
                raise ValueError("A reader does not fit its term.")
            pointers[t] = <PyObject*>X
        if n_rows == 0:
            return

        cdef Batch batch = Batch(0, 0, NULL, NULL, NULL, NULL)
        cdef const int32_t[::1] labels
        cdef const double[::1] weights, own_priors
        cdef uint8_t[::1] fragile
        cdef const double* first_prior = NULL
        if left_out is not None:
            if any([array is not None and len(array) != n_rows for array in left_out]):
                raise ValueError("Leave-one-out needs one entry for each row.")
            labels, weights, own_priors, fragile = left_out
            for row in range(n_rows):
                if not 0 <= labels[row] < self.n_classes:
                    raise IndexError("A label lies outside the model's classes.")
            batch.labels, batch.fragile, first_prior = &labels[0], &fragile[0], &own_priors[0]
            if weights is not None:
                batch.weights = &weights[0]
        cdef Workspace work = Workspace()
        cdef void* rows = cnp.PyArray_DATA(out)
        with nogil:
            self.score_rows(pointers, batch, n_rows, first_prior, mode, rows, work)

    def score_array(self, values, int mode, intp max_rows):
        """The short way for a few rows of a plain array, with the terms' columns side by side.

        Returns None for other input, and for values that need the long way's error message.
        """
        if (
            not cnp.PyArray_CheckExact(values) or cnp.PyArray_NDIM(values) != 2
            or not 0 < cnp.PyArray_DIM(values, 0) <= max_rows or not is_readable(values)
            or cnp.PyArray_DIM(values, 1) != self.n_columns
        ):
            return None
        cdef intp t, first = 0, n_rows = cnp.PyArray_DIM(values, 0)
        cdef PyObject* pointers[MAX_TERMS]
        cdef Reader X
        cdef list readers = []
        for t in range(self.n_terms):
            X = dense_reader(values)
            X.data += first * X.column_step
            X.n_columns = (<LikelihoodKernel>self.weighted[t].term).n_columns
            first += X.n_columns
            readers.append(X)
            pointers[t] = <PyObject*>X
        cdef cnp.ndarray out = self.new_output(n_rows, mode)
        cdef Workspace work = Workspace.__new__(Workspace)
        cdef void* rows = cnp.PyArray_DATA(out)
        cdef Batch batch = Batch(0, 0, NULL, NULL, NULL, NULL)
        try:
            with nogil:
                self.score_rows(pointers, batch, n_rows, NULL, mode, rows, work)
        except (BadCell, Unscorable):
            return None
        return out


def from_joint(double[:, ::1] joint not None, int mode):
    """What a `Scorer` gives in this mode, from joint scores that were summed elsewhere."""
    cdef intp i, n_rows = joint.shape[0], n_classes = joint.shape[1]
    require(n_rows > 0 and n_classes > 0)
    if mode == JOINT:
        return joint.base
    cdef intp[::1] best
    if mode == BEST:
        best = np.empty(n_rows, np.intp)
        with nogil:
            for i in range(n_rows):
                best[i] = best_class(&joint[i, 0], n_classes, 0)
                if best[i] < 0:
                    refuse_row(i)
        return best.base
    cdef double[:, ::1] out = np.empty((n_rows, n_classes))
    cdef Workspace work = Workspace()
    with nogil:
        i = normalise(
            &joint[0, 0], n_classes, n_rows, n_classes, 0, mode == LOG_PROBA, &out[0, 0], work
        )
    if i < n_rows:
        refuse_row(i)
    return out.base
