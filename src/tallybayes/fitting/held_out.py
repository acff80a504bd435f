"""A plain classifier's scores of rows that it has counted: alone, or without a whole fold."""

import functools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Codes, Mask, Positions, Reals
from ..inputs.rows import Rows
from ..inputs.sampling import draw_stretches
from ..kernels.scoring.scorer import LOG_PROBA
from ..model.merging import merge_tallies
from ..model.settings import Settings
from ..model.tally import Tally
from ..parts.naive.likeness import NaiveLikeness
from ..parts.naive.part import naive_part
from ..parts.patterns import Patterns
from .clusters import clusters_of
from .companions import ALONE_SHARE, EQUALS_SHARE
from .groups import folds_of
from .leave_one_out import LeavingRows, recount, scores_of_rest
from .pool import Pool

# The pool has about this many rows, or cells, but never fewer rows than the last number.
POOL_ROWS, POOL_CELLS, FEWEST_ROWS = 2**16, 2**23, 2**11
# Each fold costs a model for each alpha, so clusters make fewer than the user's groups do.
CLUSTER_FOLDS = 5
# In place of a fold, for rows that never leave in one.
STAYS = -1
# A second fold is probed if the first has fewer rows than this.
PROBED_ROWS = 1000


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
        return type(self)(*(array[rows] for array in self))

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


def pool_for(rows: Rows) -> Pool:
    n_wanted = max(min(POOL_ROWS, POOL_CELLS // rows.data.row_cells), FEWEST_ROWS)
    chosen, stand_for = draw_stretches(rows.codes, rows.weights, n_wanted)
    return Pool(rows if len(chosen) == len(rows.codes) else rows.take(chosen), chosen, stand_for)


def prior_weights(tally: Tally, codes: Codes, weights: Reals) -> Reals:
    """Rows stand for as much of their class as the prior expects, so that calibration keeps it."""
    totals = np.bincount(codes, weights, len(tally.classes))
    return weights / np.where(totals > 0, totals, 1)[codes] * tally.prior()[codes]


class HeldOut:
    """Only a pool of the rows is scored, under any settings that suit the tally's counts."""

    def __init__(
        self, tally: Tally, rows: Rows, groups: Codes | None, n_threads: int | None
    ) -> None:
        self.tally, self.rows, self.groups, self.n_threads = tally, rows, groups, n_threads
        self.pool = pool = pool_for(rows)
        self.likeness = NaiveLikeness(naive_part(tally.parts), pool.rows.data)
        self.patterns = Patterns([self.likeness], pool.weights, pool.total_weight)
        # So much weight on one row of X is no copy, but a line in a table of frequencies.
        is_common = self.patterns.weights > max(EQUALS_SHARE * pool.total_weight, 1)
        self.is_common = is_common.take(self.patterns.of_rows)
        everyone = np.arange(len(pool.positions))
        self.one_row = np.where(self.is_common, pool.weights.clip(max=1), pool.one_row(everyone))
        # How many rows each one is.
        self.sizes = pool.weights / self.one_row
        families = naive_part(tally.parts).families()
        self.fewest_rows = max((family.min_class_rows for family, _ in families), default=2)
        codes = pool.rows.codes
        in_loss = self._has_rows(self.sizes, self.fewest_rows) & (tally.baseline().scores > -np.inf)
        self.n_rows = self.sizes[in_loss[codes]].sum()
        self.weights = prior_weights(tally, codes, pool.weights * pool.stand_for * in_loss[codes])
        self._folds: dict[int, Fold] = {}

    def alone(self, settings: Settings) -> Scores:
        logs = self._leaving.scores(settings, LOG_PROBA)
        return Scores(logs, self.pool.rows.codes, self.weights).of_rows(self.n_rows)

    def among_strangers(self, settings: Settings) -> Scores:
        """Without their groups. If there are none: mostly without their clusters, and else alone."""
        folds = [self._fold(number) for number in self._fold_numbers]
        pieces = [self._scores_in(fold, settings) for fold in folds]
        if self.groups is not None:
            return Scores.joined(pieces).of_rows(self.n_rows)
        own = self.weights.copy()
        for fold in folds:
            own[fold.places] *= ALONE_SHARE
        pieces = [piece._replace(weights=(1 - ALONE_SHARE) * piece.weights) for piece in pieces]
        scores = Scores.joined([*pieces, self.alone(settings)._replace(weights=own)])
        # Equal rows are one piece of luck.
        n_distinct = np.count_nonzero(~self.is_common[self.patterns.firsts])
        return scores.of_rows(min(self.n_rows, n_distinct + self.sizes[self.is_common].sum()))

    def probe(self, settings: Settings, alone: Scores) -> tuple[Scores, Scores] | None:
        """Some rows' scores from `alone`, and the same rows' without their fold."""
        n_folds = 1 if len(self.weights) >= CLUSTER_FOLDS * PROBED_ROWS else 2
        pairs = []
        for fold in map(self._fold, self._fold_numbers[:n_folds]):
            before = alone.take(fold.places).possible()
            if before.weights.any():
                logs = self._scores_in(fold, settings).logs
                pairs.append((before, before._replace(logs=_without_shift(logs, before))))
        return tuple(map(Scores.joined, zip(*pairs, strict=True))) or None

    def _has_rows(self, sizes: Reals, n_rows: int) -> Mask:
        """Which classes have so many."""
        counts = np.bincount(self.pool.rows.codes, sizes * self.pool.stand_for, self.rows.n_classes)
        return counts > n_rows - 1e-9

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
        """All rows, of which those in the pool have no weight."""
        if (self.pool.stand_for == 1).all():
            return None
        return _without(self.rows, self.pool.positions)

    @functools.cached_property
    def _outside_tally(self) -> Tally | None:
        return self._outside and recount(self.tally, [self._outside], self.n_threads)

    @functools.cached_property
    def _group_folds(self) -> Codes:
        assert self.groups is not None
        return folds_of(self.groups)

    @functools.cached_property
    def _pool_folds(self) -> Codes:
        if self.groups is not None:
            return self._group_folds[self.pool.positions]
        clusters = clusters_of(self.pool, self.likeness, self.patterns)
        return np.where(self.is_common, STAYS, clusters % CLUSTER_FOLDS)

    @functools.cached_property
    def _fold_numbers(self) -> list[int]:
        return np.unique(self._pool_folds[self._pool_folds != STAYS]).tolist()

    def _fold(self, number: int) -> Fold:
        if number not in self._folds:
            is_member, pool = self._pool_folds == number, self.pool
            # Leaving alone, a row of the smallest class in the loss leaves as many.
            has_class = self._has_rows(self.sizes * ~is_member, self.fewest_rows - 1)
            places = np.flatnonzero(is_member & has_class[pool.rows.codes])
            self._folds[number] = Fold(self._rest(number), pool.rows.take(places), places)
        return self._folds[number]

    def _rest(self, number: int) -> Tally:
        """Counted afresh, as a subtraction can lose all digits to one outlier."""
        if self.groups is not None:
            others = _without(self.rows, self._group_folds == number)
            return recount(self.tally, [others], self.n_threads)
        others = _without(self.pool.rows, self._pool_folds == number)
        rest = recount(self.tally, [others], self.n_threads)
        if self._outside_tally:
            return merge_tallies([rest, self._outside_tally], self.n_threads)
        return rest

    def _scores_in(self, fold: Fold, settings: Settings) -> Scores:
        logs = np.empty((0, self.rows.n_classes))
        if len(fold.places):
            # Under the whole tally's prior: a fold that is rich in a class leaves the rest poor.
            whole, rest = self.tally.with_settings(settings), fold.rest.with_settings(settings)
            baseline = np.where(
                rest.class_count > 0, whole.baseline().scores, rest.baseline().scores
            )
            logs = scores_of_rest(whole, rest, baseline, fold.rows.data, LOG_PROBA, self.n_threads)
        return Scores(logs, fold.rows.codes, self.weights[fold.places])


def _without_shift(logs: Reals, before: Scores) -> Reals:
    """Less what a class has gained in most rows, as it does when an outlier leaves with a fold."""
    with np.errstate(invalid="ignore"):
        gains = np.nan_to_num(logs - before.logs, posinf=0, neginf=0)
    gains -= gains.mean(axis=1, keepdims=True)
    return logs - np.quantile(gains, 0.5, axis=0, weights=before.weights, method="inverted_cdf")


def _without(rows: Rows, gone: Positions | Mask) -> Rows:
    weights = np.ones(len(rows.codes)) if rows.weights is None else rows.weights.copy()
    weights[gone] = 0
    return rows._replace(weights=weights)
