from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Reals, frozen
from ..families.categorical import Categorical, Coded
from ..families.priors import Dirichlet
from ..inputs.cells import BOOLEAN, CATEGORY, NUMBER, TEXT
from ..inputs.schema import Schema
from ..inputs.value_types.kinds import KindRules
from ..inputs.warning import warn
from ..limits import MAX_LEVELS
from ..model.settings import Settings
from ..model.tally import Tally
from ..parts.naive.part import naive_part
from .attributes import FrozenList, fitted
from .naive_bayes import naive_settings
from .parameters import Parameters
from .selective import SelectiveNaiveBayes

KIND_BY_TYPE = {
    BOOLEAN: Coded.kind,
    NUMBER: Coded.kind,
    TEXT: Categorical.kind,
    CATEGORY: Categorical.kind,
}


def _families(tally: Tally) -> list[tuple[Any, Any]]:
    """A column that has had no value shows the levels that the parameters promise it."""
    undecided = np.array([column for column, kind in enumerate(tally.kinds()) if kind is None])
    if not len(undecided):
        return naive_part(tally.parts).families()
    coded = naive_part(tally.parts).settings.families[Coded.kind]
    return [
        *naive_part(tally.parts).families(),
        (coded, coded.new_counts(coded.encoder(undecided), len(tally.classes))),
    ]


def _uses_one_level(counts: Any) -> bool:
    by_level = counts.sums.reshape(counts.n_classes * len(counts.encoder.columns), -1)
    return bool(np.count_nonzero(by_level[0]) <= 1 and np.count_nonzero(by_level.any(axis=0)) == 1)


def _sorted(counts: Any) -> Any:
    """The attributes and a Dirichlet's concentrations go by sorted levels, in any dtype."""
    return counts.encoder.without_declared_order()


def _per_column(tally: Tally, arrays_of: Callable[[Any, Any], Any]) -> Any:
    arrays: dict[int, np.ndarray] = {}
    for family, counts in _families(tally):
        arrays |= zip(counts.encoder.columns.tolist(), arrays_of(family, counts), strict=True)
    return FrozenList(frozen(arrays[column]) for column in range(tally.schema.n_columns))


class CategoricalNB(SelectiveNaiveBayes):
    """Naive Bayes for features with several levels. Missing cells and new levels are skipped.

    Whole numbers are level codes from 0. Text and categorical dtypes are matched by value.

    Parameters
    ----------
    alpha : float or Dirichlet
        What is added to each count. 0 is maximum likelihood, and a `Dirichlet` prior, with one
        concentration or one per level, gives MAP tables.
    force_alpha : bool
        If False, an alpha below 1e-10 is raised to that, with a warning.
    fit_prior : bool
        Take the class prior from the data. If False, classes are equally likely.
    class_prior : one probability per class, optional
    min_categories : int or one int per feature, optional
        The fewest levels that a column of codes has.
    levels : int, optional
        Cut numbers into this many levels of equal width, in training and prediction alike.
    value_range : (low, high), optional
        The range that `levels` cuts, as two numbers or one of each per feature. The default is
        (0, 255) for uint8 data, and otherwise each feature's smallest and largest value in `fit`.
    max_features : int, optional
        Score with this many features only: those with the most mutual information.
    n_threads : int, optional
        By default, the cores that this process may use. Results never depend on it.
    """

    def __init__(
        self,
        *,
        alpha: float | Dirichlet = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: ArrayLike | None = None,
        min_categories: ArrayLike | None = None,
        levels: int | None = None,
        value_range: tuple[ArrayLike, ArrayLike] | None = None,
        max_features: int | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.min_categories = min_categories
        self.levels = levels
        self.value_range = value_range
        self.max_features = max_features
        self.n_threads = n_threads

    def _configure(self, given: Parameters, schema: Schema) -> Settings:
        alpha, n_levels = given.alpha(Dirichlet, None)[0], given.count("levels", 2, MAX_LEVELS)
        n_columns = schema.n_columns
        coded = Coded(alpha, given.min_categories(n_columns), n_levels, given.ends(n_columns))
        return naive_settings(
            given,
            schema,
            [coded, Categorical(alpha)],
            given.priors(),
            kinds=KindRules(given.owner, KIND_BY_TYPE),
            max_features=given.count("max_features"),
        )

    def _require_one_pass(self) -> None:
        if self.levels is not None and self.value_range is None:
            raise ValueError(
                f"levels={self.levels} needs the range of all values, which a stream cannot give "
                "before it is read. Pass value_range=(low, high)."
            )

    def _warn_about(self, tally: Tally) -> None:
        n_levels, counts = (
            tally.settings.params["levels"],
            naive_part(tally.parts).counts.get(Coded.kind),
        )
        if n_levels and counts and _uses_one_level(counts):
            warn(
                f"All values fell into one level of the {n_levels} that cut their "
                "range, so the model learned nothing from them. Check value_range."
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        tags.input_tags.positive_only = self.levels is None
        return tags

    @fitted
    def category_count_(self, tally: Tally) -> list[Reals]:
        """For each feature, the weight of each level in each class."""
        return _per_column(tally, lambda _, c: _sorted(c).by_column(c.sums))

    @fitted
    def feature_log_prob_(self, tally: Tally) -> list[Reals]:
        """For each feature, the log probability of each level in each class."""
        tally.check_scorable()
        return _per_column(tally, lambda f, c: _sorted(c).by_column(f.likelihood(c, 1).log_probs()))

    @fitted
    def categories_(self, tally: Tally) -> list[np.ndarray]:
        """For each feature, its levels: sorted values, or the codes from 0."""
        return _per_column(tally, lambda _, counts: _sorted(counts).level_values())

    @fitted
    def n_categories_(self, tally: Tally) -> np.ndarray:
        """The number of levels of each feature."""
        widths = np.empty(tally.schema.n_columns, dtype=np.int64)
        for _, counts in _families(tally):
            widths[counts.encoder.columns] = counts.encoder.widths
        return widths

    @fitted
    def value_range_(self, tally: Tally) -> tuple[Reals, Reals] | None:
        """Each feature's low and high end, or NaN if it has none. None without `levels`."""
        if not (tally.settings.params["levels"] and Coded.kind in naive_part(tally.parts).counts):
            return None
        low, high = frozen(naive_part(tally.parts).counts[Coded.kind].encoder.ends.copy())
        return low, high
