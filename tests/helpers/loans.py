"""Generated loans, for scorecards."""

import numpy as np
import pandas as pd
from scipy.special import expit

REGIONS = {"north": -0.6, "east": -0.5, "south": 0.0, "west": 0.1, "isles": 0.9}


def loans(n_rows=4000, seed=0):
    """Risk rises with debt, falls with months, turns with age, and has nothing to do with noise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "debt": rng.gamma(4, 2, n_rows).round(1),
            "age": rng.integers(18, 80, n_rows),
            "months": rng.integers(0, 120, n_rows).astype(float),
            "income": rng.lognormal(10, 0.5, n_rows),
            "region": rng.choice(list(REGIONS), n_rows),
            "owner": rng.random(n_rows) < 0.4,
            "noise": rng.normal(size=n_rows),
        }
    )
    odds = 0.2 * X.debt + ((X.age - 50) / 25) ** 2 - X.months / 60 - np.log(X.income / 22_000)
    odds += X.region.map(REGIONS) - 0.7 * X.owner - 2.5
    is_coded, has_gap = rng.random((2, n_rows)) < 0.06
    X.loc[is_coded, "months"], X.loc[has_gap, "income"] = -7, np.nan
    return X, (rng.random(n_rows) < expit(odds - 2.5 * is_coded + has_gap)).to_numpy().astype(int)


def card_of(model, feature=None):
    card = pd.DataFrame(model.scorecard())
    return card if feature is None else card[card.feature == feature].set_index("bin")


def along(model, row, column, values):
    """The points of one row, with each of these values in a column."""
    return model.points(row.iloc[[0] * len(values)].assign(**{column: values}))
