"""`logsumexp`, with SciPy's interface."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from ..arrays import Reals
from ..kernels.reading.blocks import is_readable
from ..kernels.scoring.log_sums import SEGMENT_LENGTH, sum_segments
from ..threads.plan import map_ranges


def logsumexp(
    a: ArrayLike,
    axis: int | tuple[int, ...] | None = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Any:
    """Compute `log(sum(b * exp(a)))` without overflow or underflow.

    Matches `scipy.special.logsumexp` on real input. float32 and long doubles keep their type.

    Parameters
    ----------
    a : array-like
    axis : int or tuple of int, optional
        The axes to sum over. By default, all.
    b : array-like, optional
        Weights, broadcast against `a`. They may be negative, and a weight of 0 drops its value.
    keepdims : bool
        Keep the summed axes, with length 1.
    return_sign : bool
        Return the log of the sum's size, and its sign. Otherwise a negative sum gives NaN.
    """
    values = np.atleast_1d(_real_array("a", a))
    dtype, weights = values.dtype, None
    if b is not None:
        weights = _real_array("b", b)
        # Python's own numbers take the type of the other operand.
        dtype = np.result_type(
            a if type(a) in (int, float) else values, b if type(b) in (int, float) else weights
        )
        # By size, as long doubles of 64 bits must become float64 for the kernels.
        weights = np.require(weights, np.longdouble if dtype.itemsize > 8 else np.float64, "A")
        values, weights = np.broadcast_arrays(values, weights)
    axes = normalize_axis_tuple(range(values.ndim) if axis is None else axis, values.ndim)
    shape = tuple(1 if k in axes else length for k, length in enumerate(values.shape))

    if values.size == 0:
        logs, signs = np.full(shape, -np.inf), np.full(shape, -1.0)
    elif dtype.itemsize > 8:
        values = values.astype(np.longdouble, copy=False)
        logs, signs = _reduce_long_doubles(values, 1 if weights is None else weights, axes)
    else:
        logs, signs = _reduce(values, weights, axes)
    if weights is not None and values.size:
        _mend_infinite_sums(values, weights, axes, logs, signs)
        if not return_sign:
            logs[signs < 0] = np.nan
    elif return_sign and values.size:
        signs = np.where(np.isnan(logs), np.nan, logs > -np.inf)

    def finish(result: np.ndarray) -> Any:
        result = result.astype(dtype if dtype.kind == "f" else np.float64, copy=False)
        return (result if keepdims else result.squeeze(axes))[()]

    return (finish(logs), finish(signs)) if return_sign else finish(logs)


def _real_array(name: str, values: ArrayLike) -> np.ndarray:
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries. Fill them first: -inf in a, or 0 in b.")
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"logsumexp takes real numbers, not complex or other: {name} is {array.dtype}."
        )
    return array


def _reduce(values: np.ndarray, weights: Any, axes: tuple[int, ...]) -> tuple[Reals, Any]:
    """Sum over each run of axes that lie together in memory, keeping all axes."""
    if values.dtype.kind != "f" or not is_readable(values):
        values = values.astype(np.float64)
    order = sorted(range(values.ndim), key=lambda k: -abs(values.strides[k]))
    values = values.transpose(order)
    weights = None if weights is None else weights.transpose(order)
    for first, stop in _runs([k in axes for k in order]):
        before, after = values.shape[:first], values.shape[stop:]
        shape = (math.prod(before), -1, math.prod(after))
        values, weights = _sum_middle(
            values.reshape(shape), None if weights is None else weights.reshape(shape)
        )
        kept = (*before, *[1] * (stop - first), *after)
        values, weights = values.reshape(kept), None if weights is None else weights.reshape(kept)
    back = sorted(range(values.ndim), key=order.__getitem__)
    return values.transpose(back), None if weights is None else weights.transpose(back)


def _runs(is_summed: list[bool]) -> list[tuple[int, int]]:
    """The bounds of each run of summed axes. With none, one empty run still applies the weights."""
    runs: list[tuple[int, int]] = []
    for place, summed in enumerate(is_summed):
        if not summed:
            continue
        first = runs.pop()[0] if runs and runs[-1][1] == place else place
        runs.append((first, place + 1))
    return runs or [(0, 0)]


def _reduce_long_doubles(
    values: np.ndarray, weights: Any, axes: tuple[int, ...]
) -> tuple[Any, Any]:
    """The kernels work in float64, which has neither their range nor their precision."""

    def largest(values: np.ndarray) -> np.ndarray:
        return np.nan_to_num(values.max(axes, keepdims=True), posinf=0, neginf=0)

    with np.errstate(all="ignore"):
        values = np.where(weights == 0, -np.inf, values)
        # A huge value would swallow the log of its weight, so the values are shifted first.
        shift = largest(values)
        sizes = values - shift + np.log(np.abs(weights))
        scale = largest(sizes)
        sizes -= scale
        summands = np.sign(weights) * np.exp(sizes)
        # The largest summands are summed apart, so that log1p sees a tiny rest.
        top = summands.sum(axes, keepdims=True, where=sizes == 0)
        rest = summands.sum(axes, keepdims=True, where=sizes != 0)
        signs = np.sign(top + rest)
        logs = np.where(top == signs, np.log1p(signs * rest), np.log(np.abs(top + rest)))
        return np.where(signs == 0, -np.inf, logs + scale + shift), signs


def _sum_middle(values: np.ndarray, weights: Reals | None) -> tuple[Reals, Reals | None]:
    """Sum segments, and then their sums, until one is left."""
    shape = (len(values), math.ceil(values.shape[1] / SEGMENT_LENGTH), values.shape[2])
    logs = np.empty(math.prod(shape))
    signs = None if weights is None else np.empty_like(logs)
    map_ranges(
        lambda start, stop: sum_segments(values, weights, logs, signs, start, stop),
        len(logs),
        min(values.shape[1], SEGMENT_LENGTH),
        None,
    )
    sums = logs.reshape(shape), None if signs is None else signs.reshape(shape)
    return sums if shape[1] == 1 else _sum_middle(*sums)


def _mend_infinite_sums(
    values: np.ndarray, weights: Reals, axes: tuple[int, ...], logs: Reals, signs: Reals
) -> None:
    """With infinite values or weights, the plain formula has IEEE's answers for free."""
    odd = ~(logs < np.inf)
    if odd.any():
        with np.errstate(all="ignore"):
            products = np.where(weights == 0, 0, weights * np.exp(values))
            sums = products.sum(axes, keepdims=True)[odd]
            logs[odd], signs[odd] = np.log(np.abs(sums)), np.sign(sums)
    signs[logs == -np.inf] = 0
