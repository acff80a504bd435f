"""Levels from the edges of bins."""

from typing import Any

import numpy as np

from ..arrays import Codes, Positions, Reals
from ..inputs import Input
from ..kernels.reading.blocks import Reader
from .bin_names import LARGEST_IN_FULL, bins_name, whole_step
from .levels import Levels
from .numbers_or_times import NumbersOrTimes

SIGN_BIT = np.uint64(1 << 63)
# Below 2**(this - shift), a sketch's key spans at most a quarter, so fractions show.
FRACTION_BITS = 51


class Bins(Levels):
    """A number falls into the first bin whose upper edge it does not exceed."""

    def __init__(
        self, source: NumbersOrTimes, widths: Positions, edges: Reals, whole_below: Reals
    ) -> None:
        """`source` reads the numbers. `edges` has all columns' upper edges, one after another.

        `whole_below` only names bins: by column, the size under which all values were whole.
        """
        super().__init__(source.columns, widths)
        self.source = source
        self.reads_numbers = source.reads_numbers
        self.whole_below = whole_below
        self.edges = np.full(self.n_slots, np.inf)
        self.edges[self.live_slots()] = edges

    def read(self, data: Input, matched: dict[int, bool] | None = None) -> Reader:
        return self.source.read(data)

    def _rule(self) -> dict[str, Any]:
        return {"edges": self.edges, "whole_values": False}

    def inner_edges(self, place: int) -> Reals:
        start = self.offsets[place]
        return self.edges[start : start + max(self.widths[place] - 1, 0)]

    def unit(self, place: int) -> str | None:
        return self.source.unit(place)

    def name(self, place: int, first: int, last: int) -> str:
        """The name of a column's bins from `first` to `last` together."""
        edges = self.inner_edges(place)
        return bins_name(edges, first, last, self.unit(place), self.whole_below[place])

    def names_in_row(self, row: Input) -> dict[int, str]:
        """By column of X, the bin of each cell that has a value."""
        values = self.source.decoder.to_array(self.read(row))[0]
        names = {}
        for place in np.flatnonzero(~np.isnan(values) & (self.widths > 0)).tolist():
            value, edges, unit = float(values[place]), self.inner_edges(place), self.unit(place)
            level = int(edges.searchsorted(value))
            # The name "2" would not be true of 2.2, so a fraction gets the edges.
            whole_below = self.whole_below[place] if value % whole_step(unit) == 0 else 0
            names[int(self.columns[place])] = bins_name(edges, level, level, unit, whole_below)
        return names

    def slot_numbers(self) -> Reals:
        """The middle of each bin, or the one edge that an end bin has."""
        upper = np.where(self.edges < np.inf, self.edges, np.nan)
        lower = np.roll(upper, 1)
        return np.nan_to_num(np.fmin(lower, upper) / 2 + np.fmax(lower, upper) / 2)


def whole_below_of(source: NumbersOrTimes, keys: np.ndarray, sizes: Codes, shifts: Codes) -> Reals:
    """By column of a sketch, the size under which all of its values are whole, or else 0.

    A key lacks its number's `shifts` lowest bits, so large numbers look whole even if they are not.
    """
    keys = keys[:, : sizes.max()]
    lost_bits = shifts.astype(np.uint64)[:, None]
    # A key is a number's bits with the sign bit set, or all of them flipped if it is negative.
    is_positive = (keys << lost_bits) >= SIGN_BIT
    numbers = (np.where(is_positive, keys, ~keys) << lost_bits).view(np.float64)
    numbers[np.arange(keys.shape[1]) >= sizes[:, None]] = 0
    if not source.reads_numbers:
        numbers /= [[whole_step(source.unit(place))] for place in range(len(sizes))]
    is_whole = (np.floor(numbers) == numbers).all(axis=1)
    return np.where(is_whole, np.minimum(2.0 ** (FRACTION_BITS - shifts), LARGEST_IN_FULL), 0)
