"""The rows from which the network and the weights are learned."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Codes, Mask, Reals
from ..inputs.rows import Rows
from ..inputs.sampling import row_sizes
from ..kernels.reading.blocks import Reader
from ..kernels.reading.decoding import PLAIN
from ..kernels.reading.equal_rows import hash_rows
from .copies import are_copies, log_chances

# The sample has about this many rows, or cells, but never fewer rows than the last number.
SAMPLE_ROWS, SAMPLE_CELLS, FEWEST_ROWS = 2**15, 2**25, 2**10
FILTER_BITS = 20
# So many distinct rows of a class are not all multiples of the rarest by chance.
TELLING_GROUPS = 10


def sample_size(n_columns: int) -> int:
    return max(min(SAMPLE_ROWS, SAMPLE_CELLS // n_columns), FEWEST_ROWS)


def row_hashes(readers: Sequence[Reader], n_rows: int) -> np.ndarray:
    hashes = np.zeros(n_rows, np.uint64)
    for reader in readers:
        hash_rows(reader, hashes)
    return hashes


class Sample:
    """Drawn rows, with equal ones of a class joined into a group.

    Groups are in the order of their hashes, so the order of the rows changes nothing that follows.
    """

    def __init__(
        self, rows: Rows, stand_for: Reals, readers: list[Reader], texts: list[Reader]
    ) -> None:
        """The readers, and the digests of the texts, have all that tells one row from another."""
        self.drawn, self.readers = rows, readers
        self.has_text = np.zeros(rows.data.n_rows, dtype=bool)
        for reader in texts:
            self.has_text |= PLAIN.to_array(reader)[:, 0] != 0
        hashes = row_hashes(readers + texts, rows.data.n_rows)
        order = np.argsort(hashes)
        is_new = np.append(True, np.diff(hashes[order]) != 0)
        keys = (is_new.cumsum() - 1) * len(rows.classes) + rows.codes[order]
        by_key = np.argsort(keys, kind="stable")
        order, keys = order[by_key], keys[by_key]
        starts = np.flatnonzero(np.append(True, np.diff(keys) != 0))
        # For each group: one of its rows, its class, and its place among the distinct hashes.
        self.rows, self.codes = order[starts], rows.codes[order[starts]]
        self.patterns, self.hashes = keys[starts] // len(rows.classes), hashes[order[is_new]]
        weights = np.ones(len(order)) if rows.weights is None else rows.weights[order]
        sums = weights, row_sizes(weights), weights * stand_for[order]
        # Its weight, its `row_sizes`, and the weight that it stands for.
        self.weights, self.sizes, self.stands_for = (np.add.reduceat(s, starts) for s in sums)
        self.has_one_label = np.bincount(self.patterns)[self.patterns] == 1
        class_sizes = np.bincount(self.codes, self.sizes, len(rows.classes))
        self.leaving = self._leaving(self.weights, self.sizes, self.has_one_label, class_sizes)

    def _leaving(self, weights: Reals, sizes: Reals, has_one_label: Mask, totals: Any) -> Reals:
        """The weight that leaves with a row of each group: all its copies', or else its own."""

        def chances(shown: Reals, suspects: Mask) -> Any:
            drawn, wanted = np.zeros(len(self.drawn.codes)), self.rows[suspects]
            drawn[self.rows] = shown * self.sizes
            rows, spans = self.drawn._replace(weights=drawn), [(0, len(drawn))]
            reads: list[Any] = [lambda _, reader=reader: reader for reader in self.readers]
            logs = [log_chances(read, spans, rows, wanted) for read in reads]
            # Free text does not repeat by chance.
            return np.sum([*logs, np.where(self.has_text[wanted], -np.inf, 0)], axis=0)

        row_cells, hashes = self.drawn.data.row_cells, self.hashes[self.patterns]
        times = _common_multiple(sizes, self.codes, len(totals))[self.codes]
        sizes, totals = sizes / times, totals[self.codes] / times
        copies = are_copies(sizes, totals, has_one_label, hashes, row_cells, chances)
        return np.where(copies, weights, weights / sizes)

    @property
    def independent_share(self) -> float:
        """The share of the drawn rows that is left once copies count as one."""
        return float((self.weights / self.leaving).sum() / self.sizes.sum())

    def leaving_of_all(self, sightings: Reals, class_sizes: Reals) -> Reals:
        """The same once `Lookout` has seen all rows, of which those in `class_sizes` count."""
        # A lazy source need not give the same rows twice.
        own = self.weights, self.sizes, self.sizes
        weights, sizes, of_any_class = np.maximum(sightings[:, self.patterns], own)
        has_one_label = self.has_one_label & (of_any_class <= sizes * (1 + 1e-9))
        return self._leaving(weights, sizes, has_one_label, class_sizes)

    def lookout(self) -> Lookout:
        codes = np.empty(len(self.hashes), np.int32)
        codes[self.patterns] = self.codes
        return Lookout(self.hashes, codes)


def _common_multiple(sizes: Reals, codes: Codes, n_classes: int) -> Reals:
    """For each class, how many times over it was given. Chance does not repeat all rows alike."""
    if sizes.max() <= 1:
        return np.ones(n_classes)
    least = np.full(n_classes, sizes.max())
    np.minimum.at(least, codes, sizes)
    ratios = sizes / least[codes]
    n_odd = np.bincount(codes, ratios != np.floor(ratios), n_classes)
    is_shown = (np.bincount(codes, minlength=n_classes) >= TELLING_GROUPS) & (n_odd == 0)
    return np.where(is_shown, least, 1)


class Lookout:
    """Finds the rows that equal one of the sample."""

    def __init__(self, hashes: np.ndarray, codes: Codes) -> None:
        self.hashes, self.codes = hashes, codes
        self.filter = np.zeros(1 << FILTER_BITS, dtype=bool)
        self.filter[hashes >> 64 - FILTER_BITS] = True

    def sightings(self, readers: Sequence[Reader], rows: Rows) -> Reals:
        """(3, hashes): the weight and the size of equal rows in the class, and the size of all."""
        hashes = row_hashes(readers, rows.data.n_rows)
        found = np.flatnonzero(self.filter.take((hashes >> 64 - FILTER_BITS).view(np.int64)))
        places = np.minimum(self.hashes.searchsorted(hashes[found]), len(self.hashes) - 1)
        weights = (self.hashes[places] == hashes[found]) * (
            1.0 if rows.weights is None else rows.weights[found]
        )
        sizes, is_alike = row_sizes(weights), self.codes[places] == rows.codes[found]
        sums = weights * is_alike, sizes * is_alike, sizes
        return np.array([np.bincount(places, part, len(self.hashes)) for part in sums], float)
