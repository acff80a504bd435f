"""Take moments out of moments. With weights w = a + b, and the part's mean d above the whole's:

    mean of the rest    = mean - d b / a
    squares of the rest = squares - squares of the part - d**2 w b / a

Whether a class has any spread decides which variance it gets, so rounding must not pass for one.
"""

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..kernels.counting.moment_counter import PLANES
from .rounding import (
    EPSILON,
    Cancelled,
    ErrorBound,
    Overdrawn,
    Refused,
    has_lost_digits,
    remainder,
)

WEIGHT, MEAN, RESIDUE, SQUARES, LOW, HIGH = PLANES[:6]
# Its place among the peaks.
BLUR = 3
EMPTY = np.array([0, 0, 0, 0, np.inf, -np.inf])
# A class is taken to have no spread if rounding can hide no more than this share of the variance
# that the rest of its column shows.
HIDDEN_VARIANCE = 1e-4


@np.errstate(all="ignore")
def subtract_moments(
    planes: Reals,
    peaks: Reals,
    part: Reals,
    classes: Positions,
    slots: Positions,
    columns: Positions,
    error_bound: ErrorBound,
) -> None:
    """In place. After a refusal, drop `planes` and `peaks`.

    planes: (classes, 6, slots). peaks: (4, classes, slots), the largest weight, squares and
    leverage that have been subtracted from, and how far off the extremes may be. `classes` and
    `slots` place those of the part, with -1 for a slot that is unknown. `columns` are the part's
    columns in X.
    """
    places, theirs = np.nonzero(part[:, WEIGHT] > 0)
    rows, ours = classes[places], slots[theirs]

    def refuse(fault: type[Refused], where: Mask) -> None:
        for cell in np.flatnonzero(where)[:1]:
            raise fault(places[cell], columns[theirs[cell]])

    whole = np.where(ours[:, None] >= 0, planes[rows, :, ours], EMPTY).T
    weight, mean, residue, squares, low, high = whole
    taken = part[places, : HIGH + 1, theirs].T
    left = remainder(weight, taken[WEIGHT], error_bound.weights[rows], error_bound.share)
    refuse(Overdrawn, (left < 0) | (ours < 0))
    peak_weight, peak, leverage, blur = peaks[:, rows, ours]
    peak_weight = np.maximum(peak_weight, weight)
    refuse(Cancelled, has_lost_digits(left, peak_weight))

    stays, width = left > 0, high - low
    distance = (taken[MEAN] - mean) + (taken[RESIDUE] - residue)
    shift = np.where(stays, -distance * (taken[WEIGHT] / left), 0)
    rest = squares - taken[SQUARES] + distance * shift * weight
    centre = mean + (residue + shift)
    # An error in the weight acts as a row at the old mean, or anywhere if no mean is left.
    peak = np.max([peak, squares, peak_weight * np.where(stays, shift, width) ** 2], axis=0)
    # The last place of a weight can also lie with any value that has left.
    reach = np.maximum(taken[HIGH] - centre, centre - taken[LOW])
    leverage = np.maximum(leverage, peak_weight * reach**2)
    noise = (
        error_bound.share * peak + 8 * EPSILON * leverage + weight * blur * (reach + blur) + 1e-300
    )
    doubt = blur + _doubt(mean, np.where(stays, left, weight), peak_weight, peak, error_bound.share)
    is_inside = (low - doubt <= taken[LOW]) & (taken[HIGH] <= high + doubt)
    # No values between two extremes have more variance than those that lie on them.
    most = left * (high - centre + doubt) * (centre - low + doubt)
    is_possible = (low - doubt <= centre) & (centre <= high + doubt) & (rest <= most + noise)
    is_sound = is_inside & (rest >= -noise) & is_possible & (stays | (abs(distance) <= doubt))
    refuse(Overdrawn, ~(is_sound & (noise < np.inf)) & (weight > 0))
    is_flat = stays & (rest <= noise)
    refuse(Cancelled, stays & ~is_flat & has_lost_digits(rest, peak))

    residue = (residue + shift) - (centre - mean)
    new = np.array([left, centre.clip(low, high), residue, rest, low, high])
    new[SQUARES] = np.minimum(rest, left * width**2)
    # The one value of a class with no spread is known exactly if it is one of its extremes.
    nearer = np.where(centre - low <= high - centre, low, high)
    is_exact = is_flat & (abs(centre - nearer) <= doubt)
    value = np.where(is_exact, nearer, _rounded(centre, doubt))[is_flat]
    new[MEAN, is_flat] = new[LOW, is_flat] = new[HIGH, is_flat] = value
    new[RESIDUE, is_flat] = new[SQUARES, is_flat] = 0
    new[:, ~stays] = EMPTY[:, None]
    planes[rows, :, ours] = new.T
    peak, leverage = np.where(is_exact & (blur == 0), 0, [peak, leverage])
    blur = np.where(is_flat & ~is_exact, doubt, blur)
    peaks[:, rows, ours] = np.where(stays, [peak_weight, peak, leverage, blur], 0)

    # A class that is gone can leave a column constant too.
    changed = np.unique(ours[is_flat | ~stays])
    variances = np.ones(planes.shape[2])
    variances[changed] = settle_columns(planes, peaks, changed)
    hidden = np.where(is_exact, doubt**2 * np.maximum(left, 1), noise / left)
    refuse(Cancelled, is_flat & (width > 0) & (hidden > HIDDEN_VARIANCE * variances[ours]))


def _doubt(mean: Reals, weight: Reals, peak_weight: Reals, peak: Reals, share: float) -> Reals:
    """How far off a mean may be."""
    return share * np.sqrt(peak) * np.sqrt(peak_weight) / weight + 4 * EPSILON * abs(mean)


def _rounded(values: Reals, doubt: Reals) -> Reals:
    """A much shorter decimal that is within the doubt, as a later row may repeat that exactly."""
    step = 10 ** np.ceil(np.log10(1000 * doubt))
    short = np.round(values / step) * step
    return np.where(abs(short - values) <= doubt, short, values)


@np.errstate(all="ignore")
def settle_columns(planes: Reals, peaks: Reals, slots: Positions) -> Reals:
    """Make constant the columns whose classes differ only by rounding.

    Returns the scale of each as a variance: within classes, else between them, else its square.
    """
    weight, mean, _, squares = planes[:, : SQUARES + 1, slots].transpose(1, 0, 2)
    is_seen, total = weight > 0, weight.sum(axis=0)
    blur = peaks[BLUR][:, slots]
    doubt = np.where(is_seen, blur + 4 * EPSILON * abs(mean), np.inf)
    within = squares.sum(axis=0) / total
    is_constant = (within == 0) & ((mean - doubt).max(axis=0) <= (mean + doubt).min(axis=0))
    best = doubt.argmin(axis=0), np.arange(len(slots))
    surest = mean[best]
    rows, places = np.nonzero(is_seen & is_constant & (blur > 0))
    for plane in (MEAN, LOW, HIGH):
        planes[rows, plane, slots[places]] = surest[places]
    peaks[BLUR, rows, slots[places]] = blur[best][places]
    shares = weight / total
    between = (shares * (mean - (shares * mean).sum(axis=0)) ** 2).sum(axis=0)
    return np.select([within > 0, ~is_constant, surest != 0], [within, between, surest**2], 1.0)
