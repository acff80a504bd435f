"""A classifier's parameters, checked and in the form that the model uses."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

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

    # Whether named columns are matched by name, in any order and among any others.
    by_name: bool = False
    # The column that y named, which prediction ignores, and the one that held TextNB's texts.
    label_column: str | None = None
    text_column: str | None = None

    def with_columns(self, label: str | None, text: str | None = None) -> Self:
        """None leaves a name as it is."""
        label = self.label_column if label is None else label
        text = self.text_column if text is None else text
        if not isinstance(label, str | None) or not isinstance(text, str | None):
            raise ValueError("a column's name is no text")
        if label == self.label_column and text == self.text_column:
            return self
        return dataclasses.replace(self, label_column=label, text_column=text)
