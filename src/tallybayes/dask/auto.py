"""Fit `AutoNB` in two passes: draw a sample across all partitions, and then count them all."""

from typing import Any, NamedTuple

import dask
import numpy as np
import pandas as pd
import scipy.sparse
from dask.dataframe.dispatch import concat

from ..arrays import Codes, Positions, Reals
from ..fitting import auto as fitting
from ..fitting.sample import sample_size
from ..inputs import as_input
from ..inputs.labels import Labels, require_weight, unite_classes
from ..inputs.rows import Rows, read_rows
from ..inputs.sampling import draw
from ..model.settings import Settings
from ..model.tally import Tally
from .counting import count_partitions, read_partition
from .pairing import Partition
from .tasks import NO_ROWS, in_partition, in_tree, readable


class Drawn(NamedTuple):
    """Rows as the partitions hold them, and how many each stands for."""

    X: Any
    classes: np.ndarray
    codes: Codes
    weights: Reals
    stand_for: Reals

    def thinned(self) -> Drawn:
        size = sample_size(self.X.shape[1])
        if not len(self.codes):
            return self
        rows, stand_for = draw(self.codes, self.weights * self.stand_for, size)
        stand_for = self.stand_for[rows] * stand_for
        return Drawn(
            _take(self.X, rows), self.classes, self.codes[rows], self.weights[rows], stand_for
        )


def fit_auto(settings: Settings, partitions: list[Any], n_threads: int | None) -> Tally:
    tasks = [dask.delayed(_draw)(number, partition) for number, partition in enumerate(partitions)]
    if (drawn := in_tree(_join, tasks).compute()) is None:
        raise ValueError(NO_ROWS)
    require_weight(len(drawn.codes))
    rows = Rows(as_input(drawn.X), drawn.classes, drawn.codes, drawn.weights)
    all_rows = np.arange(len(drawn.codes))
    draft = fitting.make_draft(settings, rows, all_rows, drawn.stand_for, n_threads)
    if not (drawn.stand_for > 1).any():
        tally = Tally.of_rows(draft.settings, draft.parts, rows, n_threads)
        return fitting.finish(draft, tally, None, n_threads)
    shared, parts, lookout = (
        dask.delayed(value, traverse=False)
        for value in (draft.settings, draft.parts, draft.sample.lookout())
    )
    seen = [dask.delayed(_watch)(lookout, parts, drawn.classes, own) for own in partitions]
    tally, seen = dask.compute(count_partitions(shared, parts, partitions, n_threads), seen)
    sums = tuple(map(sum, zip(*filter(None, seen), strict=True)))
    return fitting.finish(draft, tally, sums, n_threads)


def _take(X: Any, rows: Positions) -> Any:
    return (X.tocsr() if scipy.sparse.issparse(X) else getattr(X, "iloc", X))[rows]


def _draw(number: int, partition: Partition) -> Drawn | None:
    X, y, weights = partition
    if X.shape[0] == len(y) == 0:
        return None
    with in_partition(number, X, y):
        _, classes, codes, weights = read_rows(X := readable(X), y, weights, 1)
    ones = np.ones(len(codes))
    return Drawn(X, classes, codes, ones if weights is None else weights, ones).thinned()


def _join(*samples: Drawn | None) -> Drawn | None:
    if not (found := [sample for sample in samples if sample is not None]):
        return None
    classes, pieces = (
        unite_classes([sample.classes for sample in found]),
        [sample.X for sample in found],
    )
    if isinstance(pieces[0], pd.DataFrame):
        X = concat(pieces)
    elif scipy.sparse.issparse(pieces[0]):
        X = scipy.sparse.vstack(pieces)
    else:
        X = (np.ma if any(map(np.ma.is_masked, pieces)) else np).concatenate(pieces)
    codes = np.concatenate(
        [Labels(sample.classes, sample.codes).among(classes).codes for sample in found]
    )
    weights = np.concatenate([sample.weights for sample in found])
    stand_for = np.concatenate([sample.stand_for for sample in found])
    return Drawn(X, classes, codes, weights, stand_for).thinned()


def _watch(lookout: Any, parts: Any, classes: np.ndarray, partition: Partition) -> Any:
    if partition.X.shape[0] == 0:
        return None
    data, own, codes, weights = read_partition(parts[0].settings.schema, partition)
    return fitting.sightings(
        lookout, parts, Rows(data, *Labels(own, codes).among(classes), weights), 1
    )
