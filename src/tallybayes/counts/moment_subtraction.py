"""Take moments out of moments. With weights w = a + b, and the leaving mean d above the whole's:

    mean of the rest    = mean - d b / a
    squares of the rest = squares - squares that leave - d**2 w b / a

Whether a class has any spread decides which variance it gets, so rounding must not pass for one.
Squares within the tolerance of the largest that they were subtracted from count as none.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..kernels.counting.moment_counter import STATISTICS
from .rounding import (
    EPSILON,
    Cancelled,
    ErrorBound,
    Overdrawn,
    Refused,
    has_lost_digits,
    remainder,
)

WEIGHT, MEAN, RESIDUE, SQUARES, LOW, HIGH, NEXT_LOW, NEXT_HIGH = STATISTICS
# The statistics of no values.
EMPTY = np.array([0, 0, 0, 0, np.inf, -np.inf])
# A class is taken to have no spread if rounding can hide no more than this share of the variance
# that the rest of its column shows.
HIDDEN_VARIANCE = 1e-4
# Squares under this have lost digits to underflow.
UNDERFLOW = 1e-300


class Statistics(NamedTuple):
    """An entry for each pair of class and column that values leave."""

    weight: Reals
    mean: Reals
    residue: Reals
    squares: Reals
    low: Reals
    high: Reals


class Peaks(NamedTuple):
    """The largest sums that were subtracted from. Their rounding errors are in what is left."""

    weight: Reals
    squares: Reals
    # The squares if all weight lay with the furthest value that left, as its last place may.
    leverage: Reals
    # How far off the one value may be that a class without spread was left with.
    blur: Reals


class Errors(NamedTuple):
    """How far off the mean and the squares of the rest may be."""

    mean: Reals
    squares: Reals


@np.errstate(all="ignore")
def subtract_moments(
    statistics: Reals,
    peaks: Reals,
    other: Reals,
    classes: Positions,
    slots: Positions,
    columns: Positions,
    error_bound: ErrorBound,
) -> None:
    """Take `other` out of `statistics`, in place. After a refusal, drop those and `peaks`.

    statistics: (classes, `Statistics`, slots). peaks: (`Peaks`, classes, slots). `classes` and
    `slots` place those of the other, with -1 for an unknown slot. `columns` are its columns in X.
    """
    places, theirs = np.nonzero(other[:, WEIGHT] > 0)
    rows, ours = classes[places], slots[theirs]

    def refuse(fault: type[Refused], where: Mask) -> None:
        if where.any():
            first = where.argmax()
            raise fault(places[first], columns[theirs[first]])

    whole = Statistics(*np.where(ours[:, None] >= 0, statistics[rows, :, ours], EMPTY).T)
    leaving = Statistics(*other[places, : len(EMPTY), theirs].T)
    weight = remainder(
        whole.weight, leaving.weight, error_bound.weights[rows], error_bound.tolerance
    )
    refuse(Overdrawn, (weight < 0) | (ours < 0))

    rest = _difference(whole, leaving, weight)
    peak = _raised(Peaks(*peaks[:, rows, ours]), whole, leaving, rest)
    errors = _errors(whole, leaving, rest, peak, error_bound.tolerance)
    refuse(Cancelled, has_lost_digits(weight, peak.weight))
    refuse(Overdrawn, ~_is_possible(whole, leaving, rest, errors) & (whole.weight > 0))
    stays = weight > 0
    is_flat = stays & (rest.squares <= errors.squares)
    refuse(Cancelled, stays & ~is_flat & has_lost_digits(rest.squares, peak.squares))

    # The one value of a class without spread is as good as known if it is one of its extremes.
    extreme = np.where(rest.mean - rest.low <= rest.high - rest.mean, rest.low, rest.high)
    is_known = is_flat & (abs(rest.mean - extreme) <= errors.mean)
    flat = _one_value(weight, np.where(is_known, extreme, rest.mean))
    statistics[rows, :, ours] = np.select(
        [is_flat, stays], [flat, _clipped(rest)], EMPTY[:, None]
    ).T
    peaks[:, rows, ours] = np.where(stays, _carried_on(peak, errors, is_flat, is_known), 0)

    hidden = np.where(is_known, errors.mean**2 * np.maximum(weight, 1), errors.squares / weight)
    lost_spread = is_flat & (whole.high - whole.low > peak.blur)
    if lost_spread.any():
        scales = _column_scales(statistics, Peaks(*peaks).blur)
        refuse(Cancelled, lost_spread & (hidden > HIDDEN_VARIANCE * scales[ours]))


def _distance(whole: Statistics, other: Statistics) -> Reals:
    """How far the other's mean lies above the whole's."""
    return (other.mean - whole.mean) + (other.residue - whole.residue)


def _difference(whole: Statistics, leaving: Statistics, weight: Reals) -> Statistics:
    """The formula, given the weight of the rest. The extremes stay, as bounds."""
    distance = _distance(whole, leaving)
    shift = np.where(weight > 0, -distance * (leaving.weight / weight), 0)
    mean = whole.mean + (whole.residue + shift)
    residue = (whole.residue + shift) - (mean - whole.mean)
    squares = whole.squares - leaving.squares + distance * shift * whole.weight
    return Statistics(weight, mean, residue, squares, whole.low, whole.high)


def _reach(leaving: Statistics, rest: Statistics) -> Reals:
    """How far from the mean of the rest a leaving value lies at most."""
    return np.maximum(leaving.high - rest.mean, rest.mean - leaving.low)


def _raised(peak: Peaks, whole: Statistics, leaving: Statistics, rest: Statistics) -> Peaks:
    """The peaks, with this subtraction."""
    weight = np.maximum(peak.weight, whole.weight)
    # An error in the weight acts as a row at the old mean, or anywhere if no mean is left.
    lever = np.where(rest.weight > 0, _distance(whole, rest), whole.high - whole.low)
    squares = np.max([peak.squares, whole.squares, weight * lever**2], axis=0)
    leverage = np.maximum(peak.leverage, weight * _reach(leaving, rest) ** 2)
    return Peaks(weight, squares, leverage, peak.blur)


def _errors(
    whole: Statistics, leaving: Statistics, rest: Statistics, peak: Peaks, tolerance: float
) -> Errors:
    weight = np.where(rest.weight > 0, rest.weight, whole.weight)
    of_mean = tolerance * np.sqrt(peak.squares) * np.sqrt(peak.weight) / weight
    of_squares = tolerance * peak.squares + _last_places(2 * peak.leverage) + UNDERFLOW
    blurred_squares = whole.weight * peak.blur * (_reach(leaving, rest) + peak.blur)
    return Errors(of_mean + _last_places(whole.mean) + peak.blur, of_squares + blurred_squares)


def _last_places(values: Reals) -> Reals:
    """What the few roundings of one formula can change in these values."""
    return 4 * EPSILON * abs(values)


def _is_possible(whole: Statistics, leaving: Statistics, rest: Statistics, errors: Errors) -> Mask:
    """Whether the whole can have held the leaving values, and some values have what is left."""
    low, high = whole.low - errors.mean, whole.high + errors.mean
    # No values between two extremes have more variance than those that lie on them.
    most_squares = rest.weight * (high - rest.mean) * (rest.mean - low)
    return (
        (errors.squares < np.inf)
        & ((low <= leaving.low) & (leaving.high <= high))
        & ((low <= rest.mean) & (rest.mean <= high))
        & ((-errors.squares <= rest.squares) & (rest.squares <= most_squares + errors.squares))
        & ((rest.weight > 0) | (abs(_distance(whole, leaving)) <= errors.mean))
    )


def _one_value(weight: Reals, value: Reals) -> Statistics:
    zeros = np.zeros(weight.shape)
    return Statistics(weight, mean=value, residue=zeros, squares=zeros, low=value, high=value)


def _clipped(rest: Statistics) -> Statistics:
    """With a mean and squares that its extremes allow."""
    return rest._replace(
        mean=rest.mean.clip(rest.low, rest.high),
        squares=np.minimum(rest.squares, rest.weight * (rest.high - rest.low) ** 2),
    )


def _carried_on(peak: Peaks, errors: Errors, is_flat: Mask, is_known: Mask) -> Peaks:
    """The peaks for later subtractions. A class whose one value is exact starts afresh."""
    is_exact = is_known & (peak.blur == 0)
    return Peaks(
        peak.weight,
        squares=np.where(is_exact, 0, peak.squares),
        leverage=np.where(is_exact, 0, peak.leverage),
        blur=np.where(is_flat & ~is_known, errors.mean, peak.blur),
    )


def settled(statistics: Reals, blur: Reals) -> Reals:
    """A copy in which values that are no further apart than their blur are one value.

    Else a row that repeats a class's one value would give it a variance made of rounding errors,
    and so would two classes that have the same value. blur: (classes, slots).
    """
    slots = np.flatnonzero(blur.any(axis=0))
    own, blur = Statistics(*statistics[:, : len(EMPTY), slots].swapaxes(0, 1)), blur[:, slots]
    is_seen = own.weight > 0
    is_flat = is_seen & (own.high - own.low <= blur)
    error = np.where(is_seen, blur + _last_places(own.mean), np.inf)
    do_classes_agree = (own.mean - error).max(axis=0) <= (own.mean + error).min(axis=0)
    is_constant = (is_flat == is_seen).all(axis=0) & do_classes_agree
    surest = own.mean[error.argmin(axis=0), np.arange(len(slots))]
    flat = _one_value(own.weight, np.where(is_constant, surest, own.mean))
    result = statistics.copy()
    result[:, : len(EMPTY), slots] = np.where(is_flat, flat, own).swapaxes(0, 1)
    return result


def _column_scales(statistics: Reals, blur: Reals) -> Reals:
    """Each column's scale as a variance: within classes, else between them, else its square."""
    statistics = settled(statistics, blur)
    weight, means = statistics[:, WEIGHT], statistics[:, MEAN]
    total = weight.sum(axis=0)
    mean = (weight / total * means).sum(axis=0)
    within = statistics[:, SQUARES].sum(axis=0) / total
    between = (weight / total * (means - mean) ** 2).sum(axis=0)
    low, high = statistics[:, LOW].min(axis=0), statistics[:, HIGH].max(axis=0)
    varies = high - low > 2 * _last_places(mean)
    is_zero = abs(mean) <= blur.max(axis=0)
    return np.select([within > 0, varies, ~is_zero], [within, between, mean**2], 1.0)
