"""The separation of each column of a likelihood."""

import functools
import sys

import numpy as np

from ...arrays import Reals
from ...encoders.bins import Bins
from ...families.likelihoods import Likelihood, Linear, LinearInWords, Lookup, Observed, Quadratic
from ..common.chance import expected_counts, ratio, share_beyond_chance, share_beyond_chance_in_bins
from ..common.separations import TOLERANCE, weighed_surplus

# With alpha=0, what was never seen would weigh infinitely. It is taken as seen half a time.
ZERO_FACTOR = np.log(0.5)


@functools.singledispatch
def separation(likelihood: Likelihood, observed: Observed) -> Reals:
    raise NotImplementedError(type(likelihood))


def _slot_separations(likelihood: Likelihood, counts: Reals, expected: Reals) -> Reals:
    cells = slice(counts.shape[1]), slice(len(counts))
    scores = likelihood.table[cells]
    if likelihood.zero_table is not None:
        scores = scores + ZERO_FACTOR * likelihood.zero_table[cells]
    return weighed_surplus(scores, counts, expected)


@separation.register
def _of_lookup(likelihood: Lookup, observed: Observed) -> Reals:
    levels, counts = likelihood.encoder, observed.weights
    by_slot = _slot_separations(likelihood, counts, expected_counts(counts, levels.offsets))
    if isinstance(levels, Bins):
        share = share_beyond_chance_in_bins(counts, levels.offsets, levels.widths)
    else:
        share = share_beyond_chance(counts, levels.offsets)
    return share * levels.sum_by_column(by_slot)


@separation.register
def _of_linear(likelihood: Linear, observed: Observed) -> Reals:
    weights, sums = observed
    assert sums is not None
    return _slot_separations(
        likelihood, sums, ratio(weights, weights.sum(axis=0)) * sums.sum(axis=0)
    )


@separation.register
def _of_words(likelihood: LinearInWords, observed: Observed) -> Reals:
    by_word, sums, found = _of_linear(likelihood, observed), np.asarray(observed.sums), []
    for own in likelihood.encoder.slots_by_column():
        share = share_beyond_chance(sums[:, own], np.array([0, len(own)]))[0] if len(own) else 0
        found.append(share * by_word[own].sum())
    return np.array(found)


@separation.register
def _of_quadratic(likelihood: Quadratic, observed: Observed) -> Reals:
    """The mean squared distance from a class's mean, over all rows and over its own."""
    weights, squares = observed
    shares, within = ratio(weights, weights.sum(axis=0)), ratio(np.asarray(squares), weights)
    means = likelihood.means - likelihood.means[0]
    between = (means - (shares * means).sum(axis=0)) ** 2
    overall = (shares * (within + between)).sum(axis=0)
    excess = overall + between - within
    excess[np.abs(excess) <= TOLERANCE * overall] = 0
    with np.errstate(over="ignore"):
        gaps = ratio(excess, 2 * likelihood.variances).clip(-0.5, sys.float_info.max)
    # Other classes' rows lie so far out on a narrow curve that it would swamp all other features.
    return (weights * np.log1p(gaps)).sum(axis=0)
