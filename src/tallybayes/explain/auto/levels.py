"""What to call the levels of a model's planes."""

import functools

import numpy as np

from ...auto.state import AutoModel
from ...encoders.bin_names import interval_text

Cells = dict[str, np.ndarray]
BINARY = "bernoulli"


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

    def _cells(self, plane: int) -> Cells:
        """The scorecard's "level", "low" and "high" of each. Missing cells' level is None."""
        columns, size = self.network.columns, self.network.sizes[plane]
        source, members = int(self.network.sources[plane]), self.network.plane_levels(plane)[1:]
        levels, (low, high) = np.full(size, None), np.full((2, size), np.nan)
        places = np.flatnonzero(members < size)
        used, firsts, n_members = np.unique(members[places], return_index=True, return_counts=True)
        firsts = places[firsts]
        if columns.bins and source < columns.n_numbers:
            edges = np.concatenate([[-np.inf], columns.bins.inner_edges(source), [np.inf]])
            low[used], high[used] = edges[firsts], edges[firsts + n_members]
            texts = map(
                interval_text, low[used], high[used], [self.unit(plane)] * len(used), strict=True
            )
            levels[used] = np.fromiter(texts, object)
            if not self.is_binned(plane) and len(used) == 2 and edges.tolist()[1:-1] == [0.5]:
                levels[used], low[used], high[used] = (False, True), np.nan, np.nan
        else:
            values = self.categories[source - columns.n_numbers]
            for level, first, n in zip(used, firsts, n_members.tolist(), strict=True):
                levels[level] = values[first] if n == 1 else f"any of {n:,} rarer levels"
        return {"level": levels, "low": low, "high": high}

    def texts(self, plane: int) -> np.ndarray:
        levels = self.cells(plane)["level"]
        return np.array(["missing" if v is None else str(v) for v in levels], dtype=object)
