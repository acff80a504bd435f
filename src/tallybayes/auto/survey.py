"""Learn from drawn rows how to read the columns: their kinds, bins and categories."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..counts.sketch import Sketch
from ..encoders.bins import Bins
from ..encoders.numbers_or_times import NumbersOrTimes
from ..encoders.values import ByValue
from ..families.histogram import ANY_FINITE, bins_of
from ..inputs.base import describe_column
from ..inputs.cells import sort_key
from ..inputs.rows import Rows
from ..inputs.value_types.quantities import MIN_QUANTITIES, refuse_numbers_as_text
from ..kernels.common.faults import BadCell
from ..kernels.reading.blocks import Reader, dense_reader
from ..kernels.reading.decoding import PLAIN
from ..limits import MAX_LEVELS
from ..model.kinds import IGNORE, assign_kinds, ignored_columns
from ..model.settings import Settings
from ..threads import parallel_map, plan, thread_count
from .columns import Columns, categories_of, category_room, level_room
from .sample import row_sizes

NUMBER_KINDS, CATEGORY_KIND, TEXT_KIND = ("bernoulli", "histogram"), "categorical", "text"
# A column identifies rows if less than this share of them has a value that another row has too.
MIN_REPEATED = 0.05
# A class is rare below this part of an equal share.
RARE_SHARE = 0.25


class Survey(NamedTuple):
    kinds: list[str | None]
    # Without identifiers and columns of no values. The readers are of the drawn rows.
    columns: Columns
    readers: list[Reader]
    text_columns: list[int]


def survey(
    settings: Settings, rows: Rows, chosen: Positions, drawn: Rows, n_threads: int | None
) -> Survey:
    """`drawn` has the `chosen` rows."""
    data = rows.data
    room = level_room(len(rows.classes), data.n_columns)
    assigned, is_inferred = assign_kinds(settings, rows, data.names, {}, True, None)
    kinds = np.full(data.n_columns, None)
    kinds[ignored_columns(settings, data.n_columns, data.names)] = IGNORE
    for kind, columns in assigned.items():
        kinds[columns] = kind
    bins = categories = None
    readers, is_empty = [], np.zeros(data.n_columns, dtype=bool)
    if numbers := [assigned[kind] for kind in NUMBER_KINDS if kind in assigned]:
        encoder = NumbersOrTimes(np.sort(np.concatenate(numbers)), ANY_FINITE)
        encoder = encoder.prepared(rows, None, True, n_threads)
        try:
            bins, reader = _bins(encoder, drawn, (room - 1) // 2, n_threads)
        except BadCell as cell:
            cell.row = int(chosen[cell.row])
            raise encoder.refusal(cell, data, settings.owner) from None
        is_empty[bins.columns] = bins.widths == 0
        if bins.widths.all():
            readers.append(reader)
        elif bins := Columns(bins, None).select(bins.widths > 0).bins:
            readers.append(bins.read(drawn.data))
    if CATEGORY_KIND in assigned:
        found, reader = ByValue(assigned[CATEGORY_KIND], True).extended(
            drawn.data, drawn.weights, 1
        )
        _check(found, rows, is_inferred[found.columns], len(chosen) < data.n_rows)
        is_empty[found.columns] = found.widths == 0
        room = category_room(len(rows.classes), bins, len(found.columns))
        categories, codes = _commonest_first(found, PLAIN.to_array(reader), drawn.weights, room)
        readers += [dense_reader(codes)] if categories else []
    kinds[is_empty & is_inferred] = None
    texts = assigned[TEXT_KIND].tolist() if TEXT_KIND in assigned else []
    return Survey(kinds.tolist(), Columns(bins, categories), readers, texts)


def _bins(
    encoder: NumbersOrTimes, drawn: Rows, most_bins: int, n_threads: int | None
) -> tuple[Bins, Reader]:
    reader, sketch = encoder.read(drawn.data), Sketch(encoder, 1, len(encoder.columns))
    sketch.make_ready(reader, weights := _bin_weights(drawn))
    counter, one_class = sketch.counter(), np.zeros(reader.n_rows, np.int32)
    work = reader.n_rows * drawn.data.row_cells * sketch.cell_work
    shares = plan.counting_tiles(
        work, reader.n_columns, 1, thread_count(n_threads), sparse=reader.sparse, by_class=False
    )
    parallel_map(lambda tile: counter.add(reader, one_class, weights, *tile), shares, n_threads)
    return bins_of(sketch, n_threads, most_bins), reader


def _bin_weights(drawn: Rows) -> Reals | None:
    """They sum to the number of rows. A rare class counts for more, so that it gets bins of its own
    in a tail, but no row of it is lifted to a bin's worth."""
    weights = np.ones(len(drawn.codes)) if drawn.weights is None else drawn.weights
    n_rows, totals = row_sizes(weights).sum(), np.bincount(drawn.codes, weights)
    shares = np.maximum(totals / totals.sum(), 1e-30) * np.count_nonzero(totals)
    weights = weights * np.clip(RARE_SHARE / shares, 1, max(n_rows / 256, 1))[drawn.codes]
    return None if (weights == 1).all() else weights / weights.sum() * n_rows


def _check(found: ByValue, rows: Rows, is_inferred: Mask, has_more_rows: bool) -> None:
    found.check_batch(rows, is_inferred, lambda: found.widths > 0)
    found.check_all_values(rows.data.names)
    for column, seen in found.seen.items() if has_more_rows else ():
        # The stray cell that made a column of whole numbers text need not be among those drawn.
        is_many = len(seen.codes) >= MIN_QUANTITIES
        if seen.is_plain_text and is_many and all(map(str.isdecimal, seen.codes)):
            values = set(rows.data.distinct(column).values) - {None}
            refuse_numbers_as_text(set(map(str, values)), describe_column(rows.data.names, column))


def _commonest_first(
    found: ByValue, codes: Reals, weights: Reals | None, room: int
) -> tuple[ByValue | None, Reals]:
    """Number the categories whatever the order of the rows was, and leave out identifiers."""
    kept: list[tuple[int, list[Any], bool]] = []
    sizes = None if weights is None else row_sizes(weights)
    n_rows = len(codes) if sizes is None else sizes.sum()
    renumbered = np.empty(codes.shape[::-1])
    for (column, seen), own in zip(found.seen.items(), codes.T, strict=True):
        values = list(seen.codes)
        own = np.fmin(own, len(values)).astype(np.intp)
        times = np.bincount(own, sizes, len(values) + 1)
        if values and times[times >= 2].sum() >= MIN_REPEATED * n_rows:
            by_value = np.array(sorted(range(len(values)), key=lambda k: sort_key(values[k])))
            order = by_value[np.argsort(-times[by_value], kind="stable")][:room]
            numbers = np.append(np.full(len(values), MAX_LEVELS), np.nan)
            numbers[order] = np.arange(len(order))
            numbers.take(own, out=renumbered[len(kept)], mode="clip")
            kept.append((column, [values[k] for k in order], seen.is_declared))
    if not kept:
        return None, codes
    columns, levels, declared = map(list, zip(*kept, strict=True))
    return categories_of(np.array(columns), levels, declared), renumbered[: len(kept)].T
