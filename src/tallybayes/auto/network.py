"""Which columns depend on which."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Mask, Positions
from ..encoders.levels import runs
from ..inputs import Input
from ..kernels.network.level_columns import UNKNOWN, coarsen
from ..kernels.network.tables import Links
from ..limits import require
from ..snapshots import Snapshot, restored_numbers
from .columns import Columns, new_planes

# The categories after these share one coarse level.
TOP_CATEGORIES = 15


class Views(NamedTuple):
    """Coarse copies of planes. View k has the level maps[starts[k] + its source's level].

    That is UNKNOWN for a level with no coarse one, such as a gap where the sample had none.
    """

    sources: Positions
    sizes: Positions
    starts: Positions
    maps: np.ndarray

    @classmethod
    def joined(cls, parts: list[Views]) -> Views:
        none = np.zeros(0, np.intp)
        lengths = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        return cls(
            np.concatenate([none, *(part.sources for part in parts)]),
            np.concatenate([none, *(part.sizes for part in parts)]),
            lengths.cumsum(dtype=np.intp),
            np.concatenate([none, *(part.maps for part in parts)]).astype(np.uint16),
        )

    def select(self, chosen: Positions) -> Views:
        lengths = np.diff(self.starts)[chosen]
        maps = self.maps[runs(self.starts[chosen], lengths)]
        return Views(self.sources[chosen], self.sizes[chosen], np.append(0, lengths).cumsum(), maps)

    def place_new_levels(self, view: int, first: int) -> None:
        """In place, give the source's levels from `first` on the coarse ones that forgotten
        categories have left, and then that of the rarer categories, if there is one."""
        own = self.maps[self.starts[view] : self.starts[view + 1]]
        n_coarse = self.sizes[view] - (own[0] != UNKNOWN)
        free = np.setdiff1d(np.arange(n_coarse), own[1:first])[: len(own) - first]
        own[first:] = TOP_CATEGORIES if n_coarse > TOP_CATEGORIES else UNKNOWN
        own[first : first + len(free)] = free

    def fill(self, planes: np.ndarray) -> None:
        """Write the last planes from the first."""
        coarsen(planes, self.sources, self.starts, self.maps)


@dataclass(frozen=True, eq=False)
class Network:
    """Planes are the columns' own, and then the views. `axes` has a row for each link: its child's
    plane, its parents', and then -1. The first links are the columns' own, with no parents."""

    columns: Columns
    views: Views
    axes: Positions

    @property
    def n_own(self) -> int:
        return len(self.columns.sizes)

    @functools.cached_property
    def sizes(self) -> Positions:
        return np.append(self.columns.sizes, self.views.sizes)

    @functools.cached_property
    def links(self) -> Links:
        return Links(self.sizes, self.axes)

    @functools.cached_property
    def starts(self) -> Positions:
        """Each link's first cell, and the number of all."""
        return self.links.starts

    @functools.cached_property
    def sources(self) -> Positions:
        """For each plane, the column's own plane that it was made from."""
        return np.append(np.arange(self.n_own), self.views.sources)

    @functools.cached_property
    def features(self) -> Positions:
        """`axes`, with columns of X for planes."""
        return np.append(self.columns.positions[self.sources], -1)[self.axes]

    def plane_levels(self, plane: int) -> np.ndarray:
        """For each level of the plane's source, the plane's own level or UNKNOWN."""
        levels = np.arange(self.sizes[self.sources[plane]], dtype=np.uint16)
        if (view := plane - self.n_own) >= 0:
            known = self.views.maps[self.views.starts[view] : self.views.starts[view + 1]]
            levels[: len(known)], levels[len(known) :] = known, UNKNOWN
        return levels

    def planes(self, data: Input, owner: str, matched: dict[int, bool] | None = None) -> np.ndarray:
        planes = new_planes(len(self.sizes), data.n_rows)
        self.columns.write(self.columns.read(data, matched), planes, data, owner)
        self.views.fill(planes)
        return planes

    def with_views(self, own: np.ndarray) -> np.ndarray:
        """All planes, from the columns' own."""
        planes = new_planes(len(self.sizes), own.shape[1])
        planes[: self.n_own] = own
        self.views.fill(planes)
        return planes

    def grid(self, link: int) -> np.ndarray:
        """The link's cell for each level of its child and then of each parent, with one more entry
        along each axis for an unknown level."""
        sizes = self.sizes[self.axes[link][self.axes[link] >= 0]]
        planes = np.indices(sizes + 1, dtype=np.uint16).reshape(len(sizes), -1)
        cells = Links(sizes, np.arange(len(sizes))[None]).cells(planes)
        return self.starts[link] + cells.reshape(sizes + 1)

    def reduced(self, is_wanted: Mask) -> tuple[Self, Positions]:
        """Without what the wanted links don't need. Also the links that are left."""
        axes, is_used = np.where(is_wanted[:, None], self.axes, -1), np.zeros(len(self.sizes), bool)
        is_used[axes[axes >= 0]] = True
        is_used[self.sources[is_used]] = True
        axes[: self.n_own, 0] = np.where(is_used[: self.n_own], np.arange(self.n_own), -1)
        numbers, kept = np.append(is_used.cumsum() - 1, -1), np.flatnonzero(axes[:, 0] >= 0)
        views = self.views.select(np.flatnonzero(is_used[self.n_own :]))
        views = views._replace(sources=numbers[views.sources])
        columns = self.columns.select(is_used[: self.n_own])
        return type(self)(columns, views, numbers[axes[kept]]), kept

    def snapshot(self) -> Snapshot:
        facts, arrays = self.columns.snapshot()
        views = {f"views.{name}": part for name, part in self.views._asdict().items()}
        return facts, arrays | views | {"axes": self.axes}

    @classmethod
    def restored(cls, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """Raises ValueError for a record that no fit could have given."""
        columns, axes = Columns.restored(facts, arrays), restored_numbers(arrays, "axes", 2)
        sources, sizes, starts, maps = (
            restored_numbers(arrays, f"views.{name}", 1) for name in Views._fields
        )
        n_own = len(columns.sizes)
        require(
            len(sources) == len(sizes) == len(starts) - 1
            and ((sources >= 0) & (sources < n_own)).all()
            and np.array_equal(starts, np.append(0, columns.sizes[sources]).cumsum())
            and starts[-1] == len(maps)
            and ((sizes > 0) & (sizes < UNKNOWN)).all()
            and ((maps >= 0) & (maps < sizes.repeat(np.diff(starts))) | (maps == UNKNOWN)).all(),
            "the coarse levels do not fit the columns",
        )
        is_used = axes >= 0
        require(
            axes.shape[1] > 0
            and np.array_equal(axes[:n_own, 0], np.arange(n_own))
            and is_used[:, 0].all()
            and not is_used[:n_own, 1:].any()
            and (is_used[:, :-1] >= is_used[:, 1:]).all()
            and ((axes >= -1) & (axes < n_own + len(sizes))).all(),
            "the links do not fit the columns",
        )
        return cls(columns, Views(sources, sizes, starts, maps.astype(np.uint16)), axes)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.restored, self.snapshot()
