"""Tell which library a frame or a series is from."""

from typing import Any

import narwhals
from narwhals.stable.v2 import dependencies

from .arrow import ARROW
from .library import Library
from .pandas import PANDAS
from .polars import POLARS

# The classes of Narwhals' stable interfaces derive from these.
_WRAPPERS = (narwhals.DataFrame, narwhals.LazyFrame, narwhals.Series)


def to_native(value: Any) -> Any:
    """What a Narwhals frame or series wraps, and anything else as it is."""
    return value.to_native() if isinstance(value, _WRAPPERS) else value


def recognise_frame(given: Any) -> tuple[Library, Any] | None:
    X = to_native(given)
    if dependencies.is_pandas_dataframe(X):
        return PANDAS, X
    if dependencies.is_polars_dataframe(X):
        return POLARS, X
    if (pa := dependencies.get_pyarrow()) and isinstance(X, pa.Table | pa.RecordBatch):
        return ARROW, X if isinstance(X, pa.Table) else pa.Table.from_batches([X])
    if (
        isinstance(given, narwhals.LazyFrame)
        or dependencies.is_polars_lazyframe(X)
        or dependencies.is_dask_dataframe(X)
    ):
        raise TypeError("X is a lazy table. Collect it first, or use tallybayes.dask.")
    return None


def recognise_series(given: Any) -> tuple[Library, Any] | None:
    y = to_native(given)
    if dependencies.is_pandas_series(y):
        return PANDAS, y
    if (pd := dependencies.get_pandas()) and isinstance(y, pd.api.extensions.ExtensionArray):
        return PANDAS, pd.Series(y)
    if dependencies.is_polars_series(y):
        return POLARS, y
    if (pa := dependencies.get_pyarrow()) and isinstance(y, pa.ChunkedArray | pa.Array):
        return ARROW, y if isinstance(y, pa.ChunkedArray) else pa.chunked_array([y])
    return None
