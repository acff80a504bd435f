"""Find numbers and times that only tell copies of a row apart, as after a join."""

import numpy as np

from ..arrays import Mask
from ..inputs.rows import Rows
from ..kernels.network.dependence import fill_gains
from ..kernels.reading.blocks import Reader
from ..kernels.reading.decoding import PLAIN
from ..parts.network.columns import Columns

# A few rows are all distinct by chance, and are enough to show that a column has fractions.
FEW_ROWS = 32
MIN_DISTINCT = 0.95


def row_numbers(columns: Columns, numbers: Reader, fine: np.ndarray, drawn: Rows) -> Mask:
    """For each level column: whether it is of whole numbers or times, nearly all distinct, that by
    themselves say nothing of the class. `numbers` reads the columns of numbers."""
    found, n_rows, bins = np.zeros(len(fine), dtype=bool), len(drawn.codes), columns.bins
    if not bins or n_rows < FEW_ROWS or len(fine) < 2:
        return found
    first = np.sort(PLAIN.to_array(numbers, 0, FEW_ROWS), axis=0)
    is_whole = (first == np.floor(first)).all(axis=0) | np.isin(
        bins.columns, list(bins.source.units)
    )
    for place in np.flatnonzero(is_whole & (first[1:] > first[:-1]).all(axis=0)).tolist():
        alone = bins.source.select(np.arange(len(bins.columns)) == place)
        values = np.sort(PLAIN.to_array(alone.read(drawn.data)), axis=None)
        if np.count_nonzero(values[1:] > values[:-1]) >= MIN_DISTINCT * (n_rows - 1):
            pair = np.array([fine[place], drawn.codes], np.uint16)
            sizes, gain = np.array([columns.sizes[place], len(drawn.classes)]), np.empty(1)
            rows = np.array([0, n_rows]), np.ones(n_rows), np.array([[0, 1]])
            fill_gains(pair, sizes, *rows, 4, gain, 0, 1)
            found[place] = gain[0] <= 0
    return found
