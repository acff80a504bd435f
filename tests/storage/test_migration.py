"""The files of every release open whole."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import tallybayes as tb
from tests.helpers.cases import assert_close
from tests.helpers.contract import class_count, learn, loaded, saved, unpacked
from tests.saved_models import MODELS, NEWER_MODELS, USED_MODELS

FOLDERS = sorted((Path(__file__).parents[1] / "saved_models").glob("format-*"))


def assert_same_answers(model, X, expected, path):
    if not isinstance(model, tb.AutoNB):
        assert_close(model.predict_proba(X), expected)
    elif path.parent.name != "format-2":
        # Its tables are float32, whose last bit may differ between kernel builds.
        assert_close(model.predict_proba(X), expected, 1e-6)
    else:
        # The formula of its tables has changed since, so all that it had learned is compared.
        arrays = unpacked(saved(model))[1]
        with np.load(path) as file:
            for name in ("columns", "widths", "edges", "axes", "used", "counts", "weights"):
                assert_array_equal(arrays[f"0.{name}"], file[name])
            for name in ("sources", "sizes", "starts", "maps"):
                assert_array_equal(arrays[f"0.coarse.{name}"], file[f"views.{name}"])
            assert_array_equal(arrays["offsets"], file["offsets"])
        assert np.abs(model.predict_proba(X) - expected).mean() < 0.01


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: path.name)
@pytest.mark.parametrize("name", MODELS)
def test_released_models_still_open(folder, name):
    unfitted, X, y = MODELS[name]
    model = tb.load(folder / f"{name}.npz")
    expected = json.loads((folder / "probabilities.json").read_text())[name]
    if (folder.name, name) == ("format-1", "mixed"):
        # It has a class with no spread, and the rule for those has been mended since.
        expected = clone(unfitted).fit(X, y).predict_proba(X)
    assert_close(model.predict_proba(X), expected)
    assert repr(model) == repr(unfitted)
    assert model.classes_.tolist() == sorted(set(y))
    assert class_count(learn(model, X, y)).sum() == 12


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=lambda path: path.name)
@pytest.mark.parametrize("name", NEWER_MODELS)
def test_newer_released_models_still_open(folder, name):
    unfitted, X, y = NEWER_MODELS[name]
    model = tb.load(folder / f"{name}.npz")
    expected = json.loads((folder / "probabilities.json").read_text())[name]
    assert_same_answers(model, X, expected, folder / f"{name}.npz")
    assert repr(model) == repr(unfitted)
    assert learn(model, X[:6], y[:6]) is model
    assert model.forget(X[6:9], y[6:9]).class_count_.tolist() == [79] * 3


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=lambda path: path.name)
@pytest.mark.parametrize("name", USED_MODELS)
def test_models_that_decayed_and_lost_a_class_still_open(folder, name):
    _, X, y = USED_MODELS[name]
    model = tb.load(folder / f"{name}.npz")
    expected = json.loads((folder / "used-probabilities.json").read_text())[name]
    for own in (model, loaded(saved(model))):
        assert_same_answers(own, X[:24], expected, folder / f"{name}.npz")
    # The pruned model would refuse these rows, had it forgotten that it dropped tokens.
    model.forget(X[y == "spam"], y[y == "spam"], 0.5)
    assert model.classes_.tolist() == ["eggs"]
    assert class_count(model).tolist() == [40]
