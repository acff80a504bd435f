"""Cutting values into levels, and priors as alpha."""

import dataclasses

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import tallybayes as tb
from tests.helpers.cases import assert_close

BYTES = np.array([[0, 100], [200, 255]], dtype=np.uint8)


def test_the_model_cuts_as_quantize_does(rng):
    X, y = rng.normal(size=(300, 5)), rng.integers(0, 3, 300)
    X[X < -1.5] = np.nan
    low, high = np.nanmin(X, axis=0), np.nanmax(X, axis=0)
    codes = np.clip(np.floor((X - low) * 6 / (high - low)), 0, 5)
    np.testing.assert_array_equal(tb.quantize(X, 6), codes)
    model, expected = (
        tb.CategoricalNB(levels=6).fit(X, y),
        tb.CategoricalNB(min_categories=6).fit(codes, y),
    )
    np.testing.assert_array_equal(model.value_range_, (low, high))
    assert_close(model.predict_proba(X), expected.predict_proba(codes))
    assert_close(
        model.predict_proba([[1e300, -1e300, 0, 0, 0]]),
        model.predict_proba([[high[0], low[1], 0, 0, 0]]),
    )


@pytest.mark.parametrize("value_range", [(0, 255), (10, 200), (-3.5, 77.7), (0, 1), (0, 1e6)])
def test_bytes_are_cut_like_floats(value_range):
    values = np.arange(256, dtype=np.uint8)
    for levels in range(2, 300, 7):
        low, high = value_range
        expected = np.clip(
            np.floor((values.astype(float) - low) * levels / (high - low)), 0, levels - 1
        )
        np.testing.assert_array_equal(tb.quantize(values, levels, value_range), expected)


def test_quantize_keeps_the_shape():
    assert tb.quantize(BYTES.reshape(1, 2, 2), 2).tolist() == [[[0, 0], [1, 1]]]
    assert tb.quantize([0, 5, 10], 4).dtype == np.uint8
    assert tb.quantize([], 4).shape == (0,)
    for form in (pd.DataFrame, scipy.sparse.csr_array):
        assert tb.quantize(form(BYTES), 4).tolist() == [[0, 1], [3, 3]]
    with pytest.raises(ValueError, match="infinity"):
        tb.quantize([0, np.inf], 4, (0, 1))


def test_unstored_cells_have_the_level_of_zero(rng, sparse_route):
    X, y = scipy.sparse.random_array((50, 4), density=0.3, format="csr"), rng.integers(0, 2, 50)
    X.data -= 0.5
    dense, sparse = (
        tb.CategoricalNB(levels=5).fit(A, y).predict_proba(A) for A in (X.toarray(), X)
    )
    assert_close(sparse, dense)


def test_the_range_of_bytes():
    model = tb.CategoricalNB(levels=4).partial_fit(BYTES, [0, 1])
    np.testing.assert_array_equal(model.value_range_, [[0, 0], [255, 255]])
    assert_close(model.predict_proba(BYTES.astype(float)), model.predict_proba(BYTES))
    for call in (model.predict, lambda X: model.partial_fit(X, [0, 1])):
        with pytest.raises(ValueError, match="taken from uint8"):
            call(BYTES / 255)
    with pytest.raises(ValueError, match="Pass value_range"):
        tb.CategoricalNB(levels=4).partial_fit(BYTES / 255, [0, 1])


def test_one_level_for_all_values_warns():
    with pytest.warns(UserWarning, match="one level"):
        tb.CategoricalNB(levels=16, value_range=(0, 255)).fit(BYTES / 255, [0, 1])
    with pytest.warns(UserWarning, match="one level"):
        assert (
            tb.CategoricalNB(levels=16).fit([[3.0], [3.0]], [0, 1]).predict_proba([[9]])[0, 0]
            == 0.5
        )


def test_priors_give_map_tables():
    X, y = [[1, 0], [1, 2], [0, 2]], [0, 0, 0]
    rates = np.exp(tb.BernoulliNB(alpha=tb.Beta(3, 2)).fit(X, y).feature_log_prob_)
    assert_close(rates, [[tb.Beta(3, 2).update(2, 1).mode] * 2])
    shares = np.exp(tb.MultinomialNB(alpha=tb.Dirichlet([2, 5])).fit(X, y).feature_log_prob_)
    assert_close(shares, [tb.Dirichlet([2, 5]).update([2, 4]).mode])
    prior = tb.Dirichlet([1, 2, 4])
    tables = np.exp(tb.CategoricalNB(alpha=prior).fit(X, y).feature_log_prob_)
    assert_close(tables, [[prior.update([1, 2, 0]).mode], [prior.update([1, 0, 2]).mode]])
    words = tb.CategoricalNB(alpha=prior).fit([["c"], ["a"], ["b"], ["c"]], [0] * 4)
    assert_close(np.exp(words.feature_log_prob_[0]), [prior.update([1, 1, 2]).mode])
    with pytest.raises(ValueError, match="column 1 has 3"):
        tb.CategoricalNB(alpha=tb.Dirichlet([2, 2])).fit(X, y)


def test_a_one_sided_beta_leaves_zero_factors():
    model = tb.BernoulliNB(alpha=tb.Beta(2, 1)).fit([[1], [0]], [0, 1])
    assert_close(model.predict_proba([[0], [1]]), [[0, 1], [2 / 3, 1 / 3]])


def test_priors_on_their_own():
    assert_close(tb.Dirichlet([1, 3]).mean, [0.25, 0.75])
    assert tb.Dirichlet(2).update([1, 0]) == tb.Dirichlet(np.array([3, 2]))
    with pytest.raises(dataclasses.FrozenInstanceError):
        tb.Beta(1, 2).a = 5
    for misuse, match in (
        (lambda: tb.Beta(0, 1), "a must be"),
        (lambda: tb.Beta(1, 1).mode, "no single mode"),
        (lambda: tb.Beta(0.5, 3).mode, "no single mode"),
        (lambda: tb.Beta(1, 1).update(-1, 0), "successes"),
        (lambda: tb.Dirichlet([1, np.nan]), "concentration"),
        (lambda: tb.Dirichlet(2).mean, "how many levels"),
        (lambda: tb.Dirichlet([1, 2]).update([1, 2, 3]), "one entry per level"),
    ):
        with pytest.raises(ValueError, match=match):
            misuse()


def test_bytes_keep_their_range_in_every_container():
    column = np.array([[0], [100]], dtype=np.uint8)
    unsorted = scipy.sparse.coo_array((column[1], ([1], [0])), (2, 1))
    for X in (unsorted, pd.DataFrame(column).astype(pd.SparseDtype(np.uint8, 0))):
        assert tb.CategoricalNB(levels=4).fit(X, [0, 1]).value_range_ == (0, 255)
    np.testing.assert_array_equal(
        tb.quantize(pd.Series([0, 100, None], dtype="UInt8"), 4), [0, 1, np.nan]
    )


def test_a_sizeable_first_batch_in_one_level_warns():
    with pytest.warns(UserWarning, match="one level"):
        tb.CategoricalNB(levels=4, value_range=(0, 255)).partial_fit(np.ones((20, 2)), [0, 1] * 10)


GRADES = ["low", "mid", "high", "extreme"]
ORDERED = {
    "pandas": lambda cells: pd.DataFrame({"a": pd.Categorical(cells, GRADES, ordered=True)}),
    "polars": lambda cells: pl.DataFrame({"a": cells}, {"a": pl.Enum(GRADES)}),
    "arrow": lambda cells: pa.Table.from_pandas(ORDERED["pandas"](cells)),
    "arrow in pandas": lambda cells: ORDERED["arrow"](cells).to_pandas(types_mapper=pd.ArrowDtype),
}


def shown_levels(model):
    levels = [level for level in model.scorecard()["level"] if level in (*GRADES, "a new one")]
    return list(dict.fromkeys(levels))


@pytest.mark.parametrize("form", ORDERED.values(), ids=ORDERED)
@pytest.mark.parametrize("make", [tb.MixedNB, tb.CategoricalNB])
def test_levels_are_shown_in_the_order_of_their_dtype(make, form, tmp_path):
    first, second, y = form(["extreme", "low"]), form(["high", "mid"]), [0, 1]
    model = make().fit(first, y)
    assert shown_levels(model) == ["low", "extreme"]
    assert shown_levels(tb.merge([model, make().fit(second, y)])) == GRADES
    model.save(tmp_path / "model")
    model = tb.load(tmp_path / "model").partial_fit(pd.DataFrame({"a": ["a new one", "mid"]}), y)
    assert shown_levels(model) == ["low", "mid", "extreme", "a new one"]
    model.forget(first, y).save(tmp_path / "model")
    assert b"extreme" not in (tmp_path / "model").read_bytes()
    model.partial_fit(second, y).partial_fit(first, y)
    assert shown_levels(model) == [*GRADES, "a new one"]


def test_the_attributes_and_a_prior_go_by_sorted_levels_in_any_dtype():
    cells, y = [*GRADES, "low", "low", "mid"], [0, 1, 0, 1, 0, 0, 1]
    ordered, plain = (
        tb.CategoricalNB(alpha=tb.Dirichlet([1, 2, 3, 4])).fit(X, y)
        for X in (ORDERED["pandas"](cells), pd.DataFrame({"a": cells}))
    )
    assert ordered.categories_[0].tolist() == sorted(GRADES)
    assert ordered.category_count_[0].tolist() == plain.category_count_[0].tolist()
    assert_close(ordered.feature_log_prob_[0], plain.feature_log_prob_[0])
