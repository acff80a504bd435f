"""A network's tables one by one, with their counts and scores cut up by the number of parents."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...arrays import Reals
from ...parts.network.part import NetworkPart
from ...parts.network.table_counts import MISSING_CELL
from ...parts.network.term import NetworkTerm


class Table(NamedTuple):
    """The lists of arrays have one of (contexts, levels, classes) for each number of parents."""

    # The child's and then the parents': their level columns, and their columns of X.
    axes: list[int]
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


def tables_of(part: NetworkPart, term: NetworkTerm, child: int | None = None) -> Iterator[Table]:
    """All, or those of one column of X. The fine columns' own come first."""
    network, counts, scores = part.network, part.counts.cells, term.cell_scores
    for number, (axes, columns) in enumerate(zip(network.axes, network.features, strict=True)):
        if child is not None and columns[0] != child:
            continue
        axes, columns = axes[axes >= 0], columns[axes >= 0]
        sizes = network.sizes[axes]
        # After the cell of unknown levels come those for no parent, for one, and so on.
        first = network.starts[number] + MISSING_CELL
        ends = first + np.cumulative_sum(sizes.cumprod(), include_initial=True)
        depths = list(itertools.starmap(slice, itertools.pairwise(ends)))
        shape = -1, sizes[0], counts.shape[1]
        yield Table(
            axes.tolist(),
            columns.tolist(),
            [counts[cells].reshape(shape) for cells in depths],
            [scores[cells].reshape(shape) for cells in depths],
        )
