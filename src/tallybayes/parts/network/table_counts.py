"""The counts of a network's tables, and how they follow its categories."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...arrays import Codes, Mask, Positions, Reals, ranges_of
from ...limits import MAX_COUNT, require, require_size
from ...snapshots import Snapshot
from ...threads import plan
from .coarse_bins import CoarseBins
from .columns import category_room
from .network import LevelColumns, Network

# A table's first cell is for an unknown level of its child. In a table without parents, missing
# cells come next, and then the encoder's levels.
UNKNOWN_CELL, MISSING_CELL, FIRST_LEVEL_CELL = 0, 1, 2


@dataclass(frozen=True, eq=False)
class TableCounts:
    """`cells` is (cells, classes). A row is in one cell of each table."""

    network: Network
    cells: Reals

    @classmethod
    def empty(cls, network: Network, n_classes: int) -> Self:
        require_size(n_classes, network.tables.n_cells, "levels")
        return cls(network, np.zeros((network.tables.n_cells, n_classes)))

    @property
    def n_classes(self) -> int:
        return self.cells.shape[1]

    @property
    def class_count(self) -> Reals:
        """Zeros if there is no table."""
        return self.cells[: self.network.starts[:2].max()].sum(axis=0)

    @property
    def has_unknown_levels(self) -> bool:
        """Whether rows were counted whose category found no room."""
        return bool(self.cells[self.network.starts[: self.network.n_fine] + UNKNOWN_CELL].any())

    def by_level(self) -> tuple[Reals, Positions]:
        """The weight of each level of each fine column. And each column's first, and the end."""
        starts = self.network.starts[: self.network.n_fine + 1]
        pooled = np.delete(self.cells[: starts[-1]].sum(axis=1), starts[:-1] + UNKNOWN_CELL)
        return pooled, starts - np.arange(len(starts))

    def add(
        self, levels: LevelColumns, codes: Codes, weights: Reals | None, n_threads: int | None
    ) -> None:
        """In place, so only for counts that nothing else refers to yet."""
        tables = self.network.tables
        add = functools.partial(tables.count, *levels, codes, weights, self.cells)
        plan.map_ranges(add, tables.n_tables, len(codes), n_threads, 1)

    def with_more_levels(self, more: Sequence[Sequence[Any]], n_classes: int) -> Self:
        """With these values too for each column of categories, as far as there is room."""
        columns = self.network.columns
        levels = [
            list(dict.fromkeys([*ours, *theirs]))
            for ours, theirs in zip(columns.levels, more, strict=True)
        ]
        room = category_room(n_classes, columns.bins, list(map(len, levels)))
        return self.with_levels([values[:room] for values in levels])

    def without_unused_levels(self) -> Self:
        network, is_used = self.network, self.cells.any(axis=1)
        firsts = network.starts[network.columns.n_numbers : network.n_fine] + FIRST_LEVEL_CELL
        levels = [
            list(itertools.compress(values, is_used[first : first + len(values)]))
            for values, first in zip(network.columns.levels, firsts, strict=True)
        ]
        return self.with_levels(levels)

    def with_levels(self, levels: list[list[Any]]) -> Self:
        """The same counts for these categories. Those that are gone become unknown."""
        old = self.network
        if levels == old.columns.levels:
            return self
        columns = old.columns.with_levels(levels)
        assert columns.categories
        # By fine column of categories: where each of its levels goes, or -1. Missing cells stay 0.
        moves = {
            column: np.array([0, *(1 + seen.codes.get(value, -2) for value in values)])
            for column, seen, values in zip(
                range(columns.n_numbers, old.n_fine),
                columns.categories.seen.values(),
                old.columns.levels,
                strict=True,
            )
        }
        coarse_bins = _moved_bins(old.coarse_bins, moves, columns.sizes)
        network = Network(columns, coarse_bins, old.axes, old.bandwidths)
        result = self.empty(network, self.n_classes)
        # The numbers' own tables come before the categories', and all others after.
        before, ours, theirs = old.starts[columns.n_numbers], network.starts, old.starts
        result.cells[:before] = self.cells[:before]
        result.cells[ours[old.n_fine] :] = self.cells[theirs[old.n_fine] :]
        for column, move in moves.items():
            source = self.cells[theirs[column] : theirs[column + 1]]
            target, by_level = result.cells[ours[column] :], source[MISSING_CELL:]
            target[MISSING_CELL + move[move >= 0]] = by_level[move >= 0]
            target[UNKNOWN_CELL] = source[UNKNOWN_CELL] + by_level[move < 0].sum(axis=0)
        return result

    def reduced(self, is_wanted: Mask) -> tuple[Self, Positions]:
        """As `Network.reduced`."""
        network, kept = self.network.reduced(is_wanted)
        cells = ranges_of(self.network.starts[kept], np.diff(network.starts))
        return type(self)(network, self.cells.take(cells, axis=0)), kept

    def snapshot(self) -> Snapshot:
        """Most cells are 0, so only the others are kept, with a bit for each that says which."""
        facts, arrays = self.network.snapshot()
        is_used = self.cells.ravel() > 0
        counts = self.cells.ravel()[is_used]
        bounded = np.minimum(counts, np.iinfo(np.uint32).max)
        narrow = bounded.astype(np.min_scalar_type(int(bounded.max(initial=0))))
        counts = narrow if np.array_equal(narrow, counts) else counts
        return facts, arrays | {"used": np.packbits(is_used), "counts": counts}

    @classmethod
    def restored(
        cls, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray], n_classes: int
    ) -> Self:
        network, used, counts = Network.restored(facts, arrays), arrays["used"], arrays["counts"]
        size = network.tables.n_cells * n_classes
        require(used.dtype == np.uint8 and used.shape == (-(-size // 8),), "the cells do not fit")
        is_used = np.unpackbits(used, count=size).view(bool)
        require(
            counts.dtype.kind in "uf"
            and counts.shape == (np.count_nonzero(is_used),)
            and ((counts > 0) & (counts.astype(np.float64) <= MAX_COUNT)).all(),
            "a count is missing, negative, infinite or NaN",
        )
        result = cls.empty(network, n_classes)
        result.cells.ravel()[is_used] = counts
        return result


def _moved_bins(bins: CoarseBins, moves: dict[int, Positions], sizes: Positions) -> CoarseBins:
    maps = [
        bins.moved_map(column, moves[source], sizes[source])
        if source in moves
        else bins.map_of(column)
        for column, source in enumerate(bins.sources.tolist())
    ]
    return CoarseBins.of_maps(bins.sources, bins.sizes, maps)
