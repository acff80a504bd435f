import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel

import tallybayes as tb
from tests.helpers.cases import MODELS, assert_close, cases, make_case


@pytest.mark.parametrize("name", MODELS)
@given(data=st.data())
def test_they_are_shares(name, data):
    """Drawn labels may tell nothing. The next test rules out that all are always 0."""
    case = data.draw(cases(name))
    found = case.fit().feature_importances_
    assert found.shape == (len(case.kinds),)
    assert (found >= 0).all()
    if found.any():
        assert found.sum() == pytest.approx(1)


@pytest.mark.parametrize("name", MODELS)
def test_features_that_tell_the_classes_apart_share_all_of_it(name, rng):
    y = np.arange(600) % 2
    X = 1.0 * (rng.random((600, 3)) < np.where(y[:, None], [0.9, 0.3, 0.5], [0.1, 0.7, 0.5]))
    model = tb.MixedNB() if name == "mixed" else make_case(name, n_columns=3).model()
    found = model.fit(X, y).feature_importances_
    assert found.sum() == pytest.approx(1)
    assert found[0] > found[1] > found[2] >= 0


@pytest.mark.parametrize(
    "model",
    [tb.BernoulliNB(), tb.CategoricalNB(), tb.MixedNB(), tb.MixedNB(numbers="poisson")],
    ids=repr,
)
def test_they_follow_the_gap_between_the_mean_log_odds(model, rng):
    y = rng.random(500) < 0.3
    X = rng.random((500, 5)) < 0.3 + 0.1 * np.arange(5) * y[:, None]
    weights = rng.uniform(0.5, 2, 500)
    moved = model.fit(1.0 * X, y, weights).contributions(1.0 * X, label=True)[:, :-1]
    gap = np.average(moved[y], 0, weights[y]) - np.average(moved[~y], 0, weights[~y])
    assert_close(model.feature_importances_, gap.clip(0) / gap.clip(0).sum())


def test_a_gaussian_counts_by_the_log_of_its_gap():
    # The gaps are 4 and 1, and the third column's classes are the same.
    model = tb.GaussianNB().fit([[0, 0, 1], [2, 2, 2], [4, 2, 2], [6, 4, 1]], [*"AABB"])
    assert_close(model.feature_importances_, np.log([5, 2, 1]) / np.log(10))


@pytest.mark.parametrize("calibrated", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_selection_finds_the_features_that_matter(name, calibrated, rng):
    y, means = np.arange(900) % 3, np.ones((3, 12))
    means[:, [2, 5, 9]] += 3 * np.eye(3)
    X = rng.poisson(means[y]).astype(float)
    model = tb.MixedNB() if name == "mixed" else make_case(name, n_columns=12).model()
    model = tb.NaiveBayesCV(model, [1.0]) if calibrated else model
    assert SelectFromModel(model).fit(X, y).get_support(indices=True).tolist() == [2, 5, 9]


def test_recursive_elimination(rng):
    y = np.arange(200) % 2
    X = rng.normal(np.outer(y, [0, 2, 0, 1]))
    assert RFE(tb.GaussianNB(), n_features_to_select=2).fit(X, y).support_.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("alpha", [0, 0.01, 1])
@pytest.mark.parametrize("share", [0.5, 0.1])
def test_many_levels_earn_nothing(alpha, share, rng):
    n = 3000
    y = np.sort(rng.random(n) < share)
    X = pd.DataFrame(
        {
            "id": [f"row {k}" for k in range(n)],
            "postcode": [f"p{k}" for k in rng.integers(0, 700, n)],
            "number": rng.normal(size=n),
            "note": [" ".join(f"w{k}" for k in rng.integers(0, 2000, 8)) for _ in y],
            "weak flag": rng.random(n) < 0.4 + 0.2 * y,
            "weak number": rng.normal(0.4 * y),
            "town": [f"t{k}" for k in rng.integers(0, 100, n) + 15 * y],
        }
    )
    found = tb.MixedNB(alpha=alpha).fit(X, y).feature_importances_
    assert found[:4].max() < found[4:].min() / 5


def test_nothing_to_tell_and_all_to_tell():
    X, y = np.array([[1, 0, 0.3], [1, 0, 0.3], [1, 1, 0.3]] * 7), [0, 0, 1] * 7
    for model in (tb.BernoulliNB(alpha=0), tb.MixedNB(), tb.GaussianNB(), tb.MixedNB(alpha=0)):
        assert model.fit(X, y, np.full(21, 0.1)).feature_importances_.tolist() == [0, 1, 0]
        assert not model.fit(X[:, ::2], y, np.full(21, 0.1)).feature_importances_.any()
        assert not model.fit(X, [0] * 21).feature_importances_.any()
    assert tb.TextNB().fit(["a", "b"], [0, 1]).feature_importances_.tolist() == [1]
    assert tb.TextNB().fit(["", None], [0, 1]).feature_importances_.tolist() == [0]


def test_they_follow_the_model():
    model = tb.BernoulliNB()
    with pytest.raises(NotFittedError):
        model.feature_importances_  # noqa: B018
    assert model.fit([[1, 0], [0, 0]], [0, 1]).feature_importances_.tolist() == [1, 0]
    assert model.partial_fit([[0, 1], [1, 0]], [0, 1]).feature_importances_.tolist() == [0, 1]
    with pytest.raises(ValueError, match="read-only"):
        model.feature_importances_[0] = 1
    case = make_case("codes", 200, max_features=2)
    np.testing.assert_array_equal(case.fit().feature_importances_ > 0, case.fit().support_)
