"""A scorecard's features, each with its bins."""

from typing import Any, NamedTuple

import numpy as np

from ...arrays import Positions, Reals
from ..network.table_counts import MISSING_CELL
from .layout import NO_BIN, Layout

# The last of a feature's bins.
MISSING_BIN = -1


class Feature(NamedTuple):
    """Its bins are the ordinary ones, then one for each special code, and that of missing cells."""

    # Its column of X, and its place among the network's.
    column: int
    axis: int
    weight: float
    # Of numbers, the upper edges of the ordinary bins but the last. Of categories, each's values.
    edges: Reals | None
    groups: list[list[Any]]
    special: list[Any]
    # By bin: (bins, 2) in the weights of the rows, and the weights of evidence.
    counts: Reals
    evidence: Reals

    @property
    def n_ordinary(self) -> int:
        return len(self.evidence) - len(self.special) - 1

    @property
    def n_listed(self) -> int:
        """How many bins the card has. If no cell was missing, that is no evidence, and no bin."""
        return len(self.evidence) - (not self.counts[MISSING_BIN].any())

    @property
    def log_odds(self) -> Reals:
        return self.weight * self.evidence

    def bins_by_value(self) -> dict[Any, int]:
        """For categories."""
        groups = [*self.groups, *([code] for code in self.special)]
        return {value: own for own, group in enumerate(groups) for value in group}


def features_of(
    layout: Layout, counts: Reals, row_weight: float, bins: Positions, weights: Reals
) -> list[Feature]:
    """Those that have weight, in the order of X."""
    evidence = layout.weighed(counts[None] / row_weight, bins[None])[1][0]
    slots, features = layout.slots(bins), []
    pooled = np.column_stack([np.bincount(slots, own, len(evidence)) for own in counts.T])
    for axis in np.flatnonzero(weights).tolist():
        special, ordinary = layout.special_cells(axis), layout.bin_slots(axis, bins)
        own = [*range(ordinary.start, ordinary.stop), *special.values()]
        own.append(layout.starts[axis] + MISSING_CELL)
        level_bins = bins[layout.level_cells(axis)]
        is_number = axis < layout.n_numbers
        features.append(
            Feature(
                layout.columns[axis],
                axis,
                float(weights[axis]),
                _edges(layout, axis, level_bins) if is_number else None,
                [] if is_number else _groups(layout, axis, level_bins),
                list(special),
                pooled[own],
                evidence[own],
            )
        )
    return sorted(features, key=lambda feature: feature.column)


def _edges(layout: Layout, axis: int, level_bins: Positions) -> Reals:
    """Where a special code lies between two bins, it is the edge."""
    if given := layout.rules.edges.get(layout.columns[axis]):
        return given.values
    assert layout.network.columns.bins
    rises = np.diff(np.maximum.accumulate(level_bins.clip(0))) > 0
    return layout.network.columns.bins.inner_edges(axis)[rises]


def _groups(layout: Layout, axis: int, level_bins: Positions) -> list[list[Any]]:
    assert layout.network.columns.categories
    seen, bins = layout.network.columns.categories.seen[layout.columns[axis]], level_bins.tolist()
    groups: list[list[Any]] = [[] for _ in range(max(bins, default=NO_BIN) + 1)]
    for value in seen.in_display_order():
        if (own := bins[seen.codes[value]]) != NO_BIN:
            groups[own].append(value)
    return groups
