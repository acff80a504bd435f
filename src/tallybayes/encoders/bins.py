"""Levels from the edges of bins."""

from typing import Any

import numpy as np

from ..arrays import Positions, Reals
from ..inputs import Input
from ..kernels.reading.blocks import Reader
from .bin_names import interval_text
from .levels import Levels
from .numbers_or_times import NumbersOrTimes


class Bins(Levels):
    """A number falls into the first bin whose upper edge it does not exceed."""

    has_notes = True

    def __init__(self, source: NumbersOrTimes, widths: Positions, edges: Reals) -> None:
        """`source` reads the numbers. `edges` has all columns' upper edges, one after another."""
        super().__init__(source.columns, widths)
        self.source, self.reads_numbers = source, source.reads_numbers
        self.edges = np.full(self.n_slots, np.inf)
        self.edges[self.live_slots()] = edges

    def read(self, data: Input, matched: dict[int, bool] | None = None) -> Reader:
        return self.source.read(data)

    def _rule(self) -> dict[str, Any]:
        return {"edges": self.edges, "whole_values": False}

    def inner_edges(self, place: int) -> Reals:
        return self.edges[self.offsets[place] :][: max(self.widths[place] - 1, 0)]

    def unit(self, place: int) -> str | None:
        return self.source.unit(place)

    def level_note(self, place: int, level: int) -> str:
        low, high = [-np.inf, *self.inner_edges(place), np.inf][level : level + 2]
        return interval_text(low, high, self.unit(place))

    def slot_numbers(self) -> Reals:
        """The middle of each bin, or the one edge that an end bin has."""
        upper = np.where(self.edges < np.inf, self.edges, np.nan)
        lower = np.roll(upper, 1)
        return np.nan_to_num(np.fmin(lower, upper) / 2 + np.fmax(lower, upper) / 2)
