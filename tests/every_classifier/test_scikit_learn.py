"""The classifiers as scikit-learn estimators, and their numbers against scikit-learn's."""

import copy
import os
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
import sklearn
from sklearn import naive_bayes
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import tallybayes as tb
from tests.helpers.cases import CLASSIFIERS, assert_close, assert_same_model, make_case

FRACTIONAL_CODES = dict.fromkeys(
    (
        "check_sample_weight_equivalence_on_dense_data",
        "check_sample_weight_equivalence_on_sparse_data",
        "check_classifiers_one_label_sample_weights",
    ),
    "it feeds fractional level codes, which are refused",
)
PEERS = [
    ("bernoulli", {}),
    ("bernoulli", {"alpha": 0.3, "binarize": 2.5, "fit_prior": False}),
    ("codes", {"alpha": 2, "min_categories": 9}),
    ("codes", {"class_prior": [0.2, 0.3, 0.5]}),
    ("gaussian", {"var_smoothing": 1e-9}),
    ("gaussian", {"var_smoothing": 0.1, "priors": [0.2, 0.3, 0.5]}),
    ("multinomial", {"alpha": np.arange(1, 7)}),
    ("complement", {}),
    ("complement", {"norm": True, "alpha": 0.1}),
]


@parametrize_with_checks(
    [make() for make in CLASSIFIERS.values()],
    expected_failed_checks=lambda model: (
        FRACTIONAL_CODES if isinstance(model, tb.CategoricalNB) else {}
    ),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("make", [c for c in CLASSIFIERS.values() if c is not tb.MixedNB])
def test_column_names(make):
    """MixedNB matches columns by name instead."""
    check_dataframe_column_names_consistency(make.__name__, make())


def test_one_label_by_weight_on_whole_codes(rng):
    y = np.arange(10) % 2
    model = tb.CategoricalNB().fit(rng.integers(0, 3, (10, 4)), y, sample_weight=y)
    assert (model.predict(rng.integers(0, 3, (10, 4))) == 1).all()


@pytest.mark.slow
def test_scikit_learns_own_tests():
    arguments = f"-q -c {os.devnull} -p no:cacheprovider"
    arguments += " -p tests.helpers.in_place_of_scikit_learn"
    arguments += " --pyargs sklearn.tests.test_naive_bayes"
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *arguments.split()],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "xfailed" in result.stdout


@pytest.mark.parametrize(("name", "params"), PEERS)
@pytest.mark.parametrize("weighted", [False, True])
def test_numbers_and_attributes_match(rng, name, params, weighted):
    case = make_case(name, 200, whole=False, **params)
    if weighted and params.get("var_smoothing", 0) < 0.1:
        case.weights = rng.uniform(0.9, 1.1, 200)
    ours = case.fit()
    theirs = getattr(naive_bayes, type(ours).__name__)(**params).fit(
        case.values, case.y, case.weights
    )
    assert_same_model(ours, theirs, case.values)
    for attribute in (name for name in vars(theirs) if name.endswith("_")):
        assert_close(getattr(ours, attribute), getattr(theirs, attribute))


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_in_meta_estimators(name):
    case = make_case(name, 300, 20, weights="whole")
    X, y, expected = case.values, case.y, case.fit().predict_proba(case.values)
    grid = {"var_smoothing" if name == "gaussian" else "alpha": [0.1, 1]}
    assert (
        GridSearchCV(case.model(), grid, n_jobs=2, error_score="raise").fit(X, y).best_score_ > 0.25
    )
    assert CalibratedClassifierCV(case.model()).fit(X, y).predict_proba(X).shape == (300, 3)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(
            FunctionTransformer(), case.model().set_fit_request(sample_weight=True)
        )
        assert_close(pipeline.fit(X, y, sample_weight=case.weights).predict_proba(X), expected)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_fitted_attributes_are_read_only(name):
    model = make_case(name).fit()
    names = [
        n for n in dir(model) if n.endswith("_") and not n.startswith("_") and hasattr(model, n)
    ]
    assert {"classes_", "class_count_", "n_features_in_"} < set(names)
    for attribute in names:
        value = getattr(model, attribute)
        with pytest.raises(AttributeError):
            setattr(model, attribute, value)
        for part in (value, value[0]) if isinstance(value, list) else (value,):
            if isinstance(part, np.ndarray | list | dict):
                with pytest.raises((ValueError, TypeError), match="read-only"):
                    part[0] = part[0]


def test_attributes_are_snapshots():
    model = tb.MultinomialNB().fit([[1, 0], [0, 1]], [0, 1])
    before = model.feature_count_
    assert model.partial_fit([[5, 0]], [0]).feature_count_[0, 0] == 6
    assert before[0, 0] == 1


def test_parameters_wait_for_the_next_fit():
    case = make_case("multinomial", alpha=np.ones(6))
    model = case.fit()
    before = model.predict_proba(case.values)
    model.alpha[:] = 50
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict_proba(case.values), before
    )
    model.partial_fit(case.values, case.y, sample_weight=np.zeros(60))
    assert_same_model(model, case.fit(alpha=50), case.values)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_copies_learn_apart(name, tmp_path):
    case = make_case(name, gaps=0.1)
    model = case.fit()
    joblib.dump(model, tmp_path / "model")
    for twin in (
        copy.copy(model),
        pickle.loads(pickle.dumps(model)),
        joblib.load(tmp_path / "model", mmap_mode="r"),
    ):
        assert_same_model(twin, model, case.values, 0)
        assert twin.partial_fit(case.values, case.y).class_count_.sum() == 120
    assert_same_model(model, case.fit(), case.values, 0)


class Narrower(tb.MultinomialNB):
    def __init__(self, strength=0.1):
        super().__init__(alpha=strength)
        self.strength = strength


def test_a_users_subclass(tmp_path):
    case = make_case("multinomial", alpha=0.1)
    model = tb.merge([Narrower().fit(case.values, case.y)])
    model.save(tmp_path / "model")
    assert_same_model(tb.load(tmp_path / "model"), case.fit(), case.values, 0)
