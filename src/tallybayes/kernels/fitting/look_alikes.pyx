"""Find the rows that agree with given ones in some key, in one pass over each band of keys."""

from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from ..common.checks cimport require
from ..common.vector cimport intp

import numpy as np

cdef enum:
    # A key that many rows have says little, so only its first rows are kept.
    ROWS_PER_KEY = 20
    # The table has this many places for each key that is asked for, so most misses end at once.
    SPARSENESS = 8


cdef struct Entry:
    uint32_t key
    int32_t n_rows
    int32_t rows[ROWS_PER_KEY]


cdef inline int32_t* place_of(
    uint32_t key, int32_t* places, uint32_t mask, const Entry* entries
) noexcept nogil:
    """Where the key's entry is noted, or else the free place for it, which holds -1."""
    cdef uint32_t place = key & mask
    while places[place] >= 0 and entries[places[place]].key != key:
        place = (place + 1) & mask
    return places + place


cdef inline void note(int32_t row, int32_t* found, int32_t* n_found, intp most) noexcept nogil:
    cdef intp k
    for k in range(n_found[0]):
        if found[k] == row:
            return
    if n_found[0] < most:
        found[n_found[0]] = row
        n_found[0] += 1


def find_candidates(
    const uint32_t[:, ::1] keys not None, const intp[::1] asked not None, intp most
):
    """Pairs of a place in `asked` and another row that has its key in some band, in that order.

    keys: (bands, rows), well spread in their low bits. Each gets at most `most` rows, first from
    the bands in which its key is rare.
    """
    cdef intp n_bands = keys.shape[0], n_rows = keys.shape[1], n_asked = asked.shape[0]
    cdef intp band, i, k, n_entries
    require(n_rows < 1 << 31 and n_asked < 1 << 26 and most > 0)
    for i in range(n_asked):
        require(0 <= asked[i] < n_rows)
    cdef uint32_t mask = (1 << int(SPARSENESS * n_asked).bit_length()) - 1
    cdef int32_t[::1] places = np.empty(mask + 1, np.int32)
    cdef int32_t[:, ::1] memory = np.empty((n_asked + 1, sizeof(Entry) // 4), np.int32)
    cdef Entry* entries = <Entry*>&memory[0, 0]
    # By whether the key was common.
    cdef int32_t[:, :, ::1] found = np.empty((n_asked, 2, most), np.int32)
    cdef int32_t[:, ::1] n_found = np.zeros((n_asked, 2), np.int32)
    cdef int32_t* place
    cdef Entry* entry
    cdef intp is_common
    with nogil:
        for band in range(n_bands):
            memset(&places[0], -1, (<size_t>mask + 1) * sizeof(int32_t))
            n_entries = 0
            for i in range(n_asked):
                place = place_of(keys[band, asked[i]], &places[0], mask, entries)
                if place[0] < 0:
                    entries[n_entries].key, entries[n_entries].n_rows = keys[band, asked[i]], 0
                    place[0] = <int32_t>n_entries
                    n_entries += 1
            for i in range(n_rows):
                place = place_of(keys[band, i], &places[0], mask, entries)
                if place[0] >= 0 and entries[place[0]].n_rows < ROWS_PER_KEY:
                    entry = entries + place[0]
                    entry.rows[entry.n_rows] = <int32_t>i
                    entry.n_rows += 1
            for i in range(n_asked):
                entry = entries + place_of(keys[band, asked[i]], &places[0], mask, entries)[0]
                is_common = entry.n_rows == ROWS_PER_KEY
                for k in range(entry.n_rows):
                    if entry.rows[k] != asked[i]:
                        note(entry.rows[k], &found[i, is_common, 0], &n_found[i, is_common], most)
        for i in range(n_asked):
            for k in range(n_found[i, 1]):
                note(found[i, 1, k], &found[i, 0, 0], &n_found[i, 0], most)
    is_found = np.arange(most) < n_found.base[:, :1]
    return is_found.nonzero()[0], found.base[:, 0][is_found].astype(np.intp)
