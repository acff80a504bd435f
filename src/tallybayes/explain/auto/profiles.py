"""Each class's distribution in the columns that a model reads, whatever their parents are."""

import numpy as np

from ...auto.state import AutoModel
from ...encoders.bins import Bins
from ...encoders.levels import runs
from ...families.likelihoods import Lookup, table_from
from ...families.profiles import Bars, Profile, Ranks
from ..chance import ratio
from ..profiles import Profiles
from .levels import PlaneLevels


def link_profiles(model: AutoModel) -> Profiles:
    network, counts, levels = model.network, model.counts.cells, PlaneLevels(model)
    logs = np.zeros(counts.size, np.float32)
    unweighted = np.ones(model.weights.shape)
    model.counts.terms(model.unit, 1).fill_table(unweighted, logs, 0, network.n_own)
    by_kind, first = [], 0
    for encoder in network.columns.encoders:
        # A link starts with the cells of unknown levels and of missing cells.
        cells = runs(network.starts[first:][: len(encoder.columns)] + 2, encoder.widths)
        table, pooled = np.zeros((encoder.n_slots, counts.shape[1])), np.zeros(encoder.n_slots)
        pooled[encoder.live_slots()] = counts[cells].sum(axis=1)
        table[encoder.live_slots()] = logs.reshape(counts.shape)[cells]
        # A level that no row has any more is skipped in scores, and here has no probability.
        table[pooled == 0] = -np.inf
        lookup = Lookup(encoder, counts.shape[1], table_from(table), None)
        by_kind.append((encoder.columns, _profile(lookup, pooled, levels, first)))
        first += len(encoder.columns)
    return Profiles(len(model.classes), model.n_columns, by_kind)


def _profile(lookup: Lookup, pooled: np.ndarray, levels: PlaneLevels, first: int) -> Profile:
    profile, totals = lookup.profile(), lookup.encoder.by_column(pooled[None])

    def distribution(place: int) -> Bars | Ranks:
        plane, bars = first + place, profile.distribution(place)
        if plane >= levels.network.columns.n_numbers:
            return bars
        cells, shares = levels.cells(plane), ratio(totals[place][0], totals[place].sum())
        if not levels.is_binned(plane):
            return bars._replace(levels=cells["level"][1:].tolist())
        bins = lookup.encoder
        assert isinstance(bins, Bins)
        naming = bins.inner_edges(place), bins.unit(place), bins.whole_below[place]
        return Ranks(shares, ratio(bars.heights, shares), *naming)

    return profile._replace(distribution=distribution)
