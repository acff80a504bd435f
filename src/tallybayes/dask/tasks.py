"""What the tasks of every fit and prediction share."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import dask

from ..inputs.labels import require_length
from ..threads import thread_count

# How many results one task joins.
FAN_IN = 8
NO_ROWS = "Found array with 0 sample(s): every partition of X is empty."


def in_tree(join: Callable[..., Any], tasks: list[Any]) -> Any:
    while len(tasks) > 1:
        tasks = [dask.delayed(join)(*tasks[k : k + FAN_IN]) for k in range(0, len(tasks), FAN_IN)]
    return tasks[0]


def threads_each(n_threads: int | None, n_tasks: int) -> int:
    """Dask runs tasks side by side, so by default each takes only some of the cores."""
    return n_threads or max(thread_count(None) // n_tasks, 1)


def readable(block: Any) -> Any:
    """A block of the package `sparse` as SciPy's, unless its unstored cells are not zeros."""
    sparse_array: Any = getattr(sys.modules.get("sparse"), "SparseArray", ())
    if not isinstance(block, sparse_array):
        return block
    return block.asformat("coo").tocsr() if block.fill_value == 0 else block.todense()


@contextlib.contextmanager
def in_partition(number: int, X: Any, y: Any) -> Iterator[None]:
    """Say where a refusal arose."""
    try:
        require_length("y", y.shape[0], X.shape[0])
        yield
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from error
