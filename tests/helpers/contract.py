"""The classifiers that must keep the contract, their data, and what a user can see of a model."""

import copy
import functools
import io
import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

import tallybayes as tb

CLASSES = ("ant", "bee", "cow")
# It sorts between the others, so that learning it moves their counts.
NEW_CLASS = "bat"
LABEL = "label"
KINDS = {
    "paid": "bernoulli",
    "town": "categorical",
    "height": "gaussian",
    "amount": "histogram",
    "calls": "poisson",
    "apples": "multinomial",
    "pears": "multinomial",
    "note": "text",
    "id": "ignore",
}


def every_column(rng, codes, n_levels):
    """Columns that each tell something of the class. More levels bring new values and words."""
    n_rows = len(codes)

    def levels():
        return np.where(rng.random(n_rows) < 0.5, codes, rng.integers(0, n_levels, n_rows))

    def with_gaps(values):
        return pd.Series(values).mask(rng.random(n_rows) < 0.1)

    apples = levels()
    words = zip(levels(), levels(), rng.integers(0, 9, n_rows), strict=True)
    return {
        "paid": rng.random(n_rows) < 0.2 + 0.2 * codes,
        "town": with_gaps([f"town {level}" for level in levels()]),
        "height": with_gaps(rng.normal(codes).round(2)),
        "amount": with_gaps(levels() * 2.5),
        "calls": rng.poisson(1 + codes),
        "apples": apples,
        # With the apples, it tells more than the two do apart.
        "pears": np.where(rng.random(n_rows) < 0.8, (apples + codes) % 3, levels()),
        "note": [f"the w{first} of é{second} x{noise}" for first, second, noise in words],
        "id": np.arange(n_rows),
    }


class OneLabel(list):
    """A list of one label that equals that label, so that tests pick any subject's rows alike."""

    def __init__(self, label):
        super().__init__([label])

    def __eq__(self, other):
        return self[0] == other

    def __ne__(self, other):
        return self[0] != other


@dataclass(frozen=True)
class Subject:
    """A classifier, and the columns of `every_column` that it is given."""

    make: Callable
    columns: tuple[str, ...]
    # It finds its columns in any order, and among others.
    matches_by_name: bool = False
    # Its fit learns weights that later rows leave alone, so adding rows is not fitting on all.
    is_weighted: bool = False
    merges: bool = True
    # One that has only two takes no others, and loses neither.
    classes: tuple[str, ...] = CLASSES
    # Its y has a collection of labels for each row.
    is_multilabel: bool = False

    def rows(self, n_rows=60, *, seed=0, classes=None, n_levels=3):
        """A frame and its labels."""
        rng, classes = np.random.default_rng(seed), classes or self.classes
        codes = rng.permutation(np.arange(n_rows) % len(classes))
        columns = every_column(rng, codes, n_levels)
        X = pd.DataFrame({name: columns[name] for name in self.columns})
        y = np.array(classes)[codes]
        return X, np.fromiter(map(OneLabel, y.tolist()), object) if self.is_multilabel else y

    def first_rows(self):
        return self.rows(150)

    def later_rows(self, n_rows=30, **options):
        """With levels and words that the first rows lack."""
        return self.rows(n_rows, **{"seed": 1, "n_levels": 5} | options)

    def fitted(self):
        """A new model of the first rows."""
        return self.make().fit(*self.first_rows())

    def copy(self):
        """The same, for tests that need hundreds."""
        return copy.deepcopy(_fitted_once(self))

    @functools.cached_property
    def probe(self):
        """Rows to ask a model about."""
        return self.later_rows(12, seed=9)[0]


_fitted_once = functools.cache(Subject.fitted)

COUNTS = ("calls", "apples", "pears")
TABLE = ("paid", "town", "height", "amount", "apples", "pears")
WEIGHTED_TABLE = {"matches_by_name": True, "is_weighted": True, "merges": False}
SUBJECTS = {
    "BernoulliNB": Subject(tb.BernoulliNB, COUNTS),
    "CategoricalNB": Subject(tb.CategoricalNB, ("apples", "pears", "town")),
    "ComplementNB": Subject(tb.ComplementNB, COUNTS),
    "GaussianNB": Subject(tb.GaussianNB, ("height", "amount", "calls")),
    "MultinomialNB": Subject(tb.MultinomialNB, COUNTS),
    "MixedNB": Subject(lambda: tb.MixedNB(dict(KINDS)), tuple(KINDS), matches_by_name=True),
    "NaiveBayesCV": Subject(lambda: tb.NaiveBayesCV(tb.MixedNB(), [2]), TABLE, **WEIGHTED_TABLE),
    "AutoNB": Subject(tb.AutoNB, TABLE, **WEIGHTED_TABLE),
    "AutoNB with text": Subject(
        lambda: tb.AutoNB({"note": "text"}), ("town", "note", "height"), **WEIGHTED_TABLE
    ),
    "ScorecardNB": Subject(tb.ScorecardNB, TABLE, classes=("ant", "cow"), **WEIGHTED_TABLE),
    "TextNB": Subject(tb.TextNB, ("note",), is_weighted=True),
    "MultiLabelTextNB": Subject(
        tb.MultiLabelTextNB, ("note",), is_weighted=True, is_multilabel=True
    ),
}


def learn(model, X, y, sample_weight=None):
    """Add rows, by the method that this classifier has for it."""
    add = model.partial_fit if hasattr(model, "partial_fit") else model.update
    return add(X, y, sample_weight=sample_weight)


def class_count(model):
    return getattr(model, "estimator_", model).class_count_


def with_threads(model, n_threads):
    names = [name for name in model.get_params() if name.endswith("n_threads")]
    assert names
    return model.set_params(**dict.fromkeys(names, n_threads))


def saved(model):
    file = io.BytesIO()
    model.save(file)
    return file.getvalue()


def loaded(content):
    return tb.load(io.BytesIO(content))


def unpacked(content):
    """A saved file's header and its arrays."""
    with np.load(io.BytesIO(content)) as file:
        arrays = dict(file)
    return json.loads(arrays.pop("header").tobytes()), arrays


def packed(header, arrays):
    file = io.BytesIO()
    np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return file.getvalue()


def answers(model, X):
    """What a fitted model says, as numbers."""
    first, second = model.classes_[:2]
    against = {} if isinstance(model, tb.MultiLabelTextNB) else {"against": second}
    return {
        "class_count_": class_count(model),
        "predict_log_proba": model.predict_log_proba(X),
        "contributions": model.contributions(X, label=first, **against),
        "feature_importances_": model.feature_importances_,
    }


def description(model):
    return {
        "type": type(model),
        "classes_": model.classes_.tolist(),
        "n_features_in_": model.n_features_in_,
        "feature_names_in_": np.asarray(getattr(model, "feature_names_in_", "absent")).tolist(),
        "kinds_": getattr(model, "kinds_", None),
        "parents_": getattr(model, "parents_", None),
        "n_terms_": getattr(model, "n_terms_", None),
    }


def assert_alike(actual, expected, X, tolerance=0):
    assert description(actual) == description(expected)
    wanted = answers(expected, X)
    for name, values in answers(actual, X).items():
        np.testing.assert_allclose(
            values, wanted[name], tolerance, tolerance, equal_nan=False, err_msg=name
        )


def whole_state(model, X):
    """Equal only for models that are the same to the last bit. None if it is not fitted.

    The file shows the counts, and the answers show whatever has been derived from them.
    """
    if not hasattr(model, "classes_"):
        return None
    with zipfile.ZipFile(io.BytesIO(saved(model))) as archive:
        checksums = {member.filename: member.CRC for member in archive.infolist()}
    return {
        "classes_": model.classes_.tolist(),
        "class_count_": class_count(model).tolist(),
        "predict_joint_log_proba": model.predict_joint_log_proba(X).tobytes(),
        "file": checksums,
    }
