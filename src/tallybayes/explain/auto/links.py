"""A model's links one by one, with their counts and scores cut up by the number of parents."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...arrays import Reals
from ...auto.state import AutoModel


class Link(NamedTuple):
    """The lists of arrays have one of (contexts, levels, classes) for each number of parents."""

    # The child's and then the parents': their planes, and their columns of X.
    planes: list[int]
    columns: list[int]
    # A row is counted once, with as many parents as it had known levels for.
    counts: list[Reals]
    scores: list[np.ndarray]

    def nested_counts(self) -> list[Reals]:
        """With each row counted in all the shorter contexts too."""
        nested = [self.counts[-1]]
        for own in self.counts[-2::-1]:
            nested.append(own + nested[-1].reshape(len(own), -1, *own.shape[1:]).sum(axis=1))
        return nested[::-1]


def links_of(model: AutoModel, n_threads: int | None, child: int | None = None) -> Iterator[Link]:
    """All, or those of one column of X. The columns' own come first."""
    network, counts = model.network, model.counts.cells
    scores, starts = (
        model.table(n_threads)[: counts.size].reshape(counts.shape),
        network.starts,
    )
    for link, (planes, columns) in enumerate(zip(network.axes, network.features, strict=True)):
        if child is None or columns[0] == child:
            planes, columns = planes[planes >= 0], columns[planes >= 0]
            size = network.sizes[planes[0]]
            ends = (
                starts[link]
                + 1
                + np.cumulative_sum(network.sizes[planes].cumprod(), include_initial=True)
            )
            cut = [
                [cells[a:b].reshape(-1, size, cells.shape[1]) for a, b in itertools.pairwise(ends)]
                for cells in (counts, scores)
            ]
            yield Link(planes.tolist(), columns.tolist(), *cut)
