"""TextNB with Dask and the plots, and text given to the other classifiers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tallybayes as tb
from tests.helpers.text_twin import messages


@pytest.mark.parametrize("form", ["series", "frame", "array"])
def test_dask_gives_the_model_of_one_batch(form, rng):
    da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
    texts, y = messages(rng, 120)
    y.sort()
    frame = dd.from_pandas(pd.DataFrame({"text": texts, "y": y}), npartitions=10)
    X, labels = {
        "series": (frame["text"], frame["y"]),
        "frame": (frame[["text"]], frame["y"]),
        "array": (da.from_array(np.array(texts, object), chunks=25), y),
    }[form]
    unfitted = tb.TextNB(class_prior=[0.2, 0.3, 0.5])
    found = tb.dask.predict_proba(tb.dask.fit(unfitted, X, labels), X).compute()
    assert_allclose(found, unfitted.fit(texts, y).predict_proba(texts))


def test_plots():
    model = tb.TextNB().fit(["win $5$", "lunch"], ["spam", "ham"])
    ax = tb.plot.evidence(model.explain("win $ lunch"))
    assert any(label.get_text().startswith("win") for label in ax.get_yticklabels())
    with pytest.raises(TypeError, match="top_terms"):
        tb.plot.class_profiles(model)


@pytest.mark.parametrize("make", [tb.MultinomialNB, tb.GaussianNB, tb.MixedNB])
@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_other_classifiers_name_text_nb(make, container):
    with pytest.raises(ValueError, match="TextNB"):
        make().fit(container(["win cash", "lunch today"]), [0, 1])
