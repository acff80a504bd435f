"""New tallies from a fitted one: with more rows, without some, or decayed. The old one stays."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import Reals
from ..counts.base import Counts
from ..counts.rounding import ErrorBound, Overdrawn, class_factors
from ..inputs.rows import Rows, read_rows
from ..inputs.streams import Batch, is_stream, learn_batches
from ..threads import lock_for
from .counting import count
from .departure import Departure, explaining_refusals, known_classes, with_weighty_classes
from .learned import Learned
from .streaming import RunningTally
from .tally import Tally


def matched_rows(tally: Learned, X: Any, y: Any, sample_weight: Any, n_threads: int | None) -> Rows:
    rows = read_rows(X, y, sample_weight, n_threads)
    return rows._replace(data=tally.matched(rows.data))


def _revised(
    tally: Tally, classes: np.ndarray, class_count: Reals, counts: Mapping[str, Counts]
) -> Tally:
    """All else that the tally knows is kept, but nothing that it derived."""
    result = Tally(tally.settings, classes, class_count, counts, tally.n_columns, tally.names)
    for name, value in vars(tally).copy().items():
        is_derived = isinstance(getattr(Tally, name, None), functools.cached_property)
        if name not in vars(result) and not is_derived:
            setattr(result, name, value)
    return result


def with_rows(tally: Tally, X: Any, y: Any, sample_weight: Any, n_threads: int | None) -> Tally:
    """It takes new levels and words, and refuses new classes. X may be a stream."""
    running = RunningTally(tally, n_threads)

    def add(batch: Batch) -> None:
        rows = matched_rows(tally, batch.X, y, batch.sample_weight, n_threads)
        known_classes(tally, rows.classes, "update takes no new class: fit again on all rows.")
        running.add(tally.settings, rows, is_all_data=False)

    learn_batches(add, X, y, sample_weight, is_stream(X))
    merged = running.merged()
    result = _revised(tally, merged.classes, merged.class_count, merged.counts)
    # They name the column that y named, which prediction is to ignore.
    result.settings = merged.settings
    return result


def without_rows(tally: Tally, rows: Rows, n_threads: int | None) -> Tally | None:
    """The tally of the other rows, or None if it would have no class."""
    if (leaving := with_weighty_classes(rows)) is None:
        return tally
    batch = count(tally.settings, leaving, n_threads, is_all_data=False, earlier=tally)
    with lock_for(tally), explaining_refusals(tally, batch.classes):
        gone = Departure.of(
            tally, batch.classes, batch.class_count, len(rows.codes), _error_bound(tally)
        )
        everyone = np.arange(len(tally.classes))
        counts = {kind: own.of_classes(everyone) for kind, own in tally.counts.items()}
        for kind in batch.counts.keys() - counts.keys():
            raise Overdrawn(0, batch.counts[kind].encoder.columns[0])
        for kind, own in counts.items():
            part = batch.counts.get(kind) or own.blank(own.encoder, len(batch.classes), [own])
            own.encoder.check_unitable([part.encoder], tally.names)
            _subtract(own, part, gone)
    if not len(gone.kept):
        return None
    for kind, own in counts.items():
        own.clear(gone.emptied)
        own = own.of_classes(gone.kept) if len(gone.kept) < len(everyone) else own
        counts[kind] = own.shrunk(tally.settings.families[kind].encoder(own.encoder.columns))
    return _revised(tally, tally.classes[gone.kept], gone.class_count[gone.kept], counts)


def _error_bound(tally: Tally) -> ErrorBound | None:
    """That of the classes' own weights: the worst of any counts."""
    worn = [counts.error_bound for counts in tally.counts.values() if counts.error_bound]
    if not worn:
        return None
    weights = np.max([error_bound.weights for error_bound in worn], axis=0)
    return ErrorBound(weights, 0 * weights, max(error_bound.n_rows for error_bound in worn))


def _subtract(counts: Counts, part: Counts, gone: Departure) -> None:
    seen = counts.subtract(part, gone.places, gone.error_bound, gone.class_count)
    most, left = seen.max(axis=1), gone.class_count[gone.places]
    # Missing cells have no count of their own, but it must not be negative either.
    for place in np.flatnonzero(
        most - left > gone.error_bound.tolerance * gone.error_bound.weights[gone.places]
    )[:1]:
        raise Overdrawn(place, counts.encoder.columns[seen[place].argmax()])
    # Rounding errors of a far heavier past must not leave a column heavier than its class.
    is_short = (left > 0) & (most > left * (1 + 1e-9))
    gone.class_count[gone.places[is_short]] = most[is_short]


def decayed_tally(tally: Tally, factor: float) -> Tally:
    with lock_for(tally):
        factors = class_factors(tally.class_count, factor)
        counts = {kind: own.scaled(factors) for kind, own in tally.counts.items()}
        return _revised(tally, tally.classes, tally.class_count * factors, counts)
