"""Tell copies of a row, as oversampling makes them, from rows that are equal by chance."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..encoders.base import Encoder
from ..inputs import Input
from ..inputs.rows import Rows
from ..kernels.reading.blocks import Reader
from ..kernels.reading.distinct import number_values
from ..kernels.reading.equal_rows import N_BUCKETS, add_log_odds_to_zeros, count_values, hash_rows
from ..parts.naive.part import NaivePart
from ..threads import parallel_map, plan

# Equal rows are copies if there are this many times more of them than chance would give.
SURPRISE = 20
# How common values are is judged from the repeated rows, and about this many cells of the others.
SAMPLE_CELLS = 2**18


def split_weights(part: NaivePart, rows: Rows, n_threads: int | None) -> tuple[Reals, Reals]:
    """Each row's weight once copies are joined into the first of them, and the part that leaves.

    A row of weight w is w rows. Copies leave together, and of any others one row leaves.
    """
    data, _, codes, given = rows
    weights = np.ones(data.n_rows) if given is None else given
    encoders = [counts.encoder for counts in part.counts.values()]
    hashes = np.zeros(data.n_rows, dtype=np.uint64)

    def hash_span(span: tuple[int, int]) -> None:
        for encoder in encoders:
            hash_rows(encoder.read(data.rows(*span)), hashes[slice(*span)])

    counted = np.flatnonzero(weights)
    parallel_map(hash_span, _spans(data, encoders), n_threads)
    # Sorting is many times faster than numbering, and real values seldom repeat.
    if weights.max() <= 1 and np.diff(np.sort(hashes[counted])).all():
        return weights, weights
    patterns = number_values(hashes[counted])[0]
    groups, firsts = number_values(patterns.astype(np.int64) << 32 | codes[counted])
    n_rows = np.maximum(weights, weights > 0)
    sizes, class_sizes = np.bincount(groups, n_rows[counted]), np.bincount(codes, n_rows)
    has_one_label = np.bincount(patterns[firsts])[patterns[firsts]] == 1
    firsts = counted[firsts]

    def chances(shown: Reals, suspects: Mask) -> Any:
        sample = np.zeros(data.n_rows)
        sample[firsts] = shown * sizes
        shown_rows, wanted = rows._replace(weights=sample), firsts[suspects]
        return sum(log_chances(e.read, _spans(data, [e]), shown_rows, wanted) for e in encoders)

    of_class = class_sizes[codes[firsts]]
    copies = are_copies(sizes, of_class, has_one_label, hashes[firsts], data.row_cells, chances)
    joined, leaving = weights.copy(), np.minimum(weights, 1)
    for array in (joined, leaving):
        array[counted[copies[groups]]] = 0
        array[firsts[copies]] = np.bincount(groups, weights[counted])[copies]
    return joined, leaving


def are_copies(
    sizes: np.ndarray,
    class_sizes: np.ndarray,
    has_one_label: Mask,
    hashes: np.ndarray,
    row_cells: int,
    chances: Callable[[Reals, Mask], Reals],
) -> Mask:
    """For each group of equal rows in a class, whether they are copies.

    `chances` takes how many times to count each group, and gives the `log_chances` of the suspects.
    """
    # Copying gives a row no second label, and a class that is mostly one row needs that row.
    found = (sizes > 1) & has_one_label & (2 * sizes <= class_sizes)
    if found.any():
        # Picked by their hashes, so that the order of the rows does not matter.
        step = 1 << (len(sizes) * row_cells // SAMPLE_CELLS // 2).bit_length()
        shown = np.where(found, 1.0, step * (hashes % step == 0))
        expected = class_sizes[found] * np.exp(chances(shown, found))
        found[found] = SURPRISE * expected < sizes[found] - 1
    return found


def _spans(data: Input, encoders: list[Encoder]) -> list[plan.Range]:
    converted = data.rows_to_convert(all(encoder.reads_numbers for encoder in encoders))
    return plan.reading_spans(data.n_rows, data.row_cells, converted)


def log_chances(
    read: Callable[[Input], Reader], spans: list[plan.Range], rows: Rows, suspects: Positions
) -> Reals:
    """The log probability of each suspect in its class, if columns drew their values apart."""
    n_columns = read(rows.data.rows(0, 1)).n_columns
    buckets, nonzero = np.zeros(N_BUCKETS), np.zeros((len(rows.classes), n_columns))
    totals = np.bincount(rows.codes, rows.weights, len(rows.classes)).astype(float)
    for span in spans:
        data, _, codes, weights = rows.between(*span)
        assert weights is not None
        count_values(read(data), codes, weights, buckets, nonzero)
    classes, columns = np.divmod(np.flatnonzero(nonzero > 0), nonzero.shape[1])
    zeros = totals[classes] - nonzero[classes, columns]
    of_zeros = np.log(np.where(zeros > 0.5, zeros / totals[classes], 1))
    chances, is_suspect = np.zeros((2, len(rows.codes)))
    is_suspect[suspects] = 1
    for span in spans:
        if (wanted := is_suspect[slice(*span)]).any():
            data, _, codes, _ = rows.between(*span)
            add_log_odds_to_zeros(
                read(data), codes, wanted, buckets, nonzero, totals, chances[slice(*span)]
            )
    return chances[suspects] + np.bincount(classes, of_zeros, len(totals))[rows.codes[suspects]]
