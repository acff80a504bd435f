"""The three types of likelihood: lookup, linear and quadratic.

Whatever uses a likelihood is written once per type. A table has a row per slot and a column per
class. With alpha=0 a second one counts the factors of zero, which the first takes for 1.
"""

import functools
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..encoders.base import Encoder
from ..encoders.levels import Levels
from ..encoders.threshold import Threshold
from ..encoders.words import Words
from ..inputs import Input
from ..kernels.likelihoods.curves import fill_gaussian_table
from ..kernels.scoring.bit_term import BitTerm
from ..kernels.scoring.odds import BagOdds, LinearOdds, LookupOdds, Odds, QuadraticOdds
from ..kernels.scoring.terms import (
    LikelihoodKernel,
    LinearKernel,
    LookupKernel,
    QuadraticKernel,
    ZeroRateKernel,
    new_table,
)
from ..threads.plan import map_ranges
from .profiles import Bars, Bells, Profile, rate_profile

type Classes = slice | list[int]

# The words in a column's picture. More bars would not be legible.
SHOWN_WORDS = 8
# Stands in for a divisor of 0, where what it divides is 0 too.
TINY = 1e-300


class Observed(NamedTuple):
    """What training saw, as classes by slots: as much as gives the mean score of its rows."""

    # The weight of the rows that have a level, or a value. In a bag, all of the class's counts.
    weights: Reals
    # If it is linear, the sum of the values. If it is quadratic, of their squared deviations.
    sums: Reals | None = None


class Constants(NamedTuple):
    """What a 0 adds to a linear likelihood: slots by classes, or 0 for all."""

    finite: Any
    zero_factors: Any


def table_from(rows: np.ndarray) -> Reals:
    """A copy with the padding that the kernels need."""
    table = new_table(len(rows), rows.shape[1])
    table[:] = 0
    table[: len(rows), : rows.shape[1]] = rows
    return table


class Likelihood(ABC):
    """Never changes, and shares no array with the counts that it came from."""

    encoder: Encoder
    table: Reals
    kernel: LikelihoodKernel
    zero_table: Reals | None = None
    zero_kernel: LikelihoodKernel | None = None

    @functools.cached_property
    def odds(self) -> Odds:
        """The kernel that splits the term's log odds by cell."""
        return self._odds(zero_factors=False)

    @functools.cached_property
    def zero_odds(self) -> Odds | None:
        return None if self.zero_table is None else self._odds(zero_factors=True)

    @abstractmethod
    def _odds(self, *, zero_factors: bool) -> Odds: ...

    def _table(self, zero_factors: bool) -> Reals:
        return self.zero_table if zero_factors and self.zero_table is not None else self.table

    def skipped(self, row: Input) -> Mask:
        """Which cells of one row say nothing."""
        return np.isnan(self._values(row))

    @abstractmethod
    def profile(self) -> Profile: ...

    def _values(self, row: Input) -> Reals:
        return self.encoder.decoder.to_array(self.encoder.read(row))[0]

    def log_probs(self) -> Reals:
        """The table as classes by slots, with -inf for zero factors."""
        cells = slice(self.encoder.n_slots), slice(self.kernel.n_classes)
        logs = np.array(self.table[cells].T, order="C")
        if self.zero_table is not None:
            logs[self.zero_table[cells].T > 0] = -np.inf
        return logs


class Lookup(Likelihood):
    """A cell adds the row of its level."""

    encoder: Levels

    def __init__(
        self, encoder: Levels, n_classes: int, table: Reals, zero_table: Reals | None
    ) -> None:
        self.encoder, self.table, self.zero_table = encoder, table, zero_table
        self.kernel = LookupKernel(encoder.decoder, table, n_classes)
        if zero_table is not None:
            self.zero_kernel = LookupKernel(encoder.decoder, zero_table, n_classes)

    def levels_in(self, row: Input) -> np.ndarray:
        levels = np.empty((1, len(self.encoder.columns)), dtype=np.int32)
        self.encoder.decoder.write_levels(self.encoder.read(row), levels)
        return levels[0]

    def _odds(self, *, zero_factors: bool) -> Odds:
        levels, table = self.encoder, self._table(zero_factors)
        return LookupOdds(levels.decoder, table, self.kernel.n_classes, levels.columns)

    def skipped(self, row: Input) -> Mask:
        levels = self.levels_in(row)
        return (levels < 0) | (levels >= self.encoder.widths)

    def joint(self, class_shares: Reals) -> tuple[Reals, Positions]:
        """P(class, level) as classes by slots, and where each column starts."""
        return np.exp(self.log_probs()) * class_shares[:, None], self.encoder.offsets

    def log_probs(self) -> Reals:
        logs = super().log_probs()
        logs[:, self.encoder.spare_slots()] = -np.inf
        return logs

    def profile(self) -> Profile:
        encoder, proba = self.encoder, np.exp(self.log_probs())
        values, heights = encoder.level_values(), encoder.by_column(proba)
        contrast = encoder.sum_by_column(2 * np.sqrt(proba).var(axis=0))
        return Profile(
            encoder.sum_by_column(proba * encoder.slot_numbers()),
            np.where(encoder.widths, contrast, -1),
            lambda place: Bars(values[place].tolist(), heights[place]),
        )


class Linear(Likelihood):
    """A cell adds its value times a slope and, where cells can be missing, a constant.

    The constants are the second half of the table.
    """

    def __init__(
        self, encoder: Encoder, n_classes: int, table: Reals, zero_table: Reals | None
    ) -> None:
        self.encoder, self.table, self.zero_table = encoder, table, zero_table
        self.kernel = LinearKernel(encoder.decoder, table, encoder.n_slots, n_classes)
        if zero_table is not None:
            self.zero_kernel = ZeroRateKernel(
                encoder.decoder, zero_table, encoder.n_slots, n_classes
            )

    def _constants(self, classes: Classes) -> Constants:
        if not self.encoder.decoder.gaps_allowed:
            return Constants(0, 0)
        n_slots = self.encoder.n_slots
        return Constants(self.table[n_slots : 2 * n_slots, classes], 0)

    def _odds(self, *, zero_factors: bool) -> Odds:
        encoder, n_classes = self.encoder, self.kernel.n_classes
        both = self._constants(slice(n_classes))
        constants = both.zero_factors if zero_factors else both.finite
        if not np.ndim(constants):
            constants = None
        slopes = self._table(zero_factors)
        return LinearOdds(encoder.decoder, slopes, constants, n_classes, encoder.columns)

    def scores_at(self, values: Reals, slots: Any = None) -> Reals:
        """Values by classes, with -inf for zero factors. By default, there is a value per slot."""
        slots = np.arange(self.encoder.n_slots) if slots is None else slots
        x, classes = values[:, None], slice(self.kernel.n_classes)
        finite, zeros = (c[slots] if np.ndim(c) else c for c in self._constants(classes))
        scores = finite + x * self.table[slots, classes]
        if self.zero_table is not None:
            scores[zeros + x * self.zero_table[slots, classes] > 0] = -np.inf
        return scores

    def rates(self) -> Reals:
        """Classes by slots: what the slopes are the logs of."""
        rates = np.exp(self.log_probs())
        if not self.encoder.decoder.gaps_allowed:
            return rates
        # An ignored column has no slope and no constant.
        return rates * np.not_equal(self._constants(slice(len(rates))).finite, 0).T

    def profile(self) -> Profile:
        rates = self.rates()
        return rate_profile(rates, "rate", np.sqrt(rates / np.maximum(rates.max(axis=0), TINY)))


class LinearInWords(Linear):
    """A cell adds the slope of each of its words."""

    encoder: Words

    def _odds(self, *, zero_factors: bool) -> Odds:
        words, slopes = self.encoder, self._table(zero_factors)
        return BagOdds(words.decoder, slopes, self.kernel.n_classes, words.read_columns)

    def skipped(self, row: Input) -> Mask:
        return ~np.isin(self.encoder.columns, self.encoder.read_columns[self._values(row) > 0])

    def word_shares(self) -> list[Reals]:
        """For each column, classes by words: the probability of each among the column's."""
        proba = np.exp(self.log_probs())
        by_column = [proba[:, own] for own in self.encoder.slots_by_column()]
        return [own / np.maximum(own.sum(axis=1, keepdims=True), TINY) for own in by_column]

    def profile(self) -> Profile:
        words, slots = self.encoder.words(), self.encoder.slots_by_column()
        shares = self.word_shares()
        contrasts = [2 * np.sqrt(own).var(axis=0) for own in shares]

        def distribution(place: int) -> Bars:
            # The commonest words are the same in all classes, and would say nothing.
            shown = np.argsort(-contrasts[place], kind="stable")[:SHOWN_WORDS]
            return Bars([words[slot] for slot in slots[place][shown]], shares[place][:, shown])

        return Profile(
            np.full((self.kernel.n_classes, len(slots)), np.nan),
            np.array([own.sum() if len(own) else -1.0 for own in contrasts]),
            distribution,
        )


class LinearInBits(Linear):
    """The slopes are the log odds of a 1, and the constants follow from them.

    The zero table has 1 where a 1 is impossible, and -1 where a 0 is.
    """

    encoder: Threshold

    def __init__(
        self, encoder: Threshold, of_zeros: Reals, table: Reals, zero_table: Reals | None
    ) -> None:
        """`of_zeros` is each class's sum of the constants."""
        self.encoder, self.table, self.zero_table = encoder, table, zero_table
        self.of_zeros = of_zeros
        n_slots, classes = encoder.n_slots, slice(len(of_zeros))
        # Tables and not self, or the kernel would keep the likelihood alive until a collection.
        constants = functools.partial(_bit_constants, table, zero_table, n_slots, classes)
        self.kernel = BitTerm(
            encoder.decoder, table, n_slots, of_zeros, lambda: table_from(constants().finite)
        )
        if zero_table is not None:
            n_zeros = (zero_table[:n_slots, classes] < 0).sum(axis=0, dtype=np.float64)
            self.zero_kernel = BitTerm(
                encoder.decoder,
                zero_table,
                n_slots,
                n_zeros,
                lambda: table_from(constants().zero_factors),
            )

    def _constants(self, classes: Classes) -> Constants:
        return _bit_constants(self.table, self.zero_table, self.encoder.n_slots, classes)

    def log_probs(self) -> Reals:
        """Classes by columns by the bits 0 and 1."""
        bits = [np.full(self.encoder.n_slots, bit) for bit in (0.0, 1.0)]
        return np.ascontiguousarray(np.stack([self.scores_at(x).T for x in bits], axis=2))

    def profile(self) -> Profile:
        proba = np.exp(self.log_probs())
        contrast = 2 * np.sqrt(proba).var(axis=0).sum(axis=1)
        return Profile(proba[:, :, 1], contrast, lambda place: Bars(["no", "yes"], proba[:, place]))


def _bit_constants(
    table: Reals, zero_table: Reals | None, n_slots: int, classes: Classes
) -> Constants:
    odds = table[:n_slots, classes]
    logs = -np.logaddexp(0, odds)
    if zero_table is None:
        return Constants(logs, 0)
    surplus = zero_table[:n_slots, classes]
    finite = np.select([surplus > 0, surplus < 0], [0, -odds], logs)
    return Constants(finite, surplus < 0)


class Quadratic(Likelihood):
    """A cell adds the log density of a bell curve. A variance of 0 leaves its column out.

    The table has each slot's centre and curvature in turn, and then all their log heights.
    """

    def __init__(
        self,
        encoder: Encoder,
        means: Reals,
        variances: Reals,
        n_threads: int | None,
        listed: Mask | None = None,
    ) -> None:
        """`listed` columns are scored one by one even where a sparse row stores nothing."""
        n_classes, n = means.shape
        self.encoder, self.means, self.variances = encoder, means, variances
        self.table = table = new_table(3 * n, n_classes)
        always = np.zeros(n, dtype=np.uint8) if listed is None else listed.view(np.uint8)
        sums = map_ranges(
            lambda *tile: fill_gaussian_table(means, variances, always, table, *tile),
            n,
            3 * n_classes,
            n_threads,
        )
        log_heights, at_zero = np.sum(sums, axis=0)
        self._always = always
        self.kernel = QuadraticKernel(encoder.decoder, table, log_heights, at_zero, always)

    def _odds(self, *, zero_factors: bool) -> Odds:
        decoder, columns = self.encoder.decoder, self.encoder.columns
        return QuadraticOdds(decoder, self.table, self._always, len(self.means), columns)

    def scores_at(self, values: Reals, slot: int) -> Reals:
        """Values of one column by classes."""
        rows = [2 * slot, 2 * slot + 1, 2 * self.encoder.n_slots + slot]
        centres, curvatures, heights = self.table[rows, : len(self.means)]
        with np.errstate(over="ignore"):
            return heights + curvatures * (values[:, None] - centres) ** 2

    def profile(self) -> Profile:
        between, deviations = self.means.var(axis=0), np.sqrt(self.variances)
        return Profile(
            self.means,
            between / np.maximum(between + self.variances.mean(axis=0), TINY),
            lambda place: Bells(
                self.means[:, place], deviations[:, place], self.encoder.unit(place)
            ),
        )
