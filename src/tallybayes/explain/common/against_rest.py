"""Turn what is added to each class's score into the log odds of each against all the others.

Scores come in runs, one for each level or token, and `starts` says where each run begins.
"""

import numpy as np

from ...arrays import Positions, Reals

# Stands in for the log of 0, so that no difference is undefined.
NOTHING = -1e300
# Only `NOTHING` can have made log odds as large as this.
INFINITE_ODDS = -NOTHING / 2
# Classes with a prior of 0 count only where no others are left.
NO_PRIOR = -800.0


def _log_sums_of_others(logs: Reals, starts: Positions) -> Reals:
    """For each entry, the log of the sum of the exponentials of the others in its run.

    The largest is kept apart, as taking it out of the sum would cancel all digits.
    """
    run_of_entry = np.arange(len(starts)).repeat(np.diff(starts, append=len(logs)))

    def run_maximum(values: Reals) -> Reals:
        return np.maximum.reduceat(values, starts)[run_of_entry]

    def run_sum(values: np.ndarray) -> Reals:
        return np.add.reduceat(values, starts, dtype=float)[run_of_entry]

    peak = run_maximum(logs)
    is_peak = logs == peak
    n_other_peaks = run_sum(is_peak) - is_peak

    lower = np.where(is_peak, NOTHING, logs)
    runner_up = run_maximum(lower)
    log_sum_of_lower = runner_up + np.log(run_sum(np.exp(lower - runner_up)))

    # Where another entry is a peak, the sum is at least 1 peak, so subtracting loses nothing.
    others_in_peaks = n_other_peaks + np.exp(log_sum_of_lower - peak) - np.exp(lower - peak)
    with_other_peaks = peak + np.log(np.maximum(others_in_peaks, 1))
    return np.where(n_other_peaks > 0, with_other_peaks, log_sum_of_lower)


def _log_prior_of_absent(
    log_prior: Reals, classes: np.ndarray, starts: Positions, lengths: Positions
) -> Reals:
    """For each run, the log of the summed priors of the classes that it has no score for."""
    prior = np.exp(log_prior)
    absent = (prior.sum() - np.add.reduceat(prior[classes], starts)).clip(0)
    with np.errstate(divide="ignore"):
        logs = np.maximum(np.log(absent), NO_PRIOR)
    return np.where(lengths < len(log_prior), logs, NOTHING)


def log_odds_of_cells(
    scores: Reals, classes: np.ndarray, starts: Positions, log_prior: Reals
) -> Reals:
    """score - log(the mean of exp(score) over the other classes, weighted by their priors)

    Each run has the scores of some classes. The others score 0.
    """
    n_classes = len(log_prior)
    if n_classes < 2 or not len(scores):
        return np.zeros(len(scores))
    log_prior = np.maximum(log_prior - log_prior.max(), NO_PRIOR)
    scores = np.maximum(scores, NOTHING)
    lengths = np.diff(starts, append=len(scores))

    joint_of_others = _log_sums_of_others(scores + log_prior[classes], starts)
    if (lengths < n_classes).any():
        of_absent = _log_prior_of_absent(log_prior, classes, starts, lengths)
        joint_of_others = np.logaddexp(joint_of_others, of_absent.repeat(lengths))
    as_one_run = np.zeros(1, np.intp)
    prior_of_others = _log_sums_of_others(log_prior, as_one_run)[classes]

    odds = scores - (joint_of_others - prior_of_others)
    return np.where(np.abs(odds) > INFINITE_ODDS, np.copysign(np.inf, odds), odds)


def log_odds_against_rest(scores: Reals, log_prior: Reals) -> Reals:
    """The same for rows that have the scores of all classes."""
    n_rows, n_classes = scores.shape
    classes, starts = np.tile(np.arange(n_classes), n_rows), n_classes * np.arange(n_rows)
    return log_odds_of_cells(scores.ravel(), classes, starts, log_prior).reshape(scores.shape)
