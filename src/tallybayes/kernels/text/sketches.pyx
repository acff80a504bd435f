"""Short sketches of texts, by which near copies are found without cutting any text into tokens.

Every run of a few bytes, a shingle, is hashed into one of some bins, and each bin keeps its least
hash. Two texts agree in about the share of their bins that they have of their shingles in common.
These hashes have no secret, so that the same texts give the same weights in every process.
"""

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ..common.checks cimport is_index, require
from ..common.hashing cimport home_bucket, mix, n_buckets
from ..common.vector cimport intp
from .texts cimport Texts
from .tokeniser cimport Tokeniser

import sys

import numpy as np

cdef enum:
    # A short word with its spaces, or two Chinese characters.
    SHINGLE_BYTES = 6
    BIN_BITS = 5
    BINS = 1 << BIN_BITS
    # Each band of bins gives one key.
    BINS_PER_BAND = 4
    N_BANDS = BINS // BINS_PER_BAND
    # Counters for each row in a bin's table, so that few hashes share one.
    SPARSENESS = 4

cdef extern from *:
    # The hash of a bin that no shingle fell into.
    const uint32_t EMPTY "0xFFFFFFFFU"

N_BINS = BINS
cdef bint is_little_endian = sys.byteorder == "little"


cdef inline uint64_t stirred(uint64_t key) noexcept nogil:
    """One to one. The high bits are the good ones."""
    key = mix(key)
    return mix(key ^ key >> 32)


cdef inline uint64_t shingle_at(const uint8_t* start) noexcept nogil:
    cdef uint64_t piece
    cdef int spare_bits = 64 - 8 * SHINGLE_BYTES
    memcpy(&piece, start, 8)
    return piece << spare_bits >> spare_bits if is_little_endian else piece >> spare_bits


cdef inline void write_sketch(const uint8_t* line, intp size, uint32_t* bins) noexcept nogil:
    cdef uint64_t hashed
    cdef intp k, place
    memset(bins, 0xFF, BINS * sizeof(uint32_t))
    for k in range(max(size - SHINGLE_BYTES + 1, 1)):
        hashed = stirred(shingle_at(line + k))
        place = home_bucket(hashed, BIN_BITS)
        bins[place] = min(bins[place], <uint32_t>(hashed >> (32 - BIN_BITS)))


cdef inline uint64_t fingerprint_of(const uint8_t* line, intp size) noexcept nogil:
    cdef uint64_t piece, fingerprint = 0
    cdef intp k
    for k in range((size + 7) // 8):
        memcpy(&piece, line + 8 * k, 8)
        fingerprint = stirred(fingerprint ^ piece)
        fingerprint ^= fingerprint >> 32
    return fingerprint


def sketch(Texts texts not None, intp start, intp stop):
    """For a range of rows: their uint32 (rows, bins) sketches, their fingerprints, and how many
    shingles that don't overlap each full bin stands for.

    Texts that differ only in case, normal form or the length of their spaces get the same.
    """
    require(0 <= start <= stop <= texts.n_rows)
    cdef uint32_t[:, ::1] sketches = np.empty((stop - start, BINS), np.uint32)
    cdef uint64_t[::1] fingerprints = np.empty(stop - start, np.uint64)
    cdef double[::1] stands_for = np.empty(stop - start)
    cdef Tokeniser tokeniser = Tokeniser([False] * 3)
    cdef intp i, place, n_full
    with nogil:
        for i in range(stop - start):
            tokeniser.tidy(texts.rows[start + i].start, texts.rows[start + i].size)
            write_sketch(tokeniser.line, tokeniser.size, &sketches[i, 0])
            fingerprints[i], n_full = fingerprint_of(tokeniser.line, tokeniser.size), 0
            for place in range(BINS):
                n_full += sketches[i, place] != EMPTY
            stands_for[i] = max(tokeniser.size / <double>SHINGLE_BYTES, 1) / max(n_full, 1)
    return sketches.base, fingerprints.base, stands_for.base


def frequencies(const uint32_t[:, ::1] sketches not None):
    """int32 (rows, bins): about how many rows have each hash, and 0 for an empty bin."""
    cdef intp n_rows = sketches.shape[0], row, band, place, first
    require(sketches.shape[1] == BINS and n_rows < 1 << 28)
    cdef int bits = int(SPARSENESS * n_rows + 1).bit_length()
    cdef int32_t[:, ::1] found = np.empty((n_rows, BINS), np.int32)
    # One band at a time, so that the counters stay in the cache.
    cdef int32_t[:, ::1] counters = np.empty((BINS_PER_BAND, n_buckets(bits)), np.int32)
    cdef uint32_t hashed
    with nogil:
        for band in range(N_BANDS):
            first = band * BINS_PER_BAND
            memset(&counters[0, 0], 0, BINS_PER_BAND * n_buckets(bits) * sizeof(int32_t))
            for row in range(n_rows):
                for place in range(BINS_PER_BAND):
                    hashed = sketches[row, first + place]
                    counters[place, home_bucket(mix(hashed), bits)] += hashed != EMPTY
            for row in range(n_rows):
                for place in range(BINS_PER_BAND):
                    hashed = sketches[row, first + place]
                    found[row, first + place] = (
                        0 if hashed == EMPTY else counters[place, home_bucket(mix(hashed), bits)]
                    )
    return found.base


def rarest_keys(const uint32_t[:, ::1] sketches not None, const int32_t[:, ::1] times not None):
    """uint32 (bands, rows): from each band, the rarest hash that another row has too.

    So texts of one template are told apart by what fills it. `times` are the `frequencies`.
    """
    cdef intp n_rows = sketches.shape[0], row, band, place
    require(sketches.shape[1] == times.shape[1] == BINS and times.shape[0] == n_rows)
    cdef uint32_t[:, ::1] keys = np.empty((N_BANDS, n_rows), np.uint32)
    cdef uint64_t best, rank
    with nogil:
        for row in range(n_rows):
            for band in range(N_BANDS):
                # Without such a hash, the row's number is a key that others are unlikely to have.
                best = <uint64_t>EMPTY << 32 | <uint32_t>(EMPTY - row)
                for place in range(band * BINS_PER_BAND, (band + 1) * BINS_PER_BAND):
                    rank = <uint64_t>times[row, place] << 32 | sketches[row, place]
                    best = min(best, rank if times[row, place] > 1 else best)
                keys[band, row] = <uint32_t>home_bucket(mix(<uint32_t>best), 32)
    return keys.base


def shared_sums(
    const uint32_t[:, ::1] sketches not None, const float[:, ::1] values not None,
    const intp[::1] first not None, const intp[::1] second not None,
):
    """For each pair of rows, the sum of the first one's values over the bins where they agree."""
    cdef intp n_rows = sketches.shape[0], pair, place
    require(sketches.shape[1] == values.shape[1] == BINS and values.shape[0] == n_rows)
    require(first.shape[0] == second.shape[0])
    for pair in range(first.shape[0]):
        require(is_index(first[pair], n_rows) and is_index(second[pair], n_rows))
    cdef double[::1] sums = np.empty(first.shape[0])
    cdef float shared[BINS]
    cdef float value
    cdef const uint32_t* ours
    cdef const uint32_t* theirs
    with nogil:
        for pair in range(first.shape[0]):
            ours, theirs = &sketches[first[pair], 0], &sketches[second[pair], 0]
            for place in range(BINS):
                value = values[first[pair], place]
                shared[place] = value if ours[place] == theirs[place] else 0
            # Halves are added in vectors, which a compiler may not do for one running sum.
            for place in range(BINS // 2):
                shared[place] += shared[place + BINS // 2]
            value = 0
            for place in range(BINS // 4):
                value += shared[place] + shared[place + BINS // 4]
            sums[pair] = value
    return sums.base
