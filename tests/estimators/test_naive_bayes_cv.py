"""`NaiveBayesCV` is never much worse on new rows than the model that it wraps."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.special
import threadpoolctl
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import CountVectorizer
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


def test_copies_of_a_few_wide_rows_are_no_evidence(rng):
    X, y = rng.integers(0, 4, (3000, 400)), np.arange(3000) % 2
    rows = np.append(np.arange(3000), np.arange(300).repeat(9))
    model = tb.NaiveBayesCV(tb.CategoricalNB(), [1]).fit(X[rows], y[rows])
    assert loss(model, rng.integers(0, 4, (3000, 400)), y) < np.log(2) + 0.02


@pytest.mark.parametrize("name", CLASSIFIERS)
@given(data=st.data())
def test_whole_weights_of_a_short_table_are_repeated_rows(name, data):
    # From 100 on, a weight may be that of one row, as in a survey.
    case = data.draw(cases(name, weights=["whole"], max_rows=33))
    case.weights = np.maximum(case.weights, 1)
    rows = np.arange(len(case.y)).repeat(case.weights.astype(int))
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


def tuned(estimator, *rows, **options):
    return tb.NaiveBayesCV(estimator).fit(*rows, **options)


def shuffled_digits(rng):
    X, y = load_digits(return_X_y=True)
    order = rng.permutation(len(y))
    return X[order], y[order]


def customers(rng, n_customers, n_months):
    """Eight columns and the label are the customer's own, and the ninth column is noise."""
    z = rng.normal(size=(n_customers, 8))
    y = rng.random(n_customers) < scipy.special.expit(z[:, 0] + z[:, 1] / 2)
    groups = np.arange(n_customers).repeat(n_months)
    return np.column_stack([z[groups], rng.normal(size=len(groups))]), y[groups], groups


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n_rows", "n_draws"), [(150, 1200), (300, 3000), (200, 500)])
def test_rows_that_are_drawn_with_replacement(seed, n_rows, n_draws):
    rng = np.random.default_rng(seed)
    X, y = shuffled_digits(rng)
    drawn, estimator = rng.integers(0, n_rows, n_draws), tb.CategoricalNB(min_categories=17)
    once, repeated = (
        loss(tuned(estimator, X[rows], y[rows]), X[600:], y[600:])
        for rows in (np.arange(n_rows), drawn)
    )
    assert repeated < 1.25 * once


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "estimator",
    [tb.CategoricalNB(levels=8), tb.MixedNB(), tb.MultinomialNB(), tb.BernoulliNB(binarize=7)],
    ids=repr,
)
def test_repeats_and_near_copies_barely_change_the_answers(seed, estimator):
    rng = np.random.default_rng(seed)
    X, y = shuffled_digits(rng)
    near = X[:400].copy()
    near[np.arange(400), rng.integers(0, 64, 400)] = X[rng.integers(0, 400, 400), 20]
    once = tuned(estimator, X[:400], y[:400])
    for copies in (X[:400], near):
        twice = tuned(estimator, np.vstack([X[:400], copies]), np.tile(y[:400], 2))
        assert loss(twice, X[600:], y[600:]) < 1.2 * loss(once, X[600:], y[600:])
        assert (twice.predict(X[600:]) == once.predict(X[600:])).mean() > 0.92


@pytest.mark.parametrize(("n_customers", "n_months"), [(2000, 10), (500, 4), (300, 25)])
def test_a_customers_other_months_do_not_vouch(rng, n_customers, n_months):
    (X, y, groups), new = customers(rng, n_customers, n_months), customers(rng, 4000, 1)[:2]
    order = rng.permutation(len(y))
    by_group = loss(tuned(tb.MixedNB(), X, y, groups=groups), *new)
    assert by_group < np.log(2)
    for rows in (slice(None), order):
        assert loss(tuned(tb.MixedNB(), X[rows], y[rows]), *new) < by_group + 0.02


@pytest.mark.filterwarnings("ignore:No value in column 'session'")
def test_rows_side_by_side_do_not_vouch(rng):
    def sessions(first, n_rows):
        ids = first + np.arange(4000 // n_rows)
        y = (rng.random(len(ids)) < 0.5).repeat(n_rows)
        X = pd.DataFrame(rng.normal(size=(len(y), 12)) + 0.2 * y[:, None]).add_prefix("x")
        return X.assign(session=pd.Categorical(ids.repeat(n_rows))), y

    (X, y), (new, truth) = sessions(0, 20), sessions(1000, 1)
    assert loss(tuned(tb.MixedNB(), X, y), new, truth) < 0.69


def test_forwarded_texts_do_not_vouch(rng):
    y = np.arange(2000) % 4
    words = rng.zipf(1.2, (2000, 25)) % 5000
    words += (rng.random(words.shape) < 0.12) * (1 + y[:, None])
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    X = CountVectorizer().fit_transform(texts + [f"Fwd: {text}" for text in texts[:600]])
    rows = np.r_[:600, 2000:2600]
    once, twice = (
        loss(tuned(tb.MultinomialNB(), X[own], y[own % 2000]), X[600:2000], y[600:])
        for own in (rows[:600], rows)
    )
    assert twice < 1.05 * once


@pytest.mark.parametrize("levels", [(30,), (25, 2), (100, 3, 3)], ids=str)
def test_levels_that_new_rows_have_too_are_believed(rng, levels):
    X = rng.integers(0, levels, (10_000, len(levels)))
    y = rng.random(len(X)) < scipy.special.expit(8 * rng.normal(size=100)[X[:, 0]] - 6)
    model = tuned(tb.CategoricalNB(), X[:6000], y[:6000])
    plain = tb.CategoricalNB(alpha=0.1).fit(X[:6000], y[:6000])
    assert loss(model, X[6000:], y[6000:]) < loss(plain, X[6000:], y[6000:]) + 0.005


def test_a_catalogue_is_learned(rng):
    products, classes = rng.integers(0, 200, 15_000), rng.integers(0, 5, 200)
    X = pd.DataFrame({"sku": products, "name": products + 1000}).astype("category")
    assert tuned(tb.MixedNB(), X, classes[products]).score(X, classes[products]) == 1


@pytest.mark.parametrize("n_rows", [200, 500])
def test_a_surveys_weights_are_no_repeats(rng, n_rows):
    X = rng.integers(0, 3, (5000, 5))
    y = rng.random(5000) < scipy.special.expit(X[:, 0] - 1)
    model = tuned(tb.CategoricalNB(), X[:n_rows], y[:n_rows], rng.integers(100, 3000, n_rows))
    assert loss(model, X[n_rows:], y[n_rows:]) < 0.66


def test_rows_that_are_sorted_by_class(rng):
    means = 0.7 * rng.normal(size=(40, 20))
    (X, y), new = blobs(rng, means, 12), blobs(rng, means, 50)
    order = np.argsort(y, kind="stable")
    assert loss(tuned(tb.MixedNB(), X[order], y[order]), *new) == pytest.approx(
        loss(tuned(tb.MixedNB(), X, y), *new), rel=0.03
    )


def test_one_example_a_class_gives_the_plain_classifier(rng):
    X, y = rng.poisson(2, (30, 40)), np.arange(30)
    plain = tb.MultinomialNB().fit(X, y)
    assert_close(tuned(tb.MultinomialNB(), X, y).predict_proba(X), plain.predict_proba(X))


SMALL = [tb.GaussianNB(), tb.MixedNB(), tb.BernoulliNB(), tb.CategoricalNB(levels=4)]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("estimator", SMALL, ids=repr)
def test_a_signal_is_never_much_worse_than_the_shares_or_the_plain_classifier(seed, estimator):
    rng = np.random.default_rng(seed)
    means = rng.normal(size=(rng.integers(2, 6), rng.integers(2, 30))) * rng.choice([0.2, 0.6])
    train, new = blobs(rng, means, rng.choice([40, 300])), blobs(rng, means, 500)
    plain = loss(clone(estimator).fit(*train), *new)
    assert loss(tuned(estimator, *train), *new) < min(plain, np.log(len(means))) + 0.03


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("estimator", SMALL, ids=repr)
def test_one_more_row_changes_little_and_never_harms_its_class(seed, estimator):
    rng = np.random.default_rng(seed)
    means = 0.5 * rng.normal(size=(3, 6))
    (X, y), (new, _) = blobs(rng, means, 300), blobs(rng, means, 100)
    model = tuned(estimator, X, y)
    more = tuned(estimator, np.vstack([X, X[:1] / 2]), np.append(y, 1))
    assert abs(more.predict_proba(new) - model.predict_proba(new)).mean() < 0.01
    for row in range(20):
        before = model.predict_proba(X[[row]])[0, y[row]]
        assert model.update(X[[row]], y[[row]]).predict_proba(X[[row]])[0, y[row]] >= before


def test_evidence_never_counts_against_its_class(rng):
    # Left out, each row of pure noise speaks against its own class.
    X, y = rng.integers(0, 50, (100, 1)), np.arange(100) % 2
    model = tb.NaiveBayesCV(tb.CategoricalNB(), calibration="temperature").fit(X, y)
    assert model.temperature_ > 0
    sure = abs(model.estimator_.predict_proba(X)[:, 0] - 0.5) > 1e-6
    np.testing.assert_array_equal(model.predict(X[sure]), model.estimator_.predict(X[sure]))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("estimator", SMALL, ids=repr)
def test_a_pool_of_the_rows_calibrates_as_all_do(rng, monkeypatch, estimator, weighted):
    X, y = blobs(rng, np.array([[0.0] * 3, [1.0] * 3]), 10_000)
    X, weights = X.repeat(3, axis=1), rng.uniform(0, 2, len(y)).round(1) if weighted else None
    whole = tuned(estimator, X, y, weights)
    monkeypatch.setattr("tallybayes.fitting.naive.validation.POOL_ROWS", 4000)
    pooled = tuned(estimator, X, y, weights)
    assert pooled.temperature_ != whole.temperature_
    assert abs(pooled.predict_proba(X) - whole.predict_proba(X)).mean() < 0.02


def test_sparse_rows_are_tuned_as_dense_ones(rng):
    X, y = shuffled_digits(rng)
    rows = rng.integers(0, 200, 600)
    dense, sparse = (
        tuned(tb.MultinomialNB(), form(X[rows]), y[rows]).predict_proba(X)
        for form in (np.asarray, scipy.sparse.csr_array)
    )
    assert_close(sparse, dense, 1e-6)


def test_calibrate_keeps_to_the_kind_of_calibration(rng):
    means = np.array([[0.0], [1.5]])
    (X, y), (new, truth) = blobs(rng, means, 500), blobs(rng, means / 3 + 0.5, 2000)
    model = tb.NaiveBayesCV(tb.GaussianNB(), calibration="temperature").fit(X, y)
    before = model.predict(new)
    assert model.calibrate(new, truth).temperature_ == pytest.approx(3, rel=0.25)
    np.testing.assert_array_equal(model.predict(new), before)
    with pytest.raises(ValueError, match="nothing to calibrate"):
        model.set_params(calibration=None).calibrate(new, truth)


@pytest.mark.parametrize("outlier", [9999, 1e20])
def test_an_outlier_that_leaves_with_its_group_does_not_flatten_the_probabilities(rng, outlier):
    means = np.array([[0] * 10, [1] * 10])
    (X, y), new, groups = blobs(rng, means, 300), blobs(rng, means, 1000), np.arange(600) // 10
    clean = loss(tuned(tb.GaussianNB(), X, y, groups=groups), *new)
    X[0, 0] = outlier
    assert loss(tuned(tb.GaussianNB(), X, y, groups=groups), *new) < clean + 0.04


def test_columns_without_values_give_the_shares():
    X, y = np.full((400, 3), np.nan), np.arange(400) % 4 == 0
    assert tuned(tb.MixedNB(), X, y).predict_proba(X[:1])[0, 1] == pytest.approx(0.25, abs=0.01)
