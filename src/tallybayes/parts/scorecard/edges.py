"""The edges among which a scorecard chooses: round numbers, or the user's own."""

import math

import numpy as np

from ...arrays import Mask, Reals
from ...encoders.bin_names import SECONDS_PER_DAY
from ...encoders.bins import Bins
from ...kernels.likelihoods.binning import EDGES_ROOM
from ...kernels.reading.blocks import Reader
from .rules import BinRules

# The round times, in seconds. Shorter ones are round as numbers are.
TIME_STEPS = SECONDS_PER_DAY, 3600, 60, 1
# Beside that of a range's width: a larger power of ten has at most one multiple in it, and a
# smaller one several.
POWERS = 1, 0, -1


def candidate_bins(bins: Bins, drawn: Reader, rules: BinRules) -> Bins:
    """From bins of equal shares of the drawn rows. Each special code has one to itself."""
    numbers = bins.source.decoder.to_array(drawn)
    by_column, whole_below = [], bins.whole_below.copy()
    for place, column in enumerate(bins.columns.tolist()):
        codes = np.array(rules.special.get(column, ()), float)
        if column in rules.edges:
            edges = rules.edges[column].values
            # Whole values between two fractions might be none at all, which has no name.
            whole_below[place] *= len(np.unique(np.floor(edges))) == len(edges)
        else:
            values = np.unique(numbers[:, place])
            values = values[: values.searchsorted(np.inf)]
            values = np.setdiff1d(values, codes, assume_unique=True) if len(codes) else values
            edges = _round_edges(bins.inner_edges(place), values, bins.unit(place) is not None)
            room = EDGES_ROOM - 2 * len(codes) - 1
            edges = edges[:: math.ceil(len(edges) / room) or 1]
        around_codes = np.nextafter(codes, -np.inf), codes
        by_column.append(np.unique(np.concatenate([edges, *around_codes, [np.inf]])))
    widths = np.array(list(map(len, by_column)), np.intp)
    return Bins(bins.source, widths, np.concatenate(by_column), whole_below)


def _round_edges(edges: Reals, values: Reals, are_times: bool) -> Reals:
    """Each moves to the roundest number within half a bin. `values` are distinct, and rise."""
    ranks = np.unique(np.concatenate([[0], values.searchsorted(edges, "right"), [len(values)]]))
    middles = values[(ranks[:-1] + ranks[1:]) // 2]
    low, high = middles[:-1], middles[1:]
    if not len(low):
        return low
    with np.errstate(all="ignore"):
        candidates = _round_numbers(low, high, are_times)
        is_usable = (low <= candidates) & (candidates < high) & ~_splits_dtypes(candidates, values)
    best = candidates[is_usable.argmax(axis=0), np.arange(len(low))]
    return np.where(is_usable.any(axis=0), best, low) + 0.0


def _round_numbers(low: Reals, high: Reals, are_times: bool) -> Reals:
    """(candidates, ranges): those beside the middle of each range, from the roundest on."""
    middle = low / 2 + high / 2
    powers = np.floor(np.log10(high - low)) + np.array(POWERS)[:, None]
    # Only to divide by a power of ten gives the very float that its decimal digits do.
    steps, divisors = 10 ** np.maximum(powers, 0), 10 ** np.maximum(-powers, 0)
    if are_times:
        times = np.outer(TIME_STEPS, np.ones(len(low)))
        steps, divisors = np.vstack([times, steps]), np.vstack([np.ones(times.shape), divisors])
    exact = middle * divisors / steps
    nearest = np.rint(exact)
    multiples = np.stack([nearest, nearest + np.sign(exact - nearest)], axis=1)
    return (multiples * steps[:, None] / divisors[:, None]).reshape(-1, len(low))


def _splits_dtypes(candidates: Reals, values: Reals) -> Mask:
    """As a float32, 8.3 is over 8.3. If rows have it, their bin would depend on their dtype."""
    narrow, seen = candidates.astype(np.float32), values.astype(np.float32)
    is_seen = seen.take(seen.searchsorted(narrow), mode="clip") == narrow
    return is_seen & (narrow > candidates) & (candidates % 1 != 0)
