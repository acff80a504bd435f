"""`NaiveBayesCV` is never much worse on new rows than the model that it wraps."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.special
import threadpoolctl
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss

import tallybayes as tb
from tests.helpers.cases import CLASSIFIERS, assert_close, cases


def loss(model, X, y):
    return log_loss(y, model.predict_proba(X), labels=model.classes_)


def blobs(rng, means, n_rows):
    y = np.arange(n_rows * len(means)) % len(means)
    return means[y] + rng.normal(size=means[y].shape), y


@pytest.mark.parametrize("n_columns", [1, 200])
def test_rows_that_repeat_by_nature_are_evidence(n_columns):
    X, y = np.repeat([[0], [0], [1], [1]], n_columns, axis=1), np.array(list("ABAB"))
    weights = [900, 100, 100, 900]
    model = tb.NaiveBayesCV(tb.CategoricalNB())
    for rows in ((X, y, weights), (X.repeat(weights, axis=0), y.repeat(weights))):
        assert model.fit(*rows).predict_proba(X)[0, 0] == pytest.approx(0.9, abs=0.005)


def test_many_levels_that_repeat_by_nature_are_evidence(rng):
    X = rng.integers(0, 300, (6000, 1))
    y = X[:, 0] % 3
    assert loss(tb.NaiveBayesCV(tb.CategoricalNB()).fit(X, y), X, y) < 0.01


@pytest.mark.parametrize("estimator", [tb.CategoricalNB(min_categories=17), tb.GaussianNB()])
def test_copies_are_no_evidence_for_each_other(estimator):
    X, y = load_digits(return_X_y=True)
    model = tb.NaiveBayesCV(estimator)
    once = loss(model.fit(X[:300], y[:300]), X[300:], y[300:])
    for rows in ((np.tile(X[:300], (5, 1)), np.tile(y[:300], 5)), (X[:300], y[:300], 5)):
        assert loss(model.fit(*rows), X[300:], y[300:]) == pytest.approx(once, rel=0.1)


def test_copies_are_found_among_more_rows_than_the_sample_holds(rng):
    X, y = rng.integers(0, 4, (3000, 400)), np.arange(3000) % 2
    rows = np.append(np.arange(3000), np.arange(300).repeat(9))
    model = tb.NaiveBayesCV(tb.CategoricalNB(), [1]).fit(X[rows], y[rows])
    assert loss(model, rng.integers(0, 4, (3000, 400)), y) < np.log(2) + 0.02


@pytest.mark.parametrize("name", CLASSIFIERS)
@given(data=st.data())
def test_whole_weights_are_repeated_rows(name, data):
    case = data.draw(cases(name, weights=["whole"], max_rows=40))
    case.weights = np.maximum(case.weights, 1)
    rows = np.arange(len(case.y)).repeat(case.weights.astype(int))[::-1]
    weighted, repeated = (
        tb.NaiveBayesCV(case.model(), [0.1, 1]).fit(*arguments).predict_proba(case.values)
        for arguments in ((case.values, case.y, case.weights), (case.values[rows], case.y[rows]))
    )
    assert_close(weighted, repeated, 1e-6)


@pytest.mark.parametrize("n_rows", [3, 4, 5, 8])
@pytest.mark.parametrize("scale", [2, 6])
def test_many_small_classes(rng, n_rows, scale):
    means = scale * rng.normal(size=(100, 30))
    train, test = blobs(rng, means, n_rows), blobs(rng, means, 20)
    plain, tuned = tb.GaussianNB().fit(*train), tb.NaiveBayesCV(tb.GaussianNB()).fit(*train)
    assert tuned.score(*test) > plain.score(*test) - 0.02
    assert loss(tuned, *test) < loss(plain, *test) + 0.1


def test_few_rows_that_are_separable_by_luck(rng):
    excess = []
    for _ in range(40):
        train, test = (blobs(rng, np.array([[0], [3]]), n) for n in (8, 500))
        tuned = tb.NaiveBayesCV(tb.GaussianNB()).fit(*train)
        excess.append(loss(tuned, *test) - loss(tuned.estimator_, *test))
    assert np.mean(excess) < 0.02


@pytest.mark.parametrize("calibration", ["affine", "temperature"])
def test_an_explicit_prior_survives(rng, calibration):
    X, y = blobs(rng, np.array([[0], [2]]), 2000)
    model = tb.NaiveBayesCV(tb.GaussianNB(priors=(0.9, 0.1)), calibration=calibration)
    assert model.fit(X, y).predict_proba([[1]])[0, 0] == pytest.approx(0.9, abs=0.015)


def test_priors_survive_a_high_temperature(rng):
    X, y = blobs(rng, np.array([[0], [2]]), 2000)
    model = tb.NaiveBayesCV(tb.GaussianNB(priors=(0.9, 0.1))).fit(X.repeat(10, axis=1), y)
    assert model.predict_proba([[1] * 10])[0, 0] == pytest.approx(0.9, abs=0.02)
    uniform = tb.NaiveBayesCV(tb.BernoulliNB(fit_prior=False)).fit(
        np.ones((999, 1)), np.arange(999) < 99
    )
    assert uniform.predict_proba([[1]])[0, 0] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("n_rows", [100, 1000])
@pytest.mark.parametrize(
    "cells",
    [
        {(0, 0): 1e6, (2, 1): 1e6},
        {(0, 0): 1e20, (1, 1): -1e9},
        {(0, 0): 1e6, (2, 0): 1e12},
        {(0, 10): 1, (2, 10): 1},
        {(0, 10): 1, (1, 10): 1000},
    ],
    ids=str,
)
def test_two_odd_cells_do_not_flatten_the_probabilities(rng, n_rows, cells):
    means = np.array([[0] * 10, [1.5] * 10])
    (X, y), (new, truth) = blobs(rng, means, n_rows), blobs(rng, means, 1000)
    X, new = (np.column_stack([A, np.zeros(len(A))]) for A in (X, new))
    model = tb.NaiveBayesCV(tb.GaussianNB())
    clean = loss(model.fit(X, y), new, truth)
    for cell, value in cells.items():
        X[cell] = value
    assert loss(model.fit(X, y), new, truth) < clean + 0.06


@pytest.mark.parametrize("seed", range(12))
def test_a_fine_grid_finds_nothing_better(seed):
    rng = np.random.default_rng(seed)
    X, y = blobs(rng, rng.normal(size=(3, 2)) * rng.choice([0.2, 1, 3]), 200)
    X = X.repeat(rng.choice([1, 30, 500]), axis=1)
    model = tb.NaiveBayesCV(tb.GaussianNB(), calibration="temperature").fit(X, y)
    scores = np.log(tb.loo_predict_proba(tb.GaussianNB(), X[:, [0, -1]], y))
    scores = scores * X.shape[1] / 2
    best = min(
        np.minimum(-scipy.special.log_softmax(scores / t, axis=1)[np.arange(600), y], 36).mean()
        for t in np.geomspace(0.1, 1e5, 600)
    )
    assert model.cv_results_["log_loss"][0] < best + 2e-3


def test_fits_in_threads_leave_the_process_as_it_was(rng):
    X, y = blobs(rng, np.eye(5), 300)
    before = threadpoolctl.threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: tb.NaiveBayesCV(tb.GaussianNB()).fit(X, y), range(16)))
    assert threadpoolctl.threadpool_info() == before
