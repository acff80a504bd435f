"""Number the distinct values of a NumPy array in one pass. NumPy's own way is to sort."""

cimport numpy as cnp
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from ..common.hashing cimport bucket_after, home_bucket, mix, n_buckets, rotate_left
from ..common.vector cimport intp, prefetch

import numpy as np

cnp.import_array()

ctypedef fused Real:
    float
    double

ctypedef fused Offset:
    int32_t
    int64_t

cdef enum:
    # A table of up to 2**CACHED_BITS buckets needs no fetching.
    CACHED_BITS = 14
    # How many rows ahead a larger one is fetched from memory.
    LOOKAHEAD = 16
    # A full table grows fourfold, so that entries are seldom moved.
    GROWTH_BITS = 2


cdef inline uint64_t word_at(const char* item, intp size) noexcept nogil:
    """The item's first eight bytes, or all of a shorter one."""
    cdef uint64_t eight = 0
    cdef uint32_t four
    cdef uint16_t two
    cdef intp k
    if size >= 8:
        memcpy(&eight, item, 8)
        return eight
    if size == 4:
        memcpy(&four, item, 4)
        return four
    if size == 2:
        memcpy(&two, item, 2)
        return two
    for k in range(size):
        eight = eight << 8 | <uint8_t>item[k]
    return eight


cdef inline uint64_t hash_of(const char* item, intp size) noexcept nogil:
    """One to one for items of up to eight bytes, so that equal hashes prove those equal."""
    cdef uint64_t mixed = mix(word_at(item, size))
    cdef intp k
    for k in range(1, (size + 7) // 8):
        # Turned first, so that its good high bits reach all others.
        mixed = mix(rotate_left(mixed, 35) ^ word_at(item + 8 * k, size - 8 * k))
    return mixed


cdef inline bint are_equal(const char* a, const char* b, intp size) noexcept nogil:
    cdef uint64_t difference = 0
    cdef intp k
    for k in range((size + 7) // 8):
        difference |= word_at(a + 8 * k, size - 8 * k) ^ word_at(b + 8 * k, size - 8 * k)
    return difference == 0


cdef struct Known:
    uint64_t hash
    intp first_row
    # The value's code plus one, so that zeroed memory is an empty table.
    intp number


cdef struct Numbering:
    const char* items
    intp step, n_rows, n_known
    Known* table
    int bits
    int32_t* codes


cdef inline intp number_items(Numbering* job, intp size, intp row) noexcept nogil:
    """Go on from `row` until the table is a quarter full. Returns the next row to do."""
    cdef Numbering at = job[0]
    cdef size_t place
    cdef const char* item
    cdef uint64_t hashed
    while row < at.n_rows:
        item = at.items + row * at.step
        if at.bits > CACHED_BITS and row + LOOKAHEAD < at.n_rows:
            prefetch(at.table + home_bucket(hash_of(item + LOOKAHEAD * at.step, size), at.bits))
        hashed = hash_of(item, size)
        place = home_bucket(hashed, at.bits)
        while at.table[place].number and not (at.table[place].hash == hashed and (
            size <= 8 or are_equal(item, at.items + at.table[place].first_row * at.step, size)
        )):
            place = bucket_after(place, at.bits)
        if not at.table[place].number:
            if <size_t>job.n_known >= n_buckets(at.bits) // 4:
                break
            job.n_known += 1
            at.table[place] = Known(hashed, row, job.n_known)
        at.codes[row] = <int32_t>(at.table[place].number - 1)
        row += 1
    return row


cdef void move_entries(const Known* old, intp n, Numbering* job) noexcept nogil:
    cdef size_t place
    cdef intp k
    for k in range(n):
        if old[k].number:
            place = home_bucket(old[k].hash, job.bits)
            while job.table[place].number:
                place = bucket_after(place, job.bits)
            job.table[place] = old[k]


def number_values(cnp.ndarray values not None):
    """Give equal items of a 1-D array equal codes. Returns the codes and each code's first row.

    Items are compared by their bytes, and so objects by identity.
    """
    if cnp.PyArray_NDIM(values) != 1:
        raise ValueError("Only a 1-D array can be numbered.")
    cdef intp k, row = 0, size = cnp.PyArray_ITEMSIZE(values)
    cdef cnp.ndarray codes = np.empty(len(values), dtype=np.int32), memory = None, earlier
    cdef Numbering job = Numbering(
        <const char*>cnp.PyArray_DATA(values), cnp.PyArray_STRIDE(values, 0), len(values), 0, NULL,
        6, <int32_t*>cnp.PyArray_DATA(codes),
    )
    while row < job.n_rows or not job.table:
        if job.bits > 30:
            raise ValueError("There are too many distinct values.")
        job.bits += GROWTH_BITS
        earlier, memory = memory, np.zeros(sizeof(Known) * n_buckets(job.bits), dtype=np.uint8)
        job.table = <Known*>cnp.PyArray_DATA(memory)
        if earlier is not None:
            move_entries(
                <const Known*>cnp.PyArray_DATA(earlier), n_buckets(job.bits - GROWTH_BITS), &job
            )
        with nogil:
            # The commonest sizes are spelt out, for the compiler to make loops of their own.
            if size == 8:
                row = number_items(&job, 8, row)
            elif size == 1:
                row = number_items(&job, 1, row)
            else:
                row = number_items(&job, size, row)
    cdef intp[::1] first_rows = np.empty(job.n_known, dtype=np.intp)
    for k in range(<intp>n_buckets(job.bits)):
        if job.table[k].number:
            first_rows[job.table[k].number - 1] = job.table[k].first_row
    return codes, first_rows.base


def number_objects(values):
    """Give equal objects equal codes. Returns the codes and the distinct objects."""
    cdef dict known = {}
    cdef int32_t[::1] codes = np.empty(len(values), dtype=np.int32)
    cdef intp row = 0
    for value in values[:codes.shape[0]]:
        codes[row] = known.setdefault(value, len(known))
        row += 1
    return codes.base, list(known)


def renumber(int32_t[::1] codes not None, const int32_t[::1] numbers not None):
    """Replace each code by its entry in `numbers`. NumPy's `take` would widen and copy them."""
    cdef intp row, n_done = 0
    with nogil:
        for row in range(codes.shape[0]):
            if not 0 <= codes[row] < numbers.shape[0]:
                break
            codes[row] = numbers[codes[row]]
            n_done += 1
    if n_done < codes.shape[0]:
        raise IndexError("A code lies outside its list of values.")


def mark_used(const int32_t[::1] codes not None, intp n_values):
    """Which of the values some code names. Other codes, such as -1, name none."""
    cdef uint8_t[::1] used = np.zeros(n_values + 1, np.uint8)
    cdef intp i
    with nogil:
        for i in range(codes.shape[0]):
            used[min(<size_t>codes[i], <size_t>n_values)] = 1
    return used.base[:n_values].view(bool)


def translate(
    const int32_t[::1] codes not None, const Real[::1] meanings not None, Real[:] out not None
):
    """out[i] = meanings[codes[i]], or the last meaning for a code outside them, such as -1"""
    cdef intp row
    cdef uint32_t last = <uint32_t>(meanings.shape[0] - 1)
    if not 0 < meanings.shape[0] < 2 ** 31 or codes.shape[0] != out.shape[0]:
        raise ValueError("There must be meanings, and a place for each code.")
    with nogil:
        for row in range(codes.shape[0]):
            out[row] = meanings[min(<uint32_t>codes[row], last)]


cdef enum:
    # The table stays in cache.
    STRING_BITS = 11
    # That keeps it at most a quarter full.
    MAX_STRINGS = 512
    # Strings that collide more often are left to the caller, so that none can make this slow.
    MAX_PROBES = 24
    # Up to this length, a string's three words are all of it.
    SHORT_STRING = 24

cdef struct String:
    # The first sixteen bytes and the last eight, with zeros where there are none.
    uint64_t words[3]
    int32_t length
    # The code plus one, so that zeroed memory is an empty table.
    int32_t number


cdef inline uint64_t first_bytes(const uint8_t* start, int64_t n) noexcept nogil:
    """Eight bytes must be readable. It has no branch, as lengths cannot be predicted."""
    cdef uint64_t word
    cdef int half = <int>(4 * min(max(n, 0), 8))
    memcpy(&word, start, 8)
    # Shifted in two halves, as a shift by all 64 bits is undefined.
    cdef uint64_t beyond = ~<uint64_t>0 << half << half
    return word & ~beyond


cdef inline String summarise(const uint8_t* text, int64_t length) noexcept nogil:
    """Sixteen bytes must be readable."""
    cdef String string
    string.words[0] = first_bytes(text, length)
    string.words[1] = first_bytes(text + 8, length - 8)
    string.words[2] = first_bytes(text + max(length - 8, 0), length)
    string.length, string.number = <int32_t>length, 0
    return string


cdef inline uint64_t hash_of_string(const String* string) noexcept nogil:
    """The factors differ, so that equal words don't cancel."""
    return mix((string.words[0] + 3 * string.words[1] + 5 * string.words[2]) ^ string.length)


cdef inline bint look_alike(const String* a, const String* b) noexcept nogil:
    """Whether their words and lengths are equal, with one branch for all."""
    return not (
        (a.words[0] ^ b.words[0]) | (a.words[1] ^ b.words[1]) | (a.words[2] ^ b.words[2])
        | <uint64_t>(a.length ^ b.length)
    )


def number_strings(const Offset[::1] offsets not None, const uint8_t[::1] data not None):
    """Like `number_values`, for the strings data[offsets[i]:offsets[i + 1]] of an Arrow array.

    It is for columns of few distinct strings, and returns None for any other.
    """
    cdef intp row = 0, n_known = 0, n_probes, n_rows = max(offsets.shape[0] - 1, 0)
    cdef int32_t[::1] codes = np.empty(n_rows, dtype=np.int32)
    cdef intp[::1] first_rows = np.empty(MAX_STRINGS, dtype=np.intp)
    cdef uint64_t[::1] memory = np.zeros(sizeof(String) // 8 * n_buckets(STRING_BITS), np.uint64)
    cdef String* table = <String*>&memory[0]
    cdef String* known
    cdef const uint8_t* start = &data[0] if data.shape[0] else <const uint8_t*>table
    cdef const uint8_t* text
    cdef uint8_t last_bytes[16]
    cdef String string
    cdef int64_t first, length, size = data.shape[0]
    cdef size_t place
    memset(last_bytes, 0, 16)
    with nogil:
        while row < n_rows:
            first = offsets[row]
            if not 0 <= first <= offsets[row + 1] <= size or offsets[row + 1] - first > INT32_MAX:
                break
            text, length = start + first, offsets[row + 1] - first
            if first + 16 > size:
                memcpy(last_bytes, text, length)
                text = last_bytes
            string = summarise(text, length)
            place = home_bucket(hash_of_string(&string), STRING_BITS)
            known, n_probes = table + place, 0
            while known.number and n_probes < MAX_PROBES:
                if look_alike(known, &string) and (
                    length <= SHORT_STRING
                    or memcmp(text, start + offsets[first_rows[known.number - 1]], length) == 0
                ):
                    break
                place = bucket_after(place, STRING_BITS)
                known, n_probes = table + place, n_probes + 1
            if n_probes == MAX_PROBES or (not known.number and n_known == MAX_STRINGS):
                break
            if not known.number:
                first_rows[n_known] = row
                n_known += 1
                known[0] = string
                known.number = <int32_t>n_known
            codes[row] = known.number - 1
            row += 1
    return (codes.base, first_rows.base[:n_known]) if row == n_rows else None
