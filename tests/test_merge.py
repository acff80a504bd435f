import numpy as np
import pandas as pd
import pytest

import tallybayes as tb

from .cases import assert_same_model

X, Y = np.array([[0.0, 1], [1, 0]]), [0, 1]


@pytest.mark.parametrize("make", [tb.CategoricalNB, tb.MixedNB])
def test_pieces_with_other_classes_and_words(make):
    table = pd.DataFrame(
        {
            "word": [*"zyxxab"],
            "flag": [None, None, True, False, True, None],
            "code": [0, 1, 5, 2, None, None],
        }
    )
    y = np.array(["c", "c", "a", "long name", "b", "a"])
    pieces = [make().fit(table[k : k + 2], y[k : k + 2].tolist()) for k in (4, 0, 2)]
    assert_same_model(tb.merge(iter(pieces)), make().fit(table, y), table)
    assert [piece.class_count_.sum() for piece in pieces] == [2, 2, 2]


def test_the_result_is_a_new_model():
    model = tb.GaussianNB(n_threads=1).fit(X, Y)
    assert tb.merge([model]).partial_fit(X, Y).class_count_.tolist() == [2, 2]
    assert tb.merge([model, tb.GaussianNB(n_threads=2).fit(X, Y)]).n_threads == 1
    assert model.class_count_.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("pieces", "match"),
    [
        ([], "at least one"),
        ([tb.BernoulliNB().fit(X, Y), tb.BernoulliNB()], "not fitted"),
        ([tb.MultinomialNB().fit(X, Y), tb.ComplementNB().fit(X, Y)], "of one class"),
        (
            [tb.BernoulliNB().fit(X, Y), tb.BernoulliNB(alpha=2).fit(X, Y).set_params(alpha=1)],
            "alpha is 1.0",
        ),
        ([tb.BernoulliNB().fit(X, Y), tb.BernoulliNB().fit(X[:, :1], Y)], "1 features"),
        (
            [tb.BernoulliNB().fit(pd.DataFrame(X, columns=list(c)), Y) for c in ("ab", "ba")],
            "same order",
        ),
        (
            [tb.BernoulliNB().fit(A, Y) for A in (X, pd.DataFrame(X, columns=["a", "b"]))],
            "feature names",
        ),
        ([tb.CategoricalNB(levels=2).fit(X * k, Y) for k in (1, 2)], "value ranges differ"),
        ([tb.BernoulliNB().fit(X, y) for y in (Y, ["0", "1"])], "Mix of label"),
        ([tb.GaussianNB(priors=[0.5, 0.5]).fit(X, y) for y in (Y, [1, 2])], "Number of priors"),
    ],
)
def test_refusals(pieces, match):
    with pytest.raises((ValueError, TypeError), match=match):
        tb.merge(pieces)
