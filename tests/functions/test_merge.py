import pickle

import numpy as np
import pandas as pd
import pytest

import tallybayes as tb
from tallybayes.counts.sums import LevelCounts
from tests.helpers.cases import assert_close, assert_same_model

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


def growing_batches(n_batches):
    """Each brings 20 new levels, and every fifth a new class."""
    for k in range(n_batches):
        yield [[f"word {k} {j}"] for j in range(20)], [k // 5] * 20


@pytest.mark.parametrize("make", [tb.CategoricalNB, tb.MixedNB])
def test_growth_costs_no_more_than_a_few_copies_of_the_result(make, monkeypatch):
    batches, sizes, blank = list(growing_batches(400)), [], LevelCounts.blank
    X, y = ([item for batch in batches for item in batch[k]] for k in (0, 1))
    whole, pieces = make().fit(X, y), [make().fit(*batch) for batch in batches]

    def counted_blank(*arguments):
        sizes.append((result := blank(*arguments)).n_cells)
        return result

    monkeypatch.setattr(LevelCounts, "blank", counted_blank)
    streamed = make()
    for batch in batches:
        streamed.partial_fit(*batch)
    for model in (streamed, tb.merge(pieces)):
        np.testing.assert_array_equal(model.predict_proba(X[::99]), whole.predict_proba(X[::99]))
    assert sum(sizes) < 8 * 80 * 8000


def test_a_batch_that_would_wait_is_still_refused_at_once():
    model = tb.MixedNB().fit([[str(k)] for k in range(9000)], np.arange(9000) % 9)
    model.partial_fit([["9001"]], [9])
    for batch, match in (
        (([[1.5]], [0]), "one dtype"),
        (([["9002"]], ["a"]), "Mix of label"),
    ):
        with pytest.raises(ValueError, match=match):
            model.partial_fit(*batch)
    assert pickle.loads(pickle.dumps(model)).class_count_.tolist() == [1000] * 9 + [1]


def test_the_order_of_terms_means_nothing():
    texts, y = ["win a prize", "lunch at noon"], [1, 0]
    first, second = (
        tb.TextNB(terms).partial_fit(texts, y) for terms in (["words", "pairs"], ("pairs", "words"))
    )
    expected = tb.TextNB(first.terms).partial_fit(texts, y, sample_weight=2).predict_proba(texts)
    assert_close(tb.merge([first, second]).predict_proba(texts), expected)
    first.set_params(terms=second.terms).partial_fit(texts, y)
    assert_close(first.predict_proba(texts), expected)
    with pytest.raises(ValueError, match="terms cannot change"):
        first.set_params(terms=["words"]).partial_fit(texts, y)
    with pytest.raises(ValueError, match="parameters differ: terms"):
        tb.merge([second, first.fit(texts, y)])
