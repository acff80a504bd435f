"""From what a text's tokens say of each label to that label's log odds, in two logistic steps.

The first looks at one label alone. The second also sees how probable the first found the text's
other labels, as labels often compete. All labels share the weights of a step's features, and each
label has offsets to the weights of the last few.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import scipy.special

from ...arrays import Reals, frozen
from ...kernels.text.multilabel import BASES_SHAPE
from ..text.token_types import Wanted

N_BASES = int(np.prod(BASES_SHAPE))
# How many features each label has offsets for, in the first step and in the second.
N_OWN = (1, 3)
# A text's number of tokens of a type, and a label's probability, count from these usual values.
# So a change in their weights leaves the level of the odds alone.
USUAL_LENGTH, USUAL_PROBABILITY = 50, 0.37
# Rivals that are less probable than this are as good as none.
FEWEST_RIVALS = 0.05

# For a model whose weights were never fitted. They were fitted on many sets of texts together, of
# all sizes, and with one label a text or several. A token type's bases have a row for each form.
DEFAULT_BASES = ((0.33, 0.0, 0.0, 0.0), (0.08, 0.36, 0.0, 0.0), (0.9, 1.0, 1.5, 0.0))
DEFAULT_FIRST = (0.1, 0.3, -1.1, -5.3, 0.0)
DEFAULT_SECOND = (0.5, 0.0, 0.5, -0.65, 0.45, -0.65, 0.0)

# No token, and nothing else that makes a label more probable, may count against it.
FIRST_FLOORS = frozen(np.array([0.0] * N_BASES + [0, 0, -np.inf, -np.inf, -np.inf]))
SECOND_FLOORS = frozen(np.array([0, -np.inf, 0, -np.inf, 0, -np.inf, -np.inf]))


def default_weights(wanted: Wanted) -> Reals:
    """The token types that are counted make up for the others."""
    bases = np.multiply.outer(np.divide(wanted, sum(wanted)), DEFAULT_BASES)
    return np.concatenate([bases.ravel(), DEFAULT_FIRST, DEFAULT_SECOND])


def first_features(rates: Reals, lengths: np.ndarray, n_types: int) -> list[Reals]:
    """Those after the bases. `rates` are the labels' shares of the texts.

    A long text gathers evidence by chance, except for a label that all texts have.
    """
    room, length = 1 - rates, np.log((1 + lengths / n_types) / USUAL_LENGTH)
    return [np.log(rates), -np.log(room), room * length, room, np.ones(1)]


def second_features(rates: Reals, odds: Reals, rivals: Reals) -> list[Reals]:
    """`odds` are the first step's, and `rivals` is as `rivalry` gives it."""
    room, own = 1 - rates, scipy.special.log_expit(odds) - np.log(USUAL_PROBABILITY)
    return [odds, np.log(rates), -np.log(room), room, own, rivals, np.ones(1)]


def rivalry(found: Reals, usual: Reals) -> Reals:
    """From the sum of a text's probabilities of the other labels, and that of their shares."""
    return np.log((np.maximum(found, 0) + FEWEST_RIVALS) / (usual + FEWEST_RIVALS))


def sums_of_others(values: Reals) -> Reals:
    return values.sum(axis=-1, keepdims=True) - values


class Step(NamedTuple):
    # By feature, and (the last few features, labels).
    weights: Reals
    offsets: Reals

    def by_label(self, floors: Reals) -> list[Reals]:
        """Each feature's weight: one number, or one for each label."""
        n_shared = len(self.weights) - len(self.offsets)
        own = np.maximum(self.weights[n_shared:, None] + self.offsets, floors[n_shared:, None])
        return [*self.weights[:n_shared], *own]


def steps_of(weights: Reals, offsets: Reals) -> tuple[Step, Step]:
    """From a weighting, whose offsets have a last column for the class of all texts."""
    n_first, by_label = len(FIRST_FLOORS), offsets[:, :-1]
    first = Step(weights[:n_first], by_label[: N_OWN[0]])
    return first, Step(weights[n_first:], by_label[N_OWN[0] :])


class Steps(NamedTuple):
    """Both, for some counts. Arrays are by label, or texts by labels."""

    first: list[Reals]
    second: list[Reals]
    rates: Reals
    # A label that no counted text has is never given.
    is_possible: np.ndarray
    n_types: int

    @classmethod
    def of(
        cls, weights: Reals, offsets: Reals, rates: Reals, is_possible: np.ndarray, wanted: Wanted
    ) -> Self:
        first, second = steps_of(weights, offsets)
        by_label = first.by_label(FIRST_FLOORS)[N_BASES:], second.by_label(SECOND_FLOORS)
        return cls(*by_label, rates, is_possible, sum(wanted))

    def alone(self, sums: Reals, lengths: np.ndarray) -> Reals:
        """The first step's log odds, from the weighted sums of the bases."""
        features = first_features(self.rates, lengths[:, None], self.n_types)
        return sums + weighed(self.first, features)

    def rivals(self, odds: Reals) -> Reals:
        both = scipy.special.expit(odds), self.rates
        return rivalry(*(sums_of_others(own * self.is_possible) for own in both))

    def among(self, odds: Reals, rivals: Reals, lengths: np.ndarray) -> Reals:
        """The second step's. A text with no known token gets the labels' shares."""
        final = weighed(self.second, second_features(self.rates, odds, rivals))
        np.copyto(final, scipy.special.logit(self.rates), where=lengths[:, None] == 0)
        np.copyto(final, -np.inf, where=~self.is_possible)
        return final

    def log_odds(self, sums: Reals, lengths: np.ndarray) -> Reals:
        odds = self.alone(sums, lengths)
        return self.among(odds, self.rivals(odds), lengths)


def weighed(weights: Iterable[Reals], features: Iterable[Reals]) -> Reals:
    terms = [weight * feature for weight, feature in zip(weights, features, strict=True)]
    # The small ones first, so that few sums are as large as the result.
    first, *others = sorted(terms, key=np.ndim)
    return sum(others, first)
