"""What each component of each part says of rows that it has not counted, or that have left it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse

from ..arrays import Codes, Mask, Positions, Reals
from ..inputs.rows import Rows
from ..inputs.sampling import draw
from ..model.tally import Tally
from ..parts.order import class_correlations
from ..parts.patterns import Patterns
from ..parts.reading import Likeness, Reading, Runs
from .companions import ALONE_SHARE, alone, with_companions
from .groups import folds_of, without_each_fold
from .pool import Pool

# By part.
type Mixes = Sequence[scipy.sparse.csr_array]
# What rounding may leave of a class that has lost all its rows.
ROUNDING = 1e-9
# The share of their cells that the rows of a group are taken to have in common.
GROUP_LIKENESS = 0.25
# It is enough to score one in so many rows alone. With fewer than the second number, the luck of
# the draw would show in the weights.
ROWS_PER_ALONE, FEWEST_ALONE = 5, 1024
# So many rows are scored while they are counted, for parts that expect rows to come again.
RECURRING_ROWS = 128


class Evidence(NamedTuple):
    # float32 (components, runs, classes - 1): log odds against the last class.
    odds: np.ndarray
    # By run: the class of its row, and its weight in the loss.
    codes: Codes
    weights: Reals


def of_strangers(
    tally: Tally, mixes: Mixes, rows: Rows, weights: Reals, n_threads: int | None
) -> Evidence:
    """For rows that the tally has not counted."""
    readings = [part.read(rows.data, n_threads) for part in tally.parts]
    runs = Runs.of_strangers(np.arange(len(rows.codes)))
    is_known = tally.class_count[rows.codes] > 0
    odds, has_evidence = odds_of(readings, mixes, [runs], rows.n_classes)
    return Evidence(odds, rows.codes, weights * (is_known & has_evidence))


def without_companions(
    tally: Tally,
    mixes: Mixes,
    pool: Pool,
    scored: Positions,
    weights: Reals,
    n_threads: int | None,
) -> Evidence:
    readings = [part.read(pool.rows.data, n_threads) for part in tally.parts]
    recurring_share = min(part.recurring_share for part in tally.parts)
    all_runs, weights, n_copies = runs_with_companions(
        readings, pool, scored, weights, recurring_share
    )
    if pool.misses_copies(n_copies):
        tally = Tally.of_rows(tally.settings, tally.parts, pool.rows, n_threads)
        readings = [part.read(pool.rows.data, n_threads) for part in tally.parts]
    codes = pool.rows.codes[np.concatenate([runs.scored for runs in all_runs])]
    has_class = np.concatenate([_class_stays(tally, pool.rows, runs) for runs in all_runs])
    odds, has_evidence = odds_of(readings, mixes, all_runs, len(tally.classes))
    return Evidence(odds, codes, weights * (has_class & has_evidence))


def runs_with_companions(
    readings: Sequence[Likeness],
    pool: Pool,
    scored: Positions,
    weights: Reals,
    recurring_share: float,
    fewest_alone: int = FEWEST_ALONE,
) -> tuple[list[Runs], Reals, float]:
    """And each run's weight in the loss, and how many copies a row has in the pool."""
    patterns, n_rows = Patterns(readings, pool.weights, pool.total_weight), weights.sum()
    drawn_share = len(scored) / len(pool.positions)
    scored, weights = patterns.joined(scored, pool.rows.codes, weights)
    own = patterns.of_rows[scored].astype(np.intp)
    alike = patterns.look_alikes(own)
    # A row and those of its copies that are scored too are no more evidence than one.
    codes, correlations = pool.rows.codes, class_correlations(pool.rows.codes)
    times = patterns.multiplicities(own, alike, codes)
    n_copies = float(np.average(times - 1, weights=weights))
    copies = drawn_share * (np.maximum(times, patterns.design_effect(codes, correlations)) - 1)
    weights *= (weights / (1 + copies)).sum() / n_rows
    together = with_companions(pool, patterns, scored, alike, correlations)
    all_runs, weights = _and_alone(pool, together, weights, fewest_alone)
    if recurring_share:
        some, stand_for = draw(pool.rows.codes[scored], weights[: len(scored)], RECURRING_ROWS)
        all_runs.append(Runs.of_strangers(scored[some]))
        weights = np.append(weights, recurring_share * stand_for * weights[some])
    return all_runs, weights, n_copies


def _and_alone(pool: Pool, runs: Runs, weights: Reals, fewest: int) -> tuple[list[Runs], Reals]:
    """Some of the rows that have companions once more without, and the weights of all runs."""
    gone = np.add.reduceat(runs.weights, runs.bounds[:-1])
    has_companions = gone > (1 + ROUNDING) * pool.one_row(runs.scored)
    rows, own = runs.scored[has_companions], weights[has_companions]
    some, stand_for = draw(pool.rows.codes[rows], own, max(len(rows) // ROWS_PER_ALONE, fewest))
    weights = np.append(
        weights * (1 - ALONE_SHARE * has_companions), ALONE_SHARE * stand_for * own[some]
    )
    return [runs, alone(pool, rows[some])], weights


def without_groups(
    tally: Tally,
    mixes: Mixes,
    rows: Rows,
    groups: Codes,
    scored: Positions,
    weights: Reals,
    n_threads: int | None,
) -> Evidence:
    """`scored` are positions among all the rows."""
    # As `Patterns.design_effect`.
    correlations = class_correlations(rows.codes[scored[groups[scored].argsort(kind="stable")]])
    weights = weights / (1 + 2 * GROUP_LIKENESS * correlations.sum())
    pieces = [
        of_strangers(rest, mixes, rows.take(scored[own]), weights[own], n_threads)
        for rest, own in without_each_fold(tally, rows, folds_of(groups), scored, n_threads)
    ]
    odds, codes, in_loss = zip(*pieces, strict=True)
    return Evidence(np.concatenate(odds, axis=1), np.concatenate(codes), np.concatenate(in_loss))


def odds_of(
    readings: Sequence[Reading], mixes: Mixes, all_runs: Sequence[Runs], n_classes: int
) -> tuple[np.ndarray, Mask]:
    """Also which runs hold evidence. The others get the prior, whatever is fitted."""
    runs = Runs.joined(all_runs)
    starts = np.cumsum([0, *(mix.shape[0] for mix in mixes)])
    odds = np.zeros((starts[-1], len(runs.scored), n_classes - 1), np.float32)
    has_evidence = np.ones(len(runs.scored), bool)
    for reading, mix, start in zip(readings, mixes, starts[:-1], strict=True):
        if mix.shape[0]:
            told = reading.write_evidence(runs, mix, odds[start : start + mix.shape[0]])
            has_evidence = has_evidence if told is None else told
    return odds, has_evidence


def _class_stays(tally: Tally, rows: Rows, runs: Runs) -> Mask:
    """No weight can help a row whose whole class has left, so it is no evidence about any."""
    codes = rows.codes[runs.scored]
    numbers = np.arange(len(codes)).repeat(np.diff(runs.bounds))
    gone = np.bincount(numbers, runs.weights * (runs.codes == codes[numbers]), len(codes))
    return gone < (1 - ROUNDING) * tally.class_count[codes]
