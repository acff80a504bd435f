import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import tallybayes as tb

from .cases import MODELS, assert_close, make_case

TRICKY = "$5 off_now $\\bad{"
TABLE = pd.DataFrame(
    {TRICKY: [TRICKY, "b", "b", "<i>"], "size": [1.0, 2, 4, 7], "flag": [True, True, False, True]}
)
LABELS = ["_$a^$", "_$a^$", "ham", "ham"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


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
    with pytest.raises(ValueError, match="same order"):
        model.explain(TABLE.iloc[0][::-1])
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


def drawn_texts(ax):
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)
    return {text.get_text() for text in ax.figure.findobj(plt.Text) if not text.get_parse_math()}


def test_users_text_stays_text_in_plots():
    model = tb.CategoricalNB().fit(TABLE, LABELS)
    assert f"{TRICKY} = {TRICKY}" in drawn_texts(tb.plot.evidence(model.explain(TABLE[:1])))
    assert TRICKY in drawn_texts(tb.plot.information(model))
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
