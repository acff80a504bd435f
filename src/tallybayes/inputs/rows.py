"""X, y and sample_weight together."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from ..arrays import Codes, Positions, Reals
from .base import Input
from .forms import as_input
from .label_column import split_labels
from .label_sets import LabelSets
from .labels import Labels, check_weights, encode_labels, require_length


class Rows(NamedTuple):
    data: Input
    # The sorted labels, and each row's position among them.
    classes: np.ndarray
    codes: Codes
    weights: Reals | None
    # For rows of any number of labels, as in `LabelSets`. One more class then counts them all.
    members: scipy.sparse.csr_array | None = None

    @classmethod
    def of(cls, data: Input, labels: Labels | LabelSets, weights: Reals | None) -> Rows:
        members = labels.members if isinstance(labels, LabelSets) else None
        return cls(data, labels.classes, labels.codes, weights, members)

    @property
    def labels(self) -> Labels | LabelSets:
        if self.members is None:
            return Labels(self.classes, self.codes)
        return LabelSets(self.classes, self.members)

    @property
    def n_classes(self) -> int:
        return len(self.classes) + (self.members is not None)

    def among(self, classes: np.ndarray) -> Rows:
        """The same rows, numbered by classes that include theirs."""
        return Rows.of(self.data, self.labels.among(classes), self.weights)

    def between(self, start: int, stop: int) -> Rows:
        weights = None if self.weights is None else self.weights[start:stop]
        return Rows.of(self.data.rows(start, stop), self.labels.take(slice(start, stop)), weights)

    def take(self, chosen: Positions) -> Rows:
        weights = None if self.weights is None else self.weights[chosen]
        return Rows.of(self.data.take(chosen), self.labels.take(chosen), weights)


def read_labelled(X: Any, y: Any) -> tuple[Input, Any]:
    """X and the labels, which y either holds or names."""
    features, labels = split_labels(X, y)
    data = as_input(features)
    if isinstance(y, str):
        data.label_column = y
    return data, labels


def labelled_rows(data: Input, y: Any, sample_weight: Any, n_threads: int | None) -> Rows:
    rows = Rows.of(data, y if isinstance(y, LabelSets) else encode_labels(y, "y", n_threads), None)
    require_length("y", len(rows.codes), data.n_rows)
    return rows._replace(weights=check_weights(sample_weight, data.n_rows))
