"""Fit and predict on Dask arrays and data frames. Only tallies travel between workers.

It runs on Dask's default scheduler, or on a `distributed` cluster while a client is active.
"""

from typing import Any

import numpy as np
from sklearn.base import clone

from ..estimators import AutoNB, NaiveBayes, TextNB
from ..estimators.naive_bayes import require_naive_bayes
from ..estimators.naive_bayes_cv import NaiveBayesCV
from ..inputs.rows import read_rows
from ..model.counting import count
from ..model.merging import merge_tallies
from ..model.settings import Settings
from ..model.tally import Tally
from ..text.state import TextModel, TextSettings, merge_text_models
from ..text.term_counting import count_terms, read_text_rows

try:
    import dask
    import dask.array as da
    import dask.dataframe as dd
except ImportError as error:
    raise ImportError(
        'tallybayes.dask needs Dask. Install the extra with: pip install "path/to/tallybayes[dask]"'
    ) from error

from .auto import fit_auto
from .pairing import Partition, pair
from .prediction import map_method
from .tasks import NO_ROWS, in_partition, in_tree, readable, threads_each
from .text_types import first_runs, join_runs, judge_types, names_of, open_columns

__all__ = ["fit", "predict", "predict_proba"]

# How many partitions give the first guess at which columns are dates or free text.
GUESSED_FROM = 4


def fit[Estimator: AutoNB | NaiveBayes | TextNB](
    estimator: Estimator, X: Any, y: Any, sample_weight: Any = None
) -> Estimator:
    """Count each partition and merge the tallies in a tree. Returns a new, ordinary fitted model.

    Parameters
    ----------
    estimator : a tallybayes classifier, which is left as it is
        `TextNB` also takes a series or a 1-D array as X, and gets its default weights. `AutoNB`
        reads X twice: for a sample, and to count.
    X : a Dask array, with dense or sparse blocks, or a Dask data frame
    y, sample_weight : for a data frame, columns of the frame that X was selected from, or the
        names of columns of X, which are then no features. For an array, Dask arrays or arrays in
        memory, paired by position. Anything else raises a ValueError that says what to pass.
    """
    if isinstance(estimator, NaiveBayesCV):
        raise TypeError("NaiveBayesCV needs its rows in memory. Fit it on a sample, and update it.")
    is_plain = not isinstance(estimator, AutoNB | TextNB)
    model = clone(require_naive_bayes(estimator) if is_plain else estimator)
    X, partitions = pair(_by_rows(X, model), y, sample_weight)
    n_columns = X.shape[1] if isinstance(X, da.Array) else len(X.columns)
    settings = model._settings(n_columns) if is_plain else model._settings()
    settings = settings.with_columns(y if isinstance(y, str) else None)
    if isinstance(model, AutoNB):
        model._model = fit_auto(settings, partitions, model._checked_threads())
        return model
    tally = _tally(settings, X, partitions, model.n_threads)
    if tally is None:
        raise ValueError(NO_ROWS)
    return model._adopt(tally)


def predict(model: Any, X: Any) -> Any:
    """Each row's class, as a lazy Dask array or, for a data frame, a lazy series."""
    return map_method(model, _by_rows(X, model), "predict", np.empty(0, dtype=model.classes_.dtype))


def predict_proba(model: Any, X: Any) -> Any:
    """Each row's probabilities, as a lazy Dask array, or data frame with a column per class."""
    return map_method(
        model, _by_rows(X, model), "predict_proba", np.empty((0, len(model.classes_)))
    )


def _by_rows(X: Any, model: Any) -> Any:
    """X as a frame, a series of texts, or a 2-D array whose blocks hold whole rows."""
    takes_vectors = isinstance(model, TextNB)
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
        tallies = [
            dask.delayed(_count)(shared, text_types, number, partition, n_threads, len(partitions))
            for number, partition in enumerate(partitions)
        ]
        return in_tree(_merge, tallies)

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


def _count(
    settings: Settings,
    text_types: dict[int, str],
    number: int,
    partition: Partition,
    n_threads: int | None,
    n_tasks: int,
) -> Tally | TextModel | None:
    X, y, weights = partition
    if X.shape[0] == len(y) == 0:
        return None
    with in_partition(number, X, y):
        n_threads = threads_each(n_threads, n_tasks)
        if isinstance(settings, TextSettings):
            texts = read_text_rows(X, y, weights)
            counts = count_terms(texts, settings.wanted, settings.max_terms, n_threads)[0]
            return TextModel.unweighted(settings, texts.classes, counts)
        rows = read_rows(readable(X), y, weights, 1)
        return count(settings, rows, n_threads, is_all_data=False, text_types=text_types)


def _merge(*tallies: Any) -> Tally | TextModel | None:
    found = [tally for tally in tallies if tally is not None]
    if found and isinstance(found[0], TextModel):
        return merge_text_models(found, 1)
    return merge_tallies(found, found[0].settings) if found else None
