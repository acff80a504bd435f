"""Numbers of any shape. The twin, and the properties of every kind, are in the shared tests."""

import datetime
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import tallybayes as tb
from tests.helpers import twins
from tests.helpers.cases import assert_close, assert_same_model, make_case

QUERIES = np.array([[-3.0], [0], [3]])


@pytest.fixture
def two_humps(rng):
    x = np.repeat([-3, 3, 0, 0], 500) + rng.normal(scale=0.3, size=2000)
    return x[:, None], np.repeat(["A", "B"], 1000)


def as_dates(x):
    return np.datetime64("2024-05-01") + (x * 86_400e3).astype("m8[ms]")


@pytest.mark.parametrize(
    "change",
    [
        np.asarray,
        lambda x: x + 1.7e9,
        lambda x: x * 1e-12,
        lambda x: x * 1e300,
        lambda x: x * 1e-310,
        as_dates,
    ],
)
@pytest.mark.parametrize("has_outlier", [False, True])
def test_two_humps_in_any_units(two_humps, change, has_outlier):
    X, y = change(two_humps[0]), two_humps[1]
    if has_outlier:
        X[0] = np.datetime64("9999-01-01") if X.dtype.kind == "M" else 1e100
    model = tb.MixedNB().fit(X, y)
    assert model.kinds_ == {0: "histogram"}
    assert model.predict(change(QUERIES)).tolist() == ["A", "B", "A"]
    assert model.predict_proba(change(QUERIES)).max(axis=1).min() > 0.95


def test_values_beyond_those_seen_fall_in_the_end_bins(two_humps):
    X, y = two_humps
    model = tb.MixedNB().fit(X, y)
    assert_close(
        model.predict_proba([[-1.7e308], [1e308]]), model.predict_proba([X.min(0), X.max(0)]), 0
    )
    for call in (model.predict, lambda X: model.partial_fit(X, ["A"])):
        with pytest.raises(ValueError, match="infinity: column 0"):
            call([[-np.inf]])


def test_odd_columns_give_a_sound_model():
    y = np.arange(400) % 2
    useless = np.column_stack([np.full(400, 7.0), np.full(400, np.nan), np.where(y, 0.0, -0.0)])
    model = tb.MixedNB(dict.fromkeys(range(3), "histogram")).fit(useless, y)
    assert_close(model.predict_proba([[9, 1, -0.0], [7, np.nan, 0]]), 0.5)
    for X in (
        2**62 + 4096 * y,
        np.where(y, 1.7e308, -1.7e308),
        np.where(y, 0, -5e-324),
        y * 5e-324,
    ):
        assert tb.MixedNB().fit(X[:, None], y).score(X[:, None], y) == 1


def test_bytes_are_binned_as_floats_are(rng):
    X, y = rng.integers(0, 256, (3000, 5), dtype=np.uint8), rng.integers(0, 3, 3000)
    assert_close(
        tb.MixedNB().fit(X, y).predict_proba(X), tb.MixedNB().fit(1.0 * X, y).predict_proba(1.0 * X)
    )


@pytest.mark.parametrize("weights", [None, "fractional"])
def test_coarse_sketches_match_the_twin_in_any_order(rng, weights, sparse_route):
    case = make_case("histogram", 9000, 4, gaps=0.05, weights=weights, whole=False)
    case.values[:, 1] = rng.standard_cauchy(9000) * (1 + case.y)
    case.values[:, 2] = rng.integers(-3000, 3000, 9000)
    whole = case.fit()
    assert_close(whole.predict_log_proba(case.values), twins.log_proba(case))
    batches = np.array_split(np.argsort(case.values[:, 1]), [1, 2, 50, 3000, 3001, 8000])
    streamed = case.model()
    for rows in batches:
        streamed = pickle.loads(pickle.dumps(streamed.partial_fit(**case.rows(rows))))
    merged = tb.merge([case.model().partial_fit(**case.rows(rows)) for rows in batches[::-1]])
    for model in (streamed, merged, case.fit(scipy.sparse.csr_array(case.values))):
        assert_same_model(model, whole, case.values)


def test_a_sketch_stays_small_whatever_the_stream(rng):
    model = tb.MixedNB()
    for scale in 10.0 ** np.arange(-300, 301, 20):
        model.partial_fit(scale * rng.normal(size=(5000, 1)), np.arange(5000) % 2)
        assert len(pickle.dumps(model)) < 1024 * 3 * 8 + 3000


def test_new_classes_coarsen_a_wide_sketch_as_one_fit_does(rng, monkeypatch):
    monkeypatch.setattr("tallybayes.counts.sketch.BUDGET_CELLS", 2000)
    X, y = rng.normal(size=(900, 3)), np.arange(900) // 45
    model = tb.MixedNB()
    for rows in np.split(np.arange(900), 10):
        model.partial_fit(X[rows], y[rows])
    assert_same_model(model, tb.MixedNB().fit(X, y), X)


@pytest.mark.slow
def test_a_thousand_columns_and_classes(rng):
    y, means = np.arange(5000) % 1000, rng.uniform(10, 100, (1000, 1000))
    model = tb.MixedNB().fit(means[y] + rng.normal(size=(5000, 1000)), y)
    assert model.score(means + rng.normal(size=(1000, 1000)), np.arange(1000)) > 0.99


def test_a_row_with_a_new_value_is_added_in_place(rng, monkeypatch):
    X, y = rng.normal(size=(3000, 3)), np.arange(3000) % 2
    whole, model = tb.MixedNB().fit(X, y), tb.MixedNB().fit(X[:2], y[:2])
    monkeypatch.setattr("tallybayes.model.tally.Tally.of_rows", None)
    for row in range(2, 3000):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    assert_same_model(model, whole, X)


MOMENTS = np.datetime64("2021-03-27T12:00:00.000") + np.arange(90) * np.timedelta64(3_601_123, "ms")
MOMENTS[5] = np.datetime64("NaT", "s")
SPANS = MOMENTS - MOMENTS[9]
CLOCK = pd.Series(MOMENTS).dt.time
DAYS = MOMENTS.astype("M8[D]")
TIME_FORMS = [
    (MOMENTS, form)
    for form in (
        pd.DataFrame({"t": MOMENTS.astype("M8[ns]")}),
        pd.DataFrame({"t": pd.Series(MOMENTS).dt.tz_localize("UTC").dt.tz_convert("Europe/Oslo")}),
        pd.DataFrame(
            {
                "t": pd.Series(MOMENTS)
                .dt.tz_localize("UTC")
                .dt.tz_convert("Asia/Tokyo")
                .astype(object)
            }
        ),
        pd.DataFrame({"t": pd.Series(MOMENTS.tolist(), dtype=object)}),
        pd.DataFrame(
            {
                "t": pd.arrays.ArrowExtensionArray(
                    pa.array(MOMENTS).cast(pa.timestamp("us", "Asia/Tokyo"))
                )
            }
        ),
        pl.DataFrame({"t": MOMENTS}),
        pl.DataFrame({"t": MOMENTS}).select(
            pl.col("t").dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Oslo")
        ),
        pa.table({"t": pa.array(MOMENTS).cast(pa.timestamp("ns", "America/Lima"))}),
    )
] + [
    (SPANS, pd.DataFrame({"t": SPANS.astype("m8[ns]")})),
    (SPANS, pd.DataFrame({"t": pd.Series(SPANS.tolist(), dtype=object)})),
    (SPANS, pl.DataFrame({"t": SPANS})),
    (SPANS, pa.table({"t": SPANS.astype("m8[us]")})),
    (DAYS, pd.DataFrame({"t": DAYS.tolist()})),
    (DAYS, pl.DataFrame({"t": DAYS})),
    (DAYS, pa.table({"t": DAYS})),
    (MOMENTS - DAYS, pd.DataFrame({"t": CLOCK})),
    (MOMENTS - DAYS, pa.table({"t": pa.array(CLOCK, from_pandas=True)})),
    (MOMENTS - DAYS, pl.from_arrow(pa.table({"t": pa.array(CLOCK, from_pandas=True)}))),
]


@pytest.mark.parametrize("numbers", ["histogram", "gaussian"])
@pytest.mark.parametrize(("times", "X"), TIME_FORMS)
def test_times_are_seconds_in_every_unit_zone_and_library(times, X, numbers, tmp_path):
    y = np.arange(90) // 20 % 2
    ticks = times.astype(f"{times.dtype.kind}8[ms]").astype(np.int64)
    seconds = np.where(np.isnat(times), np.nan, ticks // 1000 + ticks % 1000 / 1000)[:, None]
    expected = tb.MixedNB(numbers=numbers).fit(seconds, y).predict_proba(seconds)
    tb.MixedNB(numbers=numbers).fit(X[:40], y[:40]).partial_fit(X[40:], y[40:]).save(tmp_path / "m")
    model = tb.load(tmp_path / "m")
    assert model.kinds_ == {"t": numbers}
    assert_close(model.predict_proba(X), expected)


def test_times_and_numbers_are_never_mixed_up():
    y = np.arange(90) % 2
    dates, spans, numbers = (pd.DataFrame({"t": t}) for t in (MOMENTS, SPANS, np.arange(90.0)))
    model = tb.MixedNB().fit(dates, y)
    for other in (spans, numbers, dates.astype(str) + " or so"):
        for call in (model.predict, lambda X: model.partial_fit(X, y)):
            with pytest.raises(ValueError, match="dates in column 't'"):
                call(other)
    with pytest.raises(ValueError, match="dates in column 't', and another numbers"):
        tb.merge([model, tb.MixedNB().fit(numbers, y)])
    with pytest.raises(TypeError, match="Expected numbers in column 't'"):
        tb.MixedNB().fit(numbers, y).predict(dates)


@pytest.mark.parametrize("kind", ["histogram", "gaussian"])
@pytest.mark.parametrize("gap", [None, np.nan, pd.NaT])
def test_a_column_with_no_values_takes_its_unit_from_the_first_that_come(kind, gap):
    y, dates = np.arange(90) % 2, pd.DataFrame({"t": MOMENTS})

    def started():
        return tb.MixedNB({"t": kind}).partial_fit(pd.DataFrame({"t": [gap] * 2}), [0, 1])

    assert_close(started().predict_proba(dates), 0.5)
    expected = tb.MixedNB({"t": kind}).fit(dates, y)
    for late in (started().partial_fit(dates, y), tb.merge([started(), expected])):
        assert_close(late.predict_proba(dates), expected.predict_proba(dates))
    with pytest.raises(ValueError, match="numbers in column 't', and another dates"):
        tb.merge([started().partial_fit(pd.DataFrame({"t": [1.0]}), [0]), expected])


@pytest.mark.parametrize("numbers", ["histogram", "gaussian"])
@pytest.mark.parametrize(("times", "X"), TIME_FORMS[::2])
def test_all_times_can_be_explained_and_drawn(times, X, numbers):
    model = tb.MixedNB(numbers=numbers).fit(X, np.arange(90) // 20 % 2)
    assert bool(model.explain(X[30:31]).bins) == (numbers == "histogram")
    ax = tb.plot.class_profiles(model)
    assert ax.texts
    assert all(":" in text.get_text() or "2021-" in text.get_text() for text in ax.texts)
    plt.close(ax.figure)


def test_explanations_show_the_value_and_its_bin():
    X = pd.DataFrame(
        {"size": [1, 2, 3, 4], "day": pd.date_range("2024-01-01", periods=4, freq="2D")}
    )
    model = tb.MixedNB().fit(X, list("AABB"))
    found = model.explain({"size": 2.2, "day": datetime.date(2024, 1, 3)})
    assert found.values[0] == 2.2
    assert found.bins == {0: "1.5 to 2.5", 1: "2024-01-03 to 2024-01-04"}
    assert "2.2 (1.5 to 2.5)" in repr(found)
    assert model.explain({"size": 99, "day": None}).bins == {0: "over 3"}
    assert "2 (" not in repr(model.explain({"size": 2, "day": None}))
    ax = tb.plot.class_profiles(model)
    assert {"2", "2024-01-02"} <= {text.get_text() for text in ax.texts}
    plt.close(ax.figure)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table])
def test_an_ignored_column_is_not_read_kept_or_needed(form, tmp_path):
    used, y = {"a": [1.0, 2, 3, 4], "b": ["u", "v", "u", "u"]}, list("AABB")
    whole, lean = form({"id": [["secret"], [], [], []], **used}), form(used)
    tb.MixedNB({"id": "ignore"}).fit(whole[:2], y[:2]).partial_fit(lean[2:], y[2:]).save(
        tmp_path / "m"
    )
    assert b"secret" not in (tmp_path / "m").read_bytes()
    model, expected = tb.load(tmp_path / "m"), tb.MixedNB().fit(lean, y)
    assert model.kinds_ == {"id": "ignore", **expected.kinds_}
    for X in (whole, lean):
        assert_close(model.predict_proba(X), expected.predict_proba(lean))
        assert_close(model.explain(X[:1]).weights, [0, *expected.explain(lean[:1]).weights])
    assert_close(tb.loo_predict_proba(model, whole, y), tb.loo_predict_proba(expected, lean, y))
    with pytest.raises(ValueError, match="now missing"):
        model.predict(form({"id": [1], "a": [1.0]}))


def test_mutual_information_of_every_kind(rng):
    y = np.arange(40_000) % 2
    X = np.column_stack([rng.normal(2.0 * y), rng.poisson(1 + 3 * y), rng.normal(size=len(y))])
    # By numerical integration, and by summing the two Poisson distributions.
    for kinds in (None, {0: "gaussian", 1: "poisson", 2: "gaussian"}):
        for smoothed in (False, True):
            found = tb.MixedNB(kinds).fit(X, y).mutual_information(smoothed)
            assert found == pytest.approx([0.3368, 0.3361, 0], abs=0.012)
    counts = np.array([[3, 1, 0], [1, 1, 4]])
    expected = [twins.information(np.column_stack([c, counts.sum(1) - c])) for c in counts.T]
    assert_close(tb.MultinomialNB().fit(counts, [0, 1]).mutual_information(), expected)


def test_numbers_takes_another_kind_but_not_between_batches():
    X, y = [[1], [3], [4], [8]], list("AABB")
    for kind in ("gaussian", "poisson", "categorical", "multinomial"):
        assert tb.MixedNB(numbers=kind).fit(X, y).kinds_ == {0: kind}
    with pytest.raises(ValueError, match="'numbers' parameter"):
        tb.MixedNB(numbers="bell").fit(X, y)
    with pytest.raises(ValueError, match="numbers cannot change"):
        tb.MixedNB().fit(X, y).set_params(numbers="gaussian").partial_fit(X, y)


def test_a_row_that_leaves_its_bin_leaves_what_smoothing_brought_there():
    case = make_case("histogram", 4, 1, 2)
    case.params = {"alpha": 0.0, "fit_prior": False}
    case.values, case.y = np.array([[1.05], [1.06], [0], [5.19]]), np.array([0, 1, 0, 1])
    case.weights = np.array([0.8, 766.3, 588.8, 22.3])
    proba = tb.loo_predict_proba(case.model(), case.values, case.y, case.weights)
    assert_close(proba, twins.leave_one_out(case), 1e-8)
