"""Learn from a sample what parts a tally needs, and how they are to read the rows."""

import dataclasses

import numpy as np

from ..arrays import Reals
from ..inputs.labels import require_weight
from ..inputs.rows import Rows
from ..inputs.sampling import Sample, draw, row_weight
from ..inputs.value_types.kinds import IGNORE
from ..model.settings import Settings
from ..parts.base import Part

# The sample has about this many rows, or cells, but never fewer rows than the last number.
SAMPLE_ROWS, SAMPLE_CELLS, FEWEST_ROWS = 2**15, 2**25, 2**10


def draft(
    settings: Settings, rows: Rows, n_threads: int | None, stand_for: Reals | None = None
) -> tuple[Settings, list[Part]]:
    """The settings with each column's kind, and parts that have counted nothing.

    With `stand_for`, the rows are a sample already.
    """
    sample = _draw_sample(settings, rows, stand_for)
    drafts = [own.draft(sample, n_threads) for own in settings.parts.values()]
    kinds = np.full(settings.schema.n_columns, None)
    kinds[settings.schema.ignored] = IGNORE
    for kind, columns in sample.kinds.items():
        kinds[columns] = kind
    # A dtype says nothing about a column that has no values.
    kinds[[column for own in drafts for column in own.empty if sample.is_inferred[column]]] = None
    schema = dataclasses.replace(settings.schema, kinds=tuple(kinds.tolist()))
    return settings.with_schema(schema), [part for own in drafts for part in own.parts]


def _draw_sample(settings: Settings, rows: Rows, given: Reals | None) -> Sample:
    n_wanted = max(min(SAMPLE_ROWS, SAMPLE_CELLS // rows.data.n_columns), FEWEST_ROWS)
    weights = rows.weights
    if given is not None:
        weights = given if weights is None else given * weights
    chosen, stand_for = draw(rows.codes, weights, n_wanted)
    require_weight(len(chosen))
    stand_for = stand_for if given is None else stand_for * given[chosen]
    drawn = rows if len(chosen) == len(rows.codes) else rows.take(chosen)
    kinds = settings.kinds.assign(rows, {}, is_all_data=True)
    return Sample(rows, chosen, drawn, stand_for, row_weight(drawn.weights, stand_for), *kinds)
