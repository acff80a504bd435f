"""Gather companions into clusters, for counts that rows can only leave a whole fold at a time."""

import numpy as np

from ..arrays import Codes, Positions, Reals
from ..kernels.fitting.joining import join
from ..kernels.reading.distinct import number_values
from ..parts.order import BESIDE
from ..parts.patterns import Patterns
from ..parts.reading import Likeness
from .companions import EQUALS_SHARE, LOOK_ALIKES
from .pool import Pool

# Near copies share so much of their surprise, and join in clusters of up to so many distinct rows.
JOINING_SHARE, MOST_NEAR = 0.6, 4 * LOOK_ALIKES
# Most tables have rows that are a little alike. To hide more of those would be too harsh.
LOOSE_SHARE, MOST_ALIKE = 0.3, LOOK_ALIKES
# The same for rows side by side. Those at a cluster's end keep their companions on one side.
MOST_BESIDE = 16 * BESIDE
# Rows that are sorted by class lie side by side too, so no more of a class than this joins so.
BESIDE_CLASS_SHARE = 0.2
# With fewer rows, each cluster would be too much of what is known. Only equals are joined.
FEWEST_ROWS = 100
# Equal rows leave together if chance does not explain this share of them.
COPIED_SHARE = 0.95


def clusters_of(pool: Pool, likeness: Likeness, patterns: Patterns) -> tuple[Codes, Positions]:
    """Each row's cluster, from 0 on, and for each pattern the first of its near copies."""
    leaders = near_copies = np.arange(len(patterns.firsts))
    sizes = patterns.weights / (EQUALS_SHARE * pool.total_weight)
    if len(leaders) > 1 and pool.total_weight >= FEWEST_ROWS * pool.row_weight:
        first, second, shares = _look_alikes(likeness, patterns.firsts)
        nearest = np.flatnonzero(shares >= LOOSE_SHARE)
        nearest = nearest[np.argsort(-shares[nearest], kind="stable")]
        near, alike = np.split(nearest, [np.count_nonzero(shares >= JOINING_SHARE)])
        _join(leaders, np.maximum(sizes, 1 / MOST_NEAR), first[near], second[near])
        near_copies = leaders.copy()
        _join(leaders, np.maximum(sizes, 1 / MOST_ALIKE), first[alike], second[alike])
        _join_beside(leaders, pool, patterns, sizes)
    return _numbered(leaders, pool, patterns), near_copies


def _look_alikes(likeness: Likeness, rows: Positions) -> tuple[Positions, Positions, Reals]:
    """Pairs of places in `rows`, and the share of the first one's surprise that both have.

    All rows are asked about, which `Patterns.look_alikes` would make several times as slow. So a
    row is compared only with the first to have each of its keys, and reaches others through it.
    """
    by_band = map(number_values, likeness.keys(rows))
    hubs = np.column_stack([firsts[codes] for codes, firsts in by_band])
    first, bands = np.nonzero(hubs != np.arange(len(rows))[:, None])
    second = hubs[first, bands]
    whole = np.maximum(likeness.shared_surprise(rows, rows), np.finfo(float).tiny)
    return first, second, likeness.shared_surprise(rows[first], rows[second]) / whole[first]


def _join(leaders: Positions, sizes: Reals, first: Positions, second: Positions) -> None:
    join(leaders, np.bincount(leaders, sizes, len(leaders)).astype(float), first, second)


def _numbered(leaders: Positions, pool: Pool, patterns: Patterns) -> Codes:
    """By class and then by fingerprint: dealt out in turn, they give each fold its share of every
    class, in any order of the rows."""
    of_rows, last_classes = leaders[patterns.of_rows], np.zeros(len(leaders), np.int32)
    np.maximum.at(last_classes, of_rows, pool.rows.codes)
    own = np.flatnonzero(leaders == np.arange(len(leaders)))
    order = np.lexsort((patterns.fingerprints[patterns.firsts[own]], last_classes[own]))
    numbers = np.zeros(len(leaders), np.int32)
    numbers[own[order]] = np.arange(len(own))
    return numbers.take(of_rows)


def _join_beside(leaders: Positions, pool: Pool, patterns: Patterns, sizes: Reals) -> None:
    codes, of_rows = pool.rows.codes, patterns.of_rows.astype(np.intp)
    class_shares = pool.weights / np.bincount(codes, pool.weights * pool.stand_for)[codes]
    sizes = np.maximum(sizes, np.bincount(of_rows, class_shares) / BESIDE_CLASS_SHARE)
    _join(leaders, np.maximum(sizes, 1 / MOST_BESIDE), of_rows[:-1], of_rows[1:])
