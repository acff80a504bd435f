"""How much the prior and each term count."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Positions, Reals
from ..parts.base import Part


class Weighting(NamedTuple):
    """scores = log prior / temperature + offsets + each part's term under its weights"""

    # By part.
    weights: tuple[Reals, ...]
    # By class, along the last axis.
    offsets: Reals
    temperature: float = 1.0
    # What the fit measured of the candidates that it tried, by the name of the measure.
    trials: Mapping[str, Reals] = {}

    @classmethod
    def default(cls, parts: Sequence[Part], n_classes: int) -> Self:
        offsets = np.zeros((*parts[0].offsets_shape, n_classes))
        return cls(tuple(part.default_weights() for part in parts), offsets)

    def among(self, places: Positions, n_classes: int) -> Self:
        """For more classes, among which ours are at `places`. The new ones have no offset."""
        offsets = np.zeros((*self.offsets.shape[:-1], n_classes))
        offsets[..., places] = self.offsets
        return self._replace(offsets=offsets)

    def of_classes(self, kept: Positions) -> Self:
        return self._replace(offsets=self.offsets.take(kept, axis=-1))

    def agrees_with(self, other: Self) -> bool:
        ours, theirs = [*self.weights, self.offsets], [*other.weights, other.offsets]
        return all(map(np.array_equal, ours, theirs, strict=True))
