"""What the two categorical families share: a tally with a slot for each level of each column."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from ..arrays import Codes, Mask, Positions, Reals
from ..inputs.base import describe_column
from ..kernels.blocks import dense_reader
from ..kernels.counting import LevelCounter
from ..kernels.decoding import Leveler
from ..kernels.held_out_counts import HeldOutLevels
from ..kernels.likelihood import LevelTerm, Term
from . import base
from .base import CellScores, Family, Terms
from .settings import Settings

# In one column. float32 holds every code below it exactly.
MAX_LEVELS = 2**24


class Levels(Family):
    counts: Reals
    widths: Positions
    # Column j has widths[j] slots from offsets[j] on. Those up to the next column's stay empty.
    offsets: Positions

    def lay_out(self, columns: Positions, n_classes: int, widths: Positions) -> None:
        # A spare slot takes missing cells. The sum is never a multiple of 8, or the commonest
        # levels of all columns would evict each other from the cache.
        padded = widths + 1 + (widths % 8 == 7)
        self.offsets = np.zeros(len(widths) + 1, dtype=np.intp)
        padded.cumsum(out=self.offsets[1:])
        self.counts = base.zeros(n_classes, int(self.offsets[-1]), "levels")
        self.columns, self.n_classes, self.widths = columns, n_classes, widths

    def leveler(self) -> Leveler:
        return Leveler(self.offsets, self.widths)

    def live_slots(self) -> Positions:
        return self.slots_from(self.offsets[:-1], self.widths)

    def spare_slots(self) -> Positions:
        return self.slots_from(self.offsets[:-1] + self.widths, np.diff(self.offsets) - self.widths)

    def slots_from(self, starts: Positions, widths: Positions) -> Positions:
        """Runs of slots, one after another."""
        return np.repeat(starts - (widths.cumsum() - widths), widths) + np.arange(widths.sum())

    def copy_slots(self, counts: Reals, starts: Positions, widths: Positions) -> None:
        """Fill the first `widths` slots of each column from another layout."""
        sources, targets = (self.slots_from(first, widths) for first in (starts, self.offsets[:-1]))
        for ours, theirs in zip(self.counts, counts, strict=True):
            ours[targets] = theirs.take(sources)

    def counts_of(self, keep: Mask) -> Reals:
        return self.counts.compress(np.repeat(keep, np.diff(self.offsets)), axis=1)

    def sum_by_column(self, values: np.ndarray) -> Reals:
        """Sum over each column's slots, along the last axis."""
        return np.add.reduceat(values, self.offsets[:-1], axis=-1)

    @property
    def n_cells(self) -> int:
        return self.counts.size

    def counter(self, settings: Settings) -> LevelCounter:
        return LevelCounter(self.leveler(), self.counts)

    def observed(self) -> Mask:
        seen = self.sum_by_column(self.counts[:1])[0] > 0
        return seen if seen.all() else self.sum_by_column(self.counts).max(axis=0) > 0

    def level_counts(self) -> tuple[Reals, Positions]:
        return self.counts, self.offsets

    def level_log_probs(self, settings: Settings) -> Reals:
        n_slots = self.counts.shape[1]
        logs = self.terms(settings, 1).log_probs(lambda table: table[:n_slots, : self.n_classes].T)
        logs[:, self.spare_slots()] = -np.inf
        return logs

    def by_column(self, values: Reals) -> list[Reals]:
        """Cut an array laid out like the tally into columns, each with its levels in order."""
        ends = self.offsets[:-1] + self.widths
        return [values[:, first:stop] for first, stop in zip(self.offsets, ends, strict=False)]

    def check_scorable(self, settings: Settings, names: tuple[str, ...] | None) -> None:
        if settings.alpha.ndim and (wrong := self.widths != len(settings.alpha)).any():
            raise ValueError(
                f"alpha has a concentration for each of {len(settings.alpha)} levels, but "
                f"{describe_column(names, self.columns[wrong][0])} has {self.widths[wrong][0]}. "
                "Give one concentration per level, or a single one."
            )

    def slot_alphas(self, settings: Settings) -> Reals:
        alpha = np.zeros(self.counts.shape[1])
        per_level = np.tile(settings.alpha, len(self.columns)) if settings.alpha.ndim else None
        alpha[self.live_slots()] = settings.alpha if per_level is None else per_level
        return alpha

    def skipped_slots(self) -> Positions:
        """The slots that add nothing to any score."""
        return self.spare_slots()

    def terms(self, settings: Settings, n_threads: int | None) -> Terms:
        alpha, leveler = self.slot_alphas(settings), self.leveler()
        groups: Codes = np.repeat(
            np.arange(len(self.widths), dtype=np.int32), np.diff(self.offsets)
        )
        totals = self.sum_by_column(self.counts) + self.sum_by_column(alpha)
        # With nothing counted and nothing added, each level gets 1 / K.
        divisors = np.where(totals > 0, totals, np.maximum(self.widths, 1))
        tables = [base.log_table(self.counts, alpha, groups, divisors, n_threads)]
        if settings.has_zero_alpha:
            impossible = (self.counts + alpha == 0) & (totals > 0)[:, groups]
            tables.append(base.table_from(impossible.T))
        skipped = self.skipped_slots()
        parts: list = []
        for table in tables:
            table[skipped] = 0
            parts += [LevelTerm(leveler, table, self.n_classes), table]
        return Terms(*parts)

    def cell_scores(self, terms: Terms, row: Reals, settings: Settings) -> CellScores:
        levels = np.empty((1, len(row)), dtype=np.int32)
        self.leveler().write_levels(dense_reader(row[None]), levels)
        skipped = (levels[0] < 0) | (levels[0] >= self.widths)
        slots = self.offsets[:-1] + np.where(skipped, 0, levels[0])
        zeros = None if terms.zero_table is None else terms.zero_table[slots]
        return CellScores(terms.table[slots], zeros, skipped)

    def lone_slot_weights(self) -> Reals | None:
        """Each slot's weight, if a level that only one row has is unseen without that row."""
        return None

    def held_out_term(
        self, settings: Settings, weights: Reals | None, n_threads: int | None
    ) -> Term:
        terms, alpha = self.terms(settings, n_threads), self.slot_alphas(settings)
        return HeldOutLevels(
            terms.finite,
            terms.zeros,
            self.counts,
            self.sum_by_column(self.counts),
            alpha,
            self.sum_by_column(alpha),
            self.lone_slot_weights(),
            base.trusted_count(weights),
        )

    def live_counts(self) -> Reals:
        return self.counts.take(self.live_slots(), axis=1)

    def filled_from(self, arrays: Mapping[str, np.ndarray], class_count: Reals) -> Self:
        live = self.live_slots()
        self.counts[:, live] = base.restored_counts(arrays, "counts", (self.n_classes, len(live)))
        base.require_within(self.sum_by_column(self.counts), class_count)
        return self
