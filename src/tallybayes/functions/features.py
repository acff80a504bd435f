"""One-call tools for features: their mutual information with the class, and cutting into levels."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Reals
from ..encoders.numbers import EqualWidths
from ..estimators import BernoulliNB, CategoricalNB
from ..estimators.parameters import Parameters
from ..inputs import as_input
from ..inputs.dense import as_array
from ..inputs.frames import recognise_series
from ..inputs.rows import Rows
from ..limits import MAX_LEVELS
from ..threads import parallel_map, plan

# `quantize` cuts so many cells at a time, whose 32-bit codes then stay in the cache.
PIECE_CELLS = 2**18


def mutual_information(
    X: Any,
    y: ArrayLike,
    *,
    binarize: float | None = None,
    levels: int | None = None,
    value_range: tuple[ArrayLike, ArrayLike] | None = None,
    sample_weight: ArrayLike | None = None,
    base: float | None = None,
) -> Reals:
    """Each column's mutual information with the class, in nats or, with `base=2`, in bits.

    X is read as `CategoricalNB(levels=levels, value_range=value_range)` reads it or, if `binarize`
    is given, as `BernoulliNB(binarize=binarize)` does. Works as `SelectKBest`'s score function.
    """
    if binarize is not None and (levels is not None or value_range is not None):
        raise ValueError("binarize and levels are two ways to read X. Give only one of them.")
    model = (
        CategoricalNB(levels=levels, value_range=value_range)
        if binarize is None
        else BernoulliNB(binarize=binarize)
    )
    return model.fit(X, y, sample_weight).mutual_information(base=base)


def quantize(
    X: Any, levels: int, value_range: tuple[ArrayLike, ArrayLike] | None = None
) -> np.ndarray:
    """Cut values into levels of equal width, as `CategoricalNB(levels=levels)` does.

    The level is `clip(floor((x - low) * levels / (high - low)), 0, levels - 1)`. `value_range`
    defaults to (0, 255) for uint8 data, and otherwise to each column's smallest and largest value.

    Returns an array of X's shape, of the smallest unsigned type that holds the levels. If cells
    are missing, it is float32 with NaN for those.
    """
    given = Parameters("quantize", {"levels": levels, "value_range": value_range})
    if levels is None:
        given.refuse("levels", "an int of at least 2")
    if found := recognise_series(X):
        frame = nw.from_native(found[1], series_only=True).to_frame().to_native()
        return quantize(frame, levels, value_range)[:, 0]
    shape = X.shape if hasattr(X, "shape") else (X := as_array(X)).shape
    given.count("levels", 2, MAX_LEVELS)
    level_type = np.min_scalar_type(levels - 1)
    if 0 in shape:
        return np.empty(shape, dtype=level_type)
    if len(shape) != 2:
        X = as_array(X).reshape(shape[0] if shape else 1, -1)
    data = as_input(X)
    unlabelled = Rows(data, np.zeros(1), np.zeros(data.n_rows, dtype=np.int32), None)
    encoder = EqualWidths(np.arange(data.n_columns), levels, given.ends(data.n_columns))
    encoder = encoder.prepared(unlabelled, None, True, None)
    out = np.empty((data.n_rows, data.n_columns), dtype=level_type)

    def cut(span: plan.Range) -> tuple[slice, np.ndarray] | None:
        piece = data.rows(*span)
        codes = np.empty((piece.n_rows, piece.n_columns), dtype=np.int32)
        with encoder.refusing(piece, "quantize"):
            encoder.decoder.write_levels(encoder.read(piece), codes)
        encoder.check_batch(unlabelled, np.array(True), lambda: codes.max(axis=0) >= 0)
        out[slice(*span)] = codes
        return (slice(*span), codes < 0) if codes.min() < 0 else None

    spans = plan.reading_spans(data.n_rows, data.n_columns, max(PIECE_CELLS // data.n_columns, 1))
    gaps = [gap for gap in parallel_map(cut, spans, None) if gap]
    result = out.astype(np.float32) if gaps else out
    for rows, missing in gaps:
        result[rows][missing] = np.nan
    return result.reshape(shape)
