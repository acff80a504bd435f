"""A classifier's parameters, checked and in the form that families use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Positions, Reals


@dataclass(frozen=True, eq=False)
class Settings:
    # The classifier's name, and a copy of the parameters that these settings came from.
    owner: str
    params: dict[str, Any]

    # One kind for all columns, or a kind for each type of value with exceptions by column.
    kind: str | None = None
    kind_by_type: Mapping[str, str] = field(default_factory=dict)
    kind_by_column: Mapping[str | int, str] = field(default_factory=dict)
    refuses_numbers_as_text: bool = False

    # Pseudo-counts: one number, or one per column, or for categorical features one per level.
    alpha: Reals = field(default_factory=lambda: np.array(1.0))
    # A Beta prior gives the zeros of binary features a pseudo-count of their own.
    alpha_for_zeros: float | None = None
    var_smoothing: float | None = None

    class_prior: Reals | None = None
    # The label of each entry of class_prior, if they were given by label.
    prior_labels: list[Any] | None = None
    fit_prior: bool = True
    scores_with_prior: bool = True

    binarize: float | None = None
    levels: int | None = None
    value_range: tuple[Reals, Reals] | None = None
    min_categories: Positions | None = None
    max_features: int | None = None
    norm: bool = False

    # Whether tallies keep the extra sums that leave-one-out needs.
    for_held_out: bool = False

    @property
    def has_zero_alpha(self) -> bool:
        return not self.alpha.all() or self.alpha_for_zeros == 0
