"""Fit a classifier with weights in two passes: draw a sample, and then count all partitions."""

from typing import Any, NamedTuple

import dask
import numpy as np
import pandas as pd
import scipy.sparse
from dask.dataframe.dispatch import concat
from dask.sizeof import sizeof

from ..arrays import Positions, Reals
from ..estimators.weighted import Weighted
from ..inputs.label_sets import LabelSets
from ..inputs.labels import Labels, require_weight
from ..inputs.rows import Rows
from ..inputs.sampling import draw_stretches
from ..inputs.schema import Schema
from ..model.settings import Settings
from ..model.tally import Tally
from .counting import count_partitions, read_partition
from .pairing import Partition
from .tasks import NO_ROWS, in_partition, in_tree, readable

# The sample travels between workers. It has about this many rows, or as many as take so many
# bytes, but never fewer rows than the last number.
SAMPLE_ROWS, SAMPLE_BYTES, FEWEST_ROWS = 2**17, 2**27, 2**10


class Drawn(NamedTuple):
    """Rows as the partitions hold them, and how many each stands for."""

    X: Any
    labels: Labels | LabelSets
    weights: Reals
    stand_for: Reals
    # With what their labels have shown.
    schema: Schema

    def thinned(self) -> Drawn:
        codes = self.labels.codes
        affordable = len(codes) * SAMPLE_BYTES // max(sizeof(self.X), 1)
        n_wanted = max(min(SAMPLE_ROWS, affordable), FEWEST_ROWS)
        rows, stand_for = draw_stretches(codes, self.weights * self.stand_for, n_wanted)
        X, labels = _take(self.X, rows), self.labels.take(rows)
        return Drawn(X, labels, self.weights[rows], self.stand_for[rows] * stand_for, self.schema)


def fit_weighted(model: Weighted, settings: Settings, partitions: list[Any]) -> Tally:
    schema, n_threads = dask.delayed(settings.schema, traverse=False), model._checked_threads()
    tasks = [dask.delayed(_draw)(schema, *numbered) for numbered in enumerate(partitions)]
    if (drawn := in_tree(_join, tasks).compute()) is None:
        raise ValueError(NO_ROWS)
    require_weight(len(drawn.weights))
    settings = settings.with_schema(drawn.schema)
    rows = Rows.of(settings.schema.read(drawn.X), drawn.labels, drawn.weights)
    if (drawn.stand_for == 1).all():
        return model._fit_rows(settings, rows, None)
    drafted = model._draft(settings, rows, drawn.stand_for)
    shared, parts = (dask.delayed(value, traverse=False) for value in drafted)
    tally = count_partitions(shared, parts, partitions, n_threads).compute()
    rows = rows.among(tally.classes)
    return model._with_weights(tally.checked(), rows, stand_for=drawn.stand_for)


def _take(X: Any, rows: Positions) -> Any:
    return (X.tocsr() if scipy.sparse.issparse(X) else getattr(X, "iloc", X))[rows]


def _draw(schema: Schema, number: int, partition: Partition) -> Drawn | None:
    if partition.X.shape[0] == partition.y.shape[0] == 0:
        return None
    with in_partition(number, partition.X, partition.y):
        rows = read_partition(schema, partition)
    ones = np.ones(len(rows.codes))
    weights = ones if rows.weights is None else rows.weights
    schema = schema.after(rows.data) if schema.is_multilabel else schema
    return Drawn(readable(partition.X), rows.labels, weights, ones, schema).thinned()


def _join(*samples: Drawn | None) -> Drawn | None:
    if not (found := [sample for sample in samples if sample is not None]):
        return None
    pieces, labels, weights, stand_for, (schema, *others) = zip(*found, strict=True)
    if schema.is_multilabel:
        for other in others:
            schema.require_same_columns(other)
    if isinstance(pieces[0], pd.DataFrame | pd.Series):
        X = concat(list(pieces))
    elif scipy.sparse.issparse(pieces[0]):
        X = scipy.sparse.vstack(pieces)
    else:
        X = (np.ma if any(map(np.ma.is_masked, pieces)) else np).concatenate(pieces)
    joined = type(labels[0]).joined(labels)
    return Drawn(X, joined, np.concatenate(weights), np.concatenate(stand_for), schema).thinned()
