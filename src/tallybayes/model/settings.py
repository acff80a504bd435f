"""A classifier's parameters, checked and in the form that the model uses."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..arrays import Reals
from ..inputs.cells import plain_list
from ..inputs.schema import Schema
from ..inputs.value_types.kinds import KindRules
from ..parts.base import Part, PartSettings


@dataclass(frozen=True, eq=False)
class ClassPrior:
    # The probabilities that the user gave, and their labels if they were given by label.
    given: Reals | None = None
    labels: list[Any] | None = None
    # Without those: whether it is the classes' shares of the rows, or equal.
    follows_counts: bool = True
    # Whether it is added to the scores.
    is_scored: bool = True

    def check(self, classes: np.ndarray) -> None:
        if self.given is not None and len(self.given) != len(classes):
            raise ValueError(
                f"Number of priors must match number of classes. There are {len(self.given)} "
                f"priors for {len(classes)} classes. With partial_fit, list them all in classes."
            )
        if self.labels is not None and set(self.labels) != set(plain_list(classes)):
            raise ValueError(
                f"The priors are for the labels {self.labels!r:.200}, but the classes are "
                f"{plain_list(classes)!r:.200}. Give each class its prior."
            )

    def probabilities(self, classes: np.ndarray, class_count: Reals) -> Reals:
        if self.given is None:
            weights = class_count if self.follows_counts else 1.0 * (class_count > 0)
            return weights / (weights.sum() or 1)
        if self.labels is None:
            return self.given.copy()
        by_label = dict(zip(self.labels, self.given, strict=True))
        return np.array([by_label[label] for label in plain_list(classes)])

    def logs(self, classes: np.ndarray, class_count: Reals) -> Reals:
        with np.errstate(divide="ignore"):
            return np.log(self.probabilities(classes, class_count))

    def scores(self, classes: np.ndarray, class_count: Reals) -> Reals:
        """What it adds to each class. A class with no rows needs a prior to be possible."""
        if self.is_scored:
            return self.logs(classes, class_count)
        return np.where(class_count > 0, 0.0, -np.inf)


@dataclass(frozen=True, eq=False)
class Settings:
    # A copy of the parameters that these settings came from.
    params: dict[str, Any]
    schema: Schema
    kinds: KindRules
    # By name, for each type of part that the tally may have.
    parts: Mapping[str, PartSettings]
    prior: ClassPrior

    def empty_parts(self) -> tuple[Part, ...]:
        """For a classifier that can start from any batch."""
        return tuple(settings.empty() for settings in self.parts.values())

    def with_schema(self, schema: Schema) -> Self:
        return self if schema is self.schema else dataclasses.replace(self, schema=schema)


def by_name(*parts: PartSettings) -> dict[str, PartSettings]:
    return {part.name: part for part in parts}
