"""Every cut of work for threads. There are three kinds of cut:

- a span is a range of rows. Its sums round on their own, so only the work's shape decides it;
- a tile is a range of columns and of classes. Tiles touch different cells and change no result,
  so fewer threads get fewer of them;
- a step is as much of a span as is converted at once, or done between two looks for Ctrl-C.

A task is one tile of one span. Work is measured in dense cells counted, about 1 ns each.
`converted_rows` is how many rows are converted at once, or None if they are read in place.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import Positions
from .pool import parallel_map

type Range = tuple[int, int]

# Below this, waking a thread costs more than it saves.
MIN_SHARED_WORK = 2**19
# Work of n * n times this is cut into n tasks.
TASK_SCALE = 2**15
# As many as the pool can have threads.
MAX_TASKS = 256

# A stored cell of a sparse matrix is counted at a place that is seldom in the cache.
SPARSE_CELL_WORK = 8
# A cell that is converted, or takes a logarithm or an exponential.
COSTLY_CELL_WORK = 4
# A label is looked up, and its code is written.
LABEL_WORK = 2
# Each span finds its own classes, and uniting those pays only for long spans.
MIN_LABEL_SPAN_ROWS = 2**17

# Some hundredths of a second, so that Ctrl-C is soon noticed.
STEP_CELLS = 2**24
# However narrow a row is, going to it costs about as much as this many cells.
MIN_ROW_CELLS = 8

# Scratch counts are cleared and merged, which must stay small beside the counting.
WORK_PER_SCRATCH_CELL = 256
# All spans' scratch counts together may always have this many cells, as those cost little.
MIN_SCRATCH_CELLS = 2**19
# And never more than this, which bounds their memory.
MAX_SCRATCH_CELLS = 2**22
# Tiles start at multiples of this many columns, which keeps each column in its lane of a vector.
COLUMN_MULTIPLE = 64

# The widest vector holds this many classes' scores.
CLASSES_PER_VECTOR = 8
# A stored cell of a sparse matrix loads its scores from a place that is seldom in the cache.
SPARSE_SCORING_WORK = 4
# Each class's score is normalised and written.
CLASS_SCORING_WORK = 2
# Scoring has no steps, so its spans must be short enough for Ctrl-C.
MAX_SCORING_WORK = 2**27
# A batch of this many rows gains most of what there is to gain from loading the tables once.
LONG_BATCH_ROWS = 512
# A few threads gain more than long batches do, so this many spans may be short.
MAX_SHORT_SPANS = 4

# Work on text is measured in its bytes, with this many more for each row.
TEXT_ROW_BYTES = 16
# Less text than this is not worth waking a thread for.
MIN_SPAN_BYTES = 2**15
# A span's tokens are held all at once, and Ctrl-C waits for its end.
MAX_SPAN_BYTES = 2**21


class Tile(NamedTuple):
    columns: Range
    classes: Range


def _divided_up(total: int, size: int) -> int:
    """The quotient, rounded up."""
    return -(-total // size)


def _power_of_two_up_to(number: int) -> int:
    return 2 ** (number.bit_length() - 1)


def n_tasks(work: float) -> int:
    """Both the tasks and their size grow as the root of the work: 16 for 5 ms, 64 for 50 ms."""
    if work < MIN_SHARED_WORK:
        return 1
    root = math.isqrt(int(work) // TASK_SCALE)
    return min(_power_of_two_up_to(root), MAX_TASKS)


def ranges(length: int, size: int) -> list[Range]:
    return [(start, min(start + size, length)) for start in range(0, length, size)]


def even_ranges(length: int, n_ranges: int, multiple: int = 1) -> list[Range]:
    """About `n_ranges` ranges, or fewer if `length` has not that many multiples."""
    if n_ranges == 1:
        return [(0, length)]
    n_multiples = _divided_up(length, multiple)
    n_ranges = max(min(n_ranges, n_multiples), 1)
    ends = [min(n_multiples * k // n_ranges * multiple, length) for k in range(n_ranges + 1)]
    return list(itertools.pairwise(ends))


def map_ranges[Result](
    function: Callable[[int, int], Result],
    length: int,
    cells_each: float,
    n_threads: int | None,
    cell_work: float = COSTLY_CELL_WORK,
) -> list[Result]:
    """Call `function(start, stop)` on spans of `length` rows, or tiles of as many columns."""
    cuts = even_ranges(length, n_tasks(length * cells_each * cell_work))
    return parallel_map(lambda cut: function(*cut), cuts, n_threads)


def reading_spans(n_rows: int, row_cells: int, converted_rows: int | None) -> list[Range]:
    """For a pass that only looks at X."""
    n_spans = len(steps(n_rows, row_cells, converted_rows))
    if not converted_rows:
        n_spans = max(n_spans, n_tasks(n_rows * row_cells))
    return even_ranges(n_rows, n_spans)


def label_spans(n_rows: int) -> list[Range]:
    return even_ranges(n_rows, min(n_tasks(LABEL_WORK * n_rows), n_rows // MIN_LABEL_SPAN_ROWS))


def counting_spans(
    n_rows: int, work: float, n_cells: int, converted_rows: int | None
) -> list[Range]:
    """Each span is counted into `n_cells` of its own, so large counts get few spans."""
    if converted_rows:
        work *= COSTLY_CELL_WORK
    scratch_cells = min(max(work // WORK_PER_SCRATCH_CELL, MIN_SCRATCH_CELLS), MAX_SCRATCH_CELLS)
    n_spans = min(n_tasks(work), int(scratch_cells // (n_cells + 1)))
    if converted_rows:
        # No span is shorter than half a conversion.
        n_spans = min(n_spans, 2 * n_rows // converted_rows)
    return even_ranges(n_rows, _power_of_two_up_to(max(n_spans, 1)))


def steps(n_rows: int, row_cells: int, converted_rows: int | None) -> list[Range]:
    if converted_rows:
        return ranges(n_rows, converted_rows)
    return ranges(n_rows, max(STEP_CELLS // max(row_cells, MIN_ROW_CELLS), 1))


def counting_tiles(
    work: float,
    n_columns: int,
    n_classes: int,
    n_threads: int,
    *,
    sparse: bool,
    by_class: bool = True,
) -> list[Tile]:
    """Dense rows split best by columns. A tile of sparse columns must still read whole rows."""
    if work < MIN_SHARED_WORK:
        return [Tile((0, n_columns), (0, n_classes))]
    # The least work that is shared makes two tiles.
    n_tiles = min(n_threads, int(2 * work // MIN_SHARED_WORK))
    if not by_class:
        return [Tile(columns, (0, n_classes)) for columns in even_ranges(n_columns, n_tiles)]
    n_column_ranges = _divided_up(n_tiles, n_classes) if sparse else n_tiles
    n_column_ranges = min(n_column_ranges, max(n_columns // COLUMN_MULTIPLE, 1))
    n_class_ranges = _divided_up(n_tiles, n_column_ranges)
    return [
        Tile(columns, classes)
        for columns in even_ranges(n_columns, n_column_ranges, COLUMN_MULTIPLE)
        for classes in even_ranges(n_classes, n_class_ranges)
    ]


def row_scoring_work(row_cells: int, n_classes: int, *, sparse: bool) -> int:
    cell_work = _divided_up(n_classes, CLASSES_PER_VECTOR)
    if sparse:
        cell_work *= SPARSE_SCORING_WORK
    return row_cells * cell_work + CLASS_SCORING_WORK * n_classes + MIN_ROW_CELLS


def scoring_spans(
    n_rows: int, row_work: int, batch_rows: int, converted_rows: int | None
) -> list[Range]:
    """The rows of a batch load from the tables together, so spans don't cut batches short."""
    work = n_rows * row_work
    if converted_rows:
        shortest = converted_rows // 2
        fewest_spans = _divided_up(n_rows, converted_rows)
    else:
        shortest = min(batch_rows, LONG_BATCH_ROWS)
        fewest_spans = 1
    most_spans = max(n_rows // max(shortest, 1), MAX_SHORT_SPANS)
    n_spans = min(n_tasks(work), most_spans)
    return even_ranges(n_rows, max(n_spans, fewest_spans, work // MAX_SCORING_WORK))


def sweeping_spans(
    n_rows: int, row_work: int, fewest_rows: int, converted_rows: int | None
) -> list[Range]:
    """As `scoring_spans`, but with only a few that are shorter than `fewest_rows`."""
    spans = scoring_spans(n_rows, row_work, LONG_BATCH_ROWS, converted_rows)
    shortest = min(fewest_rows, converted_rows) if converted_rows else fewest_rows
    most_spans = max(n_rows // max(shortest, 1), MAX_SHORT_SPANS)
    return spans if len(spans) <= most_spans else even_ranges(n_rows, most_spans)


def text_spans(sizes: Positions, n_wanted: int = 16) -> list[slice]:
    """Runs of texts of about equal bytes: `n_wanted` of them, unless too small or too large."""
    if not len(sizes):
        return []
    ends = np.cumsum(sizes + TEXT_ROW_BYTES)
    n_bytes = int(ends[-1])
    n_spans = min(n_wanted, n_bytes // MIN_SPAN_BYTES)
    n_spans = max(n_spans, _divided_up(n_bytes, MAX_SPAN_BYTES))
    cuts = np.searchsorted(ends, np.arange(1, n_spans) * n_bytes // n_spans, side="right")
    bounds = sorted({0, *cuts, len(sizes)})
    return [slice(start, stop) for start, stop in itertools.pairwise(bounds)]
