"""Rows as points along a few directions, their sums of products, and their distances from classes.

A gap is a cell that is missing or out of bounds. It blurs the directions that lean on its column,
and each direction counts by its clarity, which is 1 less its blur. A point lies in the region of
the nearest prototype. One with a gap lies in none, and has the number after the last region's.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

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
from ..common.workspace cimport LISTED, PACKED, SCORES, TURNED, Workspace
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

cnp.import_array()

cpdef enum:
    # No point lies further out, in standard deviations, so no one row decides a class's shape.
    REACH = 32

cdef enum:
    # The rows of a block: whole patches either way, and few enough to stay in first-level cache.
    BLOCK_ROWS = 32
    # So many rows are sorted by region at a time, which fills most blocks.
    SORTED_ROWS = 1024
    NO_ROW = -1

cdef extern from *:
    # Adding this and taking it off rounds to a multiple of 2**-12. Sums of products of such numbers
    # are exact, so the order of the rows changes nothing, and a row that leaves leaves no trace.
    const double ROUNDER "(1.5 * 1099511627776.0)"
    # Only rounding can bring a pivot under this.
    const double LEAST_PIVOT "1e-12"

cdef struct Points:
    # The blurs are set only for rows with gaps.
    Matrix places, blurs
    int32_t* regions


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

    cdef readonly intp n_columns, size, n_regions
    cdef Decoder decoder
    cdef const double[::1] lows, highs, centres, half_squares
    cdef const double[:, ::1] axes, gap_blurs, prototypes

    def __init__(self, Decoder decoder not None, lows, highs, centres, axes, gap_blurs, prototypes):
        (self.n_columns, self.size), self.n_regions = axes.shape, len(prototypes)
        require(axes.size > 0 and gap_blurs.shape == axes.shape)
        require(len(lows) == len(highs) == len(centres) == self.n_columns)
        require(self.n_regions > 0 and prototypes.shape == (self.n_regions, self.size))
        self.decoder, self.lows, self.highs, self.centres = decoder, lows, highs, centres
        self.axes, self.gap_blurs = padded(axes), padded(gap_blurs)
        self.prototypes = padded(prototypes.T)
        self.half_squares = np.square(prototypes).sum(axis=1) / 2

    cdef void centre(self, const Block* block, Matrix out, sole_reals n_gaps) noexcept nogil:
        """`out` gets a row for each column, so that a vector holds cells of several rows of X."""
        cdef intp i, j, width = round_up(block.n, PATCH_WIDTH)
        cdef const double* cells
        cdef sole_reals values
        cdef double low, high, centre, value
        cdef bint is_inside
        for i in range(width):
            cells, n_gaps[i] = <const double*>block.cells[min(i, block.n - 1)], 0
            for j in range(self.n_columns):
                out.cells[j * BLOCK_ROWS + i] = cells[j]
        for j in range(self.n_columns):
            low, high, centre, values = self.lows[j], self.highs[j], self.centres[j], row_of(out, j)
            for i in range(width):
                value = values[i]
                is_inside = (value >= low) & (value <= high)
                values[i] = value - centre if is_inside else 0.0
                n_gaps[i] += 0.0 if is_inside else 1.0

    cdef void blur_row(self, const double* x, sole_reals out) noexcept nogil:
        cdef intp j, k, size = self.size
        cdef const double* added
        memset(out, 0, size * sizeof(double))
        for j in range(self.n_columns):
            if not self.lows[j] <= x[j] <= self.highs[j]:
                added = &self.gap_blurs[j, 0]
                for k in range(size):
                    out[k] = min(out[k] + added[k], 1.0)

    cdef void find_regions(
        self, Matrix places, intp n, Matrix products, int32_t* out
    ) noexcept nogil:
        """The nearest prototype has the largest product with the point, less half its square."""
        cdef intp i, k, width = round_up(n, PATCH_WIDTH)
        cdef double best[BLOCK_ROWS]
        cdef double nearest[BLOCK_ROWS]
        cdef double half_square, nearness, number
        cdef Matrix prototypes = matrix(&self.prototypes[0, 0], self.prototypes.shape[1])
        multiply(transposed(prototypes), places, self.n_regions, self.size, width, products)
        for i in range(width):
            best[i], nearest[i] = -INFINITY, 0
        for k in range(self.n_regions):
            half_square, number = self.half_squares[k], k
            for i in range(width):
                nearness = row_of(products, k)[i] - half_square
                # Numbers rise, so this keeps the last that was nearer, and needs no branch.
                nearest[i] = max(number if nearness > best[i] else 0.0, nearest[i])
                best[i] = max(nearness, best[i])
        for i in range(n):
            out[i] = <int32_t>nearest[i]

    cdef int project_block(
        self, Reader X, Block* block, Points out, intp first, Workspace work
    ) except -1 nogil:
        cdef intp i, k, n = block.n, pitch = self.axes.shape[1], width = round_up(n, PATCH_WIDTH)
        cdef intp height = pitch + max(self.n_columns, self.prototypes.shape[1])
        cdef double* room = <double*>work.reserve(PACKED, height * BLOCK_ROWS * sizeof(double))
        cdef Matrix places = matrix(room, BLOCK_ROWS)
        cdef Matrix scratch = matrix(row_of(places, pitch), BLOCK_ROWS)
        cdef Matrix axes = transposed(matrix(&self.axes[0, 0], pitch))
        cdef double n_gaps[BLOCK_ROWS]
        cdef double* values
        self.decoder.reals(X, block, work)
        self.centre(block, scratch, n_gaps)
        multiply(axes, scratch, self.size, self.n_columns, width, places)
        for k in range(self.size):
            values = row_of(places, k)
            for i in range(width):
                values[i] = min(max(values[i], -<double>REACH), <double>REACH)
        self.find_regions(places, n, scratch, out.regions + first)
        for i in range(n):
            values = row_of(out.places, first + i)
            for k in range(self.size):
                values[k] = room[k * BLOCK_ROWS + i]
            if n_gaps[i]:
                out.regions[first + i] = <int32_t>self.n_regions
                self.blur_row(<const double*>block.cells[i], row_of(out.blurs, first + i))
        return 0

    cdef int project_rows(
        self, Reader X, intp start, intp n_rows, Points out, Workspace work
    ) except -1 nogil:
        cdef intp i, done = 0
        cdef intp rows[BLOCK_ROWS]
        cdef Block block
        block.rows, block.n_ahead, block.first, block.width = rows, 0, 0, self.n_columns
        while done < n_rows:
            block.n = min(<intp>BLOCK_ROWS, n_rows - done)
            for i in range(block.n):
                rows[i] = start + done + i
            self.project_block(X, &block, out, done, work)
            done += block.n
        return 0

    def project(
        self, Reader X not None, double[:, ::1] places not None, double[:, ::1] blurs not None,
        int32_t[::1] regions not None,
    ):
        """Fill the arrays. The blurs of rows without gaps are left as they are."""
        require(X.n_columns == self.n_columns and len(regions) == X.n_rows > 0)
        require(is_shaped(places, X.n_rows, self.size) and is_shaped(blurs, X.n_rows, self.size))
        cdef Workspace work = Workspace()
        cdef Points out = Points(
            matrix(&places[0, 0], self.size), matrix(&blurs[0, 0], self.size), &regions[0]
        )
        with nogil:
            self.project_rows(X, 0, X.n_rows, out, work)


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


cdef struct Turned:
    # A block of one region's rows, with a row for each direction, so a vector holds several points.
    Matrix places, clarities, residuals, whitened
    intp region, n, width
    intp rows[BLOCK_ROWS]
    # By point, the sum of its clarities.
    double sizes[BLOCK_ROWS]


@cython.final
cdef class Ellipsoids:
    """Each class's two log densities. The arrays are by region and class, and end with one more
    region that is all of them. With clarities q, and r = point - means[region, c]:

    shared = log_student(q @ (point - means[-1, c])**2, sum(q), shared_freedom)
    own = log_student(q @ ((q * r) @ root)**2, sum(q), own_freedom) + q @ log(diag(root))
        + log(mean_rows / class_rows)[region, c]

    `roots` are upper triangles whose products with their transposes are the inverse scatters, and
    root = roots[region, c] * sqrt(scatter_rows[region, c]). The means are of `mean_rows` rows.
    """

    cdef readonly intp n_regions, n_classes, size
    cdef intp pitch
    cdef const double[:, ::1] mean_rows, scatter_rows, class_rows, log_shares
    cdef const double[:, :, ::1] means, log_diagonals
    cdef const double[:, :, :, ::1] roots
    cdef double shared_freedom, own_freedom

    def __init__(
        self, means, roots, mean_rows, scatter_rows, class_rows, shared_freedom, own_freedom
    ):
        self.n_regions, self.n_classes, self.size = np.subtract(means.shape, (1, 0, 0))
        require(means.size > 0 and roots.shape == (*means.shape, self.size))
        require(mean_rows.shape == scatter_rows.shape == class_rows.shape == means.shape[:2])
        self.means, self.roots = padded(means), padded(roots)
        self.mean_rows, self.scatter_rows, self.class_rows = mean_rows, scatter_rows, class_rows
        diagonals = roots.diagonal(axis1=2, axis2=3) * np.sqrt(scatter_rows)[:, :, None]
        self.log_diagonals = padded(np.log(diagonals))
        self.log_shares, self.pitch = np.log(mean_rows / class_rows), self.means.shape[2]
        self.shared_freedom, self.own_freedom = shared_freedom, own_freedom

    cdef void turn(self, Points points, Turned* block) noexcept nogil:
        cdef intp i, k, n = block.n, width = round_up(block.n, PATCH_WIDTH)
        cdef double* places
        cdef double* clarities
        block.width = width
        for i in range(width):
            block.sizes[i] = 0
        for k in range(self.size):
            places, clarities = row_of(block.places, k), row_of(block.clarities, k)
            for i in range(width):
                places[i], clarities[i] = 0, 1
            for i in range(n):
                places[i] = row_of(points.places, block.rows[i])[k]
            if block.region == self.n_regions:
                for i in range(n):
                    clarities[i] -= row_of(points.blurs, block.rows[i])[k]
            for i in range(width):
                block.sizes[i] += clarities[i]

    cdef void add_shared(
        self, intp c, const Turned* block, double weight, sole_reals out
    ) noexcept nogil:
        cdef double distances[BLOCK_ROWS]
        cdef intp i, k, width = block.width
        cdef double mean
        cdef const double* places
        cdef const double* clarities
        memset(distances, 0, sizeof(distances))
        for k in range(self.size):
            places, clarities = row_of(block.places, k), row_of(block.clarities, k)
            mean = self.means[self.n_regions, c, k]
            for i in range(width):
                distances[i] += clarities[i] * (places[i] - mean) * (places[i] - mean)
        for i in range(width):
            out[i] += weight * log_student(distances[i], block.sizes[i], self.shared_freedom)

    cdef void add_own(
        self, intp c, const Turned* block, double weight, sole_reals out
    ) noexcept nogil:
        cdef double distances[BLOCK_ROWS]
        cdef double heights[BLOCK_ROWS]
        cdef intp i, k, width = block.width, region = block.region
        cdef double mean, log_diagonal, n_rows = self.scatter_rows[region, c]
        cdef const double* values
        cdef const double* clarities
        cdef sole_reals residuals
        for k in range(self.size):
            values, clarities = row_of(block.places, k), row_of(block.clarities, k)
            mean, residuals = self.means[region, c, k], row_of(block.residuals, k)
            for i in range(width):
                residuals[i] = clarities[i] * (values[i] - mean)
        cdef Matrix root = transposed(matrix(&self.roots[region, c, 0, 0], self.pitch))
        multiply_lower(root, block.residuals, self.size, width, block.whitened)
        for i in range(width):
            distances[i], heights[i] = 0, self.log_shares[region, c]
        for k in range(self.size):
            values, clarities = row_of(block.whitened, k), row_of(block.clarities, k)
            log_diagonal = self.log_diagonals[region, c, k]
            for i in range(width):
                distances[i] += clarities[i] * values[i] * values[i]
                heights[i] += clarities[i] * log_diagonal
        for i in range(width):
            heights[i] += log_student(n_rows * distances[i], block.sizes[i], self.own_freedom)
            out[i] += weight * heights[i]

    cdef int add_scores(
        self, Points points, intp n_rows, const double* weights, double* out, Workspace work
    ) except -1 nogil:
        cdef intp c, i, row, cells = self.pitch * BLOCK_ROWS, n_chains = self.n_regions + 1
        cdef double* room = <double*>work.reserve(TURNED, 4 * cells * sizeof(double))
        # Each region's rows, as a chain.
        cdef intp* firsts = <intp*>work.reserve(LISTED, (n_chains + n_rows) * sizeof(intp))
        cdef intp* nexts = firsts + n_chains
        cdef double scores[BLOCK_ROWS]
        cdef Turned block
        block.places, block.clarities = matrix(room, BLOCK_ROWS), matrix(room + cells, BLOCK_ROWS)
        block.residuals = matrix(room + 2 * cells, BLOCK_ROWS)
        block.whitened = matrix(room + 3 * cells, BLOCK_ROWS)
        for i in range(n_chains):
            firsts[i] = NO_ROW
        for row in range(n_rows):
            nexts[row], firsts[points.regions[row]] = firsts[points.regions[row]], row
        block.region = 0
        while block.region < n_chains:
            row, block.n = firsts[block.region], 0
            if row == NO_ROW:
                block.region += 1
                continue
            while row != NO_ROW and block.n < BLOCK_ROWS:
                block.rows[block.n], row = row, nexts[row]
                block.n += 1
            firsts[block.region] = row
            self.turn(points, &block)
            for c in range(self.n_classes):
                memset(scores, 0, sizeof(scores))
                if weights[0]:
                    self.add_shared(c, &block, weights[0], scores)
                if weights[1]:
                    self.add_own(c, &block, weights[1], scores)
                for i in range(block.n):
                    out[block.rows[i] * self.n_classes + c] += scores[i]
        return 0

    def score(
        self, Projector projector not None, Reader X not None, double shared_weight,
        double own_weight,
    ):
        """(rows, classes): the sum of both log densities, each times its weight."""
        require(X.n_columns == projector.n_columns and projector.size == self.size)
        require(projector.n_regions == self.n_regions)
        cdef cnp.npy_intp[2] shape = [X.n_rows, self.n_classes]
        cdef cnp.ndarray result = cnp.PyArray_ZEROS(2, shape, cnp.NPY_DOUBLE, 0)
        cdef double* out = <double*>cnp.PyArray_DATA(result)
        cdef double[2] weights = [shared_weight, own_weight]
        cdef intp start = 0, n = min(<intp>SORTED_ROWS, X.n_rows), cells = n * self.size
        cdef Workspace work = Workspace()
        cdef double* room = <double*>work.reserve(SCORES, (2 * cells + n + 1) * sizeof(double))
        cdef Points points = Points(
            matrix(room, self.size), matrix(room + cells, self.size), <int32_t*>(room + 2 * cells)
        )
        with nogil:
            while start < X.n_rows:
                n = min(n, X.n_rows - start)
                projector.project_rows(X, start, n, points, work)
                self.add_scores(points, n, weights, out + start * self.n_classes, work)
                start += n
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
    cdef const int32_t[::1] regions, labels
    cdef const double[::1] weights
    # The members of each class in the current run, as a chain of places in the run.
    cdef intp[::1] firsts, nexts
    cdef double[:, ::1] residuals, whitened, turned, products
    cdef double[::1] clarities, shift, pivots
    cdef double size
    cdef intp region

    def __init__(self, Ellipsoids classes not None, points, blurs, regions, runs):
        """The weights of `runs` are in rows. A member with a gap was not counted, and stays out."""
        self.classes, self.points, self.blurs, self.regions = classes, points, blurs, regions
        self.scored, self.bounds, self.members, self.labels, self.weights = runs
        require(points.shape == blurs.shape and points.shape[1] == classes.size)
        require(len(regions) == len(points) and len(self.bounds) > 0)
        require(len(self.bounds) == len(self.scored) + 1 and self.bounds[0] == 0)
        require(len(self.members) == len(self.labels) == len(self.weights) == runs[1][len(runs[0])])
        lengths = np.diff(runs[1])
        require(lengths.min(initial=0) >= 0)
        for numbers, limit in zip(
            (runs[0], runs[2], runs[3]), (len(points), len(points), classes.n_classes)
        ):
            require(numbers.min(initial=0) >= 0 and numbers.max(initial=-1) < limit)
        require(((regions[runs[0]] >= 0) & (regions[runs[0]] <= classes.n_regions)).all())
        # Beside the members come the shift of the mean, and the scored point.
        cdef intp height = round_up(lengths.max(initial=0) + 2, PATCH_HEIGHT)
        cdef intp side = round_up(classes.size + 1, PATCH_WIDTH)
        self.firsts = np.full(classes.n_classes, NO_ROW, np.intp)
        self.nexts = np.empty(height, np.intp)
        self.residuals, self.whitened = np.zeros((2, height, side))
        self.turned, self.products = np.zeros((2, side, side))
        self.clarities, self.shift, self.pivots = np.zeros((3, side))

    cdef intp gather_members(self, intp run, intp region, intp c, double* left) noexcept nogil:
        """Write what leaves the scatter of a class in a region as rows, and return how many.

        `shift` becomes how far the mean moves back, and `left` how many rows' weight leaves.
        """
        cdef intp k, n = 0, size = self.classes.size, start = self.bounds[run]
        cdef intp member, place = self.firsts[c]
        cdef const double* mean = &self.classes.means[region, c, 0]
        cdef const double* point
        cdef sole_reals shift = &self.shift[0]
        cdef sole_reals row
        cdef double weight, root, residual
        memset(shift, 0, size * sizeof(double))
        left[0] = 0
        while place != NO_ROW:
            member, weight = self.members[start + place], self.weights[start + place]
            place = self.nexts[place]
            if region != self.classes.n_regions and region != self.regions[member]:
                continue
            point, root, row = &self.points[member, 0], sqrt(weight), &self.residuals[n, 0]
            for k in range(size):
                residual = rounded(point[k]) - mean[k]
                row[k] = root * residual
                shift[k] += weight * residual
            left[0] += weight
            n += 1
        if n == 0:
            return 0
        root = 1 / sqrt(max(self.classes.mean_rows[region, c] - left[0], LEAST_PIVOT))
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
        if n >= size or (n and self.size < size):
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

    cdef double shared_density(self, intp run, intp c, double* left) noexcept nogil:
        cdef intp k, everywhere = self.classes.n_regions
        cdef const double* point = &self.points[self.scored[run], 0]
        cdef double residual, distance = 0
        self.gather_members(run, everywhere, c, left)
        for k in range(self.classes.size):
            residual = point[k] - self.classes.means[everywhere, c, k] + self.shift[k]
            distance += self.clarities[k] * residual * residual
        return log_student(distance, self.size, self.classes.shared_freedom)

    cdef double own_density(self, intp run, intp c, double left_in_all) noexcept nogil:
        cdef double left, log_determinant, residual, height = 0
        cdef intp k, size = self.classes.size, side = self.products.shape[1], region = self.region
        cdef intp n = self.gather_members(run, region, c, &left)
        cdef const double* point = &self.points[self.scored[run], 0]
        for k in range(size):
            residual = point[k] - self.classes.means[region, c, k] + self.shift[k]
            self.residuals[n, k] = self.clarities[k] * residual
            height += self.clarities[k] * self.classes.log_diagonals[region, c, k]
        multiply_by_upper(
            matrix(&self.residuals[0, 0], side),
            matrix(&self.classes.roots[region, c, 0, 0], self.classes.pitch),
            n + 1,
            size,
            matrix(&self.whitened[0, 0], side),
        )
        cdef double n_rows = max(self.classes.scatter_rows[region, c] - left, LEAST_PIVOT)
        cdef double distance = n_rows * self.distance_without(n, &log_determinant)
        height += self.size / 2 * log_positive(n_rows / self.classes.scatter_rows[region, c])
        height += log_positive(
            max(self.classes.mean_rows[region, c] - left, LEAST_PIVOT)
            / max(self.classes.class_rows[region, c] - left_in_all, LEAST_PIVOT)
        )
        height -= log_determinant / 2
        return height + log_student(distance, self.size, self.classes.own_freedom)

    cdef void begin_run(self, intp run) noexcept nogil:
        cdef intp k, place, start = self.bounds[run], row = self.scored[run]
        self.size, self.region = 0, self.regions[row]
        for k in range(self.classes.size):
            self.clarities[k] = 1
            if self.region == self.classes.n_regions:
                self.clarities[k] -= self.blurs[row, k]
            self.size += self.clarities[k]
        for place in range(self.bounds[run + 1] - start):
            row = self.members[start + place]
            if self.weights[start + place] > 0 and self.regions[row] != self.classes.n_regions:
                self.nexts[place] = self.firsts[self.labels[start + place]]
                self.firsts[self.labels[start + place]] = place

    def log_densities(self):
        """(2, runs, classes): the shared one, and each class's own."""
        cdef intp run, c, n_runs = len(self.scored)
        cdef double[:, :, ::1] out = np.empty((2, n_runs, self.classes.n_classes))
        cdef double left
        with nogil:
            for run in range(n_runs):
                self.begin_run(run)
                for c in range(self.classes.n_classes):
                    out[0, run, c] = self.shared_density(run, c, &left)
                    out[1, run, c] = self.own_density(run, c, left)
                    self.firsts[c] = NO_ROW
        return out.base
