"""Learn both steps' weights, from the texts that a tally has counted or from new ones."""

from collections.abc import Iterable
from typing import cast

import numpy as np
import scipy.sparse
import scipy.special

from ...arrays import Codes, Positions, Reals
from ...inputs.label_sets import LabelSets
from ...inputs.rows import Rows
from ...inputs.sampling import draw_stretches, new_generator
from ...model.tally import Tally
from ...model.weighting import Weighting
from ...parts.multilabel.part import MultiLabelPart
from ...parts.multilabel.steps import (
    FIRST_FLOORS,
    N_BASES,
    SECOND_FLOORS,
    Step,
    first_features,
    rivalry,
    second_features,
    steps_of,
    sums_of_others,
    weighed,
)
from ...parts.reading import Runs
from ..evidence import runs_with_companions
from ..groups import folds_of, without_each_fold
from ..pool import Pool
from .pairs import Pairs, Trial, pairs_of
from .regression import Penalty, Problem, regress

# More texts than so many, or with more bytes or more texts times labels, hardly change the weights.
SCORED_ROWS, SCORED_BYTES, SCORED_CELLS = 8000, 3 * 2**19, 2**21
# So many are scored whatever they cost.
FEWEST_ROWS = 200
# At least so many are scored once more, without their companions leaving.
FEWEST_ALONE = 256
# How hard a weight is pulled to its default, in nats for a change of 1 in a usual pair's log odds.
PULL = 1.0
# What fewer texts say of the weights does not hold once `partial_fit` has brought more, so all
# pulls grow as they get fewer.
PLENTY_ROWS = 100
# How hard a label's offsets are pulled, in each step: the last is that of its intercept.
OFFSET_PULLS = (0.5,), (10.0, 5.0, 0.5)
# Keeps a feature that is always 0 at its default.
LEAST_PULL = 1e-6


def with_fitted_weights(
    tally: Tally,
    rows: Rows,
    n_threads: int | None,
    *,
    groups: Codes | None = None,
    stand_for: Reals | None = None,
) -> Tally:
    """`rows` are those that it has counted or, with `stand_for`, stretches of them."""
    pool = Pool.for_parts(rows, tally.parts, stand_for)
    scored, weights = _scored_rows(tally, pool)
    if groups is None:
        trials: Iterable[Trial] = [_without_companions(tally, pool, scored, weights, n_threads)]
    else:
        among_all = pool.positions[scored]
        folds = without_each_fold(tally, rows, folds_of(groups), among_all, n_threads)
        trials = (_of_strangers(rest, rows, among_all[own], weights[own]) for rest, own in folds)
    return tally.replace(parts=tally.parts, weighting=_fit(tally, trials, n_threads))


def calibrated(tally: Tally, rows: Rows, n_threads: int | None) -> Weighting:
    """From rows that the tally has not counted, whose classes are numbered as its own."""
    pool = Pool.for_parts(rows, tally.parts)
    trial = _of_strangers(tally, pool.rows, *_scored_rows(tally, pool))
    return _fit(tally, [trial], n_threads)


def part_of(tally: Tally) -> MultiLabelPart:
    return cast(MultiLabelPart, tally.parts[0])


def sets_of(rows: Rows) -> LabelSets:
    return cast(LabelSets, rows.labels)


def _scored_rows(tally: Tally, pool: Pool) -> tuple[Positions, Reals]:
    """And their weights in the loss, which come to their number."""
    part, stands_for = part_of(tally), pool.weights * pool.stand_for
    affordable = min(
        part.rows_in(SCORED_BYTES, pool.rows.data), SCORED_CELLS // pool.rows.n_classes
    )
    n_wanted = max(min(SCORED_ROWS, affordable), FEWEST_ROWS)
    scored, factors = draw_stretches(pool.rows.codes, stands_for, n_wanted, part.scored_together)
    weights = stands_for[scored] * factors
    return scored, weights / weights.sum() * pool.sizes[scored].sum()


def _of_strangers(tally: Tally, rows: Rows, scored: Positions, weights: Reals) -> Trial:
    no_sets = scipy.sparse.csr_array((1, rows.n_classes), dtype=bool)
    given = sets_of(rows).members[scored]
    return Trial(part_of(tally), rows.data, Runs.of_strangers(scored), weights, no_sets, given)


def _without_companions(
    tally: Tally, pool: Pool, scored: Positions, weights: Reals, n_threads: int | None
) -> Trial:
    """To find a text's companions, each distinct set of labels passes for a class."""
    part, labels = part_of(tally), sets_of(pool.rows)
    members = labels.with_class_of_all()
    keys = new_generator().integers(2**64, size=pool.rows.n_classes, dtype=np.uint64)
    fingerprints = np.add.reduceat(keys.take(members.indices), members.indptr[:-1])
    classes, firsts, codes = np.unique(fingerprints, return_index=True, return_inverse=True)
    by_set = Rows(pool.rows.data, classes, codes.astype(np.int32), pool.rows.weights)
    readings = [part.read(by_set.data, n_threads)]
    all_runs, weights, n_copies = runs_with_companions(
        readings, pool._replace(rows=by_set), scored, weights, part.recurring_share, FEWEST_ALONE
    )
    if pool.misses_copies(n_copies):
        part = part.count(pool.rows, n_threads, is_all_data=False)
    runs = Runs.joined(all_runs)
    return Trial(part, by_set.data, runs, weights, members[firsts], labels.members[runs.scored])


def _fit(tally: Tally, trials: Iterable[Trial], n_threads: int | None) -> Weighting:
    """Weights and offsets are pulled to those that the tally has."""
    if not len(tally.classes):
        return tally.weighting
    (weights,), pieces, n_runs, n_rows = tally.weighting.weights, [], 0, 0.0
    for trial in trials:
        pieces.append(pairs_of(trial, weights, n_runs, n_threads))
        n_runs, n_rows = n_runs + len(trial.weights), n_rows + trial.weights.sum()
    pairs = Pairs.joined(pieces)
    pairs = pairs._replace(weights=_weights_in_loss(pairs))
    if not pairs.weights.any():
        return tally.weighting
    centres = steps_of(weights, tally.weighting.offsets)
    first, second = _both_steps(part_of(tally), pairs, centres, 1 + PLENTY_ROWS / n_rows)
    offsets = np.zeros(tally.weighting.offsets.shape)
    offsets[:, :-1] = np.concatenate([first.offsets, second.offsets])
    return Weighting((np.concatenate([first.weights, second.weights]),), offsets)


def _both_steps(
    part: MultiLabelPart, pairs: Pairs, centres: tuple[Step, Step], stiffness: float
) -> tuple[Step, Step]:
    used, rates = np.flatnonzero(pairs.weights), part.rates().take(pairs.labels)

    def fitted(number: int, columns: list[np.ndarray], floors: Reals) -> Step:
        features = np.column_stack([column[used] for column in columns])
        problem = Problem(features, pairs.labels[used], pairs.is_given[used], pairs.weights[used])
        pulls = stiffness**2 * _pulls(problem), stiffness * np.array(OFFSET_PULLS[number])
        return regress(problem, Penalty(centres[number], *pulls), floors)

    others = np.broadcast_arrays(*first_features(rates, pairs.lengths, sum(part.settings.wanted)))
    first = fitted(0, [pairs.bases, *others], FIRST_FLOORS)
    odds = np.einsum("pk,k->p", pairs.bases, first.weights[:N_BASES].astype(np.float32))
    odds = odds + weighed(first.weights[N_BASES:], others) + first.offsets[0].take(pairs.labels)
    shares = pairs.stand_for * scipy.special.expit(odds)
    usual = sums_of_others(part.rates() * part.is_possible).take(pairs.labels)
    rivals = rivalry(np.bincount(pairs.runs, shares).take(pairs.runs) - shares, usual)
    columns = np.broadcast_arrays(*second_features(rates, odds, rivals))
    return first, fitted(1, list(columns), SECOND_FLOORS)


def _weights_in_loss(pairs: Pairs) -> Reals:
    """No weight can help a text whose label has left the counts, so it is no evidence about any.

    As large a share of that label's wrong pairs goes too, or they would push it down unopposed.
    """
    weights = pairs.weights
    given = np.bincount(pairs.labels, weights * pairs.is_given)
    kept = np.bincount(pairs.labels, weights * (pairs.is_given & pairs.is_learned))
    shares = np.divide(kept, given, out=np.ones(len(given)), where=given > 0)
    return weights * np.where(pairs.is_given, pairs.is_learned, shares.take(pairs.labels))


def _pulls(problem: Problem) -> Reals:
    """By the mean square of each feature, among the right pairs and among the wrong ones."""
    sides = [problem.weights * side for side in (problem.is_given, ~problem.is_given)]
    shares = sum(own / own.sum() for own in sides if own.any())
    squares = np.einsum("p,pk,pk->k", shares, problem.features, problem.features)
    return PULL * squares + LEAST_PULL
