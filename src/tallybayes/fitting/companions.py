"""Which rows leave the counts together.

Weights are fitted on rows that are scored without themselves. That is honest only if the other
rows are strangers: a customer's other months vouch for a row, and so do its copies. But if those
always left too, a payee that recurs would look unknowable. So a row is mostly scored without its
companions, and now and then without only itself.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from ..arrays import Positions, Reals, ranges_of
from ..kernels.reading.distinct import number_values
from ..parts.order import BESIDE
from ..parts.patterns import LookAlikes, Patterns
from ..parts.reading import Runs
from .pool import Pool

# The share of a row's weight in the loss with which it leaves alone.
ALONE_SHARE = 0.1
# The most look-alikes of a row.
LOOK_ALIKES = 16
# A look-alike shares this much of a row's surprise.
ALIKE_SHARE = 0.5
# Of every hundred rows, at most so many are a row's look-alikes or lie beside it.
PER_HUNDRED = 2
# The most of all weight that leaves as a row's equals.
EQUALS_SHARE = 0.05


class Leaving(NamedTuple):
    """Entries of a run's number, a pattern, and the share of its weight that leaves."""

    runs: Positions
    patterns: Positions
    shares: Reals


def alone(pool: Pool, scored: Positions) -> Runs:
    bounds = np.arange(len(scored) + 1)
    return Runs(scored, bounds, scored, pool.rows.codes[scored], pool.one_row(scored))


def with_companions(
    pool: Pool, patterns: Patterns, scored: Positions, alike: LookAlikes, correlations: Reals
) -> Runs:
    """Each row leaves with its copies, its nearest look-alikes and the rows beside it."""
    own, numbers = patterns.of_rows[scored].astype(np.intp), np.arange(len(scored))
    copied = patterns.copied_shares
    most = EQUALS_SHARE * pool.total_weight
    equal_shares = np.minimum(most / np.maximum(patterns.weights, most), copied)[own]
    leaving = Leaving(numbers, own, equal_shares)
    budget = pool.total_weight / pool.row_weight // 100 * PER_HUNDRED * pool.row_weight
    if budget:
        near = [_nearest(alike)]
        # Rows that share their class only by chance vouch for nothing, and would only cost time.
        if correlations.any():
            near.append(_beside(patterns, scored))
        shares = copied + (1 - copied) * patterns.one_row / patterns.weights
        places, near_patterns = map(np.concatenate, zip(*near, strict=True))
        others = _within(places, near_patterns, own, shares * patterns.weights / budget)
        others = others._replace(shares=others.shares * shares[others.patterns])
        leaving = Leaving(*map(np.concatenate, zip(leaving, others, strict=True)))
    found = _members(pool, patterns, leaving)
    # However few of its equals leave, the row itself does.
    short = np.flatnonzero(equal_shares < 1)
    rest = (1 - equal_shares[short]) * pool.one_row(scored[short])
    themselves: tuple[np.ndarray, ...] = short, scored[short], pool.rows.codes[scored[short]], rest
    of_runs, *members = map(np.concatenate, zip(found, themselves, strict=True))
    order = np.argsort(of_runs, kind="stable")
    bounds = np.append(0, np.bincount(of_runs, minlength=len(scored)).cumsum())
    return Runs(scored, bounds, *(array[order] for array in members))


def _nearest(alike: LookAlikes) -> tuple[Positions, Positions]:
    """Pairs of a run and another pattern, each run's from the nearest on."""
    close = np.flatnonzero(alike.shares >= ALIKE_SHARE)
    # Shares are at most 1, so this sorts by place first.
    close = close[np.argsort(alike.places[close] - alike.shares[close], kind="stable")]
    numbers, others = alike.places[close], alike.others[close]
    is_near = np.arange(len(numbers)) - numbers.searchsorted(numbers) < LOOK_ALIKES
    return numbers[is_near], others[is_near]


def _beside(patterns: Patterns, scored: Positions) -> tuple[Positions, Positions]:
    """The same for the rows on both sides."""
    steps = np.outer(np.arange(1, BESIDE + 1), [-1, 1]).ravel()
    rows = (scored[:, None] + steps).clip(0, len(patterns.of_rows) - 1)
    return np.arange(len(scored)).repeat(len(steps)), patterns.of_rows[rows.ravel()].astype(np.intp)


def _within(numbers: Positions, others: Positions, own: Positions, costs: Reals) -> Leaving:
    """Each run takes its other patterns in turn, once each, until their costs come to 1."""
    firsts = number_values(numbers * len(costs) + others)[1]
    firsts = firsts[others[firsts] != own[numbers[firsts]]]
    firsts = firsts[np.argsort(numbers[firsts], kind="stable")]
    numbers, others = numbers[firsts], others[firsts]
    costs = costs[others]
    capped = np.minimum(costs, 1)
    before = capped.cumsum() - capped
    room = 1 - (before - before[numbers.searchsorted(numbers)])
    # Rounding must not decide whether one more pattern leaves.
    fits = room > 1e-6
    room = room[fits] + 1e-9
    return Leaving(numbers[fits], others[fits], room / np.maximum(costs[fits], room))


def _members(pool: Pool, patterns: Patterns, leaving: Leaving) -> tuple[np.ndarray, ...]:
    """For each class of each pattern that leaves: its run, a row, the class and the weight."""
    shape = len(patterns.firsts), pool.rows.n_classes
    by_class = scipy.sparse.csr_array((pool.weights, (patterns.of_rows, pool.rows.codes)), shape)
    widths = np.diff(by_class.indptr)[leaving.patterns].astype(np.intp)
    cells = ranges_of(by_class.indptr[leaving.patterns].astype(np.intp), widths)
    return (
        leaving.runs.repeat(widths),
        patterns.firsts[leaving.patterns].repeat(widths),
        by_class.indices[cells].astype(np.int32),
        by_class.data[cells] * leaving.shares.repeat(widths),
    )
