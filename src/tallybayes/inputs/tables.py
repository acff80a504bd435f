"""pandas, Polars and PyArrow tables."""

from collections.abc import Hashable
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np

from ..arrays import Positions
from ..kernels.blocks import Reader, dense_reader, is_readable
from .base import CONVERTED_CELLS, Input
from .dense import DenseInput, as_reals
from .libraries import Library
from .values import BOOLEAN, CATEGORY, NUMBER, TEXT, Distinct


class Storage(NamedTuple):
    """What a dtype promises. Objects promise nothing, even if Narwhals takes them for text."""

    value_type: str | None
    is_uint8: bool = False

    @property
    def holds_numbers(self) -> bool:
        return self.value_type in (NUMBER, BOOLEAN)


_storage_by_key: dict[Hashable, Storage] = {}


def _storage_of(series: Any) -> Storage:
    if hasattr(series, "sparse"):
        series = series.iloc[:1].sparse.to_dense()
    dtype = nw.from_native(series, series_only=True).dtype
    if dtype == nw.String and not isinstance(getattr(series, "dtype", None), np.dtype):
        return Storage(TEXT)
    if dtype.is_numeric():
        return Storage(NUMBER, dtype == nw.UInt8)
    return Storage(
        BOOLEAN if dtype == nw.Boolean else CATEGORY if dtype in (nw.Categorical, nw.Enum) else None
    )


def column_names(labels: list[Any]) -> tuple[str, ...] | None:
    if len(set(labels)) < len(labels):
        repeated = next(label for label in labels if labels.count(label) > 1)
        raise ValueError(f"Expected unique column names, but X has {repeated!r} twice. Rename one.")
    is_text = {issubclass(cls, str) for cls in set(map(type, labels))}
    if len(is_text) > 1:
        raise TypeError(
            "Feature names are only supported if all input features have string names, but X has "
            "other labels too. Convert them with X.columns = X.columns.astype(str)."
        )
    return tuple(labels) if is_text == {True} else None


def table_input(library: Library, table: Any, expected_names: tuple[str, ...] | None) -> Input:
    labels, keys = library.labels(table), library.dtype_keys(table)
    names = expected_names if tuple(labels) == expected_names else column_names(labels)
    distinct_keys = set(keys)
    for key in distinct_keys - _storage_by_key.keys():
        _storage_by_key[key] = _storage_of(library.series(table, keys.index(key)))
    is_large = len(table) * len(keys) > CONVERTED_CELLS // 8
    array = library.free_array(table) if is_large and len(distinct_keys) == 1 else None
    has_only_numbers = all(_storage_by_key[key].holds_numbers for key in distinct_keys)
    data = (
        TableInput(library, table, names, keys, has_only_numbers)
        if array is None
        else DenseInput(array, names)
    )
    if names is None and labels != list(range(len(labels))):
        data.misplaced_labels = frozenset(label for k, label in enumerate(labels) if label != k)
    return data


class TableInput(Input):
    in_place = False

    def __init__(
        self,
        library: Library,
        table: Any,
        names: tuple[str, ...] | None,
        keys: list[Hashable],
        has_only_numbers: bool,
    ) -> None:
        self.library, self.table, self.names = library, table, names
        self.keys, self.has_only_numbers = keys, has_only_numbers
        self.n_rows, self.n_columns = len(table), len(keys)

    def _storage(self, column: int) -> Storage:
        return _storage_by_key[self.keys[column]]

    @property
    def converted_rows(self) -> int:
        # Libraries charge by the column, so very short pieces would cost more than their cells.
        fewest = 256 if self.has_only_numbers else min(16 * super().converted_rows, 8192)
        return max(2 * super().converted_rows, fewest)

    def take(self, rows: slice | Positions) -> Self:
        part = self.library.take(self.table, rows)
        return type(self)(self.library, part, self.names, self.keys, self.has_only_numbers)

    def numbers(self, columns: Positions | None) -> Reader:
        chosen = None if columns is None else columns.tolist()
        listed = range(self.n_columns) if chosen is None else chosen
        if self.has_only_numbers or all(self._storage(column).holds_numbers for column in listed):
            array = self.library.numbers(self.table, chosen)
            return dense_reader(array if is_readable(array) else array.astype(np.float64))
        reals = np.empty((self.n_rows, len(listed)), order="F")
        for place, column in enumerate(listed):
            series, converted = self.library.series(self.table, column), None
            if self._storage(column).holds_numbers:
                converted = self.library.numbers(self.table, [column])[:, 0]
            elif isinstance(getattr(series, "dtype", None), np.dtype):
                converted = as_reals(series.to_numpy())
            if converted is None:
                self.convert_by_value(column, reals[:, place])
            else:
                reals[:, place] = converted
        return dense_reader(reals)

    def column(self, column: int, rows: slice | None) -> Distinct:
        series = self.library.series(self.table, column)
        return self.library.distinct(self.library.take(series, rows) if rows else series)

    def stored_types(self, columns: Positions) -> dict[str | None, Positions]:
        groups: dict[str | None, list[int]] = {}
        for column in columns.tolist():
            groups.setdefault(self._storage(column).value_type, []).append(column)
        return {name: np.array(found) for name, found in groups.items()}

    def holds_uint8(self, columns: Positions) -> bool:
        return all(self._storage(column).is_uint8 for column in columns.tolist())
