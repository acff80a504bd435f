"""How alike rows are in their levels."""

import numpy as np

from ...arrays import Positions, Reals
from ...kernels.network.resemblance import add_shared, hash_levels
from ..reading import Likeness

# A row that shares half of the columns is likely to share all of some band's few.
N_BANDS = 16
# Rows are compared in at most so many columns, the most varied.
COMPARED_COLUMNS = 128


class LevelLikeness(Likeness):
    def __init__(self, fine: np.ndarray, counts: Reals, starts: Positions) -> None:
        """`counts` has the weight of each level, and `starts` each column's first and the end."""
        totals = np.add.reduceat(counts, starts[:-1]).repeat(np.diff(starts))
        shares = np.divide(counts, totals, out=np.zeros(len(counts)), where=totals > 0)
        self.fine, self._starts = fine, starts
        self._surprises = -np.log(np.where(shares > 0, shares, 1))
        self._entropies = np.add.reduceat(shares * self._surprises, starts[:-1])
        self._compared = np.argsort(-self._entropies, kind="stable")[:COMPARED_COLUMNS]

    def fingerprints(self) -> np.ndarray:
        return hash_levels(self.fine, np.arange(len(self.fine)))

    def keys(self, rows: Positions) -> np.ndarray:
        """A band has just so many columns, at random, that few rows agree in all by chance."""
        entropies, generator = self._entropies[self._compared], np.random.default_rng(0)
        enough, bands = min(np.log(len(rows)) + 1, entropies.sum() / 2), set()
        for _ in range(N_BANDS):
            order = generator.permutation(len(entropies))
            chosen = order[: entropies[order].cumsum().searchsorted(enough) + 1]
            bands.add(tuple(sorted(self._compared[chosen].tolist())))
        bands.discard(())
        keys = np.empty((len(bands), len(rows)), np.uint32)
        for own, band in zip(keys, sorted(bands), strict=True):
            own[:] = hash_levels(self.fine, np.array(band)).take(rows) >> 32
        return keys

    def shared_surprise(self, first: Positions, second: Positions) -> Reals:
        shared = np.zeros(len(first))
        for column in self._compared.tolist():
            surprises = self._surprises[self._starts[column] : self._starts[column + 1]]
            add_shared(self.fine[column], surprises, first, second, shared)
        return shared
