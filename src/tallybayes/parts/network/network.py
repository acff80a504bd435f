"""Which columns depend on which."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ...arrays import Mask, Positions, Reals
from ...inputs import Input
from ...kernels.network.tables import Tables
from ...limits import require
from ...snapshots import Snapshot, members_under, prefixed, restored_array, restored_numbers
from .coarse_bins import CoarseBins
from .columns import Columns, new_level_columns


class LevelColumns(NamedTuple):
    """Some rows' levels, each array (columns, rows): the columns' own, and their coarse bins."""

    fine: np.ndarray
    coarse: np.ndarray

    def rows(self, rows: slice) -> Self:
        return type(self)(self.fine[:, rows], self.coarse[:, rows])


@dataclass(frozen=True, eq=False)
class Network:
    """Level columns are numbered: first the fine ones, and then the coarse ones.

    `axes` has a row for each table: its child's level column, its parents', and then -1. The first
    tables are the fine columns' own, in order and with no parents.
    """

    columns: Columns
    coarse_bins: CoarseBins
    axes: Positions
    # By table: how widely its bins are smoothed, as a multiple of a histogram's width, or 0.
    bandwidths: Reals

    @property
    def n_fine(self) -> int:
        return len(self.columns.sizes)

    @functools.cached_property
    def sizes(self) -> Positions:
        return np.append(self.columns.sizes, self.coarse_bins.sizes)

    @functools.cached_property
    def tables(self) -> Tables:
        return Tables(self.sizes, self.axes, self.n_fine)

    @functools.cached_property
    def starts(self) -> Positions:
        """Each table's first cell, and the number of all."""
        return self.tables.starts

    @functools.cached_property
    def sources(self) -> Positions:
        """For each level column, the fine one that it was made from."""
        return np.append(np.arange(self.n_fine), self.coarse_bins.sources)

    @functools.cached_property
    def features(self) -> Positions:
        """`axes`, with columns of X for level columns."""
        return np.append(self.columns.positions[self.sources], -1)[self.axes]

    def level_map(self, axis: int) -> np.ndarray:
        """For each level of a level column's source, its own level. An unknown one is past all."""
        if axis < self.n_fine:
            return np.arange(self.sizes[axis])
        return self.coarse_bins.map_of(axis - self.n_fine).astype(np.intp)

    def room_for(self, n_rows: int) -> LevelColumns:
        fine = new_level_columns(self.n_fine, n_rows, np.uint32)
        return LevelColumns(fine, new_level_columns(len(self.coarse_bins.sizes), n_rows, np.uint16))

    def write(
        self, data: Input, levels: LevelColumns, owner: str, matched: dict[int, bool] | None = None
    ) -> None:
        self.columns.write(self.columns.read(data, matched), levels.fine, data, owner)
        self.coarse_bins.coarsen(*levels)

    def read(self, data: Input, owner: str, matched: dict[int, bool] | None = None) -> LevelColumns:
        levels = self.room_for(data.n_rows)
        self.write(data, levels, owner, matched)
        return levels

    def reduced(self, is_wanted: Mask) -> tuple[Self, Positions]:
        """Without what the wanted tables don't need. Also the tables that are left.

        A fine column keeps its own table for as long as any other reads it.
        """
        axes = np.where(is_wanted[:, None], self.axes, -1)
        is_read = np.zeros(len(self.sizes), bool)
        is_read[axes[axes >= 0]] = True
        is_read[self.sources[is_read]] = True
        is_fine_read, is_coarse_read = np.split(is_read, [self.n_fine])
        axes[: self.n_fine, 0] = np.where(is_fine_read, np.arange(self.n_fine), -1)
        new_numbers, kept = np.append(is_read.cumsum() - 1, -1), np.flatnonzero(axes[:, 0] >= 0)
        coarse_bins = self.coarse_bins.select(np.flatnonzero(is_coarse_read))
        coarse_bins = coarse_bins._replace(sources=new_numbers[coarse_bins.sources])
        columns = self.columns.select(is_fine_read)
        return type(self)(
            columns, coarse_bins, new_numbers[axes[kept]], self.bandwidths[kept]
        ), kept

    def snapshot(self) -> Snapshot:
        facts, arrays = self.columns.snapshot()
        arrays |= prefixed("coarse", self.coarse_bins._asdict())
        return facts, arrays | {"axes": self.axes, "bandwidths": self.bandwidths}

    @classmethod
    def restored(cls, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        columns, axes = Columns.restored(facts, arrays), restored_numbers(arrays, "axes", 2)
        coarse_bins = CoarseBins.restored(members_under("coarse", arrays), columns.sizes)
        n_fine, is_used = len(columns.sizes), axes >= 0
        fault = "the tables do not fit the columns"
        require(axes.shape[1] > 0 and is_used[:, 0].all(), fault)
        require(((axes >= -1) & (axes < n_fine + len(coarse_bins.sizes))).all(), fault)
        require((is_used[:, :-1] >= is_used[:, 1:]).all(), fault)
        require(np.array_equal(axes[:n_fine, 0], np.arange(n_fine)), fault)
        require(not is_used[:n_fine, 1:].any(), fault)
        # Categories come and go, and only their own tables follow that.
        later = axes[n_fine:]
        require(not ((later >= columns.n_numbers) & (later < n_fine)).any(), fault)
        bandwidths = restored_array(arrays, "bandwidths", (len(axes),))
        is_of_bins = (axes[:, 0] < columns.n_numbers) & ~is_used[:, 1:].any(axis=1)
        require(((bandwidths == 0) | (is_of_bins & (bandwidths >= 1))).all(), fault)
        return cls(columns, coarse_bins, axes, bandwidths)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.restored, self.snapshot()
