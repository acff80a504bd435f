import dataclasses
from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from ..families import KINDS
from ..inputs.cells import BOOLEAN, CATEGORY, NUMBER, TEXT
from ..inputs.schema import Schema
from ..inputs.value_types.free_text import FREE_TEXT
from ..inputs.value_types.kinds import IGNORE
from ..inputs.value_types.times import UNIT_BY_TYPE
from ..model.settings import Settings
from ..model.tally import Tally
from .attributes import by_column, fitted
from .naive_bayes import naive_settings
from .parameters import Parameters
from .selective import InformativeNaiveBayes

KIND_BY_TYPE = {
    BOOLEAN: "bernoulli",
    TEXT: "categorical",
    CATEGORY: "categorical",
    FREE_TEXT: "text",
}


class MixedNB(InformativeNaiveBayes):
    """Naive Bayes for a table with a kind of feature per column.

    Booleans are "bernoulli", text and categorical dtypes "categorical", and numbers, dates,
    times and durations "histogram". Text whose values are mostly distinct, and of several
    words, is "text": a bag of those words. Missing cells, new levels and new words are skipped.

    Named columns are matched by name, in any order and among any others. X may be a list of dicts.

    Parameters
    ----------
    kinds : dict from a column's name or position to its kind, optional
        Overrides the kinds above. A "categorical" column may hold any values. All "multinomial"
        columns form one bag of counts. "gaussian" is one bell curve per class, "poisson" one rate,
        and an "ignore" column is never read.
    alpha : float
        What is added to each count of the columns that are not Gaussian.
    fit_prior : bool
        Take the class prior from the data. If False, classes are equally likely.
    class_prior : one probability per class, optional
    numbers : str
        The kind of the columns of numbers that `kinds` does not name.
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
        numbers: str = "histogram",
        n_threads: int | None = None,
    ) -> None:
        self.kinds = kinds
        self.alpha = alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.numbers = numbers
        self.n_threads = n_threads

    def _configure(self, given: Parameters, schema: Schema) -> Settings:
        known, alpha = tuple(family.kind for family in KINDS), given.alpha(None, None)[0]
        for_numbers = tuple(kind for kind in known if kind != KIND_BY_TYPE[FREE_TEXT])
        if (numbers := given.values["numbers"]) not in for_numbers:
            given.refuse("numbers", f"one of {for_numbers}")
        times = numbers if KINDS[known.index(numbers)].suits_times else "histogram"
        by_type = KIND_BY_TYPE | {NUMBER: numbers} | dict.fromkeys(UNIT_BY_TYPE, times)
        kinds = given.kinds((*known, IGNORE), by_type, schema)
        schema = dataclasses.replace(schema, by_name=True, ignored=kinds.declared_as(IGNORE))
        families = [family.in_mixed_table(alpha, schema.n_columns) for family in KINDS]
        return naive_settings(given, schema, families, given.priors(), kinds=kinds)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags

    @fitted
    def kinds_(self, tally: Tally) -> dict[str | int, str | None]:
        """Each column's kind, by name or else by position. None if it has had no value yet."""
        return by_column(tally, tally.kinds())
