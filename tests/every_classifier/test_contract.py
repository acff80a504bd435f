"""What every classifier promises, through its public names alone.

A new classifier takes one entry in `SUBJECTS`.
"""

import contextlib
import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import ClassifierMixin, clone
from sklearn.exceptions import NotFittedError

import tallybayes as tb
from tests.helpers.cases import assert_close
from tests.helpers.contract import (
    CLASSES,
    LABEL,
    NEW_CLASS,
    SUBJECTS,
    answers,
    assert_alike,
    class_count,
    learn,
    loaded,
    packed,
    saved,
    unpacked,
    whole_state,
    with_threads,
)
from tests.helpers.moments import run_with_action, try_moments

# Sums in another order differ in their last bits, and AutoNB's log tables are float32.
ROUNDING = 1e-5


def subjects(where=lambda subject: True, *, variants=None):
    """Run a test on these subjects, and on each of its variants if it has any."""
    names = [name for name, subject in SUBJECTS.items() if where(subject)]

    def case(name, *variant):
        values = [variants[key] for key in variant]
        return pytest.param(SUBJECTS[name], *values, id="-".join([name, *variant]))

    if variants is None:
        return pytest.mark.parametrize("subject", [case(name) for name in names])
    cases = [
        case(name, variant)
        for name in names
        for variant in variants
        if variant != "forget a class" or has_any_classes(SUBJECTS[name])
    ]
    return pytest.mark.parametrize(("subject", "variant"), cases)


def has_one_label(subject):
    """The probabilities of several labels do not sum to 1, and have tests of their own."""
    return not subject.is_multilabel


def has_partial_fit(subject):
    return hasattr(subject.make(), "partial_fit")


def has_any_classes(subject):
    return subject.classes == CLASSES


def joined(*batches):
    frames, labels = zip(*batches, strict=True)
    return pd.concat(frames, ignore_index=True), np.concatenate(labels)


def stream(X, y, n_rows=11):
    table = pa.Table.from_pandas(X.assign(**{LABEL: y}), preserve_index=False)
    return table.to_reader(n_rows)


def records(X):
    return X.astype(object).where(X.notna(), None).to_dict("records")


def test_every_classifier_is_a_subject():
    public = [getattr(tb, name) for name in tb.__all__]
    classes = {c for c in public if isinstance(c, type) and issubclass(c, ClassifierMixin)}
    assert {type(subject.make()) for subject in SUBJECTS.values()} == classes


@subjects(has_one_label)
def test_it_learns_the_classes(subject):
    """Otherwise the models that the other tests compare could all be the prior."""
    model, (X, y) = subject.fitted(), subject.rows(300, seed=5)
    proba = model.predict_proba(X)
    assert model.classes_.tolist() == list(subject.classes)
    assert model.score(X, y) == np.mean(model.predict(X) == y) > 1.26 / len(subject.classes)
    assert model.predict(X).tolist() == model.classes_[proba.argmax(axis=1)].tolist()
    assert_close(np.exp(model.predict_log_proba(X)), proba)
    joint = np.exp(model.predict_joint_log_proba(X))
    assert_close(joint / joint.sum(axis=1, keepdims=True), proba)
    assert (model.contributions(X)[:, :-1] != 0).any(axis=0).sum() >= min(2, X.shape[1])


def assert_not_fitted(model, subject):
    X, y = subject.later_rows()
    for name in ("classes_", "n_features_in_", "feature_names_in_", "feature_importances_"):
        assert not hasattr(model, name)
    for call in (
        lambda: model.predict(X),
        lambda: model.contributions(X),
        lambda: model.explain(X[:1]),
        lambda: model.forget(X, y),
        lambda: model.decay(0.5),
        lambda: saved(model),
        model.scorecard,
    ):
        with pytest.raises(NotFittedError):
            call()


@subjects()
def test_a_clone_is_not_fitted(subject):
    assert_not_fitted(clone(subject.copy()), subject)


@subjects()
def test_a_second_fit_keeps_nothing_of_the_first(subject):
    X, y = subject.later_rows(90, classes=("bat", "dog"))
    assert_alike(subject.copy().fit(X, y), subject.make().fit(X, y), subject.probe)


# Learning in batches


@subjects()
def test_any_batches_are_one_batch(subject):
    (X, y), model = subject.later_rows(), subject.fitted()
    for rows in (slice(0, 1), slice(1, 3), slice(3, 20), slice(20, None)):
        answers(model, subject.probe)
        assert learn(model, X[rows], y[rows]) is model
    assert class_count(model).tolist() == [180 / len(subject.classes)] * len(subject.classes)
    assert_alike(model, learn(subject.fitted(), X, y), subject.probe, ROUNDING)
    before = subject.copy().predict_proba(X)
    assert np.abs(model.predict_proba(X) - before).max() > 100 * ROUNDING


@subjects(lambda subject: not subject.is_weighted)
def test_batches_are_one_fit(subject):
    later = subject.later_rows(classes=(NEW_CLASS, "cow"))
    expected = subject.make().fit(*joined(subject.first_rows(), later))
    assert_alike(learn(subject.copy(), *later), expected, subject.probe, ROUNDING)


@subjects(has_any_classes)
def test_a_class_that_comes_later_is_learned_and_forgotten(subject):
    X, y = subject.later_rows(90, classes=("cow", "ant", "bee", NEW_CLASS))
    model = learn(subject.copy(), X, y)
    assert model.classes_.tolist() == sorted([*CLASSES, NEW_CLASS])
    proba = model.predict_proba(X)[:, 1]
    assert proba[y == NEW_CLASS].mean() > proba[y != NEW_CLASS].mean()
    assert_alike(loaded(saved(model)), model, subject.probe)
    assert_alike(model.forget(X, y), subject.copy(), subject.probe, ROUNDING)


@subjects(has_partial_fit)
def test_a_batch_may_bring_a_class(subject):
    first, later = subject.first_rows(), subject.later_rows(classes=(NEW_CLASS, "cow"))
    model = subject.make().partial_fit(*first).partial_fit(*later)
    assert model.classes_.tolist() == sorted([*CLASSES, NEW_CLASS])
    assert_alike(model, subject.make().partial_fit(*joined(first, later)), subject.probe, ROUNDING)


@subjects()
def test_added_weights_are_repeated_rows(subject):
    X, y = subject.later_rows()
    weights = np.arange(len(y)) % 3
    rows = np.arange(len(y)).repeat(weights)
    expected = learn(subject.copy(), X.iloc[rows], y[rows])
    assert_alike(learn(subject.copy(), X, y, weights), expected, subject.probe, ROUNDING)


@subjects()
def test_a_stream_is_its_rows(subject):
    X, y = subject.later_rows()
    model = learn(subject.copy(), stream(X, y), LABEL)
    assert_alike(model, learn(subject.copy(), X, y), subject.probe, ROUNDING)
    assert_close(model.predict_proba(stream(X, y)), model.predict_proba(X))
    assert_close(model.contributions(stream(X, y)), model.contributions(X))
    assert model.score(stream(X, y), LABEL) == model.score(X, y)


@subjects(lambda subject: subject.merges)
def test_merging_is_learning_both(subject):
    batches = subject.first_rows(), subject.later_rows(classes=(NEW_CLASS, "cow"))
    pieces = [subject.make().partial_fit(*batch) for batch in batches]
    before = [whole_state(piece, subject.probe) for piece in pieces]
    expected = subject.make().partial_fit(*joined(*batches))
    for merged in (tb.merge(pieces), tb.merge(pieces[::-1])):
        assert_alike(merged, expected, subject.probe, ROUNDING)
    for merged in (tb.merge(pieces), tb.merge(pieces[:1])):
        learn(merged, *subject.rows(3))
    assert [whole_state(piece, subject.probe) for piece in pieces] == before


@subjects(lambda subject: not subject.merges)
def test_merging_is_refused(subject):
    with pytest.raises(TypeError, match=type(subject.make()).__name__):
        tb.merge([subject.copy(), subject.copy()])


# Forgetting


@subjects()
def test_forgetting_undoes_learning(subject):
    X, y = subject.later_rows()
    weights = np.linspace(0.5, 2, len(y))
    model = learn(subject.copy(), X, y, weights)
    for rows in (slice(20, None), slice(0, 1), slice(1, 20)):
        answers(model, subject.probe)
        assert model.forget(X[rows], y[rows], weights[rows]) is model
    assert_alike(model, subject.copy(), subject.probe, ROUNDING)


@subjects(has_any_classes)
def test_a_class_goes_with_its_last_row(subject):
    model, (X, y) = subject.copy(), subject.first_rows()
    leaves = y == "bee"
    model.forget(X[leaves], y[leaves])
    assert model.classes_.tolist() == ["ant", "cow"]
    assert class_count(model).tolist() == [50, 50]
    assert model.score(X[~leaves], y[~leaves]) > 0.5
    assert_alike(loaded(saved(model)), model, subject.probe)
    if not subject.is_weighted:
        assert_alike(model, subject.make().fit(X[~leaves], y[~leaves]), subject.probe, ROUNDING)


@subjects(has_any_classes)
def test_a_model_without_its_last_class_starts_afresh(subject):
    model, (X, y) = subject.copy(), subject.first_rows()
    model.forget(X[y != "cow"], y[y != "cow"])
    if subject.is_multilabel:
        assert model.predict(subject.probe) == [["cow"]] * len(subject.probe)
    else:
        assert model.predict_proba(subject.probe).tolist() == [[1]] * len(subject.probe)
    assert_not_fitted(model.forget(X[y == "cow"], y[y == "cow"]), subject)
    start = "partial_fit" if has_partial_fit(subject) else "fit"
    later = subject.later_rows(90)
    expected = getattr(subject.make(), start)(*later)
    assert_alike(getattr(model, start)(*later), expected, subject.probe)


@subjects()
def test_decays_multiply(subject):
    model = subject.copy()
    assert model.decay(1) is model
    assert_alike(model, subject.copy(), subject.probe, 1e-12)
    assert_close(class_count(model.decay(0.5).decay(0.6)), 0.3 * class_count(subject.copy()))
    assert_alike(model, subject.copy().decay(0.3), subject.probe, ROUNDING)
    if not subject.is_weighted:
        expected = subject.make().fit(*subject.first_rows(), np.full(150, 0.3))
        assert_alike(model, expected, subject.probe, ROUNDING)


@subjects()
def test_decayed_rows_are_forgotten_at_their_weight_now(subject):
    X, y = subject.later_rows()
    model = learn(subject.copy(), X, y).decay(0.3).forget(X, y, 0.3)
    assert_alike(model, subject.copy().decay(0.3), subject.probe, ROUNDING)


# Copies

COPIES = {
    "save": lambda model: loaded(saved(model)),
    "pickle": lambda model: pickle.loads(pickle.dumps(model)),
    "deepcopy": copy.deepcopy,
    "copy": copy.copy,
}


def changes(subject):
    """Steps that each change a model of the first rows. The first needs no new room."""
    (X, y), later = subject.first_rows(), subject.later_rows()
    return [
        lambda model: learn(model, X[:2], y[:2]),
        lambda model: learn(model, *later),
        lambda model: model.forget(X[:9], y[:9]),
        lambda model: model.decay(0.7),
    ]


@subjects(variants=COPIES)
def test_a_copy_is_exact_and_learns_on_alone(subject, variant):
    model, X = subject.fitted(), subject.probe
    for change in changes(subject):
        twin, idle, before = variant(model), variant(model), whole_state(model, X)
        assert repr(twin) == repr(model)
        change(twin)
        assert whole_state(model, X) == before
        change(model)
        assert whole_state(idle, X) == before
        assert whole_state(twin, X) == whole_state(model, X) != before
    assert_alike(variant(model), model, X)


@subjects()
def test_a_model_keeps_no_hold_on_the_callers_arrays(subject):
    X, y = subject.first_rows()
    weights = np.ones(len(y))
    model = subject.make().fit(X, y, weights)
    expected = copy.deepcopy(model)
    X.iloc[:], y[:], weights[:] = X.iloc[[0] * len(X)], "owl", 9
    for array in (model.classes_, class_count(model), model.feature_importances_):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = array[-1]
    assert_alike(model, expected, subject.probe)


# Names and records


@subjects()
def test_the_names_of_a_frame_are_kept(subject):
    model = subject.copy()
    assert model.n_features_in_ == len(subject.columns)
    assert model.feature_names_in_.tolist() == list(subject.columns)
    with pytest.raises(AttributeError, match="read-only"):
        model.feature_names_in_ = list(subject.columns)


@subjects(lambda subject: subject.matches_by_name)
def test_columns_may_come_in_any_order_among_others(subject):
    X, y = subject.later_rows()
    shuffled = X.assign(extra="x").iloc[:, ::-1]
    model, expected = learn(subject.copy(), shuffled, y), learn(subject.copy(), X, y)
    assert_alike(model, expected, X)
    np.testing.assert_equal(answers(model, shuffled), answers(model, X))
    assert_alike(model.forget(shuffled, y), expected.forget(X, y), X)


@subjects(lambda subject: not subject.matches_by_name and len(subject.columns) > 1)
def test_columns_in_another_order_or_among_others_are_refused(subject):
    model, (X, y) = subject.copy(), subject.rows()
    for wrong in (X.iloc[:, ::-1], X.assign(extra=1)):
        for call in (lambda X, y: model.predict(X), model.partial_fit, model.forget):
            with pytest.raises(ValueError, match="feature names"):
                call(wrong, y)


@subjects()
def test_an_absent_column_is_named(subject):
    model, (X, y) = subject.copy(), subject.rows()
    absent = subject.columns[0]
    X = X.rename(columns={absent: "other"})
    for call in (lambda: model.predict(X), lambda: learn(model, X, y), lambda: model.forget(X, y)):
        with pytest.raises(ValueError, match=absent):
            call()


@subjects()
def test_the_label_column_is_remembered_and_is_no_feature(subject):
    X, y = subject.first_rows()
    labelled = X.copy()
    labelled.insert(0, LABEL, y)
    model = subject.make().fit(labelled, LABEL)
    assert_alike(model, subject.copy(), X)
    for step in (*changes(subject), *COPIES.values()):
        model = step(model)
        np.testing.assert_array_equal(model.predict_proba(labelled), model.predict_proba(X))
    assert model.score(labelled, LABEL) == model.score(X, y)
    expected = copy.deepcopy(model)
    learn(model, labelled, LABEL).forget(labelled, LABEL)
    assert_alike(model, expected, X, ROUNDING)


def forget_a_class(model, X, y):
    return model.forget(X[y == "bee"], y[y == "bee"])


LATER_CALLS = {
    "nothing": lambda model, X, y: model,
    "a small batch": lambda model, X, y: learn(model, X[:2], y[:2]),
    "a large batch": lambda model, X, y: learn(model, *joined(*[(X, y)] * 60)),
    "a stream": lambda model, X, y: learn(model, stream(X, y, 100), LABEL),
    "forget": lambda model, X, y: model.forget(X[:9], y[:9]),
    "forget a class": forget_a_class,
    "decay": lambda model, X, y: model.decay(0.5),
    "pickle": lambda model, X, y: COPIES["pickle"](model),
    "copy": lambda model, X, y: copy.copy(model),
}


@subjects(variants=LATER_CALLS)
def test_names_that_were_set_to_none_stay_away(subject, variant):
    model, (X, y) = subject.copy(), subject.first_rows()
    model.feature_names_in_ = None
    model = variant(model, X, y)
    assert model.feature_names_in_ is None
    # The warning about an array's lack of names would fail the test.
    assert_close(model.predict_proba(X.to_numpy()), model.predict_proba(X))


@subjects()
def test_setting_a_copys_names_to_none_leaves_the_original(subject):
    model = subject.copy()
    copy.copy(model).feature_names_in_ = None
    assert model.feature_names_in_.tolist() == list(subject.columns)


@subjects()
def test_records_are_rows(subject):
    model, (X, y) = subject.copy(), subject.later_rows()
    rows, expected = records(X), model.predict_proba(X)
    assert_close(model.predict_proba(rows), expected, ROUNDING)
    assert_close(model.contributions(rows), model.contributions(X), ROUNDING)
    for row, proba in zip(rows, expected, strict=True):
        present = {key: value for key, value in reversed(row.items()) if value is not None}
        assert_close(model.predict_proba(present | {"request": 17})[0], proba, ROUNDING)
    assert_alike(learn(model, rows, y), learn(subject.copy(), X, y), X, ROUNDING)
    assert_alike(model.forget(rows, y), subject.copy(), X, ROUNDING)


@subjects()
def test_a_dict_of_columns_is_no_record(subject):
    X, y = subject.first_rows()
    with pytest.raises(TypeError, match="dict of columns"):
        subject.make().fit(X.assign(**{LABEL: y}).to_dict("list"), LABEL)
    with pytest.raises(TypeError, match=r"dict of columns|X is a dict, but must be"):
        subject.make().fit(X.to_dict("list"), y)


@pytest.mark.parametrize("make", [tb.MixedNB, tb.AutoNB])
def test_real_numbers_are_not_bernoulli(make):
    X, y = pd.DataFrame({"a": np.linspace(0, 3, 40)}), np.arange(40) // 20
    with pytest.raises(ValueError, match="must be 0, 1 or missing"):
        make({"a": "bernoulli"}).fit(X, y)


# Explanations


@subjects(has_one_label)
def test_contributions_and_explanations_add_up(subject):
    model, X = subject.copy(), subject.probe
    for change in (lambda model: model, *changes(subject)):
        log_proba = change(model).predict_log_proba(X)
        ranked = np.sort(log_proba, axis=1)
        assert_close(model.contributions(X).sum(axis=1), ranked[:, -1] - ranked[:, -2], ROUNDING)
        pair = {"label": "cow", "against": "ant"}
        contributions = model.contributions(X, **pair)
        assert contributions.shape == (len(X), len(subject.columns) + 1)
        assert_close(contributions.sum(axis=1), log_proba[:, -1] - log_proba[:, 0], ROUNDING)
        for row, wanted in ((X[:1], contributions[0]), (records(X)[1], contributions[1])):
            found = model.explain(row, **pair)
            assert_close(found.log_odds, wanted.sum(), ROUNDING)
            assert_close(
                [found.weights.sum(), found.prior], [wanted[:-1].sum(), wanted[-1]], ROUNDING
            )
        assert model.explain(X[:1]).label == model.predict(X[:1])[0]
        assert model.feature_importances_.min() >= 0
        assert_close(model.feature_importances_.sum(), 1)


# Threads


@subjects()
def test_the_number_of_threads_changes_nothing(subject):
    # Work is only shared out from some 2**19 cells on.
    n_rows = 12_000 if subject.is_weighted and "note" in subject.columns else 200_000
    X, y = subject.later_rows(2_000)
    rows = np.random.default_rng(0).integers(0, len(y), n_rows)
    X, y, weights = X.iloc[rows], y[rows], np.linspace(0.5, 2, n_rows)
    n_first = 6_000 if subject.is_weighted else n_rows

    def life(n_threads):
        model = with_threads(subject.make(), n_threads)
        model.fit(X[:n_first], y[:n_first], weights[:n_first])
        learn(model, X, y, weights).forget(X[::2], y[::2], weights[::2])
        return model.predict_log_proba(X).tobytes(), answers(model, X[:2_000])

    np.testing.assert_equal(life(3), life(1))


# Failures


def failing_stream(X, y):
    reader = stream(X, y)

    def batches():
        yield from reader
        raise ValueError("The connection was lost.")

    return pa.RecordBatchReader.from_batches(reader.schema, batches())


@subjects()
def test_a_failed_call_changes_nothing(subject):
    model, (X, y) = subject.fitted(), subject.first_rows()
    before = whole_state(subject.copy(), subject.probe)
    later, labels = subject.later_rows()
    last_is_bad = later.astype(object)
    last_is_bad.iat[-1, min(2, X.shape[1] - 1)] = {"no": "cell"}
    bad_rows = [
        (later, labels[:-1], None),
        (later, [*labels[:-1], None], None),
        (later, labels, [1] * (len(labels) - 1) + [-1]),
        (later, labels, [1] * (len(labels) - 1) + [np.nan]),
        (later[:0], labels[:0], None),
        (later, "no such column", None),
        (last_is_bad, labels, None),
    ]
    methods = (type(model).fit, learn, type(model).forget)
    calls = [(method, *arguments) for method in methods for arguments in bad_rows]
    calls += [(type(model).decay, factor) for factor in (0, 1.5, np.nan, "half")]
    calls += [
        (learn, later, np.arange(len(labels)) % 3),
        (learn, failing_stream(later, labels), LABEL),
        (type(model).forget, X, y, 1.5),
        (type(model).forget, X[:2], [y[0], NEW_CLASS]),
    ]
    for method, *arguments in calls:
        with pytest.raises((ValueError, TypeError)):
            method(model, *arguments)
        assert whole_state(model, subject.probe) == before
    expected = learn(subject.copy(), later, labels)
    assert_alike(learn(model, later, labels), expected, subject.probe)


def adding(X, y):
    return lambda model: learn(model, X, y)


def adding_a_stream(X, y):
    return lambda model: learn(model, stream(X, y, 15), LABEL)


def fitting(X, y):
    return lambda model: model.fit(X, y)


def forgetting(X, y, rows):
    return lambda model: model.forget(X[rows(y)], y[rows(y)])


INTERRUPTED_CALLS = {
    "fit": lambda subject: fitting(*subject.later_rows(classes=(NEW_CLASS, "cow"))),
    "a small batch": lambda subject: adding(*(rows[:2] for rows in subject.first_rows())),
    "new levels": lambda subject: adding(*subject.later_rows(6)),
    "a large batch": lambda subject: adding(*joined(*[subject.later_rows(100)] * 30)),
    "a stream": lambda subject: adding_a_stream(*subject.later_rows()),
    "forget": lambda subject: forgetting(*subject.first_rows(), lambda y: slice(9)),
    "forget a class": lambda subject: forgetting(*subject.first_rows(), lambda y: y == "bee"),
    "forget all": lambda subject: forgetting(*subject.first_rows(), lambda y: slice(None)),
    "decay": lambda subject: lambda model: model.decay(0.5),
}


def interrupt():
    raise KeyboardInterrupt


def assert_all_or_nothing(make, call, X):
    """Ctrl-C leaves the model of before the call, on which it can be repeated, or that of after."""
    before, after = whole_state(make(), X), whole_state(call(make()), X)
    assert before != after
    model = make()
    _, n_moments = run_with_action(lambda: call(model))
    interrupted = []

    def has_learned(moment):
        model = make()
        with contextlib.suppress(KeyboardInterrupt):
            run_with_action(lambda: call(model), interrupt, moment)
        state = whole_state(model, X)
        assert state in (before, after), f"at moment {moment} of {n_moments}"
        if state == before:
            interrupted.append(model)
        return state == after

    try_moments(has_learned, n_moments, n_spread=4)
    assert whole_state(call(interrupted[-1]), X) == after


@subjects(variants=INTERRUPTED_CALLS)
def test_an_interrupted_call_does_all_or_nothing(subject, variant):
    def in_use():
        model = subject.copy()
        class_count(model)
        model.predict(subject.probe)
        return model

    assert_all_or_nothing(in_use, variant(subject), subject.probe)


@subjects(has_partial_fit)
def test_an_interrupted_batch_between_batches_does_all_or_nothing(subject):
    """A model that has not been asked anything may add to its counts in place."""
    first, small = subject.rows(), adding(*subject.rows(3, seed=2))
    new_class = adding(*subject.later_rows(4, classes=(NEW_CLASS, "cow")))
    assert_all_or_nothing(subject.make, small, subject.probe)
    for call in (small, new_class):
        assert_all_or_nothing(lambda: subject.make().partial_fit(*first), call, subject.probe)


# Damaged files


def with_last(array, value):
    array = array.copy()
    array.flat[-1:] = value
    return array


def damaged_arrays(array):
    yield from (array.ravel()[:-1], array[None], np.zeros_like(array))
    if array.dtype.kind == "f":
        yield from (with_last(array, value) for value in (np.nan, -1, 1e308))
    elif array.dtype.kind in "iu":
        limits = np.iinfo(array.dtype)
        yield from (with_last(array, limits.max), with_last(array, limits.min), array + 0.5)


def with_damaged_members(header, arrays):
    for name, array in arrays.items():
        yield f"without {name}", header, {key: arrays[key] for key in arrays if key != name}
        for damaged in damaged_arrays(array):
            yield f"{name} = {damaged!r:.60}", header, arrays | {name: damaged}


def damaged_values(node):
    """Where and how, and a copy of the node in which one entry is dropped or replaced."""
    if isinstance(node, dict):
        keys = list(node)
    elif isinstance(node, list) and node:
        # The entries of a list are all read alike.
        keys = [len(node) - 1]
    else:
        return
    for key in keys:
        shorter = copy.copy(node)
        del shorter[key]
        yield f"/{key} dropped", shorter
        junk = [(f" = {value}", value) for value in (None, -1, "x", [[]]) if value != node[key]]
        for how, value in (*junk, *damaged_values(node[key])):
            changed = copy.copy(node)
            changed[key] = value
            yield f"/{key}{how}", changed


def with_damaged_header(header, arrays):
    for how, damaged in damaged_values(header):
        yield how, damaged, arrays


def assert_gives_probabilities(model, X):
    proba = model.predict_proba(X)
    if isinstance(model, tb.MultiLabelTextNB):
        assert 0 <= proba.min() <= proba.max() <= 1
    else:
        assert_close(proba.sum(axis=1), 1)


def use(model, X, y, *, may_refuse):
    """An altered header may give a sound model of other columns or parameters, which refuses X."""
    refusals = [ValueError] if may_refuse else []
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        with contextlib.suppress(*refusals):
            assert_gives_probabilities(model, X)
        with contextlib.suppress(*refusals):
            assert_gives_probabilities(learn(model, X, y), X)


@subjects(variants={"members": with_damaged_members, "header": with_damaged_header})
def test_a_damaged_file_is_refused_or_works(subject, variant):
    model, (X, y) = subject.copy(), subject.first_rows()
    # Forgetting leaves more to save.
    header, arrays = unpacked(saved(model.forget(X[:3], y[:3])))
    assert_alike(loaded(packed(header, arrays)), model, subject.probe)
    later, was_refused = subject.later_rows(6), []
    for how, *content in variant(header, arrays):
        try:
            model = None
            with contextlib.suppress(ValueError):
                model = loaded(packed(*content))
            if model is not None:
                use(model, *later, may_refuse=variant is with_damaged_header)
        except Exception as error:
            error.add_note(f"The damage: {how}")
            raise
        was_refused.append(model is None)
    assert np.mean(was_refused) > 0.3
