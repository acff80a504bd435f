"""Cut a vector, in memory or a Dask array, where the blocks of an array X end."""

import itertools
from typing import Any

import dask
import dask.array as da
import numpy as np
import scipy.sparse

from ..inputs.labels import COLLECTIONS, label_array, require_length


def lazy_blocks(array: Any) -> list[Any]:
    # Optimised one by one, X and y would each read a source that they share.
    return array.to_delayed(optimize_graph=False).ravel().tolist()


def block_lengths(array: Any) -> list[int]:
    """Takes a pass over the array if Dask does not know them."""
    if not np.isnan(array.chunks[0]).any():
        return list(array.chunks[0])
    return list(dask.compute(*(block.shape[0] for block in lazy_blocks(array))))


def cut(vector: Any, wanted: list[int], parameter: str) -> list[Any]:
    """Lazy pieces of the wanted lengths."""
    spans = list(itertools.pairwise(np.cumsum([0, *wanted])))
    if not isinstance(vector, da.Array):
        vector = _in_memory(vector)
        require_length(parameter, vector.shape[0], sum(wanted))
        return [dask.delayed(vector[start:stop], traverse=False) for start, stop in spans]
    if vector.ndim == 2:
        vector = vector.rechunk({1: -1})
    blocks, lengths = lazy_blocks(vector), block_lengths(vector)
    require_length(parameter, sum(lengths), sum(wanted))
    if lengths == wanted:
        return blocks
    block_starts = np.cumsum([0, *lengths[:-1]])
    return [_span_of(blocks, block_starts, start, stop) for start, stop in spans]


def _in_memory(vector: Any) -> Any:
    """An array that can be cut by rows, which may hold several labels each."""
    if scipy.sparse.issparse(vector):
        return vector.tocsr()
    if isinstance(vector, list | tuple) and any(isinstance(row, COLLECTIONS) for row in vector[:1]):
        return np.fromiter(vector, object)
    return np.atleast_1d(label_array(vector))


def _span_of(blocks: list[Any], block_starts: np.ndarray, start: int, stop: int) -> Any:
    first = int(block_starts.searchsorted(start, "right")) - 1
    # An empty span still takes its dtype from a block.
    end = max(int(block_starts.searchsorted(stop)), first + 1)
    pieces = [
        blocks[k][max(start - block_starts[k], 0) : stop - block_starts[k]]
        for k in range(first, end)
    ]
    return dask.delayed(_concatenate)(pieces)


def _concatenate(pieces: list[Any]) -> Any:
    if scipy.sparse.issparse(pieces[0]):
        return scipy.sparse.vstack(pieces)
    # The dtype of an empty piece is arbitrary, and would change that of the others.
    return np.ma.concatenate([piece for piece in pieces if len(piece)] or pieces)
