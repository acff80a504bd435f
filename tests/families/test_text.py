"""The kind "text" in MixedNB, against a twin in NumPy."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.metrics import mutual_info_score

import tallybayes as tb
from tests.helpers import text_twin

BOTH = {"subject": "text", "body": "text"}


def mail(n, seed=0, n_words=150):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 3

    def text(label):
        numbers = rng.zipf(1.3, rng.integers(3, 9)) % n_words + label
        return None if rng.random() < 0.1 else " ".join(f"W{k}é" for k in numbers) + "!"

    return pd.DataFrame({name: [text(label) for label in y] for name in BOTH}), y


def bags(X):
    return [
        Counter(
            (c, w)
            for c, text in enumerate(row)
            if isinstance(text, str)
            for w in text_twin.words(text)
        )
        for row in X.to_numpy()
    ]


def twin(X, y, weights, queries, alpha):
    seen = bags(X)
    known = sorted({word for bag, w in zip(seen, weights, strict=True) if w for word in bag})
    train, test = (
        np.array([[b[w] for w in known] for b in part]) for part in (seen, bags(queries))
    )
    members = np.eye(3)[y].T * weights
    counts = members @ train + alpha
    logs = np.log(counts / counts.sum(axis=1, keepdims=True))
    return softmax(np.log(members.sum(axis=1)) + test @ logs.T, axis=1)


@pytest.mark.parametrize("n_words", [5, 150, 5000])
@pytest.mark.parametrize("alpha", [0.1, 1])
def test_equals_the_twin(alpha, n_words, rng):
    (X, y), (queries, _) = mail(300, 0, n_words), mail(50, 1, n_words)
    weights = rng.random(300) * (rng.random(300) < 0.8)
    model = tb.MixedNB(alpha=alpha).fit(X, y, weights)
    assert model.kinds_ == BOTH
    assert_allclose(model.predict_proba(queries), twin(X, y, weights, queries, alpha), 1e-9)


@pytest.mark.parametrize("size", [1, 7, 100])
def test_batches_merges_and_files_give_the_same_model(size, tmp_path):
    (X, y), (queries, _) = mail(200), mail(50, 1)
    expected = twin(X, y, np.ones(200), queries, 1)
    pieces = [(X[k : k + size], y[k : k + size]) for k in range(0, 200, size)]
    model = tb.MixedNB(BOTH)
    for piece in pieces:
        model.partial_fit(*piece)
    merged = tb.merge(tb.MixedNB(BOTH).fit(*piece) for piece in pieces[::-1])
    model.save(tmp_path / "model")
    for found in (model, merged, tb.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_allclose(found.predict_proba(queries), expected, 1e-9)


def test_later_batches_keep_the_kind_and_may_lack_a_column():
    X, y = mail(60)
    X.loc[40:50, "subject"] = None
    model = tb.MixedNB().partial_fit(X[:40], y[:40])
    for k in range(40, 60):
        model.partial_fit(X[k : k + 1], y[k : k + 1])
    assert_allclose(model.predict_proba(X), twin(X, y, np.ones(60), X, 1), 1e-9)


@pytest.mark.parametrize("alpha", [0, 0.5])
@pytest.mark.parametrize("spread", [0, 1, 20])
@pytest.mark.parametrize("n_words", [6, 5000])
def test_leave_one_out_equals_refits(alpha, spread, n_words, rng):
    X, y = mail(24, 0, n_words)
    weights = np.exp(spread * rng.normal(size=24))
    model = tb.MixedNB(BOTH, alpha=alpha)
    found = tb.loo_predict_proba(model, X, y, sample_weight=weights)
    for k in range(24):
        refit = model.fit(X, y, weights * (np.arange(24) != k))
        assert_allclose(found[k], refit.predict_proba(X[k : k + 1])[0], atol=1e-8)


def test_calibration_takes_copies():
    X, y = mail(200, 0, 5000)
    queries, labels = mail(200, 1, 5000)
    model = tb.NaiveBayesCV(tb.MixedNB()).fit(pd.concat([X, X[:50]]), np.append(y, y[:50]))
    assert model.estimator_.kinds_ == BOTH
    assert model.score(queries, labels) > 0.8


@pytest.mark.parametrize("alpha", [0, 1])
def test_explanations_add_up(alpha):
    X, y = mail(90)
    model = tb.MixedNB(alpha=alpha).fit(X.assign(size=y + np.arange(90) % 5), y)
    for body in ("w1É w2é new", "new", None):
        row = pd.DataFrame({"subject": ["w3é w3é!"], "body": [body], "size": [3]})
        found, logs = model.explain(row), model.predict_log_proba(row)[0]
        assert_allclose(found.log_odds, logs[found.label] - logs[found.against])
        assert found.skipped.tolist() == [False, body in ("new", None), False]


def test_a_column_without_words_contributes_nothing(monkeypatch):
    X = pd.DataFrame({"a": ["x y", "y z", "x x", "z"], "blank": [""] * 4})
    model = tb.MixedNB({"a": "text", "blank": "text"}).fit(X, [0, 1, 0, 1])
    expected = tb.MixedNB({"a": "text"}).fit(X[["a"]], [0, 1, 0, 1]).contributions(X[["a"]])
    model.contributions(X)
    # Fresh memory is often zeros, which would hide a cell that is never written.
    monkeypatch.setattr(np, "empty", lambda shape, dtype=float: np.full(shape, 7, dtype))
    assert_allclose(model.contributions(X), np.insert(expected, 1, 0, axis=1))


def test_information_and_plots():
    X, y = mail(90)
    model = tb.MixedNB(alpha=0).fit(X, y)
    for column, found in enumerate(model.mutual_information()):
        pairs = zip(y, bags(X), strict=True)
        drawn = [(c, w) for c, bag in pairs for own, w in bag.elements() if own == column]
        assert_allclose(found, mutual_info_score(*zip(*drawn, strict=True)))
    assert (model.mutual_information(smoothed=True) > 0).all()
    plt = pytest.importorskip("matplotlib.pyplot")
    assert "w1é" in [text.get_text() for text in tb.plot.class_profiles(model).texts]
    tb.plot.information(model)
    plt.close("all")


@pytest.mark.parametrize("alpha", [0, 1])
def test_no_words_at_all(alpha, tmp_path):
    X, y = [[None], [" "], [""], [None]], [0, 1, 1, 1]
    tb.MixedNB({0: "text"}, alpha).fit(X, y).save(tmp_path / "model")
    model = tb.load(tmp_path / "model")
    assert_allclose(model.predict_proba([["new words"]]), [[0.25, 0.75]])
    assert_allclose(tb.loo_predict_proba(model, X, y)[1], [1 / 3, 2 / 3])
    assert model.mutual_information().tolist() == [0]
    assert model.partial_fit([["a"], ["b"]], [0, 1]).predict([["a a a"]]) == 0


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([f"a b w{k}" for k in range(20)], "text"),
        ([f"a b w{k}".encode() for k in range(20)], "text"),
        ([None] * 25_000 + [f"a b w{k}" for k in range(20)], "text"),
        ([f"a b c d w{k}" for k in range(19)] + [None], "categorical"),
        ([f"a w{k}" for k in range(40)], "categorical"),
        ([f"a b w{k % 21}" for k in range(40)], "text"),
        ([f"a b w{k % 20}" for k in range(40)], "categorical"),
        ([f"US${k % 15}.5 per day" for k in range(20)], "categorical"),
        ([f"10.0.0.{k}" for k in range(20)], "categorical"),
        (pd.Categorical([f"a b w{k}" for k in range(20)]), "categorical"),
    ],
)
def test_inference(values, kind):
    model = tb.MixedNB().fit(pd.DataFrame({"a": values}), np.arange(len(values)) % 2)
    assert model.kinds_ == {"a": kind}


def test_refusals_change_nothing():
    X, y = mail(60)
    model = tb.MixedNB()
    with pytest.raises(ValueError, match=r"too few values in column 'subject'.*kinds"):
        model.partial_fit(X[:15], y[:15])
    before = model.partial_fit(X, y).predict_proba(X)
    bad = pd.DataFrame({"subject": ["w1é", "w2é"], "body": ["w1é", 3]})
    for call in (model.predict, lambda rows: model.partial_fit(rows, [0, 1])):
        with pytest.raises(ValueError, match="'body' is text, but it holds the number value 3"):
            call(bad)
    assert_array_equal(model.predict_proba(X), before)
    with pytest.raises(ValueError, match="numbers"):
        tb.MixedNB(numbers="text").fit(X, y)


def test_threads_and_libraries_change_nothing():
    X, y = mail(3000, 0, 5000)
    X, y = pd.concat([X] * 12, ignore_index=True), np.tile(y, 12)
    expected = tb.MixedNB(BOTH, n_threads=1).fit(X, y).predict_proba(X)
    assert_array_equal(tb.MixedNB(BOTH, n_threads=3).fit(X, y).predict_proba(X), expected)
    pa, pl = map(pytest.importorskip, ("pyarrow", "polars"))
    for table in (pa.table(X), pl.from_arrow(pa.table(X))):
        assert_allclose(tb.MixedNB(BOTH).fit(table, y).predict_proba(table), expected, 1e-9)


def test_dask_infers_kinds_once():
    dd = pytest.importorskip("dask.dataframe")
    X, y = mail(120)
    X["town"] = [f"the town of number {k % 30}" for k in range(120)]
    X.loc[:30, "body"] = None
    expected = tb.MixedNB().fit(X, y)
    assert expected.kinds_ == {**BOTH, "town": "categorical"}
    for n_parts in (1, 5, 12, 30):
        frame = dd.from_pandas(X.assign(y=y), n_parts)
        model = tb.dask.fit(tb.MixedNB(), frame[list(X)], frame["y"])
        assert model.kinds_ == expected.kinds_
        assert_allclose(model.predict_proba(X), expected.predict_proba(X), 1e-9)
