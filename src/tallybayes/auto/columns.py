"""The columns of numbers and categories that a model reads, each as a plane of levels."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..arrays import Mask, Positions
from ..encoders.bins import Bins
from ..encoders.levels import Levels
from ..encoders.numbers_or_times import NumbersOrTimes
from ..encoders.values import ByValue
from ..families.histogram import ANY_FINITE
from ..inputs import Input
from ..kernels.common.faults import BadCell
from ..kernels.likelihoods.binning import EDGES_ROOM
from ..kernels.network.level_columns import UNKNOWN, write_planes
from ..kernels.reading.blocks import Reader
from ..limits import require
from ..snapshots import Snapshot, restored_array, restored_numbers

# Classes times columns times levels.
MAX_LEVEL_CELLS = 2**25
FEWEST_LEVELS = 5


def level_room(n_classes: int, n_columns: int) -> int:
    """The levels that each column may have, if all need as many."""
    room = min(MAX_LEVEL_CELLS // (n_classes * n_columns), UNKNOWN - 1)
    if room < FEWEST_LEVELS or n_classes >= UNKNOWN:
        raise ValueError(
            f"A table of {n_classes:,} classes by {n_columns:,} columns is past AutoNB's limit of "
            f"{MAX_LEVEL_CELLS // FEWEST_LEVELS:,} cells and {UNKNOWN - 1:,} classes. Use fewer "
            "of either, or MixedNB."
        )
    return room


def category_room(n_classes: int, bins: Bins | None, n_columns: int) -> int:
    """The levels that each of so many columns of categories may have, beside the bins."""
    left = MAX_LEVEL_CELLS // n_classes - (int(bins.widths.sum()) if bins else 0)
    return min(left // max(n_columns, 1), UNKNOWN - 1)


def new_planes(n_planes: int, n_rows: int) -> np.ndarray:
    # Planes that lie a multiple of 128 bytes apart would evict each other from the cache.
    return np.empty((n_planes, n_rows + 31 & -32 | 32), np.uint16)[:, :n_rows]


def categories_of(columns: Positions, levels: list[list[Any]], declared: list[bool]) -> ByValue:
    return ByValue(columns, True).restored({"levels": levels, "declared": declared}, {})


@dataclass(frozen=True, eq=False)
class Columns:
    """In a plane, 0 is a missing cell, and 1 + k the encoder's level k. Numbers come first."""

    bins: Bins | None
    categories: ByValue | None

    @functools.cached_property
    def encoders(self) -> list[Levels]:
        return [encoder for encoder in (self.bins, self.categories) if encoder]

    @functools.cached_property
    def positions(self) -> Positions:
        """The column of X behind each plane."""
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
        return self.categories.snapshot()[0]["levels"] if self.categories else []

    def category_room(self, n_classes: int) -> int:
        return category_room(n_classes, self.bins, len(self.sizes) - self.n_numbers)

    def rows_to_convert(self, data: Input) -> int | None:
        return data.rows_to_convert(all(encoder.reads_numbers for encoder in self.encoders))

    def read(self, data: Input, matched: dict[int, bool] | None = None) -> list[Reader]:
        return [encoder.read(data, matched) for encoder in self.encoders]

    def write(
        self,
        readers: Sequence[Reader],
        planes: np.ndarray,
        data: Input,
        owner: str,
        rows: Positions | None = None,
    ) -> None:
        """Fill the first planes. The readers have the `rows` of the data, by default all."""
        first = 0
        for encoder, reader in zip(self.encoders, readers, strict=True):
            try:
                write_planes(encoder.decoder, reader, planes[first : first + reader.n_columns])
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
        if not (old := self.categories):
            return self
        declared = [seen.is_declared for seen in old.seen.values()]
        return type(self)(self.bins, categories_of(old.columns, levels, declared))

    def snapshot(self) -> Snapshot:
        facts: dict[str, Any] = {"numbers": self.bins and self.bins.source.snapshot()[0]}
        facts["categories"] = self.categories and self.categories.snapshot()[0]
        edges = self.bins.edges[self.bins.live_slots()] if self.bins else np.zeros(0)
        widths = self.sizes[: self.n_numbers] - 1
        facts["whole_below"] = self.bins and self.bins.whole_below.tolist()
        return facts, {"columns": self.positions, "widths": widths, "edges": edges}

    @classmethod
    def restored(cls, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        positions, widths = (restored_numbers(arrays, name, 1) for name in ("columns", "widths"))
        numbers, others = np.split(positions, [len(widths)])
        require(
            len(numbers) == len(widths)
            and len(np.unique(positions[positions >= 0])) == len(positions)
            and all((np.diff(part) > 0).all() for part in (numbers, others))
            and ((widths > 0) & (widths <= EDGES_ROOM)).all(),
            "the columns are out of order, or do not fit their bins",
        )
        bins = categories = None
        if len(numbers):
            edges = restored_array(arrays, "edges", (widths.sum(),))
            is_last = np.isin(np.arange(len(edges)), widths.cumsum() - 1)
            rises = np.isfinite(edges) & np.append(edges[:-1] < edges[1:], True)
            require(np.where(is_last, edges == np.inf, rises).all(), "the edges do not rise")
            source = NumbersOrTimes(numbers, ANY_FINITE).restored(facts["numbers"], {})
            # Files of format 2 may lack it, and their bins are then named by their edges.
            whole_below = np.array(facts.get("whole_below", [0] * len(widths)), dtype=float)
            require(whole_below.shape == widths.shape, "the bins' names do not fit the columns")
            bins = Bins(source, widths, edges, whole_below)
        if len(others):
            categories = ByValue(others, True).restored(facts["categories"], {})
            require(categories.widths.max() < UNKNOWN, "a column has too many levels")
        return cls(bins, categories)
