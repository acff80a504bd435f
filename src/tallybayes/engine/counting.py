"""Count rows into a new tally, on several threads."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Codes, Positions, Reals
from ..families import FAMILIES, ByValue, Family, Gaussian
from ..families.base import Survey
from ..families.settings import Settings
from ..inputs import Input
from ..inputs.labels import Labels
from ..kernels.faults import BadCell, Outgrown
from ..kernels.grouping import add_class_weights
from ..threads import MIN_SHARED_CELLS, even_ranges, parallel_map, ranges, run, thread_count
from .kinds import assign_kinds
from .tally import Tally

# One kernel call reads at most this much, so that Ctrl-C is noticed in time.
STEP_CELLS = 2**24
# All spans' tallies together. A tally too large to copy is shared out by columns or classes.
SCRATCH_CELLS = 2**19
MAX_SPANS = 64
SHARED_COLUMNS = 64


class Rows(NamedTuple):
    data: Input
    codes: Codes
    weights: Reals | None

    def part(self, start: int, stop: int) -> "Rows":
        weights = None if self.weights is None else self.weights[start:stop]
        return Rows(self.data.rows(start, stop), self.codes[start:stop], weights)

    def take(self, chosen: Positions) -> "Rows":
        weights = None if self.weights is None else self.weights[chosen]
        return Rows(self.data.take(chosen), self.codes[chosen], weights)


class _NoRoom(Exception):
    def __init__(self, kind: str) -> None:
        self.kind = kind


def count(
    settings: Settings,
    data: Input,
    labels: Labels,
    weights: Reals | None,
    n_threads: int | None,
    *,
    is_all_data: bool,
    earlier: Tally | None = None,
) -> Tally:
    """The tally of these rows alone. An earlier tally only lends its kinds and value range."""
    rows, n_classes = Rows(data, labels.codes, weights), len(labels.classes)
    known = earlier.families if earlier else {}
    survey = survey_of(data, weights, n_threads, is_all_data=is_all_data)
    assigned, inferred = assign_kinds(settings, data, weights, known)
    families = {
        kind: FAMILIES[kind].start(columns, n_classes, settings, survey, known.get(kind))
        for kind, columns in assigned.items()
    }
    counted = count_families(list(families.values()), rows, settings, n_threads)
    families = {}
    for family in counted:
        family = family.settled(settings)
        is_inferred = inferred[family.columns]
        if isinstance(family, ByValue):
            family.note_origins(is_inferred, data, weights)
        # A dtype says nothing about a column that has no values.
        keep = ~is_inferred | family.observed() if is_inferred.any() else ~is_inferred
        if keep.any():
            families[family.kind] = family if keep.all() else family.select(keep)
    class_count = np.zeros(n_classes)
    add_class_weights(labels.codes, weights, class_count)
    return Tally(settings, labels.classes, class_count, families, data.n_columns, data.names)


def survey_of(
    data: Input, weights: Reals | None, n_threads: int | None, *, is_all_data: bool
) -> Survey:
    def extent(columns: Positions, n_rows: int) -> tuple[Reals, Reals]:
        n_rows = min(n_rows, data.n_rows)
        rows = Rows(data, np.zeros(n_rows, dtype=np.int32), weights).part(0, n_rows)
        (family,) = count_families([Gaussian.empty(columns, 1)], rows, Settings("", {}), n_threads)
        return family.extent()

    return Survey(data, extent, is_all_data)


def count_families(
    families: list[Any], rows: Rows, settings: Settings, n_threads: int | None
) -> list[Any]:
    """Count into empty families. If one turns out too small, start again with a larger one."""
    try:
        return _count_in_spans(families, rows, settings, n_threads)
    except _NoRoom as full:
        kind, survey = full.kind, survey_of(rows.data, rows.weights, n_threads, is_all_data=False)
    larger = [
        f.widened(settings, survey) if f.kind == kind else f.blank(f.n_classes) for f in families
    ]
    return count_families(larger, rows, settings, n_threads)


def _count_in_spans(
    families: list[Any], rows: Rows, settings: Settings, n_threads: int | None
) -> list[Any]:
    """Each span of rows gets a tally of its own, and those are merged in order."""
    data = rows.data
    cells, size = data.n_rows * data.row_cells, sum(family.n_cells for family in families) + 1
    n_spans = min(math.isqrt(4 * cells // MIN_SHARED_CELLS), SCRATCH_CELLS // size, MAX_SPANS)
    if not data.in_place:
        n_spans = min(n_spans, 2 * data.n_rows // data.converted_rows)
    n_spans = 2 ** (max(n_spans, 1).bit_length() - 1)
    if n_spans == 1:
        run([_count_span(families, rows, settings, n_threads)], n_threads)
        return families
    spans = even_ranges(data.n_rows, n_spans)
    copies = [families] + [[f.blank(f.n_classes) for f in families] for _ in spans[1:]]
    run(
        [
            _count_span(own, rows.part(*span), settings, 1)
            for own, span in zip(copies, spans, strict=True)
        ],
        n_threads,
    )
    return [
        functools.reduce(lambda total, part: total.absorb(part, np.arange(part.n_classes)), parts)
        for parts in zip(*copies, strict=True)
    ]


def _count_span(
    families: list[Family], rows: Rows, settings: Settings, n_threads: int | None
) -> Iterator[None]:
    data = rows.data
    in_place = data.in_place and not any(isinstance(family, ByValue) for family in families)
    step = max(STEP_CELLS // max(data.row_cells, 8), 1) if in_place else data.converted_rows
    for start, stop in ranges(0, data.n_rows, step):
        part = rows.part(start, stop)
        for family in families:
            try:
                _count_step(family, part, settings, n_threads)
            except BadCell as cell:
                raise family.refusal(cell, part.data, settings) from None
            except Outgrown:
                raise _NoRoom(family.kind) from None
            yield


def _count_step(family: Family, rows: Rows, settings: Settings, n_threads: int | None) -> None:
    data, codes, weights = rows
    reader = family.read_to_count(data, weights, may_grow=True)
    counter = family.counter(settings)
    shares: list[dict[str, tuple[int, int]]] = [{}]
    is_large = data.n_rows * data.row_cells >= MIN_SHARED_CELLS
    # Each cell has one owner who adds its rows in order, so any split gives one result.
    if is_large and (n_shares := thread_count(n_threads)) > 1:
        if not reader.sparse and reader.n_columns >= 2 * SHARED_COLUMNS:
            width = -(-reader.n_columns // (n_shares * SHARED_COLUMNS)) * SHARED_COLUMNS
            shares = [{"columns": part} for part in ranges(0, reader.n_columns, width)]
        else:
            shares = [{"classes": part} for part in even_ranges(family.n_classes, n_shares)]
    parallel_map(lambda share: counter.add(reader, codes, weights, **share), shares, n_threads)
