"""A term's likelihoods, each beside the training counts that it came from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...families.likelihoods import Likelihood, Observed
from ...parts.naive.part import NaivePart
from ...parts.naive.term import NaiveTerm


class CountedLikelihood(NamedTuple):
    likelihood: Likelihood
    observed: Observed
    weight: float


def counted_likelihoods(part: NaivePart, term: NaiveTerm) -> Iterator[CountedLikelihood]:
    """For use under the tally's lock, as they share the part's arrays."""
    for likelihood in term.likelihoods:
        for family, counts in part.families():
            keep = np.isin(counts.encoder.columns, likelihood.encoder.columns)
            if keep.any():
                observed = family.observed(counts.select(keep))
                yield CountedLikelihood(likelihood, observed, term.weight)
