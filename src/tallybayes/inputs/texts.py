"""A column of raw text, from any container."""

import importlib.util
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any, NoReturn, Self

import numpy as np
import scipy.sparse

from ..arrays import Positions
from ..kernels.reading.records import all_keys
from ..kernels.text.texts import Texts
from ..threads import plan
from .base import Input, Names
from .cells import TEXT, plain, type_name
from .frames import ARROW, POLARS, recognise_frame, recognise_series
from .label_column import split_labels, without_column
from .records import Records, RecordsInput, as_records
from .records.spelling import spelling_of
from .streams import is_stream, refuse_stream

WANTED = "a list, array or Series of strings, or a table of one such column"
# Up to this many strings are read faster as Python's objects than through Arrow's buffers.
FEW_TEXTS = 64
# What scoring a text of unknown length costs, in the planner's unit.
TEXT_WORK = 2**12
# So many of a frame's texts are enough to tell their mean length.
MEASURED_ROWS = 512


class TextInput(Input):
    """X as one column of texts, which only a text part can read."""

    n_columns = 1

    def __init__(self, texts: Texts, names: Names = None) -> None:
        self.texts, self.names, self.n_rows = texts, names, len(texts)

    def take(self, rows: slice | Positions) -> Self:
        chosen = np.arange(*rows.indices(self.n_rows)) if isinstance(rows, slice) else rows
        return type(self)(self.texts.take(chosen), self.names)

    def stored_types(self, columns: Positions) -> dict[str | None, Positions]:
        return {TEXT: columns}

    def numbers(self, columns: Positions | None) -> NoReturn:
        raise TypeError("Texts are no numbers.")

    def column(self, column: int, rows: slice | None) -> NoReturn:
        raise TypeError("texts are kept only as their tokens")

    def holds_uint8(self, columns: Positions) -> bool:
        return False

    def narrow_floats(self) -> dict[np.dtype, Positions]:
        return {}


def column_strings(data: Input, column: int) -> list[str]:
    """A missing text is empty."""
    codes, values = data.distinct(column)
    require_strings(data, column, values)
    return np.array([*(value or "" for value in values), ""], dtype=object)[codes].tolist()


def column_texts(data: Input, column: int) -> Texts:
    return data.texts if isinstance(data, TextInput) else read_texts(column_strings(data, column))


def text_bytes(data: Input, column: int) -> int:
    """About how much text the column holds. In a frame, rows spread over it tell."""
    if isinstance(data, TextInput):
        return data.texts.n_bytes
    rows = np.arange(0, data.n_rows, max(data.n_rows // MEASURED_ROWS, 1))
    return column_texts(data.take(rows), column).n_bytes * data.n_rows // len(rows)


def text_spans(data: Input) -> list[plan.Range]:
    """How to cut rows that hold texts for threads."""
    if isinstance(data, TextInput):
        if 0 < data.n_rows <= FEW_TEXTS and data.texts.n_bytes <= plan.MIN_SPAN_BYTES:
            return [(0, data.n_rows)]
        return [(span.start, span.stop) for span in plan.text_spans(data.texts.sizes())]
    return plan.scoring_spans(data.n_rows, TEXT_WORK, 1, data.converted_rows)


def require_strings(data: Input, column: int, values: list[Any]) -> None:
    for value in values:
        if value is not None and type(value) is not str:
            raise ValueError(
                f"The kind of {data.describe(column)} is text, but it holds the "
                f"{type_name(type(value))} value {value!r}. Read all of it as strings."
            )


def read_texts(X: Any) -> Texts:
    """Check and normalise the texts. A missing one is empty."""
    texts = Texts()
    if type(X) is list and X and type(X[0]) is str:
        texts.add_objects(X, _require_missing)
        return texts
    if found := recognise_frame(X):
        library, frame = found
        _require_one_column(len(library.labels(frame)))
        X = library.series(frame, 0)
    if (column := _arrow_column(X)) is None:
        texts.add_objects(_cells(X), _require_missing)
    else:
        for chunk in column.chunks:
            _add_arrow(texts, chunk)
    if not len(texts):
        raise ValueError("Found array with 0 sample(s) while a minimum of 1 is required.")
    return texts


def texts_in(X: Any, text: str | None, label: str | None) -> Any:
    """The texts under the name that a fit found, or else X without the column of labels."""
    if type(X) is list and X and type(X[0]) is str:
        return X
    if records := as_records(X):
        text = _key_of_text(records, label) if text is None else text
        spelling = spelling_of((text,), () if label is None else (label,))
        return RecordsInput(records).with_names(spelling).values[:, 0].tolist()
    if text is not None and (found := recognise_frame(X)):
        library, frame = found
        names = library.labels(frame)
        if names.count(text) == 1:
            return library.series(frame, names.index(text))
        if all(isinstance(name, str) for name in names) and text not in names:
            raise ValueError(
                f"The model was fitted on the column {text!r}, which X does not have. Rename the "
                "column of text, or pass it alone as a Series."
            )
    return without_column(X, label)


def _key_of_text(records: Records, label: str | None) -> Any:
    keys = [key for key in all_keys(records)[0] if key != label]
    _require_one_column(len(keys))
    return keys[0]


def labelled_texts(
    X: Any, y: Any, text: str | None = None, label: str | None = None
) -> tuple[Any, Any, str | None]:
    """The texts, the labels that y holds or names, and the name of the texts' column."""
    features, labels = split_labels(X, y)
    label = y if isinstance(y, str) else label
    texts = texts_in(features, text, label)
    if text is None and (records := as_records(features)):
        names = [_key_of_text(records, label)]
    else:
        names = found[0].labels(found[1]) if (found := recognise_frame(texts)) else []
    return texts, labels, names[0] if len(names) == 1 and isinstance(names[0], str) else None


def is_stream_of_frames(X: Any, y: Any) -> bool:
    """An iterator may hold texts too, and only y can tell that without reading it."""
    return is_stream(X) and (isinstance(y, str) or not isinstance(X, Iterator))


def _require_missing(cell: Any, row: int) -> None:
    if hasattr(cell, "__len__") or plain(cell) is not None:
        raise TypeError(
            f"Row {row} of X is the {type(cell).__name__} {cell!r:.60}, which is no text. X must "
            f"be {WANTED}. For counts of words, use MultinomialNB."
        )


def _require_one_column(n_columns: int) -> None:
    if n_columns != 1:
        raise ValueError(
            f"X has {n_columns} columns, but must be {WANTED}. Pick the column of text, join "
            "several into one, or use AutoNB, which weighs each."
        )


def _arrow_column(X: Any) -> Any:
    """The column as Arrow's chunks, if that is how it is held."""
    if not (series := recognise_series(X)):
        return None
    library, column = series
    if library is ARROW:
        return column
    if len(column) <= FEW_TEXTS:
        return None
    if library is POLARS:
        is_text = str(column.dtype) in ("String", "Binary")
        has_arrow = is_text and importlib.util.find_spec("pyarrow")
        return _arrow_column(column.to_arrow()) if has_arrow else None
    is_arrow = getattr(column.dtype, "storage", None) == "pyarrow"
    return _arrow_column(column.array.__arrow_array__()) if is_arrow else None


def _add_arrow(texts: Texts, chunk: Any) -> None:
    import pyarrow as pa

    if str(chunk.type) in ("string_view", "binary_view"):
        chunk = chunk.cast(pa.large_binary())
    widths = {"string": "i4", "binary": "i4", "large_string": "i8", "large_binary": "i8"}
    if str(chunk.type) not in widths or not len(chunk):
        texts.add_objects(chunk.to_pylist(), _require_missing)
        return
    _, bounds, data = chunk.buffers()
    dtype = np.dtype(widths[str(chunk.type)])
    offsets = np.frombuffer(bounds, dtype, len(chunk) + 1, chunk.offset * dtype.itemsize)
    is_missing = chunk.is_null().to_numpy(zero_copy_only=False).view(np.uint8)
    texts.add_buffer(np.frombuffer(data or b"", np.uint8), offsets.astype(np.int64), is_missing)


def _cells(X: Any) -> Iterable[Any]:
    if isinstance(X, str | bytes):
        raise ValueError(
            "X is a single text, which would be read as many texts of one letter. Put it in a list."
        )
    if series := recognise_series(X):
        return series[1].to_list()
    if hasattr(X, "__array__"):
        array = np.asanyarray(X)
        if array.ndim not in (1, 2):
            raise ValueError(f"X has {array.ndim} dimensions, but must be {WANTED}.")
        _require_one_column(array.shape[1] if array.ndim == 2 else 1)
        return np.ravel(array).tolist()
    if scipy.sparse.issparse(X):
        raise TypeError(f"X is sparse, but must be {WANTED}. For counts, use MultinomialNB.")
    if not isinstance(X, Iterator) or hasattr(X, "schema"):
        refuse_stream(X)
    if not isinstance(X, Iterable) or isinstance(X, Mapping | Set):
        raise TypeError(f"X is a {type(X).__name__}, but must be {WANTED}.")
    return [row[0] if isinstance(row, list | tuple) and len(row) == 1 else row for row in X]
