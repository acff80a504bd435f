"""The log loss of weighted terms, and its derivatives, in one pass."""

from cython cimport floating
from libc.stdint cimport int32_t
from libc.string cimport memset

from ..common.checks cimport require
from ..common.elementary cimport log_positive
from ..common.vector cimport intp, sole_reals, weighted_sum
from ..common.workspace cimport PACKED, SCORES, Workspace
from ..scoring.log_sums cimport MAX_SUMS, Folded, fold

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


cdef inline void turn(
    const floating* cells, intp n, intp width, intp n_classes, const double* added, sole_reals out
) noexcept nogil:
    """From (n, width) to (classes, n), with rows in the lanes. A class past the width has 0."""
    cdef intp i, c
    cdef double constant
    for c in range(n_classes):
        constant = added[c] if added else 0.0
        for i in range(n):
            out[c * n + i] = constant + (bounded(cells[i * width + c]) if c < width else 0)


cdef struct Chunk:
    # Rows that are worked on side by side.
    intp n, n_classes
    const int32_t* labels
    # Those of rows whose loss is at the cap are 0.
    double weights[MAX_SUMS]


cdef void add_losses(
    Chunk* rows, const double* row_weights, double max_loss, sole_reals scores, double* sums
) noexcept nogil:
    """Turns scores: (classes, n) into probabilities."""
    cdef double own[MAX_SUMS]
    cdef double labels[MAX_SUMS]
    cdef double values[MAX_SUMS]
    cdef double score, loss, place
    cdef Folded folded
    cdef intp i, c, n = rows.n
    for i in range(n):
        own[i], labels[i], values[i] = scores[rows.labels[i] * n + i], rows.labels[i], 1
    for c in range(rows.n_classes):
        place = c
        for i in range(n):
            score = scores[c * n + i]
            values[i] = 0.0 if score > own[i] else values[i]
            values[i] = 0.0 if (score == own[i]) & (place < labels[i]) else values[i]
    sums[HITS] += weighted_sum(values, row_weights, n)
    fold(scores, NULL, rows.n_classes, n, 0, &folded)
    for i in range(n):
        # Through the best class, whose probability cannot have underflowed.
        loss = (folded.peak[i] - own[i]) + log_positive(folded.ties[i] + folded.rest[i])
        values[i], own[i] = min(loss, max_loss), 1 / (folded.ties[i] + folded.rest[i])
    for i in range(n):
        rows.weights[i] = row_weights[i] * (1.0 if values[i] < max_loss else 0.0)
    sums[LOSS] += weighted_sum(values, row_weights, n)
    for c in range(rows.n_classes):
        for i in range(n):
            scores[c * n + i] *= own[i]


cdef double variance(const Chunk* rows, const double* proba, const double* term) noexcept nogil:
    """The weighted sum over rows of a term's variance under their probabilities."""
    cdef double means[MAX_SUMS]
    cdef double squares[MAX_SUMS]
    cdef double distance
    cdef intp i, c, n = rows.n
    for i in range(n):
        means[i] = squares[i] = 0
    for c in range(rows.n_classes):
        for i in range(n):
            means[i] += proba[c * n + i] * term[c * n + i]
    for c in range(rows.n_classes):
        for i in range(n):
            distance = term[c * n + i] - means[i]
            squares[i] += proba[c * n + i] * (distance * distance)
    return weighted_sum(squares, rows.weights, n)


cdef void write_errors(
    const Chunk* rows, sole_reals proba, double* by_class, intp width, floating* errors
) noexcept nogil:
    """errors: (n, width) = weight * (probability - whether it is the row's class)"""
    cdef intp i, c, n = rows.n
    cdef double error
    for i in range(n):
        proba[rows.labels[i] * n + i] -= 1
    for c in range(rows.n_classes):
        by_class[c] += weighted_sum(proba + c * n, rows.weights, n)
        if c == width:
            break
        for i in range(n):
            error = rows.weights[i] * proba[c * n + i]
            # Tiny errors would be subnormal as floats, which is slow.
            errors[i * width + c] = <floating>(
                error if floating is double or error * error > 1e-50 else 0
            )


def loss_sums(
    const floating[:, :, ::1] terms not None, const int32_t[::1] labels not None,
    const double[::1] row_weights not None, const double[::1] weights not None,
    const double[::1] intercept not None, double max_loss, bint with_curvature, intp start,
    intp stop,
):
    """Sums over rows, for the probabilities softmax(the sum of weights[t] * term t + intercept).

    terms: (terms, rows, classes), or one class less if the last one's are 0.
    labels, row_weights: (rows,). Returns the log loss and the rows that are right; then the loss's
    first derivative by each weight, its second if wanted, and its first by each intercept. A row's
    loss is at most `max_loss`.
    """
    cdef intp i, t, n, done, n_terms = terms.shape[0], n_classes = intercept.shape[0]
    cdef intp width = terms.shape[2], step = terms.shape[1] * width
    require(0 <= start <= stop <= labels.shape[0] == row_weights.shape[0])
    require(labels.shape[0] == terms.shape[1] and weights.shape[0] == n_terms > 0)
    require(0 < width <= n_classes <= width + 1)
    for i in range(start, stop):
        require(0 <= labels[i] < n_classes)
    cdef double[::1] sums = np.zeros(N_SUMS + 2 * n_terms + n_classes)
    cdef double* slopes = &sums[N_SUMS]
    cdef double* by_class = slopes + 2 * n_terms
    cdef intp batch = max(1024 // n_classes // 16 * 16, 16), size = batch * n_classes
    cdef Workspace work = Workspace()
    cdef intp height = min(batch, MAX_SUMS // 16 * 16)
    cdef double* proba = <double*>work.reserve(SCORES, 2 * height * n_classes * sizeof(double))
    cdef double* term = proba + height * n_classes
    cdef floating* errors = <floating*>work.reserve(
        PACKED, (size + n_terms * STRANDS) * sizeof(floating)
    )
    cdef floating* strands = errors + size
    cdef const floating* first
    cdef Chunk rows
    rows.n_classes = n_classes
    with nogil:
        memset(strands, 0, n_terms * STRANDS * sizeof(floating))
        while start < stop:
            n = min(batch, stop - start)
            first = &terms[0, start, 0]
            add_terms(first, step, &weights[0], n_terms, n * width, errors)
            done = 0
            while done < n:
                rows.n, rows.labels = min(height, n - done), &labels[start + done]
                turn(errors + done * width, rows.n, width, n_classes, &intercept[0], proba)
                add_losses(&rows, &row_weights[start + done], max_loss, proba, &sums[0])
                if with_curvature:
                    for t in range(n_terms):
                        turn(first + t * step + done * width, rows.n, width, n_classes, NULL, term)
                        slopes[n_terms + t] += variance(&rows, proba, term)
                write_errors(&rows, proba, by_class, width, errors + done * width)
                done += rows.n
            for t in range(n_terms):
                add_products(first + t * step, errors, n * width, strands + t * STRANDS)
            start += n
        for t in range(n_terms * STRANDS):
            slopes[t // STRANDS] += strands[t]
    return sums.base
