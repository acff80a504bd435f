import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit, logsumexp

import tallybayes as tb
from tallybayes.explain.against_rest import log_odds_against_rest

from . import text_twin
from .cases import MODELS, assert_close, cases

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
    assert size["level"][::2].tolist() == ["up to 1.5", "1.5 to 4.5", "over 4.5"]
    assert size[["low", "high"]][::2].to_numpy().tolist() == [
        [-np.inf, 1.5],
        [1.5, 4.5],
        [4.5, np.inf],
    ]
    assert size["count"].tolist() == [1, 0, 1, 1, 0, 1]
    assert colour["level"].tolist() == ["blue", "blue", "red", "red"]
    assert_close(np.exp(colour["score"]), [1 / 2, 1 / 4, 1 / 2, 3 / 4])
    assert_close(np.exp(colour["log_odds"]), [2, 1 / 2, 2 / 3, 3 / 2])
    assert (flag["level"].tolist(), flag["count"].tolist()) == ([0, 0, 1, 1], [0, 2, 1, 0])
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
    with np.errstate(all="ignore"):
        bell = -np.log(2 * np.pi * variance) / 2 - (x - mean) ** 2 / variance / 2
        added = np.select(
            [np.isnan(x), kinds == "gaussian", kinds == "histogram", np.isnan(rate)],
            [
                0,
                np.where(variance > 0, bell, 0),
                np.where((card["low"] < x) & (x <= card["high"]), score, 0),
                np.where(card["level"] == np.where(kinds == "bernoulli", x > 0, x), score, 0),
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
        [0, -np.inf, 2],
        [1, 2, 4],
        [2, 4, np.inf],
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
