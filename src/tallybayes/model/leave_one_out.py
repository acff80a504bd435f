"""Leave-one-out scores from the tally of all rows."""

from typing import Any

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..inputs.rows import Rows
from ..kernels.counting.grouping import class_weights
from ..kernels.scoring.scorer import Scorer
from .counting import count, count_rows
from .merging import merge_tallies
from .settings import Settings
from .tally import Tally
from .terms import Model, score_rows


def count_for_left_out(settings: Settings, rows: Rows, n_threads: int | None) -> Tally:
    if settings.max_features is not None:
        raise ValueError(
            "Leave-one-out refuses max_features: features that were selected on all rows would "
            "leak their labels. Set max_features=None."
        )
    tally = count(settings, rows, n_threads, is_all_data=True, for_left_out=True)
    tally.check_scorable()
    if (len(rows.codes) if rows.weights is None else np.count_nonzero(rows.weights)) < 2:
        raise ValueError(
            "Leave-one-out needs at least 2 rows of positive weight, but got 1 sample."
        )
    return tally


def recount(full: Tally, parts: list[Rows], n_threads: int | None) -> Tally:
    """Count rows again under other weights, with the full tally's classes, columns and slots."""
    n_classes, counted = len(full.classes), []
    for rows in parts:
        empty = [c.blank(c.encoder.for_span(), n_classes, [c]) for c in full.counts.values()]
        filled, class_count = count_rows(empty, rows, full.settings.owner, n_threads)
        counted.append(_like(full, filled, class_count))
    empty = [c.blank(c.encoder, n_classes, [c]) for c in full.counts.values()]
    return merge_tallies([_like(full, empty, np.zeros(n_classes)), *counted], full.settings)


def _like(full: Tally, counts: list[Any], class_count: Reals) -> Tally:
    by_kind = dict(zip(full.counts, counts, strict=True))
    return Tally(full.settings, full.classes, class_count, by_kind, full.n_columns, full.names)


def left_out_scores(
    tally: Tally, rows: Rows, mode: int, n_threads: int | None, staying: Reals | None = None
) -> Reals:
    """Score the rows that the tally counted, each without its weight but with what is `staying`."""
    settings, (data, classes, codes, weights) = tally.settings, rows
    model = Model.naive(tally, n_threads)
    pieces = weights if staying is None or weights is None else np.append(weights, staying)
    terms = [
        (family.left_out(counts, shape, pieces), None, 1.0)
        for (family, counts), shape in zip(tally.families(), model.shapes, strict=True)
    ]
    is_alone = (
        class_weights(codes, None if weights is None else np.sign(weights), len(classes)) == 1
    )
    if staying is not None:
        is_alone[codes[staying > 0]] = False
    # A row is fragile if taking it out of some sum cancels nearly all of that sum's digits.
    fragile = np.zeros(data.n_rows, dtype=np.uint8)

    def own_priors(own: Any, weight: Any) -> tuple[Reals, Mask]:
        """The log prior of a class that has lost this weight, and whether that is fragile."""
        own_prior, is_fragile = model.log_prior[own], np.zeros(len(own), dtype=bool)
        if settings.class_prior is None:
            taken = weight / np.maximum(tally.class_count[own], 5e-324)
            leaves_none = is_alone[own] & (taken > 0)
            if settings.fit_prior and settings.scores_with_prior:
                is_fragile = (taken > 1 - 1e-6) & ~leaves_none
                own_prior += np.log1p(-np.minimum(taken, 1 - 1e-6))
            own_prior[leaves_none] = -np.inf
        return own_prior, is_fragile

    by_class = own_priors(np.arange(len(classes)), np.minimum(tally.class_count, 1))[0]

    def about(part: slice) -> tuple[Any, ...]:
        if weights is None:
            return codes[part], None, by_class.take(codes[part]), fragile[part]
        own_prior, fragile[part] = own_priors(codes[part], weights[part])
        return codes[part], weights[part], own_prior, fragile[part]

    scorer = Scorer(model.log_prior, terms, any(f.has_zero_factors for f, _ in tally.families()))
    scores = score_rows(scorer, model.encoders, settings.owner, data, mode, n_threads, about)
    if fragile.any():
        sturdy = np.where(fragile, 0.0, 1.0 if weights is None else weights)
        others = rows._replace(weights=sturdy if staying is None else sturdy + staying)
        rest = recount(tally, [others], n_threads)
        _score_by_adding(tally, rest, rows, np.flatnonzero(fragile), mode, scores)
    return scores


def _score_by_adding(
    full: Tally, rest: Tally, rows: Rows, chosen: Positions, mode: int, out: Reals
) -> None:
    """For rows whose subtraction lost digits: each half is scored by the rest plus the other."""
    if len(chosen) == 1:
        out[chosen] = Model.naive(rest, 1, full).score(rows.data.take(chosen), mode, 1)
        return
    halves = np.array_split(chosen, 2)
    for scored, added in (halves, halves[::-1]):
        others = merge_tallies([rest, recount(full, [rows.take(added)], 1)], full.settings)
        _score_by_adding(full, others, rows, scored, mode, out)
