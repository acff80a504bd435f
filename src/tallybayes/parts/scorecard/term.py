"""A row adds the log odds of its bin in each feature."""

import copy
from typing import Any

import numpy as np

from ...arrays import Mask, Positions, Reals
from ...encoders.bins import Bins
from ...encoders.levels import Levels
from ...encoders.values import ByValue
from ...families.likelihoods import Lookup, table_from
from ...inputs.schema import Schema
from ..naive.term import NaiveTerm
from ..network.columns import Columns
from .features import MISSING_BIN, Feature


class Groups(ByValue):
    """A category's level is its bin. Unseen ones have the last level, apart from missing cells."""

    def __init__(self, categories: ByValue, features: list[Feature]) -> None:
        columns = np.array([feature.column for feature in features], np.intp)
        super().__init__(columns, categories.refuses_numbers_as_text)
        n_levels = max(len(feature.evidence) for feature in features)
        Levels.__init__(self, columns, np.full(len(columns), n_levels))
        for feature in features:
            self.seen[feature.column] = seen = copy.copy(categories.seen[feature.column])
            seen.codes = feature.bins_by_value()

    def _rule(self) -> dict[str, Any]:
        """Levels of width 1, which take the large code of an unseen value for the last one."""
        high = self.widths.astype(float)
        return {"n_levels": int(self.widths[0]), "low": np.zeros(len(high)), "high": high}


class ScorecardTerm(NaiveTerm):
    def __init__(
        self, schema: Schema, columns: Columns, features: list[Feature], baseline: Reals
    ) -> None:
        self.features, self.lookups = features, list[Lookup]()
        if numbers := [feature for feature in features if feature.edges is not None]:
            assert columns.bins
            self.lookups.append(_of_numbers(columns.bins, numbers))
        if others := [feature for feature in features if feature.edges is None]:
            assert columns.categories
            groups = Groups(columns.categories, others)
            by_level = [feature.log_odds[:MISSING_BIN] for feature in others]
            self.lookups.append(_lookup(groups, others, by_level))
        super().__init__(schema, [*self.lookups], 1.0, baseline)


def level_bins(feature: Feature) -> tuple[Reals, Positions]:
    """The upper edges of a number's levels, which single out its special codes, and their bins."""
    assert feature.edges is not None
    codes = np.array(feature.special, float)
    edges = np.concatenate([feature.edges, np.nextafter(codes, -np.inf), codes, [np.inf]])
    edges = np.unique(edges) if len(codes) else edges
    bins = feature.edges.searchsorted(edges)
    bins[edges.searchsorted(codes)] = feature.n_ordinary + np.arange(len(codes))
    return edges, bins


def _of_numbers(fine: Bins, features: list[Feature]) -> Lookup:
    is_read: Mask = np.isin(fine.columns, [feature.column for feature in features])
    edges, bins = zip(*map(level_bins, features), strict=True)
    widths, source = np.array(list(map(len, edges)), np.intp), fine.source.select(is_read)
    encoder = Bins(source, widths, np.concatenate(edges), fine.whole_below[is_read])
    by_level = [feature.log_odds[own] for feature, own in zip(features, bins, strict=True)]
    return _lookup(encoder, features, by_level)


def _lookup(encoder: Levels, features: list[Feature], by_level: list[Reals]) -> Lookup:
    """The first class's scores are 0. A column's spare slot takes its missing cells."""
    scores = np.zeros((encoder.n_slots, 2))
    for place, (feature, own) in enumerate(zip(features, by_level, strict=True)):
        first = encoder.offsets[place]
        scores[first : first + len(own), 1] = own
        scores[first + encoder.widths[place], 1] = feature.log_odds[MISSING_BIN]
    return Lookup(encoder, 2, table_from(scores), None)
