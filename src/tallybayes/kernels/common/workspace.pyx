"""Scratch memory for kernels, which cannot make arrays without the GIL."""

from libc.stdlib cimport free, malloc


cdef class Workspace:
    """One call's scratch memory: aligned buffers that grow on demand and are freed together."""

    cdef void* reserve(self, Role role, size_t size) except NULL nogil:
        if size >= self.sizes[<int>role]:
            free(self.buffers[<int>role])
            size = max(size + 1, 2 * self.sizes[<int>role])
            self.sizes[<int>role] = 0
            self.buffers[<int>role] = malloc(size + CACHE_LINE)
            if not self.buffers[<int>role]:
                run_out_of_memory()
            self.sizes[<int>role] = size
        cdef char* start = <char*>self.buffers[<int>role]
        return start + (CACHE_LINE - <size_t>start % CACHE_LINE)

    def __dealloc__(self):
        cdef int role
        for role in range(<int>N_ROLES):
            if self.buffers[role]:
                free(self.buffers[role])


cdef int run_out_of_memory() except -1 with gil:
    raise MemoryError
