"""Exact leave-one-out scores of a plain classifier, from the tally of all rows."""

import dataclasses
from collections.abc import Sequence
from typing import cast

import numpy as np

from ...arrays import Codes, Mask, Positions, Reals
from ...inputs import Input
from ...inputs.rows import Rows
from ...kernels.counting.grouping import class_weights
from ...kernels.reading.blocks import Reader
from ...model.merging import merge_tallies
from ...model.settings import Settings
from ...model.tally import Tally, count_classes
from ...parts.naive.leave_one_out import recounted, score_left_out
from ...parts.naive.part import NaiveSettings, naive_part
from ...parts.naive.term import NaiveTerm
from ...threads import parallel_map, plan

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


def recount(full: Tally, batches: Sequence[Rows], n_threads: int | None) -> Tally:
    """Count rows again under other weights, with the full tally's classes, columns and slots."""
    class_count = np.sum([count_classes(rows, n_threads) for rows in batches], axis=0)
    part = recounted(naive_part(full.parts), batches, n_threads)
    return full.replace(class_count=class_count, parts=(part,))


def scores_of_rest(
    full: Tally, rest: Tally, baseline: Reals, data: Input, mode: int, n_threads: int | None
) -> Reals:
    """By a `recount` without these rows. The full tally lends what is not derived again."""
    likelihoods = naive_part(rest.parts).likelihoods(n_threads, naive_part(full.parts))
    term = NaiveTerm(rest.schema, likelihoods, 1.0, baseline)
    out = np.empty((data.n_rows, len(baseline)))
    parallel_map(
        lambda span: term.write_scores(data.rows(*span), mode, out[slice(*span)], {}),
        term.spans(data),
        n_threads,
    )
    return out


class LeavingRows:
    """Rows that are scored one by one, each without its weight."""

    def __init__(
        self, tally: Tally, rows: Rows, staying: Sequence[Rows], n_threads: int | None
    ) -> None:
        """The tally has counted `rows` and `staying`, which may have more weight of the same."""
        self.rows, self.staying, self.n_threads = rows, staying, n_threads
        has_weight = None if rows.weights is None else np.sign(rows.weights)
        self.is_alone = class_weights(rows.codes, has_weight, rows.n_classes) == 1
        for others in staying:
            self.is_alone &= count_classes(others, n_threads) == 0
        self.tally, self.counted_weights = tally, rows.weights
        if rows.weights is not None and staying:
            all_weights = [own.weights for own in (rows, *staying) if own.weights is not None]
            self.counted_weights = np.concatenate(all_weights)
            if any(counts.has_runners_up for counts in naive_part(tally.parts).counts.values()):
                # Counted apart, the weight that stays of a row keeps its value among the extremes.
                self.tally = recount(tally, [rows, *staying], n_threads)
        families = naive_part(self.tally.parts).families()
        self.readers: dict[plan.Range, list[Reader]] = {}
        self.prepared = [family.before_alpha(counts, n_threads) for family, counts in families]

    def scores(self, settings: Settings, mode: int, *, keeps_reading: bool = False) -> Reals:
        """To keep the reading for the next call can take a copy of the rows."""
        tally, rows, n_threads = self.tally.with_settings(settings), self.rows, self.n_threads
        codes, weights, everyone = rows.codes, rows.weights, np.arange(rows.n_classes)
        by_class = _own_priors(tally, everyone, np.minimum(tally.class_count, 1), self.is_alone)[0]

        def own_priors(span: slice) -> tuple[Reals, Mask | bool]:
            if weights is None:
                return by_class.take(codes[span]), False
            return _own_priors(tally, codes[span], weights[span], self.is_alone)

        part, baseline = naive_part(tally.parts), tally.baseline().scores
        readers = self.readers if keeps_reading else None
        scores, is_fragile = score_left_out(
            part,
            self.prepared,
            rows,
            self.counted_weights,
            baseline,
            own_priors,
            mode,
            readers,
            n_threads,
        )
        if is_fragile.any():
            sturdy = np.where(is_fragile, 0.0, 1.0 if weights is None else weights)
            rest = recount(tally, [rows._replace(weights=sturdy), *self.staying], n_threads)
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
        row, baseline = rows.data.take(chosen), rest.baseline().scores
        out[chosen] = scores_of_rest(full, rest, baseline, row, mode, 1)
        return
    halves = np.array_split(chosen, 2)
    for scored, added in (halves, halves[::-1]):
        others = merge_tallies([rest, recount(full, [rows.take(added)], 1)], 1)
        _score_by_adding(full, others, rows, scored, mode, out)
