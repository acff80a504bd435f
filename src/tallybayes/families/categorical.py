"""Multi-level features given as numbers: level codes, or values cut into equal-width levels."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..kernels.decoding import Leveler
from . import base
from .base import Survey
from .levels import MAX_LEVELS, Levels
from .settings import Settings

# Codes are counted in room guessed from this many rows, which usually saves a pass over X.
SAMPLE_ROWS = 256
MAX_GUESSED_CELLS = 2**22


class Cut(NamedTuple):
    """Equal-width levels over a range of values."""

    n_levels: int
    low: float
    high: float
    # The range was assumed from the dtype uint8, so fractions must be rescaled data.
    from_uint8: bool

    @classmethod
    def choose(cls, columns: Positions, settings: Settings, survey: Survey) -> Self:
        assert settings.levels is not None
        if settings.value_range is not None:
            return cls(settings.levels, *settings.value_range, False)
        if survey.data.holds_uint8(columns):
            return cls(settings.levels, 0.0, 255.0, True)
        if survey.is_all_data:
            low, high = survey.extent(columns, survey.data.n_rows)
            if low.min() <= high.max():
                return cls(settings.levels, float(low.min()), float(high.max()), False)
        raise ValueError(
            f"levels={settings.levels} needs the range of all values, which "
            f"{'missing cells' if survey.is_all_data else 'one batch'} cannot give. "
            "Pass value_range=(low, high)."
        )


class Categorical(Levels):
    kind = "codes"

    def __init__(
        self, columns: Positions, n_classes: int, widths: Positions, cut: Cut | None
    ) -> None:
        self.lay_out(columns, n_classes, widths)
        self.cut = cut

    @classmethod
    def start(
        cls, columns: Positions, n_classes: int, settings: Settings, survey: Survey, earlier: Any
    ) -> Self:
        if settings.levels is not None:
            cut = earlier.cut if earlier else Cut.choose(columns, settings, survey)
            return cls(columns, n_classes, np.full(len(columns), cut.n_levels), cut)
        widths = _measure_widths(columns, n_classes, settings, survey, SAMPLE_ROWS)
        if (
            survey.data.n_rows > SAMPLE_ROWS
            and n_classes * len(columns) * widths.max() <= MAX_GUESSED_CELLS
        ):
            widths[:] = widths.max()
        return cls(columns, n_classes, widths, None)

    @classmethod
    def unseen(cls, columns: Positions, n_classes: int, settings: Settings) -> Self:
        widths = (
            np.full(len(columns), settings.levels)
            if settings.levels
            else _fewest_levels(columns, settings)
        )
        return cls(columns, n_classes, widths, None)

    def widened(self, settings: Settings, survey: Survey) -> Self:
        widths = _measure_widths(self.columns, self.n_classes, settings, survey, survey.data.n_rows)
        return type(self)(self.columns, self.n_classes, widths, None)

    def settled(self, settings: Settings) -> Self:
        if self.cut:
            return self
        used = np.flatnonzero(self.counts.any(axis=0))
        # The last used slot before each column's end, which may belong to an earlier column.
        last = np.append(-1, used)[used.searchsorted(self.offsets[1:])]
        widths = np.maximum(last + 1 - self.offsets[:-1], _fewest_levels(self.columns, settings))
        if np.array_equal(widths, self.widths):
            return self
        result = type(self)(self.columns, self.n_classes, widths, None)
        result.copy_slots(self.counts, self.offsets[:-1], np.minimum(widths, self.widths))
        return result

    def blank(self, n_classes: int, other: Self | None = None) -> Self:
        columns, cut = base.united_columns(self, other), self.cut
        widths = np.zeros(len(columns), dtype=np.intp)
        for family in (self, other or self):
            places = columns.searchsorted(family.columns)
            widths[places] = np.maximum(widths[places], family.widths)
        return type(self)(columns, n_classes, widths, cut)

    def has_room_for(self, other: Self) -> bool:
        return super().has_room_for(other) and bool((self.widths >= other.widths).all())

    def check_mergeable(self, other: Self, names: tuple[str, ...] | None) -> None:
        if self.cut and other.cut and self.cut[:3] != other.cut[:3]:
            raise ValueError(
                f"The models' value ranges differ: {self.cut[1:3]} and {other.cut[1:3]}. "
                "Fit them all with one value_range."
            )

    def add(self, other: Self, classes: Positions) -> None:
        if np.array_equal(self.widths, other.widths):
            base.add_into(self.counts, other.counts, classes, None)
        else:
            starts = self.offsets[self.columns.searchsorted(other.columns)]
            slots = self.slots_from(starts, other.widths)
            base.add_into(self.counts, other.live_counts(), classes, slots)
        if self.cut and other.cut and not other.cut.from_uint8:
            self.cut = other.cut

    def select(self, keep: Mask) -> Self:
        result = type(self)(self.columns[keep], self.n_classes, self.widths[keep], self.cut)
        result.counts = self.counts_of(keep)
        return result

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {"widths": self.widths.astype(np.int64), "counts": self.live_counts()}
        return {"cut": self.cut and list(self.cut)}, arrays

    @classmethod
    def restore(
        cls,
        columns: Positions,
        class_count: Reals,
        facts: Mapping[str, Any],
        arrays: Mapping[str, np.ndarray],
    ) -> Self:
        widths, cut = arrays["widths"], None if facts["cut"] is None else Cut(*facts["cut"])
        base.require(
            widths.dtype.kind == "i" and widths.shape == columns.shape and widths.min() >= 0,
            "the numbers of levels do not fit the columns",
        )
        base.require(
            widths.max() <= MAX_LEVELS, f"a column is past the limit of {MAX_LEVELS:,} levels"
        )
        if cut:
            base.require(
                (widths == cut.n_levels).all()
                and -base.MAX_VALUE <= cut.low <= cut.high <= base.MAX_VALUE,
                "the levels do not fit their range",
            )
        return cls(columns, len(class_count), widths.astype(np.intp), cut).filled_from(
            arrays, class_count
        )

    def leveler(self) -> Leveler:
        return Leveler(self.offsets, self.widths, *(self.cut or ()))

    def level_values(self) -> list[np.ndarray]:
        return [np.arange(width) for width in self.widths.tolist()]

    def uses_one_level(self) -> bool:
        """Whether the cut put every value into the same level."""
        by_level = self.counts.reshape(self.n_classes * len(self.columns), -1)
        if np.count_nonzero(by_level[0]) > 1:
            return False
        return np.count_nonzero(by_level.any(axis=0)) == 1

    def objection(self, value: float, settings: Settings) -> tuple[str, str]:
        if self.cut:
            return (
                "The range (0, 255) was taken from uint8 data, so fractional values are refused",
                "Undo the rescaling, or fit with a value_range.",
            )
        if value < 0:
            return (
                f"Negative values in data passed to {settings.owner} (input X)",
                "Level codes start at 0. Use NaN for a missing cell.",
            )
        return (
            "Level codes must be whole numbers",
            "Use levels to cut fractional values into levels.",
        )


def _fewest_levels(columns: Positions, settings: Settings) -> Positions:
    fewest = np.full(len(columns), len(settings.alpha) if settings.alpha.ndim else 0)
    if settings.min_categories is None:
        return fewest
    return np.maximum(fewest, base.per_column(settings.min_categories, columns))


def _measure_widths(
    columns: Positions, n_classes: int, settings: Settings, survey: Survey, n_rows: int
) -> Positions:
    high = survey.extent(columns, n_rows)[1]
    widths = np.floor(np.maximum(high, -1)) + 1
    if widths.max() > MAX_LEVELS or n_classes * widths.sum() > base.MAX_CELLS:
        raise ValueError(
            f"The level code {high.max():.0f} in {survey.data.describe(columns[high.argmax()])} is "
            f"too large: a table's limit is {MAX_LEVELS:,} levels a column and {base.MAX_CELLS:,} "
            f"cells over its {n_classes:,} classes. Number the levels from 0, give the column a "
            "categorical dtype, or use levels."
        )
    return np.maximum(widths.astype(np.intp), _fewest_levels(columns, settings))
