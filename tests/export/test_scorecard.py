"""A scorecard in ONNX, and as a query that people read."""

import datetime
import re

import numpy as np
import pandas as pd
import pytest

import tallybayes as tb
from tallybayes.export import to_sql
from tests.helpers.cases import assert_close
from tests.helpers.loans import card_of, loans
from tests.helpers.runtimes import DATABASES, RUNTIMES, opened

X, Y = loans(2000)
AWKWARD = ["it's", 'a "b"', "x\n-- y", "'); DROP TABLE rows; --", "back\\slash é"]
pytestmark = pytest.mark.filterwarnings("ignore:No value in")


@pytest.fixture(scope="module", params=RUNTIMES)
def runtime(request):
    with opened(request.param) as own:
        yield own


@pytest.fixture(scope="module", params=DATABASES)
def database(request):
    with opened(request.param) as own:
        yield own


def assert_agrees(runtime, model, rows):
    labels, numbers = runtime.predict(model, rows)
    assert labels == model.predict(rows).tolist()
    assert_close(numbers[:, :2], model.predict_proba(rows))
    if runtime.name != "onnx":
        np.testing.assert_allclose(numbers[:, 2], model.points(rows), 0, 1e-7)


@pytest.mark.parametrize("labels", [(0, 1), (False, True), ("it's fine", "late"), (2.0, 7.0)])
def test_it_agrees(runtime, labels):
    special = {"months": [-7, 50], "region": ["west"]}
    rows = X.assign(region=X.region.mask(X.age < 22), shop=X.age // 20)
    model = tb.ScorecardNB({"shop": "categorical"}, special=special, edges={"debt": [5.1, 8.3]})
    model.fit(rows, np.array(labels)[Y])
    assert_agrees(runtime, model, rows[:300])
    assert_agrees(runtime, model, rows[:30].assign(region="moon", shop=9, debt=np.nan))


def test_names_and_levels_stay_text(runtime):
    rows = X.assign(region=X.region.map(dict(zip(X.region.unique(), AWKWARD, strict=True))))
    rows.columns = ["points", "valid", "Valid_x", AWKWARD[2], AWKWARD[3], "kept0", "bins"]
    model = tb.ScorecardNB().fit(rows, Y)
    assert card_of(model).feature.nunique() >= 6
    assert_agrees(runtime, model, rows[:200])


def test_no_features_and_a_tie(runtime):
    rows = pd.DataFrame({"a": np.ones(10)})
    assert_agrees(runtime, tb.ScorecardNB().fit(rows, np.arange(10) % 2), rows)


def test_times(runtime):
    if runtime.name == "sqlite":
        pytest.skip("SQLite has no times.")
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(int(age)) for age in X.age]
    rows = pd.DataFrame({"day": days, "batch": [days[int(debt) // 4] for debt in X.debt]})
    model = tb.ScorecardNB({"batch": "categorical"}).fit(rows, Y)
    assert card_of(model).feature.nunique() == 2
    assert_agrees(runtime, model, rows[:200])


def test_a_wide_card(database, rng):
    y = np.arange(90) % 2
    rows = pd.DataFrame(rng.random((90, 150)) < 0.3 + 0.4 * y[:, None]).add_prefix("c")
    model = tb.ScorecardNB().fit(rows, y)
    assert card_of(model).feature.nunique() > 70
    assert_agrees(database, model, rows)


def test_columns_and_refused_rows(database):
    model = tb.ScorecardNB().fit(X, Y)
    database.store(X[:2].assign(debt=[1, np.inf], key=[7, 8]))
    result = database.execute(to_sql(model, "rows", database.name, keep=["key", "age"]))
    names = [column[0] for column in result.description]
    assert names == ["label", "probability_0", "probability_1", "points", "key", "age"]
    first, second = result.fetchall()
    assert type(first[3]) is float
    assert second == (None, None, None, None, 8, X.age[1])
    with pytest.raises(ValueError, match="takes them for one"):
        to_sql(model, "rows", database.name, keep=["points"])


@pytest.mark.parametrize("dialect", DATABASES)
def test_a_line_for_each_bin(dialect):
    model = tb.ScorecardNB(edges={"debt": [5, 8.5]}).fit(X, Y)
    query = to_sql(model, "loans", dialect)
    cases = {name: body for body, name in re.findall(r'CASE\n(.*?)\n  END AS "(\w+)"', query, re.S)}
    assert list(cases) == card_of(model).feature.unique().tolist()
    tests, points = zip(
        *(line.strip().rsplit(" ", 1) for line in cases["debt"].split("\n")), strict=True
    )
    assert tests[1:] == ('WHEN "debt" <= 5 THEN', 'WHEN "debt" <= 8.5 THEN', "ELSE")
    assert_close(list(map(float, points[1:])), card_of(model, "debt").points)
