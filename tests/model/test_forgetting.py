"""forget, decay and update: what goes, what stays, and what is refused."""

import copy
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import tallybayes as tb
from tallybayes.counts.sketch import Sketch
from tallybayes.families.histogram import Histogram
from tallybayes.inputs.rows import labelled_rows, read_labelled
from tests.helpers.cases import MODELS, assert_close, make_case
from tests.helpers.contract import learn
from tests.helpers.production import ALL, MESSAGES, labelled_case
from tests.model.test_forgetting_properties import assert_same, random_texts, reloaded

NAMES = [*MODELS, "text", "tuned"]


def example(name, n_rows=60, **params):
    """An unfitted model, X and y."""
    if name == "text":
        X = random_texts(np.random.default_rng(1), n_rows)
        return tb.TextNB(**params), X, np.arange(n_rows) % 3
    case = make_case("mixed" if name == "tuned" else name, n_rows, seed=1, whole=False, **params)
    model = tb.NaiveBayesCV(case.model(), [0.5, 2]) if name == "tuned" else case.model()
    return model, case.values, case.y


def assert_refused(model, message, method, *arguments):
    before = copy.deepcopy(model._snapshot())
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(*arguments)
    after = model._snapshot()
    assert repr(after[0]) == repr(before[0])
    np.testing.assert_equal(after[1], before[1])


@pytest.mark.parametrize("name", NAMES)
def test_rows_that_were_not_learned_are_refused(name):
    model, X, y = example(name)
    model.fit(X, y)
    assert_refused(model, r"y holds \[7\].*Only rows that were learned", "forget", X[:1], [7])
    assert_refused(model, "Mix of label input types", "forget", X[:1], ["0"])
    assert_refused(model, "the class 0 would become negative", "forget", X, y, 1.001)
    assert_refused(model, "would become negative", "forget", X[y == 0], y[y == 0] + 1)
    assert_refused(model, "Negative values", "forget", X, y, -1)
    assert_refused(model, "inconsistent numbers", "forget", X, y[1:])
    model.forget(X[:40], y[:40])
    assert_refused(model, "forgotten already", "forget", X[:40], y[:40])
    model.decay(0.5)
    assert_refused(model, "decayed weight", "forget", X[40:], y[40:])


TABLE = pd.DataFrame(
    {
        "town": ["Oslo", "Rome", "Oslo", "Lima", "Rome"],
        "note": ["pay late", "pay now", "now or never", "xyzzy pay", None],
        "age": [30.0, 40, 50, 61.25, np.nan],
        "paid": [True, True, True, False, False],
        "empty": np.nan,
    }
)
LABELS = np.array(["a", "a", "a", "rare", "b"])


@pytest.mark.parametrize("numbers", ["histogram", "gaussian", "poisson", "categorical"])
@pytest.mark.parametrize(
    "change",
    [
        {"town": "Lima"},
        {"town": "Bern"},
        {"note": "pay xyzzy"},
        {"note": "unheard"},
        {"age": 29.0},
        {"age": np.nan},
        {"paid": False},
        {"empty": 1.0},
    ],
    ids=str,
)
def test_the_refusal_names_the_column(change, numbers):
    model = tb.MixedNB({"note": "text"}, numbers=numbers).fit(TABLE, LABELS)
    message = f"'{next(iter(change))}' in the class 'a' would become negative"
    assert_refused(model, message, "forget", TABLE[:1].assign(**change), ["a"])


def test_other_columns_are_refused():
    assert_refused(tb.GaussianNB().fit(np.eye(3), [0, 0, 1]), "features", "forget", [[1, 0]], [0])


def test_a_class_cannot_leave_its_counts_behind():
    model = tb.MultinomialNB().fit([[2, 1], [1, 1]], [0, 1])
    assert_refused(model, "column 1 in the class 0", "forget", [[2, 0]], [0])
    model = tb.TextNB().fit(["a b", "c"], [0, 1])
    assert_refused(model, "the class 0", "forget", [""], [0])


def test_what_only_those_rows_had_leaves_the_file(tmp_path):
    texts = TABLE["note"]
    for model, X, traces in [
        (tb.MixedNB({"note": "text"}), TABLE, [b"Lima", b"xyzzy", b"rare"]),
        (tb.TextNB(), texts, [b"xyzzy", b"zzy", b"rare"]),
        (tb.TextNB(["pairs"]), texts, [b"xyzzy", b"rare"]),
    ]:
        model.fit(X, LABELS.astype(object), np.full(5, 0.7)).decay(0.3).save(tmp_path / "old")
        model.forget(X[3:4], ["rare"], 0.21).save(tmp_path / "new")
        for trace in traces:
            assert trace in (tmp_path / "old").read_bytes()
            assert trace not in (tmp_path / "new").read_bytes() + pickle.dumps(model)
        assert tb.load(tmp_path / "new").classes_.tolist() == ["a", "b"]


@pytest.mark.parametrize("name", [*MODELS, "text"])
@pytest.mark.parametrize("how", ["classes", "prior"])
def test_listed_classes_stay(name, how, tmp_path):
    prior = {"priors" if name == "gaussian" else "class_prior": [0.2, 0.3, 0.5]}
    model, X, y = example(name, **prior if how == "prior" else {})
    expected = clone(model).partial_fit(X[y != 1], y[y != 1], [0, 1, 2])
    model.partial_fit(X, y, [0, 1, 2] if how == "classes" else None, 0.1)
    model.forget(X[y == 1], y[y == 1], 0.1).partial_fit(X[y != 1], y[y != 1], None, 0.9)
    assert_same(reloaded(model, tmp_path), expected, X)
    if how == "classes":
        model.forget(X[y != 1], y[y != 1])
        assert reloaded(model, tmp_path).class_count_.tolist() == [0, 0, 0]
        assert_refused(model, "do not exist in the initial classes", "partial_fit", X[:1], [3])


@pytest.mark.parametrize("name", NAMES)
def test_no_rows_and_all_rows(name):
    model, X, y = example(name)
    for unfitted in (lambda: model.forget(X, y), lambda: model.decay(0.5)):
        with pytest.raises(NotFittedError):
            unfitted()
    expected = model.fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(model.forget(X, y + 1, 0).predict_proba(X), expected)
    model.forget(X[:2], [9, y[1]], [0, 1]).forget(np.delete(X, 1, 0), np.delete(y, 1))
    assert not hasattr(model, "classes_")


def test_the_range_and_the_least_number_of_levels_stay():
    X, y = np.array([[0], [1], [2], [7]]), [0, 1, 0, 1]
    for params, n_levels in [({}, 3), ({"min_categories": 5}, 5), ({"levels": 4}, 4)]:
        model = tb.CategoricalNB(**params).fit(X, y).forget(X[3:], y[3:])
        assert model.n_categories_.tolist() == [n_levels]
    assert np.ravel(model.value_range_).tolist() == [0, 7]


def test_categories_stay_categories_when_the_rest_look_like_numbers(tmp_path):
    X = pd.DataFrame({"size": [f"{k}.5" for k in range(30)] + ["S", "M", "L", "XL"]})
    model = tb.MixedNB().fit(X, np.arange(34) % 2).forget(X[-1:], [1])
    assert reloaded(model, tmp_path).predict(X[:2]).tolist() == [0, 1]


def test_a_sketch_keeps_its_resolution(rng, tmp_path):
    X, y = rng.normal(size=(6000, 2)), rng.integers(0, 2, 6000)
    model = tb.MixedNB().fit(X, y)
    shifts = model._snapshot()[1]["0.histogram.shifts"]
    arrays = reloaded(model.forget(X[50:], y[50:]), tmp_path)._snapshot()[1]
    assert shifts.min() > 0
    np.testing.assert_array_equal(arrays["0.histogram.shifts"], shifts)
    assert arrays["0.histogram.counts"].sum() == 100
    assert arrays["0.histogram.counts"].any(axis=1).all()
    assert_same(model.partial_fit(X[50:], y[50:]), tb.MixedNB().fit(X, y), X)
    small = tb.MixedNB().fit(X[:500], y[:500], 100)
    assert_refused(small, "would become negative", "forget", X, y)


@pytest.mark.parametrize("name", ["bernoulli", "codes", "multinomial", "poisson", "histogram"])
def test_a_heavy_past_leaves_no_residue(name, tmp_path):
    """Each step is a thousand times lighter than the last, and inherits its rounding errors."""
    X, y = np.array([[3], [3], [3], [0], [0]]), np.array([0, 0, 0, 0, 1])
    weights = np.array([1e6 / 3, 1e3 / 7, 0.1, 1, 1])
    model = make_case(name, n_columns=1, alpha=0).model()
    expected = clone(model).fit(X[3:], y[3:])
    model.fit(X, y, weights)
    for row in range(3):
        model = reloaded(model.forget(X[row : row + 1], [0], weights[row]), tmp_path)
        model = tb.merge([model])
    assert_close(model.predict_joint_log_proba(X), expected.predict_joint_log_proba(X), 1e-8)


def test_many_equal_fractions_leave_no_residue():
    X = (np.arange(200_002) >= 2)[:, None] * 1
    y = np.sign(np.arange(200_002))
    model = tb.CategoricalNB().fit(X, y, 0.1)
    for rows in np.split(np.arange(2, 200_002), [150_000, 199_000, 199_999]):
        model.forget(X[rows], y[rows], 0.1)
    assert model.n_categories_.tolist() == [1]
    assert_close(model.class_count_, [0.1, 0.1], 1e-6)


@pytest.mark.parametrize("outlier", [1e7, 1e9, -1e12, 1e17, 1e30, 1e100])
@pytest.mark.parametrize("labels", [[0], [0, 1]])
@pytest.mark.parametrize("kind", ["normal", "counts"])
def test_a_huge_outlier_is_refused(outlier, labels, kind, rng):
    X = rng.normal(size=(100, 1)) if kind == "normal" else rng.poisson(1, (100, 1))
    wild = np.full((len(labels), 1), outlier)
    model = tb.GaussianNB().fit(np.vstack([X, wild]), [0, 1] * 50 + labels)
    assert_refused(
        model, "nearly all digits.*column 0 in the class 0.*Refit", "forget", wild, labels
    )


def test_a_large_outlier_leaves(rng):
    X, y = 1.7e9 + rng.normal(size=(101, 1)), np.arange(101) % 2
    X[-1] += 1e4
    model = tb.GaussianNB().fit(X, y).forget(X[-1:], y[-1:])
    assert_same(model, tb.GaussianNB().fit(X[:-1], y[:-1]), X[:-1], 1e-6)


def test_an_outlier_that_has_decayed_is_no_obstacle(rng):
    X, y = rng.normal(size=(40, 1)), np.arange(40) % 2
    model = tb.GaussianNB().fit([[1e9], [0]], [0, 1]).decay(1e-40).partial_fit(X, y)
    assert_same(model.forget(X[30:], y[30:]), tb.GaussianNB().fit(X[:30], y[:30]), X)


def test_a_huge_count_is_refused():
    model = tb.MultinomialNB().fit([[1, 2], [1e17, 0], [2, 2]], [0, 0, 1])
    assert_refused(model, "nearly all digits.*column 0", "forget", [[1e17, 0]], [0])


@pytest.mark.parametrize("name", [*MODELS, "text"])
@pytest.mark.parametrize("weight", [1e12, 1e25])
def test_a_huge_weight_is_refused(name, weight):
    model, X, y = example(name)
    model.partial_fit(X, y).partial_fit(X[:1], y[:1], None, weight)
    assert_refused(model, "nearly all digits", "forget", X[:1], y[:1], weight)


@pytest.mark.parametrize("value", [0, 0.1, np.pi, -1 / 3])
@pytest.mark.parametrize("others", [[500], [-300, 500]])
@pytest.mark.parametrize("labels", [[0], [0, 1]])
@pytest.mark.parametrize("learn", ["in place", "sparse", "merge"])
def test_a_column_that_becomes_constant_is_ignored(value, others, labels, learn, sparse_route):
    X, y = np.column_stack([np.full(6, value), np.arange(6)]), np.arange(6) % 2
    extra = [[other, 1] for other in others] * len(labels), np.repeat(labels, len(others))
    model = tb.GaussianNB().fit(X, y, 0.7).partial_fit(*extra).forget(*extra)
    assert not model.var_[:, 0].any()
    # The value is known only to rounding, so its repeats must not count as a spread.
    if learn == "merge":
        model = tb.merge([tb.GaussianNB().fit(X[:1], y[:1]), model])
    else:
        model.partial_fit(scipy.sparse.csr_array(X[:1]) if learn == "sparse" else X[:1], y[:1])
    assert not model.var_[:, 0].any()
    assert_same(model.forget(X[:1], y[:1]), tb.GaussianNB().fit(X, y, 0.7), X + 1)


def test_texts_keep_their_weights():
    model, X, y = example("text")
    before = copy.copy(model.fit(X, y))
    assert_same(model.partial_fit(["brand new"], [7]).forget(["brand new"], [7]), before, X)
    after = model.decay(0.5).forget(X[y == 0], y[y == 0], 0.5)._fitted_tally().weighting
    learned = before._fitted_tally().weighting
    np.testing.assert_array_equal(after.weights, learned.weights)
    np.testing.assert_array_equal(after.offsets, learned.offsets[1:])


@pytest.mark.parametrize("route", ["fit", "batches", "merge", "file", "pickle", "decay"])
def test_counts_stop_at_0_once_terms_were_dropped(route, tmp_path):
    model, X, y = example("text", max_terms=60)
    if route == "batches":
        for rows in np.split(np.arange(60), 20):
            model.partial_fit(X[rows], y[rows])
    elif route == "merge":
        model = tb.merge([clone(model).fit([""], y[:1]), model.fit(X[1:], y[1:])])
    else:
        model.fit(X, y)
    if route == "file":
        model = reloaded(model, tmp_path)
    model = {"pickle": copy.copy(model), "decay": copy.copy(model).decay(1)}.get(route, model)
    leaving = np.flatnonzero((y == 0) | (np.arange(60) < 30))
    for rows in np.array_split(leaving, 3):
        model = reloaded(model.forget(X[rows], y[rows]), tmp_path)
    assert model.class_count_.tolist() == [10, 10]
    assert 0 < model.n_terms_ <= 60
    assert np.isfinite(model.predict_log_proba(X)).all()
    assert_refused(model, "would become negative", "forget", X[:11], [1] * 11)


@pytest.mark.parametrize(
    "factor", [0, -0.5, 1.01, np.nan, np.inf, True, np.True_, "0.5", None, [0.5], 1j]
)
def test_bad_factors(factor):
    model = tb.GaussianNB().fit([[0], [1]], [0, 1])
    assert_refused(model, r"'factor' parameter of decay must be .* \(0, 1\]", "decay", factor)


def test_good_factors():
    model = tb.GaussianNB().fit([[0], [1]], [0, 1])
    assert model.decay(np.float32(0.5)).decay(Fraction(1, 4)).class_count_.tolist() == [0.125] * 2


@pytest.mark.parametrize("name", [*MODELS, "text"])
def test_decay_never_underflows(name, tmp_path):
    model, X, y = example(name, **{} if name == "text" else {"gaps": 0.1})
    expected = clone(model).partial_fit(X, y, None, 1e-50)
    model.partial_fit(X, y)
    for factor in [1e-9] * 40 + [5e-324]:
        model.decay(factor)
    assert_close(reloaded(model, tmp_path).predict_proba(X), expected.predict_proba(X))
    # One row of one class goes on coming, and all else fades.
    for _ in range(40):
        model.decay(1e-9).partial_fit(X[:1], y[:1])
    weights = np.append([1 + 1e-9], np.full(59, 1e-100))
    expected = clone(model).partial_fit(X, y, None, weights)
    assert_close(reloaded(model, tmp_path).predict_proba(X[:1]), expected.predict_proba(X[:1]))
    assert_close(
        model.partial_fit(X, y).class_count_, np.bincount(y) + (np.arange(3) == y[0]), 1e-8
    )


@pytest.mark.parametrize("name", NAMES)
def test_copies_share_nothing(name):
    model, X, y = example(name)
    expected = model.fit(X, y).predict_proba(X)
    for step in (lambda m: m.forget(X[:9], y[:9]), lambda m: m.decay(0.5), lambda m: m):
        changed = step(copy.copy(model))
        learn(changed, X[:1], y[:1])
        assert not np.array_equal(changed.predict_proba(X), expected)
        np.testing.assert_array_equal(model.predict_proba(X), expected)


def test_what_the_tally_was_told_stays():
    X = pd.DataFrame({"a": [1, 2, 3.0]})
    model = tb.GaussianNB().fit(X, [0, 1, 1])
    model.feature_names_in_ = None
    assert model.forget(X[2:], [1]).decay(0.5).feature_names_in_ is None


@pytest.mark.parametrize("name", ["mixed", "text", "tuned"])
def test_threads(name):
    model, X, y = example(name, 120)
    y[:3] = 3, 4, 5
    expected = copy.copy(model.fit(X, y)).forget(X[:3], y[:3])
    learn, done = getattr(model, "update" if name == "tuned" else "partial_fit"), threading.Event()

    def churn(row):
        if row >= 3:
            learn(X[row : row + 1], y[row : row + 1])
        model.forget(X[row : row + 1], y[row : row + 1]).decay(1)

    def watch():
        while not done.is_set():
            assert_close(model.predict_proba(X[:5]).sum(axis=1), 1)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as pool:
        watcher = pool.submit(watch)
        try:
            list(pool.map(churn, range(40)))
        finally:
            done.set()
            sys.setswitchinterval(interval)
        watcher.result()
    assert_close(model.predict_joint_log_proba(X), expected.predict_joint_log_proba(X))


def test_an_interrupt_changes_nothing(monkeypatch):
    def interrupt(*args):
        raise ValueError("interrupted")

    model, X, y = example("tuned")
    model.fit(X, y)
    monkeypatch.setattr("tallybayes.model.tally.Tally.__post_init__", interrupt)
    # Rows that need no new room are added in place, so these bring a class.
    for step in [("forget", X[:9], y[:9]), ("update", X, y + 1), ("decay", 0.5)]:
        assert_refused(model, "interrupted", *step)


def calibrated(model, plain, X):
    scores = plain.predict_joint_log_proba(X) / model.temperature_ + model.intercept_
    return scores - tb.logsumexp(scores, axis=1)[:, None]


@pytest.mark.parametrize("name", MODELS)
def test_calibration_stays(name, tmp_path):
    plain, X, y = example(name, 90)
    model = tb.NaiveBayesCV(plain, [0.5, 2]).fit(X[:60], y[:60])
    alpha, temperature, intercept = model.alpha_, model.temperature_, model.intercept_
    plain = clone(model.estimator_)
    assert model.update(X[60:], y[60:], 2) is model
    weights = np.repeat([1, 2], [60, 30])
    assert_close(model.predict_log_proba(X), calibrated(model, plain.fit(X, y, weights), X))
    rest = y != 1
    model = reloaded(model.decay(0.5).forget(X[~rest], y[~rest], weights[~rest] / 2), tmp_path)
    plain.fit(X[rest], y[rest], weights[rest] / 2)
    assert_close(model.predict_log_proba(X), calibrated(model, plain, X))
    assert (model.alpha_, model.temperature_) == (alpha, temperature)
    np.testing.assert_array_equal(model.intercept_, intercept[[0, 2]])


@pytest.mark.parametrize("name", [*ALL, "text"])
def test_records_and_a_column_of_labels(name):
    if name == "text":
        model, table = tb.TextNB(), MESSAGES.rename(columns={"kind": "label"})
    else:
        model, table = labelled_case(name)
    X, y = table.drop(columns="label"), table["label"]
    expected = clone(model).fit(X, y).forget(X[:2], y[:2]).decay(0.5)
    model.fit(table, "label")
    assert_refused(model, "stream", "forget", iter([table]), "label")
    model.forget(table[:1], "label").forget(table[1:2].to_dict("records"), "label").decay(0.5)
    assert_close(model.predict_proba(table), expected.predict_proba(X))


def test_update_takes_a_stream():
    model, table = labelled_case("tuned mixed")
    model.fit(table[:30].drop(columns="label"), table["label"][:30])
    expected = clone(model.estimator_).fit(table, "label")
    batches = [table[30:40], table[40:50], table[50:]]
    failing = iter([*batches, table[:1].assign(label=None)])
    assert_refused(model, "row 30 of the stream.*missing label", "update", failing, "label")
    assert_refused(model, "y must be the name", "update", iter(batches), table["label"][30:])
    assert_same(model.update(iter(batches), "label").estimator_, expected, table)


def test_update_takes_new_categories_and_classes():
    model = tb.NaiveBayesCV(tb.MixedNB({"note": "text"}))
    with pytest.raises(NotFittedError):
        model.update(TABLE, LABELS)
    model.fit(TABLE[:3], ["a", "b", "a"])
    assert_refused(model, "infinity", "update", TABLE.assign(age=np.inf), ["a"] * 5)
    expected = clone(model.estimator_).fit(TABLE, ["a", "b", "a", "b", "b"])
    assert_same(model.update(TABLE[3:], ["b", "b"]).estimator_, expected, TABLE)
    intercept = model.intercept_.tolist()
    expected.partial_fit(TABLE[:1], ["ab"])
    assert_same(model.update(TABLE[:1], ["ab"]).estimator_, expected, TABLE)
    assert model.intercept_.tolist() == [intercept[0], 0, intercept[1]]


def test_the_tuned_model_and_its_estimator_learn_apart():
    model, X, y = example("tuned")
    expected, plain = model.fit(X, y).predict_proba(X), model.estimator_
    assert plain.partial_fit(X[:1], y[:1]).class_count_.sum() == 61
    np.testing.assert_array_equal(model.predict_proba(X), expected)
    assert model.update(X[:2], y[:2]).estimator_.class_count_.sum() == 62
    assert plain.class_count_.sum() == 61


@pytest.mark.parametrize(
    "member",
    ["peaks", "forgotten", "0.gaussian.peaks", "0.gaussian.forgotten", "0.gaussian.peak_moments"],
)
@pytest.mark.parametrize("damage", [lambda a: a[1:], lambda a: a - np.inf, lambda a: a * np.nan])
def test_damaged_peaks_are_refused(member, damage, tmp_path):
    model, X, y = example("gaussian")
    model.fit(X, y).forget(X[:1], y[:1]).save(tmp_path / "model.npz")
    arrays = dict(np.load(tmp_path / "model.npz"))
    np.savez(tmp_path / "model.npz", **arrays | {member: damage(arrays[member])})
    with pytest.raises(ValueError, match="inconsistent"):
        tb.load(tmp_path / "model.npz")


def test_the_sketch_kernels_against_numpy(rng):
    data = labelled_rows(*read_labelled(rng.normal(size=(3000, 2)), np.zeros(3000)), None, 1)
    sketch = Sketch(Histogram(np.array(1.0), 2).encoder(np.arange(2)), 1, 2)
    sketch.counter().add(sketch.encoder.read(data.data), data.codes, None)
    keys, shift = sketch.keys[1, : sketch.sizes[1]].copy(), sketch.shifts[1]
    stays = rng.random(len(keys)) < 0.5
    sketch.sums[1, : len(keys), 0] *= stays
    sums = sketch.sums[1, : len(keys)][stays]
    sketch.counter().drop_empty_keys()
    np.testing.assert_array_equal(sketch.sums[1, : sketch.sizes[1]], sums)
    assert not sketch.sums[1, sketch.sizes[1] :].any()
    columns, shifts = np.ones(len(keys), np.intp), np.full(len(keys), shift)
    finer = keys << np.uint64(3) | np.uint64(5)
    expected = np.where(stays, stays.cumsum() - 1, -1)
    np.testing.assert_array_equal(sketch.counter().find(columns, finer, shifts - 3), expected)
    assert (sketch.counter().find(columns, keys, shifts + 1) == -1).all()
    for bad in [(columns + 1, keys, shifts), (columns, keys[1:], shifts), (columns, keys, -shifts)]:
        with pytest.raises(ValueError, match=r"shape|fit"):
            sketch.counter().find(*bad)


@pytest.mark.parametrize("value", [0, 0.1, np.pi])
def test_a_class_that_is_left_without_spread_gets_none_from_repeats(value, rng, tmp_path):
    y = np.arange(20) % 2
    X = np.where(y == 0, value, rng.normal(size=20))[:, None]
    extra = [[-300.7], [500.1], [0.3]], [0, 0, 0]
    model = tb.GaussianNB().fit(X, y, 0.7).partial_fit(*extra).forget(*extra)
    model = reloaded(model, tmp_path).partial_fit(X, y, None, 0.3)
    assert_same(reloaded(model, tmp_path), tb.GaussianNB().fit(X, y), X + 0.5)
    # A real spread still counts, however small beside the rows that left.
    model.partial_fit([[value + 2e-4]], [0])
    assert_close(model.var_[0] / 2e-4**2, [10 / 121], 1e-6)
