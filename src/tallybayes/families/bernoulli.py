"""Binary features."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..inputs import Input
from ..kernels.blocks import Reader
from ..kernels.counting import BitCounter
from ..kernels.decoding import Binarizer
from ..kernels.held_out_counts import HeldOutBits
from ..kernels.likelihood import BitTerm, Term, new_table
from ..kernels.tables import fill_bit_table
from ..threads import map_ranges
from . import base
from .base import CellScores, Family, Survey, Terms
from .settings import Settings


class Bernoulli(Family):
    """Counts ones and leaves zeros implicit, so that a sparse row costs only what it stores.

    Zeros are `totals` less `marked`, as `BitCounter` explains. Until it must differ, `marked` is
    the same array as `ones`.
    """

    kind = "bernoulli"

    def __init__(self, columns: Positions, totals: Reals, ones: Reals, marked: Reals) -> None:
        self.columns, self.n_classes = columns, len(totals)
        self.totals, self.ones, self.marked = totals, ones, marked

    @classmethod
    def empty(cls, columns: Positions, n_classes: int, *, has_marks: bool) -> Self:
        ones = base.zeros(n_classes, len(columns))
        return cls(columns, np.zeros(n_classes), ones, np.zeros(ones.shape) if has_marks else ones)

    @property
    def has_marks(self) -> bool:
        return self.marked is not self.ones

    @property
    def zeros(self) -> Reals:
        return self.totals[:, None] - self.marked

    @classmethod
    def start(
        cls, columns: Positions, n_classes: int, settings: Settings, survey: Survey, earlier: Any
    ) -> Self:
        return cls.empty(columns, n_classes, has_marks=False)

    def blank(self, n_classes: int, other: Self | None = None) -> Self:
        has_marks = self.has_marks or (other is not None and not self.has_room_for(other))
        return self.empty(base.united_columns(self, other), n_classes, has_marks=has_marks)

    def has_room_for(self, other: Self) -> bool:
        return super().has_room_for(other) and self.has_marks >= other.has_marks

    def add(self, other: Self, classes: Positions) -> None:
        places = base.places_of(other, self)
        self.totals[classes] += other.totals
        base.add_into(self.ones, other.ones, classes, places)
        if self.has_marks:
            # To the other's rows, a column that it lacks was missing.
            marked = np.repeat(other.totals[:, None], len(self.columns), axis=1)
            marked[:, slice(None) if places is None else places] = other.marked
            base.add_into(self.marked, marked, classes, None)

    def select(self, keep: Mask) -> Self:
        ones = self.ones.compress(keep, axis=1)
        marked = self.marked.compress(keep, axis=1) if self.has_marks else ones
        return type(self)(self.columns[keep], self.totals.copy(), ones, marked)

    @property
    def n_cells(self) -> int:
        return self.ones.size * (1 + self.has_marks)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        marked = {"marked": self.marked} if self.has_marks else {}
        return {"has_marks": self.has_marks}, {"totals": self.totals, "ones": self.ones, **marked}

    @classmethod
    def restore(
        cls,
        columns: Positions,
        class_count: Reals,
        facts: Mapping[str, Any],
        arrays: Mapping[str, np.ndarray],
    ) -> Self:
        shape = (len(class_count), len(columns))
        totals = base.restored_counts(arrays, "totals", shape[:1])
        ones = base.restored_counts(arrays, "ones", shape)
        marked = base.restored_array(arrays, "marked", shape) if facts["has_marks"] else ones
        family = cls(columns, totals, ones, marked)
        base.require((family.zeros >= 0).all(), "a column has more ones than its class has rows")
        base.require_within(np.column_stack([totals, ones + family.zeros]), class_count)
        return family

    def read(self, data: Input, matched: dict[int, bool] | None = None) -> Reader:
        reader = super().read(data)
        if not data.keeps_dtype and (narrow := data.narrow_floats()):
            sizes = np.full(data.n_columns, 8, dtype=np.uint8)
            for dtype, columns in narrow.items():
                sizes[columns] = dtype.itemsize
            reader.widened_from(sizes[self.columns])
        return reader

    def counter(self, settings: Settings) -> BitCounter:
        marked = self.marked if self.has_marks else None
        return BitCounter(Binarizer(settings.binarize), self.totals, self.ones, marked)

    def widened(self, settings: Settings, survey: Survey) -> Self:
        return self.empty(self.columns, self.n_classes, has_marks=True)

    def observed(self) -> Mask:
        return (self.ones + self.zeros).max(axis=0) > 0

    def objection(self, value: float, settings: Settings) -> tuple[str, str]:
        remedy = (
            "Set binarize to a threshold." if settings.kind else "Give it another of the kinds."
        )
        return "A binary feature must be 0, 1 or missing", remedy

    def level_counts(self) -> tuple[Reals, Positions]:
        """The tally as two levels a column, and where each column starts."""
        counts = np.stack([self.zeros, self.ones], axis=2).reshape(self.n_classes, -1)
        return counts, np.arange(0, counts.shape[1] + 1, 2)

    def level_log_probs(self, settings: Settings) -> Reals:
        """Smoothed log probabilities, laid out like `level_counts`."""

        terms, logs = self.terms(settings, 1).of_classes(slice(self.n_classes)), []
        for bit in (0.0, 1.0):
            finite, zeros, _ = _cell_scores(terms, np.full(len(self.columns), bit))
            logs.append((finite if zeros is None else np.where(zeros > 0, -np.inf, finite)).T)
        return np.stack(logs, axis=2).reshape(self.n_classes, -1)

    def _alphas(self, settings: Settings) -> tuple[Reals, Reals]:
        for_ones = base.per_column(settings.alpha, self.columns)
        if settings.alpha_for_zeros is None:
            return for_ones, for_ones
        return for_ones, np.full_like(for_ones, settings.alpha_for_zeros)

    def terms(self, settings: Settings, n_threads: int | None) -> Terms:
        n_classes, n_columns = self.ones.shape
        decoder = Binarizer(settings.binarize)
        for_ones, for_zeros = self._alphas(settings)
        table, zero_table = new_table(n_columns, self.n_classes), None
        sums = map_ranges(
            lambda start, stop: fill_bit_table(
                self.totals, self.ones, self.marked, for_ones, for_zeros, table, start, stop
            ),
            n_columns,
            self.n_classes,
            n_threads,
        )
        zeros = None
        if settings.has_zero_alpha:
            no_ones, no_zeros = (self.ones + for_ones == 0).T, (self.zeros + for_zeros == 0).T
            zero_table = base.table_from(1.0 * no_ones - no_zeros)
            never_zero = no_zeros & ~no_ones
            zeros = BitTerm(
                decoder,
                zero_table,
                n_columns,
                never_zero.sum(axis=0),
                lambda: base.table_from(never_zero),
            )
        finite = BitTerm(
            decoder,
            table,
            n_columns,
            np.sum(sums, axis=0),
            lambda: base.table_from(_log_probs_of_zero(table, zero_table)[:n_columns, :n_classes]),
        )
        return Terms(finite, table, zeros, zero_table)

    def cell_scores(self, terms: Terms, row: Reals, settings: Settings) -> CellScores:
        return _cell_scores(terms, np.where(np.isnan(row), np.nan, row > (settings.binarize or 0)))

    def held_out_term(
        self, settings: Settings, weights: Reals | None, n_threads: int | None
    ) -> Term:
        terms = self.terms(settings, n_threads)
        is_whole = weights is None or (weights.sum() < 2**53 and not (weights % 1).any())
        return HeldOutBits(
            terms.finite,
            terms.zeros,
            self.totals,
            self.ones,
            self.marked,
            *self._alphas(settings),
            base.trusted_count(weights),
            is_whole,
        )


def _log_probs_of_zero(odds: Reals, surplus: Reals | None) -> Reals:
    """The finite part, from the log odds of a 1. `surplus` is 1 where a 1 is impossible, and -1
    where a 0 is."""
    logs = -(np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds))))
    return logs if surplus is None else np.where(surplus > 0, 0, np.where(surplus < 0, -odds, logs))


def _cell_scores(terms: Terms, bits: Reals) -> CellScores:
    odds, is_one = terms.table[: len(bits)], bits[:, None] == 1
    surplus = None if terms.zero_table is None else terms.zero_table[: len(bits)]
    zeros = None if surplus is None else np.maximum(np.where(is_one, surplus, -surplus), 0)
    return CellScores(_log_probs_of_zero(odds, surplus) + odds * is_one, zeros, np.isnan(bits))
