"""The labels as a column of X, which y names."""

import difflib
from typing import Any

from .frames import recognise_frame
from .records import as_records, cells_of
from .streams import refuse_stream


def split_labels(X: Any, y: Any) -> tuple[Any, Any]:
    """If y names a column: X without it, and that column. Records keep the key."""
    if not isinstance(y, str):
        return X, y
    refuse_stream(X)
    if found := recognise_frame(X):
        library, table = found
        names = library.labels(table)
        if names.count(y) > 1:
            raise ValueError(f"Expected unique column names, but X has {y!r} twice. Rename one.")
        if y in names:
            return library.without(table, y), library.series(table, names.index(y))
    elif records := as_records(X):
        labels = cells_of(records, (y,), None)[:, 0]
        if any(y in record for record in records):
            return X, labels.tolist()
        names = list(records[0])
    else:
        raise ValueError(
            f"y={y!r} is taken as the name of a column, but X has no named columns. Pass a table "
            "or records as X, or one label per row as y."
        )
    near = difflib.get_close_matches(y, [name for name in names if isinstance(name, str)], 1)
    remedy = f"Did you mean {near[0]!r}?" if near else "If it is one row's label, put it in a list."
    raise ValueError(f"y={y!r} is taken as the name of a column, but X has none such. {remedy}")


def without_column(X: Any, name: str | None) -> Any:
    """X as it is, unless it is a table with this column."""
    if name is not None and (found := recognise_frame(X)) and name in found[0].labels(found[1]):
        return found[0].without(found[1], name)
    return X
