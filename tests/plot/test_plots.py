import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import tallybayes as tb
from tests.explain.test_explainer import LABELS, TABLE, TRICKY
from tests.helpers.cases import MODELS, assert_close, make_case


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def drawn_texts(ax):
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)
    return {text.get_text() for text in ax.figure.findobj(plt.Text) if not text.get_parse_math()}


@pytest.mark.parametrize("model", [tb.MixedNB(), tb.AutoNB()], ids=repr)
def test_many_levels_are_drawn_sorted_with_both_extremes(model, rng):
    codes = rng.permutation(60).repeat(np.linspace(400, 40, 60).astype(int))
    y = rng.random(len(codes)) < np.linspace(0.05, 0.9, len(codes))
    model.fit(pd.DataFrame({"grade": [f"g{code}" for code in codes]}), y)
    card = pd.DataFrame(model.scorecard())
    odds = np.sort(card["log_odds"][card["class"]])[::-1]
    drawn = [bar.get_width() for bar in tb.plot.log_odds(model, "grade").patches]
    np.testing.assert_allclose(drawn, [*odds[:20], *odds[-20:]], atol=1e-5)


def test_users_text_stays_text_in_plots():
    model = tb.CategoricalNB().fit(TABLE, LABELS)
    assert f"{TRICKY} = {TRICKY}" in drawn_texts(tb.plot.evidence(model.explain(TABLE[:1])))
    assert TRICKY in drawn_texts(tb.plot.information(model))
    assert TRICKY in drawn_texts(tb.plot.importances(model))
    assert {TRICKY, f"{TRICKY}: ham rather than {LABELS[0]}"} < drawn_texts(
        tb.plot.log_odds(model, 0)
    )
    assert {TRICKY, LABELS[0]} < drawn_texts(
        tb.plot.class_profiles(tb.MixedNB().fit(TABLE, LABELS))
    )
    assert LABELS[0] in drawn_texts(
        tb.plot.class_profiles(tb.GaussianNB().fit(np.eye(4), LABELS), (2, 2))
    )


@pytest.mark.parametrize("name", MODELS)
def test_every_model_can_be_drawn(name):
    case = make_case(name, 60, 20, gaps=0.1)
    model, axes = case.fit(), plt.subplots(3)[1]
    assert tb.plot.class_profiles(model, ax=axes[0]) is axes[0]
    assert len(axes[0].get_yticks()) == 14
    assert tb.plot.class_profiles(model, (4, 5), ax=axes[1]) is axes[1]
    assert drawn_texts(axes[1]) >= {"0", "1", "2"}
    found = model.explain(case.values[0])
    assert_close(
        sum(bar.get_width() for bar in tb.plot.evidence(found, axes[2]).patches), found.log_odds
    )


def test_images_show_the_class_means():
    sheet = (
        tb.plot.class_profiles(tb.GaussianNB().fit([[1, 2], [3, 4]], [0, 1]), (1, 2))
        .images[0]
        .get_array()
    )
    assert sheet.compressed().tolist() == [1, 2, 3, 4]


def test_information_bars_and_infinite_evidence():
    model = tb.BernoulliNB(alpha=0).fit([[0, 1, 1], [0, 0, 1]], [0, 1])
    assert [bar.get_width() for bar in tb.plot.information(model, top=2).patches] == pytest.approx(
        [1, 0]
    )
    assert "+inf" in {text.get_text() for text in tb.plot.evidence(model.explain([0, 1, 1])).texts}
    with pytest.raises(ValueError, match="3 cells"):
        tb.plot.class_profiles(model, (2, 2))
    with pytest.raises(TypeError, match="GaussianNB"):
        tb.plot.information(tb.GaussianNB())


def test_images_show_poisson_rates():
    model = tb.MixedNB(numbers="poisson", alpha=0).fit([[2, 0], [4, 0], [5, 0]], [0, 0, 1])
    sheet = tb.plot.class_profiles(model, (1, 2)).images[0].get_array()
    assert sheet.compressed().tolist() == pytest.approx([3, 0, 5, 0])


def test_plots_leave_out_identifiers(rng):
    y = np.arange(300) % 2
    X = pd.DataFrame(
        {TRICKY: [f"r{k}" for k in range(300)], "town": [f"t{k % 30}" for k in range(300)]}
    ).assign(size=rng.normal(y))
    model = tb.MixedNB().fit(X, y)
    for draw in (tb.plot.class_profiles, tb.plot.information, tb.plot.importances):
        ax = draw(model)
        assert [text.get_text() for text in ax.get_yticklabels()] == ["town", "size"]
        assert any(text.endswith(f"identifiers: {TRICKY}") for text in drawn_texts(ax))
    assert len(tb.plot.information(tb.MixedNB().fit(X[[TRICKY]], y)).patches) == 1


@pytest.mark.parametrize(
    "model",
    [
        tb.MixedNB(),
        tb.MixedNB(numbers="poisson"),
        tb.CategoricalNB(levels=5),
        tb.MultinomialNB(),
        tb.NaiveBayesCV(tb.GaussianNB()),
    ],
    ids=repr,
)
@pytest.mark.parametrize("skew", [1, 6])
def test_log_odds_along_values(model, skew, rng):
    y = np.arange(400) % 2
    model.fit(rng.uniform(1, 2 + y[:, None] * [0, 1]) ** skew, y)
    ax = tb.plot.log_odds(model, "x1")
    if ax.patches:
        heights, edges, _ = ax.patches[0].get_data()
        x = (edges[1:] + edges[:-1]) / 2
    else:
        x, heights = ax.lines[0].get_data()
    assert_close(heights, model.contributions(np.column_stack([x, x]), label=1)[:, 1])
    assert "x1: 1 rather than 0" in drawn_texts(ax)


def test_log_odds_of_levels_times_and_many_classes():
    X = TABLE.assign(day=pd.date_range("2024-01-01", periods=4, freq="90D"), none=None)
    model = tb.MixedNB(alpha=0).fit(X, [*"aabc"])
    ax = tb.plot.log_odds(model, "day")
    assert all(text.get_text().startswith("202") for text in ax.get_xticklabels())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [*"abc"]
    ax = tb.plot.log_odds(model, "flag", label="c")
    assert [text.get_text() for text in ax.texts] == ["-inf", "+0.41"]
    assert ax.get_title() == "flag: c rather than the rest"
    for feature, match in (("none", "does not use"), ("sise", "a name"), (5, "below 5")):
        with pytest.raises(ValueError, match=match):
            tb.plot.log_odds(model, feature)
    with pytest.raises(TypeError, match="top_terms"):
        tb.plot.log_odds(tb.TextNB().fit(["a", "b"], [0, 1]), 0)


def test_the_largest_weights_are_shown_whatever_their_sign():
    weights = np.array([*np.linspace(1, 0.14, 10), -0.001, -0.002, -2])
    names = np.array([f"f{j}" for j in range(13)])
    found = tb.Explanation("a", "b", 0, names, np.ones(13), weights, np.zeros(13, bool))
    shown = [*names[:9], "f12"]
    assert [line.feature for line in found.lines()] == ["prior", *shown, "3 other features"]
    assert "f8" in found._repr_html_()
    assert "f8 = 1" in drawn_texts(tb.plot.evidence(found))
