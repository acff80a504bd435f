cdef enum:
    CACHE_LINE = 64

# What a buffer is for. Code that holds one while it calls other code needs a role of its own.
cdef enum Role:
    CELLS, BITS, GAPS, SLOTS, ENTRIES, ENTRY_HASH
    LISTED, SORTED, CLASS_ENDS, STORED, PENDING
    SCORES, UNWEIGHTED, PACKED, SUBSET_SUMS, TURNED, LIST_ROWS, LIST_FACTORS, FOLDED
    EARLIER_SCORES, KEPT_VALUES, ALL_COLUMNS, ZERO_ROWS, AT_NODE
    N_ROLES


cdef class Workspace:
    cdef void* buffers[<int>N_ROLES]
    cdef size_t sizes[<int>N_ROLES]
    cdef void* reserve(self, Role role, size_t size) except NULL nogil
