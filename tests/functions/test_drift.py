"""How far new rows lie from a model's counts."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.exceptions import NotFittedError

import tallybayes as tb
from tests.helpers.cases import assert_close
from tests.helpers.loans import loans

X, Y = loans()
NEW = loans(seed=1)[0]


@pytest.fixture(scope="module", params=[tb.AutoNB, tb.MixedNB, tb.ScorecardNB])
def model(request):
    return request.param().fit(X, Y)


def drift(model, rows):
    return pd.DataFrame(tb.drift(model, rows)).set_index("feature")


def index(before, after):
    before, after = (np.divide(own, np.sum(own)) for own in (before, after))
    return ((after - before) * np.log(after / before)).sum()


def test_like_rows_are_stable(model):
    found = drift(model, X)
    assert list(found) == ["psi", "missing_before", "missing_now", "unseen_now"]
    assert found.index[:6].tolist() == list(X)[:6]
    assert_close(found.psi, np.zeros(len(found)))
    assert_close(found.missing_before, X.isna().mean()[found.index])
    assert drift(model, NEW).psi.between(1e-9, 0.02).all()


def test_the_index_is_that_of_deciles_or_levels(model):
    owners, regions = np.arange(len(NEW)) % 5 > 0, NEW.region.mask(NEW.age < 30, "isles")
    found = drift(model, NEW.assign(debt=NEW.debt + 2, owner=owners, region=regions))
    deciles = X.debt.quantile(np.arange(1, 10) / 10).to_numpy()
    by_decile = (np.bincount(deciles.searchsorted(debt)) for debt in (X.debt, NEW.debt + 2))
    assert found.psi["debt"] == pytest.approx(index(*by_decile), rel=0.15)
    assert_close(found.psi["owner"], index(np.bincount(X.owner), np.bincount(owners)))
    by_region = (own.value_counts().sort_index() for own in (X.region, regions))
    assert_close(found.psi["region"], index(*by_region))
    assert found.psi["age"] < 0.02


def test_gaps_and_unseen_categories(model):
    rows = NEW[:100].assign(region=["moon"] * 30 + [None] * 20 + ["east"] * 50, debt=np.nan)
    found = drift(model, rows)
    assert_close(found.loc[["region", "debt"]].iloc[:, 1:], [[0, 0.2, 0.3], [0, 1, 0]])
    assert found.psi[["region", "debt"]].between(1, 99).all()


def test_any_form_of_rows(model):
    expected = drift(model, NEW)
    stream = pa.Table.from_pandas(NEW).to_reader(999)
    for rows in (pl.from_pandas(NEW), NEW.iloc[:, ::-1], NEW.to_dict("records"), stream):
        assert_close(drift(model, rows), expected)
    assert pl.DataFrame(tb.drift(model, NEW[:1])).dtypes == [pl.String] + [pl.Float64] * 4


@pytest.mark.parametrize("make", [tb.MixedNB, tb.ScorecardNB])
def test_it_follows_the_counts(make):
    model, later = make().fit(X, Y), NEW.assign(region="moon")
    add = model.update if make is tb.ScorecardNB else model.partial_fit
    add(later, Y)
    assert drift(model, later).unseen_now["region"] == 0
    assert_close(drift(model.decay(0.3), pd.concat([X, later])).psi["region"], 0)


def test_many_categories_are_joined(rng):
    first, second = (
        pd.DataFrame({"shop": pd.Categorical(own)}) for own in rng.zipf(1.2, (2, 4000)) % 500
    )
    model = tb.MixedNB().fit(first, Y)
    assert drift(model, second[second.shop.isin(first.shop)]).psi["shop"] < 0.05


def test_only_bins_and_levels_have_a_row():
    notes = [f"{('paid in full', 'never paid a cent')[y]} by number {k}" for k, y in enumerate(Y)]
    rows = X.assign(note=notes)
    kinds = {"debt": "gaussian", "age": "poisson", "months": "ignore", "noise": "ignore"}
    assert drift(tb.MixedNB(kinds).fit(rows, Y), rows).index.tolist() == [
        "income",
        "region",
        "owner",
    ]
    assert "note" not in drift(tb.AutoNB().fit(rows, Y), rows).index
    assert drift(tb.AutoNB().fit(rows[["note"]], Y), rows).shape == (0, 4)


def test_refusals(model):
    with pytest.raises(TypeError, match="AutoNB, MixedNB or ScorecardNB, not GaussianNB"):
        tb.drift(tb.GaussianNB(), X)
    with pytest.raises(NotFittedError):
        tb.drift(type(model)(), X)
    for rows, message in ((X.drop(columns="age"), "age"), (X.assign(debt=np.inf), "infinity")):
        with pytest.raises(ValueError, match=message):
            tb.drift(model, rows)
    with pytest.raises(ValueError, match="0 sample"):
        tb.drift(model, X[:0])
