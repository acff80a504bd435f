# A hash table that numbers 64-bit keys in the order they come. The numbers never depend on the
# hash, which is keyed by a secret, so no input can be made to collide on purpose.

from cpython.mem cimport PyMem_RawFree, PyMem_RawRealloc
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from ..common.hashing cimport bucket_after, home_bucket, mix, n_buckets
from ..common.vector cimport intp, prefetch

cdef extern from * nogil:
    """
    #ifdef __linux__
    #include <sys/mman.h>
    #endif
    /* Large tables are read at random, which is twice as fast in huge pages. NumPy asks too. */
    static inline void prefer_huge_pages(void *start, size_t size) {
    #ifdef MADV_HUGEPAGE
        size_t offset = (size_t)start % 4096;
        if (size >= (size_t)1 << 22) madvise((char *)start - offset, size + offset, MADV_HUGEPAGE);
    #endif
    }
    """
    void prefer_huge_pages(void* start, size_t size)

cdef enum:
    # Numbers are kept in 32 bits, and there are twice as many buckets.
    MAX_ENTRIES = 0x3FFFFFFF
    # How many items ahead a loop fetches from memory.
    LOOKAHEAD = 16
    # A table of up to 2**CACHED_BITS buckets needs no fetching.
    CACHED_BITS = 14

cdef struct KeyTable:
    uint64_t* keys
    # A key's number plus one, or 0 for an empty bucket. At most half of the 2**bits are in use.
    uint32_t* buckets
    intp n, key_room, bucket_room
    int bits
    uint64_t mask, multiplier


cdef inline int reserve(void* array, intp* room, intp n, size_t item_size) except -1 nogil:
    """Make room for n items. `array` is the address of the pointer, which a failure leaves be."""
    if n <= room[0]:
        return 0
    cdef void* moved = NULL
    n = max(n, room[0] + room[0] // 2, 32)
    if <size_t>n <= <size_t>PY_SSIZE_T_MAX // item_size:
        moved = PyMem_RawRealloc((<void**>array)[0], n * item_size)
    if not moved:
        with gil:
            raise MemoryError("There is no memory left for the terms of these texts.")
    prefer_huge_pages(moved, n * item_size)
    (<void**>array)[0], room[0] = moved, n
    return 0


cdef inline uint64_t scramble(const KeyTable* table, uint64_t key) noexcept nogil:
    """One to one. The high bits are the good ones."""
    key = (key ^ table.mask) * table.multiplier
    return mix(key ^ key >> 32)


cdef inline size_t first_bucket(const KeyTable* table, uint64_t key) noexcept nogil:
    return home_bucket(scramble(table, key), table.bits)


cdef inline size_t next_bucket(const KeyTable* table, size_t bucket) noexcept nogil:
    return bucket_after(bucket, table.bits)


cdef inline void fetch(const KeyTable* table, const uint64_t* keys, intp n) noexcept nogil:
    """Bring what a batch of keys will need into the cache, so that the misses overlap."""
    cdef uint32_t entry
    cdef intp k
    if table.bits > CACHED_BITS:
        for k in range(n):
            prefetch(table.buckets + first_bucket(table, keys[k]))
        for k in range(n):
            entry = table.buckets[first_bucket(table, keys[k])]
            prefetch(table.keys + entry - (entry > 0))


cdef inline int spread(KeyTable* table, intp min_buckets) except -1 nogil:
    """Lay the keys out anew, in at least so many buckets."""
    cdef int bits = 4
    cdef intp k
    cdef size_t bucket
    while <intp>n_buckets(bits) < min_buckets:
        bits += 1
    reserve(&table.buckets, &table.bucket_room, <intp>n_buckets(bits), sizeof(uint32_t))
    table.bits = bits
    memset(table.buckets, 0, sizeof(uint32_t) * n_buckets(bits))
    for k in range(table.n):
        if k + LOOKAHEAD < table.n:
            prefetch(table.buckets + first_bucket(table, table.keys[k + LOOKAHEAD]))
        bucket = first_bucket(table, table.keys[k])
        while table.buckets[bucket]:
            bucket = next_bucket(table, bucket)
        table.buckets[bucket] = <uint32_t>(k + 1)
    return 0


cdef inline int expect(KeyTable* table, intp n_more) except -1 nogil:
    """After this, adding so many keys cannot fail."""
    cdef intp n = table.n + n_more
    if n >= MAX_ENTRIES:
        with gil:
            raise MemoryError("There are too many distinct terms.")
    reserve(&table.keys, &table.key_room, n + 1, sizeof(uint64_t))
    if 2 * n > <intp>n_buckets(table.bits):
        spread(table, max(2 * n, 4 * <intp>n_buckets(table.bits)))
    return 0


cdef inline int add_keys(
    KeyTable* table, const uint64_t* keys, intp n, int32_t* numbers
) except -1 nogil:
    """Write each key's number, giving the next free one to a key that is new."""
    expect(table, n)
    cdef KeyTable at = table[0]
    cdef intp k, number
    cdef size_t bucket
    fetch(&at, keys, n)
    for k in range(n):
        # The key is put in the free place first, so that no branch asks whether it is new.
        at.keys[at.n] = keys[k]
        bucket = first_bucket(&at, keys[k])
        while True:
            # The 0 of an empty bucket wraps around, and so leads to the free place.
            number = min(<uint32_t>(at.buckets[bucket] - 1), <uint32_t>at.n)
            if at.keys[number] == keys[k]:
                break
            bucket = next_bucket(&at, bucket)
        at.buckets[bucket], numbers[k] = <uint32_t>(number + 1), <int32_t>number
        at.n += number == at.n
    table.n = at.n
    return 0


cdef inline void find_keys(
    const KeyTable* table, const uint64_t* keys, intp n, int32_t* numbers
) noexcept nogil:
    """Write each key's number, or -1."""
    cdef KeyTable at = table[0]
    cdef intp k
    cdef size_t bucket
    fetch(&at, keys, n)
    for k in range(n):
        bucket = first_bucket(&at, keys[k])
        while at.buckets[bucket] and at.keys[at.buckets[bucket] - 1] != keys[k]:
            bucket = next_bucket(&at, bucket)
        numbers[k] = <int32_t>at.buckets[bucket] - 1


cdef inline void release(KeyTable* table) noexcept nogil:
    PyMem_RawFree(table.keys)
    PyMem_RawFree(table.buckets)
