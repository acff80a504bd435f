"""What is fitted of a network's weights, of which there is one for each table."""

import numpy as np
import scipy.sparse

from ...arrays import Mask, Positions, Reals
from ..reading import ROW_CELLS, Components, least_say
from .network import Network
from .table_counts import TableCounts

# How hard a table's weight is pulled to its bundle's, in rows: more where tables crowd the rows.
PULL, CROWDING_PULL = 3, 20


def network_components(counts: TableCounts, n_rows: float, weights: Reals | None) -> Components:
    network = counts.network
    component_of, bundles = _shared_components(_like_tables(network), ROW_CELLS // counts.n_classes)
    crowding, none = len(bundles) / max(n_rows, 1), np.zeros(len(bundles))
    pulls = none + PULL + CROWDING_PULL * crowding
    if weights is not None:
        means = np.bincount(component_of, weights) / np.bincount(component_of)
        factors = np.divide(
            weights, means[component_of], out=np.zeros(len(component_of)), where=weights > 0
        )
        return Components(
            _mix(component_of, factors), np.zeros_like(bundles), means, none, pulls, none
        )
    floors = np.where(bundles == 0, least_say(n_rows) / max(network.n_fine, 1) ** 0.5, 0)
    # The more tables there are for the rows, the more of them look good by luck.
    doubts = none + min(crowding**0.5, 1)
    return Components(
        _mix(component_of, 1.0 * _has_varied_child(counts)), bundles, none, floors, pulls, doubts
    )


def _like_tables(network: Network) -> Positions:
    """Each table's bundle: the columns' own, the numbers' of one smoothing, or a chain or gate."""
    n_parents = (network.axes[:, 1:] >= 0).sum(axis=1)
    # A chain's tables lie in the order of their number of parents.
    is_first = np.diff(n_parents, prepend=0) < 0
    kinds = np.where(n_parents > 0, -1, network.bandwidths)
    kinds[: network.n_fine] = 1
    return (is_first | (np.diff(kinds, prepend=1) != 0)).cumsum()


def _shared_components(bundles: Positions, n_wanted: int) -> tuple[Positions, Positions]:
    """Each table's component, and each component's bundle. If tables are many, neighbours share."""
    stretches = np.arange(len(bundles)) * min(n_wanted / max(len(bundles), 1), 1) // 1
    is_first = (np.diff(bundles, prepend=-1) != 0) | (np.diff(stretches, prepend=-1) != 0)
    return is_first.cumsum() - 1, bundles[is_first]


def _has_varied_child(counts: TableCounts) -> Mask:
    network, (by_level, starts) = counts.network, counts.by_level()
    is_varied = np.add.reduceat(by_level > 0, starts[:-1]) > 1
    return is_varied[network.sources[network.axes[:, 0]]]


def _mix(component_of: Positions, factors: Reals) -> scipy.sparse.csr_array:
    tables, shape = np.flatnonzero(factors), (component_of.max(initial=-1) + 1, len(component_of))
    return scipy.sparse.csr_array((factors[tables], (component_of[tables], tables)), shape)
