"""Count rows into a new tally: encoders learn, and counts take what they read."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..arrays import Reals
from ..counts.base import Counts, merge_counts
from ..inputs.records import RecordsInput
from ..inputs.rows import Rows
from ..kernels.counting.grouping import class_weights
from ..threads import parallel_map, plan, run, thread_count
from .kinds import assign_kinds
from .settings import Settings
from .tally import Tally


def count(
    settings: Settings,
    rows: Rows,
    n_threads: int | None,
    *,
    is_all_data: bool,
    earlier: Tally | None = None,
    for_left_out: bool = False,
    text_types: Mapping[int, str] | None = None,
) -> Tally:
    """The tally of these rows alone. An earlier one only lends its names, kinds and ranges.

    `text_types` has the columns of text that are no categories, if other rows have shown that.
    """
    known = {kind: counts.encoder for kind, counts in earlier.counts.items()} if earlier else {}
    if isinstance(rows.data, RecordsInput) and not settings.by_name:
        raise TypeError(
            f"{settings.owner} takes records only once it has been fitted on a table. Make one "
            "with pandas.DataFrame(X), or use MixedNB."
        )
    names = earlier.names if earlier else rows.data.names
    settings = settings.with_columns(earlier.settings.label_column if earlier else None)
    settings = settings.with_columns(rows.data.label_column)
    assigned, is_inferred = assign_kinds(settings, rows, names, known, is_all_data, text_types)
    empty = []
    for kind, columns in assigned.items():
        family = settings.families[kind]
        encoder = family.encoder(columns)
        with encoder.refusing(rows.data, settings.owner):
            encoder = encoder.prepared(rows, known.get(kind), is_all_data, n_threads)
        empty.append(family.new_counts(encoder.for_span(), len(rows.classes), for_left_out))
    filled, class_count = count_rows(empty, rows, settings.owner, n_threads)
    kept = {}
    for kind, counts in zip(assigned, filled, strict=True):
        inferred = is_inferred[counts.encoder.columns]
        counts.encoder.check_batch(rows, inferred, counts.has_values)
        # A dtype says nothing about a column that has no values.
        keep = ~inferred | counts.has_values() if inferred.any() else ~inferred
        if keep.any():
            kept[kind] = counts.select(keep)
    return Tally(settings, rows.classes, class_count, kept, rows.data.n_columns, names)


def count_rows(
    empty: list[Counts], rows: Rows, owner: str, n_threads: int | None
) -> tuple[list[Counts], Reals]:
    """Each span of rows gets counts of its own, and those are merged in order."""
    data, n_classes = rows.data, len(rows.classes)
    converted = data.rows_to_convert(all(counts.encoder.reads_numbers for counts in empty))
    work = data.n_rows * data.row_cells * _cell_work(empty, data.sparse)
    spans = plan.counting_spans(data.n_rows, work, sum(c.n_cells for c in empty), converted)
    threads_each = (
        max(thread_count(n_threads) // len(spans), 1) if work >= plan.MIN_SHARED_WORK else 1
    )
    by_span, class_counts = [list(empty) for _ in spans], np.zeros((len(spans), n_classes))

    def count_span(number: int) -> Iterator[None]:
        span, own = rows.between(*spans[number]), by_span[number]
        if number:
            own[:] = [c.blank(c.encoder.for_span(), n_classes, [c]) for c in empty]
        for step in plan.steps(span.data.n_rows, data.row_cells, converted):
            part = span.between(*step)
            class_counts[number] += class_weights(part.codes, part.weights, n_classes)
            for place, counts in enumerate(own):
                with counts.encoder.refusing(part.data, owner):
                    done = counts.add_leading(part) if threads_each == 1 else 0
                if done < part.data.n_rows:
                    rest = part.between(done, part.data.n_rows)
                    with counts.encoder.refusing(rest.data, owner):
                        own[place] = _count_step(counts, rest, threads_each, not step[0] + done)
                yield

    run([count_span(number) for number in range(len(spans))], n_threads)
    all_classes = [np.arange(n_classes)] * len(spans)
    filled = [
        parts[0] if len(parts) == 1 else merge_counts(parts, all_classes, n_classes)
        for parts in zip(*by_span, strict=True)
    ]
    for counts in filled:
        counts.trim()
    return filled, class_counts.sum(axis=0)


def _cell_work(parts: Sequence[Counts], sparse: bool) -> float:
    return plan.SPARSE_CELL_WORK if sparse else max((c.cell_work for c in parts), default=1)


def _count_step(counts: Counts, rows: Rows, n_threads: int, is_empty: bool) -> Counts:
    """Returns the same counts, or a larger copy if the encoder had to add slots."""
    data, _, codes, weights = rows
    encoder, reader = counts.encoder.extended(data, weights, n_threads)
    if encoder is not counts.encoder:
        counts = (
            counts.blank(encoder, counts.n_classes, [counts])
            if is_empty
            else counts.moved_to(encoder)
        )
    counts.make_ready(reader, weights)
    counter = counts.counter()
    if n_threads == 1:
        counter.add(reader, codes, weights)
        return counts
    work = data.n_rows * data.row_cells * _cell_work([counts], reader.sparse)
    shares = plan.counting_tiles(
        work,
        reader.n_columns,
        counts.n_classes,
        n_threads,
        sparse=reader.sparse,
        by_class=counts.splits_by_class,
    )
    parallel_map(lambda tile: counter.add(reader, codes, weights, *tile), shares, n_threads)
    return counts
