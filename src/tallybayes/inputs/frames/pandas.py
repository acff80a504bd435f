"""pandas' frames and series."""

from typing import Any

import numpy as np

from ...arrays import Positions
from ...kernels.reading.blocks import is_readable
from ..cells import Distinct, distinct_in_array, plain, plain_list
from .arrow import ARROW
from .library import FEW_CATEGORIES, Library, only_used, used_codes

# Up to this many columns are read faster one by one than as a frame.
FEW_COLUMNS = 16


def densified(array: Any) -> np.ndarray:
    """A sparse pandas array's cells. Its own conversion rounds large integers."""
    stored, fill = array.sp_values, array.fill_value
    dtype = stored.dtype
    if plain(fill) is None:
        if dtype.kind in "fmM":
            fill = None  # which NumPy turns into the dtype's own NaN or NaT
        else:
            dtype = object
    cells = np.full(len(array), np.array(fill, dtype=dtype))
    cells[array.sp_index.indices] = stored
    return cells


def _reals(series: Any) -> np.ndarray:
    # Asking for missing cells to be filled takes ten times as long, and NumPy's need none.
    if isinstance(series.dtype, np.dtype):
        return series.to_numpy()
    return series.to_numpy(np.float64, na_value=np.nan)


class Pandas(Library):
    def labels(self, frame: Any) -> list[Any]:
        return frame.columns.tolist()

    def dtype_keys(self, frame: Any) -> list[Any]:
        import pandas as pd

        wrappers = (pd.ArrowDtype, pd.SparseDtype)
        return [
            dtype if type(dtype) in wrappers else type(dtype) for dtype in frame.dtypes.tolist()
        ]

    def take(self, frame: Any, rows: slice | Positions) -> Any:
        try:
            return frame.iloc[rows]
        except NotImplementedError, ValueError:
            import pandas as pd

            # As in `Arrow.take`, for columns that Arrow holds.
            return pd.concat([frame.iloc[row : row + 1] for row in np.arange(len(frame))[rows]])

    def value_dtype(self, series: Any) -> str:
        dtype = series.dtype
        if hasattr(dtype, "pyarrow_dtype"):
            return ARROW.value_dtype(series.array.__arrow_array__())
        dtype = dtype.categories.dtype if hasattr(dtype, "categories") else dtype
        return getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)).name

    def without(self, frame: Any, name: str) -> Any:
        return frame.drop(columns=name)

    def series(self, frame: Any, column: int) -> Any:
        return frame[frame.columns[column]]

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
                return only_used(array.codes.astype(np.int32), listed or array.categories.tolist())
            codes, used = used_codes(array.codes)
            return Distinct(codes, plain_list(array.categories.take(used).tolist()))
        if isinstance(series.dtype, pd.SparseDtype):
            return distinct_in_array(densified(array))
        if storage == "pyarrow":
            return ARROW.distinct(array.__arrow_array__())
        codes, values = array.factorize()
        return Distinct(codes, plain_list(values.tolist()))

    def numbers(self, frame: Any, columns: list[int] | None) -> np.ndarray:
        if columns is not None and len(columns) <= FEW_COLUMNS:
            return np.array([_reals(self.series(frame, k)) for k in columns], np.float64).T
        chosen = frame if columns is None else frame.take(columns, axis=1)
        if len(dtypes := set(chosen.dtypes.tolist())) == 1 and isinstance(dtypes.pop(), np.dtype):
            return chosen.to_numpy()
        return chosen.to_numpy(np.float64, na_value=np.nan)

    def times(self, series: Any) -> np.ndarray | None:
        if hasattr(series.dtype, "pyarrow_dtype"):
            return ARROW.times(series.array.__arrow_array__())
        return super().times(series.dt.tz_convert(None) if hasattr(series.dtype, "tz") else series)

    def strings(self, series: Any) -> list[Any]:
        return series.to_numpy(object, na_value=None).tolist()

    def declared_order(self, series: Any) -> list[Any] | None:
        dtype = series.dtype
        if hasattr(dtype, "pyarrow_dtype"):
            return ARROW.declared_order(series.array.__arrow_array__())
        return plain_list(dtype.categories.tolist()) if getattr(dtype, "ordered", False) else None

    def free_column(self, series: Any) -> np.ndarray | None:
        return series.to_numpy() if isinstance(series.dtype, np.dtype) else None

    def free_array(self, frame: Any) -> np.ndarray | None:
        # A frame that is one array, as one made from an array is, shares its memory.
        if not isinstance(frame.dtypes.iloc[0], np.dtype):
            return None
        head = frame.iloc[:1]
        row = head.to_numpy()
        if is_readable(row) and np.may_share_memory(row, head.iloc[:, 0].to_numpy()):
            return frame.to_numpy()
        return None


PANDAS = Pandas()
