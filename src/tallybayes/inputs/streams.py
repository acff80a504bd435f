"""Rows that can be read once, a batch at a time: Arrow streams, and iterators of tables."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Reals
from .frames import ARROW, recognise_frame
from .labels import check_weights

# Arrow's batches are joined up to this size. Short ones would cost more than their rows, and
# the first would tell too little of the columns' kinds.
BATCH_ROWS, BATCH_CELLS, BATCH_BYTES, BATCH_CHUNKS = 2**17, 2**22, 2**26, 2**14
# A slice reports the bytes of the whole, so those alone never end a batch sooner than this.
FEWEST_ROWS = 2**10


def _read_c_stream(X: Any) -> Iterable[Any]:
    import pyarrow as pa

    return pa.RecordBatchReader.from_stream(X)


# By a method that the source has: iterators, DuckDB's relations, Arrow's protocol, and
# PyArrow's datasets and files.
OPENERS: dict[str, Callable[[Any], Iterable[Any]]] = {
    "__next__": iter,
    "to_arrow_reader": lambda X: X.to_arrow_reader(BATCH_ROWS),
    "__arrow_c_stream__": _read_c_stream,
    "to_batches": lambda X: X.to_batches(),
    "iter_batches": lambda X: X.iter_batches(),
}


def _find_opener(cls: Any) -> Callable[[Any], Iterable[Any]] | None:
    # Tables and series in memory offer streams too.
    methods = () if hasattr(cls, "__array__") else OPENERS
    return next((OPENERS[method] for method in methods if hasattr(cls, method)), None)


# Every prediction asks.
_opener: Callable[[type], Any] = functools.lru_cache(maxsize=256)(_find_opener)


def is_stream(X: Any) -> bool:
    return _opener(type(X)) is not None


def refuse_stream(X: Any) -> None:
    if is_stream(X):
        raise ValueError(
            f"X is a stream ({type(X).__name__}), which can be read only once, but this call needs "
            "all its rows in memory. Read it into a table, or pass one batch at a time. A model "
            "that needs two passes can fit on a sample, and learn the rest with update (AutoNB, "
            "NaiveBayesCV) or partial_fit (TextNB)."
        )


def _tables(X: Any) -> Iterator[Any]:
    items = iter(_opener(type(X))(X))
    for first in items:
        if not recognise_frame(first):
            # An iterator of single texts or records is a list that has not been written out.
            yield [first, *items]
            return
        items = itertools.chain([first], items)
        del first
        break
    yield from _joined(items)


def _joined(items: Iterator[Any]) -> Iterator[Any]:
    parts: list[Any] = []
    n_rows = n_bytes = 0
    for item in items:
        if not (found := recognise_frame(item)):
            raise TypeError(f"X is a stream of tables, but also holds a {type(item).__name__}.")
        library, table = found
        if not len(table):
            continue
        if parts and (library is not ARROW or table.schema != parts[0].schema):
            yield _emptied(parts)
        if library is not ARROW:
            yield table
            continue
        if not parts:
            n_rows = n_bytes = 0
        parts.append(table)
        n_rows, n_bytes = n_rows + len(table), n_bytes + table.get_total_buffer_size()
        is_large = n_bytes >= BATCH_BYTES or n_rows * table.num_columns >= BATCH_CELLS
        if n_rows >= (FEWEST_ROWS if is_large else BATCH_ROWS) or len(parts) >= BATCH_CHUNKS:
            yield _emptied(parts)
    if parts:
        yield _emptied(parts)


def _emptied(parts: list[Any]) -> Any:
    import pyarrow as pa

    table = pa.concat_tables(parts)
    parts.clear()
    return table


class Batch(NamedTuple):
    X: Any
    sample_weight: Any
    # Whether the stream has no other.
    is_only: bool


def map_batches[Result](
    function: Callable[[Batch], Result], X: Any, sample_weight: Any = None
) -> list[Result]:
    """Call the function on each batch of a stream, in order. The weights are a number or one per
    row of the whole stream."""
    weights: Reals | None = None
    if np.ndim(sample_weight):
        weights = check_weights(sample_weight, len(sample_weight))
    tables, results, start = _tables(X), [], 0
    ahead = list(itertools.islice(tables, 2))
    if not ahead:
        raise ValueError(
            "Found a stream with 0 sample(s) while a minimum of 1 is required. If it has been read "
            "before, open it again."
        )
    is_only = len(ahead) == 1
    for table in itertools.chain((ahead.pop(0) for _ in range(len(ahead))), tables):
        stop = start + len(table)
        if weights is not None and (stop != len(weights) if is_only else stop > len(weights)):
            raise _unequal(f"{'at least ' * (not is_only)}{stop}", weights)
        own = sample_weight if weights is None else weights[start:stop]
        with _counting_from(start):
            results.append(function(Batch(table, own, is_only)))
        start = stop
    if weights is not None and start != len(weights):
        raise _unequal(str(start), weights)
    return results


def learn_batches(
    learn: Callable[[Batch], None], X: Any, y: Any, sample_weight: Any, is_streamed: bool
) -> None:
    """X that is no stream is the only batch."""
    if is_streamed:
        require_label_name(y)
        map_batches(learn, X, sample_weight)
    else:
        learn(Batch(X, sample_weight, is_only=True))


def _unequal(n_rows: str, weights: Reals) -> ValueError:
    return ValueError(f"The stream has {n_rows} rows, but sample_weight has {len(weights)}.")


@contextlib.contextmanager
def _counting_from(start: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if not start:
            raise
        raise ValueError(f"Counting from row {start} of the stream: {error}") from error


def stacked(parts: list[np.ndarray]) -> np.ndarray:
    """Like `np.concatenate`, but it frees each part as it goes, so no row is held twice."""
    stop = sum(map(len, parts))
    out = np.empty((stop, *parts[0].shape[1:]), parts[0].dtype)
    while parts:
        part = parts.pop()
        out[stop - len(part) : stop] = part
        stop -= len(part)
    return out


def require_label_name(y: Any) -> None:
    if not isinstance(y, str):
        raise ValueError(
            "X is a stream, so y must be the name of its column of labels, such as y='label'. To "
            "give the labels apart, read X into a table or a list."
        )
