"""Score rows a fold at a time, for a part whose bins look at the labels.

A row cannot just leave such counts, as it has helped to choose their bins. So each fold is scored
by bins that were chosen without it. Mostly, companions share a fold. In one more deal, rows are
dealt out singly, for the reasons that `companions` gives.
"""

from typing import NamedTuple, Self

import numpy as np

from ..arrays import Codes, Positions, Reals
from ..inputs.sampling import new_generator
from ..model.tally import Tally
from ..parts.patterns import Patterns
from ..parts.reading import Likeness
from ..parts.scorecard.reading import ScorecardReading
from .clusters import COPIED_SHARE, clusters_of
from .companions import ALONE_SHARE, EQUALS_SHARE
from .evidence import FEWEST_ALONE, ROWS_PER_ALONE, Evidence, Mixes
from .pool import Pool

# Each fold costs as much as to choose the card's bins.
N_FOLDS = 5
# The luck of one deal shows in few rows. So they are dealt again, until so many have been.
DEALT_ROWS, MOST_DEALS = 2**12, 4


class Deck(NamedTuple):
    """The pool's rows, a very heavy one as several, in an order that owes nothing to theirs."""

    rows: Positions
    codes: Codes
    weights: Reals
    # Numbers that companions share, and those that near copies do.
    clusters: Positions
    originals: Positions

    @classmethod
    def of(cls, pool: Pool, likeness: Likeness) -> Self:
        patterns = Patterns([likeness], pool.weights, pool.total_weight)
        times = np.rint(pool.sizes).astype(np.intp)
        rows = np.argsort(patterns.fingerprints + pool.rows.codes.astype(np.uint64))
        rows = rows.repeat(times[rows])
        clusters, near_copies = clusters_of(pool, likeness, patterns)
        # Rows that are equal by chance, or a line in a table of frequencies, are strangers.
        is_frequent = patterns.weights > max(EQUALS_SHARE * pool.total_weight, 1)
        own = patterns.of_rows[rows]
        is_stranger = (is_frequent | (patterns.copied_shares < COPIED_SHARE))[own]
        singly = len(patterns.firsts) + np.arange(len(rows))
        return cls(
            rows,
            pool.rows.codes[rows],
            (pool.weights / times)[rows],
            np.where(is_stranger, singly, clusters[rows]),
            np.where(is_stranger, singly, near_copies[own]),
        )

    def deals(self) -> Codes:
        """(deals, rows): each row's fold, of which each deal has its own. The last is singly."""
        generator, n_rows = new_generator(), len(self.rows)
        clusters = np.unique_inverse(self.clusters).inverse_indices
        units = [clusters] * min(max(DEALT_ROWS // n_rows, 1), MOST_DEALS) + [np.arange(n_rows)]
        folds = np.array([self._deal(own, generator) for own in units], np.int32)
        return folds + N_FOLDS * np.arange(len(folds), dtype=np.int32)[:, None]

    def _deal(self, units: Positions, generator: np.random.Generator) -> Positions:
        """Units of about one rate go to different folds, so that all folds are alike."""
        rates = np.bincount(units, self.codes) / np.bincount(units)
        shuffled = generator.permutation(len(rates))
        rounds = np.tile(np.arange(N_FOLDS), (len(rates) // N_FOLDS + 1, 1))
        in_turn, folds = generator.permuted(rounds, axis=1).ravel(), np.empty(len(rates), np.intp)
        folds[shuffled[np.argsort(rates[shuffled], kind="stable")]] = in_turn[: len(rates)]
        return folds[units]


def without_folds(
    tally: Tally,
    mixes: Mixes,
    pool: Pool,
    scored: Positions,
    weights: Reals,
    n_threads: int | None,
) -> Evidence:
    (part,), (mix,) = tally.parts, mixes
    reading = part.read(pool.rows.data, n_threads)
    assert isinstance(reading, ScorecardReading)
    deck = Deck.of(pool, reading)
    folds = deck.deals()
    n_deals = len(folds)
    leaving = reading.fold_counts(
        np.tile(deck.rows, n_deals),
        (2 * folds + deck.codes).ravel(),
        np.tile(deck.weights, n_deals),
        N_FOLDS * n_deals,
    )
    factors = np.bincount(scored, weights, len(pool.positions)) / pool.weights
    in_loss = _shared_among_deals(deck, factors[deck.rows] * deck.weights, n_deals)
    deals, places = np.nonzero(in_loss)
    odds = reading.odds_without(leaving, deck.rows[places], folds[deals, places], mix, n_threads)
    return Evidence(
        odds.astype(np.float32, order="C")[..., None], deck.codes[places], in_loss[deals, places]
    )


def _shared_among_deals(deck: Deck, weights: Reals, n_deals: int) -> Reals:
    """(deals, rows), from each row's weight in the loss, which is 0 if it is not scored."""
    scored = np.flatnonzero(weights)
    # A row and its near copies are no more evidence than one.
    copies = np.bincount(deck.originals[scored])[deck.originals[scored]]
    weights = weights * np.average(1 / copies, weights=weights[scored])
    shared = np.zeros((n_deals, len(weights)))
    shared[:-1] = (1 - ALONE_SHARE) / (n_deals - 1) * weights
    some = scored[:: min(max(len(scored) // FEWEST_ALONE, 1), ROWS_PER_ALONE)]
    shared[-1, some] = ALONE_SHARE * weights[some] * weights.sum() / weights[some].sum()
    return shared
