"""Fit and predict on Dask arrays and data frames. Only tallies travel between workers.

It runs on Dask's default scheduler, or on a `distributed` cluster while a client is active.
"""

import copy
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ..estimators import AutoNB, NaiveBayes, TextNB
from ..estimators.naive_bayes import require_naive_bayes
from ..estimators.naive_bayes_cv import NaiveBayesCV
from ..inputs.rows import read_rows
from ..model.counting import count
from ..model.merging import merge_tallies
from ..model.settings import Settings
from ..model.tally import Tally
from ..text.state import TextModel, TextSettings, merge_text_models
from ..text.term_counting import count_terms, read_text_rows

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

from .auto import fit_auto
from .free_text import first_runs, free_columns, join_runs, open_columns
from .objects import object_columns, with_objects
from .pairing import paired, partitions
from .tasks import NO_ROWS, in_partition, in_tree, readable, threads_each

__all__ = ["fit", "predict", "predict_proba"]

# How many partitions give the first guess at which columns are free text.
GUESSED_FROM = 4


def fit[Estimator: AutoNB | NaiveBayes | TextNB](
    estimator: Estimator, X: Any, y: Any, sample_weight: Any = None
) -> Estimator:
    """Count each partition and merge the tallies in a tree. Returns a new, ordinary fitted model.

    Parameters
    ----------
    estimator : a tallybayes classifier, which is left as it is
        `TextNB` also takes a series or a 1-D array as X, and gets its default weights. `AutoNB`
        reads X twice: for a sample, and to count.
    X : a Dask array, with dense or sparse blocks, or a Dask data frame
    y, sample_weight : Dask arrays or series, or vectors in memory. y may name a column of X
        A series beside a data frame is matched by its index, and anything else by position. Where
        rows may have been moved so that neither is certain, a ValueError says what to pass instead.
    """
    if isinstance(estimator, NaiveBayesCV):
        raise TypeError("NaiveBayesCV needs its rows in memory. Fit it on a sample, and update it.")
    is_plain = not isinstance(estimator, AutoNB | TextNB)
    model = clone(require_naive_bayes(estimator) if is_plain else estimator)
    if (label := y if isinstance(y, str) else None) is not None:
        if label not in getattr(X, "columns", ()):
            raise ValueError(f"y={y!r} is taken as the name of a column, but X has none such.")
        X, y = X.drop(columns=label), X[label]
    X = with_objects(_by_rows(X, model))
    n_columns = X.shape[1] if isinstance(X, da.Array) else len(X.columns)
    settings = (model._settings(n_columns) if is_plain else model._settings()).with_columns(label)
    parts = partitions(X)
    labels = paired(X, with_objects(y), "y")
    if sample_weight is None or np.isscalar(sample_weight):
        weights = [sample_weight] * len(parts)
    else:
        weights = paired(X, with_objects(sample_weight), "sample_weight")
    if isinstance(model, AutoNB):
        model._model = fit_auto(
            settings, list(zip(parts, labels, weights, strict=True)), model._checked_threads()
        )
        return model
    shared = dask.delayed(settings, traverse=False)

    def counted(free_text: Any) -> Any:
        tallies = [
            dask.delayed(_count)(shared, free_text, number, *rows, model.n_threads, len(parts))
            for number, rows in enumerate(zip(parts, labels, weights, strict=True))
        ]
        return in_tree(_merge, tallies)

    if columns := open_columns(settings, X):
        # To wait for the verdict would keep all partitions in memory, so counting goes by a guess.
        runs = [
            dask.delayed(first_runs)(*pair, columns) for pair in zip(parts, weights, strict=True)
        ]
        guess = dask.delayed(free_columns)(*runs[:GUESSED_FROM])
        verdict = dask.delayed(free_columns)(in_tree(join_runs, runs))
        tally, guess, verdict = dask.compute(counted(guess), guess, verdict)
        if guess != verdict:
            tally = counted(verdict).compute()
    else:
        tally = counted(set()).compute()
    if tally is None:
        raise ValueError(NO_ROWS)
    return model._adopt(tally)


def predict(model: Any, X: Any) -> Any:
    """Each row's class, as a lazy Dask array or, for a data frame, a lazy series."""
    return _map(model, X, "predict", np.empty(0, dtype=model.classes_.dtype))


def predict_proba(model: Any, X: Any) -> Any:
    """Each row's probabilities, as a lazy Dask array, or data frame with a column per class."""
    return _map(model, X, "predict_proba", np.empty((0, len(model.classes_))))


def _by_rows(X: Any, model: Any) -> Any:
    if isinstance(model, TextNB) and isinstance(X, dd.Series | da.Array) and X.ndim == 1:
        X = X.to_frame() if isinstance(X, dd.Series) else X[:, None]
    if isinstance(X, dd.DataFrame):
        return X
    if not isinstance(X, da.Array) or X.ndim != 2:
        raise TypeError(
            f"X must be a 2-D Dask array or a Dask data frame, not {X!r:.200}. For data in memory, "
            "use the model's own methods."
        )
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


def _count(
    settings: Settings,
    free_text: set[int],
    number: int,
    X: Any,
    y: Any,
    weights: Any,
    n_threads: int | None,
    n_tasks: int,
) -> Tally | TextModel | None:
    if X.shape[0] == len(y) == 0:
        return None
    with in_partition(number, X, y):
        n_threads = threads_each(n_threads, n_tasks)
        if isinstance(settings, TextSettings):
            texts = read_text_rows(X, y, weights)
            counts = count_terms(texts, settings.wanted, settings.max_terms, n_threads)[0]
            return TextModel.unweighted(settings, texts.classes, counts)
        rows = read_rows(readable(X), y, weights, 1)
        return count(settings, rows, n_threads, is_all_data=False, free_text=free_text)


def _merge(*tallies: Any) -> Tally | TextModel | None:
    found = [tally for tally in tallies if tally is not None]
    if found and isinstance(found[0], TextModel):
        return merge_text_models(found, 1)
    return merge_tallies(found, found[0].settings) if found else None


def _map(model: Any, X: Any, method: str, empty: np.ndarray) -> Any:
    X = _by_rows(X, model)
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
    while not isinstance(inner, AutoNB | NaiveBayes | TextNB | None):
        if isinstance(inner, Pipeline):
            inner = inner[-1]
        else:
            inner = getattr(inner, "best_estimator_", getattr(inner, "estimator_", None))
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


def _score(block: Any, model: Any, method: str, empty: np.ndarray) -> np.ndarray:
    return getattr(model, method)(readable(block)) if block.shape[0] else empty


def _score_frame(frame: Any, model: Any, method: str, empty: np.ndarray, dtype: Any) -> Any:
    return _labelled(_score(frame, model, method, empty), frame.index, model.classes_, dtype)


def _labelled(result: np.ndarray, index: Any, classes: np.ndarray, dtype: Any) -> Any:
    if result.ndim == 2:
        return pd.DataFrame(result, index=index, columns=classes)
    return pd.Series(result.astype(object) if result.dtype.kind == "S" else result, index, dtype)
