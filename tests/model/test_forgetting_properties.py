"""Any sequence of partial_fit, forget and decay gives the model of the weights that are left."""

import contextlib
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import tallybayes as tb
from tests.helpers.cases import MODELS, assert_close, cases, make_case, random_texts

pytestmark = pytest.mark.filterwarnings("ignore:No value in")
SEEDS = st.integers(0, 10**6)
# An example takes a dozen steps, each with a fit to compare it with.
fewer = settings(max_examples=settings().max_examples // 2)


def take(X, rows):
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def walk(model, X, y, weights, seed, *, decays, may_refuse=False, forms=(lambda X: X,)):
    """Take random steps. After each, yield the model and what each row now weighs in it."""
    rng, held = np.random.default_rng(seed), np.zeros(len(y))
    given_weights = np.ones(len(y)) if weights is None else weights
    for step in range(10):
        form = forms[rng.integers(len(forms))]
        choice = rng.choice(["learn", "forget", "forget", "decay" if decays else "learn"])
        share = rng.choice([0.15, 0.5, 0.9])
        if not held.any() or choice == "learn":
            rows = np.flatnonzero((rng.random(len(y)) < max(share, not step)) & (given_weights > 0))
            if not len(rows):
                continue
            model.partial_fit(form(take(X, rows)), y[rows], None, take_weights(weights, rows))
            held[rows] += given_weights[rows]
        elif choice == "decay":
            factor = rng.uniform(0.1, 1)
            assert model.decay(factor) is model
            held *= factor
        else:
            rows = rng.permutation(np.flatnonzero(held))
            rows = rows[: int(share * len(rows)) + 1]
            leaving = None if (held[rows] == 1).all() else held[rows]
            try:
                assert model.forget(form(take(X, rows)), y[rows], leaving) is model
                held[rows] = 0
            except ValueError as error:
                if not (may_refuse and "Refit" in str(error)):
                    raise
        if held.any():
            yield model, held
        else:
            with pytest.raises(NotFittedError):
                model.predict(X)


def take_weights(weights, rows):
    return None if weights is None else weights[rows]


def refit(model, X, y, held):
    rows = np.flatnonzero(held)
    return clone(model).partial_fit(take(X, rows), y[rows], None, held[rows])


def assert_same(actual, expected, X, tolerance=1e-8):
    np.testing.assert_array_equal(actual.classes_, expected.classes_)
    np.testing.assert_allclose(actual.class_count_, expected.class_count_, tolerance)
    assert_close(actual.predict_log_proba(X), expected.predict_log_proba(X), tolerance)


def reloaded(model, folder):
    model.save(folder / "model.npz")
    return tb.load(folder / "model.npz")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("forgetting")


@pytest.mark.parametrize("name", MODELS)
@fewer
@given(data=st.data(), seed=SEEDS, decays=st.booleans())
def test_every_model(name, data, seed, decays, folder):
    case = data.draw(cases(name))
    X, y, weights = case.values, case.y, case.weights
    # Weights a million times apart leave fewer digits, and sometimes too few.
    is_wild = weights is not None and weights.max() > 3
    forms = (np.asarray, scipy.sparse.csr_array)
    steps = walk(case.model(), X, y, weights, seed, decays=decays, may_refuse=is_wild, forms=forms)
    for model, held in steps:
        expected = refit(model, X, y, held)
        assert_same(pickle.loads(pickle.dumps(model)), expected, X, 1e-4 if is_wild else 1e-7)
        if name == "codes":
            np.testing.assert_array_equal(model.n_categories_, expected.n_categories_)
    with contextlib.suppress(NotFittedError):
        assert_same(reloaded(model, folder), model, X, 1e-12)


def random_weights(rng, n_rows):
    return rng.uniform(0.05, 3, n_rows) if rng.random() < 0.7 else None


@fewer
@given(seed=SEEDS, decays=st.booleans(), numbers=st.sampled_from(["histogram", "gaussian"]))
def test_tables(seed, decays, numbers, folder):
    rng = np.random.default_rng(seed)
    n = rng.integers(3, 25)
    X = pd.DataFrame(
        {
            "note": random_texts(rng, n),
            "town": rng.choice([*"abcdefgh", None], n),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], n), ["XL", "L", "M", "S"]),
            "title": random_texts(rng, n),
            "paid": rng.random(n) < 0.3,
            "amount": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n).round(1)),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 9, n), "D"),
            "id": np.arange(n),
        }
    )
    y = rng.choice(["x", "y", "z"], n, p=[0.5, 0.4, 0.1])
    model = tb.MixedNB({"note": "text", "title": "text", "id": "ignore"}, numbers=numbers)
    for _, held in walk(model, X, y, random_weights(rng, n), seed, decays=decays):
        expected = refit(model, X, y, held)
        assert_same(model, expected, X, 1e-7)
        assert levels_of(model) == levels_of(expected)
    with contextlib.suppress(NotFittedError):
        assert_same(reloaded(model, folder), model, X, 1e-12)


def levels_of(model):
    """The categories and words that the model knows."""
    card = model.scorecard()
    named = zip(card["feature"], card["level"], strict=True)
    return {(name, level) for name, level in named if name in ("note", "town", "size", "title")}


def n_cells_of(model):
    """The counts above 0, among which rounding must leave none of a forgotten row."""
    return np.count_nonzero(model.scorecard()["count"])


@pytest.mark.parametrize(
    "terms", [("words", "pairs", "characters"), ("words",), ("pairs",), ("characters",)]
)
@fewer
@given(seed=SEEDS, decays=st.booleans())
def test_texts(terms, seed, decays, folder):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 25)
    X, y = random_texts(rng, n), rng.choice(4, n, p=[0.1, 0.4, 0.1, 0.4])
    model = tb.TextNB(terms)
    for _, held in walk(model, X, y, random_weights(rng, n), seed, decays=decays):
        expected = refit(model, X, y, held)
        assert_same(pickle.loads(pickle.dumps(model)), expected, X)
        assert model.n_terms_ == expected.n_terms_
        assert n_cells_of(model) == n_cells_of(expected)
    with contextlib.suppress(NotFittedError):
        assert_same(reloaded(model, folder), model, X, 1e-12)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("weights", [None, "fractional"])
def test_decay_scales_the_weights_of_a_fit(name, weights):
    case = make_case(name, 200, gaps=0.1, weights=weights, whole=False)
    expected = case.model().fit(case.values, case.y, case.row_weights * 0.3 * 0.01)
    assert_same(case.fit().decay(0.3).decay(1).decay(0.01), expected, case.values, 1e-10)


@pytest.mark.parametrize("name", [*MODELS, "text"])
@fewer
@given(seed=SEEDS)
def test_wrong_rows_are_refused_or_leave_a_sound_model(name, seed):
    """Counts cannot tell every wrong row, but what they accept must still load and predict."""
    rng = np.random.default_rng(seed)
    weights = rng.choice([None, "whole", "fractional"])
    case = make_case(
        "codes" if name == "text" else name, 16, 2, seed=seed, gaps=0.2, weights=weights
    )
    X, model = (
        (random_texts(rng, 16), tb.TextNB()) if name == "text" else (case.values, case.model())
    )
    model.partial_fit(X, case.y, None, case.weights)
    # One right row first, as a model that refused all rows would be sound too.
    right = np.flatnonzero(case.row_weights)[:1]
    model.forget(X[right], case.y[right], take_weights(case.weights, right))
    assert_close(model.class_count_.sum(), case.row_weights.sum() - case.row_weights[right].sum())
    for row in rng.integers(0, 16, (12, 1)):
        label = case.y[row] if rng.random() < 0.7 else rng.integers(0, 3, 1)
        before, weight = model.predict_proba(X), model.class_count_.sum()
        try:
            model.forget(X[row], label, take_weights(case.weights, row))
        except ValueError:
            np.testing.assert_array_equal(model.predict_proba(X), before)
        else:
            assert_close(model.class_count_.sum(), weight - case.row_weights[row].sum())
        assert_close(pickle.loads(pickle.dumps(model)).predict_proba(X).sum(axis=1), 1)
