"""Gather companions into clusters, for counts that rows can only leave a whole fold at a time."""

import numpy as np

from ..arrays import Codes, Positions
from ..kernels.fitting.joining import join
from ..parts.patterns import Patterns
from ..parts.reading import Likeness
from .companions import ALIKE_SHARE, BESIDE, EQUALS_SHARE, LOOK_ALIKES
from .pool import Pool

# A row joins only its nearest few, and reaches the others through them.
CANDIDATES = 4
# The most distinct rows in a cluster of look-alikes, and once the rows beside them have joined.
# Rows at a cluster's end lose their companions on one side, so it is several times their number.
MOST_ALIKE, MOST_BESIDE = 2 * LOOK_ALIKES, 16 * BESIDE
# Rows that are sorted by class lie side by side too, so no more of a class than this joins so.
MOST_OF_A_CLASS = 0.2
# With fewer rows, each cluster would be too much of what is known. Only equals are joined.
FEWEST_ROWS = 100


def clusters_of(pool: Pool, likeness: Likeness, patterns: Patterns) -> Codes:
    """Each row's cluster, from 0 on. Equal rows have the same."""
    everyone = np.arange(len(patterns.firsts))
    leaders = everyone.copy()
    sizes = patterns.weights / (EQUALS_SHARE * pool.total_weight)
    if pool.total_weight >= FEWEST_ROWS * pool.row_weight:
        first, second, _, closeness = patterns.look_alikes(everyone, CANDIDATES)
        alike = np.flatnonzero(closeness >= ALIKE_SHARE)
        order = alike[np.argsort(-closeness[alike], kind="stable")]
        join(leaders, np.maximum(sizes, 1 / MOST_ALIKE), first[order], second[order])
        _join_beside(leaders, pool, patterns, sizes)
    # In the order of their fingerprints, which does not change with that of the rows.
    numbers = np.unique(likeness.fingerprints()[patterns.firsts[leaders]], return_inverse=True)[1]
    return numbers.astype(np.int32).take(patterns.of_rows)


def _join_beside(leaders: Positions, pool: Pool, patterns: Patterns, sizes: np.ndarray) -> None:
    codes, of_rows = pool.rows.codes, patterns.of_rows.astype(np.intp)
    class_shares = pool.weights / np.bincount(codes, pool.weights * pool.stand_for)[codes]
    sizes = np.maximum(sizes, np.bincount(of_rows, class_shares) / MOST_OF_A_CLASS)
    sizes = np.bincount(leaders, np.maximum(sizes, 1 / MOST_BESIDE), len(leaders))
    join(leaders, sizes, of_rows[:-1], of_rows[1:])
