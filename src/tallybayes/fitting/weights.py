"""Learn a tally's weighting, from the rows that it has counted or from new ones."""

from collections.abc import Callable, Sequence

import numpy as np

from ..arrays import Codes, Positions, Reals
from ..inputs.rows import Rows
from ..model.tally import Tally, count_classes
from ..model.weighting import Weighting
from ..parts.reading import ROW_CELLS, Components
from .cross_fitting import without_folds
from .evidence import Evidence, Mixes, of_strangers, without_companions, without_groups
from .pool import Pool
from .regression import regress

# The evidence has at most this many values, unless that leaves fewer rows than the second number.
EVIDENCE_CELLS, FEWEST_ROWS = 2**26, 16
# Stands in for the log of 0.
LEAST_SHARE = 1e-300

# Takes the mixes, some rows of the pool, and their weights in the loss.
type ScoreRows = Callable[[Mixes, Positions, Reals], Evidence]


def with_fitted_weights(
    tally: Tally,
    rows: Rows,
    n_threads: int | None,
    *,
    groups: Codes | None = None,
    stand_for: Reals | None = None,
) -> Tally:
    """`rows` are those that it has counted or, with `stand_for`, stretches of them."""
    pool = Pool.for_parts(rows, tally.parts, stand_for)

    def score_rows(mixes: Mixes, scored: Positions, weights: Reals) -> Evidence:
        if groups is None:
            leave = without_folds if tally.parts[0].chooses_by_labels else without_companions
            return leave(tally, mixes, pool, scored, weights, n_threads)
        among_all = pool.positions[scored]
        return without_groups(tally, mixes, rows, groups, among_all, weights, n_threads)

    # Offsets are to the rows' own shares, so that any prior can take the place of those.
    found = _fit(tally, pool, score_rows, _log_shares(tally.class_count), None, n_threads)
    trimmed = [part.trimmed(own) for part, own in zip(tally.parts, found.weights, strict=True)]
    # A tally needs some part, even if none has earned a weight.
    kept = [*filter(None, trimmed)] or [(tally.parts[0], found.weights[0])]
    parts, weights = zip(*kept, strict=True)
    return tally.replace(parts=parts, weighting=Weighting(weights, found.offsets))


def calibrated(tally: Tally, rows: Rows, n_threads: int | None) -> Weighting:
    """From rows that the tally has not counted, whose classes are numbered as its own."""
    pool = Pool.for_parts(rows, tally.parts)

    def score_rows(mixes: Mixes, scored: Positions, weights: Reals) -> Evidence:
        return of_strangers(tally, mixes, pool.rows.take(scored), weights, n_threads)

    # Without a prior of the user's, the offsets follow the new rows' shares of the classes.
    has_prior = tally.settings.prior.given is not None
    shares = count_classes(rows, n_threads) if has_prior else tally.class_count
    return _fit(tally, pool, score_rows, _log_shares(shares), tally.weighting, n_threads)


def _log_shares(class_count: Reals) -> Reals:
    return np.log(np.maximum(class_count / class_count.sum(), LEAST_SHARE))


def _fit(
    tally: Tally,
    pool: Pool,
    score_rows: ScoreRows,
    log_prior: Reals,
    earlier: Weighting | None,
    n_threads: int | None,
) -> Weighting:
    n_classes = len(tally.classes)
    offsets = earlier.offsets if earlier else np.zeros(n_classes)

    def components_for(n_rows: float) -> list[Components]:
        return [
            part.components(n_rows, n_classes, earlier and earlier.weights[number])
            for number, part in enumerate(tally.parts)
        ]

    unfitted = components_for(0)
    components, mixes = _joined(unfitted), [own.mix for own in unfitted]
    coefficients = np.maximum(components.defaults, components.floors)
    if n_classes > 1 and len(coefficients):
        scored, weights = _scored_rows(tally, pool)
        # As shares, which no tiny weights make overflow.
        weights = weights / weights.sum()
        factors = _class_factors(pool, scored, weights)
        evidence = score_rows(mixes, scored, weights * factors[pool.rows.codes[scored]])
        log_prior = log_prior + np.log(factors)
        # One class alone would only teach that evidence is never against it.
        if len(np.unique(evidence.codes[evidence.weights > 0])) > 1 or (
            earlier and evidence.weights.any()
        ):
            components = _joined(components_for(float(evidence.weights.sum())))
            coefficients, offsets = regress(
                evidence, components, log_prior, offsets, n_threads, is_renewal=earlier is not None
            )
    pieces = np.split(coefficients, np.cumsum([mix.shape[0] for mix in mixes])[:-1])
    return Weighting(tuple(own @ mix for own, mix in zip(pieces, mixes, strict=True)), offsets)


def _scored_rows(tally: Tally, pool: Pool) -> tuple[Positions, Reals]:
    """And the weight that each stands for."""
    n_classes = len(tally.classes)
    n_wanted = max(part.most_scored_rows(pool.rows.data, n_classes) for part in tally.parts)
    n_weights = sum(len(weights) for weights in tally.weighting.weights)
    affordable = EVIDENCE_CELLS // max(min(n_weights * n_classes, ROW_CELLS), 1)
    n_together = min(part.scored_together for part in tally.parts)
    return pool.draw(max(min(n_wanted, affordable), FEWEST_ROWS), n_together)


def _class_factors(pool: Pool, scored: Positions, weights: Reals) -> Reals:
    """What makes each class weigh as many rows as were drawn of it.

    A rare class is drawn more than its share, and at that share the pulls would outweigh its rows.
    """
    codes, n_classes = pool.rows.codes[scored], pool.rows.n_classes
    n_rows = np.bincount(codes, pool.sizes[scored], n_classes)
    totals = np.bincount(codes, weights, n_classes)
    factors = np.full(n_classes, n_rows.sum() / totals.sum())
    return np.divide(n_rows, totals, out=factors, where=totals > 0)


def _joined(by_part: Sequence[Components]) -> Components:
    """All parts' components in a row. The mixes stay apart."""
    firsts = np.cumsum([0, *(own.bundles.max(initial=-1) + 1 for own in by_part)])
    bundles = [own.bundles + first for own, first in zip(by_part, firsts[:-1], strict=True)]
    fields = (np.concatenate(field) for field in zip(*(own[2:] for own in by_part), strict=True))
    return Components(by_part[0].mix, np.concatenate(bundles), *fields)
