"""pandas, Polars and PyArrow tables, through Narwhals."""

from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from ..arrays import Positions
from ..kernels.blocks import Reader, dense_reader, is_readable
from .base import Input
from .dense import DenseInput, as_reals
from .libraries import distinct_in_series, reals_in_frame
from .values import BOOLEAN, CATEGORY, NUMBER, Distinct


def stored_type(dtype: Any) -> str | None:
    """Text is judged by its values like objects are: to Narwhals, many object columns look alike."""
    if dtype.is_numeric():
        return NUMBER
    if dtype == nw.Boolean:
        return BOOLEAN
    return CATEGORY if dtype in (nw.Categorical, nw.Enum) else None


def column_names(labels: list[Any]) -> tuple[str, ...] | None:
    is_text = {isinstance(label, str) for label in labels}
    if len(is_text) > 1:
        raise TypeError(
            "Feature names are only supported if all input features have string names, but X has "
            "other labels too. Convert them with X.columns = X.columns.astype(str)."
        )
    return tuple(labels) if is_text == {True} else None


def table_input(frame: nw.DataFrame[Any]) -> Input:
    names, native = column_names(frame.columns), frame.to_native()
    if frame.implementation.is_pandas() and native.size:
        # A frame that is one block of numbers, as one made from an array is, gives it up for free.
        if isinstance(native.dtypes.iloc[0], np.dtype) and native.dtypes.nunique() == 1:
            head = native.iloc[:1]
            row = head.to_numpy()
            if is_readable(row) and np.may_share_memory(row, head.iloc[:, 0].to_numpy()):
                return DenseInput(native.to_numpy(), names)
    dtypes = frame.schema.dtypes()
    types = {dtype: stored_type(dtype) for dtype in set(dtypes)}
    return TableInput(frame, names, dtypes, [types[dtype] for dtype in dtypes])


class TableInput(Input):
    in_place = False

    def __init__(
        self,
        frame: nw.DataFrame[Any],
        names: tuple[str, ...] | None,
        dtypes: list[Any],
        types: list[str | None],
    ) -> None:
        self.frame, self.names, self.dtypes, self.types = frame, names, dtypes, types
        self.n_rows, self.n_columns = frame.shape

    @property
    def converted_rows(self) -> int:
        # Libraries charge by the column, so very short pieces would cost more than their cells.
        return max(2 * super().converted_rows, 256)

    def take(self, rows: slice | Positions) -> Self:
        return type(self)(self.frame[rows], self.names, self.dtypes, self.types)

    def _series(self, column: int) -> nw.Series[Any]:
        return self.frame.get_column(
            self.names[column] if self.names else self.frame.columns[column]
        )

    def numbers(self, columns: Positions | None) -> Reader:
        chosen = list(range(self.n_columns)) if columns is None else columns.tolist()
        if all(self.types[column] in (NUMBER, BOOLEAN) for column in chosen):
            reals = reals_in_frame(self.frame, None if columns is None else chosen)
            return dense_reader(reals if is_readable(reals) else reals.astype(np.float64))
        reals = np.empty((self.n_rows, len(chosen)), order="F")
        for place, column in enumerate(chosen):
            converted = None
            if self.types[column] in (NUMBER, BOOLEAN):
                converted = reals_in_frame(self.frame, [column])[:, 0]
            elif self.dtypes[column] == nw.Object:
                converted = as_reals(self._series(column).to_numpy())
            if converted is None:
                self.convert_by_value(column, reals[:, place])
            else:
                reals[:, place] = converted
        return dense_reader(reals)

    def column(self, column: int) -> Distinct:
        return distinct_in_series(self._series(column))

    def stored_types(self, columns: Positions) -> dict[str | None, Positions]:
        groups: dict[str | None, list[int]] = {}
        for column in columns.tolist():
            groups.setdefault(self.types[column], []).append(column)
        return {name: np.array(found) for name, found in groups.items()}

    def holds_uint8(self, columns: Positions) -> bool:
        return all(self.dtypes[column] == nw.UInt8 for column in columns.tolist())
