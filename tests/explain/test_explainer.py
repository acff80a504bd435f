import datetime
import enum
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import tallybayes as tb
from tests.helpers.cases import MODELS, assert_close, make_case

TRICKY = "$5 off_now $\\bad{"
TABLE = pd.DataFrame(
    {TRICKY: [TRICKY, "b", "b", "<i>"], "size": [1.0, 2, 4, 7], "flag": [True, True, False, True]}
)
LABELS = ["_$a^$", "_$a^$", "ham", "ham"]


def test_the_table():
    model = tb.MultinomialNB().fit([[3, 0, 1], [0, 3, 1], [0, 0, 0]], ["spam", "ham", "ham"])
    assert str(model.explain([2, 1, 0], feature_names=["free", "lunch", "the"])).splitlines() == [
        "spam rather than ham",
        "feature          value  log odds",
        "prior                     -0.693",
        "free             2        +2.773",
        "lunch            1        -1.386",
        "1 other feature           +0.000",
        "total                     +0.693",
    ]


def test_many_features_stay_short_and_add_up():
    case = make_case("gaussian", 60, 300, gaps=0.1)
    found = case.fit().explain(case.values[0])
    assert len(str(found).splitlines()) == 16
    assert_close(sum(line.weight for line in found.lines()), found.log_odds)
    np.testing.assert_array_equal(found.skipped, np.isnan(case.values[0]))


def test_rows_in_every_form():
    model = tb.MixedNB().fit(TABLE, LABELS)
    expected = model.explain(TABLE[:1])
    assert (expected.features.tolist(), expected.values.tolist()) == (
        list(TABLE),
        [TRICKY, 1.0, True],
    )
    for row in (
        TABLE.iloc[0],
        TABLE.iloc[0].tolist(),
        TABLE.to_numpy()[0],
        pl.from_pandas(TABLE[:1]),
    ):
        assert str(model.explain(row)) == str(expected)
    assert str(model.explain(TABLE.iloc[0][::-1])) == str(expected)
    with pytest.raises(ValueError, match="same order"):
        tb.CategoricalNB().fit(TABLE, LABELS).explain(TABLE.iloc[0][::-1])
    counts = tb.MultinomialNB().fit(np.eye(2), [0, 1])
    assert counts.explain(scipy.sparse.coo_array(np.array([0, 2]))).values.tolist() == [0, 2]


def test_skipped_cells_and_markup():
    model = tb.MixedNB().fit(TABLE, LABELS)
    found = model.explain(["<b>\n", None, True])
    assert str(found).endswith(f"skipped: {TRICKY} (unseen: <b>\\n), size (missing)")
    assert "&lt;b&gt;" in found._repr_html_()
    assert "<b>" not in found._repr_html_()


def test_choosing_the_classes():
    model = tb.MultinomialNB().fit(np.eye(3), [*"abc"])
    for options, expected in (({}, "ab"), ({"label": "c"}, "ca"), ({"against": "a"}, "ba")):
        found = model.explain([2, 1, 0], **options)
        assert found.label + found.against == expected
    for row, options, match in (
        ([1, 0, 0], {"label": "z"}, "not a class"),
        ([1, 0, 0], {"label": "a", "against": "a"}, "different"),
        ([1, 0, 0], {"feature_names": ["x"]}, "each of 3"),
        (np.eye(3), {}, "one row"),
    ):
        with pytest.raises(ValueError, match=match):
            model.explain(row, **options)


@pytest.mark.parametrize("name", MODELS)
def test_calibrated_explanations_add_up(name):
    case = make_case(name, 200)
    model = tb.NaiveBayesCV(case.model()).fit(case.values, case.y)
    for row in case.values[:20]:
        found, log_proba = model.explain(row), model.predict_log_proba([row])[0]
        assert found.label == model.predict([row])[0]
        assert_close(found.log_odds, log_proba[found.label] - log_proba[found.against])


def as_json(explanation):
    return json.loads(
        json.dumps(explanation.to_dict(), allow_nan=False, ensure_ascii=False).encode()
    )


def test_as_a_dict():
    found = tb.MixedNB().fit(TABLE, LABELS).explain(["b", 2.5, None])
    assert (
        as_json(found)
        == found.to_dict()
        == {
            "label": found.label,
            "against": found.against,
            "prior": 0,
            "log_odds": found.log_odds,
            "features": list(TABLE),
            "values": ["b", 2.5, None],
            "weights": found.weights.tolist(),
            "skipped": [False, False, True],
            "bins": [None, "1.5 to 3", None],
            "parents": [[], [], []],
        }
    )
    certain = tb.BernoulliNB(alpha=0).fit([[0, 1], [1, 1]], [False, True])
    found = as_json(certain.explain([1, np.nan], label=False))
    assert (found["label"], found["values"]) == (False, [1, None])
    assert (found["weights"], found["log_odds"]) == (["-Infinity", 0], "-Infinity")
    words = as_json(tb.TextNB().fit(["a", "b"], [0, 1]).explain("a a"))
    assert (words["features"], words["values"]) == (["a"], [2])


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (datetime.date(2024, 1, 3), "2024-01-03"),
        (datetime.time(9, 30), "09:30:00"),
        (pd.Timestamp("2024-01-03 01:00", tz="Europe/Paris"), "2024-01-03T00:00:00+00:00"),
        (np.datetime64("2024-01-03T00:00:00.000000001"), "2024-01-03T00:00:00.000000001"),
        (datetime.timedelta(minutes=-1, microseconds=-500), "-PT60.0005S"),
        (datetime.timedelta(seconds=100), "PT100S"),
        (np.timedelta64(1, "ns"), "PT0.000000001S"),
        (Decimal("1.10"), "1.10"),
        (b"caf\xc3\xa9 \xff", "café \\udcff"),
        (np.float32(0.5), 0.5),
        (np.uint64(2**63), 2**63),
        (enum.Enum("Colour", {"RED": "r"}).RED, "r"),
        (pd.NaT, None),
        (pd.NA, None),
    ],
    ids=repr,
)
def test_any_cell_becomes_json(value, expected):
    X = np.array([["a", value], ["b", value]], dtype=object)
    found = tb.MixedNB({1: "categorical"}).fit(X, np.array(["2020", "2021"], "M8[D]")).explain(X[0])
    assert as_json(found)["values"] == ["a", expected]
    assert as_json(found)["label"] == "2020-01-01"
