# Helpers for the arrays that Python hands in. Shapes are checked once, so the loops need no checks.

from libc.string cimport memset


cdef inline int require(bint shapes_agree) except -1:
    if not shapes_agree:
        raise ValueError("The arrays given to a kernel differ in shape.")
    return 0


cdef inline bint is_index(Py_ssize_t k, Py_ssize_t n) noexcept nogil:
    """0 <= k < n in one comparison: without its sign, a negative k is huge."""
    return <size_t>k < <size_t>n


cdef inline bint is_shaped(const double[:, ::1] array, Py_ssize_t n, Py_ssize_t width) noexcept:
    return array.shape[0] == n and array.shape[1] == width


cdef inline bint has_room(const double[:, ::1] table, Py_ssize_t n, Py_ssize_t width) noexcept:
    return table.shape[0] >= n and table.shape[1] >= width


cdef inline void clear_rows(double[:, ::1] table, Py_ssize_t first, Py_ssize_t n) noexcept nogil:
    """Zero the padding of rows that are about to be filled, which also brings them into cache."""
    memset(&table[first, 0], 0, n * table.shape[1] * sizeof(double))
