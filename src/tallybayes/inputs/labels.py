"""Class labels and row weights."""

import datetime
import itertools
from collections.abc import Iterable, Sequence
from enum import EnumType
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse
from sklearn.exceptions import DataConversionWarning

from ..arrays import Codes, Positions, Reals
from ..kernels.reading.distinct import renumber
from ..threads import parallel_map, plan
from .cells import (
    CATEGORY,
    NUMBER,
    TEXT,
    Distinct,
    number_distinct,
    plain,
    plain_list,
    type_name,
    type_names,
)
from .dense import as_array, as_reals
from .frames import ARROW, densified, recognise_series, to_native
from .warning import warn

# With values of up to 1e130, weighted sums of squares cannot overflow.
MAX_WEIGHT = 1e30
# What may hold the labels of a row that has several.
COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


class Labels(NamedTuple):
    """Sorted classes, and each row's position among them."""

    classes: np.ndarray
    codes: Codes

    def among(self, classes: np.ndarray) -> Labels:
        """The same rows, numbered by classes that include these."""
        if len(classes) == len(self.classes):
            return Labels(classes, self.codes)
        positions = class_positions(self.classes, classes).astype(np.int32)
        return Labels(classes, positions.take(self.codes))

    def take(self, rows: Any) -> Labels:
        return Labels(self.classes, self.codes[rows])

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        classes = unite_classes([piece.classes for piece in pieces])
        return cls(classes, np.concatenate([piece.among(classes).codes for piece in pieces]))


def several_labels(fault: str) -> ValueError:
    return ValueError(
        f"y should be a 1d array of one label a row, but {fault}. For several labels a row, use "
        "MultiLabelTextNB on raw text, or else wrap this classifier in scikit-learn's "
        "OneVsRestClassifier, with y as a matrix of 0 and 1."
    )


def _refuse_collections(cells: Iterable[Any]) -> None:
    if found := sorted(
        cls.__name__ for cls in set(map(type, cells)) if issubclass(cls, COLLECTIONS)
    ):
        raise several_labels(f"it holds a {found[0]}")


def label_array(y: Any) -> np.ndarray:
    """Refuses lists of several lengths, which NumPy would too."""
    try:
        return as_array(y)
    except ValueError:
        _refuse_collections(y)
        raise


def _label_vector(y: Any, name: str) -> np.ndarray:
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    vector = (label_array if name == "y" else as_array)(list(y) if isinstance(y, EnumType) else y)
    if vector.ndim == 2 and vector.shape[1] == 1:
        warn(
            "A column-vector y was passed when a 1d array was expected. Flatten it with ravel().",
            DataConversionWarning,
        )
        vector = vector[:, 0]
    if vector.ndim == 2 and name == "y":
        raise several_labels(f"it has the shape {vector.shape}")
    if vector.ndim != 1:
        raise ValueError(f"{name} should be a 1d array, got an array of shape {vector.shape}.")
    if np.ma.is_masked(vector):
        _check_labels([None], name)
    if vector.dtype == object and name == "y":
        _refuse_collections(vector)
    return vector


def _check_labels(values: list[Any], name: str) -> None:
    if None in values:
        raise ValueError(f"Input {name} contains NaN or another missing label. Drop those rows.")
    names = type_names(values)
    if len(names) > 1 or "complex" in names:
        raise ValueError(
            f"Unknown label type: {name} holds {' and '.join(sorted(names))} values. Mix of label "
            "input types is not allowed: use all real numbers, or all text."
        )
    if len({v.tzinfo is None for v in values if isinstance(v, datetime.datetime)}) > 1:
        raise ValueError(f"{name} holds times with and without a time zone. Give all of them one.")
    if names == {NUMBER}:
        _require_whole(values, name)


def _require_whole(labels: list[Any], name: str) -> None:
    for value in labels:
        if value in (np.inf, -np.inf):
            raise ValueError(f"Input {name} contains infinity, which is no label. Drop those rows.")
        if value != int(value):
            raise ValueError(
                f"Unknown label type: continuous. {name} holds {value!r}, but a classifier needs "
                "whole numbers or text. Cut the target into classes first."
            )


def _read_vector(vector: Any) -> Any:
    """Something that NumPy converts faithfully, or else the vector's distinct values."""
    vector = to_native(vector)
    series = None if type(vector) is np.ndarray else recognise_series(vector)
    if series is None or isinstance(getattr(vector, "dtype", None), np.dtype):
        return vector
    library, vector = series
    if hasattr(vector, "sparse"):
        return densified(vector.array)
    dtype = nw.from_native(vector, series_only=True).dtype
    if dtype in (nw.List, nw.Array):
        library, cells = series
        return np.fromiter(cells.to_pylist() if library is ARROW else cells.to_list(), object)
    if dtype.is_temporal():
        # Only pandas' own dtype keeps its time zone on the way to NumPy.
        loses_zone = getattr(dtype, "time_zone", None) and not hasattr(vector, "tz_convert")
        is_faithful = dtype != nw.Time and not loses_zone
    else:
        is_faithful = dtype.is_numeric() and dtype not in (nw.Int128, nw.UInt128)
    return vector if is_faithful else library.distinct(vector)


def _distinct_labels(y: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    if not isinstance(y := _read_vector(y), Distinct):
        return number_distinct(_label_vector(y, name))
    codes, values = y
    if name == "y":
        _refuse_collections(values)
    used = [value is not None for value in values]
    if len(codes) and (codes.min() < 0 or not (all(used) or np.take(used, codes).all())):
        _check_labels([None], name)
    # Categories that no row has are passed off as one that some row has.
    stand_in = next((value for value in values if value is not None), None)
    values = [] if stand_in is None else [stand_in if v is None else v for v in values]
    found = as_array(values) if type_names(values) == {NUMBER} else np.fromiter(values, object)
    return codes.astype(np.int32), found


def _sort_key(label: Any) -> Any:
    """Members of a plain Enum have no order, nor have Python's times one with NumPy's."""
    label = plain(label)
    if isinstance(label, datetime.datetime):
        return np.datetime64(label.replace(tzinfo=None))
    if isinstance(label, datetime.timedelta):
        return np.timedelta64(label)
    return label.name if type_name(type(label)) == CATEGORY else label


def _sort_keys(labels: np.ndarray) -> np.ndarray:
    if labels.dtype != object or type_names(labels[:1]) <= {NUMBER, TEXT}:
        return labels
    return np.fromiter(map(_sort_key, labels), dtype=object)


def encode_labels(y: Any, name: str = "y", n_threads: int | None = 1) -> Labels:
    """A long vector is numbered span by span, and the spans' labels are then united."""
    is_plain = type(y) is np.ndarray and y.ndim == 1
    series = None if is_plain else recognise_series(y)
    if not (is_plain or series) or len(spans := plan.label_spans(len(y))) == 1:
        return _encode(y, name)
    codes = np.empty(len(y), dtype=np.int32)

    def number(span: plan.Range) -> Labels:
        return _encode(series[0].take(series[1], slice(*span)) if series else y[slice(*span)], name)

    by_span = parallel_map(number, spans, n_threads)
    classes = unite_classes([labels.classes for labels in by_span])

    def place(k: int) -> None:
        codes[slice(*spans[k])] = by_span[k].among(classes).codes

    parallel_map(place, range(len(spans)), n_threads)
    return Labels(classes, codes)


def _encode(y: Any, name: str) -> Labels:
    if scipy.sparse.issparse(y):
        if name == "y" and y.ndim == 2 and y.shape[1] > 1:
            raise several_labels(f"it is a sparse matrix of the shape {y.shape}")
        raise TypeError(f"Sparse data was passed for {name}, but labels must be a dense vector.")
    try:
        codes, found = _distinct_labels(y, name)
        if found.dtype.kind not in "biuU":
            _check_labels(plain_list(found), name)
        keys = _sort_keys(found)
        order = keys.argsort()
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"Unknown label type: the labels in {name} cannot be compared ({error}). Use numbers "
            "or text."
        ) from error
    found, keys = found[order], keys[order]
    is_new = np.ones(len(found), dtype=bool)
    is_new[1:] = keys[1:] != keys[:-1]
    ranks = np.empty(len(found), dtype=np.int32)
    ranks[order] = is_new.cumsum() - 1
    renumber(codes, ranks)
    return Labels(found[is_new], codes)


def class_positions(labels: np.ndarray, classes: np.ndarray) -> Positions:
    """Each label's position among the classes, or -1."""
    if labels is classes:
        return np.arange(len(classes))
    index = {label: place for place, label in enumerate(plain_list(classes))}
    return np.array([index.get(label, -1) for label in plain_list(labels)], dtype=np.intp)


def require_one_label_type(classes: np.ndarray, others: np.ndarray) -> None:
    _check_labels(plain_list([*classes[:1], *others[:1]]), "y with the labels seen before")


def unite_classes(lists: list[np.ndarray]) -> np.ndarray:
    """A new sorted array of the labels in any of these."""
    # A model of several labels a row may have seen none, and an empty array has any dtype.
    lists = [classes for classes in lists if len(classes)] or lists
    seen, arrays = set(plain_list(lists[0])), [lists[0]]
    for classes in lists[1:]:
        labels = plain_list(classes)
        if len(new := classes[[label not in seen for label in labels]]):
            require_one_label_type(lists[0], new)
            arrays.append(new)
            seen.update(labels)
    if len(arrays) == 1:
        return lists[0].copy()
    kinds = {array.dtype.kind for array in arrays}
    if kinds in ({"O", "M"}, {"O", "m"}):
        # As objects, NumPy's nanosecond times would turn into integers.
        united = np.fromiter(plain_list(itertools.chain(*arrays)), dtype=object)
    elif (united := np.concatenate(arrays)).dtype.kind == "f" and "f" not in kinds:
        # NumPy's common type of signed and unsigned 64-bit integers would round them.
        united = np.array([label for array in arrays for label in array.tolist()], dtype=object)
    return united[_sort_keys(united).argsort()]


def require_weight(total: float | np.bool_) -> None:
    if not total:
        raise ValueError("Sample weights must contain at least one non-zero number.")


def require_length(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows, "
            f"and {name} has {length}."
        )


def _bad_weight(weights: Reals) -> ValueError:
    row = np.flatnonzero(~((weights >= 0) & (weights <= MAX_WEIGHT)))[0]
    weight = weights[row]
    if weight < 0:
        fault = "Negative values in data passed to sample_weight"
    elif np.isnan(weight):
        fault = "Input sample_weight contains NaN"
    else:
        fault = "Input sample_weight contains infinity or a value too large"
    return ValueError(f"{fault}: row {row} has {weight}. Use weights from 0 to {MAX_WEIGHT:g}.")


def check_weights(sample_weight: Any, n_rows: int) -> Reals | None:
    if sample_weight is None:
        return None
    if isinstance(vector := _read_vector(sample_weight), Distinct):
        vector = np.fromiter([*vector.values, None], dtype=object)[vector.codes]
    array = as_array(vector)
    is_ready = type(array) is np.ndarray and array.dtype == np.float64 and array.flags.aligned
    weights = array if is_ready else as_reals(array)
    if weights is None and array.dtype == object and array.ndim == 1:
        weights = as_reals(np.fromiter(plain_list(array), dtype=object))  # pandas.NA is no number
    if weights is None:
        raise ValueError(f"sample_weight must hold numbers, but its dtype is {array.dtype}.")
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}! "
            "Sample weights must be 1D array or scalar."
        )
    if n_rows and not 0 <= weights.min() <= weights.max() <= MAX_WEIGHT:
        raise _bad_weight(weights)
    # Where long doubles have 64 bits, they equal float64 but kernels refuse them.
    return np.ascontiguousarray(weights, np.float64)
