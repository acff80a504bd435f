"""Rows that can be read once, a batch at a time: Arrow streams, and iterators of frames."""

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
BATCH_ROWS = 2**17
# Wide or heavy rows end a batch sooner, to bound its memory.
BATCH_CELLS = 2**22
BATCH_BYTES = 2**26
# Each chunk costs memory and time of its own, however few rows it has.
BATCH_CHUNKS = 2**14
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
    # Frames and series in memory offer streams too.
    if hasattr(cls, "__array__"):
        return None
    return next((opener for method, opener in OPENERS.items() if hasattr(cls, method)), None)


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


def _frames(X: Any) -> Iterator[Any]:
    items = iter(_opener(type(X))(X))
    ahead = list(itertools.islice(items, 1))
    if ahead and not recognise_frame(ahead[0]):
        # An iterator of single texts or records is a list that has not been written out.
        yield [*ahead, *items]
    else:
        yield from _joined(itertools.chain(_drained(ahead), items))


def _drained(items: list[Any]) -> Iterator[Any]:
    """Empties the list, so that a batch is freed as soon as it has been used."""
    while items:
        yield items.pop(0)


def _joined(items: Iterator[Any]) -> Iterator[Any]:
    waiting: list[Any] = []
    n_rows = n_bytes = 0
    for item in items:
        if not (found := recognise_frame(item)):
            raise TypeError(f"X is a stream of tables, but also holds a {type(item).__name__}.")
        library, frame = found
        if not len(frame):
            continue
        if waiting and (library is not ARROW or frame.schema != waiting[0].schema):
            yield _emptied(waiting)
        if library is not ARROW:
            yield frame
            continue
        if not waiting:
            n_rows = n_bytes = 0
        waiting.append(frame)
        n_rows, n_bytes = n_rows + len(frame), n_bytes + frame.get_total_buffer_size()
        is_large = n_bytes >= BATCH_BYTES or n_rows * frame.num_columns >= BATCH_CELLS
        if n_rows >= (FEWEST_ROWS if is_large else BATCH_ROWS) or len(waiting) >= BATCH_CHUNKS:
            yield _emptied(waiting)
    if waiting:
        yield _emptied(waiting)


def _emptied(waiting: list[Any]) -> Any:
    import pyarrow as pa

    frame = pa.concat_tables(waiting)
    waiting.clear()
    return frame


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
    frames, results, start = _frames(X), [], 0
    ahead = list(itertools.islice(frames, 2))
    if not ahead:
        raise ValueError(
            "Found a stream with 0 sample(s) while a minimum of 1 is required. If it has been read "
            "before, open it again."
        )
    is_only = len(ahead) == 1
    for frame in itertools.chain(_drained(ahead), frames):
        stop = start + len(frame)
        if weights is not None and (stop != len(weights) if is_only else stop > len(weights)):
            raise _unequal(str(stop) if is_only else f"at least {stop}", weights)
        own = sample_weight if weights is None else weights[start:stop]
        with _counting_from(start):
            results.append(function(Batch(frame, own, is_only)))
        start = stop
    if weights is not None and start != len(weights):
        raise _unequal(str(start), weights)
    return results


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


def stacked(results: list[np.ndarray]) -> np.ndarray:
    """Like `np.concatenate`, but it frees each result as it goes, so no row is held twice."""
    stop = sum(map(len, results))
    out = np.empty((stop, *results[0].shape[1:]), results[0].dtype)
    while results:
        last = results.pop()
        out[stop - len(last) : stop] = last
        stop -= len(last)
    return out


def require_label_name(y: Any) -> None:
    if not isinstance(y, str):
        raise ValueError(
            "X is a stream, so y must be the name of its column of labels, such as y='label'. To "
            "give the labels apart, read X into a table or a list."
        )
