"""Validate a classifier by taking each row out of its counts in turn."""

from typing import Any

from numpy.typing import ArrayLike

from ..arrays import Reals
from ..estimators import AutoNB, MultiLabelTextNB, ScorecardNB, TextNB
from ..estimators.naive_bayes import PLAIN_CLASSIFIERS, NaiveBayes
from ..fitting.naive.leave_one_out import LeavingRows, count_for_left_out
from ..kernels.scoring.scorer import PROBA


def loo_predict_proba(
    estimator: NaiveBayes | AutoNB | ScorecardNB | TextNB | MultiLabelTextNB,
    X: Any,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
) -> Reals:
    """For each row, the probabilities from the counts of all other rows, without refitting.

    Columns follow the sorted labels, and `estimator` is left as it is. A row leaves with its whole
    weight. The classes, the range of codes or values, bins, stand-in variances, parents and learned
    weights are those of the fit on all rows. `max_features` is refused, as a selection made on all
    rows would leak labels.
    """
    if isinstance(estimator, AutoNB | ScorecardNB | TextNB | MultiLabelTextNB):
        return estimator._left_out_proba(X, y, sample_weight)
    if not isinstance(estimator, NaiveBayes):
        raise TypeError(
            f"estimator must be tallybayes's AutoNB, ScorecardNB, TextNB, MultiLabelTextNB, "
            f"{PLAIN_CLASSIFIERS}. Got {estimator!r} from {type(estimator).__module__}. Validate "
            "any other, such as a NaiveBayesCV or a pipeline, with scikit-learn's "
            "cross_val_predict."
        )
    settings, rows = estimator._first_rows(X, y, sample_weight)
    n_threads = estimator._checked_threads()
    tally = count_for_left_out(settings, rows, n_threads)
    return LeavingRows(tally, rows, [], n_threads).scores(settings, PROBA)
