"""A table with every common type of column, and a model of each class that can learn from it."""

import numpy as np
import pandas as pd

import tallybayes as tb
from tests.helpers.cases import CLASSIFIERS, make_case


def customers(n_rows=120, seed=0):
    """The labels are in the middle, in the column "churned"."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 3, n_rows)
    gaps = rng.random((2, n_rows)) < 0.1
    return pd.DataFrame(
        {
            "age": np.where(gaps[0], np.nan, rng.normal(40 + 5 * y, 8)),
            "plan": np.where(gaps[1], None, np.array([*"abcd"])[rng.integers(0, 2, n_rows) + y]),
            "churned": np.array(["no", "soon", "yes"])[y],
            "calls": rng.poisson(1 + y),
            "is_new": rng.random(n_rows) < 0.2 + 0.3 * y,
            "region": np.array(["north", "south"])[rng.integers(0, 2, n_rows)],
        }
    )


def labelled_case(name):
    """An unfitted model, and a table for it with the labels in the column "label"."""
    case = make_case(name.removeprefix("tuned "), 60, 5)
    table = pd.DataFrame(case.values, columns=["height", "width", "depth", "mass", "price"])
    table.insert(5 if name == "mixed" else 2, "label", case.y)
    model = case.model()
    return tb.NaiveBayesCV(model, alphas=[1]) if name.startswith("tuned") else model, table


ONE_PASS = list(CLASSIFIERS)
ALL = [*ONE_PASS, "tuned mixed", "tuned gaussian"]

MESSAGES = pd.DataFrame(
    {
        "kind": ["spam", "ham", "spam", "ham", "news", "spam"],
        "body": ["win cash now", "see you at noon", "cash prize", "at noon?", "rain due", None],
    }
)
