"""What each library must do, and the steps that they share."""

import datetime
from abc import ABC, abstractmethod
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ...arrays import Positions
from ...kernels.reading.distinct import renumber
from ..cells import Distinct, distinct_in_array, number_distinct, plain_list

# Up to this many cells of a column are read fastest in the plainest way.
FEW_CELLS = 1024
# Up to this many categories are read faster than the used ones can be picked out.
FEW_CATEGORIES = 128


class Library(ABC):
    @abstractmethod
    def labels(self, frame: Any) -> list[Any]: ...

    @abstractmethod
    def dtype_keys(self, frame: Any) -> list[Any]:
        """For each column, something cheap that tells its sort of dtype from the others.

        None for a column whose dtype is better not read before it is needed.
        """

    def dtype_key(self, series: Any) -> Any:
        """The key of a column for which `dtype_keys` gave None."""
        return type(series.dtype)

    @abstractmethod
    def value_dtype(self, series: Any) -> str:
        """The name of the values' dtype, beneath any encoding. For floats it is NumPy's name."""

    @abstractmethod
    def take(self, frame: Any, rows: slice | Positions) -> Any: ...

    @abstractmethod
    def without(self, frame: Any, name: str) -> Any:
        """A frame of the other columns, which copies none of them."""

    @abstractmethod
    def series(self, frame: Any, column: int) -> Any: ...

    @abstractmethod
    def distinct(self, series: Any) -> Distinct: ...

    @abstractmethod
    def numbers(self, frame: Any, columns: list[int] | None) -> np.ndarray:
        """Columns of numbers or booleans, by default all, with NaN for missing cells."""

    def times(self, series: Any) -> np.ndarray | None:
        """NumPy's dates, in UTC, or durations, if the column's dtype is one of those."""
        dtype = nw.from_native(series, series_only=True).dtype
        if dtype not in (nw.Date, nw.Datetime, nw.Duration):
            return None
        array = np.asarray(series)
        return array if array.dtype.kind in "mM" else None

    @abstractmethod
    def strings(self, series: Any) -> list[Any]:
        """Each cell of a column of text, with None for a gap."""

    @abstractmethod
    def declared_order(self, series: Any) -> list[Any] | None:
        """All categories of the column's dtype, if that gives them an order."""

    def free_array(self, frame: Any) -> np.ndarray | None:
        """The whole frame as an array of numbers, if that takes no copy."""
        return None

    @abstractmethod
    def free_column(self, series: Any) -> np.ndarray | None:
        """A column of numbers as an array, if that takes no copy."""


def used_codes(codes: np.ndarray) -> tuple[np.ndarray, Positions]:
    """Codes into the categories that occur, and where those are among all. Gaps stay -1."""
    codes, used = number_distinct(codes)
    if (is_gap := used < 0).any():
        renumber(codes, np.where(is_gap, -1, (~is_gap).cumsum() - 1).astype(np.int32))
    return codes, used[~is_gap].astype(np.intp)


def only_used(codes: np.ndarray, categories: list[Any]) -> Distinct:
    return Distinct(codes, plain_list(Distinct(codes, categories).occurring()))


def distinct_times(array: np.ndarray, zone: Any) -> Distinct:
    """From NumPy's times, as the libraries' conversions to Python's own lose nanoseconds."""
    codes, values = distinct_in_array(array)
    if zone:
        values = [
            value.replace(tzinfo=datetime.UTC) if isinstance(value, datetime.datetime) else value
            for value in values
        ]
    return Distinct(codes, values)


def require_microseconds(nanoseconds: np.ndarray) -> None:
    if (nanoseconds % 1000 > 0).any():
        raise TypeError("times of day must be whole microseconds, so round them")
