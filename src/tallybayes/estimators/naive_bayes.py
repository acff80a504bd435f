"""What the plain classifiers share: one part of naive kinds, whose term has the weight 1."""

from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from ..families import Family
from ..inputs.schema import Schema
from ..inputs.value_types.kinds import KindRules
from ..model.settings import ClassPrior, Settings, by_name
from ..model.tally import Tally
from ..parts.naive.part import NaiveSettings, naive_part
from .attributes import ClassShares
from .base import Classifier
from .learning import Incremental
from .parameters import Parameters

PLAIN_CLASSIFIERS = "BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MixedNB or MultinomialNB"


class NaiveBayes(ClassShares, Classifier, Incremental):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Count the rows of X, forgetting any counted before.

        Parameters
        ----------
        X : array, list, sparse matrix, or pandas, Polars or PyArrow table
            Or a stream of tables, such as a DuckDB result or a Parquet reader, if y is a name.
        y : one label per row, or the name of their column in X
        sample_weight : one weight per row, optional
            A row of weight 2 counts as two rows, and a row of weight 0 only declares its label.
        """
        n_threads = self._checked_threads()
        if self._schema_type.is_stream(X, y):
            backlog = self._with_stream(None, X, y, None, sample_weight, is_all_data=True)
            return self._adopt(backlog.merged(n_threads))
        settings, rows = self._first_rows(X, y, sample_weight)
        return self._adopt(
            Tally.of_rows(settings, settings.empty_parts(), rows, n_threads, is_all_data=True)
        )


def naive_settings(
    given: Parameters,
    schema: Schema,
    families: Sequence[Family],
    prior: ClassPrior,
    *,
    kinds: KindRules | None = None,
    max_features: int | None = None,
) -> Settings:
    """Without `kinds`, the one family takes all columns."""
    kinds = kinds or KindRules(given.owner, families[0].kind)
    by_kind = {family.kind: family for family in families}
    part = NaiveSettings(schema, by_kind, kinds, max_features)
    return Settings(given.values, schema, kinds, by_name(part), prior)


def sole_family(tally: Tally) -> tuple[Any, Any]:
    """The family and the counts of a classifier of one kind."""
    return naive_part(tally.parts).families()[0]


def require_naive_bayes(estimator: Any) -> NaiveBayes:
    if not isinstance(estimator, NaiveBayes):
        raise TypeError(
            f"estimator must be tallybayes's {PLAIN_CLASSIFIERS}. Got {estimator!r} from "
            f"{type(estimator).__module__}. AutoNB and TextNB calibrate themselves."
        )
    return estimator
