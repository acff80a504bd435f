"""Each class's distribution in the columns that a network reads, whatever their parents are."""

import numpy as np

from ...arrays import Positions, Reals, ranges_of
from ...encoders.bins import Bins
from ...families.likelihoods import Lookup, table_from
from ...families.profiles import Bars, Profile, Ranks
from ...parts.network.part import NetworkPart
from ...parts.network.table_counts import FIRST_LEVEL_CELL, UNKNOWN_CELL
from ..common.chance import ratio
from .levels import LevelNames


def network_profiles(part: NetworkPart, levels: LevelNames) -> list[tuple[Positions, Profile]]:
    network, counts = part.network, part.counts.cells
    logs = _log_probabilities(part)
    by_kind, first = [], 0
    for encoder in network.columns.encoders:
        starts = network.starts[first : first + len(encoder.columns)]
        cells = ranges_of(starts + FIRST_LEVEL_CELL, encoder.widths)
        table, pooled = np.zeros((encoder.n_slots, counts.shape[1])), np.zeros(encoder.n_slots)
        pooled[encoder.live_slots()] = counts[cells].sum(axis=1)
        table[encoder.live_slots()] = logs[cells]
        lookup = Lookup(encoder, counts.shape[1], table_from(table), None)
        by_kind.append((encoder.columns, _profile(lookup, pooled, levels, first)))
        first += len(encoder.columns)
    return by_kind


def _log_probabilities(part: NetworkPart) -> Reals:
    """For the cells of the columns' own tables: the level's share, lifted for each class."""
    network, counts = part.network, part.counts.cells
    starts, log_lifts = network.starts[: network.n_fine + 1], np.zeros(counts.size, np.float32)
    part.table_scores().fill(np.ones(len(network.axes)), log_lifts, 0, network.n_fine)
    lifts = np.exp(log_lifts.reshape(counts.shape)[: starts[-1]], dtype=float)
    lifted = lifts * counts[: starts[-1]].sum(axis=1, keepdims=True)
    lifted[starts[:-1] + UNKNOWN_CELL] = 0
    totals = np.add.reduceat(lifted, starts[:-1]).repeat(np.diff(starts), axis=0)
    with np.errstate(divide="ignore"):
        return np.log(ratio(lifted, totals))


def _profile(lookup: Lookup, pooled: np.ndarray, levels: LevelNames, first: int) -> Profile:
    profile, totals = lookup.profile(), lookup.encoder.by_column(pooled[None])

    def distribution(place: int) -> Bars | Ranks:
        axis, bars = first + place, profile.distribution(place)
        if axis >= levels.network.columns.n_numbers:
            return bars
        cells, shares = levels.cells(axis), ratio(totals[place][0], totals[place].sum())
        if not levels.is_binned(axis):
            return bars._replace(levels=cells["level"][1:].tolist())
        bins = lookup.encoder
        assert isinstance(bins, Bins)
        naming = bins.inner_edges(place), bins.unit(place), bins.whole_below[place]
        return Ranks(shares, ratio(bars.heights, shares), *naming)

    return profile._replace(distribution=distribution)
