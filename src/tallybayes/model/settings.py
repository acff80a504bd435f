"""A classifier's parameters, checked and in the form that the model uses."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..arrays import Reals
from ..families import Family


@dataclass(frozen=True, eq=False)
class Settings:
    # The classifier's name, and a copy of the parameters that these settings came from.
    owner: str
    params: dict[str, Any]

    # By kind, in the order in which their terms are added.
    families: Mapping[str, Family]
    # A kind for each type of value, with exceptions. Without it, the one family takes all columns.
    kind_by_type: Mapping[str, str] = field(default_factory=dict)
    kind_by_column: Mapping[str | int, str] = field(default_factory=dict)
    max_features: int | None = None

    class_prior: Reals | None = None
    # The label of each entry of class_prior, if they were given by label.
    prior_labels: list[Any] | None = None
    fit_prior: bool = True
    scores_with_prior: bool = True
