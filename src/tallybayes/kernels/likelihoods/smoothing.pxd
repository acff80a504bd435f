# Spread each bin a's counts over the bins b, in proportion to share[b] exp(-distance**2 / 2).
# The distance is in rank, from 0 to 1, over 0.2 bandwidth (weight / classes)**-0.4.

from libc.math cimport pow

from ..common.elementary cimport exp_nonpositive
from ..common.vector cimport intp, weighted_sum

cdef enum:
    FEWEST_BINS = 32
    MOST_BINS = 128
    # A heavy value has a bin of its own, and so can split the light ones around it.
    MAX_BINS = 2 * MOST_BINS + 2


cdef inline void fill_spread(
    const double* pooled, intp n, double total, double n_seen_classes, double bandwidth,
    double* shares, double* spread,
) noexcept nogil:
    """spread[a * n + b] = how much of bin a goes to bin b. `shares` gets pooled / total."""
    cdef double ranks[MAX_BINS]
    cdef double distance, below = 0
    cdef double scale = min(pow(total / n_seen_classes, 0.4) / (0.2 * bandwidth), 1e100)
    cdef double* row
    cdef intp a, b
    for b in range(n):
        shares[b] = max(pooled[b] / total, 1e-300)
        ranks[b] = (below + shares[b] / 2) * scale
        below += shares[b]
    for a in range(n):
        row = spread + a * n
        for b in range(n):
            distance = ranks[a] - ranks[b]
            # Further out, products would be subnormal, which is slow, and worth nothing.
            row[b] = exp_nonpositive(-0.5 * min(distance * distance, 400)) * shares[b]
        scale = 1 / weighted_sum(row, NULL, n)
        for b in range(n):
            row[b] *= scale


cdef inline void spread_counts(
    const double* spread, intp n, double* counts, intp step
) noexcept nogil:
    """In place, for one class, whose bins lie `step` apart."""
    cdef double smoothed[MAX_BINS]
    cdef double count
    cdef intp a, b
    for b in range(n):
        smoothed[b] = 0
    for a in range(n):
        count = counts[a * step]
        if count > 0:
            for b in range(n):
                smoothed[b] += count * spread[a * n + b]
    for b in range(n):
        counts[b * step] = smoothed[b]
