"""How far each link moves the log odds, and which features get the credit."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from ...arrays import Reals
from ...auto.state import AutoModel
from ..chance import ratio, share_beyond_chance, share_beyond_chance_in_bins
from ..importances import as_shares, weighed_surplus
from ..words import text_separation
from .links import Link, links_of


class Separations(NamedTuple):
    # By column of X: that of its terms if they had no parents.
    alone: Reals
    # By child and parent: what knowing the parent adds to that. Below 0, it takes away.
    gains: dict[tuple[int, int], float]

    def by_feature(self) -> Reals:
        """What two features say only together is shared. A discount is the child's alone."""
        found = self.alone.copy()
        for (child, parent), gain in self.gains.items():
            found[parent] += max(gain, 0) / 2
            found[child] += gain - max(gain, 0) / 2
        return found.clip(0)


def separations(model: AutoModel, n_threads: int | None) -> Separations:
    alone, gains = np.zeros(model.n_columns), defaultdict[tuple[int, int], float](float)
    for link in links_of(model, n_threads):
        (child, *parents), nested = link.columns, link.nested_counts()
        first, steps = np.split(_steps(link, nested), [1])
        alone[child] += first[0] if parents else first[0] * _share_beyond_chance(model, link)
        if (gained := steps.clip(0).sum()) > 0:
            # Backing off sharpens a term at every parent, even one that tells nothing. So the
            # counts decide whose the gain is, and if it is no parent's, it is the child's.
            shares = as_shares(np.diff([_information(n, model.unit) for n in nested]).clip(0))
            steps = steps.clip(max=0) + gained * shares
            if not shares.any():
                alone[child] += gained
        for parent, step in zip(parents, steps.tolist(), strict=True):
            gains[child, parent] += step
    for column, text in model.texts.items():
        alone[column] = text_separation(text)
    return Separations(alone, dict(gains))


def _share_beyond_chance(model: AutoModel, link: Link) -> float:
    counts = link.counts[0][0].T / model.unit
    offsets = np.array([0, counts.shape[1]])
    if link.planes[0] < model.network.columns.n_numbers:
        return share_beyond_chance_in_bins(counts, offsets, offsets[1:])[0]
    return share_beyond_chance(counts, offsets)[0]


def _information(counts: Reals, unit: float) -> float:
    """Rows times the mutual information of level and class in a context, less what chance gives."""
    counts = counts[counts.any(axis=(1, 2))] / unit
    by_level, by_class = counts.sum(axis=2, keepdims=True), counts.sum(axis=1, keepdims=True)
    expected = by_level * ratio(by_class, by_class.sum(axis=2, keepdims=True))
    n_levels, n_classes = (np.count_nonzero(sums, axis=(1, 2)) for sums in (by_level, by_class))
    return float(rel_entr(counts, expected).sum() - (n_levels - 1) @ (n_classes - 1) / 2)


def _steps(link: Link, nested: list[Reals]) -> Reals:
    """The separation of the link's scores without parents, and of what each parent changes."""
    totals, steps = nested[0].sum(axis=(0, 1)), []
    shares, earlier = ratio(totals, totals.sum()), np.zeros(nested[0].shape)
    for counts, scores in zip(nested, link.scores, strict=True):
        change = scores - earlier.repeat(len(scores) // len(earlier), axis=0)
        counts, earlier = counts.reshape(-1, len(totals)).T, scores.astype(float)
        expected = np.outer(shares, counts.sum(axis=0))
        steps.append(weighed_surplus(change.reshape(-1, len(totals)), counts, expected).sum())
    return np.array(steps)
