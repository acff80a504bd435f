"""How far new rows lie from those that were counted, level by level."""

from typing import NamedTuple

import numpy as np

from ...arrays import Positions, Reals
from ...encoders.base import Encoder
from ...encoders.levels import Levels
from ...encoders.values import ByValue
from ...inputs import Input
from ...inputs.cells import sort_key
from ...kernels.likelihoods.binning import EDGES_ROOM, group_bins
from ...kernels.network.level_columns import write_levels
from ...parts.network.columns import new_level_columns

N_BINS = 10
# A bin that is empty on one side counts as this share of a new row there, or the index is infinite.
EMPTY_ROWS = 0.5


class Drift(NamedTuple):
    psi: float
    missing_before: float
    missing_now: float
    unseen_now: float


class CountedLevels(NamedTuple):
    """An encoder of levels or bits. By column: the weight of each level, and of missing cells."""

    encoder: Encoder
    levels: list[Reals]
    missing: Reals

    def counts_in(self, data: Input, owner: str) -> Positions:
        """For one column after another: the missing cells, each level's, and the unseen ones."""
        encoder, reader = self.encoder, self.encoder.read(data)
        with encoder.refusing(data, owner):
            if isinstance(encoder, Levels):
                found = new_level_columns(reader.n_columns, data.n_rows, np.uint32)
                write_levels(encoder.decoder, reader, found)
            else:
                found = np.nan_to_num(encoder.decoder.to_array(reader).T + 1).astype(np.uint32)
        sizes = [len(levels) + 2 for levels in self.levels]
        pairs = zip(found, sizes, strict=True)
        return np.concatenate(
            [np.bincount(np.minimum(own, n - 1), minlength=n) for own, n in pairs]
        )

    def drifts(self, counts: Positions) -> dict[int, Drift]:
        """By column of X, from the sum of what `counts_in` gave."""
        ends = np.cumsum([len(levels) + 2 for levels in self.levels])
        found = {}
        for place, now in enumerate(np.split(counts, ends[:-1])):
            column, levels = int(self.encoder.columns[place]), self.levels[place]
            order = self._order(column, levels)
            bins = _about_ten_bins(levels[order])
            before = np.concatenate([[self.missing[place]], np.bincount(bins, levels[order]), [0]])
            after = np.concatenate([now[:1], np.bincount(bins, now[1:-1][order]), now[-1:]])
            before, after = before / (before.sum() or 1), after / now.sum()
            psi = _stability_index(before, after, EMPTY_ROWS / now.sum())
            found[column] = Drift(psi, before[0], after[0], after[-1])
        return found

    def _order(self, column: int, levels: Reals) -> Positions:
        """Numbers have their own. Categories go from the commonest down, to join rare ones."""
        if not isinstance(self.encoder, ByValue):
            return np.arange(len(levels))
        codes = self.encoder.seen[column].codes
        by_value = np.array([codes[value] for value in sorted(codes, key=sort_key)], np.intp)
        return by_value[np.argsort(-levels[by_value], kind="stable")]


def _about_ten_bins(weights: Reals) -> Positions:
    """Each level's bin. Neighbours are joined to about equal weights."""
    if len(weights) <= N_BINS or not weights.any():
        return np.arange(len(weights))
    # The kernel takes no more levels than a histogram has, so the others are joined first.
    stretches = np.arange(len(weights))
    if len(weights) > EDGES_ROOM:
        ranks = (weights.cumsum() - weights / 2) / weights.sum()
        stretches = np.unique_inverse(np.floor(ranks * (EDGES_ROOM - 1))).inverse_indices
    pooled = np.append(np.bincount(stretches, weights), 0)
    n, bins = len(pooled) - 1, np.zeros(len(pooled), np.intp)
    group_bins(pooled, np.array([0, n + 1]), np.array([n]), N_BINS, 0, bins)
    return bins[stretches]


def _stability_index(before: Reals, after: Reals, least: float) -> float:
    is_used = (before > 0) | (after > 0)
    before, after = before[is_used], after[is_used]
    floors = np.minimum(least, before + after)
    before, after = np.where(before > 0, before, floors), np.where(after > 0, after, floors)
    return float(((after - before) * np.log(after / before)).sum())
