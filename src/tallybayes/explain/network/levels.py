"""What to call the levels of a network's level columns."""

import functools
from collections.abc import Sequence

import numpy as np

from ...arrays import Positions
from ...parts.network.network import Network
from ...parts.network.survey import BINARY_KIND
from ..common.effect_curves import have_order
from ..common.scorecard import level_text

Cells = dict[str, np.ndarray]
# The brackets keep it apart from a category called "missing".
MISSING = "(missing)"


class LevelNames:
    """An `axis` is the number of a level column. `kinds` has those of the columns of X."""

    def __init__(self, network: Network, kinds: Sequence[str | None]) -> None:
        self.network, self.kinds = network, kinds
        self.categories = network.columns.levels
        by_value = network.columns.categories
        self.seen = list(by_value.seen.values()) if by_value else []
        self.cells = functools.cache(self._cells)

    def unit(self, axis: int) -> str | None:
        columns, source = self.network.columns, int(self.network.sources[axis])
        return columns.bins.unit(source) if columns.bins and source < columns.n_numbers else None

    def is_binned(self, axis: int) -> bool:
        columns, source = self.network.columns, self.network.sources[axis]
        return source < columns.n_numbers and self.kinds[columns.positions[source]] != BINARY_KIND

    def is_ordered(self, axis: int) -> bool:
        """Whether the order in which the levels are shown means something."""
        place = self.network.sources[axis] - self.network.columns.n_numbers
        return bool(place < 0) or have_order(self.seen[place])

    def category_order(self, place: int) -> Positions:
        """The levels of a column of categories, in the order in which users see them."""
        seen = self.seen[place]
        return np.array([seen.codes[value] for value in seen.in_display_order()], np.intp)

    def ranks(self, axis: int) -> Positions:
        """Where each level comes when they are shown. Missing cells come first."""
        size = self.network.sizes[axis]
        place = self.network.sources[axis] - self.network.columns.n_numbers
        if place < 0:
            return np.arange(size)
        members = self.network.level_map(axis)[1:][self.category_order(place)]
        # A level that has several categories comes where the first of them does.
        used, firsts = np.unique(members, return_index=True)
        ranks = np.full(size, -1)
        ranks[used[used < size]] = firsts[used < size]
        return ranks

    def _cells(self, axis: int) -> Cells:
        """The scorecard's "level", "low" and "high" of each."""
        columns, size = self.network.columns, self.network.sizes[axis]
        source, members = int(self.network.sources[axis]), self.network.level_map(axis)[1:]
        # The level that no value has is that of missing cells.
        levels = np.full(size, MISSING, dtype=object)
        low, high = np.full((2, size), np.nan)
        places = np.flatnonzero(members < size)
        used, firsts, n_members = np.unique(members[places], return_index=True, return_counts=True)
        firsts = places[firsts]
        if columns.bins and source < columns.n_numbers:
            edges = np.concatenate([[-np.inf], columns.bins.inner_edges(source), [np.inf]])
            low[used], high[used] = edges[firsts], edges[firsts + n_members]
            for level, first, n in zip(used, firsts.tolist(), n_members.tolist(), strict=True):
                levels[level] = columns.bins.name(source, first, first + n - 1)
            if not self.is_binned(axis) and len(used) == 2 and edges.tolist()[1:-1] == [0.5]:
                levels[used], low[used], high[used] = (False, True), np.nan, np.nan
        else:
            values = self.categories[source - columns.n_numbers]
            for level, first, n in zip(used, firsts.tolist(), n_members.tolist(), strict=True):
                levels[level] = values[first] if n == 1 else f"any of {n:,} rarer levels"
        return {"level": levels, "low": low, "high": high}

    def texts(self, axis: int) -> np.ndarray:
        levels = self.cells(axis)["level"]
        return np.array(list(map(level_text, levels)), dtype=object)
