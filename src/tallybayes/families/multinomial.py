"""Bags of counts, scored by each class's own counts or by those of all the others."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..kernels.counting import SumCounter
from ..kernels.decoding import Decoder
from ..kernels.held_out_counts import HeldOutSums
from ..kernels.likelihood import SumTerm, Term, ZeroRateTerm
from ..kernels.tables import fill_complements
from ..threads import map_ranges
from . import base
from .base import MAX_VALUE, CellScores, Family, Survey, Terms
from .settings import Settings

DECODER = Decoder(MAX_VALUE, signed_values=False, whole_values=False, gaps_allowed=False)
# Rescaled new rows can fall below 0, and the formula has a value for them.
SIGNED = Decoder(MAX_VALUE, signed_values=True, whole_values=False, gaps_allowed=False)


class Multinomial(Family):
    kind = "multinomial"
    counts_zeros = False

    def __init__(self, columns: Positions, counts: Reals) -> None:
        self.columns, self.n_classes, self.counts = columns, len(counts), counts

    @classmethod
    def start(
        cls, columns: Positions, n_classes: int, settings: Settings, survey: Survey, earlier: Any
    ) -> Self:
        return cls(columns, base.zeros(n_classes, len(columns)))

    def blank(self, n_classes: int, other: Self | None = None) -> Self:
        columns = base.united_columns(self, other)
        return type(self)(columns, base.zeros(n_classes, len(columns)))

    def add(self, other: Self, classes: Positions) -> None:
        base.add_into(self.counts, other.counts, classes, base.places_of(other, self))

    def select(self, keep: Mask) -> Self:
        return type(self)(self.columns[keep], self.counts.compress(keep, axis=1))

    @property
    def n_cells(self) -> int:
        return self.counts.size

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {}, {"counts": self.counts}

    @classmethod
    def restore(
        cls,
        columns: Positions,
        class_count: Reals,
        facts: Mapping[str, Any],
        arrays: Mapping[str, np.ndarray],
    ) -> Self:
        counts = base.restored_counts(arrays, "counts", (len(class_count), len(columns)))
        base.require(not counts[class_count == 0].any(), "a class with no rows has counts")
        return cls(columns, counts)

    def counter(self, settings: Settings) -> SumCounter:
        return SumCounter(DECODER, self.counts)

    def observed(self) -> Mask:
        return np.ones(len(self.columns), dtype=bool)

    def objection(self, value: float, settings: Settings) -> tuple[str, str]:
        if np.isnan(value):
            return "Input X contains NaN, and counts have no missing value", "Use 0 for none."
        if -MAX_VALUE <= value < 0:
            fault = f"Negative values in data passed to {settings.owner} (input X)"
            return (
                fault,
                "Fitting, and a rate of 0, need counts from 0. Clip them, or use Gaussians.",
            )
        return f"Input X contains a value too large, past {MAX_VALUE:g}", "Rescale the counts."

    def _smoothing(
        self, counts: Reals, settings: Settings, n_threads: int | None
    ) -> tuple[Reals, Reals]:
        """Each column's alpha, and each class's total with them."""
        alpha = base.per_column(settings.alpha, self.columns)
        sums = map_ranges(
            lambda start, stop: counts[start:stop].sum(axis=1),
            len(counts),
            len(alpha) // 4,
            n_threads,
        )
        return alpha, np.concatenate(sums) + alpha.sum()

    def _log_table(
        self, counts: Reals, alpha: Reals, totals: Reals, scales: Any, n_threads: int | None
    ) -> Reals:
        # With nothing counted and nothing added, each column gets an equal share.
        divisors = np.where(totals > 0, totals, len(alpha))[:, None]
        groups = np.zeros(len(alpha), dtype=np.int32)
        return base.log_table(counts, alpha, groups, divisors, n_threads, scales)

    def _term(self, table: Reals) -> SumTerm:
        return SumTerm(SIGNED, table, len(self.columns), self.n_classes)

    def terms(self, settings: Settings, n_threads: int | None) -> Terms:
        alpha, totals = self._smoothing(self.counts, settings, n_threads)
        table = self._log_table(self.counts, alpha, totals, 1.0, n_threads)
        if not settings.has_zero_alpha:
            return Terms(self._term(table), table)
        zero_table = base.table_from((self.counts + alpha == 0).T & (totals > 0))
        zeros = ZeroRateTerm(SIGNED, zero_table, len(self.columns), self.n_classes)
        return Terms(self._term(table), table, zeros, zero_table)

    def log_probs(self, settings: Settings) -> Reals:
        n_columns = len(self.columns)
        return self.terms(settings, 1).log_probs(
            lambda table: table[:n_columns, : self.n_classes].T
        )

    def cell_scores(self, terms: Terms, row: Reals, settings: Settings) -> CellScores:
        n, counts = len(row), row[:, None]
        zeros = None if terms.zero_table is None else counts * terms.zero_table[:n]
        return CellScores(counts * terms.table[:n], zeros, np.isnan(row))

    def _trusted(self) -> float:
        # The smallest counts among a sample of cells stand for the smallest that a row adds.
        sample = self.counts.ravel()[:: self.counts.size // 4096 | 1]
        return base.trusted_count(sample)

    def held_out_term(
        self, settings: Settings, weights: Reals | None, n_threads: int | None
    ) -> Term:
        terms = self.terms(settings, n_threads)
        smoothing = self._smoothing(self.counts, settings, n_threads)
        return HeldOutSums(terms.finite, terms.zeros, self.counts, *smoothing, self._trusted())


class Complement(Multinomial):
    """The same tally. A class scores by how badly the other classes' counts explain the row."""

    kind = "complement"

    def _complements(self, n_threads: int | None) -> Reals:
        complements = np.empty(self.counts.shape)
        map_ranges(
            lambda start, stop: fill_complements(self.counts, complements, start, stop),
            len(self.columns),
            self.n_classes,
            n_threads,
        )
        return complements

    def _weights(self, complements: Reals, settings: Settings, n_threads: int | None) -> Reals:
        alpha, totals = self._smoothing(complements, settings, n_threads)
        table = self._log_table(complements, alpha, totals, -1.0, n_threads)
        if settings.norm:
            sums = table.sum(axis=0)
            table *= np.divide(
                1, sums, out=np.zeros_like(sums), where=(sums > 0) & (len(alpha) > 1)
            )
        return table

    def terms(self, settings: Settings, n_threads: int | None) -> Terms:
        table = self._weights(self._complements(n_threads), settings, n_threads)
        return Terms(self._term(table), table)

    def held_out_term(
        self, settings: Settings, weights: Reals | None, n_threads: int | None
    ) -> Term:
        complements = self._complements(n_threads)
        alpha, totals = self._smoothing(complements, settings, n_threads)
        return HeldOutSums(
            self._term(self._weights(complements, settings, n_threads)),
            None,
            complements,
            alpha,
            totals,
            self._trusted(),
            complement=True,
            log_sums=np.log(complements + alpha).sum(axis=1) if settings.norm else None,
        )
