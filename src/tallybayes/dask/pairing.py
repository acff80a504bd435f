"""Give each partition of X the labels and weights of its own rows, or refuse.

The rows of a frame have no fixed places: a shuffle may give another order each time it runs, and an
index may repeat or be made anew. So X, y and the weights are all cut from one partition of one
frame, in one task. Arrays have fixed places, and are paired by those.
"""

from typing import Any, NamedTuple

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.tokenize import tokenize

from .cutting import block_lengths, cut, lazy_blocks


class Partition(NamedTuple):
    X: Any
    y: Any
    weights: Any


def pair(X: Any, y: Any, sample_weight: Any) -> tuple[Any, list[Any]]:
    """X without the columns that y and the weights name, and a lazy `Partition` for each of X's."""
    if isinstance(X, da.Array):
        return X, _pair_by_position(X, y, sample_weight)
    return _pair_columns(X, y, sample_weight)


def _is_uniform(sample_weight: Any) -> bool:
    return sample_weight is None or (
        np.isscalar(sample_weight) and not isinstance(sample_weight, str)
    )


def _refusal(parameter: str, reason: str) -> ValueError:
    return ValueError(f"Cannot tell which row of X each value of {parameter} belongs to: {reason}")


def _pair_by_position(X: Any, y: Any, sample_weight: Any) -> list[Any]:
    _require_array(y, "y")
    _require_array(sample_weight, "sample_weight")
    blocks, lengths = lazy_blocks(X), block_lengths(X)
    labels = cut(y, lengths, "y")
    if _is_uniform(sample_weight):
        weights = [sample_weight] * len(blocks)
    else:
        weights = cut(sample_weight, lengths, "sample_weight")
    return list(map(dask.delayed(Partition), blocks, labels, weights, strict=True))


def _require_array(vector: Any, parameter: str) -> None:
    if isinstance(vector, str):
        raise _no_such_column(parameter, vector)
    if isinstance(vector, dd.Series | dd.DataFrame | pd.Series | pd.DataFrame):
        raise _refusal(
            parameter,
            f"X is an array, which has no index, and {parameter} is a {type(vector).__name__}. "
            "If both come from one frame, pass its columns: fit(model, frame[features], "
            f"frame['label']). If they are in the same order, pass {parameter} as an array.",
        )


def _no_such_column(parameter: str, name: str) -> ValueError:
    return ValueError(
        f"{parameter}={name!r} is taken as the name of a column, but X has none such."
    )


def _pair_columns(X: Any, y: Any, sample_weight: Any) -> tuple[Any, list[Any]]:
    given = {"y": y} if _is_uniform(sample_weight) else {"y": y, "sample_weight": sample_weight}
    columns = {parameter: _as_series(X, value, parameter) for parameter, value in given.items()}
    frame = _selected_from(X)
    for parameter, series in columns.items():
        if frame.ndim != 2 or tokenize(_selected_from(series)) != tokenize(frame):
            raise _not_a_column(parameter)

    named = [value for value in given.values() if isinstance(value, str)]
    features = [X.name] if isinstance(X, dd.Series) else [c for c in X.columns if c not in named]
    names = {parameter: series.name for parameter, series in columns.items()}
    uniform_weight = sample_weight if _is_uniform(sample_weight) else None
    selection = dask.delayed((features, names), traverse=False)
    partitions = [
        dask.delayed(_split)(rows, selection, uniform_weight)
        for rows in frame.to_delayed(optimize_graph=False)
    ]
    return frame[features], partitions


def _split(
    rows: Any, selection: tuple[list[Any], dict[str, Any]], uniform_weight: Any
) -> Partition:
    features, names = selection
    weights = rows[names["sample_weight"]] if "sample_weight" in names else uniform_weight
    return Partition(rows[features], rows[names["y"]], weights)


def _as_series(X: Any, value: Any, parameter: str) -> Any:
    if isinstance(value, str):
        if isinstance(X, dd.Series) or value not in X.columns:
            raise _no_such_column(parameter, value)
        return X[value]
    if not isinstance(value, dd.Series):
        raise _not_a_column(parameter)
    return value


def _not_a_column(parameter: str) -> ValueError:
    return _refusal(
        parameter,
        f"X and {parameter} are not plain columns of one Dask data frame. Put them in one, with "
        "assign or merge, or before from_pandas. Filter, convert or persist that frame, and "
        "select last: fit(model, frame[features], frame['label']), or fit(model, frame, 'label').",
    )


def _selected_from(collection: Any) -> Any:
    """The frame whose columns these are. Any step but a choice of columns makes another frame."""
    sources = collection.expr.dependencies()
    if len(sources) != 1 or sources[0].ndim != 2:
        return collection
    source = dd.DataFrame(sources[0])
    # Dask has no public names for these two steps, so they are known by an example of each.
    selections = type(source[[]].expr), type(source.drop(columns=[]).expr)
    return _selected_from(source) if type(collection.expr) in selections else collection
