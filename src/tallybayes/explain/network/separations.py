"""How far each table moves the log odds, and which features get the credit."""

import numpy as np
from scipy.special import rel_entr

from ...arrays import Reals
from ...parts.network.part import NetworkPart
from ..common.chance import ratio, share_beyond_chance, share_beyond_chance_in_bins
from ..common.separations import Gains, as_shares, weighed_surplus
from .tables import Table


def add_table_separations(part: NetworkPart, table: Table, alone: Reals, gains: Gains) -> None:
    (child, *parents), nested = table.columns, table.nested_counts()
    first, steps = np.split(_steps(table, nested), [1])
    alone[child] += first[0] if parents else first[0] * _share_beyond_chance(part, table)
    if (gained := steps.clip(0).sum()) > 0:
        # Every parent sharpens a table, even one that tells nothing. So the
        # counts decide whose the gain is, and if it is no parent's, it is the child's.
        information = [_information(counts, part.row_weight.mean) for counts in nested]
        shares = as_shares(np.diff(information).clip(0))
        steps = steps.clip(max=0) + gained * shares
        if not shares.any():
            alone[child] += gained
    for parent, step in zip(parents, steps.tolist(), strict=True):
        gains[child, parent] = gains.get((child, parent), 0.0) + step


def _share_beyond_chance(part: NetworkPart, table: Table) -> float:
    counts = table.counts[0][0].T / part.row_weight.mean
    offsets = np.array([0, counts.shape[1]])
    if table.axes[0] < part.network.columns.n_numbers:
        return share_beyond_chance_in_bins(counts, offsets, offsets[1:])[0]
    return share_beyond_chance(counts, offsets)[0]


def _information(counts: Reals, row_weight: float) -> float:
    """Rows times the mutual information of level and class in a context, less what chance gives."""
    counts = counts[counts.any(axis=(1, 2))] / row_weight
    by_level, by_class = counts.sum(axis=2, keepdims=True), counts.sum(axis=1, keepdims=True)
    expected = by_level * ratio(by_class, by_class.sum(axis=2, keepdims=True))
    n_levels, n_classes = (np.count_nonzero(sums, axis=(1, 2)) for sums in (by_level, by_class))
    return float(rel_entr(counts, expected).sum() - (n_levels - 1) @ (n_classes - 1) / 2)


def _steps(table: Table, nested: list[Reals]) -> Reals:
    """The separation of the table's scores without parents, and of what each parent changes."""
    totals, steps = nested[0].sum(axis=(0, 1)), []
    shares, earlier = ratio(totals, totals.sum()), np.zeros(nested[0].shape)
    for counts, scores in zip(nested, table.scores, strict=True):
        change = scores - earlier.repeat(len(scores) // len(earlier), axis=0)
        counts, earlier = counts.reshape(-1, len(totals)).T, scores.astype(float)
        expected = np.outer(shares, counts.sum(axis=0))
        steps.append(weighed_surplus(change.reshape(-1, len(totals)), counts, expected).sum())
    return np.array(steps)
