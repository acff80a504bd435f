"""Every cut of work for threads. There are three units:

- a span is a range of rows. Its sums round on their own, so only the work's shape decides it;
- a share is a range of columns and of classes. Shares touch different cells and change no result,
  so fewer threads get fewer of them;
- a step is as much of a span as is converted at once, or done between two looks for Ctrl-C.

A task is one share of one span. Work is measured in dense cells counted, about 1 ns each.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import Positions
from .pool import parallel_map

Range = tuple[int, int]

# Below this, waking a thread costs more than it saves.
MIN_SHARED_WORK = 2**19
MAX_TASKS = 256
SPARSE_CELL_WORK = 8
# A cell that is converted, or takes a logarithm or an exponential.
COSTLY_CELL_WORK = 4
STEP_CELLS = 2**24
MAX_SCORING_WORK = 2**27
# All spans' scratch counts together: a 256th of the work, within these bounds.
SCRATCH_CELLS = (2**19, 2**22)
# Shares of columns start at multiples of this, which keeps each column in its lane of a vector.
COLUMN_BLOCK = 64
# Work on text is measured in its bytes, with this many more for each row.
TEXT_ROW_BYTES = 16
MIN_SPAN_BYTES, MAX_SPAN_BYTES = 2**15, 2**21


class Tile(NamedTuple):
    columns: Range
    classes: Range


def n_tasks(work: float) -> int:
    """Both the tasks and their size grow as the root of the work: 16 for 5 ms, 64 for 50 ms."""
    if work < MIN_SHARED_WORK:
        return 1
    return min(2 ** (math.isqrt(int(work) >> 15).bit_length() - 1), MAX_TASKS)


def ranges(length: int, size: int) -> list[Range]:
    return [(start, min(start + size, length)) for start in range(0, length, size)]


def even_ranges(length: int, n_parts: int, multiple: int = 1) -> list[Range]:
    """About `n_parts` ranges, or fewer if `length` has not that many multiples."""
    if n_parts == 1:
        return [(0, length)]
    n_units = -(-length // multiple)
    n_parts = max(min(n_parts, n_units), 1)
    ends = [min(n_units * k // n_parts * multiple, length) for k in range(n_parts + 1)]
    return list(itertools.pairwise(ends))


def map_ranges[Result](
    function: Callable[[int, int], Result],
    length: int,
    cells_each: float,
    n_threads: int | None,
    cell_work: float = COSTLY_CELL_WORK,
) -> list[Result]:
    """Call `function(start, stop)` on spans of `length` rows, or shares of as many columns."""
    parts = even_ranges(length, n_tasks(length * cells_each * cell_work))
    return parallel_map(lambda part: function(*part), parts, n_threads)


def reading_spans(n_rows: int, row_cells: int, converted_rows: int | None) -> list[Range]:
    """For a pass that only looks at X."""
    n_steps = len(steps(n_rows, row_cells, converted_rows))
    return even_ranges(
        n_rows, n_steps if converted_rows else max(n_steps, n_tasks(n_rows * row_cells))
    )


def label_spans(n_rows: int) -> list[Range]:
    return even_ranges(n_rows, min(n_tasks(2 * n_rows), n_rows >> 17))


def counting_spans(
    n_rows: int, work: float, n_cells: int, converted_rows: int | None
) -> list[Range]:
    """Each span is counted into `n_cells` of its own, so large counts get few spans."""
    work *= COSTLY_CELL_WORK if converted_rows else 1
    scratch = min(max(work // 256, SCRATCH_CELLS[0]), SCRATCH_CELLS[1])
    n_spans = min(n_tasks(work), int(scratch // (n_cells + 1)))
    if converted_rows:
        n_spans = min(n_spans, 2 * n_rows // converted_rows)
    return even_ranges(n_rows, 2 ** (max(n_spans, 1).bit_length() - 1))


def steps(n_rows: int, row_cells: int, converted_rows: int | None) -> list[Range]:
    return ranges(n_rows, converted_rows or max(STEP_CELLS // max(row_cells, 8), 1))


def counting_tiles(
    work: float,
    n_columns: int,
    n_classes: int,
    n_threads: int,
    *,
    sparse: bool,
    by_class: bool = True,
) -> list[Tile]:
    """Dense rows split best by columns. A share of sparse columns must still read whole rows."""
    wanted = min(n_threads, int(2 * work // MIN_SHARED_WORK)) if work >= MIN_SHARED_WORK else 1
    block = COLUMN_BLOCK if by_class else 1
    by_columns = -(-wanted // n_classes) if sparse and by_class else wanted
    by_columns = min(by_columns, max(n_columns // block, 1))
    return [
        Tile(columns, classes)
        for columns in even_ranges(n_columns, by_columns, block)
        for classes in even_ranges(n_classes, -(-wanted // by_columns) if by_class else 1)
    ]


def row_scoring_work(row_cells: int, n_classes: int, *, sparse: bool) -> int:
    """A cell is scored for eight classes at a time."""
    return row_cells * -(-n_classes // 8) * (1 + 3 * sparse) + 2 * n_classes + 8


def scoring_spans(
    n_rows: int, row_work: int, batch_rows: int, converted_rows: int | None
) -> list[Range]:
    """The rows of a batch share their loads from the tables, so spans don't cut batches short."""
    shortest = converted_rows // 2 if converted_rows else min(batch_rows, 512)
    n_spans = min(n_tasks(n_rows * row_work), max(n_rows // max(shortest, 1), 4))
    fewest = max(-(-n_rows // (converted_rows or n_rows)), n_rows * row_work // MAX_SCORING_WORK)
    return even_ranges(n_rows, max(n_spans, fewest))


def sweeping_spans(
    n_rows: int, row_work: int, fewest_rows: int, converted_rows: int | None
) -> list[Range]:
    """As `scoring_spans`, but with no more than four that are shorter than `fewest_rows`."""
    spans = scoring_spans(n_rows, row_work, 512, converted_rows)
    n_spans = max(n_rows // max(min(fewest_rows, converted_rows or fewest_rows), 1), 4)
    return spans if len(spans) <= n_spans else even_ranges(n_rows, n_spans)


def text_spans(sizes: Positions, n_wanted: int = 16) -> list[slice]:
    """Runs of texts of about equal bytes: `n_wanted` of them, unless too small or too large."""
    ends = np.cumsum(sizes + TEXT_ROW_BYTES)
    if not len(ends):
        return []
    total = int(ends[-1])
    n_spans = max(min(n_wanted, total // MIN_SPAN_BYTES), -(-total // MAX_SPAN_BYTES))
    cuts = np.searchsorted(ends, np.arange(1, n_spans) * total // n_spans, side="right")
    return list(itertools.starmap(slice, itertools.pairwise(sorted({0, *cuts, len(ends)}))))
