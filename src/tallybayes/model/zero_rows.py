"""Spare weighted sparse rows a visit to every column in leave-one-out.

What a row's zeros say of its class is a smooth function of its weight, so a short series gives it.
"""

import numpy as np
from numpy.polynomial import chebyshev

from ..arrays import Codes, Reals
from ..inputs.rows import Rows
from ..kernels.leave_one_out.left_out import LeftOut
from ..kernels.leave_one_out.left_out_smoothed import LeftOutInterpolated
from ..kernels.scoring.terms import Term
from ..threads.plan import map_ranges

NODES = chebyshev.chebpts2(25)
TO_SERIES = np.linalg.inv(chebyshev.chebvander(NODES, len(NODES) - 1))
# A series is used if its last terms are this small, absolutely and beside its first.
TOLERANCE = 1e-11, 1e-14
# With fewer columns, a row of zeros costs less than the series saves.
FEWEST_COLUMNS = 256


def interpolate_zero_rows(term: Term, rows: Rows, n_threads: int | None) -> None:
    for part in term.parts if isinstance(term, LeftOutInterpolated) else ():
        interpolate_zero_rows(part, rows, n_threads)
    is_wanted = rows.data.sparse and term.n_columns >= FEWEST_COLUMNS
    if (
        is_wanted
        and rows.weights is not None
        and isinstance(term, LeftOut)
        and term.starts_from_zeros
    ):
        counted = rows.weights > 0
        term.use_curves(zero_curves(term, rows.codes[counted], rows.weights[counted], n_threads))


def zero_curves(term: LeftOut, codes: Codes, weights: Reals, n_threads: int | None) -> Reals:
    """As `LeftOut.use_curves` takes them."""
    low, high = np.full((2, term.n_classes), [[np.inf], [0]])
    np.minimum.at(low, codes, weights)
    np.maximum.at(high, codes, weights)
    labels = np.flatnonzero((np.bincount(codes, minlength=len(low)) > len(NODES)) & (low < high))
    curves = np.full((term.n_classes, 2 + len(NODES)), np.nan)

    def fit(start: int, stop: int) -> None:
        for label in labels[start:stop].tolist():
            ends = low[label], high[label]
            series = (TO_SERIES * term.zero_rows(label, np.interp(NODES, [-1, 1], ends))).sum(
                axis=1
            )
            if abs(series[-3:]).max() <= TOLERANCE[0] + TOLERANCE[1] * abs(series[0]):
                curves[label] = *ends, *series

    map_ranges(fit, len(labels), len(NODES) * term.n_columns, n_threads)
    return curves
