"""AutoNB as users meet it."""

import copy
import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info

import tallybayes as tb
from bench import public_data
from bench.quality import evaluate
from tests.helpers import text_twin
from tests.helpers.cases import LAYOUTS
from tests.helpers.contract import loaded, packed, saved, unpacked


def table(n_rows, seed=0, with_text=False):
    rng = np.random.default_rng(seed)
    texts, y = (
        text_twin.messages(rng, n_rows) if with_text else (None, rng.integers(3, size=n_rows))
    )
    y = np.unique(y, return_inverse=True)[1]
    size = rng.normal(size=n_rows)
    X = pd.DataFrame(
        {
            "size": size,
            "price": np.exp(size * (y - 1) + rng.normal(size=n_rows) / 2),
            "town": np.array(list("abcdef"))[(y + rng.poisson(1, n_rows)) % 6],
            "gaps": np.where(rng.random(n_rows) < 0.2 + 0.2 * y, np.nan, rng.normal(y)),
            "flag": rng.random(n_rows) < 0.3 + 0.15 * y,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.normal(9 * y, 20), "D"),
        }
    )
    return X.assign(note=texts) if with_text else X, np.array(["x", "y", "z"])[y]


X, Y = table(900)
NEW, NEW_Y = table(600, 1)


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr("tallybayes.fitting.drafting.SAMPLE_ROWS", 2000)
    monkeypatch.setattr("tallybayes.fitting.pool.MOST_ROWS", 16_000)
    monkeypatch.setattr("tallybayes.parts.network.counting.STEP_CELLS", 2**17)


def reloaded(model):
    model.save(file := io.BytesIO())
    return tb.load(io.BytesIO(file.getvalue()))


def counts_of(model):
    return model._fitted_tally().parts[0].counts


def n_bytes(model):
    model.save(file := io.BytesIO())
    return file.tell()


def assert_same(one, other, X=NEW, tolerance=0.0):
    assert_allclose(one.predict_log_proba(X), other.predict_log_proba(X), 0, tolerance)


@parametrize_with_checks([tb.AutoNB(), tb.AutoNB(max_parents=0)])
def test_scikit_learn_protocol(estimator, check):
    check(estimator)


def test_exclusive_or(rng):
    coins = rng.integers(2, size=(2000, 2))
    y, queries = coins[:, 0] ^ coins[:, 1], [[0, 0], [0, 1], [1, 0], [1, 1]]
    model = tb.AutoNB().fit(coins, y)
    assert model.predict_proba(queries)[range(4), [0, 1, 1, 0]].min() > 0.95
    assert model.parents_[0] == [1] or model.parents_[1] == [0]
    additive = tb.AutoNB(max_parents=0).fit(coins, y)
    assert additive.parents_ == {0: [], 1: []}
    assert_allclose(additive.predict_proba(queries), 0.5, atol=0.06)


@pytest.mark.parametrize(("n_rows", "n_columns"), [(400, 3), (3000, 10), (20_000, 60)])
@pytest.mark.parametrize("is_discrete", [False, True])
def test_exclusive_or_of_three(rng, n_rows, n_columns, is_discrete):
    values = rng.normal(size=(n_rows + 1000, n_columns))
    y = (values[:, rng.choice(n_columns, 3, replace=False)] > 0).sum(axis=1) % 2
    values = values > 0 if is_discrete else values
    assert tb.AutoNB().fit(values[1000:], y[1000:]).score(values[:1000], y[:1000]) > 0.85


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("is_discrete", [False, True])
def test_a_repeated_column_counts_once(seed, is_discrete):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=2000)
    x, queries = rng.normal(y)[:, None], np.linspace(-1, 2, 13)[:, None]
    if is_discrete:
        x, queries = x.round(), queries.round()
    once, ten = (
        tb.AutoNB().fit(x.repeat(n, 1), y).predict_proba(queries.repeat(n, 1)) for n in (1, 10)
    )
    assert_allclose(ten, once, atol=0.06)


@pytest.mark.parametrize("seed", range(3))
def test_noise_and_identifiers_give_no_confidence(seed):
    rng = np.random.default_rng(seed)
    noise = pd.DataFrame(rng.normal(size=(4000, 200))).add_prefix("x")
    noise["id"], y = [f"row-{k}" for k in range(4000)], rng.integers(2, size=4000)
    model = tb.AutoNB().fit(noise[:2000], y[:2000])
    assert log_loss(y[2000:], model.predict_proba(noise[2000:])) < np.log(2) + 0.03


@pytest.mark.parametrize("weights", [None, 1 + np.arange(900) % 7])
def test_an_identifier_costs_no_memory(weights):
    named = X.assign(id=[f"customer-{k}" for k in range(len(X))])
    model = tb.AutoNB().fit(named, Y, weights)
    model.save(file := io.BytesIO())
    assert model.kinds_["id"] == "text"
    assert b"customer" not in file.getvalue()


def test_a_gap_is_evidence_only_where_training_had_gaps(rng):
    y = np.arange(4000) % 2
    x = np.where(rng.random(4000) < np.where(y, 0.1, 0.9), np.nan, rng.normal(size=4000))
    assert tb.AutoNB().fit(x[:, None], y).predict_proba([[np.nan]])[0, 0] == pytest.approx(
        0.9, abs=0.02
    )
    whole = tb.AutoNB().fit(rng.normal(y)[:, None], y)
    assert_allclose(whole.predict_proba([[np.nan]]), 0.5, atol=0.02)
    model = tb.AutoNB().fit(X, Y)
    unseen, missing = (model.predict_proba(NEW[:5].assign(town=v)) for v in ("new", None))
    assert_array_equal(unseen, missing)


@pytest.mark.parametrize("with_text", [False, True])
@pytest.mark.parametrize("n_rows", [300, 1500])
def test_copies_are_no_evidence_for_each_other(small_sample, with_text, n_rows):
    (rows, y), (new, new_y) = table(n_rows, 2, with_text), table(1500, 3, with_text)
    once, five = (
        tb.AutoNB(kinds={"note": "text"} if with_text else None).fit(
            pd.concat([rows] * n), np.tile(y, n)
        )
        for n in (1, 5)
    )
    losses = [log_loss(new_y, model.predict_proba(new)) for model in (once, five)]
    assert losses[1] == pytest.approx(losses[0], rel=0.06)


@pytest.mark.parametrize("with_text", [False, True])
def test_in_a_short_table_whole_weights_equal_repeated_rows_in_any_order(rng, with_text):
    """In a longer one, rows side by side leave together, and a weighted row is one row."""
    (rows, y), kinds = table(50, 4, with_text), {"note": "text"} if with_text else None
    weights = rng.integers(4, size=len(y))
    order = rng.permutation(np.arange(len(y)).repeat(weights))
    repeated = tb.AutoNB(kinds).fit(rows.iloc[order], y[order])
    assert_same(tb.AutoNB(kinds).fit(rows, y, weights), repeated, rows, 1e-5 * with_text)


@pytest.mark.parametrize("with_text", [False, True])
def test_in_a_long_table_they_are_as_good(rng, with_text):
    (rows, y), (new, new_y) = table(500, 4, with_text), table(1500, 3, with_text)
    weights, model = (
        rng.integers(4, size=len(y)),
        tb.AutoNB({"note": "text"} if with_text else None),
    )
    order = rng.permutation(np.arange(len(y)).repeat(weights))
    repeated = log_loss(new_y, model.fit(rows.iloc[order], y[order]).predict_proba(new))
    weighted = log_loss(new_y, model.fit(rows, y, weights).predict_proba(new))
    assert weighted == pytest.approx(repeated, rel=0.06)


@pytest.mark.parametrize("weights", [5, 1000, "survey"])
def test_weights_make_no_evidence_of_noise(rng, weights):
    codes, y = rng.integers([500, 2], size=(4000, 2)), rng.integers(2, size=4000)
    weights = rng.lognormal(7, 0.7, 2000) if weights == "survey" else np.full(2000, weights)
    model = tb.AutoNB({0: "categorical"}).fit(codes[:2000], y[:2000], weights)
    assert log_loss(y[2000:], model.predict_proba(codes[2000:])) < np.log(2) + 0.03


def test_repeated_and_mostly_empty_text_is_still_text(rng):
    texts, y = text_twin.messages(rng, 1200)
    new, new_y = pd.DataFrame({"note": texts[600:]}), y[600:]
    rows, losses = pd.DataFrame({"note": texts[:600]}), []
    for order in (np.arange(600), np.arange(600).repeat(rng.integers(1, 7, 600))):
        model = tb.AutoNB().fit(rows.iloc[order], y[order])
        assert model.kinds_ == {"note": "text"}
        losses.append(log_loss(new_y, model.predict_proba(new)))
    assert losses[1] < 1.15 * losses[0]
    mostly_empty = pd.DataFrame({"note": texts[:100] + [""] * 1100})
    assert tb.MixedNB().fit(mostly_empty, y).kinds_ == {"note": "text"}


@pytest.mark.parametrize("n_rows", [300, 1500])
def test_row_numbers_hide_no_copies(small_sample, n_rows):
    rows, y = table(n_rows, 2)
    copies = pd.concat([rows] * 4).assign(id=np.arange(4 * n_rows))
    once, four = tb.AutoNB().fit(rows, y), tb.AutoNB().fit(copies, np.tile(y, 4))
    losses = [log_loss(NEW_Y, m.predict_proba(NEW.assign(id=0))) for m in (once, four)]
    assert losses[1] == pytest.approx(losses[0], rel=0.06)


def test_a_rare_class_in_a_tail_gets_bins(rng):
    values = rng.normal(size=(60_000, 3))
    y = values[:, 0] > 3.1
    assert tb.AutoNB().fit(values, y).predict(values[y]).mean() > 0.8


def test_many_categories_are_smoothed_as_well_as_in_mixed_nb(rng):
    users = pd.DataFrame({"user": pd.Categorical(rng.integers(2000, size=50_000))})
    y = rng.logistic(size=50_000) < 2 * rng.normal(size=2000)[users["user"].cat.codes]
    auto, mixed = (
        log_loss(y[30_000:], model.fit(users[:30_000], y[:30_000]).predict_proba(users[30_000:]))
        for model in (tb.AutoNB(), tb.MixedNB())
    )
    assert auto < mixed + 0.01


def test_a_category_that_comes_back_depends_on_others_again(rng):
    rows = pd.DataFrame({"k": rng.choice(list("abc"), 2000), "x": rng.normal(size=2000)})
    is_a = (rows["k"] == "a").to_numpy()
    model = tb.AutoNB().fit(rows, y := is_a ^ (rows["x"] > 0).to_numpy())
    again = copy.copy(model).forget(rows[is_a], y[is_a]).update(rows[is_a], y[is_a])
    assert_same(again, model, rows, 1e-5)


def test_tiny_weights_are_no_weaker_evidence():
    assert_same(tb.AutoNB().fit(X, Y, np.full(len(Y), 2.0**-20)), tb.AutoNB().fit(X, Y), NEW, 1e-4)


def test_a_text_column_adds_what_it_knows():
    (rows, y), (new, new_y) = table(1000, 2, True), table(1000, 3, True)
    model, without = (tb.AutoNB(kinds).fit(rows, y) for kinds in (None, {"note": "ignore"}))
    assert model.kinds_["note"] == "text"
    losses = [log_loss(new_y, m.predict_proba(new)) for m in (model, without)]
    assert losses[0] < 0.95 * losses[1]
    assert_same(reloaded(model), model, new)
    assert_same(copy.copy(model).update(new, new_y).forget(new, new_y), model, new, 1e-9)


def test_every_form_gives_one_model():
    model = tb.AutoNB().fit(X, Y)
    assert list(model.kinds_.values()) == [
        *["histogram"] * 2,
        "categorical",
        "histogram",
        "bernoulli",
        "histogram",
    ]
    categories = X.astype({"town": pd.CategoricalDtype(list("zfedcba"))})
    for form in (pl.from_pandas(X), pa.table(X), categories, X.to_dict("records")):
        assert_same(tb.AutoNB().fit(form, Y), model)
    assert_same(tb.AutoNB().fit(X.assign(label=Y), "label"), model)
    assert_array_equal(
        model.predict_proba(NEW.iloc[:, ::-1].assign(more=1)), model.predict_proba(NEW)
    )


def test_records_take_the_short_way_to_the_same_answer():
    model, rows = tb.AutoNB().fit(X.drop(columns="day"), Y), NEW[:8].drop(columns="day")
    rows.loc[0, "town"] = "new"
    records = rows.to_dict("records")
    assert model._fitted_tally().model(1).score_few(records, 0) is not None
    assert_array_equal(model.predict_proba(records), model.predict_proba(rows))
    with pytest.raises(ValueError, match=r"infinity.*'size'"):
        model.predict(records[0] | {"size": np.inf})


def test_layouts_and_sparse_rows(rng):
    y = rng.integers(3, size=500)
    values = rng.poisson(0.3 + 0.3 * (y[:, None] == np.arange(300) % 3)).astype(float)
    expected = tb.AutoNB().fit(values, y).predict_proba(values)
    forms = [layout(values) for layout in LAYOUTS.values()]
    for form in (*forms, values.astype(np.uint8), scipy.sparse.csc_array(values)):
        assert_array_equal(tb.AutoNB().fit(form, y).predict_proba(form), expected)


def test_threads_change_no_digit(small_sample):
    rows, y = table(60_000)
    one, four = (tb.AutoNB(n_threads=n).fit(rows, y) for n in (1, 4))
    assert_same(one, four, rows)
    assert_array_equal(one.class_count_, np.unique(y, return_counts=True)[1])
    assert log_loss(NEW_Y, one.predict_proba(NEW)) < log_loss(
        NEW_Y, tb.AutoNB().fit(X, Y).predict_proba(NEW)
    )


def test_sorted_rows_and_a_rare_class_have_their_say(small_sample, rng):
    y = np.repeat([0, 1, 2], [50_000, 50_000, 60])
    values = rng.normal(size=(len(y), 3)) + (y[:, None] == [1, 2, 3]) * [2, 6, 0]
    model = tb.AutoNB().fit(values, y)
    assert model.predict([[-1, 0, 0], [3, 0, 0], [0, 6, 0]]).tolist() == [0, 1, 2]
    assert_allclose(model.predict_proba(values).mean(axis=0), np.bincount(y) / len(y), rtol=0.35)


def test_categories_beyond_the_sample_are_learned(small_sample, rng):
    shops = rng.integers(3000, size=60_000)
    model = tb.AutoNB({0: "categorical"}).fit(shops[:, None], shops % 2)
    assert model.score(np.arange(3000)[:, None], np.arange(3000) % 2) == 1


def test_categories_past_the_budget_are_unknown(small_sample, monkeypatch, rng):
    monkeypatch.setattr("tallybayes.parts.network.columns.MAX_LEVEL_CELLS", 200)
    shops = rng.zipf(1.2, 20_000) % 900
    model = reloaded(tb.AutoNB({0: "categorical"}).fit(shops[:, None], shops % 2))
    assert counts_of(model).network.sizes.tolist() == [101]
    assert model.predict([[1], [2], [3]]).tolist() == [1, 0, 1]
    model.forget(shops[:5000, None], shops[:5000] % 2)
    assert model.class_count_.sum() == 15_000


def test_class_prior_replaces_the_shares():
    plain, even = (
        tb.AutoNB().fit(X, Y),
        tb.AutoNB(class_prior={"z": 0.8, "x": 0.2, "y": 0}).fit(X, Y),
    )
    expected = plain.predict_proba(NEW) * [0.2, 0, 0.8] / plain.class_count_
    assert_allclose(even.predict_proba(NEW), expected / expected.sum(axis=1, keepdims=True))


def test_ten_rows_are_not_overfitted(rng):
    losses, accuracies = [], []
    for _ in range(30):
        y = np.arange(410) % 2
        noise, signal = rng.normal(size=(410, 8)), rng.normal(2 * y[:, None], size=(410, 4))
        losses.append(
            log_loss(y[10:], tb.AutoNB().fit(noise[:10], y[:10]).predict_proba(noise[10:]))
        )
        accuracies.append(tb.AutoNB().fit(signal[:10], y[:10]).score(signal[10:], y[10:]))
    assert np.mean(losses) < np.log(2) + 0.08
    assert np.mean(accuracies) > 0.88


@pytest.mark.parametrize(
    ("values", "y"),
    [
        ([[1.0]], [0]),
        ([[1.0], [2.0]], [0, 0]),
        ([[1.0], [2.0]], [0, 1]),
        ([[np.nan], [np.nan]], [0, 1]),
        ([[1.0, np.nan]] * 6, [0, 1] * 3),
        ([[1e308, -0.0], [-1e308, 5e-324]] * 20, [0, 1] * 20),
        ([["a"], ["b"], ["c"]], [0, 1, 2]),
    ],
)
def test_odd_tables_give_sound_models(values, y):
    model = reloaded(tb.AutoNB().fit(values, y).update(values, y).decay(0.5))
    assert_allclose(model.predict_proba(values).sum(axis=1), 1)


def test_update_and_forget_are_inverses_and_keep_the_network(rng):
    model = tb.AutoNB().fit(X, Y)
    more, weights = NEW.assign(town=np.where(NEW_Y == "z", "Secret", NEW.town)), rng.random(600)
    updated = copy.copy(model).update(more, NEW_Y, weights)
    assert updated.parents_ == model.parents_
    assert_allclose(updated.class_count_.sum(), 900 + weights.sum())
    gain = [m.predict_proba(more)[NEW_Y == "z", 2].mean() for m in (model, updated)]
    assert gain[1] > gain[0] + 0.1
    in_two = copy.copy(model).update(more[300:], NEW_Y[300:], weights[300:])
    assert_same(in_two.update(more[:300], NEW_Y[:300], weights[:300]), updated, more, 1e-5)
    stream = pa.table(more.assign(label=NEW_Y)).to_reader(100)
    assert_same(copy.copy(model).update(stream, "label", weights), updated, more, 1e-5)
    reloaded(updated).decay(0.5).forget(more, NEW_Y, weights / 2).save(file := io.BytesIO())
    assert b"Secret" not in file.getvalue()
    assert_same(updated.forget(more, NEW_Y, weights), model, more, 1e-5)


@pytest.mark.parametrize("with_text", [False, True])
def test_a_class_can_be_forgotten(with_text):
    rows, y = table(600, 2, with_text)
    model = reloaded(tb.AutoNB().fit(rows, y).forget(rows[y == "y"], y[y == "y"]))
    assert model.classes_.tolist() == ["x", "z"]
    assert model.score(rows[y != "y"], y[y != "y"]) > 0.85


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.update(NEW[:2].assign(size=np.inf), Y[:2]), "infinity"),
        (lambda m: m.update(NEW[:2].assign(town=5), Y[:2]), "one dtype"),
        (lambda m: m.forget(NEW[:1].assign(town="new"), Y[:1]), "cannot be forgotten"),
        (lambda m: m.decay(0), "factor"),
        (lambda m: m.fit(X, Y, np.zeros(900)), "non-zero"),
        (lambda m: m.fit(X.assign(size=X["size"].round(2).astype(str) + " mm"), Y), "like numbers"),
        (lambda m: m.fit(scipy.sparse.eye_array(9000), range(9000)), "MultinomialNB.*TextNB"),
        (lambda m: m.fit(["a text", "another"], [0, 1]), "TextNB"),
        (lambda m: m.fit(pa.table(X).to_reader(), "town"), "update"),
        (lambda m: m.fit({"a": [1, 2], "b": [3, 4]}, [0, 1]), "dict of columns"),
        (lambda m: m.predict(NEW.drop(columns="town")), "town"),
        (lambda m: tb.merge([m, m]), "update"),
        (lambda m: m.set_params(max_parents=-1).fit(X, Y), "max_parents"),
        (lambda m: m.set_params(kinds={"size": "gaussian"}).fit(X, Y), "kinds"),
        (lambda m: m.set_params(class_prior=[0.5, 0.5]).fit(X, Y), "priors"),
    ],
)
def test_refusals_lose_nothing(call, message):
    model = tb.AutoNB().fit(X, Y)
    expected = model.predict_proba(NEW)
    with pytest.raises((ValueError, TypeError), match=message):
        call(model)
    assert_array_equal(model.predict_proba(NEW), expected)
    assert not hasattr(model, "partial_fit")


def test_faults_beyond_the_sample_are_found(small_sample, rng):
    y, values = rng.integers(2, size=30_000), rng.normal(size=(30_000, 2))
    for row in range(20_000, 20_030):
        faulty = values.copy()
        faulty[row, 1] = np.inf
        with pytest.raises(ValueError, match=f"column 1 holds inf in row {row}"):
            tb.AutoNB().fit(faulty, y)
    amounts = pd.DataFrame({"amount": ["n/a", *map(str, range(1, 30_000))]})
    with pytest.raises(ValueError, match="'n/a'"):
        tb.AutoNB().fit(amounts, y)


def test_files_and_pickles():
    model = tb.AutoNB().fit(X, Y)
    for other in (reloaded(model), pickle.loads(pickle.dumps(model))):
        assert_same(other, model)
        assert (other.parents_, other.kinds_) == (model.parents_, model.kinds_)
    assert n_bytes(model) < counts_of(model).cells.nbytes / 8 + 20_000


def test_a_damaged_record_is_refused_or_harmless(rng):
    header, arrays = unpacked(saved(tb.AutoNB().fit(X, Y)))
    assert loaded(packed(header, arrays)).score(X, Y) > 0.7
    n_refused = 0
    for name in sorted(arrays.keys() - {"classes"}):
        for value in (0, 1, 3, 200, -1, -7):
            damaged = arrays[name].copy()
            damaged.flat[rng.integers(damaged.size)] = np.array(value).astype(damaged.dtype)
            for array in (damaged, damaged[1:], damaged[None]):
                try:
                    model = loaded(packed(header, arrays | {name: array}))
                except ValueError:
                    n_refused += 1
                else:
                    assert np.isfinite(model.predict_proba(NEW[:9])).all()
    assert n_refused > 12 * (len(arrays) - 1)


@pytest.mark.parametrize("n_rows", [900, 30_000])
def test_dask(small_sample, monkeypatch, n_rows):
    dd, da = map(pytest.importorskip, ("dask.dataframe", "dask.array"))
    monkeypatch.setattr("tallybayes.dask.weighted.SAMPLE_ROWS", 8000)
    rows, y = table(n_rows, with_text=True)
    rows, y = rows.iloc[y.argsort()].reset_index(drop=True), np.sort(y)
    new, new_y = table(4000, 1, True)
    direct, frame = tb.AutoNB().fit(rows, y), dd.from_pandas(rows.assign(label=y), 11)
    spread = tb.dask.fit(tb.AutoNB(), frame, "label")
    assert_array_equal(spread.class_count_, direct.class_count_)
    losses = [log_loss(new_y, m.predict_proba(new)) for m in (direct, spread)]
    assert losses[1] == pytest.approx(losses[0], rel=1e-6 if n_rows < 2000 else 0.05)
    assert_array_equal(tb.dask.predict(spread, frame).compute(), spread.predict(rows))
    values = rows[["size", "price"]].to_numpy()
    for form in (values, scipy.sparse.csr_matrix(values)):
        model = tb.dask.fit(tb.AutoNB(), da.from_array(form, (n_rows // 3, 2), asarray=False), y)
        assert model.score(values, y) > 0.55


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_rows", "n_columns", "n_classes"), [(3000, 5000, 2), (30_000, 20, 1000), (4000, 3000, 1000)]
)
def test_many_columns_and_classes_stay_within_the_budget(rng, n_rows, n_columns, n_classes):
    y = np.arange(n_rows + 500) % n_classes
    centres = rng.normal(size=(n_classes, n_columns)) * (np.arange(n_columns) < 20 + 3 * n_classes)
    values = (centres[y] + rng.normal(size=(len(y), n_columns))).astype(np.float32)
    model = tb.AutoNB().fit(values[500:], y[500:])
    assert counts_of(model).cells.size <= 2**27
    assert model.score(values[:500], y[:500]) > 0.5


@pytest.mark.slow
@pytest.mark.parametrize(("max_parents", "accuracy", "loss"), [(8, 0.882, 0.297), (0, 0.84, 0.41)])
def test_the_public_tables(data_folder, max_parents, accuracy, loss):
    splits = public_data.tables(data_folder / "tables").values()
    found = np.mean([evaluate(tb.AutoNB(max_parents=max_parents), *s) for s in splits], axis=0)
    assert found[0].round(3) >= accuracy
    assert found[1].round(3) <= loss


@pytest.mark.slow
@pytest.mark.parametrize(("with_groups", "loss"), [(False, 0.382), (True, 0.377)])
def test_the_public_tables_of_people_and_days(data_folder, with_groups, loss):
    losses = [
        evaluate(tb.AutoNB(), *split, **({"groups": groups} if with_groups else {}))[1]
        for split, groups in public_data.grouped_tables(data_folder / "grouped").values()
    ]
    assert np.mean(losses).round(3) <= loss


@pytest.mark.slow
def test_the_large_public_tables(data_folder):
    splits = public_data.tables(data_folder / "large").values()
    accuracy, loss, _ = np.mean([evaluate(tb.AutoNB(), *split) for split in splits], axis=0)
    assert accuracy >= 0.852
    assert loss <= 0.351


@pytest.mark.slow
def test_mnist(data_folder):
    accuracy, loss, _ = evaluate(tb.AutoNB(), *public_data.mnist(data_folder))
    assert accuracy >= 0.97
    assert loss <= 0.11


@pytest.mark.slow
def test_dask_across_processes():
    dask, dd = map(pytest.importorskip, ("dask", "dask.dataframe"))
    rows, y = table(40_000, with_text=True)
    frame = dd.from_pandas(rows.assign(label=y), 3)
    with dask.config.set(scheduler="processes", num_workers=2):
        spread = tb.dask.fit(tb.AutoNB(), frame, "label")
    assert_same(spread, tb.dask.fit(tb.AutoNB(), frame, "label"), rows[:100], 1e-9)


def test_blas_gets_its_threads_back():
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: tb.AutoNB().fit(X, Y), range(8)))
    assert threadpool_info() == before
