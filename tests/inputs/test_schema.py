"""Columns in any order, and the labels as one of them."""

import copy
import io
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import tallybayes as tb
from tests.helpers.cases import assert_close, assert_same_model
from tests.helpers.production import ALL, MESSAGES, ONE_PASS, customers, labelled_case

TABLE = customers()
X, Y = TABLE.drop(columns="churned"), TABLE["churned"]
SHUFFLED = X[X.columns[::-1]].assign(tags=[[k] for k in range(len(X))], note="x")
FORMS = {
    "pandas": lambda table: table,
    "polars": pl.from_pandas,
    "arrow": lambda table: pa.Table.from_pandas(table, preserve_index=False),
}
forms = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def copies(model):
    model.save(file := io.BytesIO())
    file.seek(0)
    return model, tb.load(file), pickle.loads(pickle.dumps(model)), copy.copy(model)


@forms
@pytest.mark.parametrize("wrap", [lambda model: model, tb.NaiveBayesCV], ids=["plain", "tuned"])
def test_any_order_and_any_extras(form, wrap):
    model = wrap(tb.MixedNB({"calls": "poisson"})).fit(X, Y)
    for same in copies(model):
        assert_array_equal(same.predict_proba(form(SHUFFLED)), model.predict_proba(X))
    assert model.score(form(SHUFFLED), Y) == model.score(X, Y)
    for row in (form(SHUFFLED[:1]), SHUFFLED.iloc[0]):
        assert str(model.explain(row)) == str(model.explain(X[:1]))


@forms
def test_batches_in_any_order_of_columns(form):
    model = tb.MixedNB().partial_fit(X[:5], Y[:5])
    model.partial_fit(form(SHUFFLED[5:100]), Y[5:100]).partial_fit(form(SHUFFLED[100:]), Y[100:])
    assert model.feature_names_in_.tolist() == list(X)
    assert_same_model(model, tb.MixedNB().fit(X, Y), X)


def test_large_blocks_and_sparse_frames_in_another_order(rng):
    y = rng.integers(0, 2, 30_000)
    block = pd.DataFrame(rng.poisson(0.3 + y[:, None] * [1, 2, 3]) * 1.0, columns=[*"abc"])
    model = tb.MixedNB({"a": "multinomial", "b": "multinomial"}).fit(block, y)
    turned = pd.DataFrame(block.to_numpy()[:, [2, 1, 0]], columns=[*"cba"])
    for table in (turned, turned.astype(pd.SparseDtype(float, 0))):
        assert_close(model.predict_proba(table), model.predict_proba(block))


@forms
def test_an_absent_column_is_refused_unless_it_is_ignored(form):
    lacking = form(SHUFFLED.rename(columns={"age": "Age"}))
    model = tb.MixedNB().fit(X, Y)
    for call in (model.predict, lambda table: model.partial_fit(table, Y)):
        with pytest.raises(ValueError, match=r"(?s)- Age\n.*now missing:\n- age\n"):
            call(lacking)
    assert model.class_count_.sum() == len(Y)
    ignoring = tb.MixedNB({"age": "ignore"}).fit(X, Y)
    assert_array_equal(ignoring.predict_proba(lacking), ignoring.predict_proba(X))


def test_a_bad_cell_is_named_by_its_own_column():
    bad = SHUFFLED.assign(age=np.where(np.arange(len(X)) == 7, np.inf, 1))
    with pytest.raises(ValueError, match="column 'age' holds inf in row 7"):
        tb.MixedNB().fit(X, Y).predict(bad)


def test_dask_predicts_by_name():
    model, lazy = tb.MixedNB().fit(TABLE, "churned"), dd.from_pandas(TABLE.iloc[:, ::-1], 3)
    assert_close(tb.dask.predict_proba(model, lazy).compute(), model.predict_proba(X))


def test_models_with_columns_in_two_orders_do_not_merge():
    with pytest.raises(ValueError, match=r"(?s)same order.*Models merge only if"):
        tb.merge([tb.MixedNB().fit(table, Y) for table in (X, X.iloc[:, ::-1])])


@forms
@pytest.mark.parametrize("name", ALL)
def test_y_as_a_name(name, form):
    model, table = labelled_case(name)
    features, given = table.drop(columns="label"), form(table)
    expected = copy.deepcopy(model).fit(features, table["label"])
    accuracy = expected.score(features, table["label"])
    assert expected.score(given, "label") == accuracy
    for same in copies(model.fit(given, "label")):
        assert same.feature_names_in_.tolist() == list(features)
        assert_close(same.predict_proba(given), expected.predict_proba(features))
        assert_array_equal(same.predict(form(features)), expected.predict(features))
        assert same.score(given, "label") == same.score(given, table["label"]) == accuracy
    assert str(model.explain(given[:1])) == str(expected.explain(features[:1]))
    assert given.shape == (60, 6)


@pytest.mark.parametrize("name", ONE_PASS)
def test_batches_and_merges_remember_the_name(name):
    model, table = labelled_case(name)
    features, whole = table.drop(columns="label"), copy.copy(model).fit(table, "label")
    pieces = [copy.copy(model).fit(part, "label") for part in (table[:30], table[30:])]
    assert_same_model(tb.merge(pieces), whole, table)
    model.partial_fit(features[:40], table["label"][:40]).partial_fit(table[40:41], "label")
    model.set_params(n_threads=1).partial_fit(table[41:], table["label"][41:])
    assert_same_model(model, whole, table)
    if name != "mixed":
        with pytest.raises(ValueError, match="unseen at fit time:\n- label"):
            model.fit(features, table["label"]).predict(table)


def test_the_name_of_the_labels_beside_numbered_columns(rng):
    values, y = rng.normal(size=(20, 3)), np.arange(20) % 2
    table = pd.DataFrame(values).assign(label=y)
    model = tb.GaussianNB().fit(table, "label")
    assert_close(model.predict_proba(table), tb.GaussianNB().fit(values, y).predict_proba(values))


@forms
@pytest.mark.parametrize("name", ["", "*", "^a.*$"])
def test_a_name_is_no_pattern(form, name):
    table = form(pd.DataFrame({"a": [1.0, 2, 8, 9], name: [0, 0, 1, 1]}))
    assert tb.GaussianNB().fit(table, name).predict(table).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("table", "y", "words"),
    [
        (TABLE, "Churned", "Did you mean 'churned'"),
        (TABLE, "churn", "Its columns are .*'churned'"),
        (TABLE[:1], "no", "put it in a list"),
        (TABLE.to_dict("records"), "churned ", "Did you mean 'churned'"),
        (np.eye(2), "churned", "no named columns"),
        (TABLE[["churned"]], "churned", "0 feature"),
        (TABLE[["age", "churned", "churned"]], "churned", "twice"),
        (TABLE, "plan", "missing label"),
    ],
)
def test_names_that_give_no_labels(table, y, words):
    with pytest.raises(ValueError, match=words):
        tb.MixedNB().fit(table, y)


@pytest.mark.parametrize("given", [X, X.to_dict("records")], ids=["table", "records"])
def test_a_feature_cannot_become_the_label(given):
    with pytest.raises(ValueError, match="'region' names a column that the model has as a feature"):
        tb.MixedNB().fit(X, Y).partial_fit(given, "region")


def test_functions_take_the_name():
    assert_close(
        tb.loo_predict_proba(tb.MixedNB(), TABLE, "churned"),
        tb.loo_predict_proba(tb.MixedNB(), X, Y),
    )
    assert_close(
        tb.mutual_information(TABLE[["churned", "plan"]], "churned"),
        tb.mutual_information(X[["plan"]], Y),
    )


@forms
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_texts_beside_their_labels(form, method):
    texts, table = MESSAGES["body"].tolist(), form(MESSAGES)
    expected = getattr(tb.TextNB(), method)(texts, MESSAGES["kind"])
    model = getattr(tb.TextNB(), method)(table, "kind")
    for same in copies(model):
        for given in (table, texts, form(MESSAGES[["body"]])):
            assert_close(same.predict_proba(given), expected.predict_proba(texts))
    assert model.score(table, "kind") == expected.score(table, "kind")
    assert str(model.explain(table[:1])) == str(expected.explain(texts[0]))
    for each in (model, expected):
        each.set_params(max_terms=1000).partial_fit(["snow due"], ["news"])
    assert_close(model.predict_proba(table), expected.predict_proba(texts))
    assert len(tb.merge([model, model]).predict(table)) == len(texts)


NAMES = {
    "years": [2023, 2024, 2025],
    "from one": [1, 2, 3],
    "permuted": [2, 0, 1],
    "default": [0, 1, 2],
    "floats": [0.5, np.nan, 2.5],
    "mixed": ["id", 2023, 2024],
    "levels": pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
    "times": pd.date_range("2024-01-01", periods=3, tz="Europe/Oslo"),
    "periods": pd.period_range("2024-01", periods=3, freq="M"),
}
any_names = pytest.mark.parametrize("names", NAMES.values(), ids=NAMES)


def named(names):
    y = np.arange(90) % 2
    values = np.random.default_rng(0).poisson(
        1 + np.outer(y, [6, 0, 2]) + np.outer(1 - y, [0, 6, 0])
    )
    return pd.DataFrame(values, columns=names), y


@any_names
@pytest.mark.parametrize("make", [tb.MixedNB, tb.AutoNB, lambda: tb.NaiveBayesCV(tb.MixedNB())])
def test_names_that_are_not_text_are_matched(make, names):
    frame, y = named(names)
    values, fitted = frame.to_numpy(), make().fit(frame, y)
    twin = make().fit(values, y)
    assert not hasattr(fitted, "feature_names_in_")
    for turned in (frame.iloc[:, ::-1], frame.iloc[:, [1, 2, 0]]):
        # NaN equals no key, so a record writes that name as None.
        keys = [None if name != name else name for name in turned.columns]
        records = [dict(zip(keys, row, strict=True)) for row in turned.to_numpy()]
        for model in copies(fitted):
            for given in (turned, records, values):
                assert_close(model.predict_proba(given), twin.predict_proba(values))
            for row in (turned[:1], turned.iloc[0], records[0], values[0]):
                assert_close(model.explain(row).weights, twin.explain(values[0]).weights)
    learn = "update" if hasattr(fitted, "update") else "partial_fit"
    getattr(fitted, learn)(frame.iloc[:40, ::-1], y[:40])
    getattr(twin, learn)(values[:40], y[:40])
    fitted.forget(frame.iloc[60:, ::-1], y[60:])
    twin.forget(values[60:], y[60:])
    assert_close(fitted.predict_proba(frame), twin.predict_proba(values))


@any_names
@pytest.mark.parametrize("make", [tb.GaussianNB, tb.MultinomialNB, tb.CategoricalNB])
def test_names_that_are_not_text_must_keep_their_order(make, names):
    frame, y = named(names)
    model = make().fit(frame, y)
    assert_close(model.predict_proba(frame.to_numpy()), model.predict_proba(frame))
    for turned in (frame.iloc[:, ::-1], frame.iloc[:, [1, 2, 0]]):
        for call in (model.predict, model.partial_fit, model.forget):
            with pytest.raises(ValueError, match="same order"):
                call(turned) if call == model.predict else call(turned, y)
        with pytest.raises(ValueError, match="same order"):
            model.explain(turned.iloc[0])
        with pytest.raises(ValueError, match=r"same order|columns differ"):
            tb.merge([model, make().fit(turned, y)])
    assert tb.merge(copies(model)).class_count_.sum() == 4 * len(y)


@any_names
@pytest.mark.parametrize("make", [tb.MixedNB, tb.AutoNB])
def test_kinds_go_by_names_that_are_not_text(make, names):
    frame, y = named(names)
    kinds = {frame.columns[0]: "categorical", frame.columns[1]: "ignore"}
    for model in copies(make(kinds=kinds).fit(frame, y)):
        assert list(model.kinds_.values()) == ["categorical", "ignore", "histogram"]
        assert model.kinds_[frame.columns[2]] == "histogram"
        assert make(kinds=model.kinds_).fit(frame.iloc[:, ::-1], y).kinds_ == model.kinds_


def test_default_names_are_an_array_unless_they_have_the_models():
    frame, y = named([1, 2, 3])
    model, values = tb.MixedNB().fit(frame, y), frame.to_numpy()
    with_first = pd.DataFrame(np.column_stack([y, values]))
    for given in (pd.DataFrame(values), with_first):
        assert_close(model.predict_proba(given), model.predict_proba(frame))
    with pytest.raises(ValueError, match=r"- 1\n(?s:.*)missing:\n- 1 \(int\)"):
        model.predict(frame.rename(columns=str))
