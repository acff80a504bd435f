"""A classifier for tables and arrays, with nothing to tune."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..auto import fitting, revision
from ..auto.state import AutoModel, AutoSettings
from ..auto.survey import CATEGORY_KIND, NUMBER_KINDS, TEXT_KIND
from ..explain.auto.explainer import AutoExplainer
from ..inputs.cells import NUMBER
from ..inputs.records import as_records
from ..inputs.rows import read_rows
from ..inputs.streams import Batch, is_stream, learn_batches
from ..inputs.value_types.times import UNIT_BY_TYPE
from ..model.kinds import IGNORE
from ..model.revision import matched_rows
from ..storage import auto_arrays
from ..threads import lock_for
from .attributes import FrozenDict, FrozenList, fitted
from .base import OneModelClassifier, describe
from .mixed_nb import KIND_BY_TYPE

KINDS = (*NUMBER_KINDS, CATEGORY_KIND, TEXT_KIND, IGNORE)


class AutoNB(OneModelClassifier[AutoModel]):
    """The model to reach for with a table or an array: nothing to tune, scale, encode or impute.

    It is made of counts. Each feature may depend on a few others, and has weights that are learned
    from leave-one-out scores, so that columns which say the same don't count twice.

    Parameters
    ----------
    kinds : dict from a column's name or position to its kind, optional
        "histogram", "categorical", "bernoulli", "text" or "ignore". The rest are as in `MixedNB`.
    max_parents : int
        The most features that one term of a feature depends on. A feature has up to six such terms.
        0 gives a weighted naive Bayes: an additive scorecard.
    class_prior : one probability per class, as a list or by label, optional
        By default, the classes' shares of the training rows.
    n_threads : int, optional
        By default, all cores. It has no effect on the result.
    """

    def __init__(
        self,
        kinds: Mapping[Any, str] | None = None,
        max_parents: int = 4,
        class_prior: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.kinds = kinds
        self.max_parents = max_parents
        self.class_prior = class_prior
        self.n_threads = n_threads

    def _settings(self) -> AutoSettings:
        given = self._given()
        kinds = given.kinds(KINDS)
        if (max_parents := given.count("max_parents", 0)) is None:
            given.refuse("max_parents", "an int of at least 0")
        return AutoSettings(
            given.owner,
            given.values,
            {},
            KIND_BY_TYPE | dict.fromkeys([NUMBER, *UNIT_BY_TYPE], "histogram"),
            kinds,
            by_name=True,
            max_parents=max_parents,
            **given.class_prior("class_prior"),
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the bins, the parents and the weights, and count the rows.

        Parameters
        ----------
        X : array, list of rows or of dicts, sparse matrix, or pandas, Polars or PyArrow table
        y : one label per row, or the name of their column in X
        sample_weight : one weight per row, optional
            A row of weight 2 counts as two rows, and a row of weight 0 only declares its label.
        """
        settings, n_threads = self._settings(), self._checked_threads()
        rows = read_rows(X, y, sample_weight, n_threads)
        self._model = fitting.fit(settings.with_columns(rows.data.label_column), rows, n_threads)
        return self

    def update(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Add rows to the counts, and keep the bins, the parents and the weights.

        New categories and words are learned. A new class is refused, and then nothing changes.

        Parameters
        ----------
        X, y, sample_weight : as for `fit`
            X may also be a stream of tables, such as a Parquet reader, if y is a name.
        """
        with lock_for(self):
            model, n_threads = self._fitted_tally(), self._checked_threads()

            def add(batch: Batch) -> None:
                nonlocal model
                rows = matched_rows(model, batch.X, y, batch.sample_weight, n_threads)
                model = revision.with_rows(model, rows, n_threads)

            learn_batches(add, X, y, sample_weight, is_stream(X))
            self._model = model
        return self

    def _without(self, X: Any, y: Any, sample_weight: Any) -> AutoModel | None:
        model, n_threads = self._fitted_tally(), self._checked_threads()
        rows = matched_rows(model, X, y, sample_weight, n_threads)
        return revision.without_rows(model, rows, n_threads)

    def _decayed(self, factor: float) -> AutoModel:
        return revision.decayed_model(self._fitted_tally(), factor)

    def _explainer(self) -> AutoExplainer:
        return AutoExplainer(self._fitted_tally(), self._checked_threads())

    def _score(self, X: Any, mode: int) -> tuple[np.ndarray, np.ndarray]:
        model = self._fitted_tally()
        result = model.score_records(records, mode) if (records := as_records(X)) else None
        if result is None:
            result = model.score(model.read(X), mode, self._checked_threads())
        return model.classes, result

    def _snapshot(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        model = self._fitted_tally()
        facts, arrays = auto_arrays.to_record(model)
        return {**describe(self), "fitted_params": model.settings.params, "model": facts}, arrays

    @classmethod
    def _restore(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        settings, restored = cls(**header["fitted_params"])._settings(), cls(**header["params"])
        restored._model = auto_arrays.from_record(settings, header["model"], arrays)
        return restored

    @fitted
    def parents_(self, model: AutoModel) -> dict[str | int, list[str | int]]:
        """For each feature, those that any of its terms depends on, from the weightiest down."""
        keys: Any = model.names or range(model.n_columns)
        return FrozenDict(
            (key, FrozenList(keys[parent] for parent in parents))
            for key, parents in zip(keys, model.parents(), strict=True)
        )

    @fitted
    def kinds_(self, model: AutoModel) -> dict[str | int, str | None]:
        """Each column's kind, by name or else by position. None if it had no value."""
        return FrozenDict(zip(model.names or range(model.n_columns), model.kinds, strict=True))
