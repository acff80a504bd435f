"""How far each feature moves the log odds, on average over the training counts.

A feature's separation is the sum over training rows of what it adds to the score of the row's own
class, less what it adds to that class in the average row. With two classes that is in proportion
to the gap between their mean log odds, which credit scoring calls the information value.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Reals
from .chance import ratio

# A smaller relative difference between two sums is their rounding error.
TOLERANCE = 1e-12

# By the columns of a child and of its parent.
type Gains = dict[tuple[int, int], float]


class Separations(NamedTuple):
    # By column of X: its separation if it had no parents.
    alone: Reals
    # By child and parent: what knowing the parent adds to that. Below 0, it takes away.
    gains: Gains

    def by_feature(self) -> Reals:
        """What two features say only together is shared. A discount is the child's alone."""
        found = self.alone.copy()
        for (child, parent), gain in self.gains.items():
            found[parent] += max(gain, 0) / 2
            found[child] += gain - max(gain, 0) / 2
        return found.clip(0)


def as_shares(separations: Reals) -> Reals:
    return ratio(separations, separations.sum())


def weighed_surplus(scores: Reals, counts: Reals, expected: Reals) -> Reals:
    """For each slot, the sum over classes of score * (count - expected). Scores are by slot."""
    surplus = counts - expected
    # Or a feature that says nothing would get all importance, for its rounding errors.
    surplus[np.abs(surplus) <= TOLERANCE * counts] = 0
    return np.einsum("sc,cs->s", scores, surplus)
