"""Deal a plain classifier's rows out to folds, each row with its companions."""

from typing import NamedTuple, Self

import numpy as np

from ...arrays import Codes, Mask
from ...parts.naive.likeness import NaiveLikeness
from ...parts.naive.part import NaivePart
from ...parts.patterns import Patterns
from ..clusters import COPIED_SHARE, clusters_of
from ..companions import EQUALS_SHARE
from ..pool import Pool

# Each fold costs a model for each alpha, so clusters make fewer than the user's groups do.
N_FOLDS = 7
# In place of a fold, for rows that only ever leave alone.
STAYS = -1


class Folds(NamedTuple):
    # By row of the pool: its fold or `STAYS`, and its cluster.
    of_rows: Codes
    clusters: Codes
    # Whether so much weight has its cells that it must be a line in a table of frequencies.
    is_frequent: Mask
    # How many rows there are: in all, if equal companions count as one, and if near copies do too.
    n_rows: float
    n_unequal: float
    n_distinct: float

    @classmethod
    def of(cls, pool: Pool, part: NaivePart) -> Self:
        likeness = NaiveLikeness(part, pool.rows.data)
        patterns = Patterns([likeness], pool.weights, pool.total_weight)
        clusters, near_copies = clusters_of(pool, likeness, patterns)
        sizes = pool.sizes
        is_frequent = patterns.weights > max(EQUALS_SHARE * pool.total_weight, 1)
        is_natural = is_frequent | _repeat_by_nature(pool, part, patterns, np.rint(sizes))
        are_strangers = is_natural.take(patterns.of_rows)
        # A row that has no companions is scored alone, which is exact.
        stays = are_strangers | (np.bincount(clusters, sizes).take(clusters) <= 1)
        n_strangers = sizes[are_strangers].sum()
        return cls(
            np.where(stays, STAYS, clusters % N_FOLDS),
            clusters,
            is_frequent.take(patterns.of_rows),
            sizes.sum(),
            n_strangers + np.count_nonzero(~is_natural),
            n_strangers + np.count_nonzero(np.bincount(near_copies[~is_natural])),
        )


def _repeat_by_nature(pool: Pool, part: NaivePart, patterns: Patterns, sizes: np.ndarray) -> Mask:
    """By pattern. Most do in a few columns of a few levels, and new rows will have those too."""
    if (np.bincount(patterns.of_rows, sizes) <= 1).all():
        return np.zeros(len(patterns.firsts), bool)
    # With heavy rows written out, and numbers that are only equal if they are the same.
    rows = np.arange(len(sizes)).repeat(sizes.astype(np.intp))
    exact = NaiveLikeness(part, pool.rows.data.take(rows), exactly=True)
    weights = (pool.weights / sizes).take(rows)
    return Patterns([exact], weights, pool.total_weight).copied_shares < COPIED_SHARE
