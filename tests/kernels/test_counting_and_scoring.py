"""The kernels against their NumPy twins, at the sizes where their blocks and vectors end."""

import numpy as np
import pytest
import scipy.sparse

import tallybayes as tb
from tallybayes.kernels.counting import counters
from tallybayes.kernels.likelihoods import log_tables
from tallybayes.kernels.reading import blocks, decoding, leveler
from tallybayes.kernels.scoring import scorer as scoring
from tallybayes.kernels.scoring import terms
from tests.helpers import twins
from tests.helpers.cases import LAYOUTS, MODELS, assert_close, make_case, untidy_csr

SHAPES = [
    (1, 1, 1),
    (3, 7, 2),
    (9, 17, 3),
    (250, 65, 5),
    (37, 833, 9),
    (530, 71, 10),
    (120, 9, 26),
    (2100, 3, 2),
    (70, 851, 1),
    (2100, 29, 2),
    (101, 839, 3),
    (90, 100, 4),
    (170, 15, 49),
]
DTYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "g"]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("awkward", [False, True])
def test_scores_match_the_twin(name, shape, awkward, sparse_route):
    options = {"gaps": 0.1, "weights": "fractional", "whole": False} if awkward else {}
    if awkward and name not in ("gaussian", "complement"):
        options["alpha"] = 0
    case = make_case(name, *shape, **options)
    expected = twins.log_proba(case)
    for form in (np.ascontiguousarray, np.asfortranarray, scipy.sparse.csr_array, untidy_csr):
        X = form(case.values)
        model = case.fit(X)
        assert_close(model.predict_log_proba(X), expected)
        assert_close(model.predict_proba(X), np.exp(expected))
        chosen = model.classes_.searchsorted(model.predict(X))
        assert_close(expected[np.arange(len(chosen)), chosen], expected.max(axis=1))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_and_layout_gives_one_result(name, dtype):
    case = make_case(name, 70, 67, 3)
    case.values = case.values.astype(dtype).astype(float)
    expected = case.fit().predict_log_proba(case.values)
    for layout in LAYOUTS.values():
        X = layout(case.values.astype(dtype))
        assert_close(case.fit(X).predict_log_proba(X), expected, 1e-12)
        np.testing.assert_array_equal(X, case.values)


@pytest.mark.parametrize("n_levels", [2, 7, 16, 255, 256, 257, 1000])
@pytest.mark.parametrize("dtype", ["u1", "f8"])
def test_levels_on_both_sides_of_a_byte(rng, n_levels, dtype):
    X, y = rng.integers(0, 256, (600, 43)).astype(dtype), rng.integers(0, 11, 600)
    if dtype == "f8":
        X[rng.random(X.shape) < 0.05] = np.nan
    codes = np.clip(np.floor(X.astype(float) * n_levels / 255), 0, n_levels - 1)
    member = 1.0 * (y[:, None] == np.arange(11))
    expected = twins.levels(codes, member, codes, 1, [n_levels] * 43)[0] + np.log(
        member.mean(axis=0)
    )
    model = tb.CategoricalNB(levels=n_levels, value_range=(0, 255)).fit(X, y)
    assert_close(model.predict_joint_log_proba(X), expected)


@pytest.mark.parametrize("widest", [3, 255, 256])
def test_unseen_codes_are_skipped_in_bytes_too(widest):
    model = tb.CategoricalNB().fit([[0, widest - 1], [1, 0]], [0, 1])
    known = model.predict_joint_log_proba([[np.nan, 0]])
    assert_close(model.predict_joint_log_proba(np.array([[255, 0]], dtype=np.uint8)), known)
    assert_close(model.predict_joint_log_proba([[1e300, 0]]), known)


def test_codes_beyond_the_first_rows_are_counted():
    X = np.zeros((5000, 3), dtype=int)
    X[-1] = 0, 700, 2
    model = tb.CategoricalNB().fit(X, np.arange(5000) % 2)
    assert model.n_categories_.tolist() == [1, 701, 3]
    assert model.category_count_[1][:, [0, 700]].tolist() == [[2500, 0], [2499, 1]]


@pytest.mark.parametrize("n_classes", [1, 3, 64, 65])
@pytest.mark.parametrize("order", "CF")
def test_bits_in_any_order_are_counted_with_their_gaps(rng, n_classes, order):
    X, y = (rng.random((1500, 900)) < 0.97).astype(float, order), np.arange(1500) % n_classes
    X[700:900][rng.random((200, 900)) < 0.1] = np.nan
    model = tb.BernoulliNB().fit(X, y)
    member = 1.0 * (y[:, None] == np.arange(n_classes)).T
    np.testing.assert_array_equal(model.feature_count_, member @ (X == 1))
    expected = (member @ (X == 1) + 1) / (member @ ~np.isnan(X) + 2)
    assert_close(model.feature_log_prob_, np.log(expected))


def test_byte_counters_do_not_overflow():
    model = tb.BernoulliNB().fit(np.ones((70_000, 70), dtype=np.uint8), np.zeros(70_000))
    assert (model.feature_count_ == 70_000).all()


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("shape", [(12, 300, 3), (30, 40, 9)], ids=str)
def test_leave_one_out_matches_the_twin(name, shape, sparse_route):
    case = make_case(name, *shape, gaps=0.1, weights="fractional", whole=False)
    expected = twins.leave_one_out(case)
    for X in (case.values, untidy_csr(case.values)):
        assert_close(tb.loo_predict_proba(case.model(), X, case.y, case.weights), expected, 1e-8)


def test_log_is_good_to_the_last_place(rng):
    counts = np.concatenate([10 ** rng.uniform(-323, 308, 5000), rng.uniform(0.5, 2, 5000)])[None]
    n = counts.size
    table = terms.new_table(n, 1)
    one_group = np.zeros(n, np.int32), np.ones((1, 1)), np.array([n])
    log_tables.fill_log_shares(counts, np.zeros(n), *one_group, 1, table, None, 0, n)
    np.testing.assert_array_max_ulp(table[:n, 0], np.log(counts[0]), 2)


def test_exp_is_good_to_the_last_place(rng):
    x = -np.concatenate([rng.uniform(40, 760, 5000), [745.1, 745.2, 1e300]])
    table = terms.new_table(1, 2)
    table[:1, :2] = 1, 0
    decoder = decoding.Decoder(1e308, signed_values=True, whole_values=False, gaps_allowed=False)
    scorer = scoring.Scorer(
        np.zeros(2), [(terms.LinearKernel(decoder, table, 1, 2), None, 1)], False
    )
    out = scorer.score_array(x[:, None], scoring.PROBA, len(x))
    ruled_out = scoring.Scorer(np.array([-np.inf, 0]), [], False)
    ruled_out.score([], certain := ruled_out.new_output(1, scoring.PROBA), scoring.PROBA)
    assert certain.tolist() == [[0, 1]]
    np.testing.assert_array_max_ulp(out[:, 0], np.exp(x), 2)


def test_kernels_refuse_arrays_that_do_not_fit():
    X, labels = blocks.dense_reader(np.zeros((3, 2))), np.array([0, 1, 2], dtype=np.int32)
    decoder = decoding.Decoder(9, signed_values=True, whole_values=False, gaps_allowed=False)
    term = terms.LinearKernel(decoder, terms.new_table(2, 2), 2, 2)
    scorer = scoring.Scorer(np.zeros(2), [(term, None, 1)], False)
    for misuse in (
        lambda: blocks.dense_reader(np.zeros((3, 2)), [2]),
        lambda: blocks.dense_reader(np.zeros(3)),
        lambda: counters.SumCounter(decoder, np.zeros((2, 2))).add(X, labels, None),
        lambda: counters.SumCounter(decoder, np.zeros((3, 3))).add(X, labels, None),
        lambda: counters.SumCounter(decoder, np.zeros((3, 2))).add(X, labels, np.ones(2)),
        lambda: leveler.Leveler(np.array([0, 2]), np.array([2])),
        lambda: terms.LinearKernel(decoder, terms.new_table(2, 2), 9, 2),
        lambda: scorer.score([X], np.zeros((2, 2)), scoring.PROBA),
        lambda: scorer.score([X], np.zeros((3, 3)), scoring.PROBA),
    ):
        with pytest.raises((ValueError, IndexError)):
            misuse()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("dtype", ["i8", "u1", "f4"])
def test_codes_that_keep_rising_are_each_counted_once(rng, dtype, weighted):
    X = (
        np.arange(90_000)[:, None] // [400, 9000, 30_000] + rng.integers(0, 3, (90_000, 3))
    ).astype(dtype)
    y, weights = rng.integers(0, 2, 90_000), rng.integers(0, 3, 90_000) if weighted else None
    X = np.tile(X, 3)
    model = tb.CategoricalNB().fit(X, y, weights)
    for codes, counts in zip(X.T.astype(int), model.category_count_, strict=True):
        expected = np.zeros((2, codes.max() + 1))
        np.add.at(expected, (y, codes), 1 if weights is None else weights)
        np.testing.assert_array_equal(counts, expected)
    X = X.astype(float)
    X[-2, 1] = 0.5
    with pytest.raises(ValueError, match=r"column 1 holds 0\.5 in row 89998"):
        model.fit(X, y)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("dtype", ["?", "i2", "f4", "f8"])
@pytest.mark.parametrize("index", ["i4", "i8"])
def test_csc_gives_the_answers_of_csr(name, dtype, index, sparse_route):
    case = make_case(name, 700, 33, 3, weights="whole")
    case.values[100:300] = 0
    by_rows = scipy.sparse.csr_array(case.values.astype(dtype))
    X = by_rows.tocsc()
    X.indices, X.indptr = X.indices.astype(index), X.indptr.astype(index)
    model, expected = case.fit(X), case.fit(by_rows)
    assert_close(model.predict_log_proba(X), expected.predict_log_proba(by_rows))
    odds = [
        m.contributions(cells, label=0, against=1).toarray()
        for m, cells in ((model, X), (expected, by_rows))
    ]
    assert_close(*odds)
    assert_close(*(tb.loo_predict_proba(case.model(), cells, case.y) for cells in (X, by_rows)))


def test_large_csc_in_any_state(rng):
    values, y = rng.integers(0, 3, (90_000, 10)), rng.integers(0, 2, 90_000)
    X = scipy.sparse.csc_array(values)
    assert_close(*(tb.AutoNB().fit(form, y).predict_proba(form) for form in (X, X.tocsr())))
    for change in ("none", "a cell twice", "out of order"):
        if change != "none":
            X.indices[5] = X.indices[4 if change == "a cell twice" else 500]
        expected = [X.toarray()[y == label].sum(axis=0) for label in (0, 1)]
        np.testing.assert_array_equal(tb.MultinomialNB().fit(X, y).feature_count_, expected)
    X = scipy.sparse.csc_array(values)
    for place, row in (0, -1), (-1, 90_000):
        broken = X.copy()
        broken.indices[place] = row
        with pytest.raises(ValueError, match="an index outside the matrix"):
            tb.MultinomialNB().fit(broken, y)


@pytest.mark.parametrize("width", [1, 7, 8, 9, 23, 835])
@pytest.mark.parametrize("value", [-1e-300, np.nan, np.inf, 2e130])
def test_a_bad_count_is_found_in_every_column(width, value):
    for column in {*range(min(width, 23)), *range(max(width - 5, 0), width)}:
        X = np.ones((40, width))
        X[37, column] = value
        with pytest.raises(ValueError, match=f"column {column} holds .* in row 37"):
            tb.MultinomialNB().fit(X, np.arange(40) % 2)
