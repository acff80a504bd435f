import numpy as np
import pytest
import scipy.sparse
from sklearn.feature_selection import SelectKBest, mutual_info_classif

import tallybayes as tb
from tests.helpers import twins
from tests.helpers.cases import assert_close, make_case


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_matches_scikit_learn(rng, form):
    y = rng.integers(0, 4, 900)
    X = rng.integers(0, [2, 3, 300, 9], (900, 4)) * (y[:, None] > 0)
    assert_close(
        tb.mutual_information(form(X), y), mutual_info_classif(X, y, discrete_features=True), 1e-13
    )
    expected = mutual_info_classif(X > 1, y, discrete_features=True)
    assert_close(tb.mutual_information(form(X), y, binarize=1, base=2), expected / np.log(2), 1e-13)
    assert_close(tb.mutual_information(form(X), y, levels=2, value_range=(0, 3)), expected, 1e-13)


def test_gaps_weights_and_smoothing():
    model = make_case("codes", gaps=0.2, weights="fractional", class_prior=[0.5, 0.3, 0.2]).fit()
    assert_close(model.mutual_information(), list(map(twins.information, model.category_count_)))
    joints = [np.exp(logs + model.class_log_prior_[:, None]) for logs in model.feature_log_prob_]
    assert_close(model.mutual_information(smoothed=True), list(map(twins.information, joints)))


@pytest.mark.parametrize("name", ["bernoulli", "codes"])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, scipy.sparse.csr_array])
def test_max_features_is_selecting_first(name, form, sparse_route):
    case = make_case(name, 200, 40, gaps=0.1)
    model = case.fit(form(case.values), max_features=11)
    np.testing.assert_array_equal(
        np.flatnonzero(model.support_), np.sort(np.argsort(-case.fit().mutual_information())[:11])
    )
    kept = case.values[:, model.support_]
    assert_close(
        model.predict_joint_log_proba(form(case.values)),
        case.fit(kept).predict_joint_log_proba(kept),
    )
    assert len(model.mutual_information()) == 40
    assert not model.explain(case.values[0]).weights[~model.support_].any()


def test_the_earlier_column_wins_a_tie(rng):
    y, weights = rng.integers(0, 3, 500), rng.random(500)
    for _ in range(20):
        column = rng.integers(0, 5, 500)
        X = np.column_stack([rng.permutation(5)[column] for _ in range(4)])
        assert tb.CategoricalNB(max_features=2).fit(X, y, weights).support_.tolist() == [
            True,
            True,
            False,
            False,
        ]


def test_the_selection_follows_the_batches():
    model = tb.BernoulliNB(max_features=1).partial_fit([[1, 0], [0, 0]], [0, 1])
    assert model.support_.tolist() == [True, False]
    assert model.partial_fit([[0, 1], [0, 0]] * 9, [0, 1] * 9).support_.tolist() == [False, True]
    assert tb.BernoulliNB(max_features=5).fit([[1, 0]], [0]).support_.all()


def test_as_a_score_function():
    assert SelectKBest(tb.mutual_information, k=1).fit(
        [[0, 0], [0, 1]], [0, 1]
    ).get_support().tolist() == [False, True]
    with pytest.raises(ValueError, match="only one"):
        tb.mutual_information([[0]], [0], binarize=0, levels=2)
    with pytest.raises(ValueError, match="'base'"):
        tb.mutual_information([[0]], [0], base=1)
