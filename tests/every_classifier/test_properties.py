"""What must hold for any data, in every classifier."""

import copy

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import tallybayes as tb
from tests.helpers import twins
from tests.helpers.cases import (
    MODELS,
    assert_close,
    assert_same_model,
    cases,
    make_case,
    random_texts,
)
from tests.helpers.contract import learn, loaded, saved
from tests.helpers.forms import FORMS

plain_models = pytest.mark.parametrize("name", MODELS)
both_sparse_routes = pytest.mark.usefixtures("sparse_route")
weighted_models = pytest.mark.parametrize("name", ["auto", "auto with text", "scorecard", "text"])
# Each example fits weights.
fewer = settings(max_examples=settings().max_examples // 3)
# AutoNB's log tables are float32.
ROUNDING = 1e-5


def split(data, n_rows):
    order = np.array(data.draw(st.permutations(range(n_rows))))
    return np.split(order, sorted(data.draw(st.sets(st.integers(1, n_rows - 1)))))


@plain_models
@both_sparse_routes
@given(data=st.data())
def test_the_twin_agrees(name, data):
    case = data.draw(cases(name))
    assert_close(case.fit().predict_log_proba(case.values), twins.log_proba(case))


@plain_models
@both_sparse_routes
@given(data=st.data())
def test_dense_is_sparse_is_table(name, data):
    case = data.draw(cases(name))
    expected = case.fit().predict_joint_log_proba(case.values)
    for form in FORMS.values():
        X = form(case.values)
        assert_close(case.fit(X).predict_joint_log_proba(X), expected)


@plain_models
@both_sparse_routes
@given(data=st.data())
def test_any_batches_are_one_fit(name, data):
    case = data.draw(cases(name))
    model = case.model()
    form = FORMS[data.draw(st.sampled_from(["C", "csr", "objects"]))]
    for rows in split(data, len(case.y)):
        model.partial_fit(**case.rows(rows) | {"X": form(case.values[rows])})
    assert_same_model(model, case.fit(), case.values)
    if case.weights is None and name == "bernoulli":
        np.testing.assert_array_equal(model.feature_count_, case.fit().feature_count_)


@plain_models
@both_sparse_routes
@given(data=st.data())
def test_whole_weights_are_repeated_rows(name, data):
    case = data.draw(cases(name, weights=["whole"]))
    rows = np.arange(len(case.y)).repeat(case.weights.astype(int))
    repeated = case.model().partial_fit(case.values[rows], case.y[rows], classes=case.y)
    assert_same_model(repeated, case.fit(), case.values)


@plain_models
@both_sparse_routes
@given(data=st.data())
def test_any_grouping_of_merges_is_one_fit(name, data):
    case = data.draw(cases(name))
    pieces = [case.model().partial_fit(**case.rows(rows)) for rows in split(data, len(case.y))]
    while len(pieces) > 1:
        pieces = data.draw(st.permutations(pieces))
        size = data.draw(st.integers(2, len(pieces)))
        pieces = [tb.merge(pieces[:size]), *pieces[size:]]
    assert_same_model(pieces[0], case.fit(), case.values)


@plain_models
@both_sparse_routes
@given(data=st.data())
def test_saving_changes_nothing(name, data, tmp_path):
    case = data.draw(cases(name))
    kept, reopened = case.model(), case.model()
    for rows in split(data, len(case.y))[:5]:
        kept.partial_fit(**case.rows(rows))
        reopened.partial_fit(**case.rows(rows)).save(tmp_path / "model")
        reopened = tb.load(tmp_path / "model")
    kept.partial_fit(case.values, case.y)
    assert_same_model(reopened.partial_fit(case.values, case.y), kept, case.values, 0)


@plain_models
@both_sparse_routes
@given(data=st.data())
def test_leave_one_out_is_refitting(name, data):
    case = data.draw(cases(name, max_rows=12))
    X = FORMS[data.draw(st.sampled_from(list(FORMS)))](case.values)
    proba = tb.loo_predict_proba(case.model(), X, case.y, case.weights)
    assert_close(proba, twins.leave_one_out(case), 1e-8)


@plain_models
@both_sparse_routes
@given(data=st.data())
def test_explanations_add_up(name, data):
    case = data.draw(cases(name))
    model = case.fit()
    row = data.draw(st.integers(0, len(case.y) - 1))
    X = FORMS[data.draw(st.sampled_from(["C", "csr", "list"]))](case.values[[row]])
    log_proba = dict(zip(model.classes_, model.predict_log_proba(X)[0], strict=True))
    for against in set(model.classes_) - set(model.predict(X)):
        found = model.explain(X, against=against)
        assert_close(found.prior + found.weights.sum(), log_proba[found.label] - log_proba[against])
        assert_close(log_proba[found.label], max(log_proba.values()))
        assert not found.weights[found.skipped].any()


@plain_models
@both_sparse_routes
@given(power=st.integers(33, 45), extra=st.integers(1, 9))
def test_counts_past_32_bits_stay_exact(name, power, extra):
    case = make_case(name, 4, 5, 2, seed=1)
    model = single = case.fit()
    for _ in range(power):
        model = tb.merge([model, model])
    model, times = tb.merge([model, *[single] * extra]), 2**power + extra
    assert model.class_count_.tolist() == [2 * times] * 2
    if hasattr(model, "feature_count_"):
        np.testing.assert_array_equal(model.feature_count_, single.feature_count_ * times)
    case.weights = np.full(4, float(times))
    assert_same_model(model, case.fit(), case.values)


def weighted_case(name, data, weights=(None, "whole", "fractional")):
    """A fitted model of a classifier that learns weights, and the case whose rows it has."""
    case = data.draw(cases("mixed", weights, max_rows=60))
    texts = random_texts(np.random.default_rng(data.draw(st.integers(0, 10**6))), len(case.y))
    if name == "text":
        model, case.values = tb.TextNB(), texts
    elif name == "scorecard":
        case.y = case.y == case.y[0]
        assume(len(set(case.y[case.row_weights > 0])) == 2)
        model = tb.ScorecardNB()
    elif name == "auto with text":
        model, case.values = tb.AutoNB({0: "text"}), np.column_stack([texts, case.values])
    else:
        model = tb.AutoNB(max_parents=data.draw(st.sampled_from([0, 1, 4])))
    return model.fit(**case.rows(slice(None))), case


@pytest.mark.parametrize("name", ["auto", "scorecard"])
@both_sparse_routes
@fewer
@given(data=st.data())
def test_tables_teach_the_same_in_any_form(name, data):
    model, case = weighted_case(name, data)
    expected = model.predict_log_proba(case.values)
    for form in FORMS.values():
        X = form(case.values)
        assert_close(model.fit(X, case.y, case.weights).predict_log_proba(X), expected, ROUNDING)


@weighted_models
@fewer
@given(data=st.data())
def test_any_later_batches_are_one_batch_even_if_saved_between(name, data):
    model, case = weighted_case(name, data)
    expected = learn(copy.deepcopy(model), **case.rows(slice(None)))
    for rows in split(data, len(case.y)):
        model = loaded(saved(learn(model, **case.rows(rows))))
    assert_close(model.class_count_.sum(), 2 * case.row_weights.sum())
    assert_same_model(model, expected, case.values, ROUNDING)


@weighted_models
@fewer
@given(data=st.data())
def test_later_whole_weights_are_repeated_rows(name, data):
    model, case = weighted_case(name, data, weights=["whole"])
    rows = np.arange(len(case.y)).repeat(case.weights.astype(int))
    repeated = learn(copy.deepcopy(model), case.values[rows], case.y[rows])
    assert_same_model(learn(model, **case.rows(slice(None))), repeated, case.values, ROUNDING)


@weighted_models
@fewer
@given(data=st.data(), factor=st.sampled_from([1, 0.5, 0.3]))
def test_forgetting_later_rows_in_any_batches_undoes_them(name, data, factor):
    model, case = weighted_case(name, data)
    expected = copy.deepcopy(model).decay(factor)
    learn(model, **case.rows(slice(None))).decay(factor)
    for rows in split(data, len(case.y)):
        rows = rows[case.row_weights[rows] > 0]
        if len(rows):
            model.forget(case.values[rows], case.y[rows], factor * case.row_weights[rows])
    is_left = expected.class_count_ > 0
    assert_close(model.class_count_[model.class_count_ > 0], expected.class_count_[is_left])
    if is_left.all():
        assert_same_model(model, expected, case.values, ROUNDING)


@weighted_models
@fewer
@given(data=st.data())
def test_weighted_explanations_add_up(name, data):
    model, case = weighted_case(name, data, weights=(None, "whole", "fractional", "wild"))
    X = case.values[[data.draw(st.integers(0, len(case.y) - 1))]]
    log_proba = dict(zip(model.classes_, model.predict_log_proba(X)[0], strict=True))
    for against in set(model.classes_) - set(model.predict(X)):
        found = model.explain(X, against=against)
        log_odds = log_proba[found.label] - log_proba[against]
        assert_close(found.prior + found.weights.sum(), log_odds, ROUNDING)
        assert_close(model.contributions(X, against=against).sum(), log_odds, ROUNDING)
