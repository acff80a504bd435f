"""The pictures of a scorecard."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import tallybayes as tb
from tests.helpers.cases import assert_close
from tests.helpers.loans import card_of, loans

X, Y = loans()
FORMULA = r"$\frac{$ and $x$"


@pytest.fixture(scope="module")
def model():
    shops = [f"{FORMULA} {region} {k % 30}" for k, region in enumerate(X.region)]
    return tb.ScorecardNB().fit(X.drop(columns="region").assign(**{FORMULA: shops}), Y)


@pytest.fixture(autouse=True)
def closing():
    yield
    plt.close("all")


@pytest.mark.parametrize(("label", "sign"), [(None, 1), (0, -1)])
def test_the_bins_are_those_of_the_card(model, label, sign):
    ax, card = tb.plot.log_odds(model, "income", label), card_of(model, "income")
    (sizes,) = ax.child_axes
    assert [tick.get_text() for tick in ax.get_yticklabels()] == card.index.tolist()
    assert_close([bar.get_width() for bar in ax.patches], sign * card.weight * card.woe)
    assert_close([bar.get_width() for bar in sizes.patches], card.rows / len(Y))
    assert {f"{points:.1f}" for points in card.points} < {text.get_text() for text in ax.texts}


@pytest.mark.filterwarnings("error")
def test_long_names_stay_text_and_all_fits_the_figure(model):
    ax = tb.plot.log_odds(model, FORMULA)
    ax.figure.canvas.draw()
    assert ax.get_yticklabels()[0].get_text().startswith(FORMULA)
    assert ax.get_yticklabels()[0].get_text().endswith("...")
    drawn = ax.get_tightbbox()
    assert all(ax.figure.bbox.contains(*corner) for corner in drawn.corners())
    assert ax.bbox.width > 0.25 * ax.figure.bbox.width


def test_the_other_pictures(model):
    for ax in (
        tb.plot.importances(model),
        tb.plot.evidence(model.explain(dict.fromkeys(model.feature_names_in_) | {"debt": 9})),
        np.ravel(tb.plot.class_profiles(model))[0],
    ):
        ax.figure.canvas.draw()
    with pytest.raises(ValueError, match="does not use the feature 'noise'"):
        tb.plot.log_odds(model, "noise")
