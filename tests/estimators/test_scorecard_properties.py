"""What holds for every scorecard, on generated tables of all shapes."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import tallybayes as tb
from tallybayes.export import to_sql
from tests.helpers.cases import assert_close
from tests.helpers.contract import loaded, saved
from tests.helpers.loans import along, card_of
from tests.helpers.runtimes import opened

seeds, heights = st.integers(0, 10**6), st.sampled_from([12, 60, 400, 3000])
# Each example fits weights.
fewer = settings(max_examples=settings().max_examples // 2)
NUMBERS = {
    "real": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-4, 7),
    "count": lambda rng, n: rng.poisson(rng.choice([0.3, 4, 50]), n).astype(float),
    "spiked": lambda rng, n: rng.lognormal(size=n).round(2) * (rng.random(n) < 0.4),
}


def table(seed, n_rows):
    """Each column has a wave of an effect, so that no direction is right."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: draw(rng, n_rows) for name, draw in NUMBERS.items()})
    levels = rng.zipf(1.5, n_rows) % rng.choice([3, 400])
    waves = np.sin(X.rank(pct=True) * rng.uniform(1, 12, 3) + rng.uniform(0, 7, 3))
    odds = waves @ rng.uniform(0, 3, 3) + np.sin(levels) + rng.uniform(-4, 1)
    y = np.array(rng.random(n_rows) < expit(odds))
    y[:2] = False, True
    X["word"] = [f"w{level}" for level in levels]
    return X.mask(rng.random(X.shape) < rng.choice([0, 0.01, 0.3])), y


def probes(X, column):
    """Rising values: those seen, their neighbours, round numbers, and the ends."""
    seen = X[column].dropna().to_numpy()[:60]
    seen = np.concatenate([seen, *(seen.round(digits) for digits in range(-6, 7))])
    return np.unique(
        [*seen, *np.nextafter(seen, np.inf), *np.nextafter(seen, -np.inf), -1e99, 1e99]
    )


@fewer
@given(seeds, heights, st.sampled_from([1, -1]), st.booleans())
def test_a_fixed_direction_holds_for_all_pairs(seed, n_rows, direction, has_edges):
    (X, y), (later, labels) = table(seed, n_rows), table(seed + 1, 500)
    edges = {"count": [0, 1, 3, 6, 50, 99]} if has_edges else None
    model = tb.ScorecardNB(monotonic=dict.fromkeys(NUMBERS, direction), edges=edges)
    for change in (
        lambda: model.fit(X, y, np.linspace(0.5, 3, n_rows)),
        lambda: model.update(later, labels, 3),
        lambda: model.update(X, ~y).decay(0.5),
        lambda: model.forget(X, y, np.linspace(0.25, 1.5, n_rows)),
        lambda: model.calibrate(X, y),
    ):
        change()
        for column in NUMBERS:
            assert (direction * np.diff(along(model, X, column, probes(X, column))) <= 0).all()


@fewer
@given(seeds, heights, st.integers(2, 12), st.sampled_from([0, 0.01, 0.07, 0.5]))
def test_bins_obey_their_limits(seed, n_rows, max_bins, min_share):
    X, y = table(seed, n_rows)
    model = tb.ScorecardNB(max_bins=max_bins, min_share=min_share).fit(X, y)
    for name, card in card_of(model).groupby("feature"):
        assert card.rows.sum() == n_rows
        assert card.rows[card.bin == "(missing)"].sum() == X[name].isna().sum()
        assert card.bin.is_unique
        assert (card.weight > 0).all()
        card = card[card.bin != "(missing)"]
        assert len(card) <= max_bins
        assert (card.rows >= min_share * X[name].count()).all()
        if name in NUMBERS:
            steps = np.sign(np.diff(card.event_rate))
            assert np.count_nonzero(np.diff(steps)) <= 1
            assert (steps * np.diff(card.points) <= 0).all()


@fewer
@given(seeds, heights, st.sampled_from(["duckdb", "sqlite"]), st.sampled_from([0.01, 20, 4000]))
def test_points_probabilities_and_sql_agree(seed, n_rows, dialect, double_points):
    X, y = table(seed, n_rows)
    model = tb.ScorecardNB(special={"count": [2, -1]}, double_points=double_points).fit(X, y)
    rows = pd.concat([X[:50], table(seed + 1, 50)[0]], ignore_index=True)
    for column in NUMBERS:
        values = probes(X, column)[:: 1 + seed % 7]
        rows = pd.concat([rows, X.iloc[[0] * len(values)].assign(**{column: values})])
    points, proba = model.points(rows), model.predict_proba(rows)
    assert_close(proba[:, 1], 1 / (1 + 50 * 2 ** ((points - 600) / double_points)))
    assert_close(loaded(saved(model)).points(rows), points, 0)
    with opened(dialect) as database:
        database.store(rows)
        labels, numbers = database.fetch(to_sql(model, "rows", dialect))
    assert_close(numbers, np.column_stack([proba, points]))
    assert labels == model.predict(rows).tolist()
