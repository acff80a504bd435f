"""Keep the decimals, dates and booleans that Dask would turn into text.

Dask converts every column of objects as it makes a frame. Here that conversion is put off past the
steps that only carry cells along. Any other step still gets the text that its author saw.
"""

from typing import Any

import dask.dataframe as dd
import pandas as pd
from dask.dataframe.dask_expr._expr import ArrowStringConversion, AsType

from .history import is_a, is_lazy_table

CARRIERS = (
    *("Projection", "Drop", "Assign", "RenameFrame", "RenameSeries", "ColumnsSetter", "ToFrame"),
    *("Filter", "DropnaFrame", "DropnaSeries", "Fillna", "AsType", "Sample", "LocBase", "Head"),
    *("Repartition", "Partitions", "Concat", "ResetIndex", "ClearDivisions"),
    *("ShuffleBase", "SortValues", "SetIndex", "Merge"),
)
# The operands that name the columns which such a step compares.
KEYS = ("by", "partitioning_index", "_other", "left_on", "right_on")


def with_objects(collection: Any) -> Any:
    if not is_lazy_table(collection):
        return collection
    return dd.dask_expr.new_collection(_rewritten(collection.expr, {})[0])


def object_columns(table: Any) -> dict[Any, Any]:
    return {name: cells for name, cells in pd.DataFrame(table).items() if cells.dtype == object}


def _rewritten(step: Any, done: dict[str, tuple[Any, bool]]) -> tuple[Any, bool]:
    """The new step, and whether its conversion is still put off."""
    if step._name not in done:
        done[step._name] = _rewrite(step, done)
    return done[step._name]


def _rewrite(step: Any, done: dict[str, tuple[Any, bool]]) -> tuple[Any, bool]:
    if is_a(step, "FromPandas") and step.pyarrow_strings_enabled:
        columns = object_columns(step.operand("frame")._data).values()
        if any(pd.api.types.infer_dtype(cells) not in ("string", "empty") for cells in columns):
            return step.substitute_parameters({"pyarrow_strings_enabled": False}), True
    if is_a(step, "IO"):
        return step, False
    if is_a(step, "ArrowStringConversion") and object_columns(step.frame._meta):
        return _rewritten(step.frame, done)[0], True
    operands, carries, is_put_off = [], is_a(step, *CARRIERS), False
    for operand in step.operands:
        if is_a(operand, "Expr"):
            operand, has_objects = _rewritten(operand, done)
            if has_objects:
                operand = (
                    _keys_as_text(step, operand) if carries else ArrowStringConversion(operand)
                )
                is_put_off = carries
        operands.append(operand)
    return type(step)(*operands), is_put_off


def _keys_as_text(step: Any, source: Any) -> Any:
    named = [step.operand(name) for name in KEYS if name in step._parameters]
    keys = [key for found in named for key in (found if isinstance(found, list) else [found])]
    objects = object_columns(source._meta)
    dtypes = {key: "string[pyarrow]" for key in keys if isinstance(key, str) and key in objects}
    return AsType(source, dtypes) if dtypes else source
