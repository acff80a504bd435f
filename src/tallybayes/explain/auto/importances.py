"""How far each link moves the log odds, and which features get the credit."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ...arrays import Reals
from ...auto.state import AutoModel
from ..chance import ratio, share_beyond_chance, share_beyond_chance_in_bins
from ..importances import weighed_surplus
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
        (child, *parents), (first, *steps) = link.columns, _steps(link)
        alone[child] += first if parents else first * _share_beyond_chance(model, link)
        for parent, step in zip(parents, steps, strict=True):
            gains[child, parent] += step
    for column, text in model.texts.items():
        alone[column] = text_separation(text)
    return Separations(alone, dict(gains))


def _share_beyond_chance(model: AutoModel, link: Link) -> float:
    counts = link.counts[0][0].T
    offsets = np.array([0, counts.shape[1]])
    if link.planes[0] < model.network.columns.n_numbers:
        return share_beyond_chance_in_bins(counts, offsets, offsets[1:])[0]
    return share_beyond_chance(counts, offsets)[0]


def _steps(link: Link) -> list[float]:
    """The separation of the link's scores without parents, and of what each parent changes."""
    nested, steps = link.nested_counts(), []
    totals = nested[0].sum(axis=(0, 1))
    shares, earlier = ratio(totals, totals.sum()), np.zeros(nested[0].shape)
    for counts, scores in zip(nested, link.scores, strict=True):
        change = scores - earlier.repeat(len(scores) // len(earlier), axis=0)
        counts, earlier = counts.reshape(-1, len(totals)).T, scores.astype(float)
        expected = np.outer(shares, counts.sum(axis=0))
        steps.append(weighed_surplus(change.reshape(-1, len(totals)), counts, expected).sum())
    return steps
