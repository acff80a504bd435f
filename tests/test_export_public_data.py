"""Exports agree with Python on the public tables, with gaps and unseen levels put in."""

import numpy as np
import pytest

import tallybayes as tb
from bench import public_data

from .runtimes import RUNTIMES, assert_agrees, opened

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
    # In DuckDB and SQLite, no table can have both this column of "vehicle" and Sc.Var.Maxis.
    names = {"Sc.Var.maxis": "Sc.Var.minor"}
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


def test_auto(runtime, tables, data_folder):
    """The largest networks take databases many seconds to read, so only ONNX gets them all."""
    few = ("breast-cancer", "house-votes", "hpc_data", "mushroom", "penguins", "stackoverflow")
    for X, X_test, y in map(tables.get, tables if runtime.name == "onnx" else few):
        assert_agrees(runtime, tb.AutoNB().fit(X, y), X_test)
    X, X_test, y, _ = public_data.adult(data_folder)
    assert_agrees(runtime, tb.AutoNB().fit(X, y), spoiled(X_test, np.random.default_rng(0)))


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
