"""Learn from drawn rows how to read the columns: their bins and categories."""

from typing import Any, NamedTuple

import numpy as np

from ...arrays import Mask, Positions, Reals
from ...counts.sketch import Sketch
from ...encoders.bins import Bins
from ...encoders.numbers_or_times import NumbersOrTimes
from ...encoders.threshold import Threshold
from ...encoders.values import ByValue
from ...families.histogram import ANY_FINITE, bins_of
from ...inputs import Input
from ...inputs.base import describe_column
from ...inputs.cells import sort_key
from ...inputs.rows import Rows
from ...inputs.sampling import Sample, rows_in
from ...inputs.value_types.quantities import MIN_QUANTITIES, refuse_numbers_as_text
from ...kernels.common.faults import BadCell
from ...kernels.reading.blocks import Reader, dense_reader
from ...kernels.reading.decoding import PLAIN
from ...limits import MAX_LEVELS
from ...threads import parallel_map, plan, thread_count
from ..reading import FEW_ROWS
from .columns import Columns, category_room, level_room, with_levels

BINARY_KIND, CATEGORY_KIND = "bernoulli", "categorical"
NUMBER_KINDS = (BINARY_KIND, "histogram")
# A column identifies rows if less than this share of them has a value that another row has too.
MIN_REPEATED = 0.05
# A class is rare below this share of an equal one.
RARE_SHARE = 0.25
# The outermost bins have about so many drawn rows, where there is room for so many bins.
TAIL_ROWS, ROOM_FOR_TAILS = 12, 64


class Survey(NamedTuple):
    # Without identifiers and columns of no values. The readers are of the drawn rows.
    columns: Columns
    readers: list[Reader]
    # The columns of X that had no values.
    empty: Positions


def survey(sample: Sample, owner: str, n_threads: int | None) -> Survey:
    kinds, rows, drawn, data = sample.kinds, sample.rows, sample.drawn, sample.rows.data
    room = level_room(rows.n_classes, data.n_columns)
    bins = categories = None
    readers, is_empty = [], np.zeros(data.n_columns, dtype=bool)
    if numbers := [kinds[kind] for kind in NUMBER_KINDS if kind in kinds]:
        encoder = NumbersOrTimes(np.sort(np.concatenate(numbers)), ANY_FINITE)
        encoder = encoder.prepared(rows, None, True, n_threads)
        try:
            bins, reader = _bins(encoder, sample, (room - 1) // 2, n_threads)
        except BadCell as cell:
            cell.row = int(sample.chosen[cell.row])
            raise encoder.refusal(cell, data, owner) from None
        is_empty[bins.columns] = bins.widths == 0
        if bins.widths.all():
            readers.append(reader)
        elif bins := Columns(bins, None).select(bins.widths > 0).bins:
            readers.append(bins.read(drawn.data))
    if CATEGORY_KIND in kinds:
        found, reader = ByValue(kinds[CATEGORY_KIND], True).extended(drawn.data, drawn.weights, 1)
        _check(found, rows, sample.is_inferred[found.columns], len(sample.chosen) < data.n_rows)
        is_empty[found.columns] = found.widths == 0
        room = category_room(rows.n_classes, bins, found.widths.tolist())
        categories, codes = _commonest_first(found, PLAIN.to_array(reader), sample, room)
        readers += [dense_reader(codes)] if categories else []
    return Survey(Columns(bins, categories), readers, np.flatnonzero(is_empty))


def require_bits(columns: Positions, data: Input, owner: str) -> None:
    """Refuse values other than 0 and 1, as `MixedNB` does. Bins would take any."""
    encoder = Threshold(columns, None)
    for span in plan.steps(data.n_rows, len(columns), data.converted_rows):
        rows = data.rows(*span)
        with encoder.refusing(rows, owner):
            encoder.decoder.to_array(encoder.read(rows))


def _bins(
    encoder: NumbersOrTimes, sample: Sample, most_bins: int, n_threads: int | None
) -> tuple[Bins, Reader]:
    drawn = sample.drawn
    reader, sketch = encoder.read(drawn.data), Sketch(encoder, 1, len(encoder.columns))
    sketch.make_ready(reader, weights := _bin_weights(sample))
    counter, one_class = sketch.counter(), np.zeros(reader.n_rows, np.int32)
    work = reader.n_rows * drawn.data.row_cells * sketch.cell_work
    shares = plan.counting_tiles(
        work, reader.n_columns, 1, thread_count(n_threads), sparse=reader.sparse, by_class=False
    )
    parallel_map(lambda tile: counter.add(reader, one_class, weights, *tile), shares, n_threads)
    return bins_of(
        sketch, n_threads, most_bins, TAIL_ROWS if most_bins >= ROOM_FOR_TAILS else np.inf
    ), reader


def _bin_weights(sample: Sample) -> Reals | None:
    """They sum to the number of rows. A rare class counts for more, so that it gets bins of its own
    in a tail, but no row of it is lifted to a bin's worth."""
    weights, codes = sample.sizes, sample.drawn.codes
    n_rows, totals = weights.sum(), np.bincount(codes, weights)
    shares = np.maximum(totals / totals.sum(), 1e-30) * np.count_nonzero(totals)
    weights = weights * np.clip(RARE_SHARE / shares, 1, max(n_rows / 256, 1))[codes]
    return None if (weights == 1).all() else weights / weights.sum() * n_rows


def _check(found: ByValue, rows: Rows, is_inferred: Mask, has_more_rows: bool) -> None:
    found.check_batch(rows, is_inferred, lambda: found.widths > 0)
    found.check_all_values(rows.data.names)
    if not has_more_rows:
        return
    for column, seen in found.seen.items():
        # The stray cell that made a column of whole numbers text need not be among those drawn.
        is_many = len(seen.codes) >= MIN_QUANTITIES
        if seen.is_plain_text and is_many and all(map(str.isdecimal, seen.codes)):
            values = set(rows.data.distinct(column).values) - {None}
            refuse_numbers_as_text(set(map(str, values)), describe_column(rows.data.names, column))


def _commonest_first(
    found: ByValue, codes: Reals, sample: Sample, room: int
) -> tuple[ByValue | None, Reals]:
    """Number the categories whatever the order of the rows was, and leave out identifiers."""
    is_kept = np.zeros(len(found.columns), dtype=bool)
    levels: list[list[Any]] = []
    weights = sample.drawn.weights
    sizes = None if weights is None else rows_in(weights, sample.stand_for)
    n_rows = len(codes) if sizes is None else sizes.sum()
    # The first row of a class cannot show that its value tells nothing.
    is_judged = n_rows - sample.drawn.n_classes >= FEW_ROWS
    renumbered = np.empty(codes.shape[::-1])
    for place, (seen, own) in enumerate(zip(found.seen.values(), codes.T, strict=True)):
        values = list(seen.codes)
        own = np.fmin(own, len(values)).astype(np.intp)
        times = np.bincount(own, sizes, len(values) + 1)
        is_identifier = is_judged and times[times >= 2].sum() < MIN_REPEATED * n_rows
        if values and not is_identifier:
            by_value = np.array(sorted(range(len(values)), key=lambda k: sort_key(values[k])))
            order = by_value[np.argsort(-times[by_value], kind="stable")][:room]
            numbers = np.append(np.full(len(values), MAX_LEVELS), np.nan)
            numbers[order] = np.arange(len(order))
            renumbered[len(levels)] = numbers.take(own, mode="clip")
            is_kept[place] = True
            levels.append([values[k] for k in order])
    if not levels:
        return None, codes
    return with_levels(found.select(is_kept), levels), renumbered[: len(levels)].T
