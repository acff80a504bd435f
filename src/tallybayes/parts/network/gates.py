"""A gate is a few columns that together say much about the class, and are all others' parents."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Positions, Reals
from .chains import Proposal, Room
from .coarse_bins import CoarseBins
from .search import Bits, Search, doubt_among

# A gate's columns are among so many that say most by themselves.
CANDIDATES = 48
# A further column must add so many times what luck gives a test of two levels.
MARGIN = 1.5
# Triples are tried on so many rows, and as many columns as give so many words of bits.
TRIPLE_ROWS, TRIPLE_WORDS = 2048, 2**20


class Gate(NamedTuple):
    # Of a child, and of the gate's own columns as parents.
    n_bins: int
    parent_bins: int
    stagger: float
    # Each step picks the best of this share of the candidates, so that gates differ.
    tried_share: float
    # It may start with these columns.
    first: Sequence[int] = ()

    def proposal(self, search: Search, ranked: Positions, room: Room) -> Proposal:
        """`first` are places in `ranked`."""
        children = search.coarse_bins(self.n_bins, self.stagger).select(ranked)
        parents = search.coarse_bins(self.parent_bins, self.stagger)
        parents = parents.select(ranked[: max(CANDIDATES, *(1 + k for k in self.first), 0)])
        doubt = doubt_among(len(ranked))
        own, contexts = self._columns(search, parents, room, doubt)
        axes = np.full((len(ranked), 1 + room.n_parents), -1)
        axes[:, 0], axes[:, 1 : 1 + len(own)] = (
            range(len(ranked)),
            len(ranked) + np.arange(len(own)),
        )
        levels = search.coarse(children).levels
        merits = search.class_gains(levels, children.sizes, contexts, doubt)
        # The gate's own columns depend on those before them.
        for step, column in enumerate(own):
            axes[column, 1 + step :], merits[column] = -1, np.inf
        bins = CoarseBins.joined([children, parents.select(np.array(own, np.intp))])
        best = np.argsort(-merits, kind="stable")[: np.count_nonzero(merits > 0)]
        return Proposal(bins, axes[best]).within(room)

    def _columns(
        self, search: Search, bins: CoarseBins, room: Room, doubt: float
    ) -> tuple[list[int], Positions]:
        """One by one, those that add most. Also each row's context in all of them."""
        levels, generator = search.coarse(bins).levels, np.random.default_rng(self[:2])
        own: list[int] = []
        contexts, n_cells = np.zeros(levels.shape[1], np.intp), self.n_bins
        while len(own) < room.n_parents:
            if len(own) < len(self.first):
                column = self.first[len(own)]
            else:
                fitting = np.flatnonzero(n_cells * bins.sizes <= room.n_cells)
                free = generator.permutation(fitting[~np.isin(fitting, own)])
                tried = free[: math.ceil(self.tried_share * len(free))]
                gains = search.class_gains(levels[tried], bins.sizes[tried], contexts)
                if gains.max(initial=0) <= MARGIN * doubt:
                    break
                column = int(tried[gains.argmax()])
            size = int(bins.sizes[column])
            own.append(column)
            contexts, n_cells = (
                contexts * size + np.minimum(levels[column], size - 1),
                n_cells * size,
            )
        return own, contexts


def hidden_triple(search: Search, ranked: Positions) -> Sequence[int]:
    """Three columns whose parity tells the class, though no one or two of them do. Or none.

    No search that adds a column at a time finds those.
    """
    bits = search.bits(ranked[: 2 * CANDIDATES], max(TRIPLE_ROWS // search.n_classes, 1))
    n_columns = min(len(bits.words), int((6 * TRIPLE_WORDS / bits.bounds[-1]) ** (1 / 3)))
    if n_columns < 3:
        return ()
    words = bits.words[:n_columns]
    of_pairs = words[:, None] ^ words
    single, double = _chi_squares(bits, words), _chi_squares(bits, of_pairs)
    a, b, c = np.nonzero(np.tri(n_columns, k=-1)[:, :, None] * np.tri(n_columns, k=-1))
    surplus = _chi_squares(bits, of_pairs[a, b] ^ words[c])
    surplus -= single[a] + single[b] + single[c] + double[a, b] + double[a, c] + double[b, c]
    best = surplus.argmax()
    is_real = surplus[best] > 2 * doubt_among(len(surplus) + 100) + len(bits.n_rows)
    return (int(c[best]), int(b[best]), int(a[best])) if is_real else ()


def _chi_squares(bits: Bits, words: np.ndarray) -> Reals:
    """Pearson's, of each column of bits and the class."""
    ones = bits.n_ones(words)
    shares = ones.sum(axis=-1, keepdims=True) / bits.n_rows.sum()
    spread = bits.n_rows * shares * (1 - shares) + 1
    return (np.square(ones - bits.n_rows * shares) / spread).sum(axis=-1)
