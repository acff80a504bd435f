"""scikit-learn's protocol: parameters, methods and fitted attributes. No arithmetic."""

from .base import NaiveBayes
from .bernoulli import BernoulliNB
from .categorical import CategoricalNB
from .gaussian import GaussianNB
from .mixed import MixedNB
from .multinomial import ComplementNB, MultinomialNB

__all__ = [
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "GaussianNB",
    "MixedNB",
    "MultinomialNB",
    "NaiveBayes",
]
