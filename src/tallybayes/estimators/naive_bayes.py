"""What the classifiers that learn from any batch of rows share."""

import copy
import functools
from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Reals
from ..inputs import Input
from ..inputs.labels import (
    Labels,
    check_weights,
    encode_labels,
    require_length,
)
from ..inputs.rows import Rows, read_labelled, read_rows
from ..inputs.streams import Batch, is_stream, map_batches, require_label_name
from ..model.backlog import Backlog
from ..model.counting import count
from ..model.few_columns import score_from_counts
from ..model.settings import Settings
from ..model.streaming import RunningTally
from ..model.tally import Tally
from ..model.terms import SIZEABLE_ROWS, Model, Recipe
from ..threads import lock_for
from .attributes import ClassShares
from .base import TallyClassifier, describe
from .batches import among_declared, declared_classes, has_same_parameters, refuse_changes
from .parameters import Parameters


class NaiveBayes(ClassShares, TallyClassifier):
    """A class prior plus families of features. Subclasses say which, through `_configure`."""

    _backlog: Backlog

    @abstractmethod
    def _configure(self, given: Parameters, n_columns: int) -> dict[str, Any]:
        """Check the parameters, and return the fields of `Settings`, with a list of families."""

    def _settings(self, n_columns: int) -> Settings:
        given = self._given()
        fields = self._configure(given, n_columns)
        families = {family.kind: family for family in fields.pop("families")}
        return Settings(given.owner, given.values, families, **fields)

    def _fitted_tally(self) -> Tally:
        try:
            backlog = self._backlog
        except AttributeError:
            raise self._not_fitted() from None
        if not backlog.batches:
            return backlog.tally
        with lock_for(self):
            self._backlog = Backlog(self._backlog.merged())
            return self._backlog.tally

    def _tally_and_recipe(self) -> tuple[Tally, Recipe]:
        return self._fitted_tally(), self._model

    def _model(self, tally: Tally) -> Model:
        return tally.derived(type(self), lambda _: Model.naive(tally, self._checked_threads()))

    def _become(self, state: Tally | None) -> None:
        if state is None:
            del self._backlog
        else:
            self._backlog = Backlog(state)

    def _score_without_model(self, tally: Tally, X: Any, mode: int) -> np.ndarray | None:
        return score_from_counts(tally, X, mode)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if state.pop("_backlog", None):
            state["_tally"] = self._fitted_tally()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_tally" in state:
            state["_backlog"] = Backlog(state.pop("_tally"))
        super().__setstate__(state)

    def __sklearn_is_fitted__(self) -> bool:
        return "_backlog" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __copy__(self) -> Self:
        # Small batches are added in place, so two models must never share a tally.
        return copy.deepcopy(self)

    def _adopt(self, tally: Tally) -> Self:
        """Become the model of a tally of all the data."""
        tally.check_scorable()
        self._warn_about(tally)
        with lock_for(self):
            self._backlog = Backlog(tally)
        return self

    def _warn_about(self, tally: Tally) -> None:
        pass

    def _require_one_pass(self) -> None:
        """Refuse parameters under which a first fit reads X twice."""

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
        if is_stream(X):
            return self._adopt(self._count_stream(None, X, y, None, sample_weight, is_all=True))
        rows = read_rows(X, y, sample_weight, n_threads := self._checked_threads())
        settings = self._settings(rows.data.n_columns)
        return self._adopt(count(settings, rows, n_threads, is_all_data=True))

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows to the model. Any split into batches gives the model that `fit` gives.

        Parameters
        ----------
        X, y, sample_weight : as for `fit`
        classes : all labels, optional
            Once given, any other label is refused. Without it, new classes may come at any time.
        """
        if is_stream(X):
            return self._add_stream(X, y, classes, sample_weight)
        data, y = read_labelled(X, y)
        weights = check_weights(sample_weight, data.n_rows)
        with lock_for(self):
            backlog = vars(self).get("_backlog")
            if backlog is not None:
                tally = backlog.tally
                data = tally.matched(data)
                is_unchanged = self._is_unchanged(tally, classes, data)
                if is_unchanged and tally.add_small_batch(data, y, weights):
                    return self
            self._backlog = self._with_batch(backlog, data, y, classes, weights)
        return self

    def _add_stream(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Self:
        with lock_for(self):
            earlier = self._fitted_tally() if self.__sklearn_is_fitted__() else None
            tally = self._count_stream(earlier, X, y, classes, sample_weight, is_all=False)
            if earlier is None and tally.class_count.sum() >= SIZEABLE_ROWS:
                self._warn_about(tally)
            self._backlog = Backlog(tally.checked())
        return self

    def _count_stream(
        self, earlier: Tally | None, X: Any, y: Any, classes: Any, weights: Any, *, is_all: bool
    ) -> Tally:
        """A new tally of the earlier one and the stream, so that a failure changes nothing."""
        require_label_name(y)
        if earlier:
            refuse_changes(earlier.settings.params, self._settings(earlier.n_columns).params)
        else:
            self._require_one_pass()
        declared, n_threads = declared_classes(earlier, classes), self._checked_threads()
        running, settings = RunningTally(earlier, n_threads), functools.cache(self._settings)

        def add(batch: Batch) -> None:
            rows = read_rows(batch.X, y, batch.sample_weight, n_threads)
            data = running.total.matched(rows.data) if running.total else rows.data
            labels = Labels(rows.classes, rows.codes)
            labels = labels if declared is None else among_declared(labels, declared)
            rows = Rows(data, *labels, rows.weights)
            running.add(settings(data.n_columns), rows, is_all and batch.is_only)

        map_batches(add, X, weights)
        tally = running.merged()
        tally.classes_declared = declared is not None
        return tally

    def _is_unchanged(self, tally: Tally, classes: Any, data: Input) -> bool:
        if data.label_column not in (None, tally.settings.label_column):
            return False
        if not has_same_parameters(self, tally):
            return False
        if classes is None:
            return True
        return tally.classes_declared and np.array_equal(classes, tally.classes)

    def _with_batch(
        self, backlog: Backlog | None, data: Input, y: Any, classes: Any, weights: Reals | None
    ) -> Backlog:
        if backlog and classes is not None and not backlog.tally.classes_declared:
            backlog = Backlog(backlog.merged())
        earlier = backlog.tally if backlog else None
        settings, labels = self._settings(data.n_columns), encode_labels(y, "y", self.n_threads)
        require_length("y", len(labels.codes), data.n_rows)
        if earlier:
            refuse_changes(earlier.settings.params, settings.params)
        declared = declared_classes(earlier, classes)
        if declared is not None:
            labels = among_declared(labels, declared)
        rows = Rows(data, *labels, weights)
        batch = count(settings, rows, self.n_threads, is_all_data=False, earlier=earlier)
        batch.classes_declared = declared is not None
        if backlog:
            return backlog.with_batch(batch, self._is_unchanged(backlog.tally, None, data))
        if data.n_rows >= SIZEABLE_ROWS:
            self._warn_about(batch)
        return Backlog(batch.checked())

    def _snapshot(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        tally = self._fitted_tally()
        facts, arrays = tally.snapshot()
        return {**describe(self), "fitted_params": tally.settings.params, "tally": facts}, arrays


def require_naive_bayes(estimator: Any) -> NaiveBayes:
    if not isinstance(estimator, NaiveBayes):
        raise TypeError(
            "estimator must be tallybayes's BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, "
            f"MixedNB or MultinomialNB. Got {estimator!r} from {type(estimator).__module__}. "
            "AutoNB and TextNB calibrate themselves."
        )
    return estimator
