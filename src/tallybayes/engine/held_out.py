"""Leave-one-out scores from the tally of all rows."""

import dataclasses
from typing import Any

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..families import Family
from ..families.settings import Settings
from ..inputs import Input
from ..inputs.labels import Labels
from ..kernels.grouping import add_class_weights
from ..kernels.scoring import Scorer
from .counting import Rows, count, count_families
from .predictor import Predictor, score_rows, scoring_prior
from .tally import Tally, merge_tallies


def count_for_held_out(
    settings: Settings, data: Input, labels: Labels, weights: Reals | None, n_threads: int | None
) -> Tally:
    if settings.max_features is not None:
        raise ValueError(
            "Leave-one-out refuses max_features: features that were selected on all rows would "
            "leak their labels. Set max_features=None."
        )
    settings = dataclasses.replace(settings, for_held_out=True)
    tally = count(settings, data, labels, weights, n_threads, is_all_data=True)
    tally.check_scorable()
    if (data.n_rows if weights is None else np.count_nonzero(weights)) < 2:
        raise ValueError(
            "Leave-one-out needs at least 2 rows of positive weight, but got 1 sample."
        )
    return tally


def rows_in_class(rows: Rows, n_classes: int) -> Positions:
    """How many rows of positive weight each class has."""
    counted = np.zeros(n_classes)
    add_class_weights(rows.codes, None if rows.weights is None else np.sign(rows.weights), counted)
    return counted.astype(np.intp)


def recount_in_parts(tally: Tally, rows: Rows, staying: Reals, n_threads: int | None) -> Tally:
    """The tally of rows that are each a part that leaves and a part that stays."""
    parts = [rows, rows._replace(weights=staying)] if staying.any() else [rows]
    return merge_tallies([_count_like(tally, part, n_threads) for part in parts], tally.settings)


def held_out_scores(
    tally: Tally, rows: Rows, mode: int, n_threads: int | None, staying: Reals | None = None
) -> Reals:
    """Score the rows that the tally counted, each without its weight but with what is `staying`."""
    settings, (data, codes, weights) = tally.settings, rows
    families = [family for family in tally.families.values() if family.n_cells]
    log_prior = scoring_prior(tally)
    pieces = weights if staying is None or weights is None else np.append(weights, staying)
    terms = [(family.held_out_term(settings, pieces, n_threads), None) for family in families]
    is_alone = rows_in_class(rows, len(tally.classes)) == 1
    if staying is not None:
        is_alone[codes[staying > 0]] = False
    fragile = np.zeros(data.n_rows, dtype=np.uint8)

    def own_priors(own: Any, weight: Any) -> tuple[Reals, Mask]:
        """The log prior of a class that has lost this weight, and whether that lost digits."""
        own_prior, doubted = log_prior[own], np.zeros(len(own), dtype=bool)
        if settings.class_prior is None:
            taken = weight / np.maximum(tally.class_count[own], 5e-324)
            leaves_none = is_alone[own] & (taken > 0)
            if settings.fit_prior and settings.scores_with_prior:
                doubted = (taken > 1 - 1e-6) & ~leaves_none
                own_prior += np.log1p(-np.minimum(taken, 1 - 1e-6))
            own_prior[leaves_none] = -np.inf
        return own_prior, doubted

    by_class = own_priors(np.arange(len(log_prior)), np.minimum(tally.class_count, 1))[0]

    def about(part: slice) -> tuple[Any, ...]:
        if weights is None:
            return codes[part], None, by_class.take(codes[part]), fragile[part]
        own_prior, fragile[part] = own_priors(codes[part], weights[part])
        return codes[part], weights[part], own_prior, fragile[part]

    scorer = Scorer(log_prior, terms, settings.has_zero_alpha)
    scores = score_rows(scorer, families, settings, data, mode, n_threads, about)
    if fragile.any():
        sturdy = np.where(fragile, 0.0, 1.0 if weights is None else weights)
        rest = _count_like(
            tally, Rows(data, codes, sturdy + (0 if staying is None else staying)), n_threads
        )
        _refit(tally, rest, rows, np.flatnonzero(fragile), mode, scores)
    return scores


def _count_like(full: Tally, rows: Rows, n_threads: int | None) -> Tally:
    """Count some of the rows again, with the full fit's classes, columns and levels."""
    blanks: list[Family] = [family.blank(family.n_classes) for family in full.families.values()]
    families = {f.kind: f for f in count_families(blanks, rows, full.settings, n_threads)}
    class_count = np.zeros(len(full.classes))
    add_class_weights(rows.codes, rows.weights, class_count)
    return Tally(full.settings, full.classes, class_count, families, full.n_columns, full.names)


def _refit(full: Tally, rest: Tally, rows: Rows, chosen: Positions, mode: int, out: Reals) -> None:
    """Score rows by adding alone: each half is scored by the rest plus the other half."""
    if len(chosen) == 1:
        for kind, family in rest.families.items():
            family.borrow_from(full.families[kind])
        out[chosen] = Predictor(rest, 1).score(rows.data.take(chosen), mode, 1)
        return
    halves = np.array_split(chosen, 2)
    for scored, added in (halves, halves[::-1]):
        others = merge_tallies([rest, _count_like(full, rows.take(added), 1)], full.settings)
        _refit(full, others, rows, scored, mode, out)
