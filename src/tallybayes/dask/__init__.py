"""Fit and predict on Dask arrays and data frames. Only tallies travel between workers.

It runs on Dask's default scheduler, or on a `distributed` cluster while a client is active.
"""

import copy
import sys
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ..estimators import NaiveBayes
from ..estimators.naive_bayes import require_naive_bayes
from ..inputs.labels import require_length
from ..inputs.rows import read_rows
from ..model.counting import count
from ..model.merging import merge_tallies
from ..model.settings import Settings
from ..model.tally import Tally
from ..threads import thread_count

try:
    import dask
    import dask.array as da
    import dask.dataframe as dd
    import pandas as pd
    import pyarrow as pa
except ImportError as error:
    raise ImportError(
        'tallybayes.dask needs Dask. Install the extra with: pip install "path/to/tallybayes[dask]"'
    ) from error

from .objects import object_columns, with_objects
from .pairing import paired, partitions

__all__ = ["fit", "predict", "predict_proba"]

Estimator = TypeVar("Estimator", bound=NaiveBayes)
# How many tallies one task merges.
FAN_IN = 8


def fit(estimator: Estimator, X: Any, y: Any, sample_weight: Any = None) -> Estimator:
    """Count each partition and merge the tallies in a tree. Returns a new, ordinary fitted model.

    Parameters
    ----------
    estimator : a tallybayes classifier, which is left as it is
    X : a Dask array, with dense or sparse blocks, or a Dask data frame
    y, sample_weight : Dask arrays or series, or vectors in memory
        A series beside a data frame is matched by its index, and anything else by position. Where
        rows may have been moved so that neither is certain, a ValueError says what to pass instead.
    """
    model = clone(require_naive_bayes(estimator))
    X = with_objects(_by_rows(X))
    settings = model._settings(X.shape[1] if isinstance(X, da.Array) else len(X.columns))
    parts = partitions(X)
    labels = paired(X, with_objects(y), "y")
    if sample_weight is None or np.isscalar(sample_weight):
        weights = [sample_weight] * len(parts)
    else:
        weights = paired(X, with_objects(sample_weight), "sample_weight")
    shared = dask.delayed(settings, traverse=False)
    tallies = [
        dask.delayed(_count)(shared, number, *rows, model.n_threads, len(parts))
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


def _threads_each(n_threads: int | None, n_tasks: int) -> int:
    """Dask runs tasks side by side, so by default each takes only its share of the cores."""
    return n_threads or max(thread_count(None) // n_tasks, 1)


def _readable(block: Any) -> Any:
    """A block of the package `sparse` as SciPy's, unless its unstored cells are not zeros."""
    sparse_array: Any = getattr(sys.modules.get("sparse"), "SparseArray", ())
    if not isinstance(block, sparse_array):
        return block
    return block.asformat("coo").tocsr() if block.fill_value == 0 else block.todense()


def _count(
    settings: Settings,
    number: int,
    X: Any,
    y: Any,
    weights: Any,
    n_threads: int | None,
    n_tasks: int,
) -> Tally | None:
    if X.shape[0] == len(y) == 0:
        return None
    try:
        require_length("y", len(y), X.shape[0])
        rows = read_rows(_readable(X), y, weights, 1)
        return count(settings, rows, _threads_each(n_threads, n_tasks), is_all_data=False)
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from error


def _merge(*tallies: Tally | None) -> Tally | None:
    found = [tally for tally in tallies if tally is not None]
    return merge_tallies(found, found[0].settings) if found else None


def _map(model: Any, X: Any, method: str, empty: np.ndarray) -> Any:
    X = _by_rows(X)
    # A copy, so that the lazy result stays that of today's model. One graph node holds it.
    shared = dask.delayed(copy.deepcopy(model), traverse=False)
    shared = dask.delayed(_sharing_cores)(shared, X.npartitions)
    if isinstance(X, dd.DataFrame):
        # Dask aligns the result with the user's frame for free only if it is made from that frame.
        X = kept if object_columns((kept := with_objects(X))._meta) else X
        dtype = _label_dtype(model.classes_)
        meta = _labelled(empty, X._meta.index, model.classes_, dtype)
        return X.map_partitions(_score_frame, shared, method, empty, dtype, meta=meta)
    return da.blockwise(
        _score, "ik"[: empty.ndim], X, "ij", shared, None, method=method, empty=empty,
        new_axes={"k": empty.shape[1]} if empty.ndim == 2 else None, concatenate=True, meta=empty,
    )  # fmt: skip


def _sharing_cores(model: Any, n_tasks: int) -> Any:
    """Runs as a task, because the cores that count are the worker's."""
    inner = model
    while not isinstance(inner, NaiveBayes | None):
        if isinstance(inner, Pipeline):
            inner = inner[-1]
        else:
            inner = getattr(inner, "best_estimator_", getattr(inner, "estimator_", None))
    if inner is not None:
        inner.n_threads = _threads_each(inner.n_threads, n_tasks)
    return model


def _label_dtype(classes: np.ndarray) -> Any:
    """Dask takes a column of objects for text, and files need to know what it really holds."""
    if classes.dtype.kind not in "OSU":
        return classes.dtype
    labels = classes.tolist()
    if set(map(type, labels)) == {str}:
        return pd.StringDtype("pyarrow")
    if pd.api.types.infer_dtype(labels) in ("bytes", "date", "time", "decimal"):
        return pd.ArrowDtype(pa.array(labels).type)
    return object if isinstance(labels[0], str) else pd.Series(labels).dtype


def _score(block: Any, model: Any, method: str, empty: np.ndarray) -> np.ndarray:
    return getattr(model, method)(_readable(block)) if block.shape[0] else empty


def _score_frame(frame: Any, model: Any, method: str, empty: np.ndarray, dtype: Any) -> Any:
    return _labelled(_score(frame, model, method, empty), frame.index, model.classes_, dtype)


def _labelled(result: np.ndarray, index: Any, classes: np.ndarray, dtype: Any) -> Any:
    if result.ndim == 2:
        return pd.DataFrame(result, index=index, columns=classes)
    return pd.Series(result.astype(object) if result.dtype.kind == "S" else result, index, dtype)
