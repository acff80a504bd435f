"""Fit a table of numbers, words and booleans, with gaps, just as it is."""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import tallybayes as tb


def made_up_customers(n_rows=2000):
    rng = np.random.default_rng(0)
    leaves = rng.random(n_rows) < 0.3
    plans = np.array(["monthly", "yearly", "lifetime"])
    table = pd.DataFrame(
        {
            "months": rng.gamma(4, np.where(leaves, 3, 8)).round(),
            "bill": rng.normal(np.where(leaves, 75, 60), 15).round(2),
            "plan": plans[rng.binomial(2, np.where(leaves, 0.15, 0.5))],
            "complained": pd.array(rng.random(n_rows) < np.where(leaves, 0.5, 0.1)),
            "region": rng.integers(1, 5, n_rows),
        }
    )
    return table.mask(rng.random(table.shape) < 0.1), np.where(leaves, "leaves", "stays")


def main():
    X, X_test, y, y_test = train_test_split(*made_up_customers(), random_state=0)
    # Regions are numbered, but their numbers are names and not sizes.
    model = tb.MixedNB(kinds={"region": "categorical"}).fit(X, y)
    print(model.kinds_)
    print(f"accuracy: {model.score(X_test, y_test):.1%}\n")
    print(
        model.explain(
            {"months": 9, "bill": None, "plan": "monthly", "complained": True, "region": 7}
        )
    )


if __name__ == "__main__":
    main()
