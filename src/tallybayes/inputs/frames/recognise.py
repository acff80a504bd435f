"""Tell which library a frame or a series is from."""

from typing import Any

import narwhals.stable.v2 as nw

from .arrow import ARROW
from .library import Library
from .pandas import PANDAS
from .polars import POLARS


def recognise_frame(X: Any) -> tuple[Library, Any] | None:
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
