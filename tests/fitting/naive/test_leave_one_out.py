import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
import scipy.special
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import parametrize_with_checks

import tallybayes as tb
from tests.helpers import twins
from tests.helpers.cases import MODELS, assert_close, make_case


@pytest.fixture(params=[np.asarray, scipy.sparse.csr_array], ids=["dense", "sparse"])
def form(request, monkeypatch):
    monkeypatch.setattr("tallybayes.inputs.sparse.MAX_DENSE_COLUMNS", 0)
    return request.param


def assert_like_refits(case, *forms):
    """Against the library's own fit on the other rows."""
    rows = np.arange(len(case.y))
    refits = [
        case.model()
        .fit(case.values, case.y, case.row_weights * (rows != i))
        .predict_proba(case.values[[i]])[0]
        for i in rows
    ]
    for X in (form(case.values) for form in forms):
        assert_close(tb.loo_predict_proba(case.model(), X, case.y, case.weights), refits, 1e-8)


@pytest.mark.parametrize("name", ["gaussian", "multinomial", "complement", "mixed"])
@pytest.mark.parametrize("outlier", [1e4, 1e9, 1e20])
def test_one_huge_outlier(form, name, outlier):
    case = make_case(name, 40, 5, seed=1, whole=False)
    case.values[:, 1] += np.linspace(0.1, 1, 40)
    case.values[7, [1, 4]] = outlier
    assert_like_refits(case, form)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("heavy", [[3], [3, 4, 5, 6]])
def test_huge_weights(form, name, heavy):
    case = make_case(name, 30, 5, seed=1, weights="fractional")
    # Unstored zeros are counted by subtraction, and so cannot outlast any ratio of weights.
    case.weights[heavy] = 1e18 if form is np.asarray else 1e7
    assert_close(
        tb.loo_predict_proba(case.model(), form(case.values), case.y, case.weights),
        twins.leave_one_out(case),
        1e-8,
    )


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("explicit_prior", [False, True])
def test_a_class_of_one_row_and_a_value_that_one_row_has(form, name, explicit_prior):
    prior = {"priors" if name == "gaussian" else "class_prior": [0.3, 0.3, 0.2, 0.2]}
    case = make_case(name, 25, 5, seed=1, **prior if explicit_prior else {})
    case.y[0], case.values[:, :2] = 3, 1
    case.values[1, :2] = 9, 0
    assert_close(
        tb.loo_predict_proba(case.model(), form(case.values), case.y),
        twins.leave_one_out(case),
        1e-8,
    )


def test_priors_as_alpha_and_cut_levels():
    assert_like_refits(make_case("bernoulli", 20, gaps=0.2, alpha=tb.Beta(3, 1)), np.asarray)
    assert_like_refits(make_case("multinomial", 20, alpha=np.arange(6)), np.asarray)
    options = {"levels": 3, "value_range": (-4, 6), "alpha": tb.Dirichlet([1, 2, 3])}
    assert_like_refits(make_case("codes", 20, **options), scipy.sparse.csr_array)


@pytest.mark.parametrize("name", MODELS)
def test_random_labels_score_no_better_than_chance(rng, name):
    case = make_case(name, 600, 1000)
    case.y = rng.permutation(np.arange(600) % 3)
    assert case.fit().score(case.values, case.y) > 0.5
    assert (
        tb.loo_predict_proba(case.model(), case.values, case.y).argmax(axis=1) == case.y
    ).mean() < 0.39


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    return X[:600], y[:600]


@pytest.mark.parametrize("calibration", ["affine", "temperature", None])
@pytest.mark.parametrize(
    "estimator", [tb.MultinomialNB(), tb.ComplementNB(norm=True), tb.BernoulliNB(binarize=7)]
)
def test_the_loss_is_the_least_there_is(digits, estimator, calibration):
    X, y = digits
    weights = 1 + y % 3
    model = tb.NaiveBayesCV(estimator, [10, 0.1, 1], calibration).fit(X, y, weights)
    scores = (
        np.log(np.maximum(tb.loo_predict_proba(model.estimator_, X, y, weights), 1e-300))
        / model.temperature_
    )

    def loss(change):
        calibrated = (
            scores * np.exp(change[0]) + model.intercept_ + change[1:] * (calibration == "affine")
        )
        return -np.average(
            scipy.special.log_softmax(calibrated, axis=1)[np.arange(600), y], weights=weights
        )

    results = model.cv_results_
    best = results["log_loss"].argmin()
    assert results["alpha"].tolist() == [10, 0.1, 1]
    assert model.alpha_ == model.estimator_.alpha == results["alpha"][best]
    assert results["log_loss"][best] == pytest.approx(loss(np.zeros(11)))
    assert results["accuracy"][best] == pytest.approx(
        np.average((scores + model.intercept_).argmax(axis=1) == y, weights=weights)
    )
    if calibration:
        # All that is left to gain is the slight pull towards no calibration.
        assert scipy.optimize.minimize(loss, np.zeros(11)).fun > results["log_loss"][best] - 1e-4
    else:
        assert_close(model.predict_proba(X), model.estimator_.predict_proba(X))
    if calibration != "affine":
        np.testing.assert_array_equal(model.predict(X), model.estimator_.predict(X))
    assert_close(
        model.predict_proba(X), scipy.special.softmax(model.predict_joint_log_proba(X), axis=1)
    )
    assert_close(
        model.estimator_.predict_proba(X),
        clone(model.estimator_).fit(X, y, weights).predict_proba(X),
    )


def test_gaussian_only_calibrates(digits):
    model = tb.NaiveBayesCV(tb.GaussianNB()).fit(*digits)
    assert (model.alpha_, len(model.cv_results_["log_loss"])) == (None, 1)
    assert model.temperature_ > 1
    assert not hasattr(model, "partial_fit")
    assert tb.merge([model.estimator_, tb.GaussianNB().fit(*digits)]).class_count_.sum() == 1200


def test_the_larger_alpha_wins_a_tie():
    assert (
        tb.NaiveBayesCV(tb.MultinomialNB(), [1, 5, 2]).fit(np.zeros((8, 2)), [0, 1] * 4).alpha_ == 5
    )


def test_rows_alone_in_their_class_are_left_out(digits):
    X, y = digits
    model = tb.NaiveBayesCV(tb.MultinomialNB(), [0, 1]).fit(X, [99, *y[1:]])
    assert model.cv_results_["log_loss"][0] == np.inf
    assert model.cv_results_["log_loss"][1] < 1
    assert (model.alpha_, model.intercept_[-1]) == (1, 0)
    assert tb.NaiveBayesCV(tb.MultinomialNB()).fit(np.eye(2), [0, 1]).temperature_ == 1


def test_separable_classes_stay_finite():
    model = tb.NaiveBayesCV(tb.BernoulliNB()).fit(np.eye(2)[[0, 1] * 9], [0, 1] * 9)
    assert 0.99 < model.predict_proba([[1, 0]])[0, 0] < 1


def test_refusals():
    for model, match in (
        (tb.NaiveBayesCV(tb.BernoulliNB(max_features=1)), "leak"),
        (tb.NaiveBayesCV(tb.BernoulliNB(), []), "'alphas'"),
        (tb.NaiveBayesCV(tb.BernoulliNB(), [-1]), "'alphas'"),
        (tb.NaiveBayesCV(tb.BernoulliNB(), calibration="isotonic"), "'calibration'"),
        (tb.NaiveBayesCV("BernoulliNB"), "MixedNB or MultinomialNB"),
    ):
        with pytest.raises((ValueError, TypeError), match=match):
            model.fit(np.eye(2), [0, 1])
    with pytest.raises(ValueError, match="at least 2 rows"):
        tb.loo_predict_proba(tb.BernoulliNB(), np.eye(2), [0, 1], [1, 0])


@parametrize_with_checks([tb.NaiveBayesCV(tb.MultinomialNB(), [1.0], calibration=None)])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("smoothing", [1e-9, 0.1])
@pytest.mark.parametrize("weights", [None, "fractional"])
@pytest.mark.parametrize("gaps", [0, 0.6])
def test_var_smoothing_is_that_of_the_other_rows(form, smoothing, weights, gaps):
    case = make_case(
        "gaussian", 25, 4, gaps=gaps, weights=weights, whole=False, var_smoothing=smoothing
    )
    case.values += np.linspace(0, 1, 25)[:, None] * [1, 1, 1, smoothing > 0.01]
    case.values[:, 3] += np.arange(25) * (smoothing < 0.01)
    assert_like_refits(case, form)
    case.values[3, 1] = 1e6
    assert_like_refits(case, form)


@pytest.mark.parametrize("smoothing", [1e-9, 0.1, 100])
@pytest.mark.parametrize("weights", [None, "fractional"])
@pytest.mark.parametrize("gaps", [0, 0.3])
@pytest.mark.parametrize("n_classes", [3, 11])
def test_var_smoothing_with_many_sparse_rows(n_classes, smoothing, weights, gaps, rng):
    options = {"gaps": gaps, "weights": weights, "whole": False, "var_smoothing": smoothing}
    case = make_case("gaussian", 400, 40, n_classes, **options)
    case.values *= rng.random(case.values.shape) < 0.1
    # Two columns vie for the largest variance, one is far from 0, and two have a single value.
    case.values[:, :2] = 9 * rng.permuted(np.repeat(np.arange(400)[:, None] < 90, 2, 1), axis=0)
    case.values[:, 2] = 1e4 + rng.normal(size=400)
    case.values[:, 3:5], case.values[5, 3:5], case.values[7, 0] = (0, np.nan), 2, 20
    if weights:
        case.weights[9] = 30
    assert_like_refits(case, np.asarray, scipy.sparse.csr_array)


def test_a_lone_level_among_decaying_weights():
    proba = tb.loo_predict_proba(
        tb.CategoricalNB(), [[word] for word in "zaaab"], [0, 0, 1, 1, 1], [1, 1, 1, 1, 1e-13]
    )
    assert_close(proba[0], [1 / 3, 2 / 3])


def test_whole_weights_that_round():
    case = make_case("bernoulli", 4, 1, alpha=0.001)
    case.values[:, 0], case.y, case.weights = (
        [1, 0, 1, 0],
        np.array([0, 1, 1, 1]),
        np.array([1, 1e17, 1e17, 1]),
    )
    assert_like_refits(case, np.asarray)


def test_classes_of_three_rows_need_no_refits(monkeypatch):
    case = make_case("gaussian", 30, 40, 10, seed=1)
    case.values = np.random.default_rng(0).normal(size=(30, 40))
    case.values[case.y == 0, 0] = 0, 1e-5, 1
    monkeypatch.setattr("tallybayes.fitting.naive.leave_one_out._score_by_adding", None)
    assert_like_refits(case, np.asarray)


@pytest.mark.parametrize("outlier", [99, 999, 9999])
def test_one_outlier_does_not_flatten_the_probabilities(rng, outlier):
    y = np.arange(2000) % 2
    X = rng.normal(size=(2000, 10)) + y[:, None]
    spoiled = X.copy()
    spoiled[0, 0] = outlier
    assert tb.NaiveBayesCV(tb.GaussianNB()).fit(spoiled, y).temperature_ < 5


@pytest.mark.parametrize("model", [tb.BernoulliNB(), tb.CategoricalNB(), tb.GaussianNB()], ids=repr)
@pytest.mark.parametrize("has_heavy_row", [False, True])
def test_weighted_sparse_rows_score_as_dense_ones(rng, model, has_heavy_row):
    y, weights = np.arange(300) % 2, rng.uniform(0.2, 3, 300)
    values = rng.integers(1, 4, (300, 400)) * (rng.random((300, 400)) < 0.1 + 0.02 * y[:, None])
    weights[0] = 1e4 if has_heavy_row else 1
    expected = tb.loo_predict_proba(model, values, y, weights)
    assert_close(tb.loo_predict_proba(model, scipy.sparse.csr_array(values), y, weights), expected)
