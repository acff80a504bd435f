"""A model's terms, each beside the training counts that it came from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..families.likelihoods import Likelihood, Observed
from ..model.tally import Tally
from ..model.terms import Model


class Part(NamedTuple):
    shape: Likelihood
    observed: Observed
    weight: float


def parts_of(tally: Tally, model: Model) -> Iterator[Part]:
    """For use under the tally's lock, as they share its arrays."""
    for shape, weight in zip(model.shapes, model.weights.tolist(), strict=True):
        for family, counts in tally.families():
            if (keep := np.isin(counts.encoder.columns, shape.encoder.columns)).any():
                yield Part(shape, family.observed(counts.select(keep)), weight)
