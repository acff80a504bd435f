"""Multi-level features given as numbers: level codes, or values cut into equal-width levels."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..inputs.base import describe_column
from ..kernels.decoding import Leveler
from . import base
from .base import Survey
from .levels import MAX_LEVELS, Levels
from .settings import Settings

# Codes are counted in room guessed from this many rows, which usually saves a pass over X.
SAMPLE_ROWS = 256
MAX_GUESSED_CELLS = 2**22


class Cut(NamedTuple):
    """Equal-width levels over a range of values per column."""

    n_levels: int
    # For each column of X, and NaN where it is not known.
    low: Reals
    high: Reals
    # The range was assumed from the dtype uint8, so fractions must be rescaled data.
    from_uint8: bool

    @classmethod
    def choose(cls, columns: Positions, settings: Settings, survey: Survey) -> Self:
        assert settings.levels is not None
        low, high = np.full((2, survey.data.n_columns), np.nan)
        if settings.value_range is not None:
            return cls(settings.levels, *settings.value_range, False)
        if survey.data.holds_uint8(columns):
            return cls(settings.levels, np.zeros_like(low), np.full_like(high, 255), True)
        if survey.is_all_data:
            ends = survey.extent(columns, survey.data.n_rows)
            low[columns], high[columns] = np.where(ends[0] <= ends[1], ends, np.nan)
        if np.isnan(low).all():
            raise cls.refusal(
                settings.levels, "missing cells" if survey.is_all_data else "one batch"
            )
        return cls(settings.levels, low, high, False)

    @staticmethod
    def refusal(n_levels: int, source: str) -> ValueError:
        return ValueError(
            f"levels={n_levels} needs the range of all values, which {source} cannot give. "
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
            is_open = np.isnan(self.cut.low[self.columns])
            if is_open.any() and (is_open & self.observed()).any():
                raise Cut.refusal(self.cut.n_levels, "a later batch")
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
        if not (self.cut and other.cut):
            return
        ours, theirs = np.array(self.cut[1:3]), np.array(other.cut[1:3])
        for column in np.flatnonzero((np.abs(ours - theirs) > 0).any(axis=0))[:1]:
            raise ValueError(
                f"The models' value ranges differ: {describe_column(names, column)} has "
                f"{tuple(ours[:, column].tolist())} and {tuple(theirs[:, column].tolist())}. "
                "Fit them all with one value_range."
            )

    def add(self, other: Self, classes: Positions) -> None:
        if np.array_equal(self.widths, other.widths):
            base.add_into(self.counts, other.counts, classes, None)
        else:
            starts = self.offsets[self.columns.searchsorted(other.columns)]
            slots = self.slots_from(starts, other.widths)
            base.add_into(self.counts, other.live_counts(), classes, slots)
        if self.cut and other.cut and self.cut is not other.cut:
            low, high = np.fmax(self.cut[1:3], other.cut[1:3])
            self.cut = Cut(
                self.cut.n_levels, low, high, self.cut.from_uint8 and other.cut.from_uint8
            )

    def select(self, keep: Mask) -> Self:
        result = type(self)(self.columns[keep], self.n_classes, self.widths[keep], self.cut)
        result.counts = self.counts_of(keep)
        return result

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {"widths": self.widths.astype(np.int64), "counts": self.live_counts()}
        if self.cut:
            arrays |= {"low": self.cut.low, "high": self.cut.high}
        return {"cut": self.cut and [self.cut.n_levels, self.cut.from_uint8]}, arrays

    @classmethod
    def restore(
        cls,
        columns: Positions,
        class_count: Reals,
        facts: Mapping[str, Any],
        arrays: Mapping[str, np.ndarray],
    ) -> Self:
        widths, cut = arrays["widths"], None
        if facts["cut"] is not None:
            n_levels, from_uint8 = facts["cut"]
            low, high = (
                base.restored_array(arrays, end, (arrays["low"].size,)) for end in ("low", "high")
            )
            cut = Cut(n_levels, low, high, bool(from_uint8))
        base.require(
            widths.dtype.kind == "i" and widths.shape == columns.shape and widths.min() >= 0,
            "the numbers of levels do not fit the columns",
        )
        base.require(
            widths.max() <= MAX_LEVELS, f"a column is past the limit of {MAX_LEVELS:,} levels"
        )
        if cut:
            base.require(
                (widths == cut.n_levels).all() and are_ranges(cut.low, cut.high),
                "the levels do not fit their range",
            )
        return cls(columns, len(class_count), widths.astype(np.intp), cut).filled_from(
            arrays, class_count
        )

    def leveler(self) -> Leveler:
        if not self.cut:
            return Leveler(self.offsets, self.widths)
        n_levels, low, high, from_uint8 = self.cut
        return Leveler(
            self.offsets, self.widths, n_levels, low[self.columns], high[self.columns], from_uint8
        )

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
                "Level codes start at 0. Use NaN for a missing cell, and give an OrdinalEncoder "
                "unknown_value=np.nan.",
            )
        return (
            "Level codes must be whole numbers",
            "Use levels to cut fractional values into levels.",
        )


def are_ranges(low: Reals, high: Reals) -> bool:
    """A constant column has a range of one value, and one with no values a range of NaN."""
    is_range = (low >= -base.MAX_VALUE) & (low <= high) & (high <= base.MAX_VALUE)
    return bool((is_range | (np.isnan(low) & np.isnan(high))).all())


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
