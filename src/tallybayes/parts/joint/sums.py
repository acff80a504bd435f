"""For each class, the sum of outer(v, v) over its rows, where v is 1 and then the row's point.

So [0, 0] is the class's weight, and the rest of row 0 its sums. A row with a gap is not counted.
"""

import numpy as np

from ...arrays import Reals
from ...counts.removal import Removal
from ...counts.rounding import Overdrawn, remainder
from ...inputs.rows import Rows
from ...kernels.joint.ellipsoids import REACH, add_products
from ...limits import require
from ...threads import parallel_map, plan
from ...threads.blas import one_blas_thread
from .directions import Directions
from .shapes import SLACK

# A step's points stay in cache.
STEP_CELLS = 2**18
# A vector unit does about so many multiplications in the time that it takes to count a cell.
PRODUCTS_PER_WORK = 8


def row_work(directions: Directions, n_classes: int) -> int:
    """To read a row, and to multiply its point by itself or by a matrix of so many classes."""
    n_products = directions.axes.size + n_classes * directions.size**2 // 2
    return len(directions.axes) + n_classes * directions.size + n_products // PRODUCTS_PER_WORK


def count_sums(directions: Directions, rows: Rows, owner: str, n_threads: int | None) -> Reals:
    shape = rows.n_classes, directions.size + 1, directions.size + 1
    # No cut depends on the form of X, so that no rounding does.
    n_rows, step_rows = len(rows.codes), max(STEP_CELLS // len(directions.axes), 256)
    work = n_rows * row_work(directions, 1)

    def count_span(span: plan.Range) -> Reals:
        sums = np.zeros(shape)
        for start in range(*span, step_rows):
            step = rows.between(start, min(start + step_rows, span[1]))
            points = directions.read(step.data, owner)
            weights = np.where(points.has_gap, 0.0, 1.0 if step.weights is None else step.weights)
            add_products(points.places, step.codes, weights, sums)
        return sums

    spans = plan.counting_spans(n_rows, work, int(np.prod(shape)), step_rows)
    first, *others = parallel_map(count_span, spans, n_threads)
    upper = sum(others, first)
    return upper + np.triu(upper, 1).mT


def subtracted(sums: Reals, gone: Reals, removal: Removal) -> Reals:
    """`gone` is for the classes that lose rows. Raises `Overdrawn`."""
    before, bound = sums[removal.places], removal.error_bound
    peaks, after = bound.weights[removal.places], before - gone
    after[:, 0, 0] = remainder(before[:, 0, 0], gone[:, 0, 0], peaks, bound.tolerance)
    with one_blas_thread():
        least = np.linalg.eigvalsh(after)[:, 0]
    is_overdrawn = least < -bound.tolerance * peaks * REACH**2 * sums.shape[1]
    if (is_overdrawn := is_overdrawn | (after[:, 0, 0] < 0)).any():
        raise Overdrawn(is_overdrawn.argmax())
    # The errors of large sums may be large beside what is left, and must leave no variance under 0.
    is_bent = least < -SLACK / 100 * np.abs(after.trace(axis1=1, axis2=2))
    after[is_bent] -= (
        least[is_bent, None, None] * np.eye(sums.shape[1]) * (after[is_bent, :1, :1] > 0)
    )
    after[after[:, 0, 0] == 0] = 0
    left = sums.copy()
    left[removal.places] = after
    left[removal.emptied] = 0
    return left[removal.kept]


def require_sums(sums: Reals, class_count: Reals) -> None:
    """Refuse what no rows could have given."""
    fault, weights = "the sums of products are impossible", sums[:, :1, :1]
    require(np.array_equal(sums, sums.mT) and (weights >= 0).all(), fault)
    require((weights.ravel() <= 2 * class_count).all(), fault)
    require((np.abs(sums) <= 2 * REACH**2 * weights).all(), fault)
    with one_blas_thread():
        least = np.linalg.eigvalsh(sums)[:, 0]
    require((least >= -SLACK / 10 * sums.trace(axis1=1, axis2=2)).all(), fault)
