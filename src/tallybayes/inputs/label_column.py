"""The labels or the groups as a column of X, which an argument names."""

from typing import Any

from .frames import recognise_frame
from .records import as_records, cells_of
from .records.spelling import folded
from .streams import refuse_stream


def split_labels(X: Any, y: Any, argument: str = "y") -> tuple[Any, Any]:
    """If y names a column: X without it, and that column. Records keep the key."""
    if not isinstance(y, str):
        return X, y
    refuse_stream(X)
    if found := recognise_frame(X):
        library, frame = found
        names = library.labels(frame)
        if names.count(y) > 1:
            raise ValueError(f"Expected unique column names, but X has {y!r} twice. Rename one.")
        if y not in names:
            raise _no_such_column(argument, y, names)
        return library.without(frame, y), library.series(frame, names.index(y))
    if records := as_records(X):
        # A list in the only record is its labels, unless its other keys have lists too.
        others = [key for key in records[0] if key != y] if len(records) == 1 else []
        labels = cells_of(records, (y, *others), None)[:, 0]
        if not any(y in record for record in records):
            raise _no_such_column(argument, y, list(records[0]))
        return X, labels.tolist()
    raise ValueError(
        f"{argument}={y!r} is taken as the name of a column, but X has no named columns. Pass a "
        f"table or records as X, or one label per row as {argument}."
    )


def _no_such_column(argument: str, y: str, names: list[Any]) -> ValueError:
    if meant := [name for name in names if isinstance(name, str) and folded(name) == folded(y)]:
        remedy = f"Did you mean {meant[0]!r}?"
    else:
        remedy = (
            f"Its columns are {names!r:.200}. If {argument} is one row's label, put it in a list."
        )
    return ValueError(
        f"{argument}={y!r} is taken as the name of a column, but X has none such. {remedy}"
    )


def without_column(X: Any, name: str | None) -> Any:
    """X as it is, unless it is a frame with this column."""
    if name is None or not (found := recognise_frame(X)):
        return X
    library, frame = found
    return library.without(frame, name) if name in library.labels(frame) else X
