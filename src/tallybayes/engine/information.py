"""Mutual information from a tally, and the selection of columns by it."""

from typing import Any

import numpy as np

from ..arrays import Mask, Reals
from ..kernels.information import fill_information
from ..threads import map_ranges
from .tally import Tally


def information(tally: Tally, n_threads: int | None, *, smoothed: bool = False) -> Reals:
    """Each column's mutual information with the class, in nats."""
    result = np.zeros(tally.n_columns)
    for family in tally.families.values():
        result[family.columns] = _information_in(family, tally, n_threads, smoothed)
    return result


def _information_in(family: Any, tally: Tally, n_threads: int | None, smoothed: bool) -> Reals:
    counts, offsets = family.level_counts()
    if smoothed:
        tally.check_scorable()
        counts = np.exp(family.level_log_probs(tally.settings)) * tally.prior()[:, None]
    result = np.empty(len(family.columns))
    map_ranges(
        lambda start, stop: fill_information(counts, offsets, result, start, stop),
        len(result),
        counts.size // len(result),
        n_threads,
    )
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
