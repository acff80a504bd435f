"""Bins of about equal frequency from a sketch, and their smoothing.

A sketch is keys: (columns, room), sums: (columns, room, classes), sizes and shifts: (columns,).
Each function takes a range of columns, so that threads can share the work.
"""

from libc.math cimport INFINITY, fabs, floor, log2, sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.stdlib cimport qsort

from ..common.checks cimport is_shaped, require
from ..common.vector cimport intp, weighted_sum
from ..counting.sketch_keys cimport key_of, number_of
from .smoothing cimport FEWEST_BINS, MAX_BINS, MOST_BINS, fill_spread, spread_counts

import numpy as np

EDGES_ROOM = MAX_BINS

# Sums that should be equal round differently with the order of the rows.
cdef double SLACK = 1e-9

cdef struct Cell:
    uint64_t key
    double weight


cdef int by_key(const void* a, const void* b) noexcept nogil:
    cdef uint64_t first = (<const Cell*>a).key, second = (<const Cell*>b).key
    return (first > second) - (first < second)


cdef int check_sketch(
    const uint64_t[:, ::1] keys, const double[:, :, ::1] sums, const int32_t[::1] sizes,
    const int32_t[::1] shifts, intp start, intp stop,
) except -1:
    cdef intp j
    require(0 <= start <= stop <= keys.shape[0] == sums.shape[0] == len(sizes) == len(shifts))
    require(keys.shape[1] == sums.shape[1] and sums.shape[2] > 0)
    for j in range(start, stop):
        require(0 <= sizes[j] <= keys.shape[1] and 0 <= shifts[j] < 64)
    return 0


cdef inline double edge_between(uint64_t lower, uint64_t upper, int shift) noexcept nogil:
    """Half way from the greatest number of one key to the least of the next, and below that."""
    cdef uint64_t last_of_lower = ((lower + 1) << shift) - 1, first_of_upper = upper << shift
    cdef double below = number_of(last_of_lower), above = number_of(first_of_upper)
    cdef double middle = below / 2 + above / 2
    if below == above:
        return -5e-324  # no number has the key of -0.0, but a range of keys can end with it
    return middle if below <= middle < above else below


cdef inline double weight_of(const Cell* cells, intp n) noexcept nogil:
    cdef double total = 0
    cdef intp k
    for k in range(n):
        total += cells[k].weight
    return total


cdef inline double with_tails(double place, double n_bins, double least) noexcept nogil:
    """Both end bins are halved outwards again and again, down to `least` of a bin."""
    if least < 1 and place < 1:
        return 1 + log2(max(place, least))
    if least < 1 and place > n_bins - 1:
        return n_bins - 1 - log2(max(n_bins - place, least))
    return place


cdef intp find_cuts(
    const Cell* cells, intp n, double n_bins, double stagger, double tail_weight, intp* cuts
) noexcept nogil:
    """List the cells that start a bin, but for the first. `stagger` moves them, in bins."""
    cdef double light = 0, before = 0, bin_number, last_bin = 0
    cdef intp k, n_heavy = 0, n_cuts = 0
    cdef bint is_heavy, was_heavy = False
    cdef double heavy = weight_of(cells, n) / n_bins * (1 - SLACK) if n > n_bins else 0
    for k in range(n):
        n_heavy += cells[k].weight >= heavy
        light += cells[k].weight if cells[k].weight < heavy else 0.0
    n_bins = max(n_bins - n_heavy, 1)
    for k in range(n):
        is_heavy, bin_number = cells[k].weight >= heavy, 0
        if not is_heavy:
            bin_number = (before + cells[k].weight / 2) / light * n_bins
            bin_number = with_tails(bin_number, n_bins, 2 * tail_weight / light * n_bins)
            before, bin_number = before + cells[k].weight, floor(bin_number * (1 - SLACK) + stagger)
        if k and (is_heavy or was_heavy or bin_number > last_bin) and n_cuts < MAX_BINS - 1:
            cuts[n_cuts], n_cuts = k, n_cuts + 1
        was_heavy, last_bin = is_heavy, bin_number
    return n_cuts


cdef inline double median_of(const Cell* cells, intp n, int shift) noexcept nogil:
    cdef double left = weight_of(cells, n) / 2
    cdef intp k = 0
    while k < n - 1 and left > cells[k].weight:
        left, k = left - cells[k].weight, k + 1
    return number_of(cells[k].key << shift)


cdef inline bint is_gap(const Cell* pair, int shift, double median) noexcept nogil:
    """Whether one of two neighbours is over twice as far out as the other."""
    cdef double first = fabs(number_of(pair[0].key << shift) - median)
    cdef double second = fabs(number_of(pair[1].key << shift) - median)
    return max(first, second) > 2 * min(first, second)


cdef intp cut_column(
    const Cell* cells, intp n, int shift, double most_bins, double tail_weight, double* edges
) noexcept nogil:
    cdef intp cuts[MAX_BINS]
    cdef double total = weight_of(cells, n), below = 0, beyond
    cdef double n_bins = min(max(floor(sqrt(total) + SLACK), FEWEST_BINS), most_bins, MOST_BINS)
    cdef double median = median_of(cells, n, shift) if n else 0
    cdef intp k, n_cuts = find_cuts(cells, n, n_bins, 0, tail_weight, cuts), cut = 0, n_edges = 0
    cdef bint is_cut
    for k in range(1, n):
        is_cut, below = cut < n_cuts and cuts[cut] == k, below + cells[k - 1].weight
        cut, beyond = cut + is_cut, min(below, total - below)
        # A cluster far out is not mixed with the ordinary tail.
        if tail_weight / 2 <= beyond <= 2 * total / n_bins:
            is_cut = is_cut or is_gap(cells + k - 1, shift, median)
        if is_cut and n_edges < MAX_BINS - 1:
            edges[n_edges] = edge_between(cells[k - 1].key, cells[k].key, shift)
            n_edges += 1
    edges[n_edges] = INFINITY
    return n_edges + (n > 0)


def fill_edges(
    const uint64_t[:, ::1] keys not None, const double[:, :, ::1] sums not None,
    const int32_t[::1] sizes not None, const int32_t[::1] shifts not None,
    double most_bins, double tail_weight, double[:, ::1] edges not None,
    intp[::1] widths not None, intp start, intp stop,
):
    """edges[j, :widths[j]] = the upper edge of each bin, the last being infinity

    There are about clip(sqrt(weight), 32, 128) bins, or `most_bins`. Classes are ignored.
    The tails get finer ones on top, down to about `tail_weight`.
    """
    check_sketch(keys, sums, sizes, shifts, start, stop)
    require(edges.shape[0] == widths.shape[0] == keys.shape[0])
    require(edges.shape[1] >= min(keys.shape[1] + 1, <intp>MAX_BINS))
    cdef double[::1] memory = np.empty(2 * keys.shape[1] + 2)
    cdef Cell* cells = <Cell*>&memory[0]
    cdef intp j, k
    with nogil:
        for j in range(start, stop):
            for k in range(sizes[j]):
                cells[k] = Cell(keys[j, k], weighted_sum(&sums[j, k, 0], NULL, sums.shape[2]))
            qsort(cells, sizes[j], sizeof(Cell), by_key)
            widths[j] = cut_column(
                cells, sizes[j], shifts[j], most_bins, tail_weight, &edges[j, 0]
            )


cdef intp check_bins(const intp[::1] offsets, const intp[::1] widths, intp n_slots) except -1:
    cdef intp j
    require(offsets.shape[0] == widths.shape[0] + 1)
    for j in range(widths.shape[0]):
        require(0 <= widths[j] <= MAX_BINS and 0 <= offsets[j] < n_slots - widths[j])
    return widths.shape[0]


def group_bins(
    const double[::1] weights not None, const intp[::1] offsets not None,
    const intp[::1] widths not None, double n_groups, double stagger, intp[::1] groups not None,
):
    """groups[offsets[j] + bin] = the bin's number among about n_groups runs of equal weight"""
    require(weights.shape[0] == groups.shape[0] and n_groups >= 1)
    cdef Cell cells[MAX_BINS]
    cdef intp cuts[MAX_BINS]
    cdef intp j, k, n_cuts, group
    for j in range(check_bins(offsets, widths, weights.shape[0])):
        for k in range(widths[j]):
            cells[k].weight = weights[offsets[j] + k]
        n_cuts, group = find_cuts(cells, widths[j], n_groups, stagger, INFINITY, cuts), 0
        for k in range(widths[j]):
            group += group < n_cuts and cuts[group] == k
            groups[offsets[j] + k] = group


def add_to_bins(
    const uint64_t[:, ::1] keys not None, const double[:, :, ::1] sums not None,
    const int32_t[::1] sizes not None, const int32_t[::1] shifts not None,
    const double[::1] edges not None, const intp[::1] offsets not None,
    const intp[::1] widths not None, double[:, ::1] counts not None, intp start, intp stop,
):
    """counts[c, offsets[j] + the bin of key k] += sums[j, k, c]

    edges: (slots,), each slot's upper one. counts: (classes, slots).
    """
    check_sketch(keys, sums, sizes, shifts, start, stop)
    require(check_bins(offsets, widths, edges.shape[0]) == keys.shape[0])
    require(is_shaped(counts, sums.shape[2], edges.shape[0]))
    cdef intp j, k, c, slot, n, half
    cdef uint64_t key
    with nogil:
        for j in range(start, stop):
            if not widths[j]:
                continue
            for k in range(sizes[j]):
                slot, n, key = offsets[j], widths[j], keys[j, k] << shifts[j]
                while n > 1:
                    half = n // 2
                    slot, n = slot + half * (key_of(edges[slot + half - 1]) < key), n - half
                for c in range(sums.shape[2]):
                    counts[c, slot] += sums[j, k, c]


def smooth_bins(
    const double[::1] pooled not None, const intp[::1] offsets not None,
    const intp[::1] widths not None, double n_seen_classes, double[:, ::1] counts not None,
    double[::1] shares not None, double[::1] kept not None, intp start, intp stop,
):
    """counts: (classes, slots). pooled: (slots,), the weight of all classes.

    `shares` gets each bin's share of that, and `kept` how much of its counts stays in it.
    """
    cdef intp n_slots = pooled.shape[0], n_classes = counts.shape[0]
    require(0 <= start <= stop <= check_bins(offsets, widths, n_slots) and n_classes > 0)
    require(counts.shape[1] == shares.shape[0] == kept.shape[0] == n_slots)
    cdef double[::1] spread = np.empty(MAX_BINS * MAX_BINS)
    cdef double total
    cdef intp j, b, c, n, first
    with nogil:
        for j in range(start, stop):
            first, n = offsets[j], widths[j]
            total = weighted_sum(&pooled[first], NULL, n)
            if total > 0:
                fill_spread(&pooled[first], n, total, n_seen_classes, 1, &shares[first], &spread[0])
                for b in range(n):
                    kept[first + b] = spread[b * n + b]
                for c in range(n_classes):
                    spread_counts(&spread[0], n, &counts[c, first], 1)
