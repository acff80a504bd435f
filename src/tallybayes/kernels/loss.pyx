"""The log loss of weighted terms, and its derivatives, in one pass."""

from libc.stdint cimport int32_t

from .blocks cimport SCORES, Workspace
from .checks cimport require
from .elementary cimport log_positive
from .log_sums cimport normalise
from .vector cimport intp, sole_reals, weighted_sum

import numpy as np

cdef enum:
    LOSS, HITS, N_SUMS

# Stands for -inf, so that a probability of 0 times its score is 0.
cdef double IMPOSSIBLE = -1e140


cdef inline void add_term(
    const double* term, double weight, const double* earlier, intp n, sole_reals bounded,
    double* scores,
) noexcept nogil:
    cdef intp k
    for k in range(n):
        bounded[k] = term[k] if term[k] > IMPOSSIBLE else IMPOSSIBLE
        scores[k] = bounded[k] * weight + earlier[k]


def loss_sums(
    const double[:, :, ::1] terms not None, const int32_t[::1] labels not None,
    const double[::1] row_weights not None, const double[::1] weights not None,
    const double[::1] intercept not None, double max_loss, intp start, intp stop,
):
    """Sums over rows, for the probabilities softmax(the sum of weights[t] * terms[t] + intercept).

    terms: (terms, rows, classes). labels, row_weights: (rows,). Returns the log loss and the rows
    that are right; then the loss's first derivative by each weight, its second, and its first by
    each intercept. A row's loss is at most `max_loss`.
    """
    cdef intp i, c, t, n, at, best, n_terms = terms.shape[0], n_classes = terms.shape[2]
    require(0 <= start <= stop <= labels.shape[0] == row_weights.shape[0] == terms.shape[1])
    require(intercept.shape[0] == n_classes > 0 and weights.shape[0] == n_terms > 0)
    for i in range(start, stop):
        require(0 <= labels[i] < n_classes)
    cdef double[::1] sums = np.zeros(N_SUMS + 2 * n_terms + n_classes)
    cdef double* slopes = &sums[N_SUMS]
    cdef double* by_class = slopes + 2 * n_terms
    cdef intp batch = max(1024 // n_classes // 8 * 8, 8), size = batch * n_classes
    cdef Workspace work = Workspace()
    cdef double* scores = <double*>work.reserve(SCORES, (3 + n_terms) * size * sizeof(double))
    cdef double* proba = scores + size
    cdef double* intercepts = scores + 2 * size
    cdef double* bounded = scores + 3 * size
    cdef const double* term
    cdef double weight, loss, expected, top
    for at in range(size):
        intercepts[at] = intercept[at % n_classes]
    with nogil:
        while start < stop:
            n = min(batch, stop - start)
            for t in range(n_terms):
                add_term(
                    &terms[t, start, 0], weights[t], scores if t else intercepts, n * n_classes,
                    bounded + t * size, scores,
                )
            normalise(scores, n_classes, n, n_classes, 0, False, proba, work)
            for i in range(n):
                weight, at, best = row_weights[start + i], i * n_classes, 0
                top = scores[at]
                for c in range(1, n_classes):
                    best = c if scores[at + c] > top else best
                    top = max(top, scores[at + c])
                c = labels[start + i]
                # Through the best class, whose probability cannot have underflowed.
                loss = (top - scores[at + c]) - log_positive(proba[at + best])
                sums[LOSS] += weight * min(loss, max_loss)
                sums[HITS] += weight * (best == c)
                if loss >= max_loss:
                    continue
                by_class[c] -= weight
                for c in range(n_classes):
                    by_class[c] += weight * proba[at + c]
                for t in range(n_terms):
                    term = bounded + t * size + at
                    expected = weighted_sum(proba + at, term, n_classes)
                    slopes[t] += weight * (expected - term[labels[start + i]])
                    for c in range(n_classes):
                        scores[at + c] = (term[c] - expected) * (term[c] - expected)
                    slopes[n_terms + t] += weight * weighted_sum(proba + at, scores + at, n_classes)
            start += n
    return sums.base
