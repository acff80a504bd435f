from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Reals, frozen
from ..engine.tally import Tally
from ..families import ByValue, Categorical
from ..inputs.values import BOOLEAN, CATEGORY, NUMBER, TEXT
from ..inputs.warning import warn
from ..priors import Dirichlet
from .attributes import FrozenList, fitted
from .parameters import Parameters
from .selective import SelectiveNaiveBayes

KIND_BY_TYPE = {
    BOOLEAN: Categorical.kind,
    NUMBER: Categorical.kind,
    TEXT: ByValue.kind,
    CATEGORY: ByValue.kind,
}


def _families(tally: Tally) -> list[Any]:
    """A column that has had no value shows the levels that the parameters promise it."""
    families = list(tally.families.values())
    if undecided := [column for column, kind in enumerate(tally.kinds()) if kind is None]:
        families.append(Categorical.unseen(np.array(undecided), len(tally.classes), tally.settings))
    return families


def _per_column(tally: Tally, parts_of: Callable[[Any], list[np.ndarray]]) -> Any:
    parts: dict[int, np.ndarray] = {}
    for family in _families(tally):
        parts |= dict(zip(family.columns.tolist(), map(frozen, parts_of(family)), strict=True))
    return FrozenList(parts[column] for column in range(tally.n_columns))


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

    def _configure(self, given: Parameters, n_columns: int) -> dict[str, Any]:
        return {
            "kind_by_type": KIND_BY_TYPE,
            "min_categories": given.min_categories(n_columns),
            "max_features": given.count("max_features"),
            **given.cut(n_columns),
            **given.alpha(Dirichlet, None),
            **given.priors(),
        }

    def _warn_about(self, tally: Tally) -> None:
        family = tally.families.get(Categorical.kind)
        if isinstance(family, Categorical) and family.cut and family.uses_one_level():
            warn(
                f"All values fell into one level of the {family.cut.n_levels} that cut their "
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
        return _per_column(tally, lambda f: f.by_column(frozen(f.counts.copy())))

    @fitted
    def feature_log_prob_(self, tally: Tally) -> list[Reals]:
        """For each feature, the log probability of each level in each class."""
        tally.check_scorable()
        return _per_column(tally, lambda f: f.by_column(frozen(f.level_log_probs(tally.settings))))

    @fitted
    def categories_(self, tally: Tally) -> list[np.ndarray]:
        """For each feature, its levels: sorted values, or the codes from 0."""
        return _per_column(tally, lambda family: family.level_values())

    @fitted
    def n_categories_(self, tally: Tally) -> np.ndarray:
        """The number of levels of each feature."""
        widths = np.empty(tally.n_columns, dtype=np.int64)
        for family in _families(tally):
            widths[family.columns] = family.widths
        return widths

    @fitted
    def value_range_(self, tally: Tally) -> tuple[Reals, Reals] | None:
        """Each feature's low and high end, or NaN if it has none. None without `levels`."""
        family = tally.families.get(Categorical.kind)
        if not (isinstance(family, Categorical) and family.cut):
            return None
        return frozen(family.cut.low.copy()), frozen(family.cut.high.copy())
