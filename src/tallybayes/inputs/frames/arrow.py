"""PyArrow's frames and arrays."""

from typing import Any

import numpy as np

from ...arrays import Positions
from ...kernels.reading.distinct import number_strings
from ..cells import Distinct, distinct_in_list, plain_list, united_order
from .library import (
    FEW_CATEGORIES,
    FEW_CELLS,
    Library,
    distinct_times,
    only_used,
    require_microseconds,
    used_codes,
)

# Up to this many are numbered faster in Python.
FEW_STRINGS = 16


class Arrow(Library):
    def labels(self, frame: Any) -> list[Any]:
        return frame.schema.names

    def dtype_keys(self, frame: Any) -> list[Any]:
        return [dtype.id for dtype in frame.schema.types]

    def take(self, frame: Any, rows: slice | Positions) -> Any:
        import pyarrow as pa

        if isinstance(rows, slice):
            return frame[rows]
        try:
            return frame.take(rows)
        except pa.ArrowNotImplementedError, pa.ArrowInvalid:
            # Arrow can slice every type, but cannot pick from views or unite all dictionaries.
            join = pa.concat_tables if isinstance(frame, pa.Table) else pa.concat_arrays
            return join([frame[:0], *(frame[row : row + 1] for row in rows.tolist())])

    def value_dtype(self, series: Any) -> str:
        name = str(getattr(series.type, "value_type", series.type))
        return {"halffloat": "float16", "float": "float32"}.get(name, name)

    def without(self, frame: Any, name: str) -> Any:
        return frame.remove_column(frame.schema.names.index(name))

    def series(self, frame: Any, column: int) -> Any:
        return frame.column(column)

    def distinct(self, series: Any) -> Distinct:
        import pyarrow as pa

        if series.null_count == len(series):
            return Distinct(np.full(len(series), -1), [])
        dtype = series.type
        if len(series) <= FEW_STRINGS and dtype in (pa.string(), pa.large_string()):
            cells = series.to_pylist()
            numbers = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
            return Distinct(np.array([numbers[cell] for cell in cells]), list(numbers))
        if pa.types.is_dictionary(dtype):
            return self._distinct_in_dictionaries(series)
        if pa.types.is_run_end_encoded(dtype):
            import pyarrow.compute

            return self.distinct(pyarrow.compute.run_end_decode(series))
        if pa.types.is_timestamp(dtype) or pa.types.is_duration(dtype):
            return distinct_times(series.to_numpy(), getattr(dtype, "tz", None))
        if dtype == pa.time64("ns"):
            require_microseconds(series.cast(pa.int64()).drop_null().to_numpy())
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
            return only_used(codes, values)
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
        return only_used(codes, without_gaps.take(firsts).to_pylist())

    def _codes(self, encoded: Any) -> np.ndarray:
        codes = encoded.indices
        return (codes.cast("int64").fill_null(-1) if codes.null_count else codes).to_numpy()

    def _distinct_in_dictionaries(self, series: Any) -> Distinct:
        """Only the entries in use are read. Each chunk has its own, and its own narrow indices."""
        import pyarrow as pa

        first = series.chunk(0)
        is_text = first.dictionary.type in (pa.string(), pa.large_string())
        if series.num_chunks == 1 and is_text and len(first.dictionary) <= FEW_CATEGORIES:
            return only_used(self._codes(first), first.dictionary.to_pylist())
        places, entries, n_entries = [], [], 0
        for chunk in series.chunks:
            codes, used = used_codes(self._codes(chunk))
            places.append(np.where(codes < 0, -1, codes + n_entries))
            entries.append(self.take(chunk.dictionary, used))
            n_entries += len(used)
        codes, values = self.distinct(pa.chunked_array(entries))
        return Distinct(np.concatenate([codes, [-1]])[np.concatenate(places)], values)

    def strings(self, series: Any) -> list[Any]:
        return series.to_pylist()

    def declared_order(self, series: Any) -> list[Any] | None:
        if not getattr(series.type, "ordered", False):
            return None
        order: list[Any] = []
        previous = None
        for dictionary in (chunk.dictionary for chunk in series.chunks):
            # Chunks mostly repeat one dictionary, which Arrow compares faster than we convert it.
            if previous is None or not dictionary.equals(previous):
                order = united_order(order, plain_list(dictionary.to_pylist()))
            previous = dictionary
        return order

    def free_column(self, series: Any) -> np.ndarray | None:
        import pyarrow as pa

        is_plain = pa.types.is_integer(series.type) or pa.types.is_floating(series.type)
        if is_plain and series.num_chunks == 1 and not series.null_count:
            return series.chunk(0).to_numpy()
        return None

    def numbers(self, frame: Any, columns: list[int] | None) -> np.ndarray:
        import pyarrow as pa

        chosen = frame if columns is None else frame.select(columns)
        try:
            batch = chosen.combine_chunks().to_batches()[0]
            return batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        except pa.ArrowTypeError, pa.ArrowNotImplementedError:
            # Tensors take neither booleans nor decimals.
            arrays = [column.to_numpy() for column in chosen.columns]
            are_flags = all(array.dtype == bool for array in arrays)
            return np.array(arrays, bool if are_flags else np.float64).T


ARROW = Arrow()
