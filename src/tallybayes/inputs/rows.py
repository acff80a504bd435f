"""X, y and sample_weight together."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Codes, Positions, Reals
from .base import Input
from .forms import as_input
from .label_column import split_labels
from .labels import check_weights, encode_labels, require_length


class Rows(NamedTuple):
    data: Input
    # The sorted labels, and each row's position among them.
    classes: np.ndarray
    codes: Codes
    weights: Reals | None

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    def between(self, start: int, stop: int) -> Rows:
        weights = None if self.weights is None else self.weights[start:stop]
        return Rows(self.data.rows(start, stop), self.classes, self.codes[start:stop], weights)

    def take(self, chosen: Positions) -> Rows:
        weights = None if self.weights is None else self.weights[chosen]
        return Rows(self.data.take(chosen), self.classes, self.codes[chosen], weights)


def read_labelled(X: Any, y: Any) -> tuple[Input, Any]:
    """X and the labels, which y either holds or names."""
    features, labels = split_labels(X, y)
    data = as_input(features)
    if isinstance(y, str):
        data.label_column = y
    return data, labels


def labelled_rows(data: Input, y: Any, sample_weight: Any, n_threads: int | None) -> Rows:
    labels = encode_labels(y, n_threads=n_threads)
    require_length("y", len(labels.codes), data.n_rows)
    return Rows(data, *labels, check_weights(sample_weight, data.n_rows))
