"""The log loss of calibrated scores, and its derivatives, in one pass."""

from libc.stdint cimport int32_t

from .blocks cimport SCORES, Workspace
from .elementary cimport log_positive
from .logsumexp cimport normalise
from .vector cimport intp, sole_reals, weighted_sum

import numpy as np

cdef enum:
    LOSS, HITS, SLOPE_GRADIENT, SLOPE_CURVATURE, N_SUMS

# Stands for -inf, so that a probability of 0 times its score is 0.
cdef double IMPOSSIBLE = -1e140


cdef inline void calibrate(
    const double* scores, double slope, const double* intercept, intp n, sole_reals bounded,
    sole_reals calibrated,
) noexcept nogil:
    cdef intp k
    for k in range(n):
        bounded[k] = scores[k] if scores[k] > IMPOSSIBLE else IMPOSSIBLE
        calibrated[k] = bounded[k] * slope + intercept[k]


def loss_sums(
    const double[:, ::1] scores not None, const int32_t[::1] labels not None,
    const double[::1] weights not None, double slope, const double[::1] intercept not None,
    double max_loss,
):
    """Weighted sums over rows, for the probabilities `softmax(slope * scores + intercept)`.

    Returns the log loss, the rows that are right, and the loss's first and second derivative by
    the slope, followed by its gradient by the intercepts. A row's loss is at most `max_loss`.
    """
    cdef intp i, c, n, at, best, done = 0, n_rows = scores.shape[0], n_classes = scores.shape[1]
    if not labels.shape[0] == weights.shape[0] == n_rows or not intercept.shape[0] == n_classes > 0:
        raise ValueError("The scores, labels, weights and intercepts differ in shape.")
    for i in range(n_rows):
        if not 0 <= labels[i] < n_classes:
            raise IndexError("A label lies outside the classes.")
    cdef double[::1] sums = np.zeros(N_SUMS + n_classes)
    cdef double* gradient = &sums[N_SUMS]
    cdef intp batch = max(1024 // n_classes // 8 * 8, 8), size = batch * n_classes
    cdef Workspace work = Workspace()
    cdef double* bounded = <double*>work.reserve(SCORES, 4 * size * sizeof(double))
    cdef double* calibrated = bounded + size
    cdef double* proba = bounded + 2 * size
    cdef double* intercepts = bounded + 3 * size
    cdef double weight, loss, expected, spread, top
    for at in range(size):
        intercepts[at] = intercept[at % n_classes]
    with nogil:
        while done < n_rows:
            n = min(batch, n_rows - done)
            calibrate(&scores[done, 0], slope, intercepts, n * n_classes, bounded, calibrated)
            normalise(calibrated, n_classes, n, n_classes, 0, False, proba, work)
            for i in range(n):
                weight, at, best = weights[done + i], i * n_classes, 0
                top = calibrated[at]
                for c in range(1, n_classes):
                    best = c if calibrated[at + c] > top else best
                    top = max(top, calibrated[at + c])
                c = labels[done + i]
                # Through the best class, whose probability cannot have underflowed.
                loss = (top - calibrated[at + c]) - log_positive(proba[at + best])
                sums[LOSS] += weight * min(loss, max_loss)
                sums[HITS] += weight * (best == c)
                if loss >= max_loss:
                    continue
                gradient[c] -= weight
                expected = weighted_sum(proba + at, bounded + at, n_classes)
                sums[SLOPE_GRADIENT] += weight * (expected - bounded[at + c])
                for c in range(n_classes):
                    gradient[c] += weight * proba[at + c]
                    calibrated[at + c] = (bounded[at + c] - expected) * (bounded[at + c] - expected)
                spread = weighted_sum(proba + at, calibrated + at, n_classes)
                sums[SLOPE_CURVATURE] += weight * spread
            done += n
    return sums.base
