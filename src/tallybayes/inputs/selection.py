"""A view of X with a model's columns in its order. Those that it ignores are missing."""

from typing import Any, Self

import numpy as np

from ..arrays import Positions
from ..kernels.reading.blocks import Reader
from .base import Input, Names
from .cells import Distinct
from .columns import other_names


class Selection(Input):
    def __init__(self, source: Input, places: Positions, names: Names) -> None:
        """`places` has each column's position in the source, or -1."""
        self.source, self.places, self.names = source, places, names
        self.n_rows, self.n_columns = source.n_rows, len(places)
        self.sparse, self.needs_no_copy = source.sparse, source.needs_no_copy

    @property
    def keeps_dtype(self) -> bool:
        return self.source.keeps_dtype

    @property
    def row_cells(self) -> int:
        return min(self.source.row_cells, self.n_columns)

    @property
    def converted_rows(self) -> int:
        return self.source.converted_rows

    def take(self, rows: slice | Positions) -> Self:
        return type(self)(self.source.take(rows), self.places, self.names)

    def numbers(self, columns: Positions | None) -> Reader:
        return self.source.numbers(self.places if columns is None else self.places[columns])

    def times(self, column: int) -> np.ndarray | None:
        return self.source.times(int(self.places[column]))

    def strings(self, column: int) -> list[Any] | None:
        return self.source.strings(int(self.places[column]))

    def declared_order(self, column: int) -> list[Any] | None:
        place = int(self.places[column])
        return None if place < 0 else self.source.declared_order(place)

    def column(self, column: int, rows: slice | None) -> Distinct:
        if self.places[column] < 0:
            return Distinct(np.full(len(range(self.n_rows)[rows or slice(None)]), -1), [])
        return self.source.column(int(self.places[column]), rows)

    def stored_types(self, columns: Positions) -> dict[str | None, Positions]:
        present = columns[self.places[columns] >= 0]
        groups = {
            name: present[np.isin(self.places[present], found)]
            for name, found in self.source.stored_types(self.places[present]).items()
        }
        if len(present) < len(columns):
            groups[None] = np.union1d(groups.get(None, present[:0]), np.setdiff1d(columns, present))
        return groups

    def holds_uint8(self, columns: Positions) -> bool:
        return self.source.holds_uint8(self.places[columns])

    def narrow_floats(self) -> dict[np.dtype, Positions]:
        narrow = self.source.narrow_floats().items()
        return {dtype: np.flatnonzero(np.isin(self.places, found)) for dtype, found in narrow}


def by_name(data: Input, names: tuple[Any, ...], ignored: Positions) -> Input:
    """Refuses X if it lacks a column that is not ignored."""
    given = {name: place for place, name in enumerate(data.names or ())}
    places = np.array([given.get(name, -1) for name in names])
    is_absent = places < 0
    is_absent[ignored] = False
    if is_absent.any():
        absent = {names[column] for column in np.flatnonzero(is_absent)}
        raise other_names(absent, given.keys() - set(names))
    places[ignored] = -1
    return Selection(data, places, names)


def without(data: Input, name: str | None) -> Input:
    if name is None or name not in (names := data.names or ()):
        return data
    places = np.delete(np.arange(data.n_columns), column := names.index(name))
    return Selection(data, places, names[:column] + names[column + 1 :])


def without_ignored(data: Input, ignored: Positions) -> Input:
    places = np.arange(data.n_columns)
    places[ignored] = -1
    return Selection(data, places, data.names)
