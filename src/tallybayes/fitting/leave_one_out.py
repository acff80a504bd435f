"""Exact leave-one-out scores of a plain classifier, from the tally of all rows."""

import dataclasses
from typing import cast

import numpy as np

from ..arrays import Codes, Mask, Positions, Reals
from ..inputs.rows import Rows
from ..kernels.counting.grouping import class_weights
from ..model.merging import merge_tallies
from ..model.settings import Settings
from ..model.tally import Tally, count_classes
from ..parts.naive.left_out import recounted, score_left_out
from ..parts.naive.part import NaiveSettings, naive_part
from ..parts.naive.term import NaiveTerm

# A row that is more than this share of its class leaves too few digits of the class's weight.
MOST_OF_A_CLASS = 1 - 1e-6


def count_for_left_out(settings: Settings, rows: Rows, n_threads: int | None) -> Tally:
    own = cast(NaiveSettings, settings.parts[NaiveSettings.name])
    if own.max_features is not None:
        raise ValueError(
            "Leave-one-out refuses max_features: features that were selected on all rows would "
            "leak their labels. Set max_features=None."
        )
    empty = dataclasses.replace(own, for_left_out=True).empty()
    tally = Tally.of_rows(settings, [empty], rows, n_threads, is_all_data=True)
    tally.check_scorable()
    if (len(rows.codes) if rows.weights is None else np.count_nonzero(rows.weights)) < 2:
        raise ValueError(
            "Leave-one-out needs at least 2 rows of positive weight, but got 1 sample."
        )
    return tally


def recount(full: Tally, batches: list[Rows], n_threads: int | None) -> Tally:
    """Count rows again under other weights, with the full tally's classes, columns and slots."""
    class_count = np.sum([count_classes(rows, n_threads) for rows in batches], axis=0)
    part = recounted(naive_part(full.parts), batches, n_threads)
    return full.replace(class_count=class_count, parts=(part,))


def left_out_scores(
    tally: Tally, rows: Rows, mode: int, n_threads: int | None, staying: Reals | None = None
) -> Reals:
    """Score the rows that the tally counted, each without its weight but with what is `staying`."""
    codes, weights = rows.codes, rows.weights
    has_weight = None if weights is None else np.sign(weights)
    is_alone = class_weights(codes, has_weight, rows.n_classes) == 1
    if staying is not None:
        is_alone[codes[staying > 0]] = False
    everyone = np.arange(rows.n_classes)
    by_class = _own_priors(tally, everyone, np.minimum(tally.class_count, 1), is_alone)[0]

    def own_priors(span: slice) -> tuple[Reals, Mask | bool]:
        if weights is None:
            return by_class.take(codes[span]), False
        return _own_priors(tally, codes[span], weights[span], is_alone)

    counted = weights if staying is None or weights is None else np.append(weights, staying)
    part, baseline = naive_part(tally.parts), tally.baseline().scores
    scores, is_fragile = score_left_out(part, rows, counted, baseline, own_priors, mode, n_threads)
    if is_fragile.any():
        sturdy = np.where(is_fragile, 0.0, 1.0 if weights is None else weights)
        others = rows._replace(weights=sturdy if staying is None else sturdy + staying)
        rest = recount(tally, [others], n_threads)
        _score_by_adding(tally, rest, rows, np.flatnonzero(is_fragile), mode, scores)
    return scores


def _own_priors(
    tally: Tally, classes: Codes | Positions, weights: Reals, is_alone: Mask
) -> tuple[Reals, Mask]:
    """The log prior of each class once it has lost that weight, and whether that is fragile."""
    prior = tally.settings.prior
    logs, is_fragile = tally.baseline().scores[classes], np.zeros(len(classes), dtype=bool)
    if prior.given is None:
        taken = weights / np.maximum(tally.class_count[classes], np.finfo(float).smallest_subnormal)
        leaves_none = is_alone[classes] & (taken > 0)
        if prior.follows_counts and prior.is_scored:
            is_fragile = (taken > MOST_OF_A_CLASS) & ~leaves_none
            logs += np.log1p(-np.minimum(taken, MOST_OF_A_CLASS))
        logs[leaves_none] = -np.inf
    return logs, is_fragile


def _score_by_adding(
    full: Tally, rest: Tally, rows: Rows, chosen: Positions, mode: int, out: Reals
) -> None:
    """For rows whose subtraction lost digits: each half is scored by the rest plus the other."""
    if len(chosen) == 1:
        likelihoods = naive_part(rest.parts).likelihoods(1, naive_part(full.parts))
        term = NaiveTerm(rest.schema, likelihoods, 1.0, rest.baseline().scores)
        term.write_scores(rows.data.take(chosen), mode, out[chosen[0] :][:1], {})
        return
    halves = np.array_split(chosen, 2)
    for scored, added in (halves, halves[::-1]):
        others = merge_tallies([rest, recount(full, [rows.take(added)], 1)], 1)
        _score_by_adding(full, others, rows, scored, mode, out)
