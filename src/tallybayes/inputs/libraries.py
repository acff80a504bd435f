"""The two steps that each table library does best with its own vectorised routines.

Only the library that the user's table came from is ever imported.
"""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..arrays import Reals
from ..kernels.encoding import number_values
from .values import Distinct, distinct_in_array, plain_list


def distinct_in_series(series: nw.Series[Any]) -> Distinct:
    native = series.to_native()
    if series.implementation.is_polars():
        return _distinct_in_polars(native)
    if series.implementation.is_pyarrow():
        return _distinct_in_arrow(native)
    if isinstance(native.dtype, np.dtype):
        return distinct_in_array(native.to_numpy())
    if native.dtype == "category":
        return _only_used(native.array.codes, native.array.categories.tolist())
    if getattr(native.dtype, "storage", None) == "pyarrow":
        return _distinct_in_arrow(native.array.__arrow_array__())
    if getattr(native.dtype, "storage", None) == "python":
        return distinct_in_array(np.asarray(native.array))
    codes, values = native.factorize()
    return Distinct(codes, plain_list(values.tolist()))


def _only_used(codes: np.ndarray, categories: list[Any]) -> Distinct:
    return Distinct(codes, plain_list(Distinct(codes, categories).occurring()))


def _distinct_in_arrow(native: Any) -> Distinct:
    import pyarrow as pa

    is_dictionary = pa.types.is_dictionary(native.type)
    if pa.types.is_null(native.type) or len(native) == 0:
        return Distinct(np.full(len(native), -1), [])
    encoded = native.dictionary_encode()
    encoded = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.combine_chunks()
    codes = encoded.indices
    codes = (codes.cast(pa.int32()).fill_null(-1) if codes.null_count else codes).to_numpy()
    values = encoded.dictionary.to_pylist()
    return _only_used(codes, values) if is_dictionary else Distinct(codes, plain_list(values))


def _distinct_in_polars(native: Any) -> Distinct:
    import polars as pl

    if native.dtype == pl.String:
        values = native.unique().drop_nulls().sort()
        codes = native.cast(pl.Enum(values)).to_physical().cast(pl.Int32).fill_null(-1)
        return Distinct(codes.to_numpy(), values.to_list())
    if native.dtype in (pl.Categorical, pl.Enum):
        keys = native.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        codes, first_rows = number_values(keys)
        return Distinct(codes, native.gather(first_rows).to_list())
    if native.dtype.is_float() or (native.dtype.is_integer() and not native.has_nulls()):
        return distinct_in_array(native.to_numpy())
    return distinct_in_array(np.fromiter(native.to_list(), dtype=object))


def reals_in_frame(frame: nw.DataFrame[Any], columns: list[int] | None) -> Reals:
    """Columns of numbers or booleans, by default all, as float64 with NaN for missing cells."""
    native = frame.to_native()
    if frame.implementation.is_polars():
        import polars as pl

        chosen = native if columns is None else native[:, columns]
        reals = chosen.to_numpy()
        return reals if reals.dtype.kind in "biuf" else chosen.cast(pl.Float64).to_numpy()
    if frame.implementation.is_pyarrow():
        chosen = native.columns if columns is None else [native.column(k) for k in columns]
        reals = np.empty((len(native), len(chosen)), order="F")
        for place, column in enumerate(chosen):
            reals[:, place] = column.to_numpy()
        return reals
    chosen = native if columns is None else native.iloc[:, columns]
    return chosen.to_numpy(dtype=np.float64, na_value=np.nan)
