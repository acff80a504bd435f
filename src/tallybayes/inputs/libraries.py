"""The few steps on a table that each library does fastest with its own vectorised routines.

Narwhals recognises the libraries and names their dtypes. Wrapping every table in it would cost
more than scoring a row does. Only the library that the user's table came from is ever imported.
"""

from abc import ABC, abstractmethod
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..arrays import Positions
from ..kernels.blocks import is_readable
from ..kernels.encoding import number_values
from .values import Distinct, distinct_in_array, plain_list


class Library(ABC):
    @abstractmethod
    def labels(self, table: Any) -> list[Any]: ...

    @abstractmethod
    def dtype_keys(self, table: Any) -> list[Any]:
        """For each column, something cheap that tells its sort of dtype from the others."""

    @abstractmethod
    def take(self, table: Any, rows: slice | Positions) -> Any: ...

    @abstractmethod
    def series(self, table: Any, column: int) -> Any: ...

    @abstractmethod
    def distinct(self, series: Any) -> Distinct: ...

    @abstractmethod
    def numbers(self, table: Any, columns: list[int] | None) -> np.ndarray:
        """Columns of numbers or booleans, by default all, with NaN for missing cells."""

    def free_array(self, table: Any) -> np.ndarray | None:
        """The whole table as an array of numbers, if that takes no copy."""
        return None


def _only_used(codes: np.ndarray, categories: list[Any]) -> Distinct:
    return Distinct(codes, plain_list(Distinct(codes, categories).occurring()))


class Arrow(Library):
    def labels(self, table: Any) -> list[Any]:
        return table.schema.names

    def dtype_keys(self, table: Any) -> list[Any]:
        return [dtype.id for dtype in table.schema.types]

    def take(self, table: Any, rows: slice | Positions) -> Any:
        return table[rows] if isinstance(rows, slice) else table.take(rows)

    def series(self, table: Any, column: int) -> Any:
        return table.column(column)

    def distinct(self, series: Any) -> Distinct:
        import pyarrow as pa

        if series.null_count == len(series):
            return Distinct(np.full(len(series), -1), [])
        is_dictionary = pa.types.is_dictionary(series.type)
        if is_dictionary and any(chunk.dictionary.null_count for chunk in series.chunks):
            series = series.cast(series.type.value_type)  # Arrow cannot unite such dictionaries
        if pa.types.is_decimal(series.type):
            series = series.cast(pa.decimal256(series.type.precision, series.type.scale))
        encoded = series.dictionary_encode()
        encoded = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.combine_chunks()
        codes, values = encoded.indices, encoded.dictionary.to_pylist()
        codes = (codes.cast(pa.int32()).fill_null(-1) if codes.null_count else codes).to_numpy()
        if is_dictionary:
            return _only_used(codes, values)
        return Distinct(codes, plain_list(values))

    def numbers(self, table: Any, columns: list[int] | None) -> np.ndarray:
        import pyarrow as pa

        chosen = table if columns is None else table.select(columns)
        try:
            batch = chosen.combine_chunks().to_batches()[0]
            return batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        except (pa.ArrowTypeError, pa.ArrowNotImplementedError):
            # Tensors take neither booleans nor decimals.
            return np.array([column.to_numpy() for column in chosen.columns], dtype=np.float64).T


class Polars(Library):
    def labels(self, table: Any) -> list[Any]:
        return table.columns

    def dtype_keys(self, table: Any) -> list[Any]:
        return list(map(type, table.dtypes))

    def take(self, table: Any, rows: slice | Positions) -> Any:
        return (
            table.slice(rows.start, rows.stop - rows.start)
            if isinstance(rows, slice)
            else table[rows]
        )

    def series(self, table: Any, column: int) -> Any:
        return table.to_series(column)

    def distinct(self, series: Any) -> Distinct:
        import polars as pl

        dtype = series.dtype
        if dtype == pl.String and len(series) > 1024:
            values = series.unique().drop_nulls().sort()
            codes = series.cast(pl.Enum(values)).to_physical().cast(pl.Int32).fill_null(-1)
            return Distinct(codes.to_numpy(), values.to_list())
        if dtype in (pl.Categorical, pl.Enum) and len(series) > 1024:
            codes, first_rows = number_values(
                series.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
            )
            return Distinct(codes, series.gather(first_rows).to_list())
        if dtype.is_float() or (dtype in (pl.Int32, pl.Int64) and not series.has_nulls()):
            return distinct_in_array(series.to_numpy())
        return distinct_in_array(np.fromiter(series.to_list(), dtype=object))

    def numbers(self, table: Any, columns: list[int] | None) -> np.ndarray:
        import polars as pl

        chosen = table if columns is None else pl.DataFrame([table.to_series(k) for k in columns])
        if len(chosen) == 1:
            return np.array([chosen.row(0)], dtype=np.float64)  # several times faster
        # NumPy has no type for decimals, 128-bit integers or booleans with gaps.
        is_too_wide = any(cls.__name__.endswith("128") for cls in set(self.dtype_keys(chosen)))
        if not is_too_wide and (array := chosen.to_numpy()).dtype != object:
            return array
        return chosen.cast(pl.Float64).to_numpy()


class Pandas(Library):
    def labels(self, table: Any) -> list[Any]:
        return table.columns.tolist()

    def dtype_keys(self, table: Any) -> list[Any]:
        import pandas as pd

        wrappers = (pd.ArrowDtype, pd.SparseDtype)
        return [
            dtype if type(dtype) in wrappers else type(dtype) for dtype in table.dtypes.tolist()
        ]

    def take(self, table: Any, rows: slice | Positions) -> Any:
        return table.iloc[rows]

    def series(self, table: Any, column: int) -> Any:
        return table[table.columns[column]]

    def distinct(self, series: Any) -> Distinct:
        import pandas as pd

        array, storage = series.array, getattr(series.dtype, "storage", None)
        if isinstance(series.dtype, np.dtype) or storage == "python":
            return distinct_in_array(np.asarray(array))
        if isinstance(series.dtype, pd.CategoricalDtype):
            return _only_used(array.codes, array.categories.tolist())
        if storage == "pyarrow":
            return ARROW.distinct(array.__arrow_array__())
        codes, values = array.factorize()
        return Distinct(codes, plain_list(values.tolist()))

    def numbers(self, table: Any, columns: list[int] | None) -> np.ndarray:
        if columns is not None and len(columns) <= 8:
            parts = [self.series(table, k).to_numpy(np.float64, na_value=np.nan) for k in columns]
            return np.array(parts).T
        chosen = table if columns is None else table.take(columns, axis=1)
        if len(dtypes := set(chosen.dtypes.tolist())) == 1 and isinstance(dtypes.pop(), np.dtype):
            return chosen.to_numpy()
        return chosen.to_numpy(np.float64, na_value=np.nan)

    def free_array(self, table: Any) -> np.ndarray | None:
        # A frame that is one block, as one made from an array is, shares its memory.
        if not isinstance(table.dtypes.iloc[0], np.dtype):
            return None
        head = table.iloc[:1]
        row = head.to_numpy()
        if is_readable(row) and np.may_share_memory(row, head.iloc[:, 0].to_numpy()):
            return table.to_numpy()
        return None


ARROW, POLARS, PANDAS = Arrow(), Polars(), Pandas()


def recognise_table(X: Any) -> tuple[Library, Any] | None:
    if nw.dependencies.is_pandas_dataframe(X):
        return PANDAS, X
    if nw.dependencies.is_polars_dataframe(X):
        return POLARS, X
    if (pa := nw.dependencies.get_pyarrow()) and isinstance(X, pa.Table | pa.RecordBatch):
        return ARROW, X if isinstance(X, pa.Table) else pa.Table.from_batches([X])
    if nw.dependencies.is_polars_lazyframe(X) or nw.dependencies.is_dask_dataframe(X):
        raise TypeError("X is a lazy table. Collect it first, or use tallybayes.dask.")
    return None


def recognise_series(y: Any) -> tuple[Library, Any] | None:
    if nw.dependencies.is_pandas_series(y):
        return PANDAS, y
    if nw.dependencies.is_polars_series(y):
        return POLARS, y
    if (pa := nw.dependencies.get_pyarrow()) and isinstance(y, pa.ChunkedArray | pa.Array):
        return ARROW, y if isinstance(y, pa.ChunkedArray) else pa.chunked_array([y])
    return None
