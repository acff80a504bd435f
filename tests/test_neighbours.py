"""Other packages that take a scikit-learn classifier, tested with the real ones."""

import numpy as np
import pandas as pd
import pytest
import shap
import skops.io
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss

import tallybayes as tb

from .cases import CLASSIFIERS, assert_close, assert_same_model, make_case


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


def test_oversampled_copies_do_not_vouch_for_each_other():
    X, y = load_digits(return_X_y=True)
    model = tb.NaiveBayesCV(tb.CategoricalNB(min_categories=17))
    once = log_loss(y[300:], model.fit(X[:300], y[:300]).predict_proba(X[300:]))
    sampler = RandomOverSampler(sampling_strategy=dict.fromkeys(range(10), 150), random_state=0)
    pipeline = make_pipeline(sampler, model).fit(X[:300], y[:300])
    assert pipeline[-1].estimator_.class_count_.sum() == 1500
    assert log_loss(y[300:], pipeline.predict_proba(X[300:])) < 1.15 * once
