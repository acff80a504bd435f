"""Levels from numbers: they are codes already, or are cut into equal widths."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..inputs import Input
from ..inputs.base import Names, describe_column
from ..inputs.rows import Rows
from ..kernels.reading.blocks import Reader
from ..kernels.reading.extents import extents
from ..limits import MAX_CELLS, MAX_LEVELS, MAX_VALUE, require
from ..snapshots import Snapshot, restored_array
from ..threads import parallel_map, plan
from .base import REALS, united_columns
from .levels import Levels

# Most codes turn up in this many rows, so that spans seldom need to add slots of their own.
SAMPLE_ROWS = 256
# With fewer rows, reading some twice costs more than it saves.
MIN_SAMPLED_ROWS = 16 * SAMPLE_ROWS
# Finding a cell's place in a range is so much of the work of counting it.
EXTENT_CELL_WORK = 1 / 8


def _extents(reader: Reader, weights: Reals | None, row_cells: int, n_threads: int | None) -> Reals:
    """The least and the greatest value of each column. Raises BadCell for one that is too large."""
    by_span = plan.map_ranges(
        lambda *span: extents(reader, weights, None, *span),
        reader.n_rows,
        row_cells,
        n_threads,
        EXTENT_CELL_WORK,
    )
    ends = by_span[0] if len(by_span) == 1 else _widest(by_span)
    if ends[0].min() < -MAX_VALUE or ends[1].max() > MAX_VALUE:
        extents(reader, weights, REALS, 0, reader.n_rows)
    return ends


def _widest(by_span: list[Reals]) -> Reals:
    return np.array([np.min(by_span, axis=0)[0], np.max(by_span, axis=0)[1]])


class LevelCodes(Levels):
    """Whole numbers from 0. A column has as many levels as its largest code asks for."""

    n_classes = 1

    def prepared(self, rows: Rows, earlier: Any, is_all_data: bool, n_threads: int | None) -> Self:
        self.n_classes = len(rows.classes)
        if rows.data.n_rows <= MIN_SAMPLED_ROWS:
            return self
        sample = rows.between(0, SAMPLE_ROWS)
        return self.extended(sample.data, sample.weights, 1)[0]

    def extended(self, data: Input, weights: Reals | None, n_threads: int) -> tuple[Self, Reader]:
        reader = self.read(data)
        high = _extents(reader, weights, data.row_cells, n_threads)[1]
        if (high < self.widths).all():
            return self, reader
        widths = np.floor(np.maximum(high, -1)) + 1
        if widths.max() > MAX_LEVELS or self.n_classes * widths.sum() > MAX_CELLS:
            raise ValueError(
                f"The level code {high.max():.0f} in {data.describe(self.columns[high.argmax()])} "
                f"is too large: a table's limit is {MAX_LEVELS:,} levels a column and "
                f"{MAX_CELLS:,} cells over its {self.n_classes:,} classes. Number the levels from "
                "0, give the column a categorical dtype, or use levels."
            )
        return self.resized(self.columns, np.maximum(widths.astype(np.intp), self.widths)), reader

    def united(self, others: Sequence[Self]) -> Self:
        if all(other is self for other in others):
            return self
        columns = united_columns([self, *others])
        widths = np.zeros(len(columns), dtype=np.intp)
        for encoder in (self, *others):
            np.maximum.at(widths, columns.searchsorted(encoder.columns), encoder.widths)
        return self.resized(columns, widths)

    def shrunk(self, used_slots: Callable[[], Mask], unlearned: Self) -> Self:
        needed = (self.slot_numbers() + 1) * used_slots()
        widths = np.maximum.reduceat(needed, self.offsets[:-1]).astype(np.intp)
        widths = np.maximum(widths, np.minimum(unlearned.widths, self.widths))
        return self if np.array_equal(widths, self.widths) else self.resized(self.columns, widths)

    def objection(self, value: float, owner: str) -> tuple[str, str]:
        if value >= 0:
            return (
                "Level codes must be whole numbers",
                "Use levels to cut fractional values into levels.",
            )
        return super().objection(value, owner)[0], (
            "Level codes start at 0. Use NaN for a missing cell, and give an OrdinalEncoder "
            "unknown_value=np.nan."
        )

    def snapshot(self) -> Snapshot:
        return {}, {"widths": self.widths.astype(np.int64)}

    def restored(self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        widths = arrays["widths"]
        require(
            widths.dtype.kind == "i" and widths.shape == self.columns.shape and widths.min() >= 0,
            "the numbers of levels do not fit the columns",
        )
        require(widths.max() <= MAX_LEVELS, f"a column is past the limit of {MAX_LEVELS:,} levels")
        return self.resized(self.columns, widths.astype(np.intp))


class EqualWidths(Levels):
    """Cuts each column's range into `n_levels`."""

    def __init__(self, columns: Positions, n_levels: int, ends: Reals) -> None:
        """`ends` has the low and the high end of every column of X, or NaN where none is known."""
        super().__init__(columns, np.full(len(columns), n_levels))
        self.n_levels, self.ends = n_levels, ends
        # The range was assumed from the dtype uint8, so fractions must be rescaled data.
        self.from_uint8 = False

    def _rule(self) -> dict[str, Any]:
        low, high = self.ends.take(self.columns, axis=1)
        return {
            "n_levels": self.n_levels,
            "low": low,
            "high": high,
            "whole_values": self.from_uint8,
        }

    def _with_ends(self, columns: Positions, ends: Reals, from_uint8: bool) -> Self:
        result = type(self)(columns, self.n_levels, ends)
        result.from_uint8 = from_uint8
        return result

    def prepared(self, rows: Rows, earlier: Any, is_all_data: bool, n_threads: int | None) -> Self:
        data, ends = rows.data, self.ends.copy()
        if earlier:
            return self._with_ends(self.columns, earlier.ends, earlier.from_uint8)
        if not np.isnan(ends).all():
            return self
        if data.holds_uint8(self.columns):
            ends[0], ends[1] = 0, 255
            return self._with_ends(self.columns, ends, True)

        def survey(span: plan.Range) -> Reals:
            piece = rows.between(*span)
            with self.refusing(piece.data, ""):
                return _extents(self.read(piece.data), piece.weights, data.row_cells, 1)

        if is_all_data:
            spans = plan.reading_spans(data.n_rows, data.row_cells, data.rows_to_convert(True))
            low, high = _widest(parallel_map(survey, spans, n_threads))
            ends[:, self.columns] = np.where(low <= high, (low, high), np.nan)
        if np.isnan(ends).all():
            raise self._no_range("missing cells" if is_all_data else "one batch")
        return self._with_ends(self.columns, ends, False)

    def check_batch(self, rows: Rows, is_inferred: Mask, has_values: Callable[[], Mask]) -> None:
        is_open = np.isnan(self.ends[0, self.columns])
        if is_open.any() and (is_open & has_values()).any():
            raise self._no_range("a column that had none")

    def _no_range(self, source: str) -> ValueError:
        return ValueError(
            f"levels={self.n_levels} needs the range of all values, which {source} cannot give. "
            "Pass value_range=(low, high)."
        )

    def check_unitable(self, others: Sequence[Self], names: Names) -> None:
        ends = self.ends
        for other in others:
            # An end that is NaN, and so unknown, differs from none.
            differs = (np.abs(ends - other.ends) > 0).any(axis=0)
            if differs.any():
                column = int(differs.argmax())
                raise ValueError(
                    f"The models' value ranges differ: {describe_column(names, column)} has "
                    f"{ends[:, column].tolist()} and {other.ends[:, column].tolist()}. Fit them "
                    "all with one value_range."
                )
            ends = np.fmax(ends, other.ends)

    def united(self, others: Sequence[Self]) -> Self:
        if all(other is self for other in others):
            return self
        encoders = [self, *others]
        ends = np.fmax.reduce([encoder.ends for encoder in encoders])
        return self._with_ends(united_columns(encoders), ends, all(e.from_uint8 for e in encoders))

    def objection(self, value: float, owner: str) -> tuple[str, str]:
        return (
            "The range (0, 255) was taken from uint8 data, so fractional values are refused",
            "Undo the rescaling, or fit with a value_range.",
        )

    def snapshot(self) -> Snapshot:
        return {"from_uint8": self.from_uint8}, {"ends": self.ends}

    def restored(self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        ends = restored_array(arrays, "ends", self.ends.shape)
        is_as_given = np.isnan(self.ends).all() or np.array_equal(ends, self.ends, equal_nan=True)
        require(are_ranges(*ends) and is_as_given, "the levels do not fit their range")
        return self._with_ends(self.columns, ends, bool(facts["from_uint8"]))


def are_ranges(low: Reals, high: Reals) -> bool:
    """A constant column has a range of one value, and one with no values a range of NaN."""
    is_range = (low >= -MAX_VALUE) & (low <= high) & (high <= MAX_VALUE)
    return bool((is_range | (np.isnan(low) & np.isnan(high))).all())
