"""Learn from drawn rows which numbers to take jointly, and along which directions."""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse

from ...arrays import Codes, Positions, Reals
from ...encoders.numbers_or_times import NumbersOrTimes
from ...inputs.sampling import Sample, draw, new_generator
from ...kernels.joint.ellipsoids import REACH, read_columns
from ...limits import MAX_VALUE
from ...threads.blas import one_blas_thread
from .directions import Directions
from .regions import CLASS_CELLS, find_prototypes

# The most directions, and the most columns times directions, which bounds the cost of a row.
MOST_DIRECTIONS, AXIS_CELLS = 64, 2**16
# Each direction needs so many rows.
ROWS_PER_DIRECTION = 2
# Fewer distinct rows cannot tell the weights of these terms from luck.
FEWEST_DISTINCT = 64
# So many rows are surveyed, or cells, but never fewer rows than the last number.
SURVEY_ROWS, SURVEY_CELLS, FEWEST_ROWS = 2**11, 2**20, 2**9
# A column's range leaves out this share at each end. Its bounds lie so many ranges further out.
TAIL, MARGIN = 0.005, 1.0
# A column is left out if it is one value but for this share at each end. It has no bell's shape.
RARE = 0.05
# Columns with gaps are taken for as long as this share of the rows has none.
WHOLE_SHARE = 0.5
# The search for main directions follows this many more than it needs, for so many rounds.
SPARE_DIRECTIONS, N_ROUNDS = 8, 2
# A variance under this, of columns whose range or variance is 1, is rounding error.
NO_VARIANCE = 1e-12
# Each variance is raised by this times the directions per row, but by no more than so many times
# itself, or the small difference of two large columns would be lost.
RIDGE, MOST_INFLATION = 0.25, 10.0
# No row leaves the shared covariance, so it must not learn the classes of few rows. It keeps the
# spread between the classes in proportion to the directions per row, times this.
BETWEEN = 5.0


class Whole(NamedTuple):
    """The surveyed rows that have no gap."""

    # (columns, rows)
    values: Reals
    codes: Codes
    # In rows.
    sizes: Reals


@one_blas_thread()
def survey(encoder: NumbersOrTimes, sample: Sample) -> Directions | None:
    """None if there are too few rows, or fewer than two directions."""
    drawn, n_columns = sample.drawn, len(encoder.columns)
    n_wanted = max(min(SURVEY_ROWS, SURVEY_CELLS // n_columns), FEWEST_ROWS)
    rows, _ = draw(drawn.codes, drawn.weights, n_wanted)
    values, sizes = (
        read_columns(encoder.decoder, encoder.read(drawn.data), rows),
        sample.sizes[rows],
    )
    lows, highs, places = _bounds(values, sizes)
    is_inside = (values >= lows[:, None]) & (values <= highs[:, None])
    places = _with_few_gaps(is_inside, sizes, places)
    is_whole = is_inside[places].all(axis=0)
    whole = Whole(
        values[places].compress(is_whole, axis=1), drawn.codes[rows][is_whole], sizes[is_whole]
    )
    size = min(
        MOST_DIRECTIONS,
        len(places),
        math.isqrt(CLASS_CELLS // drawn.n_classes),
        AXIS_CELLS // max(len(places), 1),
        int(whole.sizes.sum() / ROWS_PER_DIRECTION + 1e-6),
    )
    if size < 2 or _n_distinct(whole.values) < FEWEST_DISTINCT:
        return None
    centres, axes, gap_blurs = _fit_axes(whole, lows[places], highs[places], size)
    if axes.shape[1] < 2:
        return None
    order, is_kept = places.argsort(), np.isin(np.arange(n_columns), places)
    arrays = lows[is_kept], highs[is_kept], centres[order], axes[order], gap_blurs[order]
    points = np.clip((whole.values.T - centres) @ axes, -REACH, REACH)
    n_rows = sample.n_rows * whole.sizes.sum() / sizes.sum()
    prototypes = find_prototypes(points, whole.sizes, n_rows, drawn.n_classes)
    return Directions(encoder.select(is_kept), *arrays, prototypes)


def _n_distinct(values: Reals) -> int:
    """Of the rows, by a weighted sum of each one's cells."""
    return len(np.unique((values * new_generator().random((len(values), 1))).sum(axis=0)))


def _bounds(values: Reals, sizes: Reals) -> tuple[Reals, Reals, Positions]:
    """Each column's bounds, and the columns that vary enough."""
    quantiles = _quantiles(values, sizes, [TAIL, RARE, 1 - RARE, 1 - TAIL])
    low, common_low, common_high, high = quantiles.clip(-MAX_VALUE / 4, MAX_VALUE / 4)
    is_varied = common_high - common_low > 1 / MAX_VALUE
    margin = MARGIN * (high - low)
    return low - margin, high + margin, np.flatnonzero(is_varied)


def _quantiles(values: Reals, sizes: Reals, shares: list[float]) -> Reals:
    """(shares, columns), of the cells that are not NaN. Each is one of those."""
    if (sizes == 1).all():
        ordered = np.sort(values)
        counts = values.shape[1] - np.count_nonzero(np.isnan(values), axis=1)
        ranks = np.outer(shares, counts).astype(np.intp)
    else:
        order = values.argsort()
        ordered = np.take_along_axis(values, order, axis=1)
        totals = np.where(np.isnan(ordered), 0, sizes[order]).cumsum(axis=1)
        ranks = np.array([(totals <= share * totals[:, -1:]).sum(axis=1) for share in shares])
    return ordered[np.arange(len(values)), np.minimum(ranks, values.shape[1] - 1)]


def _with_few_gaps(is_inside: np.ndarray, sizes: Reals, places: Positions) -> Positions:
    """From the fewest gaps to the most, as a gap in a later column blurs fewer directions."""
    is_gap = ~is_inside[places]
    if not is_gap.any():
        return places
    order = np.argsort(np.einsum("jr,r->j", is_gap, sizes), kind="stable")
    is_gap = is_gap[order]
    first_gaps = np.where(is_gap.any(axis=0), is_gap.argmax(axis=0), len(places))
    lost = np.bincount(first_gaps, sizes, len(places) + 1).cumsum()[:-1]
    return places[order[lost <= (1 - WHOLE_SHARE) * sizes.sum()]]


def _fit_axes(whole: Whole, lows: Reals, highs: Reals, size: int) -> tuple[Reals, Reals, Reals]:
    """The centres, axes and blurs. They are rounded, so the order of the rows leaves no trace."""
    shares, ranges = whole.sizes / whole.sizes.sum(), highs - lows
    # In ranges, columns of one unit, such as pixels, keep their sizes beside each other.
    values = whole.values - lows[:, None]
    values /= ranges[:, None]
    means = _rounded(values @ shares)
    values -= means[:, None]
    variances = np.square(values) @ shares
    if size < len(values):
        basis = _main_directions(values, shares, size)
        axes = basis @ _whitening(whole._replace(values=basis.T @ values))
    else:
        axes = _whitening(whole._replace(values=values))
    axes = _rounded(axes)
    # A gap takes from each direction the variance that its column gave, of 1 or else of all.
    # The excess keeps a row with no values wholly blurred, whatever is rounded.
    given = np.square(axes) * variances[:, None]
    gap_blurs = _rounded((1 + 1e-6) * given / np.minimum(given.sum(axis=0), 1))
    return lows + means * ranges, axes / ranges[:, None], np.minimum(gap_blurs, 1)


def _rounded(values: Reals) -> Reals:
    return values.astype(np.float32).astype(np.float64)


def _main_directions(values: Reals, shares: Reals, size: int) -> Reals:
    """(columns, size), by subspace iteration."""
    n_followed = min(size + SPARE_DIRECTIONS, len(values))
    basis = new_generator().standard_normal((len(values), n_followed))
    for _ in range(N_ROUNDS):
        basis = np.linalg.qr(values @ (basis.T @ values * shares).T).Q
    places = basis.T @ values
    basis = basis @ np.linalg.eigh(places * shares @ places.T).eigenvectors[:, : -size - 1 : -1]
    return basis * np.where(basis.sum(axis=0) < 0, -1, 1)


def _whitening(whole: Whole) -> Reals:
    """Axes along which the centred values are uncorrelated, each given the columns before it."""
    values, codes, sizes = whole
    n_rows, crowding = sizes.sum(), len(values) / sizes.sum()
    total = values * (sizes / n_rows) @ values.T
    class_sums = scipy.sparse.csr_array((sizes, (codes, np.arange(len(codes))))) @ values.T
    class_sizes = np.bincount(codes, sizes)[:, None]
    between = class_sums.T @ (class_sums / np.where(class_sizes > 0, class_sizes, 1)) / n_rows
    covariance = total - max(1 - BETWEEN * crowding, 0) * between
    is_varied = covariance.diagonal() > NO_VARIANCE
    units = np.where(is_varied, covariance.diagonal(), np.inf) ** -0.5
    correlation = covariance * units * units[:, None]
    variances, vectors = np.linalg.eigh(correlation)
    ridge = RIDGE * crowding
    variances += np.where(
        variances < NO_VARIANCE, ridge, np.minimum(ridge, MOST_INFLATION * variances)
    )
    axes = np.triu(np.linalg.inv(np.linalg.cholesky(vectors * variances @ vectors.T)).T)
    # A column that earlier ones give exactly has next to no variance left, even once inflated.
    is_new = (correlation @ axes * axes).sum(axis=0) > 0.25 / (1 + MOST_INFLATION)
    return axes[:, is_new] * units[:, None]
