"""Choose among a plain classifier's settings, and calibrate its probabilities.

Rows are scored alone, exactly. A fold without their companions costs a new model for each of the
settings, so it is first tried with the best. If the probabilities hold there too, they stand.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Codes, Reals
from ...inputs.rows import Rows
from ...kernels.scoring.scorer import LOG_PROBA
from ...model.settings import Settings
from ...model.tally import Tally
from ...model.weighting import Weighting
from ..loss import Coefficients, LogLoss
from .temperature import TemperedLoss, neutral
from .validation import LEAST_LOG, Scores, Validation, pool_for, prior_weights

# Losses this close differ only by where the search stopped.
TIE = 1e-6
# If a row comes so many times on average, no probe is needed to know that they vouch for it.
MOSTLY_EQUALS = 1.5
# Companions vouch for rows if flatter probabilities gain more without them than with them: this
# many nats by luck, and this share of the loss.
LUCKY_GAIN, SLIGHT_SHARE = 2.0, 0.005
# They also do if the loss rises by this factor without them, and by so many nats a row. It rises a
# little in any case, as a fold leaves fewer rows.
MOST_RISE, SLIGHT_LOSS = 1.4, 0.06
# Probabilities stand if, without them, they have under this share of the prior's and a coin's loss.
NEARLY_PERFECT = 0.15
# The factors on the weight that are tried.
FLATTER = (1, 0.85, 0.7, 0.5, 0.3, 0.1)


class Trial(NamedTuple):
    coefficients: Coefficients
    # NaN if no row could be scored.
    accuracy: float = np.nan
    loss: float = np.nan


def tuned(
    tally: Tally,
    rows: Rows,
    groups: Codes | None,
    candidates: Sequence[Settings],
    calibration: str | None,
    n_threads: int | None,
) -> tuple[int, list[Trial]]:
    """Which candidate is best, and the trial of each. `tally` has counted the rows.

    Each candidate's result should be a good start for the next. The first wins a tie.
    """
    validation = Validation(tally, rows, groups, n_threads)
    if groups is None and validation.n_equals < MOSTLY_EQUALS:
        best, trials, alone = _try_each(map(validation.alone, candidates), calibration, n_threads)
        trial = trials[best] if calibration else _try(alone, None, "affine", n_threads)
        if not _companions_vouch(validation, candidates[best], alone, trial, n_threads):
            return best, trials
    score = validation.without_companions if groups is None else validation.without_groups
    return _try_each(map(score, candidates), calibration, n_threads)[:2]


def _try_each(
    all_scores: Iterable[Scores], calibration: str | None, n_threads: int | None
) -> tuple[int, list[Trial], Scores]:
    """Also returns the scores of the best."""
    trials: list[Trial] = []
    for number, scores in enumerate(all_scores):
        near = trials[-1].coefficients if trials else None
        trials.append(_try(scores, near, calibration, n_threads))
        if number == 0:
            best, best_scores = 0, scores
        elif trials[number].loss < trials[best].loss - TIE:
            best, best_scores = number, scores
    return best, trials, best_scores


def _try(
    scores: Scores, near: Coefficients | None, calibration: str | None, n_threads: int | None
) -> Trial:
    coefficients, possible = neutral(scores.logs.shape[1]), scores.possible()
    if not possible.weights.any():
        return Trial(coefficients, 0, np.inf) if scores.weights.any() else Trial(coefficients)
    loss = LogLoss(possible.logs[None], possible.codes, possible.weights, n_threads)
    if calibration:
        loss = TemperedLoss(*possible, n_threads)
        coefficients = loss.fitted(near, with_offsets=calibration == "affine")
    point, n_rows = loss.at(coefficients), scores.weights.sum()
    are_all_possible = np.array_equal(possible.weights, scores.weights)
    mean_loss = point.loss / n_rows if are_all_possible else np.inf
    return Trial(coefficients, point.n_right / n_rows, mean_loss)


def _companions_vouch(
    validation: Validation, settings: Settings, alone: Scores, trial: Trial, n_threads: int | None
) -> bool:
    tally = validation.tally
    if len(tally.classes) < 2 or not (probed := validation.probe(settings, alone)):
        return False
    (weight,), offsets = trial.coefficients
    # Flatter probabilities are nearer to the prior, and not to equal shares.
    prior = settings.prior.logs(tally.classes, tally.class_count).clip(LEAST_LOG)
    tried = [Coefficients(np.array([f * weight]), f * offsets + (1 - f) * prior) for f in FLATTER]
    losses = [TemperedLoss(*scores, n_threads) for scores in probed]
    before, after = ([loss.at(own).loss for own in tried] for loss in losses)
    of_prior = losses[0].at(Coefficients(np.zeros(1), prior)).loss
    if after[0] < NEARLY_PERFECT * min(of_prior, np.log(2) * losses[0].n_rows):
        return False
    gain = (after[0] - min(after)) - (before[0] - min(before))
    is_too_sure = gain > LUCKY_GAIN + SLIGHT_SHARE * after[0]
    allowance = LUCKY_GAIN + SLIGHT_LOSS * losses[0].n_rows
    return is_too_sure or after[0] > MOST_RISE * before[0] + allowance


def weighting_of(coefficients: Coefficients, trials: Mapping[str, Reals]) -> Weighting:
    """The prior has the same weight as the term."""
    weights, offsets = coefficients
    return Weighting((weights,), offsets, float(1 / weights[0]), trials)


def recalibrated(tally: Tally, rows: Rows, with_offsets: bool, n_threads: int | None) -> Weighting:
    """From rows that the tally has not counted, whose classes are numbered as its own."""
    pool = pool_for(rows)
    plain = tally.replace(weighting=Weighting.default(tally.parts, len(tally.classes)))
    logs = plain.model(n_threads).score(pool.rows.data, LOG_PROBA, n_threads)
    codes, is_free = pool.rows.codes, plain.baseline().scores > -np.inf
    weights = pool.weights * pool.stand_for
    if tally.settings.prior.given is not None or not tally.settings.prior.follows_counts:
        weights = prior_weights(tally, codes, weights)
        # That these rows lack a class says nothing against its prior.
        is_free = np.bincount(codes, weights, len(is_free)) > 0
        logs[:, ~is_free] = -np.inf
    n_rows = pool.sizes.sum()
    scores = Scores(logs, codes, weights).possible()
    if len(tally.classes) < 2 or not scores.weights.any():
        return tally.weighting
    loss = TemperedLoss(*scores.of_rows(n_rows), n_threads)
    earlier = Coefficients(tally.weighting.weights[0], tally.weighting.offsets)
    return weighting_of(loss.renewed(earlier, is_free & with_offsets), tally.weighting.trials)
