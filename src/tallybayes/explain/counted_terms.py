"""A model's terms, each beside the training counts that it came from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..families.likelihoods import Likelihood, Observed
from ..model.tally import Tally
from ..model.terms import Model


class CountedTerm(NamedTuple):
    likelihood: Likelihood
    observed: Observed
    weight: float


def counted_terms(tally: Tally, model: Model) -> Iterator[CountedTerm]:
    """For use under the tally's lock, as they share its arrays."""
    for likelihood, weight in zip(model.shapes, model.weights.tolist(), strict=True):
        for family, counts in tally.families():
            if (keep := np.isin(counts.encoder.columns, likelihood.encoder.columns)).any():
                yield CountedTerm(likelihood, family.observed(counts.select(keep)), weight)
