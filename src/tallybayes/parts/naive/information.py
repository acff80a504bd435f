"""Mutual information from counts, and the selection of columns by it."""

import functools
from collections.abc import Iterable

import numpy as np

from ...arrays import Mask, Reals
from ...counts.base import Counts
from ...families import Family
from ...kernels.likelihoods.entropy import fill_information
from ...threads.plan import map_ranges


def information(
    families: Iterable[tuple[Family, Counts]],
    n_columns: int,
    class_shares: Reals | None,
    n_threads: int | None,
) -> Reals:
    """Each column's mutual information with the class, in nats. With `class_shares`, it is that of
    the smoothed likelihoods, and not of the counts."""
    result = np.zeros(n_columns)
    for family, counts in families:
        levels, offsets = family.joint_table(counts, class_shares)
        own = np.empty(len(offsets) - 1)
        fill = functools.partial(fill_information, levels, offsets, own)
        map_ranges(fill, len(own), levels.size / len(own), n_threads)
        result[counts.encoder.columns] = own
    return result


def highest(scores: Reals, n: int) -> Mask:
    """Equal scores may differ in their last bits, and a tie belongs to the earlier column."""
    order = np.argsort(-scores, kind="stable")
    is_lower = -np.diff(scores[order]) > 1e-12 * scores[order][1:] + 1e-15
    ranks = np.append(0, is_lower.cumsum())
    chosen = np.zeros(len(scores), dtype=bool)
    chosen[order[np.lexsort((order, ranks))][:n]] = True
    return chosen
