"""The directions along which a row's numbers are read. They are fixed by the fit, as bins are."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ...arrays import Codes, Mask, Reals
from ...encoders.numbers_or_times import NumbersOrTimes
from ...families.histogram import ANY_FINITE
from ...inputs import Input
from ...kernels.joint.ellipsoids import REACH, Projector
from ...limits import MAX_VALUE, require
from ...snapshots import Snapshot, restored_array, restored_numbers

# No fit gives an axis this long, in ranges of its column.
LONGEST_AXIS = 1e12
BY_COLUMN, BY_DIRECTION = ("lows", "highs", "centres"), ("axes", "gap_blurs")


class Points(NamedTuple):
    """Some rows along the directions."""

    # (rows, directions). A blur is the share of a direction that the row's gaps hide.
    places: Reals
    blurs: Reals
    # For a row with a gap, the number after the last region's.
    regions: Codes

    @classmethod
    def room_for(cls, n_rows: int, size: int) -> Self:
        return cls(np.empty((n_rows, size)), np.zeros((n_rows, size)), np.empty(n_rows, np.int32))

    def rows(self, rows: slice) -> Self:
        return type(self)(self.places[rows], self.blurs[rows], self.regions[rows])


@dataclass(frozen=True, eq=False)
class Directions:
    """Within a class, they are about uncorrelated and have a variance of about 1."""

    encoder: NumbersOrTimes
    # By column. A cell that is missing, or not within the bounds, is a gap.
    lows: Reals
    highs: Reals
    centres: Reals
    # (columns, directions): what a unit of each column adds, and what a gap in it hides.
    axes: Reals
    gap_blurs: Reals
    # (regions, directions). A point lies in the region of the nearest.
    prototypes: Reals

    @property
    def size(self) -> int:
        return self.axes.shape[1]

    @property
    def n_regions(self) -> int:
        return len(self.prototypes)

    @functools.cached_property
    def projector(self) -> Projector:
        arrays = self.lows, self.highs, self.centres, self.axes, self.gap_blurs
        return Projector(self.encoder.decoder, *arrays, self.prototypes)

    def rows_to_convert(self, data: Input) -> int | None:
        return data.rows_to_convert(self.encoder.reads_numbers)

    def write(self, data: Input, points: Points, owner: str) -> None:
        with self.encoder.refusing(data, owner):
            self.projector.project(self.encoder.read(data), *points)

    def read(self, data: Input, owner: str) -> Points:
        points = Points.room_for(data.n_rows, self.size)
        self.write(data, points, owner)
        return points

    def gaps(self, data: Input) -> Mask:
        """(rows, columns)"""
        values = self.encoder.decoder.to_array(self.encoder.read(data))
        return ~((values >= self.lows) & (values <= self.highs))

    def snapshot(self) -> Snapshot:
        arrays = {name: getattr(self, name) for name in (*BY_COLUMN, *BY_DIRECTION, "prototypes")}
        return self.encoder.snapshot()[0], arrays | {"columns": self.encoder.columns}

    @classmethod
    def restored(cls, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        columns = restored_numbers(arrays, "columns", 1)
        require(len(columns) and (np.diff(columns, prepend=-1) > 0).all(), "no columns in order")
        lows, highs, centres = (restored_array(arrays, name, columns.shape) for name in BY_COLUMN)
        shape = len(columns), arrays["axes"].size // len(columns)
        axes, gap_blurs = (restored_array(arrays, name, shape) for name in BY_DIRECTION)
        prototypes = restored_array(
            arrays, "prototypes", (*arrays["prototypes"].shape[:1], shape[1])
        )
        require(
            prototypes.ndim == 2
            and prototypes.size
            and (np.abs(prototypes) <= REACH).all()
            and 0 < shape[1] <= shape[0]
            and (np.abs([lows, highs]) <= MAX_VALUE).all()
            and ((lows <= centres) & (centres <= highs) & (highs - lows >= 1 / MAX_VALUE)).all()
            and (np.abs(axes.T) <= LONGEST_AXIS / (highs - lows)).all()
            and ((gap_blurs >= 0) & (gap_blurs <= 1)).all(),
            "the directions are out of range",
        )
        encoder = NumbersOrTimes(columns, ANY_FINITE).restored(facts, {})
        return cls(encoder, lows, highs, centres, axes, gap_blurs, prototypes)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.restored, self.snapshot()
