"""Bad input gets an error that names its cause, and the model stays as it was."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import tallybayes as tb
from tests.helpers.cases import CLASSIFIERS, make_case
from tests.helpers.forms import FORMS

X, Y = [[0, 1], [1, 0]], [0, 1]


def assert_refused_unchanged(model, match, *batch, **options):
    before = pickle.dumps(model)
    for method in (model.fit, model.partial_fit):
        with pytest.raises((ValueError, TypeError), match=match):
            method(*batch, **options)
        assert pickle.dumps(model) == before


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("form", ["C", "Fortran", "untidy csr", "objects", "pandas block"])
@pytest.mark.parametrize("n_rows", [9, 9000])
def test_an_infinite_last_cell(name, form, n_rows):
    if form == "untidy csr" and n_rows > 9:
        form = "csr"
    case = make_case(name, n_rows, 65)
    model = case.fit()
    case.values[-1, -1] = np.inf
    match = rf"infinity: column 64 holds inf in row {n_rows - 1}\."
    assert_refused_unchanged(model, match, FORMS[form](case.values), case.y)
    with pytest.raises(ValueError, match=match):
        model.predict(FORMS[form](case.values))


@pytest.mark.parametrize(
    ("model", "value", "match"),
    [
        (tb.CategoricalNB(), -1, r"Negative values in data passed to CategoricalNB \(input X\)"),
        (tb.CategoricalNB(), 0.2, "whole numbers: column 'b' holds 0.2"),
        (tb.BernoulliNB(binarize=None), 2, "0, 1 or missing: column 'b' holds 2.0"),
        (tb.BernoulliNB(binarize=None), 0.5, "0, 1 or missing"),
        (tb.MultinomialNB(), np.nan, "contains NaN.*column 'b'"),
        (tb.ComplementNB(), -3, "Negative values.*-3"),
        (tb.GaussianNB(), 1e200, "too large.*column 'b'"),
        (tb.GaussianNB(), "1.5", "column 'b'.*could not convert string to float: '1.5'"),
    ],
)
def test_bad_cells(model, value, match):
    model.fit(pd.DataFrame(X, columns=["a", "b"]), Y)
    bad = pd.DataFrame({"a": [0, 1], "b": [0, value]})
    assert_refused_unchanged(model, match, bad, Y)
    if not (isinstance(model, tb.ComplementNB) and value < 0):
        with pytest.raises(ValueError, match=match):
            model.predict_proba(bad)


def test_bytes_other_than_0_and_1():
    with pytest.raises(ValueError, match=r"column 1 holds 255\.0"):
        tb.BernoulliNB(binarize=None).fit(np.array([[0, 255]], dtype=np.uint8), [0])


@pytest.mark.parametrize("n_rows", [2, 5000])
def test_a_stray_code_is_not_allocated(n_rows):
    codes = np.zeros((n_rows, 2), dtype=int)
    codes[-1, 1] = 10**9
    assert_refused_unchanged(
        tb.CategoricalNB().fit(X, Y), "code 1000000000 in column 1", codes, np.arange(n_rows) % 2
    )


@pytest.mark.parametrize("make", CLASSIFIERS.values())
def test_a_table_past_the_limit(make):
    with pytest.raises(ValueError, match="limit"):
        make().fit(scipy.sparse.csr_array((3000, 100_000)), np.arange(3000))


@pytest.mark.parametrize(
    ("y", "match"),
    [
        ([0, np.nan], "NaN"),
        (["a", None], "missing label"),
        (["a", np.nan], "missing label"),
        (pd.Series(["a", None]), "missing label"),
        (pd.Series(["a", None], dtype="category"), "missing label"),
        (pd.Series([1, None], dtype="Int64"), "missing label"),
        (pl.Series([True, None]), "missing label"),
        (np.ma.masked_array([0, 1], [0, 1]), "missing label"),
        ([0.5, 1], "continuous"),
        ([0, np.inf], "infinity"),
        ([1, "a"], "Mix of label"),
        ([0], "inconsistent numbers of samples"),
        ([[0, 1], [1, 0]], "1d array"),
        (None, "requires y"),
    ],
)
def test_bad_labels(y, match):
    assert_refused_unchanged(tb.BernoulliNB().fit(X, Y), match, X, y)


@pytest.mark.parametrize(
    ("weights", "match"),
    [
        ([1, -1], "Negative.*row 1"),
        ([1, np.nan], "NaN"),
        ([np.inf, 1], "infinity"),
        ([1], "shape"),
        (["a", "b"], "numbers"),
    ],
)
def test_bad_weights(weights, match):
    assert_refused_unchanged(tb.GaussianNB().fit(X, Y), match, X, Y, sample_weight=weights)


@pytest.mark.parametrize(
    ("model", "match"),
    [
        (tb.BernoulliNB(class_prior=(2, -1)), "non-negative"),
        (tb.BernoulliNB(class_prior=(0.5, 0.6)), "sum of the priors"),
        (tb.BernoulliNB(class_prior=(0.5, 0.25, 0.25)), "Number of priors"),
        (tb.BernoulliNB(alpha=-1), "'alpha'"),
        (tb.BernoulliNB(alpha=np.nan), "'alpha'"),
        (tb.BernoulliNB(alpha=[1, 2, 3]), "3 elements instead of 2"),
        (tb.BernoulliNB(alpha=tb.Beta(0.5, 2)), "below 1"),
        (tb.BernoulliNB(alpha=tb.Dirichlet(2)), "or a Beta"),
        (tb.BernoulliNB(binarize=-1), "'binarize'"),
        (tb.BernoulliNB(max_features=0), "'max_features'"),
        (tb.BernoulliNB(n_threads=0), "'n_threads'"),
        (tb.BernoulliNB(fit_prior="no"), "'fit_prior'"),
        (tb.CategoricalNB(alpha=[1, 2]), "'alpha'"),
        (tb.CategoricalNB(levels=1), "'levels'"),
        (tb.CategoricalNB(levels=4, value_range=(1, 1)), "low < high"),
        (tb.CategoricalNB(value_range=(0, 1)), "unless levels"),
        (tb.CategoricalNB(min_categories=2.5), "integral type"),
        (tb.ComplementNB(alpha=0), "above 0"),
        (tb.GaussianNB(var_smoothing=-1), "'var_smoothing'"),
        (tb.MixedNB(kinds={0: "cauchy"}), "'kinds'"),
        (tb.MixedNB(kinds={"age": "gaussian"}), "'age'"),
        (tb.MixedNB(kinds={2: "gaussian"}), "from 0 to 1"),
    ],
    ids=str,
)
def test_bad_parameters(model, match):
    assert_refused_unchanged(model, match, X, Y)


def test_declared_classes_are_final():
    model = tb.MultinomialNB().partial_fit(X, Y, classes=[0, 1, 2])
    with pytest.raises(ValueError, match=r"label\(s\) \[3\]"):
        model.partial_fit(X, [0, 3])
    with pytest.raises(ValueError, match="not the same as on last call"):
        model.partial_fit(X, Y, classes=[0, 1, 2, 3])
    with pytest.raises(ValueError, match="Mix of label"):
        tb.MultinomialNB().fit(X, Y).partial_fit(X, ["0", "1"])
    assert model.class_count_.tolist() == [1, 1, 0]


def test_the_levels_cannot_change_between_batches():
    model = tb.CategoricalNB(levels=2, value_range=(0, 1)).fit(X, Y)
    with pytest.raises(ValueError, match="levels cannot change"):
        model.set_params(levels=4).partial_fit(X, Y)


def test_columns_in_another_order():
    table = pd.DataFrame(X, columns=["a", "b"])
    with pytest.raises(ValueError, match="same order"):
        tb.GaussianNB().fit(table, Y).predict(table[["b", "a"]])


def test_scores_that_overflow_and_variances_that_underflow():
    model = tb.GaussianNB().fit(np.array([[0], [2], [4], [6]]) * 1e-100, [0, 0, 1, 1])
    for method in (model.predict, model.predict_proba):
        with pytest.raises(ValueError, match=r"Row 1 .* overflows"):
            method([[0], [1e100]])
    with pytest.raises(ValueError, match=r"column 0 .* Rescale"):
        model.fit(np.array([[0], [2], [4], [6]]) * 1e-200, [0, 0, 1, 1])


def test_no_weight_at_all():
    with pytest.raises(ValueError, match="non-zero"):
        tb.GaussianNB().fit(X, Y, [0, 0])
    with pytest.raises(ValueError, match="non-zero"):
        tb.GaussianNB().partial_fit(X, Y, sample_weight=[0, 0]).predict(X)
