"""Other packages that take a scikit-learn classifier, tested with the real ones."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
import skops.io
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr
from sklearn.utils.metadata_routing import get_routing_for_object

import tallybayes as tb
from tests.helpers.cases import CLASSIFIERS, assert_close, assert_same_model, make_case
from tests.helpers.text_twin import messages

ALL_TYPES = [
    tb.AutoNB,
    tb.BernoulliNB,
    tb.CategoricalNB,
    tb.ComplementNB,
    tb.GaussianNB,
    tb.MixedNB,
    tb.MultinomialNB,
    tb.NaiveBayesCV,
    tb.ScorecardNB,
    tb.TextNB,
]


@pytest.fixture(params=ALL_TYPES, ids=lambda cls: cls.__name__)
def problem(request, rng):
    """An unfitted classifier of each type, with X and y that suit it."""
    cls = request.param
    if cls is tb.TextNB:
        return cls(), *messages(rng, 90)
    y = np.arange(90) % (2 if cls is tb.ScorecardNB else 3)
    X = pd.DataFrame(rng.poisson(1 + y[:, None] * [0, 1, 2]), columns=[*"abc"])
    if cls in (tb.AutoNB, tb.MixedNB, tb.ScorecardNB):
        X["real"] = rng.normal(y)
        X["word"] = rng.choice(["red", "green", None], len(y))
        X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(X["c"], unit="D")
    return cls(tb.MultinomialNB()) if cls is tb.NaiveBayesCV else cls(), X, y


def own_types(model):
    """The names of the classifier's type, and of the type of one that is its parameter."""
    types = [type(each) for each in (model, *model.get_params().values())]
    return sorted(f"{cls.__module__}.{cls.__name__}" for cls in types if cls in ALL_TYPES)


def through_skops(model):
    content = skops.io.dumps(model)
    return skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))


@pytest.fixture(params=[False, True], ids=["plain", "tuned"])
def wrap(request):
    return tb.NaiveBayesCV if request.param else lambda model: model


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_skops_after_a_prediction(name, wrap):
    case = make_case(name, gaps=0.1, weights="fractional")
    model = wrap(case.model()).fit(case.values, case.y, case.weights)
    expected = model.predict(case.values)
    loaded = through_skops(model)
    assert repr(loaded) == repr(model)
    np.testing.assert_array_equal(loaded.predict(case.values), expected)
    np.testing.assert_array_equal(
        loaded.predict_proba(case.values), model.predict_proba(case.values)
    )
    pair = [getattr(each, "estimator_", each) for each in (loaded, model)]
    assert_same_model(*(each.partial_fit(case.values, case.y) for each in pair), case.values, 0)


def test_skops_keeps_levels_apart(wrap):
    X = pd.DataFrame(
        {
            "word": ["a", "b", None, "b"] * 3,
            "flag": pd.Categorical([True, False, False, True] * 3),
            "either": np.array([1, "1", 2.5, 1] * 3, object),
        }
    )
    model = wrap(tb.MixedNB({"either": "categorical"})).fit(X, [*"uvv"] * 4)
    expected, loaded = model.predict_proba(X), through_skops(model)
    np.testing.assert_array_equal(loaded.predict_proba(X), expected)
    assert loaded.feature_names_in_.tolist() == [*X]


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_shap_explains_a_model_of_a_table(name, wrap):
    shap = pytest.importorskip("shap")
    case = make_case(name, 30, 4)
    X = pd.DataFrame(case.values, columns=[*"abcd"])
    model = wrap(case.model()).fit(X, case.y)
    expected = model.predict_proba(X[:2])
    explainer = shap.KernelExplainer(model.predict_proba, X)
    values = explainer.shap_values(X[:2], silent=True)
    assert_close(values.sum(axis=1) + explainer.expected_value, expected, 1e-7)
    assert model.feature_names_in_.tolist() == [*X]
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(X[[*"dcb"]] if name == "mixed" else X[[*"dcba"]])


@pytest.mark.neighbours
def test_oversampled_copies_do_not_vouch_for_each_other():
    imblearn = pytest.importorskip("imblearn")
    X, y = load_digits(return_X_y=True)
    model = tb.NaiveBayesCV(tb.CategoricalNB(min_categories=17))
    once = log_loss(y[300:], model.fit(X[:300], y[:300]).predict_proba(X[300:]))
    sampler = imblearn.over_sampling.RandomOverSampler(
        sampling_strategy=dict.fromkeys(range(10), 150), random_state=0
    )
    pipeline = imblearn.pipeline.make_pipeline(sampler, model).fit(X[:300], y[:300])
    assert pipeline[-1].estimator_.class_count_.sum() == 1500
    assert log_loss(y[300:], pipeline.predict_proba(X[300:])) < 1.15 * once


def test_skops_must_trust_only_the_classifier(problem):
    model, X, y = problem
    expected = model.fit(X, y).predict_proba(X)
    content = skops.io.dumps(model)
    assert skops.io.get_untrusted_types(data=content) == own_types(model)
    loaded = skops.io.loads(content, trusted=own_types(model))
    np.testing.assert_array_equal(loaded.predict_proba(X), expected)


def test_mlflow_must_trust_only_the_classifier(problem, tmp_path):
    flavour = pytest.importorskip("mlflow.sklearn")
    model, X, y = problem
    expected = model.fit(X, y).predict_proba(X)
    folder = str(tmp_path / "model")
    flavour.save_model(model, folder, skops_trusted_types=own_types(model), pip_requirements=[])
    np.testing.assert_array_equal(flavour.load_model(folder).predict_proba(X), expected)


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def takes_weights(model, method):
    return bool(get_routing_for_object(model).consumes(method, ["sample_weight"]))


# The floor of scikit-learn routes weights only on request, to its own classifiers too.
ROUTES_UNASKED = takes_weights(MultinomialNB(), "fit")


@pytest.mark.usefixtures("routing")
def test_weights_are_routed_as_to_scikit_learns_own(problem):
    model = problem[0]
    for method in ("fit", "partial_fit", "score"):
        if hasattr(model, method):
            assert takes_weights(model, method) == ROUTES_UNASKED
    if ROUTES_UNASKED:
        with sklearn.config_context(enable_metadata_auto_requests=False):
            assert not takes_weights(model, "fit")


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("asked", [True, False])
def test_weights_pass_through_a_pipeline(problem, asked, rng):
    model, X, y = problem
    if asked:
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
    elif not ROUTES_UNASKED:
        pytest.skip("this scikit-learn routes weights only on request")
    weights = rng.integers(1, 9, len(y))
    pipeline = make_pipeline(model).fit(X, y, sample_weight=weights)
    assert getattr(model, "estimator_", model).class_count_.sum() == weights.sum()
    other_y = rng.permutation(y)
    expected = np.average(model.predict(X) == other_y, weights=weights)
    assert pipeline.score(X, other_y, sample_weight=weights) == pytest.approx(expected)


def test_the_html_repr_shows_the_classes(problem):
    model, X, y = problem
    assert "classes_" not in model._repr_html_()
    assert "classes_" in model.fit(X, y)._repr_html_()
    assert "classes_" in estimator_html_repr(make_pipeline(model))


@pytest.mark.parametrize(
    "problem", [cls for cls in ALL_TYPES if hasattr(cls, "partial_fit")], indirect=True
)
def test_the_html_repr_after_a_batch_of_weight_0(problem):
    model, X, y = problem
    model.partial_fit(X, y, sample_weight=np.zeros(len(y)))
    assert "partial_fit" in dir(model)
    assert type(model).__name__ in model._repr_html_()
    assert type(model).__name__ in estimator_html_repr(make_pipeline(model))


@pytest.mark.parametrize("cls", [tb.BernoulliNB, tb.ComplementNB, tb.GaussianNB, tb.MultinomialNB])
def test_the_html_repr_derives_no_large_attribute(cls):
    n_classes, n_columns = 20, 2**15
    X = scipy.sparse.eye_array(2 * n_classes, n_columns, format="csr")
    y = np.arange(2 * n_classes) % n_classes
    # The first repr also parses docstrings and reads style sheets.
    cls().fit(X[:, :50], y)._repr_html_()
    model = cls().fit(X, y)
    tracemalloc.start()
    try:
        model._repr_html_()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < n_classes * n_columns * np.dtype(float).itemsize / 4
