"""The interface that arrays, sparse matrices and frames share."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Positions, Reals
from ..kernels.reading.blocks import Reader
from .cells import BOOLEAN, NUMBER, TEXT, Distinct, as_levels, type_name, type_names
from .value_types.quantities import is_quantity

# The names of columns, which may be of any hashable type. None for an array.
type Names = tuple[Any, ...] | None

# Input that must be converted is taken this many cells at a time.
CONVERTED_CELLS = 2**19
# But never fewer rows than this, as each piece has a fixed cost.
FEWEST_CONVERTED_ROWS = 16
# A column's type is judged from this many rows, and from ever more while those have few values.
FIRST_JUDGED_ROWS = 256
# The rows judged next, for each that was judged so far.
JUDGED_GROWTH = 8
# The values that it takes to tell a column's type from that of a stray cell.
TELLING_CELLS = 8


class Occurrence(NamedTuple):
    """One of a column's distinct values."""

    first_row: int
    n_rows: int
    value: Any


class Input(ABC):
    """A view of some rows of X."""

    n_rows: int
    n_columns: int
    names: Names = None
    # Whether it has no names because its labels are 0, 1, 2, ..., and not because it has none.
    has_default_names = False
    # The name of the column that held the labels, and is not among these.
    label_column: str | None = None
    # The position of the first row in the user's X, for messages.
    first_row = 0
    sparse = False
    # Whether kernels read the numbers where they are, without a converted copy.
    needs_no_copy = True

    @property
    def keeps_dtype(self) -> bool:
        """Whether kernels see the type in which the user stored the numbers."""
        return self.needs_no_copy

    @property
    def row_cells(self) -> int:
        """The cells that a kernel visits in a typical row."""
        return self.n_columns

    @property
    def converted_rows(self) -> int:
        """How many rows to convert at a time."""
        return max(CONVERTED_CELLS // self.row_cells, FEWEST_CONVERTED_ROWS)

    def rows_to_convert(self, as_numbers: bool) -> int | None:
        """How many rows to read at a time, or None if reading them takes no copy."""
        return None if as_numbers and self.needs_no_copy else self.converted_rows

    def rows(self, start: int, stop: int) -> Self:
        if start == 0 and stop == self.n_rows:
            return self
        piece = self.take(slice(start, stop))
        piece.first_row = self.first_row + start
        return piece

    @abstractmethod
    def take(self, rows: slice | Positions) -> Self: ...

    @abstractmethod
    def numbers(self, columns: Positions | None) -> Reader:
        """A reader of these columns, or of all, with NaN for missing cells."""

    @abstractmethod
    def column(self, column: int, rows: slice | None) -> Distinct: ...

    @abstractmethod
    def stored_types(self, columns: Positions) -> dict[str | None, Positions]:
        """Group columns by the type that their dtype promises, or None where it promises none."""

    @abstractmethod
    def holds_uint8(self, columns: Positions) -> bool: ...

    @abstractmethod
    def narrow_floats(self) -> dict[np.dtype, Positions]:
        """The columns that are stored as float32 or float16, though they may be read as wider."""

    def times(self, column: int) -> np.ndarray | None:
        """The column as NumPy's dates or durations, if it is stored much like those."""
        return None

    def strings(self, column: int) -> list[Any] | None:
        """Each cell, with None for a gap, if the column's dtype is one for text."""
        return None

    def declared_order(self, column: int) -> list[Any] | None:
        """All categories of the column's dtype, if that gives them an order."""
        return None

    def describe(self, column: int) -> str:
        return describe_column(self.names, column)

    def distinct(self, column: int, rows: slice | None = None) -> Distinct:
        try:
            codes, values = self.column(int(column), rows)
        except (TypeError, NotImplementedError) as error:
            raise TypeError(
                f"The cells of {self.describe(column)} cannot be compared ({error}). Each argument "
                "must be a string or a number: convert the column, or leave it out."
            ) from error
        return Distinct(codes, as_levels(values))

    def value_types(self, columns: Positions, weights: Reals | None) -> dict[str, list[int]]:
        """Group columns by the type of their values. Those found to have none are left out."""
        stored = self.stored_types(columns)
        groups = {name: found.tolist() for name, found in stored.items() if name and len(found)}
        untyped = stored.get(None, columns[:0])
        for column in untyped.tolist():
            if name := self._judge(column, weights):
                groups.setdefault(name, []).append(column)
        return groups

    def _judge(self, column: int, weights: Reals | None) -> str | None:
        """A few numbers or words settle a column's type, but only all values make it boolean."""
        names: set[str] = set()
        start = n_values = 0
        while start < self.n_rows and not (names and n_values >= TELLING_CELLS):
            n_judged = min(FIRST_JUDGED_ROWS + JUDGED_GROWTH * start, CONVERTED_CELLS)
            stop = min(start + n_judged, self.n_rows)
            distinct = self.distinct(column, slice(start, stop))
            counted = slice(None) if weights is None else weights[start:stop] > 0
            values = distinct.occurring(counted)
            names |= type_names(value for value in values if type(value) is not bool)
            # The code -1, of a missing cell, picks the last.
            is_value = np.array([*(value is not None for value in values), False])
            start, n_values = stop, n_values + is_value[distinct.codes[counted]].sum()
        if names == {NUMBER, TEXT}:
            raise self.stray_cell(column, weights)
        if not names:
            return BOOLEAN if n_values else None
        return min(names - {NUMBER, TEXT} or names)

    def _occurrences(self, column: int, weights: Reals | None) -> list[Occurrence]:
        """The values of the rows that count, in the order in which they first come."""
        codes, values = self.distinct(column)
        rows = np.flatnonzero(codes >= 0 if weights is None else (codes >= 0) & (weights > 0))
        used, firsts, times = np.unique(codes[rows], return_index=True, return_counts=True)
        return sorted(
            Occurrence(row, n_rows, values[code])
            for code, row, n_rows in zip(used, rows[firsts].tolist(), times.tolist(), strict=True)
            if values[code] is not None
        )

    def stray_cell(self, column: int, weights: Reals | None) -> ValueError:
        """The refusal of a column of several types. It blames a cell that is not like most."""
        found = self._occurrences(column, weights)
        # A reader that meets one word leaves the good numbers around it as text too.
        types = [NUMBER if is_quantity(o.value) else type_name(type(o.value)) for o in found]
        if len(set(types)) == 1:
            types = [type_name(type(o.value)) for o in found]
        totals: Counter[str] = Counter()
        for name, occurrence in zip(types, found, strict=True):
            totals[name] += occurrence.n_rows
        usual = totals.most_common(1)[0][0]
        row, _, value = next(o for o, name in zip(found, types, strict=True) if name != usual)
        return ValueError(
            f"Most cells of {self.describe(column)} are {usual} values, but row "
            f"{self.first_row + row} holds the {type_name(type(value))} value {value!r}. Correct "
            "such cells, mark them as missing, or read all of the column with one dtype."
        )

    def convert_by_value(self, column: int, out: Reals) -> None:
        """Write a column as numbers, when its dtype doesn't promise any."""
        distinct = self.distinct(column)
        self._require_numbers(column, distinct.values)
        distinct.translate([np.nan if v is None else _as_float(v) for v in distinct.values], out)

    def _require_numbers(self, column: int, values: Iterable[Any]) -> None:
        strays = [v for v in values if v is not None and type_name(type(v)) != NUMBER]
        if not strays:
            return
        # Good numbers can be text because of the one cell that is none, so that is named first.
        value = next((stray for stray in strays if not is_quantity(stray)), strays[0])
        name = type_name(type(value))
        # The types of the errors, and their key phrases, are scikit-learn's.
        message = (
            f"Expected numbers in {self.describe(column)}, but could not convert "
            f"{'string' if name == TEXT else name} to float: {value!r}. Text is never parsed: "
            "convert the column with astype(float), mark the cell as missing, or fit MixedNB with "
            "the column as categorical."
        )
        if name == "complex":
            raise ValueError(f"Complex data not supported. {message}")
        raise ValueError(message) if name == TEXT else TypeError(message)


def _as_float(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return np.inf


def describe_column(names: Names, column: int) -> str:
    return f"column {names[column]!r}" if names else f"column {column}"


def require_two_dimensions(shape: tuple[int, ...]) -> None:
    if len(shape) > 2:
        raise ValueError(
            f"Found array with dim {len(shape)}, while 2 are required: X has shape {shape}. "
            "Reshape your data to one row per sample with X.reshape(len(X), -1)."
        )
    if len(shape) < 2:
        raise ValueError(
            f"Expected 2D array, got {'1D' if shape else 'scalar'} array instead. Reshape your "
            "data with X.reshape(-1, 1) if it has one feature, or X.reshape(1, -1) for one row. "
            "Pick a table's row with X.iloc[[k]]. For a sequence of raw texts, use TextNB."
        )
