"""Inputs on which plausible rules give confident wrong answers, with the right ones."""

import copy
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import tallybayes as tb
from tests.helpers.cases import CLASSIFIERS, assert_close, assert_same_model, cases, make_case
from tests.helpers.forms import FORMS

AB, AABB, M = list("AB"), list("AABB"), [[2, 0], [1, 1]]
G = np.array([[0.0], [2], [4], [6]])


def chance(model, query):
    return pytest.approx(model.predict_proba(query)[0, 0], abs=5e-6)


def test_a_rare_class_is_not_certain_of_zeros():
    X, y = np.zeros((2000, 3)), np.arange(2000) % 20 == 0
    X[np.arange(1, 7), np.arange(6) % 3] = 1
    assert chance(tb.GaussianNB().fit(X, y), [[0, 0, 0]]) == 1 - 0.053864


@pytest.mark.parametrize("weight", [1, 1000])
def test_a_stand_in_does_not_shrink_with_the_weights(weight):
    assert chance(tb.GaussianNB().fit([[1], [1], [4], [6]], AABB, weight), [[2.5]]) == 0.77234


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_rounding_noise_is_no_spread(dtype):
    X, y = load_digits(return_X_y=True)
    pca = PCA().fit(X.astype(dtype))
    turned = pca.transform(X.astype(dtype))

    def accuracy(X):
        return tb.GaussianNB().fit(X[::2], y[::2]).score(X[1::2], y[1::2])

    assert accuracy(pca.inverse_transform(turned)) == accuracy(X) == pytest.approx(0.8775, abs=5e-5)
    assert accuracy(turned) == pytest.approx(accuracy(turned[:, :-3]), abs=0.002)


def test_small_is_not_noise(rng):
    X = np.column_stack([(G + 10) * 1e-9, [-1e8, 1e8, -1e8, 1e8]])
    assert chance(tb.GaussianNB().fit(X, AABB), [[11e-9, 0]]) == 0.99966465
    assert chance(tb.GaussianNB().fit([*G, [-1e9], [1e9]], [*AABB, *"CC"]), [[1]]) == 0.99966465
    y = np.arange(4000) % 2
    X = np.column_stack([rng.normal(2e-6 + 6e-6 * y, 1e-6).clip(0), rng.normal(50, 15, 4000)])
    for dtype in ("f8", "f4"):
        assert tb.GaussianNB().fit(X.astype(dtype), y).score(X.astype(dtype), y) > 0.997


@given(case=cases("gaussian"), factor=st.sampled_from([1e-6, 0.3, 1000]))
def test_scaling_all_weights_changes_no_gaussian_model(case, factor):
    # Two values more give each column spread in one class.
    X = np.vstack([case.values, np.full((2, len(case.kinds)), [[0.5], [2.5]])])
    y, weights = [*case.y, 0, 0], np.append(case.row_weights, [1, 1])
    one, other = (tb.GaussianNB().fit(X, y, weights * k) for k in (1, factor))
    assert_close(other.predict_log_proba(X), one.predict_log_proba(X), 1e-8)


@pytest.mark.parametrize("form", FORMS)
def test_each_column_has_its_own_range(form, sparse_route):
    X = FORMS[form](np.array([[0.1, 0], [0.2, 1000], [0.8, 0], [0.9, 1000]]))
    assert_close(tb.mutual_information(X, AABB, levels=4), [np.log(2), 0])
    assert tb.quantize(X, 4).tolist() == [[0, 0], [0, 3], [3, 0], [3, 3]]
    assert_close(tb.CategoricalNB(levels=4).fit(X, AABB).value_range_, [[0.1, 0], [0.9, 1000]])


@pytest.mark.parametrize("n_columns", [3, 100, 300, 900])
@pytest.mark.parametrize("form", ["C", "Fortran", "csr"])
def test_ranges_follow_their_columns(rng, n_columns, form, sparse_route):
    low, y = -rng.integers(0, 9, n_columns), rng.integers(0, 3, 300)
    high = rng.integers(9, 255, n_columns)
    X = rng.integers(0, 256, (300, n_columns), dtype=np.uint8) * (rng.random((300, 1)) < 0.7)
    codes = np.clip(np.floor((X - low) * 5 / (high - low)), 0, 4)
    expected = tb.CategoricalNB(min_categories=5)
    model, X = tb.CategoricalNB(levels=5, value_range=(low, high)), FORMS[form](X)
    assert_close(model.fit(X, y).predict_proba(X), expected.fit(codes, y).predict_proba(codes))
    assert_close(tb.loo_predict_proba(model, X, y), tb.loo_predict_proba(expected, codes, y))


def test_a_fitted_range_can_be_passed_on(tmp_path):
    X = np.column_stack([G, np.ones(4), np.full(4, np.nan)])
    whole = tb.CategoricalNB(levels=3).fit(X, AABB)
    pieces = [
        tb.CategoricalNB(levels=3, value_range=copy.deepcopy(whole.value_range_)).fit(X[k::2], AB)
        for k in (0, 1)
    ]
    tb.merge(pieces).save(tmp_path / "model")
    assert_same_model(tb.load(tmp_path / "model"), whole, X)
    with pytest.raises(ValueError, match="Pass value_range"):
        whole.partial_fit([[1, 1, 5]], ["A"])
    mixed = tb.CategoricalNB(levels=2, value_range=(0, [6, 2, 1])).partial_fit(X, AABB)
    assert mixed.partial_fit(X, AABB).value_range_[1].tolist() == [6, 2, 1]


def test_an_unknown_ordinal_code():
    def encoded(unknown):
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=unknown)
        return make_pipeline(encoder, tb.CategoricalNB()).fit([*zip("aabb")], list("AAAB"))

    with pytest.raises(ValueError, match=r"Negative values.*unknown_value=np\.nan"):
        encoded(-1).predict([["z"]])
    assert chance(encoded(np.nan), [["z"]]) == 0.75


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array])
def test_a_negative_count_is_scored(form, sparse_route):
    assert chance(tb.MultinomialNB().fit(M, AB), form([[1, -0.5]])) == 0.67962276
    exact = tb.MultinomialNB(alpha=0).fit(M, AB)
    assert chance(exact, form([[-1.0, 0]])) == 1 / 3
    for call in (exact.predict, exact.explain):
        with pytest.raises(ValueError, match=r"Negative values.*column 1 holds -0\.5"):
            call(form([[1, -0.5]]))


NARROW_FORMS = [
    np.asarray,
    FORMS["byte-swapped"],
    FORMS["masked"],
    pd.DataFrame,
    lambda X: pd.DataFrame({"a": X[:, 0], "b": np.zeros(len(X))}),
    lambda X: pl.DataFrame({"a": X[:, 0], "b": np.zeros(len(X))}),
    scipy.sparse.csr_array,
    scipy.sparse.coo_array,
]


@pytest.mark.parametrize(
    ("dtype", "form"), [("f4", f) for f in NARROW_FORMS] + [("f2", f) for f in NARROW_FORMS[:5]]
)
def test_the_threshold_is_rounded_to_the_dtype(dtype, form, sparse_route):
    values = np.array([[0.3], [0.3], [0.5], [0.5]], dtype)
    X, model = form(values), tb.BernoulliNB(binarize=0.3)
    assert chance(model.fit(X, AABB), X) == 0.75
    assert model.explain(form(values[:1])).log_odds == pytest.approx(np.log(3))
    assert_close(tb.loo_predict_proba(model, X, AABB)[0, 0], (4 / 7, 32 / 59)[X.shape[1] - 1])
    assert values[0, 0] > 0


@pytest.mark.parametrize("n_rows", [1, 2, 9, 600])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_the_first_class_wins_a_tie(rng, name, n_rows, sparse_route):
    """The second class is the first with its columns reversed, and each query is a palindrome."""
    half = make_case(name if name != "mixed" else "gaussian", 30, 41, whole=False).values
    half[0] = half.max()
    X, y = np.vstack([half, half[:, ::-1]]), np.repeat(AB, 30)
    queries = rng.integers(0, 3, (n_rows, 41))
    queries = np.minimum(queries, queries[:, ::-1])
    model = CLASSIFIERS[name]().fit(X, y)
    for form in (np.asarray, np.asfortranarray, scipy.sparse.csr_array):
        assert set(model.predict(form(queries))) == {"A"}
        assert (model.predict_proba(form(queries)) == 0.5).all()
    assert model.explain(queries[0]).label == "A"
    tied = tb.MultinomialNB().fit([[2, 0, 2], [0, 2, 2]], AB)
    assert set(tied.predict([[1, 1, 0]] * n_rows)) == {"A"}


@pytest.mark.parametrize("name", CLASSIFIERS)
@given(data=st.data())
def test_a_label_is_the_same_alone_and_in_any_batch(name, data):
    case = data.draw(cases(name))
    model = case.fit()
    alone = np.concatenate([model.predict(row[None]) for row in case.values])
    rows = data.draw(st.lists(st.integers(0, len(alone) - 1), min_size=2)) * data.draw(
        st.sampled_from([1, 300])
    )
    np.testing.assert_array_equal(model.predict(case.values[rows]), alone[rows])


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("form", [dict, pd.Series])
def test_priors_are_matched_by_label(name, form, tmp_path):
    def make(prior):
        return CLASSIFIERS[name](**{"priors" if name == "gaussian" else "class_prior": prior})

    make(form({"B": 0.9, "A": 0.1})).partial_fit(M, AB).partial_fit(M, AB).save(tmp_path / "model")
    assert_close(np.exp(tb.load(tmp_path / "model").class_log_prior_), [0.1, 0.9])
    assert_close(np.exp(make(form({1: 0.9, 0: 0.1})).fit(M, [0, 1]).class_log_prior_), [0.1, 0.9])
    assert_close(np.exp(make(pd.Series([0.9, 0.1])).fit(M, [1, 2]).class_log_prior_), [0.9, 0.1])
    with pytest.raises(ValueError, match="priors are for the labels"):
        make(form({"B": 0.9, "a": 0.1})).fit(M, AB)


@pytest.mark.parametrize("name", ["bernoulli", "codes", "gaussian"])
def test_heavy_rows_do_not_swallow_unstored_zeros(name, sparse_route):
    X, y, weights = np.array([[1.0], [0], [1], [0]]), AABB, [1e18, 5, 1, 1]
    sparse = CLASSIFIERS[name]().fit(scipy.sparse.csr_array(X), y, weights)
    assert_same_model(sparse, CLASSIFIERS[name]().fit(X, y, weights), X)


def test_score_follows_a_subclass():
    class AlwaysB(tb.GaussianNB):
        def predict(self, X):
            return np.full(len(X), "B")

    class Reversed(tb.GaussianNB):
        def predict_proba(self, X):
            return 1.0 * (self.predict(X)[:, None] != self.classes_)

    assert AlwaysB().fit(G, AABB).score(G, AABB, [1, 1, 1, 2]) == 0.6
    assert Reversed().fit(G, AABB).score(G, AABB) == 0


@pytest.mark.parametrize("hook", ["_count", "_joint_log_likelihood"])
def test_private_overrides_are_refused(hook):
    with pytest.raises(TypeError, match=f"{hook}, which tallybayes would ignore"):
        type("Own", (tb.MultinomialNB,), {hook: print})().fit(M, AB)


def test_a_refused_thread_loses_no_counts(monkeypatch):
    class Refusing(ThreadPoolExecutor):
        """As the real pool does, it queues the work before it finds that it has no thread."""

        def submit(self, work, *arguments):
            threading.Thread(target=work, args=arguments).start()
            raise RuntimeError("can't start new thread")

    X, y = np.ones((2_000_000, 10)), np.zeros(2_000_000, int)
    monkeypatch.setattr("tallybayes.threads.pool._pool", Refusing())
    for _ in range(5):
        assert (tb.MultinomialNB(n_threads=4).fit(X, y).feature_count_ == len(X)).all()


def test_warnings_point_at_the_caller():
    table = pd.DataFrame({"a": ["x", "y"] * 10})
    y = np.arange(20) % 2
    tuned = tb.NaiveBayesCV(tb.CategoricalNB()).fit(table, y)
    for call in (
        lambda: tuned.predict(table.to_numpy()),
        lambda: tuned.estimator_.score(table + " ", y),
        lambda: tuned.score(table, y[:, None]),
        lambda: tb.NaiveBayesCV(tb.BernoulliNB(force_alpha=False), [0]).fit(y[:, None], y),
        lambda: tb.mutual_information(np.ones((20, 1)), y, levels=2),
    ):
        with warnings.catch_warnings(record=True, action="always") as caught:
            call()
        assert {warning.filename for warning in caught} == {__file__}
