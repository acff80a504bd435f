"""What the state of every fitted model has: settings, columns, classes, a prior and a cache."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from ..arrays import Positions, Reals
from ..encoders.base import Names
from ..inputs import Input, as_input
from ..inputs.cells import plain_list
from ..inputs.columns import (
    are_positions,
    check_columns,
    column_names,
    default_names,
    require_same_names,
)
from ..inputs.label_column import without_column
from ..inputs.records import RecordsInput, has_positions_as_keys
from ..inputs.records.spelling import Spelling, spelling_of
from ..inputs.selection import by_name, without, without_ignored
from ..kernels.reading.records import RecordReader
from ..threads import lock_for
from .settings import Settings


class Learned:
    settings: Settings
    classes: np.ndarray
    class_count: Reals
    n_columns: int
    names: Names
    cache: dict[Any, Any]

    # The columns that are never read, and that X need not have.
    ignored: Positions = np.empty(0, dtype=np.intp)

    # Whether X without names is worth a warning, if the model has names.
    expects_names = True

    # Whether labels other than these classes are refused.
    classes_declared = False

    def derived[Derived](self, key: Any, derive: Callable[[Self], Derived]) -> Derived:
        """Derive something once, and keep it until more rows come. It must not share our arrays."""
        try:
            return self.cache[key]
        except KeyError:
            with lock_for(self):
                if key not in self.cache:
                    self.cache[key] = derive(self)
                return self.cache[key]

    def read(self, X: Any) -> Input:
        """X, in any form but a stream, with this model's columns."""
        if not (self.settings.by_name and self.names):
            X = without_column(X, self.settings.label_column)
        return self.matched(as_input(X, self.names))

    def matched(self, data: Input) -> Input:
        """X with this model's columns, in their order. Refuses any that does not have them."""
        if (label := data.label_column) is not None and label in self._spelling(None).names:
            raise ValueError(f"y={label!r} names a column that the model has as a feature.")
        if isinstance(data, RecordsInput):
            data = self._from_records(data)
        names = self._names_to_match(data)
        if self.settings.by_name and names and data.names and data.names != names:
            data = by_name(data, names, self.ignored)
            data.names = self.names
        else:
            data = without(data, self.settings.label_column)
            require_same_names(names, data.names)
            check_columns(self, data, self.settings.owner)
            data = without_ignored(data, self.ignored) if len(self.ignored) else data
        data.label_column = label
        return data

    def _names_to_match(self, data: Input) -> Names:
        """The default 0, 1, 2, ... are names where the other side has the same numbers as names.

        Otherwise they stand for an array. If they are X's, it is given them here.
        """
        if self.names:
            if data.has_default_names and are_positions(self.names, data.n_columns):
                data.names = default_names(data.n_columns)
            return self.names
        if data.names and set(data.names).issuperset(range(self.n_columns)):
            return default_names(self.n_columns)
        return None

    def _from_records(self, data: RecordsInput) -> Input:
        if not (self.names or has_positions_as_keys(data.records)):
            raise ValueError(
                f"X holds records, but {self.settings.owner} was fitted without feature names. Fit "
                "it on a table with named columns, or pass rows of values."
            )
        cells = data.with_names(self._spelling(data.label_column))
        if not self.names:
            cells.names = column_names(cells.names or ())
        return cells

    def _spelling(self, label: str | None) -> Spelling:
        names = self.names or default_names(self.n_columns)
        others = [name for name in (label, self.settings.label_column) if name is not None]
        if ignored := [names[column] for column in self.ignored.tolist()]:
            others += ignored
            names = tuple(itertools.filterfalse(set(ignored).__contains__, names))
        return spelling_of(names, tuple(others))

    def record_reader(
        self, columns: Iterable[int], codes: Iterable[dict[Any, int] | None], unseen: float
    ) -> RecordReader:
        """The short way from records to these columns. Only for a model with names."""
        assert self.names
        names = [self.names[column] for column in columns]
        return RecordReader(names, codes, unseen, self._spelling(None))

    def check_prior(self) -> None:
        prior = self.settings.class_prior
        if prior is not None and len(prior) != len(self.classes):
            raise ValueError(
                f"Number of priors must match number of classes. There are {len(prior)} priors for "
                f"{len(self.classes)} classes. With partial_fit, list them all in classes."
            )
        labels = self.settings.prior_labels
        if labels is not None and set(labels) != set(plain_list(self.classes)):
            raise ValueError(
                f"The priors are for the labels {labels!r:.200}, but the classes are "
                f"{plain_list(self.classes)!r:.200}. Give each class its prior."
            )

    def check_has_weight(self) -> None:
        if self.settings.class_prior is None and not self.class_count.any():
            raise ValueError(
                "Sample weights must contain at least one non-zero number, but every sample_weight "
                "so far is zero."
            )

    def prior(self) -> Reals:
        if self.settings.class_prior is not None:
            prior, labels = self.settings.class_prior, self.settings.prior_labels
            if labels is None:
                return prior.copy()
            by_label = dict(zip(labels, prior, strict=True))
            return np.array([by_label[label] for label in plain_list(self.classes)])
        weights = self.class_count if self.settings.fit_prior else 1.0 * (self.class_count > 0)
        return weights / (weights.sum() or 1)

    def log_prior(self) -> Reals:
        with np.errstate(divide="ignore"):
            return np.log(self.prior())
