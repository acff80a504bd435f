"""Class labels and row weights."""

import warnings
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse
from sklearn.exceptions import DataConversionWarning

from ..arrays import Codes, Positions, Reals
from ..kernels.encoding import renumber
from .dense import as_array, as_reals
from .libraries import recognise_series
from .values import NUMBER, number_distinct, plain_list, type_names

# With values of up to 1e130, weighted sums of squares cannot overflow.
MAX_WEIGHT = 1e30


class Labels(NamedTuple):
    """Sorted classes, and each row's position among them."""

    classes: np.ndarray
    codes: Codes

    def among(self, classes: np.ndarray) -> "Labels":
        """The same rows, numbered by classes that include these."""
        if len(classes) == len(self.classes):
            return Labels(classes, self.codes)
        positions = class_positions(self.classes, classes).astype(np.int32)
        return Labels(classes, positions.take(self.codes))


def _label_vector(y: Any, name: str) -> np.ndarray:
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    vector = as_array(y)
    if vector.ndim == 2 and vector.shape[1] == 1:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Flatten it with ravel().",
            DataConversionWarning,
            stacklevel=5,
        )
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise ValueError(f"{name} should be a 1d array, got an array of shape {vector.shape}.")
    if np.ma.is_masked(vector):
        _check_labels([None], name)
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
    for value in values if names == {NUMBER} else ():
        if value in (np.inf, -np.inf):
            raise ValueError(f"Input {name} contains infinity, which is no label. Drop those rows.")
        if value != int(value):
            raise ValueError(
                f"Unknown label type: continuous. {name} holds {value!r}, but a classifier needs "
                "whole numbers or text. Cut the target into classes first."
            )


def _distinct_labels(y: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    series = None if type(y) is np.ndarray else recognise_series(y)
    if series is None or isinstance(getattr(y, "dtype", None), np.dtype):
        return number_distinct(_label_vector(y, name))
    library, y = series
    dtype = nw.from_native(y, series_only=True).dtype
    if (dtype.is_numeric() and dtype not in (nw.Int128, nw.UInt128)) or dtype.is_temporal():
        return number_distinct(_label_vector(y, name))
    codes, values = library.distinct(y)
    used = [value is not None for value in values]
    if len(codes) and (codes.min() < 0 or not (all(used) or np.take(used, codes).all())):
        _check_labels([None], name)
    # Categories that no row has are passed off as one that some row has.
    present = [value for value in values if value is not None][:1]
    values = [present[0] if value is None else value for value in values] if present else []
    found = as_array(values) if type_names(values) == {NUMBER} else np.fromiter(values, object)
    return codes.astype(np.int32), found


def encode_labels(y: Any, name: str = "y") -> Labels:
    if scipy.sparse.issparse(y):
        raise TypeError(f"Sparse data was passed for {name}, but labels must be a dense vector.")
    try:
        codes, found = _distinct_labels(y, name)
        if found.dtype.kind not in "biuU":
            _check_labels(plain_list(found), name)
        order = found.argsort()
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"Unknown label type: the labels in {name} cannot be compared ({error}). Use numbers "
            "or text."
        ) from error
    found = found[order]
    is_new = np.concatenate([[True], found[1:] != found[:-1]])[: len(found)]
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
    _check_labels(plain_list([classes[0], others[0]]), "y with the labels seen before")


def unite_classes(classes: np.ndarray, others: np.ndarray) -> np.ndarray:
    new = others[class_positions(others, classes) < 0]
    if not len(new):
        return classes
    require_one_label_type(classes, new)
    united = np.concatenate([classes, new])
    if united.dtype.kind == "f" and "f" not in (classes.dtype.kind, new.dtype.kind):
        # NumPy's common type of signed and unsigned 64-bit integers would round them.
        united = np.array([*classes.tolist(), *new.tolist()], dtype=object)
    return np.sort(united)


def require_length(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows, "
            f"and {name} has {length}."
        )


def check_weights(sample_weight: Any, n_rows: int) -> Reals | None:
    if sample_weight is None:
        return None
    array = as_array(sample_weight)
    is_ready = type(array) is np.ndarray and array.dtype == np.float64 and array.flags.aligned
    weights = array if is_ready else as_reals(array)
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
        row = np.flatnonzero(~((weights >= 0) & (weights <= MAX_WEIGHT)))[0]
        weight = weights[row]
        fault = "Negative values in data passed to sample_weight"
        if not weight < 0:
            what = "NaN" if np.isnan(weight) else "infinity or a value too large"
            fault = f"Input sample_weight contains {what}"
        raise ValueError(f"{fault}: row {row} has {weight}. Use weights from 0 to {MAX_WEIGHT:g}.")
    return np.ascontiguousarray(weights)
