"""Tell copies of a row, as oversampling makes them, from rows that are equal by chance."""

import numpy as np

from ..arrays import Reals
from ..families import Family
from ..kernels.encoding import number_values
from ..kernels.repeats import N_BUCKETS, add_log_odds_to_zeros, count_values, hash_rows
from ..threads import parallel_map, ranges
from .counting import Rows
from .tally import Tally

# Equal rows are copies if there are this many times more of them than chance would give.
SURPRISE = 20


def split_weights(tally: Tally, rows: Rows, n_threads: int | None) -> tuple[Reals, Reals]:
    """Each row's weight once copies are joined into the first of them, and the part that leaves.

    A row of weight w is w rows. Copies leave together, and of any others one row leaves.
    """
    data, codes, given = rows
    weights = np.ones(data.n_rows) if given is None else given
    families, hashes = list(tally.families.values()), np.zeros(data.n_rows, dtype=np.uint64)

    def hash_span(span: tuple[int, int]) -> None:
        for family in families:
            hash_rows(family.read(data.rows(*span)), hashes[slice(*span)])

    counted = np.flatnonzero(weights)
    parallel_map(hash_span, ranges(0, data.n_rows, data.converted_rows), n_threads)
    patterns = number_values(hashes[counted])[0]
    groups, firsts = number_values(patterns.astype(np.int64) << 32 | codes[counted])
    n_rows = np.maximum(weights, weights > 0)
    sizes, class_sizes = np.bincount(groups, n_rows[counted]), np.bincount(codes, n_rows)
    # Copying gives a row no second label, and a class that is mostly one row needs that row.
    has_one_label = np.bincount(patterns[firsts])[patterns[firsts]] == 1
    firsts = counted[firsts]
    are_copies = (sizes > 1) & has_one_label & (2 * sizes <= class_sizes[codes[firsts]])
    if are_copies.any():
        suspects = rows.take(firsts[are_copies])
        chances = sum(_log_chances(f, rows._replace(weights=n_rows), suspects) for f in families)
        expected = class_sizes[suspects.codes] * np.exp(chances)
        are_copies[are_copies] = SURPRISE * expected < sizes[are_copies] - 1
    joined, leaving = weights.copy(), np.minimum(weights, 1)
    for array in (joined, leaving):
        array[counted[are_copies[groups]]] = 0
        array[firsts[are_copies]] = np.bincount(groups, weights[counted])[are_copies]
    return joined, leaving


def _log_chances(family: Family, rows: Rows, suspects: Rows) -> Reals:
    """The log probability of each suspect in its class, if columns drew their values apart."""
    buckets, nonzero = np.zeros(N_BUCKETS), np.zeros((family.n_classes, len(family.columns)))
    totals = np.bincount(rows.codes, rows.weights, family.n_classes)
    for span in ranges(0, rows.data.n_rows, rows.data.converted_rows):
        data, codes, weights = rows.part(*span)
        assert weights is not None
        count_values(family.read(data), codes, weights, buckets, nonzero)
    classes, columns = np.nonzero((nonzero > 0) & (totals[:, None] - nonzero > 0.5))
    of_zeros = np.log1p(-nonzero[classes, columns] / totals[classes])
    chances = np.bincount(classes, of_zeros, len(totals)).astype(float)[suspects.codes]
    for span in ranges(0, len(chances), suspects.data.converted_rows):
        data, codes, _ = suspects.part(*span)
        add_log_odds_to_zeros(
            family.read(data), codes, buckets, nonzero, totals, chances[slice(*span)]
        )
    return chances
