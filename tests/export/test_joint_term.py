"""The exports of AutoNB's terms for all numbers jointly."""

import numpy as np
import pandas as pd
import pytest

import tallybayes as tb
from tallybayes.export import to_sql
from tests.helpers.joint_cases import joint_part, shapes, spans
from tests.helpers.runtimes import RUNTIMES, assert_agrees, opened


@pytest.fixture(params=RUNTIMES)
def runtime(request):
    with opened(request.param) as runtime:
        yield runtime


def with_weights(model, weights):
    tally = model._fitted_tally()
    all_weights = (*tally.weighting.weights[:-1], np.array(weights))
    return model._become(tally.replace(weighting=tally.weighting._replace(weights=all_weights)))


@pytest.mark.parametrize("weights", [(0.4, 0.6), (1.0, 0.0), (0.0, 1.0), (0.0, 0.0)], ids=str)
@pytest.mark.parametrize("n_rows", [300, 1200])
def test_regions_gaps_and_outliers(runtime, n_rows, weights):
    model, new = tb.AutoNB(class_prior=[0.5, 0, 0.5]).fit(*shapes(n_rows)), shapes(200, 1)[0]
    assert (joint_part(model).directions.n_regions > 1) == (n_rows > 300)
    new.loc[:5, "a"] = [1e300, -50, 5e-324, 0, 6, np.nan]
    new.loc[5, ["b", "c", "idle"]] = np.nan
    assert_agrees(runtime, with_weights(model, weights), new)


@pytest.mark.parametrize("name", [name for name in RUNTIMES if name != "sqlite"])
def test_dates(name):
    rows, y = spans(500)
    rows = (pd.Timestamp("2020-01-01") + rows.apply(pd.to_timedelta, unit="D")).astype("M8[s]")
    with opened(name) as runtime:
        assert_agrees(runtime, tb.AutoNB().fit(rows, y), rows)


def test_they_count_towards_the_limit_of_sql(monkeypatch):
    model = tb.AutoNB().fit(*shapes(1200))
    monkeypatch.setattr("tallybayes.export.sql_query.MAX_NUMBERS", 0)
    sizes = []
    for weights in ((0.0, 0.0), (1.0, 1.0)):
        with pytest.raises(ValueError, match="too large for SQL") as refusal:
            to_sql(with_weights(model, weights), "rows")
        sizes.append(int(str(refusal.value).split()[9].replace(",", "")))
    assert sizes[1] > sizes[0] + 300
