"""Exported models answer as Python does, in every runtime."""

import datetime
import enum
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import tallybayes as tb
from tallybayes.export import to_onnx, to_sql
from tests.helpers.cases import MODELS, assert_close, cases, make_case
from tests.helpers.runtimes import RUNTIMES, assert_agrees, opened

EXPORTS = [to_onnx, lambda model: to_sql(model, "rows")]
AWKWARD = [
    "it's",
    'say "no"',
    "back\\slash",
    "ends\\",
    "\\'); drop table t; --",
    "two\nlines\r\n",
    "100% %s %(x)s",
    ":name ? $1 {x}",
    "/* é 語 🙂",
    " padded ",
    "NULL",
    "null",
]


@pytest.fixture(params=RUNTIMES)
def runtime(request):
    with opened(request.param) as runtime:
        yield runtime


def customers(seed, n_rows=200, plans=("basic", "plus", "pro")):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 3, n_rows)
    X = pd.DataFrame(
        {
            "plan": np.array(plans)[(y + rng.integers(0, len(plans) - 1, n_rows)) % len(plans)],
            "spend": rng.lognormal(y, 1),
            "age": rng.normal(40 + 5 * y, 10).round(),
            "calls": rng.poisson(1 + y),
            "paperless": pd.array(rng.random(n_rows) < 0.2 + y / 4, dtype="boolean"),
            "branch": rng.choice([-3, 0, 7, 12.5, 100 + seed], n_rows),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], n_rows)),
            "never": np.nan,
        }
    )
    X = X.mask(rng.random(X.shape) < 0.15)
    X = X.assign(web=rng.poisson(1 + y), shop=rng.poisson(2, n_rows), key=np.arange(n_rows))
    return X, np.array(["left", "paused", "stayed"])[y]


KINDS = {
    "age": "gaussian",
    "calls": "poisson",
    "branch": "categorical",
    "web": "multinomial",
    "shop": "multinomial",
    "key": "ignore",
}


# All of a drawn column's new values may be unseen ones.
@pytest.mark.filterwarnings("ignore:No value in column")
@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=settings().max_examples // 5)
@given(data=st.data())
def test_any_small_model(runtime, name, data):
    case = data.draw(cases(name))
    gaps = 0.2 * np.isnan(case.values).any()
    new = make_case(name, 20, case.values.shape[1], seed=1, gaps=gaps).values
    assert_agrees(runtime, case.fit(), np.vstack([case.values, new]), 1e-7)


@pytest.mark.parametrize(
    "model",
    [
        tb.MixedNB(KINDS),
        tb.MixedNB(KINDS, alpha=0),
        tb.MixedNB(KINDS, class_prior=[0, 0.3, 0.7]),
        tb.MixedNB(KINDS, alpha=0, class_prior=[0.5, 0, 0.5]),
        tb.MixedNB(KINDS | {"never": "histogram"}),
        tb.MixedNB(KINDS | {"never": "categorical"}, numbers="gaussian"),
        tb.MixedNB(KINDS | {"never": "gaussian"}),
        tb.NaiveBayesCV(tb.MixedNB(KINDS), alphas=[0.1, 1]),
        tb.NaiveBayesCV(tb.MixedNB(KINDS), alphas=[0]),
    ],
)
@pytest.mark.filterwarnings("ignore:No value in column 'never'")
def test_a_table_of_every_kind_with_gaps_and_unseen_levels(runtime, model):
    model.fit(*customers(0, 60 if model.get_params().get("alpha") == 0 else 200))
    X = customers(1, plans=("basic", "plus", "pro", "new", "PRO", "pro "))[0]
    assert_agrees(runtime, model, X.assign(never=1.0))


@pytest.mark.parametrize(
    "model",
    [
        tb.BernoulliNB(binarize=0.3),
        tb.BernoulliNB(binarize=0.3, max_features=2),
        tb.BernoulliNB(alpha=tb.Beta(2, 1), binarize=1.2),
        tb.CategoricalNB(levels=7),
        tb.CategoricalNB(levels=300, alpha=0),
        tb.CategoricalNB(levels=10, value_range=(0, 1), max_features=3),
        tb.GaussianNB(priors=[0.2, 0.8, 0]),
        tb.MixedNB(),
    ],
)
def test_numbers_on_and_beside_the_edges(runtime, model, rng):
    y = rng.integers(0, 3, 300)
    X = (rng.normal(y[:, None] / 4, 0.5, (300, 6))).round(1)
    X[:, 4], X[:, 5], X[::7, 0] = 2.5, np.nan, np.nan
    queries = np.vstack([X, np.nextafter(X, 9), np.nextafter(X, -9), 50 * X, np.ones((1, 6))])
    assert_agrees(runtime, model.fit(X, y), queries)


def test_bytes_codes_and_booleans(runtime, rng):
    y = rng.integers(0, 2, 100)
    pixels = rng.integers(0, 256, (100, 3)).astype(np.uint8)
    assert_agrees(runtime, tb.CategoricalNB(levels=16).fit(pixels, y), pixels)
    X = pd.DataFrame({"code": pixels[:, 0] % 5, "flag": pixels[:, 1] > 99, "word": y.astype(str)})
    model = tb.CategoricalNB(min_categories=7).fit(X, y)
    assert_agrees(runtime, model, X.assign(code=np.arange(100) ** 5))
    assert_agrees(runtime, tb.CategoricalNB(max_features=1).fit(X, y), X)
    assert_agrees(
        runtime, tb.GaussianNB(var_smoothing=0.1).fit(X[["code", "flag"]], y), X[["code", "flag"]]
    )
    assert_agrees(runtime, tb.MixedNB({"flag": "categorical"}).fit(X, y), X)


def test_text_in_an_array_without_names(runtime):
    X = np.array([["a", 1.0], ["b", 2.0], ["a", 5.0], [None, 6.0]], dtype=object)
    assert_agrees(runtime, tb.MixedNB().fit(X, [0, 0, 1, 1]), X)


def test_a_model_that_reads_nothing_gives_the_prior(runtime):
    X = pd.DataFrame({"a": [1.0, 2, 3]})
    assert_agrees(runtime, tb.MixedNB({"a": "ignore"}).fit(X, [0, 1, 1]), X)
    assert_agrees(runtime, tb.GaussianNB().fit(X, [4, 4, 4]), X)


def test_the_first_class_wins_a_tie(runtime):
    model = tb.MultinomialNB().fit([[2, 0, 2], [0, 2, 2]], ["A", "B"])
    labels, probabilities = runtime.predict(model, np.array([[1, 1, 0], [1e15, 1e15, 3e14]]))
    assert labels == ["A", "A"]
    assert probabilities.tolist() == [[0.5, 0.5]] * 2


def test_extreme_values_neither_overflow_nor_underflow(runtime):
    sizes = np.array([0, 5e-324, 1e-310, 1e-170, 1e-20, 1, 40, 800, 1e20, 1e129])[:, None]
    X, y = np.array([[-1.0], [1], [4], [8]]), list("AABB")
    both = np.vstack([sizes, -sizes])
    for scale in (1, 1e100):
        assert_agrees(runtime, tb.GaussianNB().fit(X * scale, y), both)
    assert_agrees(runtime, tb.GaussianNB().fit([[-1e-110], [1e-110], [4], [8]], y), both)
    assert_agrees(runtime, tb.MixedNB(numbers="poisson").fit(abs(X), y), sizes)
    assert_agrees(runtime, tb.MixedNB().fit(X, y), np.vstack([both, [[1e308], [-1e308]]]))
    assert_agrees(runtime, tb.CategoricalNB(levels=4).fit(X * 1e100, y), both)
    counts = tb.MultinomialNB().fit([[5, 1], [1, 3]], ["A", "B"])
    assert_agrees(runtime, counts, np.hstack([both, both[::-1]]))


@pytest.mark.parametrize(
    ("model", "value"),
    [
        (tb.MultinomialNB(), np.nan),
        (tb.MultinomialNB(alpha=0), -1),
        (tb.GaussianNB(), np.inf),
        (tb.GaussianNB(), -1e300),
        (tb.MixedNB(), -np.inf),
        (tb.MixedNB(numbers="categorical"), np.inf),
        (tb.MixedNB(numbers="poisson"), -1),
        (tb.BernoulliNB(binarize=None), 2),
        (tb.BernoulliNB(binarize=None), 0.5),
        (tb.CategoricalNB(), -1),
        (tb.CategoricalNB(), 1.5),
    ],
)
def test_what_python_refuses_gets_no_answer(runtime, model, value):
    model.fit([[0, 1], [0, 0], [1, 1], [1, 0]], list("AABB"))
    assert_no_answer(runtime, model, np.array([[1, 1], [value, 1]]))


def test_a_row_too_far_from_every_class_gets_no_answer(runtime):
    model = tb.GaussianNB().fit(1e-100 * np.array([[0], [2], [4], [6]]), list("AABB"))
    assert_no_answer(runtime, model, np.array([[1e-100], [1e100]]))


def assert_no_answer(runtime, model, X):
    """For the second of two rows."""
    with pytest.raises(ValueError, match=r"[Rr]ow 1|infinity"):
        model.predict_proba(X)
    if runtime.name == "onnx":
        with pytest.raises(Exception, match="X_holds_a_value_that_predict_proba_refuses"):
            runtime.predict(model, X)
        return
    labels, probabilities = runtime.predict(model, X)
    assert labels == [model.predict(X[:1])[0], None]
    assert_close(probabilities[:1], model.predict_proba(X[:1]))
    assert np.isnan(probabilities[1]).all()


def test_names_levels_and_labels_stay_text(runtime, rng):
    own = ["label", "probabilities", "source", "x1", "v0", "s0", "peak", "valid", "constant_0", "X"]
    names = ['a"; drop table t; --', "select", "a.b", "é" * 40, *AWKWARD[:-1], *own]
    X = pd.DataFrame(rng.choice(AWKWARD, (60, len(names))), columns=names, dtype="category")
    model = tb.MixedNB(alpha=30).fit(X, np.resize(AWKWARD, 60))
    assert_agrees(runtime, model, X)


@pytest.mark.parametrize("names", [[2024, 2023], [1, 0], [("a", 1), ("a", 2)]], ids=str)
@pytest.mark.parametrize("model", [tb.MixedNB(), tb.AutoNB()], ids=repr)
def test_names_that_are_not_text(runtime, model, names, rng):
    y = rng.integers(0, 2, 100)
    X = pd.DataFrame(rng.normal(np.outer(y, [2, -2])), columns=pd.Index(names))
    stored = X.set_axis(list(map(str, names)), axis=1).iloc[:, ::-1]
    assert_close(runtime.predict(model.fit(X, y), stored)[1], model.predict_proba(X))


@pytest.mark.parametrize("model", [tb.MixedNB(), tb.AutoNB()], ids=repr)
def test_dates_that_came_as_text(runtime, model):
    dates = pd.DataFrame({"a": pd.date_range("2024-01-01", periods=100, freq="25h")})
    texts = dates.astype(str)
    model.fit(texts, np.arange(100) // 50)
    if runtime.name == "sqlite":
        with pytest.raises(ValueError, match="'a': it holds dates, for which SQLite has no"):
            to_sql(model, "rows", "sqlite")
        return
    assert_close(runtime.predict(model, dates)[1], model.predict_proba(texts))
    if runtime.name != "onnx":
        with pytest.raises(Exception, match=r"No function matches|does not exist"):
            runtime.predict(model, texts)


def test_a_level_of_many_lines(runtime):
    X = pd.DataFrame({"a": ["x\n" * 1500, "x\n" * 1499]})
    assert_agrees(runtime, tb.CategoricalNB().fit(X, [0, 1]), X)


class Colour(enum.StrEnum):
    RED, BLUE = "r", "b"


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        ([True, False], None),
        ([-5, 2**62 + 1], None),
        ([1.0, -2.0], None),
        (["", "1"], None),
        ([Colour.RED, Colour.BLUE], ["r", "b"]),
        ([b"a", b"b"], ["a", "b"]),
        ([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)], ["2020-01-01", "2021-01-01"]),
    ],
)
def test_labels_of_every_type(runtime, y, expected):
    X = np.array([[1.0, 0], [0, 1]])
    assert runtime.predict(tb.MultinomialNB().fit(X, y), X)[0] == (expected or y)


def test_levels_that_floats_would_confuse(runtime):
    X = pd.DataFrame({"id": [2**60, 2**60 + 1, -(2**63), 2**63 - 1]})
    model = tb.MixedNB({"id": "categorical"}).fit(X[:3], [0, 1, 1])
    assert_agrees(runtime, model, X)


def test_decimals(runtime):
    X = pa.table({"a": list(map(Decimal, ["0.1", "0.2", "0.7", "0.1"]))})
    if runtime.name == "sqlite":
        X = X.cast(pa.schema({"a": pa.string()})).cast(pa.schema({"a": pa.float64()}))
    for kind in ("histogram", "categorical"):
        assert_agrees(runtime, tb.MixedNB({"a": kind}).fit(X, [0, 1, 1, 0]), X)


@pytest.mark.parametrize("kind", ["histogram", "gaussian", "categorical"])
def test_dates_times_and_durations(runtime, kind, rng):
    y = rng.integers(0, 2, 80)
    spans = pd.Series((rng.integers(0, 8, 80) + 4 * y) * 3_600_123_457 - 10**9, dtype="m8[us]")
    spans[::9] = None
    moments = pd.Timestamp("2024-03-30 22:00") + spans
    X = pd.DataFrame(
        {
            "moment": moments,
            "zoned": moments.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin"),
            "day": (pd.Timestamp("1969-12-25") + 24 * spans).dt.date,
            "clock": moments.dt.time,
            "span": spans,
            "blink": spans // 1234,
        }
    )
    model = tb.MixedNB(dict.fromkeys(X, kind), alpha=20).fit(X, y)
    if runtime.name == "sqlite":
        with pytest.raises(ValueError, match="'moment': it holds dates, for which SQLite has no"):
            to_sql(model, "rows", "sqlite")
        return
    if runtime.name != "onnx":
        runtime.execute("SET TIME ZONE 'Asia/Tokyo'")
    assert_agrees(runtime, model, X)


@pytest.mark.slow
def test_many_classes_and_many_columns(runtime, rng):
    X = rng.integers(0, 3, (300, 1100)).astype(np.float32)
    assert_agrees(runtime, tb.MultinomialNB().fit(X, np.arange(300) % 2), X[:5])
    model = tb.MixedNB({0: "gaussian", 1: "gaussian"}, alpha=0).fit(X[:, :9], np.arange(300) % 140)
    assert_agrees(runtime, model, X[:20, 9:18])


@pytest.mark.slow
def test_the_extra_is_imported_late_and_named_if_absent():
    code = "import sys; sys.modules['onnx'] = None; import tallybayes; tallybayes.export"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stderr.splitlines()[-1].endswith('tallybayes[export]"')


@pytest.mark.slow
def test_a_skl2onnx_that_fails_to_import_stops_no_export(tmp_path):
    (tmp_path / "skl2onnx.py").write_text("from sklearn import a_name_that_was_removed")
    code = (
        f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import tallybayes as tb\n"
        "model = tb.GaussianNB().fit([[0], [1]], [0, 1])\n"
        "print(tb.export.to_sql(model, 'rows')[:6], tb.export.to_onnx(model).producer_name)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.split() == ["SELECT", "tallybayes"]


@pytest.mark.parametrize("export", EXPORTS)
def test_what_cannot_be_exported_is_refused_with_the_reason(export):
    class Timid(tb.GaussianNB):
        def predict_proba(self, X):
            return super().predict_proba(X) / 2 + 0.25

    def levels(*values):
        X = pd.DataFrame({"a": pd.Series(values, dtype=object)})
        return tb.MixedNB({"a": "categorical"}).fit(X, [0, 1])

    notes = pd.DataFrame({"note": ["free money now", "see you soon"]})
    for model, error, reason in [
        (tb.TextNB().fit(notes, [0, 1]), ValueError, "TextNB: it reads raw text"),
        (tb.MixedNB({"note": "text"}).fit(notes, [0, 1]), ValueError, "'note': it reads raw text"),
        (tb.MixedNB(), NotFittedError, "not fitted"),
        (make_pipeline(tb.GaussianNB()), TypeError, "use skl2onnx"),
        (Timid().fit([[0], [1]], [0, 1]), TypeError, "overrides predict_proba"),
        (
            tb.MixedNB().fit(pd.DataFrame(np.eye(2), columns=[7, "7"]), [0, 1]),
            ValueError,
            "7 and '7'",
        ),
        (levels("x", 1), ValueError, "'a': its levels are number and text values"),
        (levels(pd.Interval(0, 1), pd.Interval(1, 2)), ValueError, "are Interval values"),
        (levels(2**70, 2**70 + 1), ValueError, "do not tell its levels apart"),
        (levels(b"\xff", b"a"), ValueError, "not valid UTF-8"),
    ]:
        with pytest.raises(error, match=reason):
            export(model)
