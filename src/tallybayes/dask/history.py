"""What a collection's graph tells about the order of its rows.

Dask has no public word on this. Steps are known by their class names, and one that is not known is
taken to move rows, so a change in Dask leads to a refusal and not to a wrong model.
"""

from collections.abc import Iterator
from typing import Any

import dask.dataframe as dd
import pandas as pd
from dask.base import tokenize

KEEP_ORDER = {
    *("BlockwiseIO", "DelayedsExpr", "_DelayedExpr", "Elemwise", "Repartition", "Categorize"),
    *("Filter", "Query", "DropnaFrame", "DropnaSeries", "LocSlice", "Head", "GetDummies"),
    *("FFill", "BFill", "Diff", "Shift", "CumulativeAggregations"),
}
# An array that was made from a frame has lost its steps, and only has the names of their tasks.
MOVING_TASKS = {
    *("diskshuffle", "taskshuffle", "simpleshuffle", "p2pshuffle", "hashjoinp2p", "broadcastjoin"),
    *("blockwisemerge", "merge_chunk", "sort_function", "sort_index", "set_index", "sample"),
}
# Those names do not tell all, so its order is only trusted beside rows that came from a frame too.
FROM_A_FRAME = "values"


def is_lazy_table(value: Any) -> bool:
    return isinstance(value, dd.DataFrame | dd.Series)


def is_a(step: Any, *names: str) -> bool:
    return any(cls.__name__ in names for cls in type(step).__mro__)


def _inputs(step: Any) -> list[Any]:
    """The steps that give this one rows. A scalar gives none."""
    return [found for found in step.dependencies() if is_a(found, "DelayedsExpr") or found.ndim]


def _steps(last: Any) -> Iterator[Any]:
    pending, seen = [last], set()
    while pending:
        if (step := pending.pop())._name not in seen:
            seen.add(step._name)
            yield step
            pending += [] if is_a(step, "IO") else _inputs(step)


def have_same_rows(one: Any, other: Any) -> bool:
    """Whether two lazy tables are computed cell by cell from the same partitions."""
    pending, origins, seen = [one.expr, other.expr], set(), set()
    while pending:
        if (step := pending.pop())._name not in seen:
            seen.add(step._name)
            if is_a(step, "Elemwise", "Categorize"):
                pending += _inputs(step)
            else:
                origins.add(step._name)
    return len(origins) == 1


def _sorted_index(step: Any) -> Any:
    """The index as it was, if this is a `from_pandas` that sorted it."""
    if is_a(step, "FromPandas") and step.sort:
        index = step.operand("frame")._data.index
        return None if index.is_monotonic_increasing else index
    return None


def _move(step: Any) -> str | None:
    """A name for what the step may do to the order of rows, or None if it keeps it."""
    if (index := _sorted_index(step)) is not None:
        return tokenize("sort", index)
    if is_a(step, "Concat"):
        keeps_order = step.axis == 0 and not step.interleave_partitions
    elif is_a(step, "Partitions"):
        keeps_order = list(step.partitions) == sorted(step.partitions)
    elif is_a(step, "FromGraph"):
        # Otherwise the frame was persisted, and what happened before is forgotten.
        keeps_order = step._name.startswith("from-dask-array")
    else:
        keeps_order = is_a(step, *KEEP_ORDER)
    return None if keeps_order else step._name


def _trace(collection: Any) -> tuple[set[str], set[str]]:
    """The names of all that may have moved the rows, and of all else that the rows went through."""
    if not hasattr(collection, "__dask_graph__"):
        return set(), set()
    graph = dict(collection.__dask_graph__())
    names = {str(key[0] if isinstance(key, tuple) else key) for key in graph}
    moves = {name for name in names if MOVING_TASKS.intersection(name.split("-"))}
    held = (getattr(task, "value", task) for task in graph.values())
    indexes = {
        tokenize(part.index)
        for part in held
        if isinstance(part, pd.DataFrame | pd.Series) and not isinstance(part.index, pd.RangeIndex)
    }
    if is_lazy_table(collection):
        names.add(FROM_A_FRAME)
        moves.update(filter(None, map(_move, _steps(collection.expr))))
    else:
        # Whether `from_pandas` had to sort these can no longer be seen.
        moves |= indexes | {FROM_A_FRAME for name in names if FROM_A_FRAME in name.split("-")}
    return moves, moves | names | indexes


def lone_moves(one: Any, other: Any) -> set[str]:
    """What may have moved the rows of one but not of the other. Either may be in memory."""
    (our_moves, ours), (their_moves, theirs) = _trace(one), _trace(other)
    return (our_moves - theirs) | (their_moves - ours)


def was_sorted_from(table: Any, index: Any) -> bool:
    """Whether `from_pandas` sorted rows that had this very index."""
    found = map(_sorted_index, _steps(table.expr))
    return any(before is not None and before.equals(index) for before in found)


def was_renumbered(table: Any, moves: set[str]) -> bool:
    """Whether rows got a new index in or after one of these moves, so that it tells nothing."""
    for step in _steps(table.expr) if is_lazy_table(table) else ():
        operands = dict(zip(step._parameters, step.operands, strict=False))
        if is_a(step, "Merge"):
            renumbers = not (operands["left_index"] and operands["right_index"])
        else:
            renumbers = is_a(step, "ResetIndex", "SetIndex", "SetIndexBlockwise", "AssignIndex")
        if (renumbers or operands.get("ignore_index")) and moves & set(map(_move, _steps(step))):
            return True
    return False
