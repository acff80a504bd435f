"""scikit-learn's protocol: parameters, methods and fitted attributes. No arithmetic."""

from .auto_nb import AutoNB
from .bernoulli_nb import BernoulliNB
from .categorical_nb import CategoricalNB
from .gaussian_nb import GaussianNB
from .mixed_nb import MixedNB
from .multilabel_text_nb import MultiLabelTextNB
from .multinomial_nb import ComplementNB, MultinomialNB
from .naive_bayes_cv import NaiveBayesCV
from .scorecard_nb import ScorecardNB
from .text_nb import TextNB

__all__ = [
    "AutoNB",
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "GaussianNB",
    "MixedNB",
    "MultiLabelTextNB",
    "MultinomialNB",
    "NaiveBayesCV",
    "ScorecardNB",
    "TextNB",
]
