"""The log loss of weighted terms, and its derivatives, in one pass."""

from cython cimport floating
from libc.stdint cimport int32_t
from libc.string cimport memset

from .blocks cimport PACKED, SCORES, Workspace
from .checks cimport require
from .elementary cimport log_positive
from .log_sums cimport normalise
from .vector cimport intp, weighted_sum

import numpy as np

cdef enum:
    LOSS, HITS, N_SUMS

cdef enum:
    # Partial sums that run side by side.
    STRANDS = 16


cdef inline floating bounded(floating term) noexcept nogil:
    """Doubles can be -inf, and a probability of 0 times that must be 0."""
    if floating is double:
        return term if term > -1e140 else -1e140
    else:
        return term


cdef inline void add_terms(
    const floating* terms, intp step, const double* weights, intp n_terms, intp n, floating* sums
) noexcept nogil:
    cdef intp k, t = 0
    cdef floating a, b, c, d
    memset(sums, 0, n * sizeof(floating))
    while t + 4 <= n_terms:
        a, b = <floating>weights[t], <floating>weights[t + 1]
        c, d = <floating>weights[t + 2], <floating>weights[t + 3]
        for k in range(n):
            sums[k] += (a * bounded(terms[k]) + b * bounded(terms[step + k])) + (
                c * bounded(terms[2 * step + k]) + d * bounded(terms[3 * step + k])
            )
        t, terms = t + 4, terms + 4 * step
    while t < n_terms:
        a = <floating>weights[t]
        for k in range(n):
            sums[k] += a * bounded(terms[k])
        t, terms = t + 1, terms + step


cdef inline void add_products(
    const floating* term, const floating* errors, intp n, floating* strands
) noexcept nogil:
    cdef floating sums[STRANDS]
    cdef intp i, k
    for k in range(STRANDS):
        sums[k] = strands[k]
    for i in range(n // STRANDS):
        for k in range(STRANDS):
            sums[k] += bounded(term[i * STRANDS + k]) * errors[i * STRANDS + k]
    for k in range(STRANDS):
        strands[k] = sums[k]
    for k in range(n // STRANDS * STRANDS, n):
        strands[0] += bounded(term[k]) * errors[k]


cdef inline double variance(
    const floating* term, intp width, const double* proba, intp n_classes, double* values
) noexcept nogil:
    cdef intp c
    values[n_classes - 1] = 0
    for c in range(width):
        values[c] = bounded(term[c])
    cdef double mean = weighted_sum(proba, values, n_classes)
    for c in range(n_classes):
        values[c] = (values[c] - mean) * (values[c] - mean)
    return weighted_sum(proba, values, n_classes)


def loss_sums(
    const floating[:, :, :, ::1] terms not None, const int32_t[::1] labels not None,
    const double[::1] row_weights not None, const double[::1] weights not None,
    const double[::1] intercept not None, double max_loss, bint with_curvature, intp start,
    intp stop,
):
    """Sums over rows, for the probabilities softmax(the sum of weights[t] * term t + intercept).

    terms: (blocks, terms, rows in a block, classes), or one class less if the last one's are 0.
    labels, row_weights: (rows,). Returns the log loss and the rows that are right; then the loss's
    first derivative by each weight, its second if wanted, and its first by each intercept. A row's
    loss is at most `max_loss`.
    """
    cdef intp i, c, t, n, at, best, label, n_terms = terms.shape[1], n_classes = intercept.shape[0]
    cdef intp block_rows = terms.shape[2], width = terms.shape[3], step = block_rows * width
    require(0 <= start <= stop <= labels.shape[0] == row_weights.shape[0])
    require(labels.shape[0] == terms.shape[0] * block_rows and weights.shape[0] == n_terms > 0)
    require(0 < width <= n_classes <= width + 1)
    for i in range(start, stop):
        require(0 <= labels[i] < n_classes)
    cdef double[::1] sums = np.zeros(N_SUMS + 2 * n_terms + n_classes)
    cdef double* slopes = &sums[N_SUMS]
    cdef double* by_class = slopes + 2 * n_terms
    cdef intp batch = max(1024 // n_classes // 16 * 16, 16), size = batch * n_classes
    cdef Workspace work = Workspace()
    cdef double* scores = <double*>work.reserve(SCORES, (2 * size + 2 * batch) * sizeof(double))
    cdef double* proba = scores + size
    cdef double* likeliest = proba + size
    cdef double* losses = likeliest + batch
    cdef floating* errors = <floating*>work.reserve(
        PACKED, (size + n_terms * STRANDS) * sizeof(floating)
    )
    cdef floating* strands = errors + size
    cdef const floating* first
    cdef double weight, top, loss = 0, hits = 0
    with nogil:
        memset(strands, 0, n_terms * STRANDS * sizeof(floating))
        while start < stop:
            n = min(batch, stop - start, block_rows - start % block_rows)
            first = &terms[start // block_rows, 0, start % block_rows, 0]
            add_terms(first, step, &weights[0], n_terms, n * width, errors)
            for i in range(n):
                scores[i * n_classes + n_classes - 1] = intercept[n_classes - 1]
                for c in range(width):
                    scores[i * n_classes + c] = intercept[c] + errors[i * width + c]
            normalise(scores, n_classes, n, n_classes, 0, False, proba, work)
            for i in range(n):
                at, best, label = i * n_classes, 0, labels[start + i]
                top = scores[at]
                for c in range(1, n_classes):
                    best = c if scores[at + c] > top else best
                    top = max(top, scores[at + c])
                hits += row_weights[start + i] * (best == label)
                # Through the best class, whose probability cannot have underflowed.
                losses[i], likeliest[i] = top - scores[at + label], proba[at + best]
            for i in range(n):
                losses[i] -= log_positive(likeliest[i])
            for i in range(n):
                at, weight = i * n_classes, row_weights[start + i]
                loss += weight * min(losses[i], max_loss)
                weight = weight if losses[i] < max_loss else 0
                for t in range(n_terms if with_curvature else 0):
                    slopes[n_terms + t] += weight * variance(
                        first + t * step + i * width, width, proba + at, n_classes, scores
                    )
                for c in range(n_classes):
                    scores[c] = weight * (proba[at + c] - (c == labels[start + i]))
                    by_class[c] += scores[c]
                for c in range(width):
                    # Tiny errors would be subnormal as floats, which is slow.
                    errors[i * width + c] = <floating>(
                        scores[c] if floating is double or scores[c] * scores[c] > 1e-50 else 0
                    )
            for t in range(n_terms):
                add_products(first + t * step, errors, n * width, strands + t * STRANDS)
            start += n
        for t in range(n_terms * STRANDS):
            slopes[t // STRANDS] += strands[t]
    sums[LOSS], sums[HITS] = loss, hits
    return sums.base
