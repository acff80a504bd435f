# Products of small matrices. Each entry is summed in one order wherever it lies, so a row's scores
# don't depend on the rows beside it. BLAS promises no such thing, and is slow to call.

from ..common.vector cimport LANES, intp, vec, vec_fma, vec_load, vec_splat, vec_store

cdef enum:
    # A patch of a product fills the registers. Arrays are padded to whole patches.
    PATCH_HEIGHT = 4

cdef extern from *:
    enum: PATCH_WIDTH "(2 * LANES)"

cdef struct Matrix:
    double* cells
    # To the next row, and to the next column.
    intp pitch, step


cdef inline Matrix matrix(const double* cells, intp pitch) noexcept nogil:
    return Matrix(<double*>cells, pitch, 1)


cdef inline Matrix transposed(Matrix a) noexcept nogil:
    return Matrix(a.cells, a.step, a.pitch)


cdef inline double* row_of(Matrix a, intp row) noexcept nogil:
    return a.cells + row * a.pitch


cdef inline void multiply_patch(
    Matrix a, Matrix b, intp depth, intp top, intp left, Matrix out
) noexcept nogil:
    """A patch of a[:, :depth] @ b[:depth]. Only `a` may be transposed."""
    cdef vec sums[2 * PATCH_HEIGHT]
    cdef vec first, second, factor
    cdef intp i, k
    for i in range(2 * PATCH_HEIGHT):
        sums[i] = vec_splat(0)
    for k in range(depth):
        first, second = vec_load(row_of(b, k) + left), vec_load(row_of(b, k) + left + LANES)
        for i in range(PATCH_HEIGHT):
            factor = vec_splat(row_of(a, top + i)[k * a.step])
            sums[2 * i] = vec_fma(factor, first, sums[2 * i])
            sums[2 * i + 1] = vec_fma(factor, second, sums[2 * i + 1])
    for i in range(PATCH_HEIGHT):
        vec_store(row_of(out, top + i) + left, sums[2 * i])
        vec_store(row_of(out, top + i) + left + LANES, sums[2 * i + 1])


cdef inline intp n_patches(intp length, intp size) noexcept nogil:
    return (length + size - 1) // size


cdef inline void multiply(
    Matrix a, Matrix b, intp height, intp depth, intp width, Matrix out
) noexcept nogil:
    cdef intp i, j
    for j in range(n_patches(width, PATCH_WIDTH)):
        for i in range(n_patches(height, PATCH_HEIGHT)):
            multiply_patch(a, b, depth, i * PATCH_HEIGHT, j * PATCH_WIDTH, out)


cdef inline void multiply_by_upper(
    Matrix a, Matrix upper, intp height, intp size, Matrix out
) noexcept nogil:
    """a @ upper, which is a triangle."""
    cdef intp i, j, depth
    for j in range(n_patches(size, PATCH_WIDTH)):
        depth = min((j + 1) * PATCH_WIDTH, size)
        for i in range(n_patches(height, PATCH_HEIGHT)):
            multiply_patch(a, upper, depth, i * PATCH_HEIGHT, j * PATCH_WIDTH, out)


cdef inline void multiply_lower(
    Matrix lower, Matrix b, intp size, intp width, Matrix out
) noexcept nogil:
    """lower @ b, where the first is a triangle."""
    cdef intp i, j, depth
    for i in range(n_patches(size, PATCH_HEIGHT)):
        depth = min((i + 1) * PATCH_HEIGHT, size)
        for j in range(n_patches(width, PATCH_WIDTH)):
            multiply_patch(lower, b, depth, i * PATCH_HEIGHT, j * PATCH_WIDTH, out)


cdef inline void upper_products(
    Matrix a, Matrix b, intp depth, intp size, Matrix out
) noexcept nogil:
    """The patches of a.T @ b that reach the diagonal or lie above it."""
    cdef intp i, j
    for i in range(n_patches(size, PATCH_HEIGHT)):
        for j in range(i * PATCH_HEIGHT // PATCH_WIDTH, n_patches(size, PATCH_WIDTH)):
            multiply_patch(transposed(a), b, depth, i * PATCH_HEIGHT, j * PATCH_WIDTH, out)
