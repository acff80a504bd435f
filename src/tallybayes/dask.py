"""Fit and predict on Dask arrays and data frames. Only tallies travel between workers.

It runs on Dask's default scheduler, or on a `distributed` cluster while a client is active.
"""

import copy
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone

from .engine.counting import count
from .engine.tally import Tally, merge_tallies
from .estimators import NaiveBayes
from .estimators.base import read_rows, require_naive_bayes
from .families.settings import Settings
from .inputs.dense import as_array
from .inputs.labels import require_length

try:
    import dask
    import dask.array as da
    import dask.dataframe as dd
    import pandas as pd
except ImportError as error:
    raise ImportError(
        'tallybayes.dask needs Dask. Install the extra with: pip install "path/to/tallybayes[dask]"'
    ) from error

__all__ = ["fit", "predict", "predict_proba"]

Model = TypeVar("Model", bound=NaiveBayes)
# How many tallies one task merges.
FAN_IN = 8


def fit(estimator: Model, X: Any, y: Any, sample_weight: Any = None) -> Model:
    """Count each partition and merge the tallies in a tree. Returns a new, ordinary fitted model.

    Parameters
    ----------
    estimator : a tallybayes classifier, which is left as it is
    X : a Dask array, with dense or sparse blocks, or a Dask data frame
    y, sample_weight : Dask arrays or series, or vectors in memory, in the order of X's rows
    """
    model = clone(require_naive_bayes(estimator))
    X = _by_rows(X)
    settings = model._settings(X.shape[1] if isinstance(X, da.Array) else len(X.columns))
    parts = _partitions(X)
    labels = _partitions_like(X, y, "y")
    if sample_weight is None or np.isscalar(sample_weight):
        weights = [sample_weight] * len(parts)
    else:
        weights = _partitions_like(X, sample_weight, "sample_weight")
    shared = dask.delayed(settings, traverse=False)
    tallies = [
        dask.delayed(_count)(shared, number, *rows, model.n_threads)
        for number, rows in enumerate(zip(parts, labels, weights, strict=True))
    ]
    while len(tallies) > 1:
        tallies = [
            dask.delayed(_merge)(*tallies[k : k + FAN_IN]) for k in range(0, len(tallies), FAN_IN)
        ]
    tally = tallies[0].compute()
    if tally is None:
        raise ValueError("Found array with 0 sample(s): every partition of X is empty.")
    return model._adopt(tally)


def predict(model: Any, X: Any) -> Any:
    """Each row's class, as a lazy Dask array or, for a data frame, a lazy series."""
    return _map(model, X, "predict", np.empty(0, dtype=model.classes_.dtype))


def predict_proba(model: Any, X: Any) -> Any:
    """Each row's probabilities, as a lazy Dask array, or data frame with a column per class."""
    return _map(model, X, "predict_proba", np.empty((0, len(model.classes_))))


def _by_rows(X: Any) -> Any:
    if isinstance(X, dd.DataFrame):
        return X
    if not isinstance(X, da.Array) or X.ndim != 2:
        raise TypeError(
            f"X must be a 2-D Dask array or a Dask data frame, not {X!r:.200}. For data in memory, "
            "use the model's own methods."
        )
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


def _partitions(collection: Any) -> list[Any]:
    # Optimised one by one, X and y would each read and shuffle their source, maybe in two orders.
    parts = collection.to_delayed(optimize_graph=False)
    return parts if isinstance(parts, list) else parts.ravel().tolist()


def _lengths(collection: Any) -> tuple[Any, ...]:
    """The rows in each partition, NaN where Dask does not know them."""
    return (
        collection.chunks[0]
        if isinstance(collection, da.Array)
        else (np.nan,) * collection.npartitions
    )


def _measured_lengths(collection: Any) -> tuple[int, ...]:
    if not np.isnan(lengths := _lengths(collection)).any():
        return lengths
    return dask.compute(*(part.shape[0] for part in _partitions(collection)))


def _partitions_like(X: Any, vector: Any, name: str) -> list[Any]:
    """Cut a vector where X is cut. Unless both are cut alike already, that needs their lengths."""
    if not dask.is_dask_collection(vector):
        vector = as_array(vector)
        pieces, lengths = None, vector.shape[:1] or (0,)
    else:
        pieces, ours, theirs = _partitions(vector), _lengths(X), _lengths(vector)
        if np.array_equal(ours, theirs, equal_nan=True):
            return pieces
        lengths = _measured_lengths(vector)
    ends = np.cumsum(_measured_lengths(X))
    require_length(name, sum(lengths), ends[-1])
    if pieces is None:
        return [dask.delayed(piece, traverse=False) for piece in np.split(vector, ends[:-1])]
    blocks = [
        da.from_delayed(
            dask.delayed(np.ravel)(dask.delayed(as_array)(piece)),
            (length,),
            meta=np.empty(0, object),
        )
        for piece, length in zip(pieces, lengths, strict=True)
    ]
    return _partitions(da.concatenate(blocks).rechunk((tuple(np.diff(ends, prepend=0).tolist()),)))


def _count(
    settings: Settings, number: int, X: Any, y: Any, weights: Any, n_threads: int | None
) -> Tally | None:
    if X.shape[0] == len(y) == 0:
        return None
    try:
        require_length("y", len(y), X.shape[0])
        return count(settings, *read_rows(X, y, weights), n_threads, is_all_data=False)
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from error


def _merge(*tallies: Tally | None) -> Tally | None:
    found = [tally for tally in tallies if tally is not None]
    return merge_tallies(found, found[0].settings) if found else None


def _map(model: Any, X: Any, method: str, empty: np.ndarray) -> Any:
    # A copy, so that the lazy result stays that of today's model. One graph node holds it.
    shared, X = dask.delayed(copy.deepcopy(model), traverse=False), _by_rows(X)
    if isinstance(X, dd.DataFrame):
        meta = _labelled(empty, X._meta.index, model.classes_)
        return X.map_partitions(_score_frame, shared, method, empty, meta=meta)
    return da.blockwise(
        _score, "ik"[: empty.ndim], X, "ij", shared, None, method=method, empty=empty,
        new_axes={"k": empty.shape[1]} if empty.ndim == 2 else None, concatenate=True, meta=empty,
    )  # fmt: skip


def _score(block: Any, model: Any, method: str, empty: np.ndarray) -> np.ndarray:
    return getattr(model, method)(block) if block.shape[0] else empty


def _score_frame(frame: Any, model: Any, method: str, empty: np.ndarray) -> Any:
    return _labelled(_score(frame, model, method, empty), frame.index, model.classes_)


def _labelled(result: np.ndarray, index: Any, classes: np.ndarray) -> Any:
    if result.ndim == 2:
        return pd.DataFrame(result, index=index, columns=classes)
    return pd.Series(result, index=index, dtype=object if result.dtype.kind in "OU" else None)
