import numbers
from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from ..families import KINDS
from ..inputs.cells import BOOLEAN, CATEGORY, NUMBER, TEXT
from ..model.tally import Tally
from .attributes import FrozenDict, fitted
from .naive_bayes import NaiveBayes
from .parameters import Parameters

KIND_BY_TYPE = {
    BOOLEAN: "bernoulli",
    NUMBER: "gaussian",
    TEXT: "categorical",
    CATEGORY: "categorical",
}


class MixedNB(NaiveBayes):
    """Naive Bayes for a table with a kind of feature per column.

    Booleans are "bernoulli", text and categorical dtypes "categorical", and numbers "gaussian".
    Missing cells and new levels are skipped.

    Parameters
    ----------
    kinds : dict from a column's name or position to its kind, optional
        Overrides the kinds above. A "categorical" column may hold any values. All "multinomial"
        columns form one bag of counts.
    alpha : float
        What is added to each count of the columns that are not Gaussian.
    fit_prior : bool
        Take the class prior from the data. If False, classes are equally likely.
    class_prior : one probability per class, optional
    n_threads : int, optional
        By default, the cores that this process may use. Results never depend on it.
    """

    def __init__(
        self,
        kinds: Mapping[Any, str] | None = None,
        alpha: float = 1.0,
        fit_prior: bool = True,
        class_prior: ArrayLike | None = None,
        *,
        n_threads: int | None = None,
    ) -> None:
        self.kinds = kinds
        self.alpha = alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.n_threads = n_threads

    def _configure(self, given: Parameters, n_columns: int) -> dict[str, Any]:
        kinds = {} if given.values["kinds"] is None else given.values["kinds"]
        known, alpha = tuple(family.kind for family in KINDS), given.alpha(None, None)[0]
        # A column that has no kind yet shows None in kinds_, which users pass back in.
        if not isinstance(kinds, Mapping) or not all(
            isinstance(column, str | numbers.Integral) and kind in (*known, None)
            for column, kind in kinds.items()
        ):
            given.refuse("kinds", f"a dict from columns' names or positions to one of {known}")
        return {
            "kind_by_type": KIND_BY_TYPE,
            "kind_by_column": {column: kind for column, kind in kinds.items() if kind},
            "families": [family.in_mixed_table(alpha) for family in KINDS],
            **given.priors(),
        }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags

    @fitted
    def kinds_(self, tally: Tally) -> dict[str | int, str | None]:
        """Each column's kind, by name or else by position. None if it has had no value yet."""
        return FrozenDict(zip(tally.names or range(tally.n_columns), tally.kinds(), strict=True))
