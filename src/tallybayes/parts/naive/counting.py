"""Count rows on threads: encoders learn, and counts take what they read."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...counts.base import Counts, merge_counts
from ...inputs.rows import Rows
from ...threads import parallel_map, plan, run, thread_count


def count_rows(empty: list[Counts], rows: Rows, owner: str, n_threads: int | None) -> list[Counts]:
    """Each span of rows gets counts of its own, and those are merged in order."""
    data = rows.data
    converted = data.rows_to_convert(all(counts.encoder.reads_numbers for counts in empty))
    work = data.n_rows * data.row_cells * _cell_work(empty, data.sparse)
    spans = plan.counting_spans(data.n_rows, work, sum(c.n_cells for c in empty), converted)
    threads_each = 1
    if work >= plan.MIN_SHARED_WORK:
        threads_each = max(thread_count(n_threads) // len(spans), 1)
    by_span = [list(empty) for _ in spans]

    def count_span(number: int) -> Iterator[None]:
        span, own = rows.between(*spans[number]), by_span[number]
        if number > 0:
            own[:] = [blank_like(counts, rows.n_classes) for counts in empty]
        for start, stop in plan.steps(span.data.n_rows, data.row_cells, converted):
            step = span.between(start, stop)
            for place, counts in enumerate(own):
                own[place] = _count_step(counts, step, owner, threads_each, is_empty=start == 0)
                yield

    run([count_span(number) for number in range(len(spans))], n_threads)
    all_classes = [np.arange(rows.n_classes)] * len(spans)
    filled = [
        pieces[0] if len(pieces) == 1 else merge_counts(pieces, all_classes, rows.n_classes)
        for pieces in zip(*by_span, strict=True)
    ]
    for counts in filled:
        counts.trim()
    return filled


def blank_like(counts: Counts, n_classes: int) -> Counts:
    """Empty counts that may grow while others do."""
    return counts.blank(counts.encoder.for_span(), n_classes, [counts])


def _cell_work(all_counts: Sequence[Counts], sparse: bool) -> float:
    if sparse:
        return plan.SPARSE_CELL_WORK
    return max((counts.cell_work for counts in all_counts), default=1)


def _count_step(
    counts: Counts, rows: Rows, owner: str, n_threads: int, *, is_empty: bool
) -> Counts:
    """Returns the same counts, or a larger copy if the encoder had to add slots."""
    with counts.encoder.refusing(rows.data, owner):
        n_done = counts.add_leading(rows) if n_threads == 1 else 0
    if n_done == rows.data.n_rows:
        return counts
    rest = rows.between(n_done, rows.data.n_rows)
    with counts.encoder.refusing(rest.data, owner):
        return _grow_and_count(counts, rest, n_threads, is_empty=is_empty and n_done == 0)


def _grow_and_count(counts: Counts, rows: Rows, n_threads: int, *, is_empty: bool) -> Counts:
    encoder, reader = counts.encoder.extended(rows.data, rows.weights, n_threads)
    if encoder is not counts.encoder and is_empty:
        counts = counts.blank(encoder, counts.n_classes, [counts])
    elif encoder is not counts.encoder:
        counts = counts.moved_to(encoder)
    counts.make_ready(reader, rows.weights)
    counter = counts.counter()
    if n_threads == 1:
        counter.add(reader, rows.codes, rows.weights)
        return counts
    work = rows.data.n_rows * rows.data.row_cells * _cell_work([counts], reader.sparse)
    tiles = plan.counting_tiles(
        work,
        reader.n_columns,
        counts.n_classes,
        n_threads,
        sparse=reader.sparse,
        by_class=counts.splits_by_class,
    )
    parallel_map(
        lambda tile: counter.add(reader, rows.codes, rows.weights, *tile), tiles, n_threads
    )
    return counts
