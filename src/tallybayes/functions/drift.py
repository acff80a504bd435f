"""Compare new rows with those that a model has counted."""

from typing import Any

import numpy as np

from ..arrays import Positions
from ..estimators import AutoNB, MixedNB, ScorecardNB
from ..explain.common.drift import CountedLevels, Drift
from ..explain.common.scorecard import Card, as_text
from ..inputs import Input
from ..inputs.streams import is_stream, map_batches
from ..threads import parallel_map, plan


def drift(model: AutoNB | MixedNB | ScorecardNB, X: Any) -> Card:
    """How far each feature of new rows has moved, as columns for `pandas.DataFrame`.

    There is a row per "feature" that the model has bins or levels of. "psi" is the population
    stability index on about ten bins, and one each for missing cells and unseen categories. By
    custom, under 0.1 is stable and over 0.25 has moved. "missing_before", "missing_now" and
    "unseen_now" are shares of the rows.

    Parameters
    ----------
    model : a fitted `AutoNB`, `MixedNB` or `ScorecardNB`
    X : as for `predict`. It needs no labels.
    """
    if not isinstance(model, AutoNB | MixedNB | ScorecardNB):
        raise TypeError(
            f"model must be a fitted AutoNB, MixedNB or ScorecardNB, not {type(model).__name__}."
        )
    explainer = model._explainer()
    schema, counted = explainer.tally.schema, explainer.counted_levels()
    totals: list[Any] = [0] * len(counted)

    def add(rows: Any) -> None:
        data = schema.read(rows)
        for place, own in enumerate(counted):
            totals[place] += _count(own, data, schema.owner, explainer.n_threads)

    if is_stream(X):
        map_batches(lambda batch: add(batch.X), X)
    else:
        add(X)
    drifts: dict[int, Drift] = {}
    for own, total in zip(counted, totals, strict=True):
        drifts |= own.drifts(total)
    columns = np.array(sorted(drifts), np.intp)
    numbers = np.array([drifts[column] for column in sorted(drifts)]).reshape(
        -1, len(Drift._fields)
    )
    names = as_text(explainer.feature_labels()[columns])
    return {"feature": names} | dict(zip(Drift._fields, numbers.T.copy(), strict=True))


def _count(counted: CountedLevels, data: Input, owner: str, n_threads: int | None) -> Positions:
    converted = data.rows_to_convert(counted.encoder.reads_numbers)
    steps = plan.steps(data.n_rows, len(counted.levels), converted)
    return np.sum(
        parallel_map(lambda step: counted.counts_in(data.rows(*step), owner), steps, n_threads),
        axis=0,
    )
