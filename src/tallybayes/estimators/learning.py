"""How rows get into a classifier, and out of it again.

A new state is made beside the old one and then replaces it, so a failure loses nothing.
"""

import numbers
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..inputs import Input
from ..inputs.labels import check_weights, class_positions, encode_labels
from ..inputs.rows import Rows, labelled_rows
from ..inputs.schema import Schema
from ..inputs.streams import Batch, map_batches, require_label_name
from ..inputs.warning import SIZEABLE_ROWS
from ..model.backlog import Backlog, add_in_place
from ..model.forgetting import decayed, without_rows
from ..model.settings import Settings
from ..model.tally import Tally
from ..threads import lock_for
from .parameters import Parameters, same, same_parameter
from .state import Stateful

# Counts made under one value of these mean nothing under another.
FIXED_BY_FIT = ("levels", "value_range", "kinds", "numbers", "terms")


class Learning(Stateful):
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
            tally, n_threads = self._fitted_tally(), self._checked_threads()
            rows = labelled_rows(*tally.schema.read_labelled(X, y), sample_weight, n_threads)
            return self._become(without_rows(tally, rows, n_threads))

    def decay(self, factor: float) -> Self:
        """Multiply the weight of all rows so far by a factor in (0, 1], for data that drifts."""
        is_number = isinstance(factor, numbers.Real) and not isinstance(factor, bool)
        if not (is_number and 0 < factor <= 1 and float(factor) > 0):
            Parameters("decay", {"factor": factor}).refuse("factor", "a float in the range (0, 1]")
        with lock_for(self):
            return self._become(decayed(self._fitted_tally(), float(factor)))

    def _first_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Settings, Rows]:
        """For a fit on rows in memory."""
        schema, data, labels = self._schema_type.of_first_rows(type(self).__name__, X, y)
        rows = labelled_rows(data, labels, sample_weight, self._checked_threads())
        return self._settings(schema), rows

    def _adopt(self, tally: Tally) -> Self:
        """Become the model of a tally of all the data."""
        tally.check_scorable()
        self._warn_about(tally)
        return self._become(tally)

    def _warn_about(self, tally: Tally) -> None:
        """Say if the first rows look like a mistake."""

    def _next_settings(self, earlier: Settings) -> Settings:
        """Those under which further rows are counted."""
        return earlier

    def _add_rows(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Self:
        n_threads = self._checked_threads()
        with lock_for(self):
            earlier = vars(self).get("_backlog")
            if self._schema_type.is_stream(X, y):
                backlog = self._with_stream(earlier, X, y, classes, sample_weight)
            else:
                schema, data, labels = self._read_batch(earlier, X, y)
                weights = check_weights(sample_weight, data.n_rows)
                if (
                    earlier
                    and self._is_as_before(earlier.tally, schema, classes)
                    and add_in_place(earlier.tally, data, labels, weights, n_threads)
                ):
                    return self
                rows = labelled_rows(data, labels, weights, n_threads)
                backlog = self._with_batch(earlier, schema, rows, classes)
            backlog = backlog.checked(n_threads)
            if not earlier and backlog.tally.class_count.sum() >= SIZEABLE_ROWS:
                self._warn_about(backlog.tally)
            self._backlog = backlog
        return self

    def _read_batch(self, backlog: Backlog | None, X: Any, y: Any) -> tuple[Schema, Input, Any]:
        if backlog is None:
            return self._schema_type.of_first_rows(type(self).__name__, X, y)
        schema = backlog.latest.schema
        data, labels = schema.read_labelled(X, y)
        return schema.after(data), data, labels

    def _is_as_before(self, tally: Tally, schema: Schema, classes: Any) -> bool:
        if schema is not tally.schema or self._next_settings(tally.settings) is not tally.settings:
            return False
        return classes is None or (
            tally.classes_declared and np.array_equal(classes, tally.classes)
        )

    def _with_stream(
        self,
        backlog: Backlog | None,
        X: Any,
        y: Any,
        classes: Any,
        sample_weight: Any,
        *,
        is_all_data: bool = False,
    ) -> Backlog:
        """Nothing is checked that later rows could mend, and nothing is added in place."""
        require_label_name(y)
        if backlog is None:
            self._require_one_pass()

        def add(batch: Batch) -> None:
            nonlocal backlog
            schema, data, labels = self._read_batch(backlog, batch.X, y)
            rows = labelled_rows(data, labels, batch.sample_weight, self._checked_threads())
            backlog = self._with_batch(
                backlog, schema, rows, classes, is_all_data and batch.is_only
            )

        map_batches(add, X, sample_weight)
        assert backlog
        return backlog

    def _require_one_pass(self) -> None:
        """Refuse parameters under which a first fit reads X twice."""

    def _with_batch(
        self,
        backlog: Backlog | None,
        schema: Schema,
        rows: Rows,
        classes: Any,
        is_all_data: bool = False,
    ) -> Backlog:
        n_threads = self._checked_threads()
        if backlog and classes is not None and not backlog.latest.classes_declared:
            backlog = Backlog(backlog.merged(n_threads), is_sound=False)
        declared = _declared_classes(backlog and backlog.latest, classes)
        if declared is not None:
            rows = _among_declared(rows, declared)
        if backlog is None:
            settings = self._settings(schema)
            parts = settings.empty_parts()
        else:
            settings = self._next_settings(backlog.latest.settings).with_schema(schema)
            parts = backlog.readers(settings)
        batch = Tally.of_rows(settings, parts, rows, n_threads, is_all_data=is_all_data)
        batch.classes_declared = declared is not None
        return backlog.with_batch(batch, n_threads) if backlog else Backlog(batch, is_sound=False)


class Updating(Learning):
    """For classifiers whose fit settles more than the counts."""

    def update(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Add rows to the counts, and keep all else that `fit` learned.

        New categories, words and classes are learned. A new class has an offset of 0.

        Parameters
        ----------
        X, y, sample_weight : as for `fit`
            X may also be a stream of tables, such as a Parquet reader, if y is a name.
        """
        with lock_for(self):
            self._fitted_backlog()
            return self._add_rows(X, y, None, sample_weight)


class Incremental(Learning):
    """For classifiers that can start from any batch."""

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows to the counts. Any split into batches gives the counts that `fit` gives.

        Parameters
        ----------
        X, y, sample_weight : as for `fit`
            X may also be a stream of tables, such as a Parquet reader, if y is a name.
        classes : all labels, optional
            Once given, any other label is refused. Without it, new classes may come at any time.
        """
        return self._add_rows(X, y, classes, sample_weight)

    def _next_settings(self, earlier: Settings) -> Settings:
        """The very same, unless a parameter has changed."""
        for name, then in earlier.params.items():
            if (now := getattr(self, name)) is not then and not same(now, then):
                break
        else:
            return earlier
        settings = self._settings(earlier.schema)
        for name, value in earlier.params.items():
            if name in FIXED_BY_FIT and not same_parameter(name, value, settings.params[name]):
                raise ValueError(
                    f"{name} cannot change between batches: it was {value!r}, and "
                    f"is now {settings.params[name]!r}. Set it back, or start again with fit."
                )
        return settings


def _declared_classes(earlier: Tally | None, classes: Any) -> np.ndarray | None:
    if classes is None:
        return earlier.classes if earlier and earlier.classes_declared else None
    listed = list(classes) if isinstance(classes, set) else classes
    declared = encode_labels(listed, "classes").classes
    if earlier and (
        (class_positions(earlier.classes, declared) < 0).any()
        or (earlier.classes_declared and len(declared) != len(earlier.classes))
    ):
        raise ValueError(
            f"`classes={classes!r}` is not the same as on last call to partial_fit, was: "
            f"{earlier.classes!r}. Pass the same classes, or none."
        )
    return declared


def _among_declared(rows: Rows, declared: np.ndarray) -> Rows:
    strangers = rows.classes[class_positions(rows.classes, declared) < 0]
    if len(strangers):
        raise ValueError(
            f"The target label(s) {strangers} in y do not exist in the initial classes "
            f"{declared}. List them in classes, or never pass classes."
        )
    return rows.among(declared)
