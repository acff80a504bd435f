"""Fit and predict on Dask arrays and data frames. Only tallies travel between workers.

It runs on Dask's default scheduler, or on a `distributed` cluster while a client is active.
"""

import dataclasses
from typing import Any

import numpy as np
from sklearn.base import clone

from ..estimators import MultiLabelTextNB, NaiveBayesCV
from ..estimators.base import Classifier
from ..estimators.text_nb import TextClassifier
from ..estimators.weighted import Weighted
from ..model.settings import Settings

try:
    import dask
    import dask.array as da
    import dask.dataframe as dd
except ImportError as error:
    raise ImportError(
        'tallybayes.dask needs Dask. Install the extra with: pip install "path/to/tallybayes[dask]"'
    ) from error

from .counting import count_partitions
from .pairing import pair
from .prediction import map_method
from .tasks import NO_ROWS, in_tree
from .text_types import first_runs, join_runs, judge_types, names_of, open_columns
from .weighted import fit_weighted

__all__ = ["fit", "predict", "predict_proba"]

# How many partitions give the first guess at which columns are dates or free text.
GUESSED_FROM = 4


def fit[Estimator: Classifier](
    estimator: Estimator, X: Any, y: Any, sample_weight: Any = None
) -> Estimator:
    """Count each partition and merge the tallies in a tree. Returns a new, ordinary fitted model.

    Parameters
    ----------
    estimator : a tallybayes classifier, which is left as it is
        Those of raw text also take a series or a 1-D array as X. Those with weights read X twice:
        for a sample, from which they learn their weights, and to count.
    X : a Dask array, with dense or sparse blocks, or a Dask data frame
    y, sample_weight : for a data frame, columns of the frame that X was selected from, or the
        names of columns of X, which are then no features. For an array, Dask arrays or arrays in
        memory, paired by position. Anything else raises a ValueError that says what to pass.
    """
    if isinstance(estimator, NaiveBayesCV):
        raise TypeError("NaiveBayesCV needs its rows in memory. Fit it on a sample, and update it.")
    if not isinstance(estimator, Classifier):
        raise TypeError(
            f"estimator must be tallybayes's, not {estimator!r} from {type(estimator).__module__}."
        )
    model = clone(estimator)
    X, partitions = pair(_by_rows(X, model), y, sample_weight)
    n_columns, names = 1 if X.ndim == 1 else X.shape[1], names_of(X)
    label = y if isinstance(y, str) else None
    schema = model._schema_type(type(model).__name__, n_columns, names, label_column=label)
    settings, n_threads = model._settings(schema), model._checked_threads()
    if isinstance(model, Weighted):
        return model._adopt(fit_weighted(model, settings, partitions))
    if (tally := _tally(settings, X, partitions, n_threads)) is None:
        raise ValueError(NO_ROWS)
    # Later batches judge their own columns of text.
    return model._adopt(tally.with_settings(settings))


def predict(model: Any, X: Any) -> Any:
    """Each row's class, as a lazy Dask array or, for a data frame, a lazy series.

    `MultiLabelTextNB` gives a list of labels for each row, or dense rows of 0 and 1.
    """
    if isinstance(model, MultiLabelTextNB):
        is_matrix = model._fitted_tally().schema.fixes_classes
        empty = np.empty((0, len(model.classes_)), np.int64) if is_matrix else np.empty(0, object)
        return map_method(model, _by_rows(X, model), "predict", empty)
    return map_method(model, _by_rows(X, model), "predict", np.empty(0, dtype=model.classes_.dtype))


def predict_proba(model: Any, X: Any) -> Any:
    """Each row's probabilities, as a lazy Dask array, or data frame with a column per class."""
    return map_method(
        model, _by_rows(X, model), "predict_proba", np.empty((0, len(model.classes_)))
    )


def _by_rows(X: Any, model: Any) -> Any:
    """X as a frame, a series of texts, or a 2-D array whose blocks hold whole rows."""
    takes_vectors = isinstance(model, TextClassifier)
    if isinstance(X, dd.DataFrame) or (takes_vectors and isinstance(X, dd.Series)):
        return X
    if takes_vectors and isinstance(X, da.Array) and X.ndim == 1:
        X = X[:, None]
    if not isinstance(X, da.Array) or X.ndim != 2:
        raise TypeError(
            f"X must be a 2-D Dask array or a Dask data frame, not {X!r:.200}. For data in memory, "
            "use the model's own methods."
        )
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


def _tally(settings: Settings, X: Any, partitions: list[Any], n_threads: int | None) -> Any:
    """Count all partitions, with one verdict on what each column of text holds."""
    shared = dask.delayed(settings, traverse=False)

    def counted(text_types: Any) -> Any:
        parts = dask.delayed(_empty_parts)(shared, text_types)
        return count_partitions(shared, parts, partitions, n_threads)

    undecided = open_columns(settings, X)
    if not undecided:
        return counted({}).compute()
    # To wait for the verdict would keep all partitions in memory, so counting goes by a guess.
    runs = [dask.delayed(first_runs)(partition, undecided) for partition in partitions]
    guess = dask.delayed(judge_types)(names_of(X), *runs[:GUESSED_FROM])
    verdict = dask.delayed(judge_types)(names_of(X), in_tree(join_runs, runs))
    try:
        tally, guessed, judged = dask.compute(counted(guess), guess, verdict)
    except ValueError:
        # The guess may be at fault, as of dates for other text. If the rows are, this raises anew.
        return counted(verdict.compute()).compute()
    return tally if guessed == judged else counted(judged).compute()


def _empty_parts(settings: Settings, text_types: dict[int, str]) -> tuple[Any, ...]:
    kinds = dataclasses.replace(settings.kinds, text_types=text_types)
    return tuple(own.with_kinds(kinds).empty() for own in settings.parts.values())
