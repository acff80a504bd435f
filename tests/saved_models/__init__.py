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

# From format 2 on. The rows come from a formula, which no library's release can change.
_steps = np.arange(240)
LABELS = np.array(["ham", "spam", "eggs"])[_steps % 3]
LONG_TABLE = pd.DataFrame(
    {
        "size": _steps * 37 % 101 / 10,
        "price": _steps * 37 % 101 * (_steps % 3 - 1) + _steps % 7,
        "calls": np.where(_steps % 5, _steps % 3 + _steps % 4, np.nan),
        "town": np.array(["Oslo", "$é", None, "Lima"])[_steps % 3 + (_steps % 11 > 7)],
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(_steps % 3 * 9 + _steps % 23, "D"),
        "note": [f"word{k % 3 + k % 4} and naïve{k % 3 * (k % 5)} 見本 {k}" for k in _steps],
        "id": _steps,
    }
)
NEWER_MODELS = {
    "kinds": (tb.MixedNB({"calls": "poisson", "id": "ignore"}), LONG_TABLE, LABELS),
    "text": (tb.TextNB(), LONG_TABLE["note"], LABELS),
    "auto": (tb.AutoNB({"id": "ignore"}, max_parents=4), LONG_TABLE, LABELS),
}


# Saved after `used`, with their probabilities in a file of their own.
USED_MODELS = {
    "used-auto": (tb.AutoNB({"note": "text"}), LONG_TABLE[["town", "note", "calls"]], LABELS),
    "used-pruned": (tb.TextNB(max_terms=60), LONG_TABLE["note"], LABELS),
    "used-tuned": (tb.NaiveBayesCV(tb.MixedNB({"id": "ignore"}), [2]), LONG_TABLE, LABELS),
}


def used(model, X, y):
    """It has decayed, and lost a class."""
    is_leaving = y == "ham"
    return model.fit(X, y).decay(0.5).forget(X[is_leaving], y[is_leaving], 0.5)
