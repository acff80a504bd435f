"""`loo_predict_proba` of the classifiers that learn weights."""

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import tallybayes as tb
from tests.helpers.cases import assert_close


def rows_for(cls, rng, y, signal=1.0):
    if cls is tb.AutoNB:
        return rng.normal(size=(len(y), 6)) + 2 * signal * np.eye(3).repeat(2, axis=1)[y]
    words = rng.integers(0, 300, (len(y), 12))
    topics = np.where(
        rng.random(words.shape) < signal / 2, words % 30 + 1000 * (y[:, None] + 1), words
    )
    return [" ".join(f"w{word}" for word in row) for row in topics]


@pytest.fixture(params=[tb.AutoNB, tb.TextNB])
def cls(request):
    return request.param


def test_wrong_labels_are_found(cls, rng):
    truth = np.arange(1500) % 3
    X, y, wrong = rows_for(cls, rng, truth), truth.copy(), rng.choice(1500, 30, replace=False)
    y[wrong] = (y[wrong] + 1) % 3
    proba = tb.loo_predict_proba(cls(), X, y)
    assert_close(proba.sum(axis=1), np.ones(1500))
    suspects = proba[np.arange(1500), y].argsort()[:45]
    assert np.isin(wrong, suspects).mean() > 0.8


def test_a_row_does_not_vouch_for_itself(cls, rng):
    y = np.arange(900) % 3
    proba = tb.loo_predict_proba(cls(), rows_for(cls, rng, y, signal=0), y)
    assert (proba.argmax(axis=1) == y).mean() < 0.39


@pytest.mark.parametrize("has_prior", [False, True])
def test_it_is_the_fit_without_the_rows_counts(cls, rng, has_prior):
    y, weights = np.arange(300) % 3, rng.integers(0, 4, 300)
    X = rows_for(cls, rng, y, signal=0.4)
    # Bins would be smoothed anew after `forget`.
    X = np.array(["low", "mid", "high"])[np.digitize(X, [0, 1])] if cls is tb.AutoNB else X
    options = {"class_prior": [0.6, 0.3, 0.1] if has_prior else None}
    proba = tb.loo_predict_proba(cls(**options), X, y, weights)
    for row in (slice(first, first + 1) for first in range(6)):
        model = cls(**options).fit(X, y, weights).forget(X[row], y[row], weights[row])
        assert_close(proba[row], model.predict_proba(X[row]), 1e-4)


def test_the_estimator_is_left_as_it_is(cls, rng):
    y = np.arange(300) % 3
    X, model = rows_for(cls, rng, y), cls()
    tb.loo_predict_proba(model, X, y)
    assert not hasattr(model, "classes_")
    before = model.fit(X[:100], y[:100]).predict_proba(X)
    tb.loo_predict_proba(model, X, y)
    assert_close(model.predict_proba(X), before, 0)


@pytest.mark.parametrize(
    "other", [tb.NaiveBayesCV(tb.GaussianNB()), GaussianNB(), "AutoNB"], ids=repr
)
def test_other_estimators_are_refused(other):
    with pytest.raises(
        TypeError, match=r"AutoNB, ScorecardNB, TextNB, MultiLabelTextNB, Bern.*cross_val_predict"
    ):
        tb.loo_predict_proba(other, np.eye(4), [0, 1, 0, 1])
