"""The columns of numbers and categories that a network reads, each as a level column."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...arrays import Mask, Positions
from ...encoders.bins import Bins
from ...encoders.levels import Levels
from ...encoders.numbers_or_times import NumbersOrTimes
from ...encoders.values import ByValue
from ...families.histogram import ANY_FINITE
from ...inputs import Input
from ...kernels.common.faults import BadCell
from ...kernels.likelihoods.binning import EDGES_ROOM
from ...kernels.network.level_columns import write_levels
from ...kernels.reading.blocks import Reader
from ...limits import MAX_LEVELS, require
from ...snapshots import Snapshot, restored_array, restored_numbers

# Classes times the levels of all columns.
MAX_LEVEL_CELLS = 2**25
FEWEST_LEVELS = 5
# The search for parents takes the classes for a coarse level column.
MAX_CLASSES = 2**16 - 2
CACHE_LINE = 64


def level_room(n_classes: int, n_columns: int) -> int:
    """The levels that each column may have, if all need as many."""
    room = MAX_LEVEL_CELLS // (n_classes * n_columns)
    if room < FEWEST_LEVELS or n_classes > MAX_CLASSES:
        raise ValueError(
            f"A table of {n_classes:,} classes by {n_columns:,} columns is past AutoNB's limit of "
            f"{MAX_LEVEL_CELLS // FEWEST_LEVELS:,} cells and {MAX_CLASSES:,} classes. Use fewer "
            "of either, or MixedNB."
        )
    return room


def category_room(n_classes: int, bins: Bins | None, needs: Sequence[int]) -> int:
    """The most levels that any column of categories keeps, if the columns need so many each.

    What the bins and the narrower columns leave of the budget is shared among the wider ones.
    """
    left = MAX_LEVEL_CELLS // n_classes - (int(bins.widths.sum()) if bins else 0)
    for n_done, need in enumerate(sorted(needs)):
        room = left // (len(needs) - n_done)
        if need > room:
            return min(max(room, 1), MAX_LEVELS)
        left -= need
    return MAX_LEVELS


def new_level_columns(n_columns: int, n_rows: int, dtype: type[np.unsignedinteger]) -> np.ndarray:
    # Columns that lie an even number of lines apart would evict each other from the cache.
    per_line = CACHE_LINE // np.dtype(dtype).itemsize
    n_lines = -(-n_rows // per_line)
    n_lines += n_lines % 2 == 0
    return np.empty((n_columns, n_lines * per_line), dtype)[:, :n_rows]


@dataclass(frozen=True, eq=False)
class Columns:
    """The level 0 is a missing cell, and 1 + k the encoder's level k. Numbers come first."""

    bins: Bins | None
    categories: ByValue | None

    @functools.cached_property
    def encoders(self) -> list[Levels]:
        return [encoder for encoder in (self.bins, self.categories) if encoder]

    @functools.cached_property
    def positions(self) -> Positions:
        """The column of X behind each level column."""
        return np.concatenate([np.zeros(0, np.intp), *(e.columns for e in self.encoders)])

    @functools.cached_property
    def sizes(self) -> Positions:
        return 1 + np.concatenate([np.zeros(0, np.intp), *(e.widths for e in self.encoders)])

    @property
    def n_numbers(self) -> int:
        return len(self.bins.columns) if self.bins else 0

    @property
    def levels(self) -> list[list[Any]]:
        """The values of each column of categories, in the order of their levels."""
        if not self.categories:
            return []
        return [list(seen.codes) for seen in self.categories.seen.values()]

    def rows_to_convert(self, data: Input) -> int | None:
        return data.rows_to_convert(all(encoder.reads_numbers for encoder in self.encoders))

    def read(self, data: Input, matched: dict[int, bool] | None = None) -> list[Reader]:
        return [encoder.read(data, matched) for encoder in self.encoders]

    def write(
        self,
        readers: Sequence[Reader],
        fine: np.ndarray,
        data: Input,
        owner: str,
        rows: Positions | None = None,
    ) -> None:
        """Fill the level columns. The readers have the `rows` of the data, by default all."""
        first = 0
        for encoder, reader in zip(self.encoders, readers, strict=True):
            try:
                write_levels(encoder.decoder, reader, fine[first : first + reader.n_columns])
            except BadCell as cell:
                cell.row = cell.row if rows is None else int(rows[cell.row])
                raise encoder.refusal(cell, data, owner) from None
            first += reader.n_columns

    def select(self, keep: Mask) -> Self:
        numbers, others = np.split(keep, [self.n_numbers])
        bins = categories = None
        if (old := self.bins) and numbers.any():
            edges = old.edges[old.live_slots()][numbers.repeat(old.widths)]
            bins = Bins(
                old.source.select(numbers), old.widths[numbers], edges, old.whole_below[numbers]
            )
        if self.categories and others.any():
            categories = self.categories.select(others)
        return type(self)(bins, categories)

    def with_levels(self, levels: list[list[Any]]) -> Self:
        return type(self)(self.bins, self.categories and with_levels(self.categories, levels))

    def snapshot(self) -> Snapshot:
        facts: dict[str, Any] = {"numbers": self.bins and self.bins.source.snapshot()[0]}
        facts["categories"] = self.categories and self.categories.snapshot()[0]
        edges = self.bins.edges[self.bins.live_slots()] if self.bins else np.zeros(0)
        widths = self.sizes[: self.n_numbers] - 1
        whole_below = self.bins.whole_below if self.bins else np.zeros(0)
        return facts, {
            "columns": self.positions,
            "widths": widths,
            "edges": edges,
            "whole_below": whole_below,
        }

    @classmethod
    def restored(cls, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        positions, widths = (restored_numbers(arrays, name, 1) for name in ("columns", "widths"))
        numbers, others = np.split(positions, [len(widths)])
        require(
            len(numbers) == len(widths)
            and len(np.unique(positions[positions >= 0])) == len(positions)
            and all((np.diff(columns) > 0).all() for columns in (numbers, others))
            and ((widths > 0) & (widths <= EDGES_ROOM)).all(),
            "the columns are out of order, or do not fit their bins",
        )
        bins = categories = None
        if len(numbers):
            edges = restored_array(arrays, "edges", (int(widths.sum()),))
            is_last = np.isin(np.arange(len(edges)), widths.cumsum() - 1)
            rises = np.isfinite(edges) & np.append(edges[:-1] < edges[1:], True)
            require(np.where(is_last, edges == np.inf, rises).all(), "the edges do not rise")
            source = NumbersOrTimes(numbers, ANY_FINITE).restored(facts["numbers"], {})
            whole_below = restored_array(arrays, "whole_below", widths.shape)
            bins = Bins(source, widths, edges, whole_below)
        if len(others):
            categories = ByValue(others, True).restored(facts["categories"], {})
        return cls(bins, categories)


def with_levels(categories: ByValue, levels: list[list[Any]]) -> ByValue:
    """The same columns, with these values in this order."""
    columns = zip(categories.seen.items(), levels, strict=True)
    return categories.with_seen({column: seen.with_values(own) for (column, seen), own in columns})
