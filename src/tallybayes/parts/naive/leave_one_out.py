"""Score the rows that a part has counted, each without itself."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...arrays import Mask, Reals
from ...encoders.base import Encoder
from ...inputs.rows import Rows
from ...kernels.reading.blocks import Reader
from ...kernels.scoring.scorer import Scorer
from ...threads import parallel_map, plan
from .counting import blank_like, count_rows
from .part import NaivePart
from .term import run_scorer, scoring_spans

# For a span of rows: what each one's own class starts from once it has left, and whether that
# has lost nearly all of its digits.
type OwnBaselines = Callable[[slice], tuple[Reals, Mask | bool]]


def score_left_out(
    part: NaivePart,
    prepared: Sequence[Any],
    rows: Rows,
    counted_weights: Reals | None,
    baseline: Reals,
    own_baselines: OwnBaselines,
    mode: int,
    kept_readers: dict[plan.Range, list[Reader]] | None,
    n_threads: int | None,
) -> tuple[Reals, Mask]:
    """Each row leaves with its weight. `counted_weights` are those of all that the part counted.

    `prepared` has each family's `before_alpha`, and `kept_readers` spares later calls the reading.
    Also returns the fragile rows: those whose leaving cancels nearly all digits of some sum.
    """
    scorer, encoders = _scorer(part, prepared, counted_weights, baseline, n_threads)
    owner, n_rows = part.settings.schema.owner, len(rows.codes)
    out, is_fragile = np.empty((n_rows, len(baseline))), np.zeros(n_rows, np.uint8)

    def score_span(span: plan.Range) -> None:
        own, (data, _, codes, weights, _) = slice(*span), rows.between(*span)
        starts, is_fragile[own] = own_baselines(own)
        leaving: Any = codes, weights, starts, is_fragile[own]
        known = {} if kept_readers is None else kept_readers
        if span not in known:
            known[span] = [encoder.read(data) for encoder in encoders]
        run_scorer(scorer, encoders, owner, data, known[span], mode, out[own], leaving)

    parallel_map(score_span, scoring_spans(scorer, encoders, rows.data), n_threads)
    return out, is_fragile.view(bool)


def _scorer(
    part: NaivePart,
    prepared: Sequence[Any],
    counted_weights: Reals | None,
    baseline: Reals,
    n_threads: int | None,
) -> tuple[Scorer, list[Encoder]]:
    families = [(family, own) for (family, _), own in zip(part.families(), prepared, strict=True)]
    likelihoods = [family.likelihood(counts, n_threads) for family, counts in families]
    kernels = [
        (family.left_out(counts, likelihood, counted_weights), None, 1.0)
        for (family, counts), likelihood in zip(families, likelihoods, strict=True)
    ]
    has_zero_factors = any(family.has_zero_factors for family, _ in families)
    return Scorer(baseline, kernels, has_zero_factors), [own.encoder for own in likelihoods]


def recounted(full: NaivePart, batches: Sequence[Rows], n_threads: int | None) -> NaivePart:
    """The counts of these rows, with the classes, columns and slots of the full part."""
    n_classes, owner = batches[0].n_classes, full.settings.schema.owner
    slots = {kind: c.blank(c.encoder, n_classes, [c]) for kind, c in full.counts.items()}
    pieces = []
    for rows in batches:
        empty = [blank_like(counts, n_classes) for counts in full.counts.values()]
        filled = count_rows(empty, rows, owner, n_threads)
        pieces.append(NaivePart(full.settings, dict(zip(full.counts, filled, strict=True))))
    places = [np.arange(n_classes)] * (1 + len(pieces))
    return NaivePart(full.settings, slots).plus(pieces, places, n_classes, n_threads)
