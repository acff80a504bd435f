"""What every classifier shows of what it has learned."""

from typing import Any

import numpy as np
import scipy.sparse

from ..arrays import Reals
from ..explain.explainers import Explainer, TallyExplainer, TextExplainer
from ..model.learned import Learned
from ..text.state import TextModel
from ..threads import lock_for
from .attributes import fitted


def explainer_of(classifier: Any) -> Explainer:
    learned = classifier._fitted_tally()
    if isinstance(learned, TextModel):
        return TextExplainer(learned)
    return TallyExplainer(learned, classifier._model(learned))


class Explaining:
    _checked_threads: Any
    _fitted_tally: Any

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
        found = explainer_of(self).contributions(X, label, against, self._checked_threads())
        return scipy.sparse.csr_matrix(found) if scipy.sparse.isspmatrix(X) else found

    @fitted
    def feature_importances_(self, learned: Learned) -> Reals:
        """Each feature's share in moving the training rows' log odds towards their own classes.

        They sum to 1, unless all are 0. What many levels would fit by chance is taken off.
        """
        return explainer_of(self).importances()

    def scorecard(self) -> dict[str, np.ndarray]:
        """What the model has learned, as columns for `pandas.DataFrame`.

        There is a row per "feature", "level" and "class", with its "count" in training, the
        "log_odds" that it gives that class against the rest, and the "score" that it adds to the
        class's "prior". A bin has a "low" and a "high" edge. Features that have no levels show
        their "rate", with the log odds and score of one unit, or their "mean" and "variance".
        """
        with lock_for(self._fitted_tally()):
            return explainer_of(self).scorecard()
