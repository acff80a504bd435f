"""Exports agree with Python on the public tables, with gaps and unseen levels put in."""

import numpy as np
import pytest

import tallybayes as tb
from bench import public_data
from tests.helpers.runtimes import DATABASES, RUNTIMES, assert_agrees, opened

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:No value in")]
N_ROWS = 200


def spoiled(X, rng):
    X = X.head(N_ROWS).reset_index(drop=True)
    for name in X.select_dtypes(exclude=["number", "bool"]):
        X.loc[rng.random(len(X)) < 0.05, name] = "never seen"
    return X.mask(rng.random(X.shape) < 0.05)


@pytest.fixture(scope="module")
def tables(data_folder):
    rng = np.random.default_rng(0)

    def names(name):
        """DuckDB and SQLite cannot hold both Skew.maxis and Skew.Maxis, which "vehicle" has."""
        return name.replace(".maxis", ".minor")

    return {
        name: (X.rename(columns=names), spoiled(X_test.rename(columns=names), rng), y)
        for name, (X, X_test, y, _) in public_data.tables(data_folder / "tables").items()
    }


@pytest.fixture(params=RUNTIMES)
def runtime(request):
    with opened(request.param) as runtime:
        yield runtime


def test_mixed_tables(runtime, tables):
    assert len(tables) == 22
    for X, X_test, y in tables.values():
        assert_agrees(runtime, tb.MixedNB().fit(X, y), X_test)


def test_auto_in_onnx(tables):
    with opened("onnx") as runtime:
        for X, X_test, y in tables.values():
            assert_agrees(runtime, tb.AutoNB().fit(X, y), X_test)


@pytest.mark.parametrize("name", DATABASES)
def test_auto_in_sql(name, tables, data_folder):
    """Only some tables, as the largest networks take a database many seconds to read."""
    with opened(name) as database:
        for X, X_test, y in map(tables.get, ("house-votes", "penguins", "stackoverflow", "wine")):
            assert_agrees(database, tb.AutoNB().fit(X, y), X_test)
        X, X_test, y, _ = public_data.adult(data_folder)
        assert_agrees(database, tb.AutoNB().fit(X, y), spoiled(X_test, np.random.default_rng(0)))


def test_other_models(runtime, tables):
    for name, model in [
        ("adult", tb.NaiveBayesCV(tb.MixedNB(numbers="gaussian"), alphas=[1])),
        ("mushroom", tb.CategoricalNB(alpha=0)),
        ("digits", tb.CategoricalNB(levels=4, max_features=30)),
        ("digits", tb.BernoulliNB(binarize=7.5)),
        ("digits", tb.MixedNB(numbers="poisson")),
        ("wdbc", tb.GaussianNB()),
    ]:
        X, X_test, y = tables[name]
        assert_agrees(runtime, model.fit(X, y), X_test)
    X, X_test, y = tables["spam"]
    for model in (tb.MultinomialNB(), tb.ComplementNB(norm=True)):
        assert_agrees(runtime, model.fit(X, y), X_test.fillna(0))
