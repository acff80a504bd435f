"""Mutual information from a tally, and the selection of columns by it."""

import functools

import numpy as np

from ..arrays import Mask, Reals
from ..kernels.likelihoods.entropy import fill_information
from ..threads.plan import map_ranges
from .tally import Tally


def information(tally: Tally, n_threads: int | None, *, smoothed: bool = False) -> Reals:
    """Each column's mutual information with the class, in nats."""
    result = np.zeros(tally.n_columns)
    if smoothed:
        tally.check_scorable()
    for family, counts in tally.families():
        levels, offsets = family.joint_table(counts, tally.prior() if smoothed else None)
        own = np.empty(len(offsets) - 1)
        fill = functools.partial(fill_information, levels, offsets, own)
        map_ranges(fill, len(own), levels.size / len(own), n_threads)
        result[counts.encoder.columns] = own
    return result


def support(tally: Tally, n_threads: int | None) -> Mask:
    """Which columns are scored."""
    wanted = tally.settings.max_features
    chosen = np.full(tally.n_columns, wanted is None)
    if wanted is not None:
        # Equal scores may differ in their last bits, and a tie belongs to the earlier column.
        scores = information(tally, n_threads)
        order = np.argsort(-scores, kind="stable")
        is_lower = -np.diff(scores[order]) > 1e-12 * scores[order][1:] + 1e-15
        ranks = np.append(0, is_lower.cumsum())
        chosen[order[np.lexsort((order, ranks))][:wanted]] = True
    return chosen
