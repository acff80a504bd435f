"""Fast, trustworthy naive Bayes with scikit-learn's interface.

`tallybayes.plot`, `tallybayes.dask` and `tallybayes.export` need extras, and are imported when they
are first used.
"""

import importlib
import importlib.metadata
from types import ModuleType

from .estimators import (
    AutoNB,
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    MixedNB,
    MultiLabelTextNB,
    MultinomialNB,
    NaiveBayesCV,
    ScorecardNB,
    TextNB,
)
from .explain.common.explanation import Explanation
from .families.priors import Beta, Dirichlet
from .functions.config import show_config
from .functions.drift import drift
from .functions.features import mutual_information, quantize
from .functions.leave_one_out import loo_predict_proba
from .functions.loading import load
from .functions.log_space import logsumexp
from .functions.merge import merge

__version__ = importlib.metadata.version(__name__)
__all__ = [
    "AutoNB",
    "BernoulliNB",
    "Beta",
    "CategoricalNB",
    "ComplementNB",
    "Dirichlet",
    "Explanation",
    "GaussianNB",
    "MixedNB",
    "MultiLabelTextNB",
    "MultinomialNB",
    "NaiveBayesCV",
    "ScorecardNB",
    "TextNB",
    "drift",
    "load",
    "logsumexp",
    "loo_predict_proba",
    "merge",
    "mutual_information",
    "quantize",
    "show_config",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("dask", "export", "plot"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
