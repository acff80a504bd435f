"""Lazy predictions for each partition of a Dask array or data frame."""

import copy
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse
from dask.dataframe.utils import make_meta
from sklearn.pipeline import Pipeline

from ..estimators import MultiLabelTextNB, NaiveBayesCV
from ..estimators.base import Classifier
from .tasks import readable, threads_each


def map_method(model: Any, X: Any, method: str, empty: np.ndarray) -> Any:
    """`empty` is the method's result for no rows."""
    # A copy, so that the lazy result stays that of today's model. One graph node holds it.
    shared = dask.delayed(copy.deepcopy(model), traverse=False)
    shared = dask.delayed(_sharing_cores)(shared, X.npartitions)
    if isinstance(X, da.Array):
        # The axes are i for rows, j for columns and k for classes.
        has_classes = empty.ndim == 2
        return da.blockwise(
            _score,
            "ik" if has_classes else "i",
            *(X, "ij"),
            *(shared, None),
            method=method,
            empty=empty,
            new_axes={"k": empty.shape[1]} if has_classes else None,
            concatenate=True,
            meta=empty,
        )
    frame = X.to_frame() if isinstance(X, dd.Series) else X
    dtype = _label_dtype(model.classes_)
    if isinstance(model, MultiLabelTextNB):
        dtype = pd.ArrowDtype(pa.list_(pa.array(model.classes_.tolist()).type))
    meta = _labelled(empty, make_meta(frame).index, model.classes_, dtype)
    return frame.map_partitions(_score_frame, shared, method, empty, dtype, meta=meta)


def _sharing_cores(model: Any, n_tasks: int) -> Any:
    """Runs as a task, because the cores that count are the worker's."""
    inner = model
    while not isinstance(inner, Classifier | None):
        if isinstance(inner, Pipeline):
            inner = inner[-1]
        else:
            inner = getattr(inner, "best_estimator_", getattr(inner, "estimator_", None))
    if isinstance(inner, NaiveBayesCV):
        inner = inner.estimator
    if inner is not None:
        inner.n_threads = threads_each(inner.n_threads, n_tasks)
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


def _score(rows: Any, model: Any, method: str, empty: np.ndarray) -> np.ndarray:
    result: Any = getattr(model, method)(readable(rows)) if rows.shape[0] else empty
    # Several labels a row come as lists, or as a sparse matrix.
    if isinstance(result, list):
        return np.fromiter(result, object)
    return result.toarray() if scipy.sparse.issparse(result) else result


def _score_frame(frame: Any, model: Any, method: str, empty: np.ndarray, dtype: Any) -> Any:
    return _labelled(_score(frame, model, method, empty), frame.index, model.classes_, dtype)


def _labelled(result: np.ndarray, index: Any, classes: np.ndarray, dtype: Any) -> Any:
    if result.ndim == 2:
        return pd.DataFrame(result, index=index, columns=classes)
    return pd.Series(result.astype(object) if result.dtype.kind == "S" else result, index, dtype)
