"""Give each partition of X the labels or weights of its own rows, or refuse."""

import itertools
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.dataframe.dask_expr._expr import are_co_aligned

from ..inputs.dense import as_array
from ..inputs.labels import require_length
from .history import have_same_rows, is_lazy_table, lone_moves, was_renumbered, was_sorted_from


def partitions(collection: Any) -> list[Any]:
    # Optimised one by one, X and y would each read and shuffle their source, maybe in two orders.
    parts = collection.to_delayed(optimize_graph=False)
    return parts if isinstance(parts, list) else parts.ravel().tolist()


def paired(X: Any, vector: Any, name: str) -> list[Any]:
    """A lazy piece of the vector for each partition of X."""
    if is_lazy_table(X) and (is_lazy_table(vector) or _is_pandas(vector)):
        return _paired_series(X, vector, name)
    if lone_moves(X, vector):
        raise _refusal(
            name, "one may have been sorted or shuffled, and there are no two indexes to match"
        )
    if not dask.is_dask_collection(vector) and not _is_pandas(vector):
        vector = np.atleast_1d(as_array(vector))
    return _cut(vector, _lengths(vector), _lengths(X), name)


def _is_pandas(value: Any) -> bool:
    return isinstance(value, pd.Series | pd.DataFrame)


def _refusal(name: str, reason: str, remedy: str = "") -> ValueError:
    return ValueError(
        f"Cannot tell which row of X each value of {name} belongs to: {reason}. "
        + (remedy or f"Keep {name} as a column of X's frame, and pass the frame and that series.")
    )


def _paired_series(X: Any, series: Any, name: str) -> list[Any]:
    is_lazy = is_lazy_table(series)
    if is_lazy and have_same_rows(X, series):
        return partitions(series)
    if not is_lazy and was_sorted_from(X, series.index):
        # The same sort puts even repeated labels in the same order.
        with dask.config.set({"dataframe.convert-string": False}):
            return _paired_series(X, dask.dataframe.from_pandas(series, X.npartitions), name)
    moves = lone_moves(X, series)
    is_key = X.index.name is not None and X.index.name == series.index.name
    if not is_key and (was_renumbered(X, moves) or was_renumbered(series, moves)):
        raise _refusal(name, "one got a new index when or after its rows were moved")
    if is_lazy and X.npartitions == series.npartitions and are_co_aligned(X.expr, series.expr):
        pieces = partitions(series)
    else:
        ours, theirs = dask.compute(_indexes(X), _indexes(series))
        our_lengths, their_lengths = list(map(len, ours)), list(map(len, theirs))
        require_length(name, sum(their_lengths), sum(our_lengths))
        if not moves and _go_by_position(ours, theirs, name):
            return _cut(series, their_lengths, our_lengths, name)
        whole = series.compute() if is_lazy else series
        pieces = _cut(_in_order(whole, _joined(ours), True, name), [len(whole)], our_lengths, name)
    # A shuffle may give the rows of a partition another order each time it runs.
    return [
        dask.delayed(_in_order)(piece, part.index, bool(moves), name)
        for piece, part in zip(pieces, partitions(X), strict=True)
    ]


def _indexes(table: Any) -> list[Any]:
    return [part.index for part in partitions(table)] if is_lazy_table(table) else [table.index]


def _joined(indexes: list[Any]) -> Any:
    return indexes[0].append(list(indexes[1:]))


def _only_counts_rows(indexes: list[Any]) -> bool:
    """Whether the index runs 0, 1, 2 and so on, maybe starting afresh, as readers make it."""
    index = _joined(indexes)
    if index.name is not None or not pd.api.types.is_integer_dtype(index) or index.hasnans:
        return False
    return bool(((np.diff(index, prepend=-1) == 1) | (index == 0)).all())


def _go_by_position(our_parts: list[Any], their_parts: list[Any], name: str) -> bool:
    """For rows that nothing has moved: whether their indexes have nothing to add."""
    ours, theirs = _joined(our_parts), _joined(their_parts)
    if ours.equals(theirs):
        return True
    if not (_only_counts_rows(our_parts) or _only_counts_rows(their_parts)):
        return False
    if ours.is_unique and theirs.is_unique and ours.isin(theirs).all():
        raise _refusal(
            name,
            "both are numbered from 0, but in different orders",
            "Sort both by their index to pair them by it, or reset both to pair them by position.",
        )
    return True


def _in_order(series: Any, index: Any, may_have_moved: bool, name: str) -> Any:
    require_length(name, len(series), len(index))
    if not may_have_moved and series.index.equals(index):
        return series
    # Tasks share indexes, and pandas fills an index's hash table without a lock.
    index, theirs = index.copy(deep=True), series.index.copy(deep=True)
    if not (index.is_unique and theirs.is_unique):
        raise _refusal(name, "their order may differ, and the index repeats labels")
    places = theirs.get_indexer(index)
    if (places < 0).any():
        raise _refusal(name, f"its index lacks the label {index[places < 0].tolist()[0]!r}")
    return series.iloc[places]


def _lengths(collection: Any) -> list[int]:
    if not dask.is_dask_collection(collection):
        return [len(collection)]
    if isinstance(collection, da.Array) and not np.isnan(collection.chunks[0]).any():
        return list(collection.chunks[0])
    return list(dask.compute(*(part.shape[0] for part in partitions(collection))))


def _cut(vector: Any, lengths: list[int], wanted: list[int], name: str) -> list[Any]:
    """Cut a vector whose partitions have these lengths into pieces of the wanted ones."""
    require_length(name, sum(lengths), sum(wanted))
    spans = itertools.pairwise(np.cumsum([0, *wanted]))
    if not dask.is_dask_collection(vector):
        return [dask.delayed(_slice(vector, *span), traverse=False) for span in spans]
    parts, starts, pieces = partitions(vector), np.cumsum([0, *lengths[:-1]]), []
    if lengths == wanted:
        return parts
    for start, stop in spans:
        first = starts.searchsorted(start, "right") - 1
        slices = [
            dask.delayed(_slice)(parts[k], max(start - starts[k], 0), stop - starts[k])
            for k in range(first, max(starts.searchsorted(stop), first + 1))
        ]
        pieces.append(dask.delayed(_concatenate)(slices))
    return pieces


def _slice(vector: Any, start: int, stop: int) -> Any:
    return getattr(vector, "iloc", vector)[start:stop]


def _concatenate(pieces: list[Any]) -> Any:
    # The dtype of an empty piece is arbitrary, and would change that of the others.
    pieces = [piece for piece in pieces if len(piece)] or pieces
    return pd.concat(pieces) if _is_pandas(pieces[0]) else np.ma.concatenate(pieces)
