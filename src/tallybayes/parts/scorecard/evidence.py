"""The weight of evidence of a bin."""

__lazy_modules__ = ["scipy.optimize"]

import numpy as np
import scipy.optimize

from ...arrays import Reals

# In rows. It is added to what a bin holds of a class, and to what chance would put there.
PSEUDO_COUNT = 1.0
# A bin of so many rows gets half of its evidence. Only missing cells or a code can be that few.
HALVING_ROWS = 3.0
# Stands in for no rows, where there must be some.
NEXT_TO_NOTHING = 1e-9


def weights_of_evidence(counts: Reals, shares: Reals) -> Reals:
    """For the event, from (..., 2): the bins' rows by class, and the classes' shares of all rows.

    Each class's lift is observed over expected, so an empty bin says nothing, and one row little.
    """
    rows, (others, events) = counts[..., 0] + counts[..., 1], np.moveaxis(counts, -1, 0)
    for_event = (events + PSEUDO_COUNT) / (rows * shares[..., 1] + PSEUDO_COUNT)
    against = (others + PSEUDO_COUNT) / (rows * shares[..., 0] + PSEUDO_COUNT)
    return np.log(for_event / against) * (rows / (rows + HALVING_ROWS))


def in_direction(evidence: Reals, counts: Reals, direction: int) -> Reals:
    """Neighbouring bins that go against the direction share their mean."""
    rows = counts.sum(axis=1) + NEXT_TO_NOTHING
    return scipy.optimize.isotonic_regression(evidence, weights=rows, increasing=direction > 0).x
