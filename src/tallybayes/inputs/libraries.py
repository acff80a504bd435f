"""The few steps on a table that each library does fastest with its own vectorised routines.

Narwhals recognises the libraries and names their dtypes. Wrapping every table in it would cost
more than scoring a row does. Only the library that the user's table came from is ever imported.
"""

import datetime
from abc import ABC, abstractmethod
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..arrays import Positions
from ..kernels.blocks import is_readable
from ..kernels.distinct import number_strings, number_values, renumber
from .cells import Distinct, distinct_in_array, distinct_in_list, number_distinct, plain_list

# Up to this many cells of a column are read fastest in the plainest way.
FEW_CELLS = 1024
# Up to this many categories are read faster than the used ones can be picked out.
FEW_CATEGORIES = 128


class Library(ABC):
    @abstractmethod
    def labels(self, table: Any) -> list[Any]: ...

    @abstractmethod
    def dtype_keys(self, table: Any) -> list[Any]:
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
    def take(self, table: Any, rows: slice | Positions) -> Any: ...

    @abstractmethod
    def without(self, table: Any, name: str) -> Any:
        """A table of the other columns, which copies none of them."""

    @abstractmethod
    def series(self, table: Any, column: int) -> Any: ...

    @abstractmethod
    def distinct(self, series: Any) -> Distinct: ...

    @abstractmethod
    def numbers(self, table: Any, columns: list[int] | None) -> np.ndarray:
        """Columns of numbers or booleans, by default all, with NaN for missing cells."""

    def times(self, series: Any) -> np.ndarray | None:
        """NumPy's dates, in UTC, or durations, if the column's dtype is one of those."""
        if nw.from_native(series, series_only=True).dtype not in (
            nw.Date,
            nw.Datetime,
            nw.Duration,
        ):
            return None
        array = np.asarray(series)
        return array if array.dtype.kind in "mM" else None

    def free_array(self, table: Any) -> np.ndarray | None:
        """The whole table as an array of numbers, if that takes no copy."""
        return None


def _used(codes: np.ndarray) -> tuple[np.ndarray, Positions]:
    """Codes into the categories that occur, and where those are among all. Gaps stay -1."""
    codes, used = number_distinct(codes)
    if (is_gap := used < 0).any():
        renumber(codes, np.where(is_gap, -1, (~is_gap).cumsum() - 1).astype(np.int32))
    return codes, used[~is_gap].astype(np.intp)


def _only_used(codes: np.ndarray, categories: list[Any]) -> Distinct:
    return Distinct(codes, plain_list(Distinct(codes, categories).occurring()))


def _times(array: np.ndarray, zone: Any) -> Distinct:
    """From NumPy's times, as the libraries' conversions to Python's own lose nanoseconds."""
    codes, values = distinct_in_array(array)
    if zone:
        values = [
            value.replace(tzinfo=datetime.UTC) if isinstance(value, datetime.datetime) else value
            for value in values
        ]
    return Distinct(codes, values)


def _require_microseconds(nanoseconds: np.ndarray) -> None:
    if (nanoseconds % 1000 > 0).any():
        raise TypeError("times of day must be whole microseconds, so round them")


def densified(array: Any) -> np.ndarray:
    """A sparse pandas array's cells. Its own conversion rounds large integers."""
    stored, fill = array.sp_values, array.fill_value
    if (is_gap := plain_list([fill]) == [None]) and stored.dtype.kind in "fmM":
        fill = None
    dtype = object if is_gap and fill is not None else stored.dtype
    cells = np.full(len(array), np.array(fill, dtype=dtype))
    cells[array.sp_index.indices] = stored
    return cells


class Arrow(Library):
    def labels(self, table: Any) -> list[Any]:
        return table.schema.names

    def dtype_keys(self, table: Any) -> list[Any]:
        return [dtype.id for dtype in table.schema.types]

    def take(self, table: Any, rows: slice | Positions) -> Any:
        import pyarrow as pa

        if isinstance(rows, slice):
            return table[rows]
        try:
            return table.take(rows)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            # Arrow can slice every type, but cannot pick from views or unite all dictionaries.
            join = pa.concat_tables if isinstance(table, pa.Table) else pa.concat_arrays
            return join([table[:0], *(table[row : row + 1] for row in rows.tolist())])

    def value_dtype(self, series: Any) -> str:
        name = str(getattr(series.type, "value_type", series.type))
        return {"halffloat": "float16", "float": "float32"}.get(name, name)

    def without(self, table: Any, name: str) -> Any:
        return table.remove_column(table.schema.names.index(name))

    def series(self, table: Any, column: int) -> Any:
        return table.column(column)

    def distinct(self, series: Any) -> Distinct:
        import pyarrow as pa

        if series.null_count == len(series):
            return Distinct(np.full(len(series), -1), [])
        dtype = series.type
        if pa.types.is_dictionary(dtype):
            return self._distinct_in_dictionaries(series)
        if pa.types.is_run_end_encoded(dtype):
            import pyarrow.compute

            return self.distinct(pyarrow.compute.run_end_decode(series))
        if pa.types.is_timestamp(dtype) or pa.types.is_duration(dtype):
            return _times(series.to_numpy(), getattr(dtype, "tz", None))
        if dtype == pa.time64("ns"):
            _require_microseconds(series.cast(pa.int64()).drop_null().to_numpy())
        if len(series) > FEW_CELLS and (found := self._few_strings(series)):
            return found
        try:
            encoded = series.dictionary_encode()
        except pa.ArrowNotImplementedError:
            return distinct_in_list(series.to_pylist())
        encoded = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.combine_chunks()
        codes, values = self._codes(encoded), encoded.dictionary.to_pylist()
        if series.null_count > encoded.null_count:  # views lose their gaps
            codes = np.where(series.is_null().to_numpy(), -1, codes)
            return _only_used(codes, values)
        return Distinct(codes, plain_list(values))

    def _few_strings(self, series: Any) -> Distinct | None:
        """Categories as text, read twice as fast as Arrow's general encoding reads them."""
        offset_type = {"string": np.int32, "large_string": np.int64}.get(str(series.type))
        if offset_type is None:
            return None
        array = series.chunk(0) if series.num_chunks == 1 else series.combine_chunks()
        if not hasattr(array, "buffers"):  # too much text for one chunk
            return None
        _, offsets, data = array.buffers()
        offsets = np.frombuffer(offsets, offset_type)[array.offset :][: len(array) + 1]
        if not (found := number_strings(offsets, np.frombuffer(data or b"", np.uint8))):
            return None
        codes, firsts = found
        if not array.null_count:
            return Distinct(codes, array.take(firsts).to_pylist())
        # A missing cell has bytes too, usually those of "".
        codes[array.is_null().to_numpy(zero_copy_only=False)] = -1
        without_gaps = type(array).from_buffers(
            len(array), *array.buffers()[1:], offset=array.offset
        )
        return _only_used(codes, without_gaps.take(firsts).to_pylist())

    def _codes(self, encoded: Any) -> np.ndarray:
        codes = encoded.indices
        return (codes.cast("int64").fill_null(-1) if codes.null_count else codes).to_numpy()

    def _distinct_in_dictionaries(self, series: Any) -> Distinct:
        """Only the entries in use are read. Each chunk has its own, and its own narrow indices."""
        import pyarrow as pa

        first = series.chunk(0)
        is_text = first.dictionary.type in (pa.string(), pa.large_string())
        if series.num_chunks == 1 and is_text and len(first.dictionary) <= FEW_CATEGORIES:
            return _only_used(self._codes(first), first.dictionary.to_pylist())
        places, entries, n_entries = [], [], 0
        for chunk in series.chunks:
            codes, used = _used(self._codes(chunk))
            places.append(np.where(codes < 0, -1, codes + n_entries))
            entries.append(self.take(chunk.dictionary, used))
            n_entries += len(used)
        codes, values = self.distinct(pa.chunked_array(entries))
        return Distinct(np.append(codes, -1)[np.concatenate(places)], values)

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
        # To read an Enum's dtype is to copy all its categories, which would dwarf a few rows.
        if 0 < len(table) <= FEW_CELLS and {str, type(None)} & set(map(type, table.row(0))):
            return [None] * table.width
        return list(map(type, table.dtypes))

    def value_dtype(self, series: Any) -> str:
        return type(series.dtype).__name__.lower()

    def take(self, table: Any, rows: slice | Positions) -> Any:
        return (
            table.slice(rows.start, rows.stop - rows.start)
            if isinstance(rows, slice)
            else table[rows]
        )

    def without(self, table: Any, name: str) -> Any:
        # `drop` would take some names for patterns.
        (rest := table.clone()).drop_in_place(name)
        return rest

    def series(self, table: Any, column: int) -> Any:
        return table.to_series(column)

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
            return _times(series.to_numpy(), getattr(dtype, "time_zone", None))
        if dtype == pl.Time:
            _require_microseconds(series.to_physical().drop_nulls().to_numpy())
        if dtype.is_float() or (dtype in (pl.Int32, pl.Int64) and not series.has_nulls()):
            return distinct_in_array(series.to_numpy())
        return distinct_in_list(series.to_list())

    def numbers(self, table: Any, columns: list[int] | None) -> np.ndarray:
        import polars as pl

        if len(table) == 1:  # several times faster
            row = table.row(0)
            return np.array([row if columns is None else [row[k] for k in columns]], np.float64)
        # A new frame would rename a column named "", maybe to the name of another.
        chosen = (
            table
            if columns is None
            else pl.DataFrame([table.to_series(k).alias(str(k)) for k in columns])
        )
        # NumPy has no type for decimals, 128-bit integers or booleans with gaps. Polars makes
        # 128 bits of UInt64 and a signed type.
        names = {cls.__name__ for cls in set(map(type, chosen.dtypes))}
        is_too_wide = names & {"Decimal", "Int128", "UInt128"} or names > {"UInt64"}
        if not is_too_wide and (array := chosen.to_numpy()).dtype != object:
            return array
        return np.array([series.cast(pl.Float64).to_numpy() for series in chosen]).T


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
        try:
            return table.iloc[rows]
        except (NotImplementedError, ValueError):
            import pandas as pd

            # As in `Arrow.take`, for columns that Arrow holds.
            return pd.concat([table.iloc[row : row + 1] for row in np.arange(len(table))[rows]])

    def value_dtype(self, series: Any) -> str:
        dtype = series.dtype
        if hasattr(dtype, "pyarrow_dtype"):
            return ARROW.value_dtype(series.array.__arrow_array__())
        dtype = dtype.categories.dtype if hasattr(dtype, "categories") else dtype
        return getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)).name

    def without(self, table: Any, name: str) -> Any:
        # Before pandas 3, `drop` copies.
        rest = table.copy(deep=False)
        del rest[name]
        return rest

    def series(self, table: Any, column: int) -> Any:
        return table[table.columns[column]]

    def distinct(self, series: Any) -> Distinct:
        import pandas as pd

        array, storage = series.array, getattr(series.dtype, "storage", None)
        if isinstance(series.dtype, np.dtype) or storage == "python":
            return distinct_in_array(np.asarray(array))
        if isinstance(series.dtype, pd.CategoricalDtype):
            if len(array.categories) <= FEW_CATEGORIES:
                # pandas would convert Arrow's strings one at a time.
                names = array.categories.array
                is_arrow_text = isinstance(names, pd.arrays.ArrowStringArray)
                listed = names.__arrow_array__().to_pylist() if is_arrow_text else None
                return _only_used(array.codes.astype(np.int32), listed or array.categories.tolist())
            codes, used = _used(array.codes)
            return Distinct(codes, plain_list(array.categories.take(used).tolist()))
        if isinstance(series.dtype, pd.SparseDtype):
            return distinct_in_array(densified(array))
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

    def times(self, series: Any) -> np.ndarray | None:
        if hasattr(series.dtype, "pyarrow_dtype"):
            return ARROW.times(series.array.__arrow_array__())
        return super().times(series.dt.tz_convert(None) if hasattr(series.dtype, "tz") else series)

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
    if (pd := nw.dependencies.get_pandas()) and isinstance(y, pd.api.extensions.ExtensionArray):
        return PANDAS, pd.Series(y)
    if nw.dependencies.is_polars_series(y):
        return POLARS, y
    if (pa := nw.dependencies.get_pyarrow()) and isinstance(y, pa.ChunkedArray | pa.Array):
        return ARROW, y if isinstance(y, pa.ChunkedArray) else pa.chunked_array([y])
    return None
