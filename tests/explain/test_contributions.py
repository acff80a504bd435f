import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError

import tallybayes as tb
from tallybayes.encoders.base import REALS
from tallybayes.kernels.reading.blocks import dense_reader, sparse_reader
from tallybayes.kernels.scoring import odds
from tallybayes.parts.text.term import joint_scores
from tests.helpers.cases import MODELS, assert_close, cases, make_case
from tests.helpers.forms import FORMS, SPARSE_FORMS


def best_two(model, X):
    return np.argsort(-model.predict_log_proba(X), axis=1, kind="stable")[:, :2]


def odds_of(logs, pairs):
    return -np.diff(np.take_along_axis(logs, pairs, axis=1))[:, 0]


def folded(dense, values):
    """What sparse X should give."""
    weights, is_zero = dense[:, :-1], values == 0
    return np.column_stack(
        [np.where(is_zero, 0, weights), dense[:, -1] + weights.sum(axis=1, where=is_zero)]
    )


@pytest.mark.parametrize("name", MODELS)
@given(data=st.data())
def test_rows_add_up_and_equal_explain(name, data):
    case = data.draw(cases(name))
    model, form = case.fit(), data.draw(st.sampled_from(list(FORMS)))
    if len(model.classes_) < 2:
        return
    dense = model.contributions(case.values)
    expected = odds_of(model.predict_log_proba(case.values), best_two(model, case.values))
    assert_close(dense.sum(axis=1), expected)
    row = data.draw(st.integers(0, len(case.y) - 1))
    found = model.explain(case.values[row])
    np.testing.assert_array_equal(dense[row], [*found.weights, found.prior])

    X = FORMS[form](case.values)
    model = case.fit(X)
    # Rounding may break a tie between two other classes either way.
    pair = {"label": found.label, "against": found.against}
    other, dense = model.contributions(X, **pair), case.fit().contributions(case.values, **pair)
    assert scipy.sparse.issparse(other) == (form in SPARSE_FORMS)
    if form not in SPARSE_FORMS:
        assert_close(other, dense)
        return
    assert_close(other.toarray().sum(axis=1), dense.sum(axis=1))
    assert_close(other.toarray()[:, :-1], folded(dense, case.values)[:, :-1])


@pytest.mark.parametrize("name", MODELS)
def test_a_weight_is_what_its_cell_adds_to_the_scores(name):
    case = make_case(name, 300, 140, 5, gaps=0.1, whole=False)
    model, X, pair = case.fit(), case.values, np.tile([3, 1], (300, 1))
    found = model.contributions(X, label=3, against=1)
    for column in (0, 1, 2, 3, 127, 128, 139):
        without = X.copy()
        without[:, column] = 0 if case.kinds[column] in ("multinomial", "complement") else np.nan
        change = model.predict_joint_log_proba(X) - model.predict_joint_log_proba(without)
        assert_close(found[:, column], odds_of(change, pair))


@pytest.mark.parametrize("name", MODELS)
def test_sparse_rows_keep_their_zeros_in_the_last_column(name, rng):
    case = make_case(name, 1500, 300, gaps=0.02)
    case.values[rng.random(case.values.shape) < 0.8] = 0
    model, X = case.fit(n_threads=1), scipy.sparse.csr_array(case.values)
    found, dense = model.contributions(X), model.contributions(case.values)
    assert isinstance(found, scipy.sparse.csr_array)
    assert found.nnz == X.nnz + 1500
    assert_close(found.toarray(), folded(dense, case.values))
    model.set_params(n_threads=4)
    np.testing.assert_array_equal(model.contributions(X).data, found.data)
    np.testing.assert_array_equal(model.contributions(case.values), dense)
    assert isinstance(model.contributions(scipy.sparse.csc_matrix(X)), scipy.sparse.csr_matrix)


def test_sparse_rows_cost_their_stored_cells():
    X = scipy.sparse.csr_array((np.ones(20_000), 25 * np.arange(20_000), np.arange(20_001)))
    model = tb.BernoulliNB().fit(X, np.arange(20_000) % 3 == 0)
    found = model.contributions(X, label=True)
    assert (found.shape, found.nnz) == ((20_000, X.shape[1] + 1), 40_000)
    assert_close(found.sum(axis=1), np.diff(model.predict_joint_log_proba(X))[:, 0], 1e-8)


def test_a_gaussian_far_from_zero_keeps_its_digits(rng):
    y = np.arange(200) % 2
    X = np.column_stack([1e9 + rng.normal(y), rng.normal(y) * (rng.random(200) < 0.5)])
    model = tb.GaussianNB().fit(X, y)
    X[0, 0] = 0
    found = model.contributions(scipy.sparse.csr_array(X)).toarray()
    assert_close(found, folded(model.contributions(X), X))


def test_known_values_and_the_choice_of_classes():
    model = tb.MultinomialNB().fit([[2, 0], [1, 1], [0, 2], [0, 0]], [*"ABCC"])
    X = [[2, 0], [0, 3]]
    assert_close(model.contributions(X), np.log([[1.5**2, 1, 1], [1, 1.5**3, 2]]))
    assert_close(model.contributions(X, label="A"), np.log([[1.5**2, 1, 1], [1, 3.0**-3, 0.5]]))
    assert_close(model.contributions(X, against="C"), np.log([[9, 1, 0.5], [1, 1.5**-3, 0.5]]))


def test_zero_factors_cancel_and_a_surplus_is_infinite():
    model = tb.BernoulliNB(alpha=0).fit([[1, 0, 1], [1, 0, 0], [0, 1, 1]], [*"AAB"])
    X, prior, half = np.array([[1, 0, 1], [1, 1, 1], [0, 1, 1]]), np.log(2), np.log(0.5)
    expected = [
        [np.inf, np.inf, half, prior],
        [0, half, half, prior],
        [-np.inf, -np.inf, half, prior],
    ]
    assert_close(model.contributions(X, label="A"), expected)
    found = model.contributions(scipy.sparse.csr_array(X), label="A").toarray()
    assert_close(found, [[np.inf, 0, half, np.inf], expected[1], [0, -np.inf, half, -np.inf]])


@pytest.mark.parametrize("alpha", [0, 1])
def test_a_calibrated_table_with_text_and_unused_columns(alpha, rng):
    y = np.arange(120) % 3
    notes = [" ".join(f"w{k}" for k in rng.integers(c, c + 9, 5)) for c in y]
    X = pd.DataFrame(
        {"id": range(120), "note": notes, "empty": None, "size": rng.normal(y), "too": notes[::-1]}
    )
    X.loc[3, "note"] = None
    model = tb.NaiveBayesCV(tb.MixedNB({"id": "ignore"}), [alpha]).fit(X, y)
    found = model.contributions(X)
    assert_close(found.sum(axis=1), odds_of(model.predict_log_proba(X), best_two(model, X)))
    assert found.any(axis=0)[:5].tolist() == [False, True, False, True, True]
    assert found[3, 1] == 0


def test_features_that_were_not_selected_weigh_nothing():
    case = make_case("bernoulli", max_features=2)
    model = case.fit()
    for X in (case.values, scipy.sparse.csr_array(case.values)):
        used = abs(model.contributions(X)).sum(axis=0)[:-1] > 0
        np.testing.assert_array_equal(used, model.support_)


@pytest.mark.parametrize("prior", [None, [0.5, 0.5, 0]])
def test_the_one_feature_of_raw_text(prior):
    texts = [f"{word} and w{k % 7}" for k, word in enumerate(["win", "lunch", "win", "vote"] * 10)]
    model = tb.TextNB(class_prior=prior).fit(texts, [0, 1, 0, 2] * 10)
    new = ["win lunch", "vote", "", None, "ΩΩΩ"]
    for options in ({}, {"label": 2}, {"against": 1}):
        explained = [model.explain(text, **options) for text in new]
        expected = [[found.weights.sum(), found.prior] for found in explained]
        assert_close(model.contributions(new, **options), expected)


def test_records_streams_and_columns_by_name(rng):
    y = np.arange(90) % 3
    X = pd.DataFrame({"size": rng.normal(y), "note": [f"a w{c} w{k}" for k, c in enumerate(y)]})
    table = X.assign(label=y)
    for model, columns in ((tb.MixedNB(), ["size", "note"]), (tb.TextNB(), ["note"])):
        given = table[[*columns, "label"]]
        expected = model.fit(given, "label").contributions(X[columns])
        for form in (
            given.iloc[:, ::-1],
            X[columns].to_dict("records"),
            pa.Table.from_pandas(given).to_reader(20),
            iter([given[:50], given[50:]]),
        ):
            np.testing.assert_array_equal(model.contributions(form), expected)
    counts = pd.DataFrame(rng.poisson(0.5, (90, 4))).astype(pd.SparseDtype(int, 0))
    model = tb.MultinomialNB().fit(counts, y)
    assert_close(model.contributions(counts), model.contributions(counts.to_numpy()))


def test_refusals():
    model = tb.GaussianNB(priors=[0, 0, 1]).fit([[0], [1], [3], [4], [7], [9]], [*"aabbcc"])
    for X, options, match in (
        ([[1]], {"label": "z"}, "label='z' is not a class"),
        ([[1]], {"against": np.array(["a"])}, "against=.* is not a class"),
        ([[1]], {"label": "a", "against": "a"}, "different"),
        ([[1]], {"label": "a", "against": "b"}, "prior of 0"),
        ([[1, 2]], {}, "expecting 1"),
        ([[1], [np.inf]], {}, "infinity.* row 1"),
    ):
        with pytest.raises(ValueError, match=match):
            model.contributions(X, **options)
    with pytest.raises(ValueError, match="only one"):
        tb.GaussianNB().fit([[0], [1]], [0, 0]).contributions([[0]])
    with pytest.raises(NotFittedError):
        tb.TextNB().contributions(["a"])
    narrow = tb.GaussianNB().fit(np.add([[0], [1], [3], [5], [0], [1e99]], 1) * 1e-99, [*"aabbcc"])
    with pytest.raises(ValueError, match="Row 1 lies so far from both classes"):
        narrow.contributions([[0], [1e100]], label="a", against="b")


def test_kernels_check_their_arguments():
    kernel = odds.LinearOdds(REALS, np.ones((2, 3)), None, 3, np.array([0, 3]))
    X, pairs = dense_reader(np.ones((1, 2))), np.array([[0, 2]], np.int32)
    stored = np.ones(1), np.zeros(1, np.int32)
    for call in (
        lambda: kernel.write_dense(X, pairs, 1, np.empty((1, 3))),
        lambda: kernel.write_dense(X, pairs, 1, np.empty((0, 4))),
        lambda: kernel.write_dense(X, pairs + 1, 1, np.empty((1, 4))),
        lambda: kernel.write_dense(X, pairs - 1, 1, np.empty((1, 4))),
        lambda: kernel.to_sparse(X, pairs, 1, 4),
        lambda: kernel.to_sparse(sparse_reader(*stored, np.array([0, 2]), 2), pairs, 1, 4),
        lambda: odds.LinearOdds(REALS, np.ones((1, 3)), None, 3, np.arange(2)),
        lambda: odds.QuadraticOdds(REALS, np.ones((5, 3)), np.zeros(2), 3, np.arange(2)),
        lambda: odds.pick_pairs(np.ones((1, 2)), 2, -1),
        lambda: odds.mark_surplus(np.ones(2), np.ones(2), np.array([0, 3]), np.ones(1)),
    ):
        with pytest.raises(ValueError, match=r"shape|malformed"):
            call()


def test_texts_are_scored_once_in_any_number_of_spans(monkeypatch):
    texts, y = ["win a prize", "lunch at noon", "", "prize draw"] * 50, [0, 1, 1, 2] * 50
    model, n_scored = tb.TextNB().fit(texts, y), []
    expected = model.contributions(texts)

    def counting(scorer, own, starts):
        n_scored.append(len(own))
        return joint_scores(scorer, own, starts)

    monkeypatch.setattr("tallybayes.parts.text.term.joint_scores", counting)
    monkeypatch.setattr("tallybayes.threads.plan.MAX_SPAN_BYTES", 100)
    np.testing.assert_array_equal(model.contributions(texts), expected)
    assert sum(n_scored) == len(texts) > max(n_scored)
