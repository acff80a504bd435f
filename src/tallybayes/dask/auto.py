"""Fit `AutoNB` in two passes: draw a sample across all partitions, and then count them all."""

import functools
from typing import Any, NamedTuple

import dask
import numpy as np
import pandas as pd
import scipy.sparse
from dask.dataframe.dispatch import concat

from ..arrays import Codes, Positions, Reals
from ..auto import fitting
from ..auto.sample import draw, sample_size
from ..auto.state import AutoModel, AutoSettings
from ..inputs import as_input
from ..inputs.labels import Labels, require_weight, unite_classes
from ..inputs.rows import Rows, read_rows
from .pairing import Partition
from .tasks import NO_ROWS, in_partition, in_tree, readable, threads_each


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


def fit_auto(settings: AutoSettings, partitions: list[Any], n_threads: int | None) -> AutoModel:
    tasks = [dask.delayed(_draw)(number, partition) for number, partition in enumerate(partitions)]
    if (drawn := in_tree(_join, tasks).compute()) is None:
        raise ValueError(NO_ROWS)
    require_weight(len(drawn.codes))
    rows = Rows(as_input(drawn.X), drawn.classes, drawn.codes, drawn.weights)
    all_rows = np.arange(len(drawn.codes))
    draft = fitting.make_draft(settings, rows, all_rows, drawn.stand_for, n_threads)
    if not (drawn.stand_for > 1).any():
        return fitting.finish(
            settings, draft, fitting.census_of_sample(draft, n_threads), n_threads
        )
    arguments = draft.network, draft.text_columns, draft.sample.lookout(), settings.owner
    shared = dask.delayed(functools.partial(fitting.take_census, *arguments), traverse=False)
    tasks = [
        dask.delayed(_count)(shared, drawn.classes, number, partition, n_threads, len(partitions))
        for number, partition in enumerate(partitions)
    ]
    census = in_tree(_add, tasks).compute()
    return fitting.finish(settings, draft, census, n_threads)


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


def _count(
    take_census: Any,
    classes: np.ndarray,
    number: int,
    partition: Partition,
    n_threads: int | None,
    n_tasks: int,
) -> fitting.Census | None:
    X, y, weights = partition
    if X.shape[0] == 0:
        return None
    with in_partition(number, X, y):
        data, own, codes, weights = read_rows(readable(X), y, weights, 1)
        rows = Rows(data, *Labels(own, codes).among(classes), weights)
        return take_census(rows, threads_each(n_threads, n_tasks))


def _add(*censuses: fitting.Census | None) -> fitting.Census | None:
    found = [census for census in censuses if census is not None]
    return functools.reduce(fitting.Census.plus, found) if found else None
