"""A snapshot is state as plain values and arrays. It may be damaged: checks raise ValueError."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .arrays import Positions, Reals
from .inputs.labels import encode_labels
from .limits import MAX_COUNT, require

type Snapshot = tuple[dict[str, Any], dict[str, np.ndarray]]


def prefixed(prefix: object, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def members_under(prefix: object, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {name.removeprefix(start): arrays[name] for name in arrays if name.startswith(start)}


def restored_array(arrays: Mapping[str, np.ndarray], name: str, shape: tuple[int, ...]) -> Reals:
    array = arrays[name]
    require(
        array.shape == shape and array.dtype.str[1:] == "f8",
        f"{name} should be float64 of shape {shape}, not {array.dtype} of shape {array.shape}",
    )
    return np.array(array, dtype=np.float64, order="C")


def restored_counts(arrays: Mapping[str, np.ndarray], name: str, shape: tuple[int, ...]) -> Reals:
    counts = restored_array(arrays, name, shape)
    require(
        counts.min(initial=0) >= 0 and counts.max(initial=0) <= MAX_COUNT,
        f"{name} has a count that is negative, infinite or NaN",
    )
    return counts


def restored_numbers(arrays: Mapping[str, np.ndarray], name: str, n_dimensions: int) -> Positions:
    array = arrays[name]
    require(
        array.ndim == n_dimensions and array.dtype.kind in "iu",
        f"{name} should be whole numbers in {n_dimensions} dimensions",
    )
    return np.array(array, dtype=np.intp, order="C")


def restored_classes(arrays: Mapping[str, np.ndarray], fewest: int = 1) -> np.ndarray:
    classes = np.array(arrays["classes"])
    require(classes.ndim == 1 and len(classes) >= fewest, "there is no list of classes")
    is_sorted = np.array_equal(encode_labels(classes, "classes").classes, classes)
    require(is_sorted, "the classes are not in order")
    return classes


def require_within(totals: Reals, class_count: Reals) -> None:
    require(
        (class_count * (1 + 1e-6) >= totals.T).all(),
        "a column has more values than its class has rows",
    )
