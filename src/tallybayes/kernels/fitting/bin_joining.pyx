"""Join neighbouring bins of two classes until they are few, large and truly different."""

from libc.math cimport INFINITY, log
from libc.stdint cimport uint8_t
from libc.string cimport memmove

from ..common.checks cimport require
from ..common.vector cimport intp

import numpy as np


cdef struct Bin:
    intp first
    double others, events, fit
    # What the fit would lose if this bin were joined to the one before it.
    double cost


cdef inline double fit_of(double others, double events) noexcept nogil:
    """The log likelihood of a bin's labels at its own rate."""
    if others <= 0 or events <= 0:
        return 0
    cdef double log_rows = log(others + events)
    return others * (log(others) - log_rows) + events * (log(events) - log_rows)


cdef inline void set_cost(Bin* bins, intp k) noexcept nogil:
    cdef Bin before = bins[k - 1], own = bins[k]
    bins[k].cost = (
        before.fit + own.fit - fit_of(before.others + own.others, before.events + own.events)
    )


cdef intp next_join(
    const Bin* bins, intp n, double least_rows, intp max_bins, double min_gain
) noexcept nogil:
    """The bin to join to the one before it, or 0. Those that are too small go first."""
    cdef intp k, cheapest = 1, small = 0
    cdef double small_cost = INFINITY
    cdef bint is_small, was_small = bins[0].others + bins[0].events < least_rows
    for k in range(1, n):
        is_small = bins[k].others + bins[k].events < least_rows
        if (is_small or was_small) and bins[k].cost < small_cost:
            small, small_cost = k, bins[k].cost
        if bins[k].cost < bins[cheapest].cost:
            cheapest = k
        was_small = is_small
    if small:
        return small
    return cheapest if n > max_bins or bins[cheapest].cost <= min_gain else 0


cdef double join_strip(
    Bin* bins, intp n, double least_rows, intp max_bins, double min_gain, uint8_t* is_first
) noexcept nogil:
    cdef intp k
    cdef double fit = 0
    for k in range(n):
        bins[k].fit = fit_of(bins[k].others, bins[k].events)
        if k:
            set_cost(bins, k)
    while n > 1:
        k = next_join(bins, n, least_rows, max_bins, min_gain)
        if not k:
            break
        is_first[bins[k].first] = False
        bins[k - 1].others += bins[k].others
        bins[k - 1].events += bins[k].events
        bins[k - 1].fit += bins[k].fit - bins[k].cost
        n -= 1
        memmove(bins + k, bins + k + 1, (n - k) * sizeof(Bin))
        if k > 1:
            set_cost(bins, k - 1)
        if k < n:
            set_cost(bins, k)
    for k in range(n):
        fit += bins[k].fit
    return fit


def join_bins(
    const double[:, ::1] counts not None, const intp[::1] bounds not None,
    const double[::1] least_rows not None, intp max_bins, double min_gain,
    uint8_t[::1] is_first not None,
):
    """Clear `is_first` where a bin is joined to the one before it. Returns each strip's fit.

    counts: (cells, 2). Strip r has the cells bounds[r]:bounds[r + 1], and the first starts
    a bin. The cheapest join comes first, until the strip has at most `max_bins`, each of at least
    least_rows[r], and each edge gains more than `min_gain`. A strip of n bins takes n**2 steps.
    """
    cdef intp strip, cell, n, longest = 0, n_strips = least_rows.shape[0]
    require(counts.shape[1] == 2 and counts.shape[0] == is_first.shape[0])
    require(bounds.shape[0] == n_strips + 1 and max_bins > 0)
    for strip in range(n_strips):
        require(0 <= bounds[strip] < bounds[strip + 1] <= counts.shape[0])
        longest = max(longest, bounds[strip + 1] - bounds[strip])
    cdef double[::1] fits = np.empty(n_strips)
    cdef double[::1] memory = np.empty(longest * sizeof(Bin) // sizeof(double) + 1)
    cdef Bin* bins = <Bin*>&memory[0]
    with nogil:
        for strip in range(n_strips):
            n = 0
            for cell in range(bounds[strip], bounds[strip + 1]):
                if is_first[cell] or not n:
                    is_first[cell], bins[n], n = True, Bin(cell, 0, 0, 0, 0), n + 1
                bins[n - 1].others += counts[cell, 0]
                bins[n - 1].events += counts[cell, 1]
            fits[strip] = join_strip(bins, n, least_rows[strip], max_bins, min_gain, &is_first[0])
    return np.asarray(fits)
