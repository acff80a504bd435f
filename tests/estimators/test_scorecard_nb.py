"""ScorecardNB as users meet it."""

import copy
import datetime

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import tallybayes as tb
from bench.measure import traced_bytes
from bench.scorecard import SMALL, TEN, result, tables
from tests.helpers.cases import assert_close
from tests.helpers.contract import loaded, saved, whole_state
from tests.helpers.loans import along, card_of, loans

X, Y = loans()
NEW, TRUTH = loans(seed=1)
COLUMNS = [
    "feature",
    "bin",
    "rows",
    "events",
    "event_rate",
    "woe",
    "information_value",
    "weight",
    "points",
]
# The edge of "up to 8.5" and of "2 to 8.5", and the one value of "8".
UPPER_EDGE = r"^(?!over).*?(-?[\d.,]+)$"


@pytest.fixture(scope="module")
def fitted():
    return tb.ScorecardNB(special={"months": [-7]}).fit(X, Y)


@pytest.fixture
def model(fitted):
    return copy.deepcopy(fitted)


def edges_of(model, feature):
    found = card_of(model, feature).index.str.extract(UPPER_EDGE)[0].dropna()
    return found.str.replace(",", "").astype(float).to_numpy()


@parametrize_with_checks([tb.ScorecardNB()])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


# The card


def test_the_card_is_a_recount_of_the_rows(model):
    card = card_of(model)
    assert list(card) == COLUMNS
    assert card.feature.unique().tolist() == [name for name in X if name != "noise"]
    assert (card.groupby("feature")[["rows", "events"]].sum() == [len(Y), Y.sum()]).all(axis=None)
    income = card_of(model, "income")
    bins = np.where(X.income.isna(), -1, edges_of(model, "income").searchsorted(X.income))
    rows, events = (np.bincount(bins % len(income), weights) for weights in (None, Y))
    assert income.index[-1] == "(missing)"
    assert_close(income[["rows", "events", "event_rate"]].T, [rows, events, events / rows])
    shares = events / events.sum(), (rows - events) / (rows - events).sum()
    np.testing.assert_allclose(income.woe, np.log(shares[0] / shares[1]), atol=0.1)
    assert_close(income.information_value, (shares[0] - shares[1]) * income.woe)
    assert np.ptp(card.points + 20 / np.log(2) * card.weight * card.woe) < 1e-9
    assert pl.DataFrame(model.scorecard()).dtypes == [pl.String] * 2 + [pl.Float64] * 7


def test_shapes_are_found(model):
    rates = {name: np.diff(card_of(model, name).event_rate) for name in ("debt", "age", "income")}
    assert (rates["debt"] > 0).all()
    assert (rates["income"][:-1] < 0).all()
    assert np.sign(rates["age"][[0, -1]]).tolist() == [-1, 1]
    regions = card_of(model, "region").index
    assert regions[-1] == "isles"
    assert sorted(", ".join(regions).split(", ")) == sorted(X.region.unique())
    assert card_of(model, "owner").index.tolist() == ["False", "True"]
    assert roc_auc_score(TRUTH, -model.points(NEW)) > 0.78


def test_points_are_those_of_the_bins(model):
    row = {
        "debt": 0,
        "age": 99,
        "months": -7,
        "income": None,
        "region": "isles",
        "owner": True,
        "noise": 0,
    }
    places = {"debt": 0, "age": -1, "months": -1, "income": -1, "region": -1, "owner": 1}
    by_feature = [card_of(model, name).points.iloc[place] for name, place in places.items()]
    assert_close(model.points(row), [sum(by_feature)])
    assert model.explain(row).bins[2] == card_of(model, "months").index[-1] == "-7 (special)"


@pytest.mark.parametrize("scale", [(600, 50, 20), (-3, 0.25, 0.5)])
@pytest.mark.parametrize("prior", [None, [0.98, 0.02]])
def test_the_scale_means_what_it_says(scale, prior):
    base, odds, double = scale
    model = tb.ScorecardNB(
        base_points=base, base_odds=odds, double_points=double, class_prior=prior
    ).fit(X, Y)
    proba = model.predict_proba(NEW)
    assert_close(proba[:, 0] / proba[:, 1], odds * 2 ** ((model.points(NEW) - base) / double))
    assert_close(proba, tb.ScorecardNB(class_prior=prior).fit(X, Y).predict_proba(NEW), 0)


def test_unseen_categories_and_new_gaps_are_no_evidence():
    has_gap = np.arange(len(Y)) % 9 < 1 + 2 * Y
    model = tb.ScorecardNB().fit(X.assign(region=X.region.mask(has_gap)), Y)
    rows = NEW[:2].assign(region=["moon", None], debt=np.nan)
    odds = model.contributions(rows, label=1, against=0)
    missing = card_of(model, "region").loc["(missing)"]
    assert_close(odds[:, [0, 4]], [[0, 0], [0, missing.weight * missing.woe]])
    assert missing.woe > 0.5
    assert [model.explain(rows[k : k + 1]).skipped[4] for k in range(2)] == [True, False]
    assert_close(model.points(rows.to_dict("records")), model.points(rows))


def test_a_card_without_features_gives_the_prior():
    model = tb.ScorecardNB().fit(np.ones((50, 2)), np.arange(50) < 10)
    assert card_of(model).shape == (0, len(COLUMNS))
    assert_close(model.points([[1, 2]]), [600 + 20 * np.log2(4 / 50)])
    assert model.reasons([[1, 2]], 2).tolist() == [[None, None]]
    assert_close(loaded(saved(model)).predict_proba([[1, 2]]), [[0.8, 0.2]])


def test_reasons_are_the_largest_losses(model):
    odds = pd.DataFrame(model.contributions(NEW, label=1, against=0)[:, :-1], columns=list(X))
    card = card_of(model)
    losses = (odds - (card.weight * card.woe).groupby(card.feature).min()).dropna(axis=1)
    reasons = model.reasons(NEW, 8)
    assert reasons.shape == (len(NEW), 8)
    for row in range(200):
        own = losses.iloc[row].loc[lambda loss: loss > 1e-12].sort_values(ascending=False)
        assert reasons[row].tolist() == [*own.index, *[None] * (8 - len(own))]
    assert model.reasons(NEW).tolist() == reasons[:, :4].tolist()
    stream = pa.Table.from_pandas(NEW).to_reader(999)
    assert model.reasons(stream, 8).tolist() == reasons.tolist()
    region = card_of(model, "region").index[0].split(", ")[0]
    age = np.argmax(along(model, X, "age", np.arange(99)))
    best = {
        "debt": 0,
        "age": age,
        "months": -7,
        "income": 1e9,
        "region": region,
        "owner": False,
        "noise": 9,
    }
    assert model.reasons(best, 2).tolist() == [["owner", None]]


def test_sparse_rows_have_points_and_reasons():
    values = X[["debt", "owner", "months", "income"]].to_numpy(float)
    model, sparse = tb.ScorecardNB().fit(values, Y), scipy.sparse.csr_array(values)
    assert_close(model.points(sparse), model.points(values))
    assert model.reasons(sparse).tolist() == model.reasons(values).tolist()


# Bins


def test_given_edges_include_themselves():
    model = tb.ScorecardNB(max_bins=2, edges={"age": [10, 25, 40, 60]}).fit(X, Y)
    card = card_of(model, "age")
    assert card.index.tolist() == ["up to 10", "11 to 25", "26 to 40", "41 to 60", "over 60"]
    assert card.rows.tolist() == np.bincount(np.searchsorted([10, 25, 40, 60], X.age)).tolist()
    assert card.woe.iloc[0] == 0
    points = along(model, X, "age", [25, np.nextafter(25, 26), 40, 41])
    assert_close(np.diff(points), np.diff(card.points.iloc[[1, 2, 2, 3]]))


@pytest.mark.parametrize("edges", [None, {"months": [20, 50, 90]}])
def test_special_codes_stand_outside_the_order(edges):
    special = {"months": [50, -7, -8], "region": ["west", "moon"]}
    model = tb.ScorecardNB(monotonic={"months": -1}, special=special, edges=edges).fit(X, Y)
    card = card_of(model, "months")
    assert card.index[-3:].tolist() == ["50 (special)", "-7 (special)", "-8 (special)"]
    assert card.rows[-3:].tolist() == [(X.months == 50).sum(), (X.months == -7).sum(), 0]
    assert card_of(model, "region").rows["west (special)"] == (X.region == "west").sum()
    points = along(model, X, "months", [-9, -7.5, 0, 49, 51, 119, -7])
    assert (np.diff(points[:-1]) >= 0).all()
    assert points[-1] > points[0] == points[1] == points[2]
    assert_close(loaded(saved(model)).points(NEW), model.points(NEW), 0)


def test_learned_edges_are_round(model):
    assert (edges_of(model, "income") % 100 == 0).all()
    assert (edges_of(model, "age") % 1 == 0).all()
    debt = edges_of(model, "debt")
    assert len(debt) > 4
    assert (debt == debt.round(2)).all()
    assert np.mean(debt == debt.round(1)) >= 0.5


def test_float32_falls_into_the_same_bins(model):
    narrow = X.astype({"debt": np.float32})
    assert_close(model.points(narrow), model.points(X), 0)
    model.fit(narrow, Y)
    assert_close(model.points(narrow), model.points(X), 0)


@pytest.mark.parametrize("unit", [1e-300, 1e-9, 1e15, 1e300])
def test_numbers_of_any_size_get_bins(unit):
    model = tb.ScorecardNB().fit(X[["debt"]] * unit, Y)
    assert roc_auc_score(TRUTH, -model.points(NEW[["debt"]] * unit)) > 0.65


def test_dates_are_cut_at_days():
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(Y)) * 14, "h")
    rows, y = pd.DataFrame({"opened": times}), Y | (np.arange(len(Y)) % 4000 > 3000)
    assert card_of(tb.ScorecardNB().fit(rows, y)).bin.str.fullmatch(r"[a-z\d -]+( 00:00:00)?").all()
    for edge in ("2028-10-01", datetime.date(2028, 10, 1), np.datetime64("2028-10-01")):
        model = loaded(saved(tb.ScorecardNB(edges={"opened": [edge]}).fit(rows, y)))
        assert card_of(model).rows[0] == (times <= "2028-10-01").sum()


# Later rows


def test_later_rows_keep_the_bins_and_place_new_categories(model, fitted):
    before, later = card_of(model), NEW.assign(region=np.where(TRUTH, "moon", NEW.region))
    after = card_of(model.update(later, TRUTH))
    assert after.bin.str.removesuffix(", moon").tolist() == before.bin.tolist()
    assert card_of(model, "region").index[-1] == "isles, moon"
    assert (after.groupby("feature").rows.sum() == 2 * len(Y)).all()
    assert_close(model.forget(later, TRUTH).points(NEW), fitted.points(NEW))
    assert_close(model.decay(0.1).points(NEW), fitted.points(NEW))


def test_a_forgotten_category_leaves_no_trace(model):
    leaves = (X.region == "isles").to_numpy()
    model = loaded(saved(model.forget(X[leaves], Y[leaves])))
    assert "isles" not in str(model.scorecard()) + str(model._snapshot())
    assert model.contributions(X[leaves][:1])[0, 4] == 0


def test_without_all_its_rows_it_is_not_fitted(model):
    assert not hasattr(model.forget(X, Y), "classes_")


def test_leave_one_out_is_forgetting_each_row(model):
    found = tb.loo_predict_proba(model, X, Y)
    for row in (slice(k, k + 1) for k in range(8)):
        rest = copy.deepcopy(model).forget(X[row], Y[row])
        assert_close(found[row], rest.predict_proba(X[row]), 1e-6)


@pytest.mark.parametrize("sample_rows", [2**17, 2**11])
def test_dask(model, sample_rows, monkeypatch):
    monkeypatch.setattr("tallybayes.dask.weighted.SAMPLE_ROWS", sample_rows)
    found = tb.dask.fit(model, dd.from_pandas(X.assign(y=Y), 4), "y")
    assert (card_of(found).groupby("feature").rows.sum() == len(Y)).all()
    expected = log_loss(TRUTH, model.predict_proba(NEW))
    assert log_loss(TRUTH, found.predict_proba(NEW)) == pytest.approx(expected, abs=0.004)


@pytest.mark.slow
def test_ten_million_rows_take_bounded_memory():
    rng = np.random.default_rng(0)
    values = rng.random((10_000_000, 8), np.float32)
    y, model = values[:, 0] > rng.random(len(values), np.float32), tb.ScorecardNB(n_threads=1)
    assert traced_bytes(lambda: model.fit(values, y)) < 16 * len(y) + 2**26
    assert card_of(model, "x0").rows.sum() == len(y)


@pytest.mark.slow
def test_public_tables(data_folder):
    """optbinning has 0.819, 0.328 and 1,164 rows on the ten, and 0.879 and 0.387 on the small."""

    def results(names, n_splits):
        by_name = tables(data_folder, names, n_splits)
        assert len(by_name) == len(names)
        return np.transpose([result(tb.ScorecardNB, splits) for splits in by_name.values()])

    auc, loss, n_rows, _ = results(TEN, 1)
    assert (auc.mean() > 0.826, loss.mean() < 0.3185, n_rows.sum() <= 700) == (True,) * 3
    auc, loss, *_ = results(SMALL, 3)
    assert (auc.mean() > 0.879, loss.mean() < 0.387) == (True,) * 2


# Rows that repeat, come in groups and hold rare values


def test_the_weights_are_not_learned_on_the_rows_that_chose_the_bins(rng):
    """Grouped by their own labels, 300 random categories look like strong evidence."""
    for _ in range(3):
        codes = pd.Categorical(rng.integers(0, 300, len(X)))
        model = tb.ScorecardNB().fit(X.assign(code=codes), Y)
        assert (card_of(model, "code").weight < 0.15).all()


def customers(rng, n_customers, n_each):
    z = rng.normal(size=(n_customers, 8))
    y = rng.random(n_customers) < expit(z[:, 0] + z[:, 1] / 2)
    who = np.arange(n_customers).repeat(n_each)
    rows = pd.DataFrame(z[who]).add_prefix("z").assign(noise=rng.normal(size=len(who)))
    return rows, y[who], who


@pytest.mark.parametrize("how", ["in order", "shuffled", "groups"])
@pytest.mark.parametrize("n_customers", [200, 2000])
@pytest.mark.filterwarnings("ignore:No value in")
def test_a_customers_rows_do_not_vouch_for_each_other(rng, how, n_customers):
    rows, y, who = customers(rng, n_customers, 10)
    order = np.arange(len(y)) if how == "in order" else rng.permutation(len(y))
    rows, groups = rows.assign(who=pd.Categorical(who)), who[order] if how == "groups" else None
    model = tb.ScorecardNB().fit(rows.iloc[order], y[order], groups=groups)
    new, truth, _ = customers(rng, 4000, 1)
    # The best possible is 0.59, and a coin has 0.69.
    limit = 0.61 if n_customers > 1000 else 0.66
    assert log_loss(truth, model.predict_proba(new.assign(who=-1))) < limit


def test_products_that_recur_are_learned(rng):
    sku = rng.integers(0, 200, 6000)
    rows = pd.DataFrame({"sku": [f"p{k}" for k in sku], "price": rng.random(200)[sku]})
    model = tb.ScorecardNB().fit(rows, sku % 2)
    assert log_loss(sku % 2, model.predict_proba(rows)) < 0.05


def test_a_table_of_frequencies_is_its_rows():
    model = tb.ScorecardNB().fit([[0], [0], [1], [1]], [*"ABAB"], [900, 100, 100, 900])
    assert 0.88 < model.predict_proba([[0]])[0, 0] < 0.92


def test_heavy_rows_are_no_more_evidence_than_light_ones(rng):
    values = rng.integers(0, 3, (5500, 5))
    y = rng.random(5500) < expit(values[:, 0] - 1)
    model = tb.ScorecardNB().fit(values[:500], y[:500], rng.integers(100, 3000, 500))
    assert log_loss(y[500:], model.predict_proba(values[500:])) < 0.66
    scaled = tb.ScorecardNB().fit(X, Y, np.full(len(Y), 2.0**-20))
    assert_close(scaled.points(NEW), tb.ScorecardNB().fit(X, Y).points(NEW), 1e-6)


@pytest.mark.parametrize(("column", "value"), [("debt", np.nan), ("region", "moon")])
@pytest.mark.parametrize("by_update", [False, True])
def test_one_odd_row_says_little(model, column, value, by_update):
    odd, rows = X[:1].assign(**{column: value}), NEW.assign(**{column: value})
    before = np.mean(model.predict(rows.assign(**{column: np.nan})) == TRUTH)
    if by_update:
        model.update(odd, [1])
    else:
        model.fit(pd.concat([X, odd]), np.append(Y, 1))
    assert model.score(rows, TRUTH) > before - 0.02


# Refusals

BAD_PARAMETERS = [
    ({"edges": {"age": [40, 25]}}, "edges of column 'age' are out of order"),
    ({"edges": {"age": [25, 25]}}, "out of order"),
    ({"edges": {"age": [25, np.nan]}}, "NaN"),
    ({"edges": {"age": [25, np.inf]}}, "infinity"),
    ({"edges": {"age": []}}, "'edges'"),
    ({"edges": {"age": 25}}, "'edges'"),
    ({"edges": {"age": [[1, 2], [3]]}}, "'edges'"),
    ({"edges": {"age": range(500)}}, "1 to 100"),
    ({"edges": {"age": ["young"]}}, "ISO 8601"),
    ({"edges": {"age": ["2024-01-01"]}}, "dates for column 'age', which holds numbers"),
    ({"edges": [25, 40]}, "'edges'"),
    ({"edges": {"region": [1]}}, "'region', which holds categories"),
    ({"edges": {"Age": [1]}}, "edges names the column 'Age', which X does not have"),
    ({"monotonic": {"region": 1}}, "'region', which holds categories"),
    ({"monotonic": {"age": 1}, "kinds": {"age": "categorical"}}, "holds categories"),
    ({"monotonic": {"age": 1}, "kinds": {"age": "ignore"}}, "ignore"),
    ({"monotonic": {"age": 1, 1: -1}}, "both 1 and -1"),
    ({"monotonic": {"age": 2}}, "'monotonic'"),
    ({"monotonic": {"age": "up"}}, "'monotonic'"),
    ({"monotonic": {"dept": 1}}, "monotonic names the column 'dept'"),
    ({"special": {"month": [-7]}}, "special names the column 'month'"),
    ({"special": {"months": ["-7"]}}, "which holds numbers"),
    ({"special": {"months": [-7, -7.0]}}, "distinct"),
    ({"special": {"months": [None]}}, "None"),
    ({"special": {"region": [1]}}, "categories are text"),
    ({"special": {"region": "west"}}, "'special'"),
    ({"kinds": {"region": "text"}}, "free text in column 'region'. Use AutoNB"),
    ({"max_bins": 1}, "'max_bins'"),
    ({"max_bins": 2.5}, "'max_bins'"),
    ({"min_share": 0.6}, "'min_share'"),
    ({"base_points": np.nan}, "'base_points'"),
    ({"base_odds": 0}, "'base_odds'"),
    ({"double_points": -20}, "'double_points'"),
    ({"class_prior": [1, 0]}, "infinite"),
]


@pytest.mark.parametrize(("parameters", "message"), BAD_PARAMETERS, ids=str)
def test_bad_parameters_change_nothing(model, fitted, parameters, message):
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(X[:200], Y[:200])
    assert_close(model.points(NEW[:50]), fitted.points(NEW[:50]), 0)


def test_other_refusals_change_nothing(model):
    before, three = whole_state(model, NEW[:50]), np.arange(len(Y)) % 3
    notes = [f"called about loan number {k} again" for k in range(len(Y))]
    for call, message in (
        (lambda: model.fit(X, three), "3 classes. Use AutoNB"),
        (lambda: model.update(X, three), "3 classes. Use AutoNB"),
        (lambda: model.fit(X, 0 * Y), "only one class"),
        (lambda: model.fit(X, Y, Y), "only one class"),
        (lambda: model.forget(X[Y == 1], Y[Y == 1]), "only one class"),
        (lambda: model.fit(X.assign(note=notes), Y), "free text in column 'note'. Use AutoNB"),
        (lambda: model.reasons(X, 0), "'n'"),
        (lambda: model.reasons(X, None), "'n'"),
        (lambda: model.points(X.assign(debt=np.inf)), "infinity"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
        assert whole_state(model, NEW[:50]) == before
