"""AutoNB's exports: columns that depend on others, and missing cells that are evidence."""

import numpy as np
import pandas as pd
import pytest

import tallybayes as tb
from tallybayes.export import to_onnx, to_sql
from tests.helpers.cases import assert_close
from tests.helpers.runtimes import RUNTIMES, assert_agrees, feed_of, opened, session_of


@pytest.fixture(params=RUNTIMES)
def runtime(request):
    with opened(request.param) as runtime:
        yield runtime


def entangled(seed, n_rows=3000, n_cities=20, gaps=("size", "colour", "flag")):
    """The class lies in how columns go together, and in whether `colour` is missing."""
    rng = np.random.default_rng(seed)
    city, size, colour = (
        rng.integers(0, n_cities, n_rows),
        rng.random(n_rows),
        rng.integers(0, 2, n_rows),
    )
    flag, code = rng.random(n_rows) < 0.5, rng.integers(0, 2 + seed, n_rows)
    y = (city + colour + (size > 0.5)) % 2 + (flag ^ (code > 0))
    X = pd.DataFrame(
        {
            "city": [f"city {chr(65 + k)}" for k in city],
            "size": size,
            "colour": np.where((y == 2) & (size < 0.3), None, np.array(["red", "blue"])[colour]),
            "flag": pd.array(flag, dtype="boolean"),
            "code": code,
            "near": size + rng.normal(0, 0.1, n_rows),
            "id": [f"row{seed}x{k}" for k in range(n_rows)],
            "empty": np.nan,
            "skipped": 1,
        }
    )
    for name in gaps:
        X[name] = X[name].mask(rng.random(n_rows) < 0.05)
    return X, y


KINDS = {"code": "categorical", "skipped": "ignore"}
QUERIES = entangled(1, 400, 24, ("city", "size", "colour", "flag", "code", "near"))[0]
QUERIES.loc[::11, "colour"] = "green"


@pytest.mark.parametrize(
    "params", [{}, {"max_parents": 0}, {"max_parents": 1}, {"class_prior": [0, 0.4, 0.6]}]
)
def test_gaps_and_unseen_levels_in_children_and_parents(runtime, params):
    model = tb.AutoNB(KINDS, **params).fit(*entangled(0))
    assert any(model.parents_.values()) == (model.max_parents > 0)
    assert_agrees(runtime, model, QUERIES)


def test_categories_that_came_later(runtime):
    model = tb.AutoNB(KINDS).fit(*entangled(0)).update(*entangled(2, 500, 22))
    assert_agrees(runtime, model, QUERIES)


@pytest.mark.filterwarnings("ignore:No value in column 'colour'")
def test_a_column_whose_categories_were_all_forgotten(runtime):
    X, y = entangled(0)
    has_colour = X["colour"].notna().to_numpy()
    for model in (tb.AutoNB(KINDS), tb.MixedNB(KINDS | {"id": "ignore"})):
        model.fit(X, y).forget(X[has_colour], y[has_colour])
        assert_agrees(runtime, model, QUERIES)


def test_an_array_and_one_class(runtime, rng):
    X = rng.integers(0, 2, (300, 4)).astype(float)
    assert_agrees(runtime, tb.AutoNB({3: "categorical"}).fit(X, X[:, 0] != X[:, 1]), X)
    assert_agrees(runtime, tb.AutoNB().fit(X, ["only"] * 300), X)


@pytest.mark.parametrize("spelling", ["", None, np.nan, pd.NA])
def test_onnx_takes_the_usual_spellings_of_missing_text(spelling):
    model = tb.AutoNB(KINDS).fit(*entangled(0))
    graph = to_onnx(model)
    feed = feed_of(graph, QUERIES)
    assert list(feed) == list(QUERIES.columns.drop("skipped"))
    feed["colour"][feed["colour"] == ""] = spelling
    assert_close(session_of(graph).run(None, feed)[1], model.predict_proba(QUERIES))


def test_raw_text_is_refused():
    X = pd.DataFrame({"note": [f"{word} number {k}" for k in range(50) for word in ("win", "see")]})
    model = tb.AutoNB({"note": "text"}).fit(X, [0, 1] * 50)
    for export in (to_onnx, lambda model: to_sql(model, "rows")):
        with pytest.raises(ValueError, match="'note': it reads raw text"):
            export(model)
