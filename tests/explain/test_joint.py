"""What the terms for all numbers jointly say of each column."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import tallybayes as tb
from tests.helpers.joint_cases import shapes, spans

X, Y = shapes(3000)
NEW = shapes(300, 1)[0]


@pytest.fixture(scope="module")
def model():
    return tb.AutoNB().fit(X, Y)


def test_shares_add_up_and_go_to_the_columns_that_matter(model):
    found, logs = model.contributions(NEW, label=0, against=1), model.predict_log_proba(NEW)
    assert_allclose(found.sum(axis=1), logs[:, 0] - logs[:, 1], atol=1e-5)
    a, b, _, idle = np.abs(found[:, :4]).mean(axis=0)
    assert 0.7 < a / b < 1.4
    assert idle < a / 2
    a, b, _, idle, _ = model.feature_importances_
    assert min(a, b) > 0.2
    assert idle < 0.02


def test_two_columns_that_differ_little_share_their_evidence():
    rows, y = spans(2000)
    model = tb.AutoNB().fit(rows, y)
    assert_allclose(model.feature_importances_, 0.5, atol=0.1)
    row = {"start": 900.0, "end": 915.0}
    found = model.explain(row)
    assert not found.skipped.any()
    assert (found.weights > 0).all()
    sparse = tb.AutoNB().fit(scipy.sparse.csr_array(rows), y)
    odds = sparse.contributions(scipy.sparse.csr_array([list(row.values())]))
    assert_allclose(odds.toarray()[0, :2], found.weights)


def test_a_gap_has_no_share():
    found = tb.AutoNB().fit(*spans(2000)).explain({"start": 900.0, "end": None})
    assert (found.weights[1], found.skipped[1]) == (0, True)


def test_the_scorecard_has_each_class_s_means_and_variances(model):
    card = pd.DataFrame(model.scorecard()).query("given == 'all numbers jointly'")
    assert card["score"].isna().all()
    whole = X.drop(columns="town").assign(y=Y).dropna().groupby("y")
    for name, expected in (("mean", whole.mean()), ("variance", whole.var())):
        assert_allclose(
            card.pivot(index="class", columns="feature", values=name), expected, atol=0.01
        )
