"""The distinct rows among some: which look alike, and which are copies and not strangers."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Codes, Positions, Reals
from ..inputs.sampling import HEAVIEST_SHARE, heaviest_row, new_generator
from ..kernels.fitting.look_alikes import find_candidates
from ..kernels.reading.distinct import number_values
from .order import BESIDE
from .reading import FEW_ROWS, Likeness

# An odd number that spreads a fingerprint before something is added to it.
SPREAD = np.uint64(0x9E3779B97F4A7C15)
# How many rows that agree with it in some key are compared with a row.
CANDIDATES = 32
# A near copy shares this much of a row's surprise, and more than all rows give so often by chance.
NEAR_SHARE, NEAR_CHANCE = 0.75, 0.1
# So many rows show well enough how alike those beside them are.
COMPARED_ROWS = 256


class LookAlikes(NamedTuple):
    """Pairs of a place among some patterns and another pattern, in the order of the places."""

    places: Positions
    others: Positions
    # The surprise that they have in common, in nats and as a share of all of the first one's.
    surprises: Reals
    shares: Reals


class Patterns:
    def __init__(self, likenesses: Sequence[Likeness], weights: Reals, total_weight: float) -> None:
        """For rows of these weights, which stand for `total_weight`."""
        self.likenesses, self.total_weight = likenesses, total_weight
        by_part = (likeness.fingerprints() for likeness in likenesses)
        self.fingerprints = functools.reduce(lambda total, own: total * SPREAD + own, by_part)
        # Each row's pattern. And each pattern's first row, its weight, and that of one row of it.
        self.of_rows, self.firsts = number_values(self.fingerprints)
        self.weights = np.bincount(self.of_rows, weights).astype(np.float64)
        self.one_row = np.minimum(weights[self.firsts], heaviest_row(total_weight))

    def _shared_surprise(self, first: Positions, second: Positions) -> Reals:
        rows = self.firsts[first], self.firsts[second]
        return np.sum([likeness.shared_surprise(*rows) for likeness in self.likenesses], axis=0)

    @functools.cached_property
    def copied_shares(self) -> Reals:
        """For each pattern, the share of a row's equals that chance does not explain.

        In a few columns of a few levels, strangers are equal too.
        """
        shares, equals = np.ones(len(self.firsts)), self.weights - self.one_row
        if len(repeated := np.flatnonzero(equals > 0)):
            by_chance = self.weights.sum() * np.exp(-self._shared_surprise(repeated, repeated))
            shares[repeated] = np.maximum(1 - by_chance / equals[repeated], 0)
        return shares

    def joined(self, rows: Positions, codes: Codes, weights: Reals) -> tuple[Positions, Reals]:
        """One of these rows for all equal ones of a class, and their weight. The order is not
        theirs, so that repeats in any order come to the same as weights."""
        keys = self.fingerprints[rows] * SPREAD + codes[rows].astype(np.uint64)
        _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
        return rows[firsts], np.bincount(numbers, weights).astype(np.float64)

    def look_alikes(self, own: Positions) -> LookAlikes:
        keys = np.concatenate([likeness.keys(self.firsts) for likeness in self.likenesses])
        places, others = find_candidates(keys, own, CANDIDATES)
        shared, whole = self._shared_surprise(own[places], others), self._shared_surprise(own, own)
        return LookAlikes(places, others, shared, shared / np.maximum(whole, 1e-300)[places])

    def multiplicities(self, own: Positions, alike: LookAlikes, codes: Codes) -> Reals:
        """How many times over a row of each of these patterns was given, exactly or nearly.

        Copies all have one class. With them, a row is like one of so much weight.
        """
        classes = codes[self.firsts]
        is_mixed = np.bincount(self.of_rows, codes != classes[self.of_rows]) > 0
        is_near = alike.shares >= NEAR_SHARE
        is_near &= alike.surprises > np.log(len(self.firsts) / NEAR_CHANCE)
        places, others = alike.places[is_near], alike.others[is_near]
        differs = is_mixed[others] | (classes[others] != classes[own[places]])
        are_strangers = is_mixed[own] | (np.bincount(places, differs, len(own)) > 0)
        one_row = self.one_row[own]
        copies = self.copied_shares[own] * (self.weights[own] - one_row)
        copies += np.bincount(places, self.weights[others], len(own))
        together = np.minimum(one_row + copies, HEAVIEST_SHARE * self.total_weight)
        return np.where(are_strangers, 1, np.maximum(together / one_row, 1))

    def design_effect(self, codes: Codes, correlations: Reals) -> float:
        """How many rows say as much as one stranger, if those side by side are a customer's.

        They must have both the class and cells in common, so rows sorted by class are strangers.
        """
        if not correlations.any() or len(codes) < FEW_ROWS:
            return 1.0
        generator = new_generator()
        rows = generator.integers(len(codes) - BESIDE, size=COMPARED_ROWS)
        by_class = np.argsort(codes, kind="stable")
        counts = np.bincount(codes)
        firsts = counts.cumsum() - counts
        classmates = by_class[firsts[codes[rows]] + generator.integers(counts[codes[rows]])]
        others = np.column_stack([classmates, rows[:, None] + np.arange(BESIDE + 1)])
        pairs = self.of_rows[[rows.repeat(others.shape[1]), others.ravel()]].astype(np.intp)
        by_chance, whole, *beside = self._shared_surprise(*pairs).reshape(others.shape).mean(axis=0)
        likeness = np.maximum(np.array(beside) - by_chance, 0) / max(whole - by_chance, 1e-9)
        return float(1 + 2 * correlations @ np.minimum(likeness, 1))
