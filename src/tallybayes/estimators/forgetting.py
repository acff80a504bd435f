"""Taking rows out of a fitted classifier again, at once or by degrees."""

import numbers
from typing import Any, Self

from numpy.typing import ArrayLike

from ..inputs.texts import labelled_texts
from ..model.backlog import Backlog
from ..model.revision import decayed_tally, matched_rows, without_rows
from ..model.tally import Tally
from ..text.revision import decayed_texts, without_texts
from ..text.state import TextModel
from ..text.term_counting import read_text_rows
from ..threads import lock_for
from .parameters import Parameters


def checked_factor(factor: Any) -> float:
    is_number = isinstance(factor, numbers.Real) and not isinstance(factor, bool)
    if not (is_number and 0 < factor <= 1 and float(factor) > 0):
        Parameters("decay", {"factor": factor}).refuse("factor", "a float in the range (0, 1]")
    return float(factor)


class Forgetting:
    """A new state is made beside the old one and then takes its place, so a failure loses nothing.

    A classifier with a state of its own overrides `_without`, `_decayed` and `_become`.
    """

    _fitted_tally: Any
    _checked_threads: Any

    def forget(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Take out rows that were learned, and the words, levels and classes that only they had.

        Rows that would make a count negative, or that dwarf all others, are refused, and then
        nothing changes. A model that loses its last class is no longer fitted.

        Parameters
        ----------
        X, y : the rows and their labels, as they were learned
        sample_weight : one weight per row, optional
            What they weigh now: their first weight, times the factor of each `decay` since.
        """
        with lock_for(self):
            self._become(self._without(X, y, sample_weight))
        return self

    def decay(self, factor: float) -> Self:
        """Multiply the weight of all rows so far by a factor in (0, 1], for data that drifts."""
        factor = checked_factor(factor)
        with lock_for(self):
            self._become(self._decayed(factor))
        return self

    def _without(self, X: Any, y: Any, sample_weight: Any) -> Any:
        """The state without these rows, or None if it would have no class."""
        state, n_threads = self._fitted_tally(), self._checked_threads()
        if isinstance(state, TextModel):
            names = state.settings.text_column, state.settings.label_column
            texts, labels, _ = labelled_texts(X, y, *names)
            return without_texts(state, read_text_rows(texts, labels, sample_weight), n_threads)
        return without_rows(state, matched_rows(state, X, y, sample_weight, n_threads), n_threads)

    def _decayed(self, factor: float) -> Any:
        state = self._fitted_tally()
        if isinstance(state, TextModel):
            return decayed_texts(state, factor)
        return decayed_tally(state, factor)

    def _become(self, state: Any) -> None:
        """Take a new state in one step, or with None become unfitted."""
        name = "_model" if isinstance(self._fitted_tally(), TextModel) else "_backlog"
        if state is None:
            delattr(self, name)
        else:
            setattr(self, name, Backlog(state) if isinstance(state, Tally) else state)
