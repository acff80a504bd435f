"""Taking rows out of a fitted classifier again, at once or by degrees."""

import numbers
from abc import ABC, abstractmethod
from typing import Any, Self

from numpy.typing import ArrayLike

from ..threads import lock_for
from .parameters import Parameters


def checked_factor(factor: Any) -> float:
    is_number = isinstance(factor, numbers.Real) and not isinstance(factor, bool)
    if not (is_number and 0 < factor <= 1 and float(factor) > 0):
        Parameters("decay", {"factor": factor}).refuse("factor", "a float in the range (0, 1]")
    return float(factor)


class Forgetting(ABC):
    """A new state is made beside the old one and then replaces it, so a failure loses nothing."""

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

    @abstractmethod
    def _without(self, X: Any, y: Any, sample_weight: Any) -> Any:
        """The state without these rows, or None if it would have no class."""

    @abstractmethod
    def _decayed(self, factor: float) -> Any: ...

    @abstractmethod
    def _become(self, state: Any) -> None:
        """Take a new state in one step, or with None become unfitted."""
