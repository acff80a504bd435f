import datetime
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit, logsumexp

import tallybayes as tb
from tallybayes.explain.common.against_rest import log_odds_against_rest
from tests.helpers import text_twin
from tests.helpers.cases import MODELS, assert_close, cases

TABLE = pd.DataFrame(
    {
        "size": [1.0, 2, 2, 7],
        "colour": ["red", "blue", "red", "red"],
        "flag": [True, None, False, False],
        "height": [0.0, 2, 4, 8],
        "calls": [1, 3, 4, 8],
        "note": ["b a", "a", "c", None],
        "id": range(4),
    }
)
KINDS = {"height": "gaussian", "calls": "poisson", "note": "text", "id": "ignore"}


def card_of(model):
    return pd.DataFrame(model.scorecard())


def test_every_kind_of_column():
    card = card_of(tb.MixedNB(KINDS).fit(TABLE, [*"AABB"]))
    assert card["feature"].unique().tolist() == list(TABLE)[:-1]
    assert card["class"].tolist() == [*"AB"] * (len(card) // 2)
    size, colour, flag, height, calls, note = (
        rows for _, rows in card.groupby("feature", sort=False)
    )
    assert size["level"][::2].tolist() == ["up to 1", "2 to 4", "over 4"]
    assert size[["low", "high"]][::2].to_numpy().tolist() == [
        [-np.inf, 1.5],
        [1.5, 4.5],
        [4.5, np.inf],
    ]
    assert size["count"].tolist() == [1, 0, 1, 1, 0, 1]
    assert colour["level"].tolist() == ["blue", "blue", "red", "red"]
    assert_close(np.exp(colour["score"]), [1 / 2, 1 / 4, 1 / 2, 3 / 4])
    assert_close(np.exp(colour["log_odds"]), [2, 1 / 2, 2 / 3, 3 / 2])
    assert flag["level"].tolist() == ["False", "False", "True", "True"]
    assert flag["count"].tolist() == [0, 2, 1, 0]
    assert height[["count", "mean", "variance"]].to_numpy().tolist() == [[2, 1, 1], [2, 6, 4]]
    assert_close(calls[["count", "rate"]], [[4, 5 / 2.25], [12, 13 / 2.25]])
    assert note["level"].tolist() == [*"aabbcc"]
    assert_close(note["rate"], [3 / 6, 1 / 4, 2 / 6, 1 / 4, 1 / 6, 2 / 4])


@pytest.mark.parametrize("name", MODELS)
@given(data=st.data())
def test_the_card_alone_gives_the_scores(name, data):
    case = data.draw(cases(name))
    model = case.fit()
    card = card_of(model)
    assert len({len(column) for column in model.scorecard().values()}) == 1
    assert not card["log_odds"][card["score"].notna()].isna().any()
    row = data.draw(st.integers(0, len(case.y) - 1))
    x = case.values[row, [int(name[1:]) for name in card["feature"]]]
    kinds = np.array(case.kinds)[[int(name[1:]) for name in card["feature"]]]
    score, rate, mean, variance = (
        card[c].to_numpy() for c in ("score", "rate", "mean", "variance")
    )
    levels = pd.to_numeric(card["level"].replace({"False": "0", "True": "1"}), errors="coerce")
    with np.errstate(all="ignore"):
        bell = -np.log(2 * np.pi * variance) / 2 - (x - mean) ** 2 / variance / 2
        added = np.select(
            [np.isnan(x), kinds == "gaussian", kinds == "histogram", np.isnan(rate)],
            [
                0,
                np.where(variance > 0, bell, 0),
                np.where((card["low"] < x) & (x <= card["high"]), score, 0),
                np.where(levels == np.where(kinds == "bernoulli", x > 0, x), score, 0),
            ],
            np.where(x > 0, x * score, 0) - rate * (kinds == "poisson"),
        )
    if len(card):
        total = (
            added.reshape(-1, len(model.classes_)).sum(axis=0)
            + card["prior"][: len(model.classes_)]
        )
        expected = model.predict_joint_log_proba(case.values[[row]])[0]
        assert_close(total, expected)


def test_log_odds_are_what_a_level_alone_does(rng):
    y = rng.choice(4, 300, p=[0.1, 0.2, 0.3, 0.4])
    X = rng.integers(0, 3, (300, 1)) + y[:, None]
    for model in (tb.CategoricalNB(), tb.NaiveBayesCV(tb.CategoricalNB())):
        card = card_of(model.fit(X, y))
        moved = logit(model.predict_proba(np.arange(6)[:, None])) - logit(
            model.predict_proba([[None]])
        )
        assert_close(card["log_odds"], moved.ravel())


def test_log_odds_keep_their_digits():
    scores = np.array([[0, -900, -905], [3, 3, -np.inf], [0, -np.inf, -np.inf], [-np.inf] * 3])
    found = log_odds_against_rest(scores, np.zeros(3))
    assert_close(found[0], np.log(2) + np.array([-logsumexp([-900, -905]), -900, -905]))
    assert_close(found[1:], [[np.log(2), np.log(2), -np.inf], [np.inf, -np.inf, -np.inf], [0] * 3])
    assert_close(log_odds_against_rest(np.array([[1.0, 3]]), np.array([0, -np.inf])), [[-2, 2]])


def test_levels_of_equal_width_show_their_edges():
    card = card_of(tb.CategoricalNB(levels=3).fit([[0], [4], [6]], [0, 1, 1]))[::2]
    assert card[["level", "low", "high"]].to_numpy().tolist() == [
        ["0", -np.inf, 2],
        ["1", 2, 4],
        ["2", 4, np.inf],
    ]


def test_it_is_a_copy_that_batches_do_not_change():
    model, y = tb.MixedNB(KINDS).fit(TABLE, [*"AABB"]), np.array([*"AABB"])
    for column in model.scorecard().values():
        column[:] = column[0]
    other = tb.MixedNB(model.kinds_).partial_fit(TABLE[2:], y[2:]).partial_fit(TABLE[:2], y[:2])
    pd.testing.assert_frame_equal(card_of(model), card_of(other))


def test_a_model_that_uses_nothing():
    card = card_of(tb.MixedNB().fit([[None], [None]], [0, 1]))
    assert (len(card), list(card)) == (0, list(card_of(tb.GaussianNB().fit([[0], [1]], [0, 1]))))
    assert card_of(tb.TextNB().fit(["", None], [0, 1])).empty


def assert_goes_into_frames(card):
    frame = pl.DataFrame(card)
    frame.write_parquet(io.BytesIO())
    pd.DataFrame(card).to_parquet(io.BytesIO())
    arrow = pa.table(card)
    for name in {"feature", "level", "given"} & set(card):
        assert frame.schema[name] == pl.String
        assert arrow.schema.field(name).type == pa.string()


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "b"],
        [False, True],
        np.array([1, 2], dtype=object),
        np.array(["a", "b"], dtype="T"),
        np.array(["2024-01-01", "2024-01-02"], dtype="M8[s]"),
        [datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)],
    ],
    ids=repr,
)
def test_each_column_has_one_type(labels):
    X = pd.concat([TABLE] * 10).assign(raw=[b"\xff", b"a"] * 20)
    y = np.asarray(labels)[np.arange(40) // 2 % 2]
    for model, columns in [
        (tb.MixedNB(KINDS), list(X)),
        (tb.AutoNB(), ["flag", "colour", "size", "raw"]),
        (tb.GaussianNB(), ["height"]),
        (tb.BernoulliNB(), ["height"]),
        (tb.CategoricalNB(), ["calls", "colour"]),
        (tb.TextNB(), "note"),
    ]:
        assert_goes_into_frames(model.fit(X[columns], y).scorecard())
    assert_goes_into_frames(tb.MixedNB().fit([[None], [None]], y[1:3]).scorecard())


def bin_names(model, values):
    model.fit(values[:, None], values > np.sort(values)[len(values) // 4])
    card = card_of(model).dropna(subset="low")
    model.save(file := io.BytesIO())
    file.seek(0)
    assert card_of(tb.load(file)).equals(card_of(model))
    return card["level"].unique().tolist()


@pytest.mark.parametrize("model", [tb.MixedNB(), tb.AutoNB()], ids=repr)
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0, 1, 2, 3], ["up to 0", "1", "2", "over 2"]),
        ([-2, -1, 0, 1], ["up to -2", "-1", "0", "over 0"]),
        ([2019, 2020, 2021], ["up to 2019", "2020", "over 2020"]),
        ([10_000, 20_000, 30_000], ["up to 15,000", "15,001 to 25,000", "over 25,000"]),
        ([0, 1, 2.5], ["up to 0.5", "0.5 to 1.75", "over 1.75"]),
        ([1e-5, 3e-5, 5e-5], ["up to 0.00002", "0.00002 to 0.00004", "over 0.00004"]),
        (
            np.arange("2024-01-01", "2024-01-04", dtype="M8[D]"),
            ["up to 2024-01-01", "2024-01-02", "over 2024-01-02"],
        ),
    ],
)
def test_bins_read_as_people_write_them(model, values, expected):
    assert bin_names(model, np.repeat(values, 20)) == expected


@pytest.mark.parametrize("model", [tb.MixedNB(), tb.AutoNB()], ids=repr)
@pytest.mark.parametrize("is_whole", [False, True])
def test_a_name_is_true_of_its_values_where_the_sketch_is_coarse(model, is_whole, rng):
    values = rng.lognormal(8, 3, 6000)
    values = np.concatenate([values.round() if is_whole else values + 1e4, np.arange(900) % 3])
    names = bin_names(model, values)
    assert "1" in names
    card = card_of(model).drop_duplicates("level").dropna(subset="low")
    for name, low, high in card[["level", "low", "high"]].to_numpy()[1:-1]:
        assert "e" not in name
        ends = [float(text.replace(",", "")) for text in name.split(" to ")]
        inside = values[(low < values) & (values <= high)]
        assert ends[0] <= inside.min() <= inside.max() <= ends[-1]


def test_categories_are_in_order_whichever_is_commonest():
    X = pd.DataFrame({"grade": [*"ccccbbaa"] * 10})
    for model in (tb.MixedNB(), tb.AutoNB()):
        assert card_of(model.fit(X, [0, 1] * 40))["level"].unique().tolist() == [*"abc"]


def test_terms_of_raw_text():
    texts, y = ["win a\0", "win", "lunch", "vote win"], [*"aabc"]
    card = card_of(tb.TextNB().partial_fit(texts, y))
    by_sort = card.groupby("feature")["level"].apply(set).to_dict()
    assert by_sort["words"] == {word for text in texts for word in text_twin.words(text)}
    assert by_sort["first word"] == {"win", "lunch", "vote"}
    assert {"win a", "vote win"} <= by_sort["pairs"]
    assert {" wi", "e w"} <= by_sort["characters"]

    model = tb.TextNB(["words"]).partial_fit(texts, y)
    card = card_of(model)
    assert card["class"][card["level"] == "win"].tolist() == ["a", "c"]
    for _, row in card.iterrows():
        place = "abc".index(row["class"])
        joint, proba = (
            f([row["level"], ""])[:, place]
            for f in (model.predict_joint_log_proba, model.predict_proba)
        )
        assert_close(row["prior"] + row["score"], joint[0])
        assert_close(row["log_odds"], logit(proba[0]) - logit(proba[1]))
