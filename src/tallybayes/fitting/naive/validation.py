"""A plain classifier's scores of rows that it has counted: alone, or without a whole fold."""

import functools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ...arrays import Codes, Mask, Positions, Reals
from ...inputs.rows import Rows
from ...kernels.scoring.scorer import LOG_PROBA
from ...model.merging import merge_tallies
from ...model.settings import Settings
from ...model.tally import Tally
from ...parts.naive.part import naive_part
from ..companions import ALONE_SHARE
from ..evidence import ROUNDING
from ..groups import folds_of
from ..pool import Pool
from .folds import STAYS, Folds
from .leave_one_out import LeavingRows, recount, scores_of_rest

# The pool has about this many rows, or cells, but never fewer rows than the last number.
POOL_ROWS, POOL_CELLS, FEWEST_ROWS = 2**15, 2**23, 2**11
# With so many distinct rows, one fold is enough for a probe.
PLENTY_ROWS = 5000
# Stands in for the log of 0.
LEAST_LOG = -700.0


class Scores(NamedTuple):
    # Log probabilities, by row and class.
    logs: Reals
    # By row: its class, and its weight in the loss.
    codes: Codes
    weights: Reals

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))

    def take(self, rows: Positions) -> Self:
        return type(self)(self.logs[rows], self.codes[rows], self.weights[rows])

    def of_rows(self, n_rows: float) -> Self:
        """With weights that add up to so many independent rows."""
        return self._replace(weights=self.weights * (n_rows / (self.weights.sum() or 1)))

    def possible(self) -> Self:
        """With alpha=0 a row's own class can be impossible. No weight mends an infinite loss."""
        own = self.logs[np.arange(len(self.codes)), self.codes]
        return self._replace(weights=self.weights * (own > -np.inf))


class Fold(NamedTuple):
    # The tally of all other rows.
    rest: Tally
    # The fold's rows that can be scored, and their places in the pool.
    rows: Rows
    places: Positions
    # What the fold's leaving adds to each class, whatever the row.
    shifts: Reals


def pool_for(rows: Rows) -> Pool:
    return Pool.of(rows, max(min(POOL_ROWS, POOL_CELLS // rows.data.row_cells), FEWEST_ROWS))


def prior_weights(tally: Tally, codes: Codes, weights: Reals) -> Reals:
    """Rows stand for as much of their class as the prior expects, so that calibration keeps it."""
    totals = np.bincount(codes, weights, len(tally.classes))
    return weights / np.where(totals > 0, totals, 1)[codes] * tally.prior()[codes]


class Validation:
    """Only a pool of the rows is scored, under any settings that suit the tally's counts."""

    def __init__(
        self, tally: Tally, rows: Rows, groups: Codes | None, n_threads: int | None
    ) -> None:
        self.tally, self.rows, self.n_threads = tally, rows, n_threads
        self.pool = pool = pool_for(rows)
        part, codes = naive_part(tally.parts), pool.rows.codes
        # By row of the pool: the weight of one of the rows that it is, and its fold.
        self.one_row = pool.one_row(np.arange(len(codes)))
        self.group_folds = None if groups is None else folds_of(groups)
        if self.group_folds is None:
            self.one_row[self.folds.is_frequent & (self.one_row > 1)] = 1
            self.of_rows = self.folds.of_rows
        else:
            self.of_rows = self.group_folds[pool.positions]
        self.numbers = np.unique(self.of_rows[self.of_rows != STAYS]).tolist()
        self.sizes = pool.weights / self.one_row
        self.fewest_rows = max((family.min_class_rows for family, _ in part.families()), default=2)
        in_loss = self._has_rows(self.sizes, self.fewest_rows) & (tally.baseline().scores > -np.inf)
        self.n_rows = self.sizes[in_loss[codes]].sum()
        self.weights = prior_weights(tally, codes, pool.weights * pool.stand_for * in_loss[codes])
        self._counted_folds: dict[int, Fold] = {}

    @functools.cached_property
    def folds(self) -> Folds:
        return Folds.of(self.pool, naive_part(self.tally.parts))

    @property
    def n_equals(self) -> float:
        """How many times a row comes on average, where chance does not explain that."""
        return self.folds.n_rows / self.folds.n_unequal

    def alone(self, settings: Settings) -> Scores:
        logs = self._leaving.scores(settings, LOG_PROBA, keeps_reading=True)
        return Scores(logs, self.pool.rows.codes, self.weights).of_rows(self.n_rows)

    def without_groups(self, settings: Settings) -> Scores:
        pieces = [self._scores_in(self._fold(number), settings) for number in self.numbers]
        return Scores.joined(pieces).of_rows(self.n_rows)

    def without_companions(self, settings: Settings) -> Scores:
        """Rows mostly leave with their fold, and now and then alone."""
        pieces, own = [], self.weights.copy()
        for fold in map(self._fold, self.numbers):
            scores = self._scores_in(fold, settings)
            pieces.append(scores._replace(weights=(1 - ALONE_SHARE) * scores.weights))
            own[fold.places] *= ALONE_SHARE
        pieces.append(self.alone(settings)._replace(weights=own))
        return Scores.joined(pieces).of_rows(self.n_rows / self.n_equals)

    def probe(self, settings: Settings, alone: Scores) -> list[Scores]:
        """Some rows' scores from `alone`, and the same rows' without their fold. Or nothing."""
        # Rows that repeat show less, and are the likeliest to vouch for each other.
        repeats = self.folds.n_rows / self.folds.n_distinct
        n_folds = 1 if self.folds.n_distinct >= PLENTY_ROWS else round(2 * repeats**2)
        pairs = []
        for fold in map(self._fold, self.numbers[:n_folds]):
            before = alone.take(fold.places).possible()
            if before.weights.any():
                logs = self._scores_in(fold, settings).logs
                before = _without_worst(self.folds.clusters[fold.places], logs, before)
                pairs.append((before, before._replace(logs=logs)))
        return [Scores.joined(pieces) for pieces in zip(*pairs, strict=True)]

    def _has_rows(self, sizes: Reals, n_rows: int) -> Mask:
        """Which classes have so many."""
        counts = np.bincount(self.pool.rows.codes, sizes * self.pool.stand_for, self.rows.n_classes)
        return counts > n_rows - ROUNDING

    @functools.cached_property
    def _leaving(self) -> LeavingRows:
        pool, leaving = self.pool, self.pool.rows
        if leaving.weights is not None:
            leaving = leaving._replace(weights=self.one_row)
        staying = [self._outside] if self._outside else []
        if (self.sizes > 1).any():
            staying.append(pool.rows._replace(weights=pool.weights - self.one_row))
        return LeavingRows(self.tally, leaving, staying, self.n_threads)

    @functools.cached_property
    def _outside(self) -> Rows | None:
        """All rows, of which those in the pool have no weight. None if that leaves none."""
        outside = _without(self.rows, self.pool.positions)
        return outside if np.any(outside.weights) else None

    @functools.cached_property
    def _outside_tally(self) -> Tally | None:
        return recount(self.tally, [self._outside], self.n_threads) if self._outside else None

    def _fold(self, number: int) -> Fold:
        if number not in self._counted_folds:
            is_member, pool = self.of_rows == number, self.pool
            # So many stay when a row of the smallest class in the loss leaves alone.
            has_class = self._has_rows(self.sizes * ~is_member, self.fewest_rows - 1)
            places = np.flatnonzero(is_member & has_class[pool.rows.codes])
            rest, rows = self._rest(number), pool.rows.take(places)
            self._counted_folds[number] = Fold(
                rest, rows, places, _outlier_shifts(self.tally, rest)
            )
        return self._counted_folds[number]

    def _rest(self, number: int) -> Tally:
        """Counted afresh, as a subtraction can lose all digits to one outlier."""
        if self.group_folds is not None:
            others = _without(self.rows, self.group_folds == number)
            return recount(self.tally, [others], self.n_threads)
        others = _without(self.pool.rows, self.of_rows == number)
        rest = recount(self.tally, [others], self.n_threads)
        if self._outside_tally:
            return merge_tallies([rest, self._outside_tally], self.n_threads)
        return rest

    def _scores_in(self, fold: Fold, settings: Settings) -> Scores:
        logs = np.empty((0, self.rows.n_classes))
        if len(fold.places):
            # Under the whole tally's prior: a fold that is rich in a class leaves the rest poor.
            whole, rest = self.tally.with_settings(settings), fold.rest.with_settings(settings)
            has_rows = rest.class_count > 0
            baseline = np.where(has_rows, whole.baseline().scores, rest.baseline().scores)
            baseline -= fold.shifts
            logs = scores_of_rest(whole, rest, baseline, fold.rows.data, LOG_PROBA, self.n_threads)
        return Scores(logs, fold.rows.codes, self.weights[fold.places])


def _outlier_shifts(whole: Tally, rest: Tally) -> Reals:
    """An outlier takes its class's variance with it, which raises that class in all of the fold's
    rows. New rows will meet the whole tally, so that is no fault of the probabilities."""
    pairs = zip(naive_part(whole.parts).families(), naive_part(rest.parts).families(), strict=True)
    shifts = [family.outlier_shifts(counts, left) for (family, counts), (_, left) in pairs]
    return sum(shifts, np.zeros(len(whole.classes)))


def _without_worst(clusters: Codes, logs: Reals, before: Scores) -> Scores:
    """No weight for the cluster that loses most, as all its rows are one piece of luck."""
    own = np.arange(len(clusters)), before.codes
    drops = np.maximum(before.logs[own], LEAST_LOG) - np.maximum(logs[own], LEAST_LOG)
    worst = np.bincount(clusters, before.weights * drops).argmax()
    return before._replace(weights=before.weights * (clusters != worst))


def _without(rows: Rows, gone: Positions | Mask) -> Rows:
    weights = np.ones(len(rows.codes)) if rows.weights is None else rows.weights.copy()
    weights[gone] = 0
    return rows._replace(weights=weights)
