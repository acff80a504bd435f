"""A view of X in which a model's ignored columns are missing, whether X has them or not."""

from typing import Self

import numpy as np

from ..arrays import Positions
from ..kernels.blocks import Reader
from .base import Input
from .cells import Distinct


class Selection(Input):
    def __init__(self, source: Input, places: Positions, names: tuple[str, ...] | None) -> None:
        """`places` has each column's position in the source, or -1."""
        self.source, self.places, self.names = source, places, names
        self.n_rows, self.n_columns = source.n_rows, len(places)
        self.sparse, self.needs_no_copy = source.sparse, source.needs_no_copy
        self.misplaced_labels = source.misplaced_labels

    @property
    def keeps_dtype(self) -> bool:
        return self.source.keeps_dtype

    @property
    def row_cells(self) -> int:
        return self.source.row_cells

    @property
    def converted_rows(self) -> int:
        return self.source.converted_rows

    def take(self, rows: slice | Positions) -> Self:
        return type(self)(self.source.take(rows), self.places, self.names)

    def numbers(self, columns: Positions | None) -> Reader:
        return self.source.numbers(self.places if columns is None else self.places[columns])

    def times(self, column: int) -> np.ndarray | None:
        return self.source.times(int(self.places[column]))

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


def without_ignored(
    data: Input, names: tuple[str, ...] | None, ignored: Positions, n_columns: int
) -> Input:
    """X as it is, unless it has the model's columns but for some that are ignored."""
    places = np.arange(n_columns)
    if names and data.names and data.n_columns < n_columns:
        given = {name: place for place, name in enumerate(data.names)}
        places = np.array([given.get(name, -1) for name in names])
        is_in_order = np.array_equal(places[places >= 0], np.arange(data.n_columns))
        if not is_in_order or not np.isin(np.flatnonzero(places < 0), ignored).all():
            return data
    elif data.n_columns == n_columns:
        names = data.names
    else:
        return data
    places[ignored] = -1
    return Selection(data, places, names)
