"""Turn what is added to each class's score into the log odds of each against all the others."""

import numpy as np

from ..arrays import Positions, Reals

# Stands in for the log of 0, so that no difference is undefined.
NOTHING = -1e300
# Classes with a prior of 0 count only where no others are left.
NO_PRIOR = -800.0


def _log_sums_of_others(logs: Reals, starts: Positions) -> Reals:
    """For each entry, the log of the sum of the exponentials of the others in its run.

    The largest is kept apart, as taking it out of the sum would cancel all digits.
    """
    runs = np.arange(len(starts)).repeat(np.diff(starts, append=len(logs)))
    peaks = np.maximum.reduceat(logs, starts)[runs]
    is_peak = logs == peaks
    lower = np.where(is_peak, NOTHING, logs)
    seconds = np.maximum.reduceat(lower, starts)
    below = (seconds + np.log(np.add.reduceat(np.exp(lower - seconds[runs]), starts)))[runs]
    ties = np.add.reduceat(is_peak, starts, dtype=float)[runs]
    others = ties - is_peak + np.exp(below - peaks) - np.exp(lower - peaks)
    return np.where(ties > is_peak, peaks + np.log(np.maximum(others, 1)), below)


def log_odds_of_cells(
    scores: Reals, classes: np.ndarray, starts: Positions, log_prior: Reals
) -> Reals:
    """score - log(the mean of exp(score) over the other classes, weighted by their priors)

    Each run of cells from a start on has the scores of some classes. The others score 0.
    """
    if len(log_prior) < 2 or not len(scores):
        return np.zeros(len(scores))
    log_prior = np.maximum(log_prior - log_prior.max(), NO_PRIOR)
    scores, lengths = np.maximum(scores, NOTHING), np.diff(starts, append=len(scores))
    others = _log_sums_of_others(scores + log_prior[classes], starts)
    if (is_partial := lengths < len(log_prior)).any():
        prior = np.exp(log_prior)
        absent = (prior.sum() - np.add.reduceat(prior[classes], starts)).clip(0) * is_partial
        with np.errstate(divide="ignore"):
            floor = np.where(is_partial, np.maximum(np.log(absent), NO_PRIOR), NOTHING)
        others = np.logaddexp(others, floor.repeat(lengths))
    odds = scores - (others - _log_sums_of_others(log_prior, np.zeros(1, np.intp))[classes])
    return np.where(np.abs(odds) > -NOTHING / 2, np.copysign(np.inf, odds), odds)


def log_odds_against_rest(scores: Reals, log_prior: Reals) -> Reals:
    """The same for rows that have the scores of all classes."""
    n_rows, n_classes = scores.shape
    classes, starts = np.tile(np.arange(n_classes), n_rows), n_classes * np.arange(n_rows)
    return log_odds_of_cells(scores.ravel(), classes, starts, log_prior).reshape(scores.shape)
