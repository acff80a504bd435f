"""Rows as points along a few directions, their sums of products, and their distances from classes.

A gap is a cell that is missing or out of bounds. It blurs the directions that lean on its column,
and each direction counts by its clarity, which is 1 less its blur.
"""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from ..common.checks cimport is_index, is_shaped, require
from ..common.elementary cimport log_positive
from ..common.vector cimport (
    LANES,
    intp,
    round_up,
    sole_reals,
    vec,
    vec_fma,
    vec_load,
    vec_splat,
    vec_store,
)
from ..common.workspace cimport PACKED, TURNED, Workspace
from ..reading.blocks cimport Block, Reader
from ..reading.decoding cimport Decoder
from .products cimport (
    PATCH_HEIGHT,
    PATCH_WIDTH,
    Matrix,
    matrix,
    multiply,
    multiply_by_upper,
    multiply_lower,
    row_of,
    transposed,
    upper_products,
)

import numpy as np

cpdef enum:
    # No point lies further out, in standard deviations, so no one row decides a class's shape.
    REACH = 32

cdef enum:
    # The rows of a block: whole patches either way, and few enough to stay in first-level cache.
    BLOCK_ROWS = 32
    NO_ROW = -1

cdef extern from *:
    # Adding this and taking it off rounds to a multiple of 2**-12. Sums of products of such numbers
    # are exact, so the order of the rows changes nothing, and a row that leaves leaves no trace.
    const double ROUNDER "(1.5 * 1099511627776.0)"
    # Only rounding can bring a pivot under this.
    const double LEAST_PIVOT "1e-12"

cdef struct Projected:
    # For a block of rows. The blurs are set only if some row has a gap.
    Matrix points, blurs
    uint8_t has_gap[BLOCK_ROWS]
    bint has_any_gap


cdef object padded(values):
    """A copy with zeros after the last axis, up to whole patches."""
    *others, width = np.shape(values)
    result = np.zeros((*others, round_up(width, PATCH_WIDTH)))
    result[..., :width] = values
    return result


cdef inline double rounded(double x) noexcept nogil:
    return (x + ROUNDER) - ROUNDER


cdef inline double log_student(double distance, double size, double freedom) noexcept nogil:
    """What a squared distance in `size` directions adds to the log density of Student's t."""
    return -0.5 * (freedom + size) * log_positive(1 + distance / freedom)


@cython.final
cdef class Projector:
    """points = clip((x - centres) @ axes, -REACH, REACH), with 0 for x - centres in a gap
    blurs = minimum(is_gap @ gap_blurs, 1)
    """

    cdef readonly intp n_columns, size
    cdef Decoder decoder
    cdef const double[::1] lows, highs, centres
    cdef const double[:, ::1] axes, gap_blurs

    def __init__(self, Decoder decoder not None, lows, highs, centres, axes, gap_blurs):
        self.n_columns, self.size = axes.shape
        require(self.n_columns > 0 and self.size > 0 and gap_blurs.shape == axes.shape)
        require(len(lows) == len(highs) == len(centres) == self.n_columns)
        self.decoder, self.lows, self.highs, self.centres = decoder, lows, highs, centres
        self.axes, self.gap_blurs = padded(axes), padded(gap_blurs)

    cdef inline bint centre_row(self, const double* x, sole_reals out) noexcept nogil:
        """Returns whether it has a gap."""
        cdef const double* lows = &self.lows[0]
        cdef const double* highs = &self.highs[0]
        cdef const double* centres = &self.centres[0]
        cdef intp j, is_inside, n_inside = 0
        cdef double centred
        for j in range(self.n_columns):
            is_inside, centred = (x[j] >= lows[j]) & (x[j] <= highs[j]), x[j] - centres[j]
            out[j] = centred if is_inside else 0.0
            n_inside += is_inside
        return n_inside < self.n_columns

    cdef void blur_row(self, const double* x, sole_reals out) noexcept nogil:
        cdef intp j, k
        cdef const double* added
        for j in range(self.n_columns):
            if not self.lows[j] <= x[j] <= self.highs[j]:
                added = &self.gap_blurs[j, 0]
                for k in range(self.axes.shape[1]):
                    out[k] = min(out[k] + added[k], 1.0)

    cdef int project_block(
        self, Reader X, intp start, intp n, Projected* out, Workspace work
    ) except -1 nogil:
        cdef intp i, width = self.n_columns, pitch = self.axes.shape[1]
        cdef intp height = round_up(n, PATCH_HEIGHT)
        cdef intp rows[BLOCK_ROWS]
        cdef Block block
        for i in range(n):
            rows[i] = start + i
        block.rows, block.n, block.n_ahead, block.first, block.width = rows, n, 0, 0, width
        self.decoder.reals(X, &block, work)
        cdef double* room = <double*>work.reserve(
            PACKED, height * (2 * pitch + width) * sizeof(double)
        )
        cdef Matrix centred = matrix(room + 2 * height * pitch, width)
        out.points, out.blurs = matrix(room, pitch), matrix(room + height * pitch, pitch)
        out.has_any_gap = False
        for i in range(n):
            out.has_gap[i] = self.centre_row(<const double*>block.cells[i], row_of(centred, i))
            out.has_any_gap |= out.has_gap[i]
        memset(row_of(centred, n), 0, (height - n) * width * sizeof(double))
        multiply(centred, matrix(&self.axes[0, 0], pitch), n, width, self.size, out.points)
        for i in range(n * pitch):
            room[i] = min(max(room[i], -<double>REACH), <double>REACH)
        if out.has_any_gap:
            memset(out.blurs.cells, 0, n * pitch * sizeof(double))
            for i in range(n):
                if out.has_gap[i]:
                    self.blur_row(<const double*>block.cells[i], row_of(out.blurs, i))
        return 0

    def project(
        self, Reader X not None, double[:, ::1] points not None, double[:, ::1] blurs,
        uint8_t[::1] has_gap not None,
    ):
        """Fill the arrays. `blurs` may be None, and is left as it is for rows without gaps."""
        cdef intp b, i, n, start, n_rows = X.n_rows
        cdef size_t n_bytes = self.size * sizeof(double)
        cdef bint wants_blurs = blurs is not None
        require(X.n_columns == self.n_columns and len(has_gap) == n_rows)
        require(is_shaped(points, n_rows, self.size))
        require(not wants_blurs or is_shaped(blurs, n_rows, self.size))
        cdef Workspace work = Workspace()
        cdef Projected block
        with nogil:
            for b in range(round_up(n_rows, BLOCK_ROWS) // BLOCK_ROWS):
                start = b * BLOCK_ROWS
                n = min(<intp>BLOCK_ROWS, n_rows - start)
                self.project_block(X, start, n, &block, work)
                for i in range(n):
                    has_gap[start + i] = block.has_gap[i]
                    memcpy(&points[start + i, 0], row_of(block.points, i), n_bytes)
                    if wants_blurs and block.has_gap[i]:
                        memcpy(&blurs[start + i, 0], row_of(block.blurs, i), n_bytes)


def read_columns(Decoder decoder not None, Reader X not None, const intp[::1] rows not None):
    """These rows as a float64 array of (columns, rows)."""
    cdef intp b, i, j, n_rows = len(rows)
    for i in range(n_rows):
        require(is_index(rows[i], X.n_rows))
    cdef double[:, ::1] out = np.empty((X.n_columns, n_rows))
    cdef Workspace work = Workspace()
    cdef Block block
    block.n_ahead, block.first, block.width = 0, 0, X.n_columns
    with nogil:
        for b in range(round_up(n_rows, BLOCK_ROWS) // BLOCK_ROWS):
            block.rows = &rows[b * BLOCK_ROWS]
            block.n = min(<intp>BLOCK_ROWS, n_rows - b * BLOCK_ROWS)
            decoder.reals(X, &block, work)
            for j in range(block.width):
                for i in range(block.n):
                    out[j, b * BLOCK_ROWS + i] = (<const double*>block.cells[i])[j]
    return out.base


cdef void add_upper(Matrix products, double* sums, intp size) noexcept nogil:
    cdef intp i, j
    for i in range(size):
        for j in range(i, size):
            sums[i * size + j] += row_of(products, i)[j]


def add_products(
    const double[:, ::1] points not None, const int32_t[::1] codes not None,
    const double[::1] weights not None, double[:, :, ::1] sums not None,
):
    """sums[code] += weight * triu(outer(v, v)), where v is 1 and then the rounded point"""
    cdef intp n_rows = points.shape[0], size = points.shape[1] + 1, n_classes = sums.shape[0]
    require(len(codes) == len(weights) == n_rows and sums.shape[1] == sums.shape[2] == size > 1)
    cdef intp c, n, row, pitch = round_up(size, PATCH_WIDTH), depth = 2 * BLOCK_ROWS
    # Each class's rows, as a chain.
    cdef intp[::1] firsts = np.full(n_classes, NO_ROW, np.intp), nexts = np.empty(n_rows, np.intp)
    cdef double[:, ::1] room = np.zeros((2 * depth + pitch, pitch))
    cdef Matrix products = matrix(&room[2 * depth, 0], pitch)
    cdef Matrix plain = matrix(&room[0, 0], pitch), weighted = matrix(&room[depth, 0], pitch)
    with nogil:
        for row in range(n_rows - 1, -1, -1):
            c = codes[row]
            if not is_index(c, n_classes):
                raise IndexError("A label lies outside the model's classes.")
            if weights[row] > 0:
                nexts[row], firsts[c] = firsts[c], row
        for c in range(n_classes):
            row = firsts[c]
            while row != NO_ROW:
                n = 0
                while row != NO_ROW and n < depth:
                    row_of(plain, n)[0], row_of(weighted, n)[0] = 1, weights[row]
                    copy_rounded(
                        &points[row, 0], size - 1, weights[row], row_of(plain, n) + 1,
                        row_of(weighted, n) + 1,
                    )
                    n, row = n + 1, nexts[row]
                upper_products(weighted, plain, n, size, products)
                add_upper(products, &sums[c, 0, 0], size)


cdef inline void copy_rounded(
    const double* point, intp size, double weight, sole_reals plain, sole_reals weighted
) noexcept nogil:
    cdef intp k
    for k in range(size):
        plain[k] = rounded(point[k])
        weighted[k] = weight * plain[k]


cdef struct Columns:
    # A block of rows, turned so that each direction is a row and each vector holds several points.
    Matrix points, clarities, residuals, whitened
    intp width
    # By point, the sum of its clarities.
    double sizes[BLOCK_ROWS]


@cython.final
cdef class Ellipsoids:
    """Each class's two log densities. With r = point - means[c] and clarities q:

    shared = log_student(q @ r**2, sum(q), shared_freedom)
    own = log_student(q @ ((q * r) @ root)**2, sum(q), own_freedom) + q @ log(diag(root))

    `roots[c]` is an upper triangle whose product with its transpose is the inverse of the class's
    scatter, and root = roots[c] * sqrt(scatter_rows[c]). The means are of `mean_rows` rows.
    """

    cdef readonly intp n_classes, size
    cdef intp pitch
    cdef const double[::1] mean_rows, scatter_rows
    cdef const double[:, ::1] means, log_diagonals
    cdef const double[:, :, ::1] roots
    cdef double shared_freedom, own_freedom

    def __init__(self, means, roots, mean_rows, scatter_rows, shared_freedom, own_freedom):
        self.n_classes, self.size = means.shape
        require(means.size > 0 and roots.shape == (self.n_classes, self.size, self.size))
        require(len(mean_rows) == len(scatter_rows) == self.n_classes)
        self.means, self.roots = padded(means), padded(roots)
        self.mean_rows, self.scatter_rows, self.pitch = mean_rows, scatter_rows, self.means.shape[1]
        diagonals = roots.diagonal(axis1=1, axis2=2) * np.sqrt(scatter_rows)[:, None]
        self.log_diagonals = padded(np.log(diagonals))
        self.shared_freedom, self.own_freedom = shared_freedom, own_freedom

    cdef void turn(self, const Projected* block, intp n, Columns* out) noexcept nogil:
        cdef intp i, k
        cdef double* points
        cdef double* clarities
        for i in range(out.width):
            out.sizes[i] = 0
        for k in range(self.size):
            points, clarities = row_of(out.points, k), row_of(out.clarities, k)
            for i in range(n):
                points[i] = row_of(block.points, i)[k]
            for i in range(n, out.width):
                points[i] = 0
            for i in range(out.width):
                clarities[i] = 1
            if block.has_any_gap:
                for i in range(n):
                    clarities[i] -= row_of(block.blurs, i)[k]
            for i in range(out.width):
                out.sizes[i] += clarities[i]

    cdef void score_class(
        self, intp c, const Columns* block, double shared_weight, double own_weight, sole_reals out
    ) noexcept nogil:
        cdef double distances[BLOCK_ROWS]
        cdef double heights[BLOCK_ROWS]
        cdef intp i, k, width = block.width
        cdef double mean, residual, log_diagonal
        cdef const double* values
        cdef const double* clarities
        cdef sole_reals residuals
        for i in range(width):
            distances[i] = 0
        for k in range(self.size):
            values, clarities = row_of(block.points, k), row_of(block.clarities, k)
            mean, residuals = self.means[c, k], row_of(block.residuals, k)
            for i in range(width):
                residual = values[i] - mean
                residuals[i] = clarities[i] * residual
                distances[i] += residuals[i] * residual
        for i in range(width):
            out[i] = shared_weight * log_student(distances[i], block.sizes[i], self.shared_freedom)
            distances[i] = heights[i] = 0
        if own_weight == 0:
            return
        cdef Matrix root = transposed(matrix(&self.roots[c, 0, 0], self.pitch))
        multiply_lower(root, block.residuals, self.size, width, block.whitened)
        for k in range(self.size):
            values, clarities = row_of(block.whitened, k), row_of(block.clarities, k)
            log_diagonal = self.log_diagonals[c, k]
            for i in range(width):
                distances[i] += clarities[i] * values[i] * values[i]
                heights[i] += clarities[i] * log_diagonal
        cdef double n_rows = self.scatter_rows[c]
        for i in range(width):
            heights[i] += log_student(n_rows * distances[i], block.sizes[i], self.own_freedom)
            out[i] += own_weight * heights[i]

    def score(
        self, Projector projector not None, Reader X not None, double shared_weight,
        double own_weight, const double[::1] baseline not None,
    ):
        """(rows, classes): the baseline and both log densities, each times its weight."""
        require(X.n_columns == projector.n_columns and projector.size == self.size)
        require(baseline.shape[0] == self.n_classes)
        result = np.empty((X.n_rows, self.n_classes))
        cdef double[:, ::1] out = result
        cdef intp b, c, i, n, start, cells = self.pitch * BLOCK_ROWS
        cdef Workspace work = Workspace()
        cdef double* room = <double*>work.reserve(TURNED, 4 * cells * sizeof(double))
        cdef double scores[BLOCK_ROWS]
        cdef Projected block
        cdef Columns turned
        turned.points = matrix(room, BLOCK_ROWS)
        turned.clarities = matrix(room + cells, BLOCK_ROWS)
        turned.residuals = matrix(room + 2 * cells, BLOCK_ROWS)
        turned.whitened = matrix(room + 3 * cells, BLOCK_ROWS)
        with nogil:
            for b in range(round_up(X.n_rows, BLOCK_ROWS) // BLOCK_ROWS):
                start = b * BLOCK_ROWS
                n = min(<intp>BLOCK_ROWS, X.n_rows - start)
                turned.width = round_up(n, PATCH_WIDTH)
                projector.project_block(X, start, n, &block, work)
                self.turn(&block, n, &turned)
                for c in range(self.n_classes):
                    self.score_class(c, &turned, shared_weight, own_weight, scores)
                    for i in range(n):
                        out[start + i, c] = baseline[c] + scores[i]
        return result


cdef void eliminate(Matrix a, intp size, sole_reals pivots) noexcept nogil:
    """Gaussian elimination in the upper triangle of I - a, and in one more column, in place."""
    cdef intp i, k, v, n_vectors = size // LANES + 1
    cdef double inverse
    cdef const double* source
    cdef double* target
    cdef vec factor
    for k in range(size):
        source = row_of(a, k)
        pivots[k] = max(1 - source[k], LEAST_PIVOT)
        inverse = 1 / pivots[k]
        for i in range(k + 1, size):
            factor, target = vec_splat(source[i] * inverse), row_of(a, i)
            for v in range(<size_t>i // LANES, n_vectors):
                vec_store(
                    target + v * LANES,
                    vec_fma(factor, vec_load(source + v * LANES), vec_load(target + v * LANES)),
                )


@cython.final
cdef class LeftOut:
    """Scores points while others are out of their classes. One is for one thread.

    With U for the whitened members of a class, its whitened scatter becomes I - U.T @ U. That has
    the determinant of I - U @ U.T, which also gives the distance, so the smaller is factorised.
    """

    cdef Ellipsoids classes
    cdef const double[:, ::1] points, blurs
    cdef const intp[::1] scored, bounds, members
    cdef const int32_t[::1] labels
    cdef const double[::1] weights
    # The members of each class in the current run, as a chain of places in the run.
    cdef intp[::1] firsts, nexts
    cdef double[:, ::1] residuals, whitened, turned, products
    cdef double[::1] clarities, shift, pivots
    cdef double size
    cdef bint is_blurred

    def __init__(self, Ellipsoids classes not None, points, blurs, runs):
        """The weights of `runs` are in rows, and 0 for a member that was not counted."""
        self.classes, self.points, self.blurs = classes, points, blurs
        self.scored, self.bounds, self.members, self.labels, self.weights = runs
        require(points.shape == blurs.shape and points.shape[1] == classes.size)
        require(len(self.bounds) == len(self.scored) + 1 and self.bounds[0] == 0)
        require(len(self.members) == len(self.labels) == len(self.weights) == runs[1][len(runs[0])])
        lengths = np.diff(runs[1])
        require(lengths.min(initial=0) >= 0)
        for numbers, limit in zip(
            (runs[0], runs[2], runs[3]), (len(points), len(points), classes.n_classes)
        ):
            require(numbers.min(initial=0) >= 0 and numbers.max(initial=-1) < limit)
        # Beside the members come the shift of the mean, and the scored point.
        cdef intp height = round_up(lengths.max(initial=0) + 2, PATCH_HEIGHT)
        cdef intp side = round_up(classes.size + 1, PATCH_WIDTH)
        self.firsts = np.full(classes.n_classes, NO_ROW, np.intp)
        self.nexts = np.empty(height, np.intp)
        self.residuals, self.whitened = np.zeros((2, height, side))
        self.turned, self.products = np.zeros((2, side, side))
        self.clarities, self.shift, self.pivots = np.zeros((3, side))

    cdef intp gather_members(self, intp c, intp start, double* left) noexcept nogil:
        """Write what leaves the scatter of a class as rows, and return how many they are.

        `shift` becomes how far the mean moves back, and `left` how many rows the class loses.
        """
        cdef intp k, n = 0, size = self.classes.size, place = self.firsts[c]
        cdef const double* mean = &self.classes.means[c, 0]
        cdef const double* point
        cdef sole_reals shift = &self.shift[0]
        cdef sole_reals row
        cdef double weight, root, residual
        memset(shift, 0, size * sizeof(double))
        left[0] = 0
        while place != NO_ROW:
            weight = self.weights[start + place]
            point = &self.points[self.members[start + place], 0]
            root, row = sqrt(weight), &self.residuals[n, 0]
            for k in range(size):
                residual = rounded(point[k]) - mean[k]
                row[k] = root * residual
                shift[k] += weight * residual
            left[0] += weight
            n, place = n + 1, self.nexts[place]
        if n == 0:
            return 0
        root = 1 / sqrt(max(self.classes.mean_rows[c] - left[0], LEAST_PIVOT))
        row = &self.residuals[n, 0]
        for k in range(size):
            row[k] = root * shift[k]
            shift[k] = root * row[k]
        return n + 1

    cdef double distance_without(self, intp n, double* log_determinant) noexcept nogil:
        """Of row n of `whitened`, once the rows before it have left the identity matrix."""
        cdef intp i, k, size = self.classes.size, side = self.products.shape[1]
        cdef Matrix whitened = matrix(&self.whitened[0, 0], side)
        cdef Matrix turned = matrix(&self.turned[0, 0], side)
        cdef Matrix products = matrix(&self.products[0, 0], side)
        cdef const double* point = row_of(whitened, n)
        cdef const double* clarities = &self.clarities[0]
        cdef double* pivots = &self.pivots[0]
        cdef double distance = 0
        # Clarities are by direction, so a blurred point needs the side of the directions.
        if n >= size or (n and self.is_blurred):
            upper_products(whitened, whitened, n, size, products)
            for k in range(size):
                row_of(products, k)[size] = point[k]
            n = size
        else:
            for k in range(size):
                distance += clarities[k] * point[k] * point[k]
            if n:
                for k in range(size):
                    for i in range(n + 1):
                        row_of(turned, k)[i] = row_of(whitened, i)[k]
                upper_products(turned, turned, size, n + 1, products)
        eliminate(products, n, pivots)
        for k in range(n):
            distance += clarities[k] * row_of(products, k)[n] * row_of(products, k)[n] / pivots[k]
        for k in range(round_up(n, LANES)):
            pivots[k] = log_positive(pivots[k])
        log_determinant[0] = 0
        for k in range(n):
            log_determinant[0] += clarities[k] * pivots[k]
        return distance

    cdef void score_class(self, intp run, intp c, double* shared, double* own) noexcept nogil:
        cdef double left, log_determinant, residual, distance = 0, height = 0
        cdef intp k, size = self.classes.size, side = self.products.shape[1]
        cdef intp n = self.gather_members(c, self.bounds[run], &left)
        for k in range(size):
            residual = self.points[self.scored[run], k] - self.classes.means[c, k] + self.shift[k]
            self.residuals[n, k] = self.clarities[k] * residual
            distance += self.clarities[k] * residual * residual
            height += self.clarities[k] * self.classes.log_diagonals[c, k]
        shared[0] = log_student(distance, self.size, self.classes.shared_freedom)
        multiply_by_upper(
            matrix(&self.residuals[0, 0], side),
            matrix(&self.classes.roots[c, 0, 0], self.classes.pitch),
            n + 1,
            size,
            matrix(&self.whitened[0, 0], side),
        )
        cdef double n_rows = max(self.classes.scatter_rows[c] - left, LEAST_PIVOT)
        distance = n_rows * self.distance_without(n, &log_determinant)
        height += self.size / 2 * log_positive(n_rows / self.classes.scatter_rows[c])
        height -= log_determinant / 2
        own[0] = height + log_student(distance, self.size, self.classes.own_freedom)

    cdef void begin_run(self, intp run) noexcept nogil:
        cdef intp k, place, start = self.bounds[run]
        self.size = 0
        for k in range(self.classes.size):
            self.clarities[k] = 1 - self.blurs[self.scored[run], k]
            self.size += self.clarities[k]
        self.is_blurred = self.size < self.classes.size
        for place in range(self.bounds[run + 1] - start):
            if self.weights[start + place] > 0:
                self.nexts[place] = self.firsts[self.labels[start + place]]
                self.firsts[self.labels[start + place]] = place

    def log_densities(self):
        """(2, runs, classes): the shared one, and each class's own."""
        cdef intp run, c, n_runs = len(self.scored)
        cdef double[:, :, ::1] out = np.empty((2, n_runs, self.classes.n_classes))
        with nogil:
            for run in range(n_runs):
                self.begin_run(run)
                for c in range(self.classes.n_classes):
                    self.score_class(run, c, &out[0, run, c], &out[1, run, c])
                    self.firsts[c] = NO_ROW
        return out.base
