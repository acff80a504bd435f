"""Coarse copies of level columns, which are few enough in levels to be each other's parents."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from ...arrays import Positions, ranges_of
from ...kernels.network.level_columns import COARSE_UNKNOWN, coarsen
from ...limits import require
from ...snapshots import restored_numbers
from .columns import new_level_columns


class CoarseBins(NamedTuple):
    """Coarse column k has the level maps[starts[k] + the level of its source].

    That is COARSE_UNKNOWN for a level with no coarse one, such as a gap where the sample had none.
    """

    sources: Positions
    sizes: Positions
    starts: Positions
    maps: np.ndarray

    @classmethod
    def of_maps(cls, sources: Positions, sizes: Positions, maps: Sequence[np.ndarray]) -> Self:
        starts = np.cumsum([0, *map(len, maps)], dtype=np.intp)
        return cls(sources, sizes, starts, np.concatenate([np.zeros(0, np.uint16), *maps]))

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        none = np.zeros(0, np.intp)
        lengths = np.concatenate([[0], *(np.diff(piece.starts) for piece in pieces)])
        return cls(
            np.concatenate([none, *(piece.sources for piece in pieces)]),
            np.concatenate([none, *(piece.sizes for piece in pieces)]),
            lengths.cumsum(dtype=np.intp),
            np.concatenate([np.zeros(0, np.uint16), *(piece.maps for piece in pieces)]),
        )

    def map_of(self, column: int) -> np.ndarray:
        return self.maps[self.starts[column] : self.starts[column + 1]]

    def select(self, chosen: Positions) -> Self:
        lengths = np.diff(self.starts)[chosen]
        starts, maps = (
            np.append(0, lengths).cumsum(),
            self.maps[ranges_of(self.starts[chosen], lengths)],
        )
        return type(self)(self.sources[chosen], self.sizes[chosen], starts, maps)

    def coarsen(self, fine: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        if out is None:
            out = new_level_columns(len(self.sizes), fine.shape[1], np.uint16)
        coarsen(fine, out, self.sources, self.starts, self.maps)
        return out

    def moved_map(self, column: int, moves: Positions, n_levels: int) -> np.ndarray:
        """The map of a source that now has `n_levels`. Its old ones have gone to `moves`, or to -1.

        New levels come last. They take the coarse ones that forgotten categories have left, and
        otherwise have none, as when they were unknown.
        """
        old, n_kept = self.map_of(column), np.count_nonzero(moves >= 0)
        n_coarse = self.sizes[column] - (old[0] != COARSE_UNKNOWN)
        new = np.full(n_levels, COARSE_UNKNOWN, np.uint16)
        new[moves[moves >= 0]] = old[moves >= 0]
        free = np.setdiff1d(np.arange(n_coarse), new[1:n_kept])[: n_levels - n_kept]
        new[n_kept : n_kept + len(free)] = free
        return new

    @classmethod
    def restored(cls, arrays: Mapping[str, np.ndarray], source_sizes: Positions) -> Self:
        sources, sizes, starts, maps = (restored_numbers(arrays, name, 1) for name in cls._fields)
        fault = "the coarse levels do not fit the columns"
        require(len(sources) == len(sizes) == len(starts) - 1, fault)
        require(((sources >= 0) & (sources < len(source_sizes))).all(), fault)
        require(np.array_equal(starts, np.append(0, source_sizes[sources]).cumsum()), fault)
        require(starts[-1] == len(maps) and ((sizes > 0) & (sizes < COARSE_UNKNOWN)).all(), fault)
        is_level = (maps >= 0) & (maps < sizes.repeat(np.diff(starts)))
        require((is_level | (maps == COARSE_UNKNOWN)).all(), fault)
        return cls(sources, sizes, starts, maps.astype(np.uint16))
