"""Polars' frames and series."""

from typing import Any

import numpy as np

from ...arrays import Positions
from ...kernels.reading.distinct import number_values
from ..cells import Distinct, distinct_in_array, distinct_in_list
from .library import FEW_CELLS, Library, distinct_times, require_microseconds

PLAIN_DTYPES = {"Float32", "Float64", *(f"{u}Int{n}" for u in ("", "U") for n in (8, 16, 32, 64))}


class Polars(Library):
    def labels(self, frame: Any) -> list[Any]:
        return frame.columns

    def dtype_keys(self, frame: Any) -> list[Any]:
        # To read an Enum's dtype is to copy all its categories, which would dwarf a few rows.
        if 0 < len(frame) <= FEW_CELLS and {str, type(None)} & set(map(type, frame.row(0))):
            return [None] * frame.width
        return list(map(type, frame.dtypes))

    def value_dtype(self, series: Any) -> str:
        return type(series.dtype).__name__.lower()

    def take(self, frame: Any, rows: slice | Positions) -> Any:
        if isinstance(rows, slice):
            return frame.slice(rows.start, rows.stop - rows.start)
        return frame[rows]

    def without(self, frame: Any, name: str) -> Any:
        # `drop` would take some names for patterns.
        (rest := frame.clone()).drop_in_place(name)
        return rest

    def series(self, frame: Any, column: int) -> Any:
        return frame.to_series(column)

    def distinct(self, series: Any) -> Distinct:
        import polars as pl

        if len(series) <= FEW_CELLS:
            cells = series.to_list()
            if set(map(type, cells)) <= {str, int, bool, type(None)}:
                return distinct_in_list(cells)
        dtype = series.dtype
        if dtype == pl.String:
            values = series.unique().drop_nulls().sort()
            codes = series.cast(pl.Enum(values)).to_physical().cast(pl.Int32).fill_null(-1)
            return Distinct(codes.to_numpy(), values.to_list())
        if dtype in (pl.Categorical, pl.Enum):
            codes, first_rows = number_values(
                series.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
            )
            return Distinct(codes, series.gather(first_rows).to_list())
        if dtype in (pl.Datetime, pl.Duration):
            return distinct_times(series.to_numpy(), getattr(dtype, "time_zone", None))
        if dtype == pl.Time:
            require_microseconds(series.to_physical().drop_nulls().to_numpy())
        if dtype.is_float() or (dtype in (pl.Int32, pl.Int64) and not series.has_nulls()):
            return distinct_in_array(series.to_numpy())
        return distinct_in_list(series.to_list())

    def strings(self, series: Any) -> list[Any]:
        return series.to_list()

    def declared_order(self, series: Any) -> list[Any] | None:
        import polars as pl

        dtype = series.dtype
        return dtype.categories.to_list() if isinstance(dtype, pl.Enum) else None

    def free_column(self, series: Any) -> np.ndarray | None:
        is_plain = type(series.dtype).__name__ in PLAIN_DTYPES
        if is_plain and series.n_chunks() == 1 and not series.has_nulls():
            return series.to_numpy()
        return None

    def numbers(self, frame: Any, columns: list[int] | None) -> np.ndarray:
        import polars as pl

        if len(frame) == 1:  # several times faster
            row = frame.row(0)
            return np.array([row if columns is None else [row[k] for k in columns]], np.float64)
        # A new frame would rename a column named "", maybe to the name of another.
        chosen = (
            frame
            if columns is None
            else pl.DataFrame([frame.to_series(k).alias(str(k)) for k in columns])
        )
        # NumPy has no type for decimals, 128-bit integers or booleans with gaps. Polars makes
        # 128 bits of UInt64 and a signed type.
        names = {cls.__name__ for cls in set(map(type, chosen.dtypes))}
        is_too_wide = names & {"Decimal", "Int128", "UInt128"} or names > {"UInt64"}
        if not is_too_wide and (array := chosen.to_numpy()).dtype != object:
            return array
        return np.array([series.cast(pl.Float64).to_numpy() for series in chosen]).T


POLARS = Polars()
