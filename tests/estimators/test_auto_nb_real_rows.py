"""AutoNB on rows that repeat, come in groups and in order, and hold rare values."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import log_loss

import tallybayes as tb
from bench import public_data

seeds = pytest.mark.parametrize("seed", range(3))
unseen_is_meant = pytest.mark.filterwarnings("ignore:No value in column")


def loss_of(model, X, y):
    return log_loss(y, model.predict_proba(X), labels=model.classes_)


def loss_of_shares(y, new_y):
    return log_loss(new_y, np.tile(np.bincount(y) / len(y), (len(new_y), 1)))


def mixed_rows(rng, n_rows):
    """Two columns of numbers and one of categories say something, and three others nothing."""
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    town, shop = rng.integers([4, 30], size=(n_rows, 2)).T
    y = rng.random(n_rows) < expit(1.5 * X["a"] - X["b"] + (town == 1) - 1)
    return X.assign(town=pd.Categorical(town), shop=pd.Categorical(shop)), y.to_numpy(int)


@seeds
@pytest.mark.parametrize(("n_products", "n_rows"), [(200, 15_000), (30, 400), (3000, 40_000)])
def test_a_catalogue_is_learned(seed, n_products, n_rows):
    rng = np.random.default_rng(seed)
    classes, drawn = rng.integers(5, size=n_products), rng.integers(n_products, size=n_rows)
    X = pd.DataFrame({"sku": [f"SKU-{k}" for k in drawn], "name": [f"item {k}" for k in drawn]})
    assert tb.AutoNB().fit(X, classes[drawn]).score(X, classes[drawn]) == 1


@pytest.mark.parametrize("n_times", [1, 3, 50, 2000])
def test_memos_that_recur_are_learned(n_times):
    memos = ["rent of flat", "coffee to go", "monthly pay", "gas bill", "team lunch", "a bonus"]
    X, y = pd.DataFrame({"memo": memos * n_times}), np.arange(6 * n_times) % 3
    assert tb.AutoNB({"memo": "text"}).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("n_classes", [3, 40, 300])
def test_one_example_of_each_class(rng, n_classes):
    y = np.arange(n_classes)
    names = pd.DataFrame({"name": [f"item{k}" for k in y]})
    for X in (rng.normal(size=(n_classes, 12)), names, names.astype("category")):
        assert tb.AutoNB().fit(X, y).score(X, y) == 1


@seeds
@pytest.mark.parametrize(("n_customers", "n_each"), [(2000, 10), (5000, 3)])
def test_customers_do_not_vouch_for_themselves(seed, n_customers, n_each):
    rng = np.random.default_rng(seed)

    def customers(n, n_each):
        z = rng.normal(size=(n, 8))
        y = rng.random(n) < expit(z[:, 0] + z[:, 1] / 2)
        return np.column_stack([z.repeat(n_each, 0), rng.normal(size=n * n_each)]), y.repeat(n_each)

    (X, y), new = customers(n_customers, n_each), customers(8000, 1)
    groups, order = np.arange(n_customers).repeat(n_each), rng.permutation(len(y))
    assert loss_of(tb.AutoNB().fit(X, y), *new) <= 0.64
    assert loss_of(tb.AutoNB().fit(X[order], y[order]), *new) <= 0.64
    assert loss_of(tb.AutoNB().fit(X, y, groups=groups), *new) <= 0.61


@seeds
def test_days_do_not_vouch_for_themselves(seed):
    rng, days = np.random.default_rng(seed), pd.date_range("2024-01-01", "2024-09-30")
    shocks, days = rng.normal(size=len(days)).repeat(200), days.repeat(200)
    x, is_past = rng.normal(size=len(days)), days.month <= 6
    X = pd.DataFrame({"month": days.month, "day": days.day, "weekday": days.day_of_week, "x": x})
    y = rng.random(len(days)) < expit(x - 4.5 + shocks)
    model = tb.AutoNB().fit(X[is_past], y[is_past])
    assert loss_of(model, X[~is_past], y[~is_past]) <= 0.125
    assert 0.6 < model.predict_proba(X[~is_past])[:, 1].mean() / y[~is_past].mean() < 1.6


@seeds
def test_a_survey_is_as_many_rows_as_it_has(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(3, size=(10_500, 5))
    y = rng.random(len(X)) < expit(X[:, 0] - 1)
    model = tb.AutoNB().fit(X[:500], y[:500], rng.integers(100, 3001, 500))
    assert loss_of(model, X[500:], y[500:]) <= 0.66


@pytest.mark.parametrize("scale", [1, 1000])
def test_a_table_of_frequencies_is_its_rows(scale):
    X, y, counts = np.array([[0], [0], [1], [1]]), np.array(list("ABAB")), [900, 100, 100, 900]
    weighted = tb.AutoNB().fit(X, y, np.multiply(counts, scale))
    for model in (weighted, tb.AutoNB().fit(X.repeat(counts, 0), y.repeat(counts))):
        assert 0.88 <= model.predict_proba([[0]])[0, 0] <= 0.92


@seeds
def test_strangers_that_are_equal_by_chance_are_evidence(seed):
    rng = np.random.default_rng(seed)
    levels = np.maximum(rng.integers(-40, 40, 20_000), 0)
    y = rng.random(len(levels)) < np.where(levels > 0, 0.8, 0.1)
    proba = tb.AutoNB({0: "categorical"}).fit(levels[:, None], y).predict_proba(levels[:, None])
    assert_allclose(
        [proba[levels > 0, 1].mean(), proba[levels == 0, 1].mean()], [0.8, 0.1], atol=0.02
    )


@seeds
@pytest.mark.parametrize("n_rows", [400, 3000])
@pytest.mark.parametrize("how", ["twice", "each five times", "with row numbers", "one cell moved"])
def test_copies_and_near_copies_barely_change_the_answers(seed, n_rows, how):
    rng = np.random.default_rng(seed)
    (X, y), (new, new_y) = mixed_rows(rng, n_rows), mixed_rows(rng, 4000)
    rows = np.arange(n_rows).repeat(5) if how == "each five times" else np.tile(range(n_rows), 2)
    more = X.iloc[rows]
    if how == "with row numbers":
        more, new = more.assign(id=range(len(rows))), new.assign(id=len(rows))
    elif how == "one cell moved":
        more = more.assign(d=more["d"] + rng.normal(size=len(rows)))
    once, again = tb.AutoNB().fit(X, y), tb.AutoNB().fit(more, y[rows])
    assert loss_of(again, new, new_y) < 1.05 * loss_of(once, new, new_y)
    assert np.abs(again.predict_proba(new) - once.predict_proba(new)).mean() < 0.06


@seeds
@unseen_is_meant
@pytest.mark.parametrize("cell", [{"a": np.nan}, {"town": 9}, {"shop": 99}, {"b": 1e9}], ids=str)
def test_one_odd_row_changes_little(seed, cell):
    rng = np.random.default_rng(seed)
    (X, y), new = mixed_rows(rng, 5000), mixed_rows(rng, 500)[0].assign(**cell)
    model, row = tb.AutoNB().fit(X, y), X[:1].assign(**cell)
    before, kinds = (
        np.diff(model.predict_log_proba(new)),
        dict.fromkeys(["town", "shop"], "categorical"),
    )
    for label in (0, 1):
        refitted = tb.AutoNB(kinds).fit(pd.concat([X, row]), np.append(y, label))
        for other in (refitted, copy.copy(model).update(row, [label])):
            # It may be all that is known of a value, and then one row is worth odds of 2 to 3.
            assert np.abs(np.diff(other.predict_log_proba(new)) - before).mean() < np.log(4)


@seeds
@pytest.mark.parametrize("n_rows", [12, 200, 3000])
def test_learning_a_row_again_never_lowers_its_class(seed, n_rows):
    X, y = mixed_rows(np.random.default_rng(seed), n_rows)
    model = tb.AutoNB().fit(X, y)
    for row in range(12):
        own, again = X[row : row + 1], copy.copy(model)
        path = [model.predict_proba(own)[0, y[row]]]
        path += [again.update(own, y[[row]]).predict_proba(own)[0, y[row]] for _ in range(3)]
        assert (np.diff(path) >= 0).all()


@seeds
@pytest.mark.parametrize("n_rows", [60, 600, 6000])
@pytest.mark.parametrize("order", ["as they are", "by class", "by a column", "drawn again"])
def test_it_is_no_worse_than_shares_or_plain_counts(seed, n_rows, order):
    rng = np.random.default_rng(seed)
    (X, y), new = mixed_rows(rng, n_rows), mixed_rows(rng, 4000)
    rows = {
        "as they are": np.arange(n_rows),
        "by class": y.argsort(),
        "by a column": X["a"].argsort(),
        "drawn again": rng.zipf(1.3, 4 * n_rows) % n_rows,
    }[order]
    X, y = X.iloc[rows], y[rows]
    plain = loss_of(tb.MixedNB().fit(X, y), *new)
    assert loss_of(tb.AutoNB().fit(X, y), *new) < 1.1 * min(plain, loss_of_shares(y, new[1]))


def test_decay_alone_changes_no_answer_and_new_rows_then_count_for_more(rng):
    (X, y), (more, more_y) = mixed_rows(rng, 3000), mixed_rows(rng, 300)
    model = tb.AutoNB().fit(X, y)
    decayed = copy.copy(model).decay(0.1).decay(1e-3)
    assert_allclose(decayed.predict_proba(more), model.predict_proba(more), atol=1e-6)
    assert model.update(more, 1 - more_y).score(X, y) > 0.7
    assert decayed.update(more, 1 - more_y).score(X, y) < 0.35


def test_update_takes_a_new_class(rng):
    (X, y), (more, _) = mixed_rows(rng, 2000), mixed_rows(rng, 600)
    model = tb.AutoNB().fit(X, y)
    before, more = model.predict_proba(X), more.assign(town=7)
    model.update(more[:500], np.full(500, -1))
    assert model.classes_.tolist() == [-1, 0, 1]
    assert (model.predict(more[500:]) == -1).all()
    assert_allclose(model.forget(more[:500], np.full(500, -1)).predict_proba(X), before, atol=1e-6)


@pytest.mark.slow
def test_a_snapshot_of_loans_appended_to_another(data_folder):
    X, new, y, new_y = public_data.tables(data_folder / "large")["credit-default"]
    X, y = X[:4000], np.tile(y[:4000], 2)
    both = pd.concat([X, X.assign(BILL_AMT1=X["BILL_AMT1"] + 100)])
    assert loss_of(tb.AutoNB().fit(both, y), new, new_y) <= 0.465
    assert loss_of(tb.AutoNB().fit(both, y, groups=np.tile(range(4000), 2)), new, new_y) <= 0.445


@pytest.mark.slow
@unseen_is_meant
@pytest.mark.parametrize("cell", [{"age": np.nan}, {"occupation": "Other"}], ids=str)
def test_one_odd_row_of_the_census(data_folder, cell):
    X, new, y, new_y = public_data.tables(data_folder / "tables")["adult"]
    rich, new, model = y.value_counts().idxmin(), new.assign(**cell), tb.AutoNB().fit(X, y)
    row, accuracy = X[y == rich][:1].assign(**cell), model.score(new, new_y)
    assert accuracy > 0.86
    for other in (tb.AutoNB().fit(pd.concat([X, row]), [*y, rich]), model.update(row, [rich])):
        assert other.score(new, new_y) > accuracy - 0.02


@pytest.mark.slow
@unseen_is_meant
def test_one_flight_on_time_speaks_a_little_for_its_carrier(data_folder):
    X, new, y, _ = public_data.tables(data_folder / "grouped")["flights-late"]
    model, new, on_time = tb.AutoNB().fit(X, y), new.assign(carrier="ZZ"), y.mode()[0]
    late = model.class_count_.argmin()
    before = model.predict_proba(new)[:, late].mean()
    model.update(X[y == on_time][:1].assign(carrier="ZZ"), [on_time])
    assert 0.9 < model.predict_proba(new)[:, late].mean() / before < 1


@seeds
@pytest.mark.parametrize(
    ("n_rows", "n_others", "least"), [(500_000, 0, 0.9), (500_000, 3, 0.9), (100_000, 3, 0.8)]
)
def test_a_thin_tail_is_learned(seed, n_rows, n_others, least):
    rng, n_large = np.random.default_rng(seed), n_rows // 1000
    X, y = rng.lognormal(np.log(50), 0.5, (n_rows, 1 + n_others)), rng.random(n_rows) < 0.3
    large = rng.choice(n_rows, n_large, replace=False)
    X[large, 0], y[large] = rng.uniform(10_000, 20_000, n_large), True
    proba = (
        tb.AutoNB().fit(X, y).predict_proba([[amount] + [50] * n_others for amount in (15_000, 50)])
    )
    assert proba[0, 1] > least
    assert proba[1, 1] == pytest.approx(0.3, abs=0.05)
