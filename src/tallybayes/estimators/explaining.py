"""What every classifier shows of what it has learned."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, no_type_check

import numpy as np
import scipy.sparse

from ..arrays import Reals, frozen
from ..explain.explainers import Explainer
from ..explain.explanation import Explanation
from ..inputs.streams import is_stream, map_batches, stacked


class Explaining(ABC):
    _checked_threads: Any

    @abstractmethod
    def _explainer(self) -> Explainer:
        """It keeps to the state that the classifier has now, whatever other threads learn."""

    # Unchecked, since `TextNB` has its own, which takes no names.
    @no_type_check
    def explain(
        self,
        row: Any,
        *,
        label: Any = None,
        against: Any = None,
        feature_names: Sequence[str] | None = None,
    ) -> Explanation:
        """Split the log odds between two classes into the prior and a weight per feature.

        Parameters
        ----------
        row : a 1-D array or list, a dict, a Series, a one-row table or a sparse row
        label : a class, by default the predicted one
        against : another class, by default the best other one
        feature_names : one name per feature, such as a vectoriser's words, optional
        """
        return self._explainer().explain(row, label, against, feature_names)

    def contributions(self, X: Any, *, label: Any = None, against: Any = None) -> Any:
        """The weights of `explain` for all rows: rows by features, and the prior in a last column.

        Each row adds up to `log P(label | row) - log P(against | row)`. For sparse X the result is
        sparse: it has the weights of the cells that are not 0, and what a row's zeros weigh
        together is added to its last column. `TextNB` has one feature, the text.

        Parameters
        ----------
        X : as for `predict`
        label : a class, by default each row's predicted one
        against : another class, by default each row's best other one
        """
        explainer, n_threads = self._explainer(), self._checked_threads()

        def split(rows: Any) -> Any:
            return explainer.contributions(rows, label, against, n_threads)

        if not is_stream(X):
            return scipy.sparse.csr_matrix(split(X)) if scipy.sparse.isspmatrix(X) else split(X)
        return stacked(map_batches(lambda batch: split(batch.X), X))

    @property
    def feature_importances_(self) -> Reals:
        """Each feature's share in moving the training rows' log odds towards their own classes.

        They sum to 1, unless all are 0. What many levels would fit by chance is taken off.
        """
        explainer = self._explainer()
        return explainer.learned.derived("importances", lambda _: frozen(explainer.importances()))

    def scorecard(self) -> dict[str, np.ndarray]:
        """What the model has learned, as columns for `pandas.DataFrame`.

        There is a row per "feature", "level" and "class", with its "count" in training, the
        "log_odds" that it gives that class against the rest, and the "score" that it adds to the
        class's "prior". A bin has a "low" and a "high" edge. Features that have no levels show
        their "rate", with the log odds and score of one unit, or their "mean" and "variance".
        """
        return self._explainer().scorecard()
