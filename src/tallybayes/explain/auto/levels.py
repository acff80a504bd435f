"""What to call the levels of a model's planes."""

import functools

import numpy as np

from ...arrays import Positions
from ...auto.state import AutoModel
from ...inputs.cells import sort_key
from ..scorecard import have_order, level_text

Cells = dict[str, np.ndarray]
BINARY = "bernoulli"
# The brackets keep it apart from a category called "missing".
MISSING = "(missing)"


class PlaneLevels:
    def __init__(self, model: AutoModel) -> None:
        self.model, self.network = model, model.network
        self.categories = model.network.columns.levels
        self.cells = functools.cache(self._cells)

    def unit(self, plane: int) -> str | None:
        columns, source = self.network.columns, int(self.network.sources[plane])
        return columns.bins.unit(source) if columns.bins and source < columns.n_numbers else None

    def is_binned(self, plane: int) -> bool:
        columns, source = self.network.columns, self.network.sources[plane]
        return source < columns.n_numbers and self.model.kinds[columns.positions[source]] != BINARY

    def is_ordered(self, plane: int) -> bool:
        """Whether the order in which the levels are shown means something."""
        place = self.network.sources[plane] - self.network.columns.n_numbers
        if place < 0:
            return True
        return have_order([self.categories[place][k] for k in self.category_order(place)])

    def category_order(self, place: int) -> Positions:
        """The levels of a column of categories, in the order in which users see them."""
        values = self.categories[place]
        return np.array(sorted(range(len(values)), key=lambda k: sort_key(values[k])), np.intp)

    def ranks(self, plane: int) -> Positions:
        """Where each level comes when they are shown. Missing cells come first."""
        size = self.network.sizes[plane]
        place = self.network.sources[plane] - self.network.columns.n_numbers
        if place < 0:
            return np.arange(size)
        members = self.network.plane_levels(plane)[1:][self.category_order(place)]
        # A level that has several categories comes where the first of them does.
        used, firsts = np.unique(members, return_index=True)
        ranks = np.full(size, -1)
        ranks[used[used < size]] = firsts[used < size]
        return ranks

    def _cells(self, plane: int) -> Cells:
        """The scorecard's "level", "low" and "high" of each."""
        columns, size = self.network.columns, self.network.sizes[plane]
        source, members = int(self.network.sources[plane]), self.network.plane_levels(plane)[1:]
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
            if not self.is_binned(plane) and len(used) == 2 and edges.tolist()[1:-1] == [0.5]:
                levels[used], low[used], high[used] = (False, True), np.nan, np.nan
        else:
            values = self.categories[source - columns.n_numbers]
            for level, first, n in zip(used, firsts.tolist(), n_members.tolist(), strict=True):
                levels[level] = values[first] if n == 1 else f"any of {n:,} rarer levels"
        return {"level": levels, "low": low, "high": high}

    def texts(self, plane: int) -> np.ndarray:
        levels = self.cells(plane)["level"]
        return np.array(list(map(level_text, levels)), dtype=object)
