"""One small model per classifier, saved under each released format, with its probabilities.

The files never change. When the format does, `python -m tests.saved_models` adds a folder.
"""

import numpy as np
import pandas as pd

import tallybayes as tb

NUMBERS = np.array([[0, 3, 1], [2, 0, 1], [5, 1, 0], [1, 4, 2], [0, 0, 7], [3, 3, 0]])
WITH_GAPS = np.where(np.eye(6, 3), np.nan, NUMBERS)
TABLE = pd.DataFrame(WITH_GAPS, columns=["a", "b", "c"]).assign(
    word=["x", "$é", None, "x", "y", "y"], flag=[True, False, None, True, True, False]
)
WORDS = ["ham", "spam", "spam", "ham", "eggs", "eggs"]
MODELS = {
    "bernoulli": (tb.BernoulliNB(alpha=tb.Beta(2, 3), max_features=2), WITH_GAPS, WORDS),
    "categorical": (tb.CategoricalNB(levels=3, value_range=(0, 7)), TABLE, WORDS),
    "gaussian": (tb.GaussianNB(priors=[0.25, 0.75]), WITH_GAPS, [True, False] * 3),
    "multinomial": (tb.MultinomialNB(alpha=tb.Dirichlet([2, 3, 4])), NUMBERS, [5, 7, 9] * 2),
    "complement": (tb.ComplementNB(norm=True), NUMBERS, pd.Series(WORDS)),
    "mixed": (tb.MixedNB({"c": "categorical"}, numbers="gaussian"), TABLE, WORDS),
    "tuned": (tb.NaiveBayesCV(tb.MultinomialNB(), [0.5, 2]), NUMBERS, WORDS),
}
