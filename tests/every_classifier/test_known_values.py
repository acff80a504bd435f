"""Small inputs whose right values are known from textbooks or by hand."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import cross_val_score

import tallybayes as tb

G, G_LABELS, G_VALUE = np.array([[0.0], [2], [4], [6]]), list("AABB"), 0.99966465
C, C_LABELS = [[0], [0], [1], [1]], list("AAAB")
M, M_LABELS = [[2, 0], [1, 1]], list("AB")


@pytest.fixture(params=[np.asarray, scipy.sparse.csr_array], ids=["dense", "sparse"])
def chance_of_a(request, sparse_route):
    def form(rows):
        return request.param(np.array(rows, dtype=float))

    def chance(model, X, y, query, weights=None):
        return pytest.approx(
            model.fit(form(X), y, weights).predict_proba(form([query]))[0, 0], abs=5e-9
        )

    return chance


def test_pixels_have_256_levels():
    model = tb.CategoricalNB(levels=256).fit(np.arange(100, dtype=np.uint8)[:, None], [0] * 100)
    assert np.exp(model.feature_log_prob_[0][0, 255]) == pytest.approx(1 / 356)


@pytest.mark.parametrize("levels", [2, 16, 256])
def test_quantize_bytes(levels):
    values = np.arange(256, dtype=np.uint8)
    np.testing.assert_array_equal(tb.quantize(values, levels), values // (256 // levels))


def test_a_poll():
    assert tb.Beta(1, 1).update(7, 93).mode == pytest.approx(0.07)
    assert tb.Beta(50, 50).update(7, 93).mode == pytest.approx(56 / 198)
    assert tb.Beta(50, 50).update(7, 93).mean == pytest.approx(57 / 200)


def test_manning_raghavan_and_schuetze():
    texts = [
        "Chinese Beijing Chinese",
        "Chinese Chinese Shanghai",
        "Chinese Macao",
        "Tokyo Japan Chinese",
    ]
    words = CountVectorizer().fit(texts)
    X, query = words.transform(texts), words.transform(["Chinese Chinese Chinese Tokyo Japan"])
    assert tb.MultinomialNB().fit(X, C_LABELS).predict_proba(query)[0, 0] == pytest.approx(
        4782969 / 6934265
    )
    bernoulli = tb.BernoulliNB().fit(X, C_LABELS)
    assert bernoulli.predict(query) == ["B"]
    assert bernoulli.predict_joint_log_proba(query)[0, 1] == pytest.approx(-3.81908501, abs=5e-9)
    bits = tb.mutual_information(
        [[1], [1], [0], [0]], [1, 0, 1, 0], sample_weight=[49, 27652, 141, 774106], base=2
    )
    assert bits == pytest.approx([0.00011053559], abs=5e-12)


def test_many_columns_do_not_underflow(chance_of_a):
    X = np.repeat([[1], [1], [0], [0]], 2000, axis=1)
    assert chance_of_a(tb.BernoulliNB(), X, G_LABELS, [1] * 1001 + [0] * 999) == 0.9


def test_maximum_likelihood(chance_of_a):
    assert chance_of_a(tb.MultinomialNB(), M, M_LABELS, [1, 0]) == 0.6
    assert chance_of_a(tb.MultinomialNB(alpha=0), M, M_LABELS, [1, 0]) == 2 / 3
    assert chance_of_a(tb.MultinomialNB(alpha=0), M, M_LABELS, [0, 1]) == 0
    model = tb.BernoulliNB(alpha=0)
    assert chance_of_a(model, [[1, 0], [0, 1]], M_LABELS, [1, 1]) == 0.5
    assert (model.predict_joint_log_proba([[1, 1]]) == -np.inf).all()


def test_poisson(chance_of_a):
    model = tb.MixedNB({0: "poisson", 1: "poisson"}, alpha=0)
    assert chance_of_a(model, [[1, 0], [3, 0], [4, 0], [8, 0]], G_LABELS, [3, 5]) == 0.66911015
    with pytest.raises(ValueError, match=r"Negative values.*column 0"):
        model.predict([[-1, 0]])


def test_weighted_zeros_stay_exact(rng):
    weights = rng.random(5000)
    model = tb.BernoulliNB(alpha=0).fit(np.ones((5000, 1)), np.zeros(5000), weights)
    assert (
        model.partial_fit(
            [[1], [np.nan]], [0, 0], sample_weight=[0.1, 0.3]
        ).predict_joint_log_proba([[0]])
        == -np.inf
    )


def test_a_declared_class_with_no_rows():
    model = tb.MultinomialNB().partial_fit(M, M_LABELS, classes=list("ABC"))
    assert model.predict_proba([[1, 0]])[0] == pytest.approx([0.6, 0.4, 0])


@pytest.mark.parametrize(
    ("X", "query"),
    [
        (G, [1]),
        (np.column_stack([G, [-1e8, 1e8, -1e8, 1e8]]), [1, 0]),
        (G * 1e-7, [1e-7]),
        (G * 1e-100, [1e-100]),
        (G * 1e100, [1e100]),
        (G + 1e9, [1e9 + 1]),
        (np.column_stack([G, [7] * 4]), [1, 1e5]),
    ],
)
def test_gaussian_is_free_of_units(chance_of_a, X, query):
    assert chance_of_a(tb.GaussianNB(), X, G_LABELS, query) == G_VALUE
    assert tb.GaussianNB().fit(X, G_LABELS).predict_proba([query]).sum() == pytest.approx(
        1, abs=1e-15
    )


def test_gaussian_variance_is_a_classs_own():
    assert tb.GaussianNB().fit(G, G_LABELS).partial_fit([[-1e6], [1e6]], ["C", "C"]).var_[0, 0] == 1


def test_a_row_of_no_weight(chance_of_a):
    weights = [1, 1, 1, 1, 0]
    assert chance_of_a(tb.GaussianNB(), [*G, [1e8]], [*G_LABELS, "A"], [1], weights) == G_VALUE
    assert chance_of_a(tb.CategoricalNB(), [*C, [5]], [*C_LABELS, "A"], [0], weights) == 27 / 32
    words = tb.CategoricalNB().fit([["a"], ["a"], ["b"], ["b"], ["z"]], [*C_LABELS, "C"], weights)
    assert words.predict_proba([["a"]])[0] == pytest.approx([27 / 32, 5 / 32, 0])
    cut = tb.CategoricalNB(levels=2).fit([*G, [1e8]], [*G_LABELS, "A"], weights)
    np.testing.assert_array_equal(cut.value_range_, [[0], [6]])


def test_gaussian_with_no_spread():
    X, streamed = [[1], [1], [4], [6]], tb.GaussianNB()
    for row, label in zip(X, G_LABELS, strict=True):
        streamed.partial_fit([row], [label])
    assert streamed.var_.tolist() == tb.GaussianNB().fit(X, G_LABELS).var_.tolist() == [[0.5], [1]]
    assert streamed.predict([[1], [5]]).tolist() == ["A", "B"]
    rounded, exact = (
        tb.GaussianNB().fit([[0.3], [x], [4], [6]], G_LABELS) for x in (0.1 + 0.2, 0.3)
    )
    assert rounded.predict([[0.31]]) == ["A"]
    assert rounded.var_ == pytest.approx(exact.var_)


def test_timestamps_keep_their_digits_row_by_row(rng):
    X, model = 1.7e12 + rng.normal(size=(3000, 1)), tb.GaussianNB()
    for row in X:
        model.partial_fit([row], [0])
    assert model.var_[0, 0] == pytest.approx(np.var(X - 1.7e12), rel=1e-12)


def test_gaussian_on_digits():
    assert cross_val_score(
        tb.GaussianNB(), *load_digits(return_X_y=True), cv=5
    ).mean() == pytest.approx(0.8486, abs=5e-5)


def test_unseen_and_missing_levels(chance_of_a):
    assert chance_of_a(tb.CategoricalNB(), C, C_LABELS, [0]) == 27 / 32
    assert chance_of_a(tb.CategoricalNB(), C, C_LABELS, [2]) == 0.75
    assert chance_of_a(tb.CategoricalNB(), C, C_LABELS, [np.nan]) == 0.75
    assert chance_of_a(tb.CategoricalNB(min_categories=3), C, C_LABELS, [2]) == 2 / 3
    words = tb.CategoricalNB().fit([["a"], ["a"], ["b"], ["b"]], C_LABELS)
    assert words.predict_proba([["new"]])[0, 0] == pytest.approx(0.75)


def test_a_missing_cell_counts_for_the_prior_only():
    model = tb.CategoricalNB().fit([*C, [None]], [*C_LABELS, "A"])
    assert np.exp(model.class_log_prior_[0]) == pytest.approx(0.8)
    np.testing.assert_array_equal(
        model.feature_log_prob_, tb.CategoricalNB().fit(C, C_LABELS).feature_log_prob_
    )


def test_a_cell_stored_twice(sparse_route):
    X = scipy.sparse.csr_array(([1, 1], [0, 0], [0, 2, 2]), (2, 1))
    assert tb.BernoulliNB().fit(X, M_LABELS).feature_count_.tolist() == [[1], [0]]
    assert tb.BernoulliNB(binarize=1.5).fit(X, M_LABELS).feature_count_.tolist() == [[1], [0]]
    assert (X.data.tolist(), X.indices.tolist(), X.indptr.tolist()) == ([1, 1], [0, 0], [0, 2, 2])


def test_batches():
    model = tb.MultinomialNB().fit(M, M_LABELS).partial_fit([[0, 3]], ["C"])
    assert model.predict_proba([[0, 1]])[0] == pytest.approx(np.array([5, 10, 16]) / 31)
    model = tb.MultinomialNB(class_prior=(0.9, 0.1)).partial_fit(M[:1], ["A"], classes=M_LABELS)
    assert model.partial_fit(M[1:], ["B"]).predict_proba([[1, 0]])[0, 0] == pytest.approx(27 / 29)


@pytest.mark.parametrize(
    ("batch", "cause"), [([[1, 1, 1]] * 2, "3 features"), ([[1, 1], [1, -1]], "Negative")]
)
def test_a_bad_batch_changes_nothing(batch, cause):
    model = tb.MultinomialNB().fit(M, M_LABELS)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=cause):
        model.partial_fit(batch, M_LABELS)
    assert pickle.dumps(model) == before


def test_an_alpha_per_feature():
    model = tb.BernoulliNB(alpha=(1, 3)).fit([[1, 0], [0, 1]], M_LABELS)
    assert np.exp(model.feature_log_prob_[0]) == pytest.approx([2 / 3, 3 / 7])


def test_information_that_is_exactly_zero(rng):
    X, weights = (
        np.column_stack([np.ones(99), np.full(99, np.nan), rng.integers(0, 2, 99)]),
        rng.random(99),
    )
    for reading in ({}, {"binarize": 0}):
        assert tb.mutual_information(X, np.arange(99) % 3, sample_weight=weights, **reading)[
            :2
        ].tolist() == [0, 0]
        assert tb.mutual_information(
            X, np.zeros(99), sample_weight=weights, **reading
        ).tolist() == [0, 0, 0]
