"""By class and region, the sum of outer(v, v) over the rows, where v is 1 and then a row's point.

So [0, 0] is the rows' weight, and the rest of row 0 their sums. A row with a gap is not counted.
"""

import math

import numpy as np

from ...arrays import Reals
from ...counts.removal import Removal
from ...counts.rounding import Overdrawn, remainder
from ...inputs.base import CONVERTED_CELLS
from ...inputs.rows import Rows
from ...kernels.joint.ellipsoids import REACH, add_products
from ...limits import require
from ...threads import parallel_map, plan
from ...threads.blas import one_blas_thread
from .directions import Directions, Points
from .shapes import SLACK

# A step of wide rows must still have many, as it adds to the sums of every class and region.
FEWEST_STEP_ROWS = 1024
# A vector unit does about so many multiplications in the time that it takes to count a cell.
PRODUCTS_PER_WORK = 8


def row_work(directions: Directions, n_classes: int) -> int:
    """To read a row, and to multiply its point by itself or by a matrix of so many classes."""
    n_products = (
        directions.axes.size + directions.prototypes.size + n_classes * directions.size**2 // 2
    )
    return len(directions.axes) + n_classes * directions.size + n_products // PRODUCTS_PER_WORK


def no_sums(directions: Directions, n_classes: int) -> Reals:
    return np.zeros((n_classes, directions.n_regions, directions.size + 1, directions.size + 1))


def count_sums(directions: Directions, rows: Rows, owner: str, n_threads: int | None) -> Reals:
    n_regions, side = directions.n_regions, directions.size + 1
    # No cut depends on the form of X, so that no rounding does.
    n_rows, step_rows = (
        len(rows.codes),
        max(CONVERTED_CELLS // len(directions.axes), FEWEST_STEP_ROWS),
    )

    def count_span(span: plan.Range) -> Reals:
        sums = no_sums(directions, rows.n_classes)
        room = Points.room_for(min(step_rows, span[1] - span[0]), directions.size)
        for start in range(*span, step_rows):
            step = rows.between(start, min(start + step_rows, span[1]))
            points = room.rows(slice(len(step.codes)))
            directions.write(step.data, points, owner)
            is_whole = points.regions < n_regions
            weights = is_whole * (1.0 if step.weights is None else step.weights)
            places = step.codes * n_regions + points.regions * is_whole
            add_products(points.places, places, weights, sums.reshape(-1, side, side))
        return sums

    n_cells = math.prod((rows.n_classes, n_regions, side, side))
    spans = plan.counting_spans(n_rows, n_rows * row_work(directions, 1), n_cells, step_rows)
    first, *others = parallel_map(count_span, spans, n_threads)
    upper = sum(others, first)
    return upper + np.triu(upper, 1).mT


def subtracted(sums: Reals, gone: Reals, removal: Removal) -> Reals:
    """`gone` is for the classes that lose rows. Raises `Overdrawn`."""
    before, bound, side = sums[removal.places], removal.error_bound, sums.shape[-1]
    peaks, after = bound.weights[removal.places, None], before - gone
    weights = remainder(before[..., 0, 0], gone[..., 0, 0], peaks, bound.tolerance)
    least, is_changed = np.zeros(weights.shape), gone[..., 0, 0] > 0
    least[is_changed] = _least_eigenvalues(after[is_changed])
    is_overdrawn = (weights < 0) | (least < -bound.tolerance * peaks * REACH**2 * side)
    if is_overdrawn.any():
        raise Overdrawn(is_overdrawn.any(axis=1).argmax())
    # The errors of large sums may be large beside what is left, and must leave no variance under 0.
    is_bent = least < -SLACK / 100 * np.linalg.trace(after)
    after[is_bent] -= least[is_bent, None, None] * np.eye(side)
    after[weights == 0] = 0
    left = sums.copy()
    left[removal.places] = after
    left[removal.emptied] = 0
    return left[removal.kept]


def require_sums(sums: Reals, class_count: Reals) -> None:
    """Refuse what no rows could have given. The factors of 2 leave room for any rounding."""
    fault, weights = "the sums of products are impossible", sums[..., :1, :1]
    require(np.array_equal(sums, sums.mT), fault)
    require(((weights >= 0) & (weights <= 2 * class_count[:, None, None, None])).all(), fault)
    require((np.abs(sums) <= 2 * REACH**2 * weights).all(), fault)
    require((_least_eigenvalues(sums) >= -SLACK / 10 * np.linalg.trace(sums)).all(), fault)


@one_blas_thread()
def _least_eigenvalues(sums: Reals) -> Reals:
    return np.linalg.eigvalsh(sums)[..., 0]
