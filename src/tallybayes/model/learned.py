"""What the state of every fitted model has: settings, classes, their prior, and a cache."""

from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np

from ..arrays import Reals
from ..encoders.base import Names
from ..inputs.cells import plain_list
from ..threads import lock_for
from .settings import Settings

Derived = TypeVar("Derived")


class Learned:
    settings: Settings
    classes: np.ndarray
    class_count: Reals
    n_columns: int
    names: Names
    cache: dict[Any, Any]

    # Whether X without names is worth a warning, if the model has names.
    expects_names = True

    # Whether labels other than these classes are refused.
    classes_declared = False

    def derived(self, key: Any, derive: Callable[[Self], Derived]) -> Derived:
        """Derive something once, and keep it until more rows come. It must not share our arrays."""
        try:
            return self.cache[key]
        except KeyError:
            with lock_for(self):
                if key not in self.cache:
                    self.cache[key] = derive(self)
                return self.cache[key]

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
