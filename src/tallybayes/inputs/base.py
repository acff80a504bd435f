"""The interface that arrays, sparse matrices and tables share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from ..arrays import Positions, Reals
from ..kernels.blocks import Reader
from .values import BOOLEAN, NUMBER, TEXT, Distinct, type_name, type_names

# Input that must be converted is taken this many cells at a time.
CONVERTED_CELLS = 2**19


class Input(ABC):
    """A view of some rows of X."""

    n_rows: int
    n_columns: int
    names: tuple[str, ...] | None = None
    # Labels of a table's columns that are no names, and could be mistaken for positions.
    misplaced_labels: frozenset[Any] = frozenset()
    # The position of the first row in the user's X, for messages.
    first_row = 0
    sparse = False
    # Whether kernels read the numbers where they are, without a converted copy.
    in_place = True

    @property
    def row_cells(self) -> int:
        """The cells that a kernel visits in a typical row."""
        return self.n_columns

    @property
    def converted_rows(self) -> int:
        """How many rows to convert at a time."""
        return max(CONVERTED_CELLS // self.row_cells, 16)

    def rows(self, start: int, stop: int) -> Self:
        if start == 0 and stop == self.n_rows:
            return self
        part = self.take(slice(start, stop))
        part.first_row = self.first_row + start
        return part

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

    def describe(self, column: int) -> str:
        return describe_column(self.names, column)

    def distinct(self, column: int, rows: slice | None = None) -> Distinct:
        try:
            return self.column(int(column), rows)
        except (TypeError, NotImplementedError) as error:
            raise TypeError(
                f"The cells of {self.describe(column)} cannot be compared ({error}). Each argument "
                "must be a string or a number: convert the column, or leave it out."
            ) from error

    def value_types(self, columns: Positions, weights: Reals | None) -> dict[str, list[int]]:
        """Group columns by the type of their values. Those found to have none are left out."""
        stored = self.stored_types(columns)
        groups = {name: found.tolist() for name, found in stored.items() if name is not None}
        for column in stored[None].tolist() if None in stored else ():
            if name := self._judge(column, weights):
                groups.setdefault(name, []).append(column)
        return groups

    def _judge(self, column: int, weights: Reals | None) -> str | None:
        """One number or word settles a column's type, but only all its values make it boolean."""
        verdict, start = None, 0
        while start < self.n_rows:
            stop = min(start + min(256 + 8 * start, CONVERTED_CELLS), self.n_rows)
            distinct = self.distinct(column, slice(start, stop))
            values = distinct.occurring(slice(None) if weights is None else weights[start:stop] > 0)
            names = type_names(value for value in values if type(value) is not bool)
            if names:
                return min(names - {NUMBER, TEXT}, default=TEXT if TEXT in names else NUMBER)
            verdict, start = BOOLEAN if type_names(values) else verdict, stop
        return verdict

    def convert_by_value(self, column: int, out: Reals) -> None:
        """Write a column as numbers, when its dtype doesn't promise any."""
        distinct = self.distinct(column)
        self._require_numbers(column, distinct.values)
        distinct.translate([np.nan if v is None else _as_float(v) for v in distinct.values], out)

    def _require_numbers(self, column: int, values: Iterable[Any]) -> None:
        for value in values:
            if value is not None and (name := type_name(type(value))) != NUMBER:
                raise (ValueError if name in (TEXT, "complex") else TypeError)(
                    f"{'Complex data not supported. ' * (name == 'complex')}Expected numbers in "
                    f"{self.describe(column)}, but could not convert "
                    f"{'string' if name == TEXT else name} to float: {value!r}. Text is never "
                    "parsed: convert the column with astype(float), mark the cell as missing, or "
                    "fit MixedNB with the column as categorical."
                )


def _as_float(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return np.inf


def describe_column(names: tuple[str, ...] | None, column: int) -> str:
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
            "data with X.reshape(-1, 1) if it has one feature, or X.reshape(1, -1) for one row."
        )
