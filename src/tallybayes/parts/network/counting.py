"""Count rows into a network's tables, and find the categories that it does not know yet."""

import functools
from typing import Any

from ...inputs import Input
from ...inputs.rows import Rows
from ...kernels.network.level_columns import UNKNOWN
from ...threads import parallel_map, plan
from .network import LevelColumns, Network
from .table_counts import TableCounts

# The level columns of a step have at most this many cells.
STEP_CELLS = 2**25

# By a column's place among the categories.
type NewValues = dict[int, list[Any]]


def count_tables(
    network: Network, rows: Rows, owner: str, n_threads: int | None, *, learns_levels: bool
) -> TableCounts:
    """The counts of these rows alone."""
    counts = TableCounts.empty(network, rows.n_classes)
    n_steps = -(-rows.data.n_rows * max(len(network.sizes), 1) // STEP_CELLS)
    steps = plan.even_ranges(rows.data.n_rows, n_steps)
    most_rows = max(stop - start for start, stop in steps)
    memory = network.room_for(most_rows)
    for start, stop in steps:
        step, levels = rows.between(start, stop), memory.rows(slice(stop - start))
        spans = _spans(network, step.data)
        read = functools.partial(_read_span, step, levels, owner)
        found = parallel_map(
            functools.partial(read, counts.network, learns_levels), spans, n_threads
        )
        if any(found):
            counts = counts.with_more_levels(_joined(found, counts.network), rows.n_classes)
            again = [span for span, new in zip(spans, found, strict=True) if new]
            parallel_map(functools.partial(read, counts.network, False), again, n_threads)
        counts.add(levels, step.codes, step.weights, n_threads)
    return counts


def read_levels(network: Network, data: Input, owner: str, n_threads: int | None) -> LevelColumns:
    levels = network.room_for(data.n_rows)

    def read(span: plan.Range) -> None:
        network.write(data.rows(*span), levels.rows(slice(*span)), owner)

    parallel_map(read, _spans(network, data), n_threads)
    return levels


def _spans(network: Network, data: Input) -> list[plan.Range]:
    row_cells = max(data.row_cells, len(network.sizes))
    return plan.reading_spans(data.n_rows, row_cells, network.columns.rows_to_convert(data))


def _read_span(
    rows: Rows,
    levels: LevelColumns,
    owner: str,
    network: Network,
    seeks_new_values: bool,
    span: plan.Range,
) -> NewValues:
    rows, levels, columns = rows.between(*span), levels.rows(slice(*span)), network.columns
    network.write(rows.data, levels, owner)
    new: NewValues = {}
    if not (seeks_new_values and columns.categories):
        return new
    for place, column in enumerate(columns.categories.columns.tolist()):
        own = levels.fine[columns.n_numbers + place]
        if own.max() == UNKNOWN:
            is_new = own == UNKNOWN
            if rows.weights is not None:
                is_new &= rows.weights > 0
            values = rows.data.distinct(column).occurring(is_new)
            new[place] = [value for value in values if value is not None]
    return new


def _joined(found: list[NewValues], network: Network) -> list[list[Any]]:
    joined: list[list[Any]] = [[] for _ in range(network.n_fine - network.columns.n_numbers)]
    for new in found:
        for place, values in new.items():
            joined[place] += values
    return joined
