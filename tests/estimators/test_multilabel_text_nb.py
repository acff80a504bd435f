"""What MultiLabelTextNB answers. Its life is tested with all others', in `every_classifier`."""

import copy
import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import scipy.special
import sklearn
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.utils import estimator_checks, get_tags

import tallybayes as tb
from bench.measure import traced_bytes
from bench.multilabel import generated_set, read_sets
from tests.helpers.cases import assert_close
from tests.helpers.contract import assert_alike, loaded, packed, saved, unpacked, whole_state
from tests.helpers.multilabel import LABELS, TOPICS, as_matrix, tickets

TEXTS, Y = tickets(np.random.default_rng(1), 400)
NEW_TEXTS, NEW_Y = tickets(np.random.default_rng(2), 300)
PROBE = NEW_TEXTS[:20]
# Tokens are scored in single precision.
ROUNDING = 1e-5


@pytest.fixture(scope="module")
def fitted():
    return tb.MultiLabelTextNB().fit(TEXTS, Y)


@pytest.fixture
def model(fitted):
    return copy.deepcopy(fitted)


def log_loss(model, texts, Y):
    """For each text and label."""
    odds = model.predict_joint_log_proba(texts)
    return -scipy.special.log_expit(np.where(Y, odds, -odds)).mean()


def noisy_tickets(rng, n_rows):
    """One label in five is flipped, so the best log loss is 0.5."""
    texts, y = tickets(rng, n_rows, 0.5)
    return texts, as_matrix(y) ^ (rng.random((n_rows, len(LABELS))) < 0.2)


# Answers


def test_the_methods_agree(model):
    proba, predicted = model.predict_proba(NEW_TEXTS), model.predict(NEW_TEXTS)
    np.testing.assert_array_equal(as_matrix(predicted), proba > 0.5)
    assert {len(row) for row in predicted} >= {0, 1, 2, 3}
    assert_close(np.exp(model.predict_log_proba(NEW_TEXTS)), proba)
    assert_close(scipy.special.expit(model.predict_joint_log_proba(NEW_TEXTS)), proba)
    np.testing.assert_array_equal(loaded(saved(model)).predict_proba(PROBE[:1]), proba[:1])
    assert model.score(NEW_TEXTS, NEW_Y) > 0.98


def test_many_texts_are_predicted_in_steps(model, monkeypatch):
    expected = model.predict(NEW_TEXTS)
    monkeypatch.setattr("tallybayes.estimators.multilabel_text_nb.PREDICTED_CELLS", 64)
    assert model.predict(iter(NEW_TEXTS)) == model.predict(NEW_TEXTS) == expected


def test_the_score_is_micro_f1(rng, model):
    y = [[*row[1:], "unseen"] if k % 3 else row for k, row in enumerate(NEW_Y)]
    weights = rng.random(len(y))
    true, predicted = (as_matrix(own, [*LABELS, "unseen"]) for own in (y, model.predict(NEW_TEXTS)))
    expected = f1_score(true, predicted, average="micro", sample_weight=weights)
    assert_close(model.score(NEW_TEXTS, y, weights), expected)
    assert model.score([""], [[]]) == 1


def test_a_text_with_no_known_term_gets_the_labels_shares(model):
    shares = (as_matrix(Y).sum(axis=0) + 0.5) / (len(Y) + 1)
    assert_close(model.predict_proba(["", None, "ñññ"]), [shares] * 3)
    assert_close(np.exp(model.class_log_prior_), shares)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_handful_of_texts(method):
    labelled = {
        "the app crashes on start": ["bug"],
        "crashes when I pay the invoice": ["billing", "bug"],
        "my invoice is wrong": ["billing"],
        "please refund the invoice": ["billing"],
        "it crashes all the time": ["bug"],
        "thanks for your help": [],
    }
    texts, y = list(labelled), list(labelled.values())
    model = getattr(tb.MultiLabelTextNB(), method)(texts, y)
    assert model.predict(texts) == y
    assert model.predict(["wrong invoice", "it crashes", "thanks"]) == [["billing"], ["bug"], []]


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_labels_that_nearly_all_texts_have(method):
    y = [[*row, "all"] + ["most"] * bool(row) for row in Y]
    model = getattr(tb.MultiLabelTextNB(), method)(TEXTS, y)
    predicted = model.predict(NEW_TEXTS)
    assert all("all" in row for row in predicted)
    assert all("most" in row for row, true in zip(predicted, NEW_Y, strict=True) if true)


def test_texts_without_any_label():
    model = tb.MultiLabelTextNB().fit(TEXTS[:30], [[]] * 30)
    for own in (model, loaded(saved(model)), tb.merge([model, model]).decay(0.5)):
        assert own.predict(PROBE[:2]) == [[], []]
        assert own.predict_proba(PROBE).shape == (20, 0)
    with pytest.raises(ValueError, match="no label"):
        model.explain("invoice")
    expected = tb.MultiLabelTextNB().partial_fit(TEXTS[:30] + TEXTS, [[]] * 30 + Y)
    assert_alike(model.partial_fit(TEXTS, Y), expected, PROBE, ROUNDING)
    assert model.forget(TEXTS, Y).classes_.tolist() == []
    assert not hasattr(model.forget(TEXTS[:30], [[]] * 30), "classes_")


@pytest.mark.parametrize("how", ["once", "repeated", "shuffled", "near copies", "weights", "tiny"])
def test_texts_that_repeat_make_it_no_surer(rng, how):
    (texts, Y), new = noisy_tickets(rng, 300), noisy_tickets(rng, 500)
    rows = np.arange(300).repeat(1 if how in ("once", "weights", "tiny") else 8)
    rows = rows if how == "repeated" else rng.permutation(rows)
    texts = [
        f"{texts[row]} n{k}" if how == "near copies" else texts[row] for k, row in enumerate(rows)
    ]
    weight = {"weights": 1000, "tiny": 1e-6}.get(how)
    assert log_loss(tb.MultiLabelTextNB().fit(texts, Y[rows], weight), *new) < 0.62


def test_labels_that_the_texts_do_not_tell_keep_their_shares(rng):
    Y = rng.random((700, 5)) < [0.02, 0.1, 0.3, 0.5, 0.9]
    model = tb.MultiLabelTextNB().fit(TEXTS, Y[:400])
    shares = Y[:400].mean(axis=0)
    by_shares = -np.log(np.where(Y[400:], shares, 1 - shares)).mean()
    assert log_loss(model, NEW_TEXTS, Y[400:]) < 1.03 * by_shares


def test_a_list_of_payees_is_remembered(rng):
    """No text tells anything about another."""
    names = ["".join(rng.choice([*"abcdefghijklmnopqrstuvwxyz"], 9)) for _ in range(400)]
    Y = rng.random((400, 6)) < 0.25
    assert tb.MultiLabelTextNB().fit(names, Y).score(names, Y) > 0.95


def test_rare_labels(rng):
    """Sorted by label, so that a text's neighbours are all that its label has."""
    words = ["".join(rng.choice([*"bcdfghjklmnpqrstvz"], 8)) for _ in range(30)]
    rare = [k for k in range(30) for _ in range(1 + k % 3 * 2)]
    texts = [f"{text} {words[k]}" for k, text in zip(rare, NEW_TEXTS, strict=False)]
    y = [[*row, f"rare {k}"] for k, row in zip(rare, NEW_Y, strict=False)]
    model = tb.MultiLabelTextNB().fit(TEXTS + texts, Y + y)
    predicted = model.predict([f"w1 w2 w3 {word}" for word in words[2::3]])
    assert predicted == [[f"rare {k}"] for k in range(2, 30, 3)]
    assert model.score(NEW_TEXTS[100:], NEW_Y[100:]) > 0.97


def test_no_learned_term_counts_against_its_label(rng):
    texts, Y = noisy_tickets(rng, 300)
    # Each text comes again with other labels, so that evidence often misleads.
    model = tb.MultiLabelTextNB().fit(texts * 2, np.r_[Y, 1 - Y[:, ::-1]])
    for text in texts[:20]:
        for label in model.classes_:
            found = model.explain(text, label=label)
            assert found.weights[found.features != "(other labels)"].min() >= 0
    before = model.predict_proba(["w1 zebra"])[0, 0]
    assert model.partial_fit(["zebra"], [[1, 0, 0, 0]]).predict_proba(["w1 zebra"])[0, 0] >= before


def test_groups_hide_what_only_a_customers_other_texts_tell(rng):
    customers = rng.permutation(np.arange(60).repeat(10))
    names = ["".join(rng.choice([*"bcdfghjklmnpqrstvz"], 3)) for _ in range(60)]
    Y = (rng.random((60, 3)) < 0.4)[customers]
    texts = [f"{text} {names[k]}" for text, k in zip(TEXTS + NEW_TEXTS, customers, strict=False)]
    plain = tb.MultiLabelTextNB().fit(texts, Y)
    frame = pd.DataFrame({"text": texts, "customer": customers})
    grouped = tb.MultiLabelTextNB().fit(frame, Y, groups="customer")
    assert grouped.class_count_.tolist() == plain.class_count_.tolist()
    assert log_loss(plain, texts, Y) < 0.2 < 0.5 < log_loss(grouped, frame, Y)


def test_calibrate_renews_the_weights_and_no_count(rng):
    first, later, new = (noisy_tickets(rng, 500) for _ in range(3))
    model = tb.MultiLabelTextNB().partial_fit(*first)
    before, counts = log_loss(model, *new), (model.class_count_.tolist(), model.n_terms_)
    assert log_loss(model.calibrate(*later), *new) < min(before - 0.02, 0.56)
    assert (model.class_count_.tolist(), model.n_terms_) == counts
    proba = model.predict_proba(new[0])
    moved = model.calibrate(later[0][:3], np.ones((3, 4))).predict_proba(new[0]) - proba
    assert 0 < moved.mean() < 0.05
    with pytest.raises(ValueError, match="learn rows of that class first"):
        tb.MultiLabelTextNB().fit(TEXTS[:9], Y[:9]).calibrate(["a"], [["unseen"]])


def test_leave_one_out_is_forgetting_each_text(model):
    proba = tb.loo_predict_proba(tb.MultiLabelTextNB(), TEXTS, Y)
    for row in range(4):
        rest = copy.deepcopy(model).forget([TEXTS[row]], [Y[row]])
        # Only the size of a pseudo-count is that of the fit on all texts.
        assert_close(np.log(proba[row]), rest.predict_log_proba([TEXTS[row]])[0], 0.01)


# Learning and forgetting


@pytest.mark.parametrize("seed", range(4))
def test_any_batches_merges_and_forgetting_are_one_batch(seed):
    rng = np.random.default_rng(seed)
    (texts, y), (others, their_y) = tickets(rng, 40, 0.2), tickets(rng, 10)
    weights, their_y = rng.integers(1, 4, 40), [[*row, "passing"] for row in their_y]
    rows = np.arange(40).repeat(weights)
    expected = tb.MultiLabelTextNB().partial_fit([texts[k] for k in rows], [y[k] for k in rows])
    cuts = [0, *np.sort(rng.choice(np.arange(1, 40), 12, replace=False)), 40]
    batches = [
        (texts[own], y[own], None, weights[own])
        for own in map(slice, cuts[:-1], cuts[1:], strict=True)
    ]
    model = tb.MultiLabelTextNB()
    for batch in batches:
        model.partial_fit(*batch).predict(PROBE[:1])
    assert_alike(model, expected, PROBE, ROUNDING)
    assert_alike(
        model.partial_fit(others, their_y).forget(others, their_y), expected, PROBE, ROUNDING
    )
    merged = tb.merge(tb.MultiLabelTextNB().partial_fit(*batch) for batch in batches)
    assert_alike(merged, expected, PROBE, ROUNDING)


def test_a_later_label_is_predicted(model):
    texts = [f"{text} parcel courier" for text in NEW_TEXTS[:20]]
    model.partial_fit(texts, [[*row, "delivery"] for row in NEW_Y[:20]])
    assert model.predict(["w1 w2 parcel courier refund charge"]) == [["billing", "delivery"]]


def test_declared_labels():
    model = tb.MultiLabelTextNB().partial_fit(TEXTS, Y, classes=[*LABELS, "none yet"])
    assert not model.predict_proba(PROBE)[:, 3].any()
    assert_close(
        np.delete(model.predict_proba(PROBE), 3, axis=1),
        tb.MultiLabelTextNB().partial_fit(TEXTS, Y).predict_proba(PROBE),
    )
    with pytest.raises(ValueError, match="do not exist in the initial classes"):
        model.partial_fit(["a"], [["crash", "other"]])
    with pytest.raises(ValueError, match="No text has had"):
        model.explain("a", label="none yet")


def test_decay_changes_no_answer_until_new_texts_come(model, fitted):
    for factor in (0.1, 1e-40, 1e-300):
        assert_close(
            model.decay(factor).predict_proba(PROBE), fitted.predict_proba(PROBE), ROUNDING
        )
    swapped = as_matrix(NEW_Y)[:, ::-1]
    for text, row in zip(NEW_TEXTS[:150], swapped, strict=False):
        model.partial_fit([text], [np.array(LABELS)[row > 0]])
    assert loaded(saved(model)).score(NEW_TEXTS[150:], swapped[150:]) > 0.9


def test_a_text_leaves_only_with_all_its_labels(model):
    model.partial_fit(["a zebra"], [["crash", "login"]])
    before = whole_state(model, PROBE)
    for labels in ([], ["crash"], ["crash", "login", "urgent"]):
        with pytest.raises(ValueError, match="cannot be forgotten"):
            model.forget(["a zebra"], [labels])
    assert whole_state(model, PROBE) == before
    with pytest.raises(ValueError, match="cannot be forgotten"):
        tb.MultiLabelTextNB().fit([""], [["a", "b"]]).forget([""], [["a"]])


def test_merged_models_keep_weights_that_all_have(model):
    other = copy.deepcopy(model).partial_fit(["a zebra"], [["crash"]])
    expected = copy.deepcopy(model).partial_fit([*TEXTS, "a zebra"], [*Y, ["crash"]])
    assert_alike(tb.merge([model, other]), expected, PROBE, ROUNDING)


def test_a_file_in_which_a_label_has_more_than_all_texts_is_refused():
    header, arrays = unpacked(saved(tb.MultiLabelTextNB().fit(["a", "b"], [["x"], []])))
    arrays["0.words.counts"][[0, 2]] += [-0.5, 0.5]
    with pytest.raises(ValueError, match="a label has more than all texts"):
        loaded(packed(header, arrays))


# Explanations


def test_explanations_add_up_and_name_the_words(model):
    odds = model.predict_joint_log_proba(PROBE)
    assert_close(model.contributions(PROBE).sum(axis=1), odds.max(axis=1))
    for place, label in enumerate(LABELS):
        contributions = model.contributions(PROBE, label=label)
        assert_close(contributions.sum(axis=1), odds[:, place])
        for text, true, expected in zip(PROBE, NEW_Y, contributions, strict=False):
            found = model.explain(text, label=label)
            assert_close([found.weights.sum(), found.prior], expected)
            assert label not in true or found.features[found.weights.argmax()] in TOPICS[label]
        assert set(model.top_terms(label, 4)) == set(TOPICS[label])
    found = model.explain("refund ñññ")
    assert found.title == "billing rather than not billing"
    assert found.features[found.skipped].tolist() == ["ñññ"]
    assert found.to_dict()["features"] == ["refund", "ñññ", "(other labels)"]
    assert model.explain(None, label="crash").weights.size == 0


def test_what_it_does_not_do_is_refused(model):
    for call, fault in [
        (lambda: model.explain("a", label="unseen"), "not a class"),
        (lambda: model.explain(["a", "b"]), "one text"),
        (lambda: model.top_terms(["crash"]), "not a class"),
        (model.scorecard, "no scorecard"),
        (lambda: tb.plot.importances(model), "too many tokens"),
        (lambda: tb.export.to_sql(model, "rows"), "MultiLabelTextNB"),
    ]:
        with pytest.raises((ValueError, TypeError), match=fault):
            call()


# Neighbours


def test_scikit_learns_checks_and_tags():
    model = tb.MultiLabelTextNB()
    tags = get_tags(model)
    assert tags.classifier_tags.multi_label
    assert tags.target_tags.multi_output
    assert tags.input_tags.string
    # The other checks feed it numbers.
    for name in (
        "estimator_cloneable",
        "estimator_repr",
        "valid_tag_types",
        "mixin_order",
        "no_attributes_set_in_init",
        "do_not_raise_errors_in_init_or_set_params",
        "parameters_default_constructible",
        "get_params_invariance",
        "set_params",
    ):
        getattr(estimator_checks, f"check_{name}")("MultiLabelTextNB", model)


def test_in_scikit_learns_searches():
    texts, Y = NEW_TEXTS[:120], as_matrix(NEW_Y[:120])
    model, grid = tb.MultiLabelTextNB(), {"max_terms": [2, 10_000]}
    for scoring in (None, "f1_macro", "average_precision"):
        search = GridSearchCV(model, grid, scoring=scoring, cv=2, error_score="raise")
        assert search.fit(texts, Y).best_params_ == {"max_terms": 10_000}
    assert cross_val_predict(model, texts, Y, cv=2, method="predict_proba").shape == Y.shape
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(model.set_fit_request(groups=True), grid, cv=2, error_score="raise")
        with pytest.raises(ValueError, match="two groups"):
            search.fit(texts, Y, groups=np.zeros(len(Y)))
    assert pickle.loads(pickle.dumps(model)).get_params() == model.get_params()


def test_dask_frames(fitted, monkeypatch):
    table = pa.table({"text": TEXTS, "tags": Y}).to_pandas(types_mapper=pd.ArrowDtype)
    frame = dd.from_pandas(table, npartitions=5)
    model = tb.dask.fit(tb.MultiLabelTextNB(), frame, "tags")
    assert_close(model.predict_proba(PROBE), fitted.predict_proba(PROBE), 1e-3)
    assert tb.dask.predict(model, frame["text"]).compute().tolist() == model.predict(TEXTS)
    assert_close(tb.dask.predict_proba(model, frame).compute(), model.predict_proba(TEXTS))
    monkeypatch.setattr("tallybayes.dask.weighted.SAMPLE_ROWS", 256)
    monkeypatch.setattr("tallybayes.dask.weighted.FEWEST_ROWS", 256)
    sampled = tb.dask.fit(tb.MultiLabelTextNB(), frame["text"], frame["tags"])
    assert sampled.class_count_.tolist() == fitted.class_count_.tolist()
    assert loaded(saved(sampled)).score(NEW_TEXTS, NEW_Y) > 0.97


@pytest.mark.parametrize(
    "form",
    [
        lambda y: y,
        lambda y: da.from_array(as_matrix(y), chunks=(70, 3)),
        lambda y: scipy.sparse.coo_array(as_matrix(y)),
    ],
)
def test_dask_arrays(fitted, form):
    X = da.from_array(np.array(TEXTS, dtype=object), chunks=90)
    model = tb.dask.fit(tb.MultiLabelTextNB(), X, form(Y))
    assert_close(model.predict_proba(PROBE), fitted.predict_proba(PROBE), 1e-3)
    predicted, expected = tb.dask.predict(model, X).compute().tolist(), fitted.predict(TEXTS)
    assert predicted == (expected if form(Y) is Y else as_matrix(expected).tolist())


# Size


@pytest.mark.slow
def test_a_thousand_labels():
    texts, test_texts, Y, Y_test = generated_set(20_000, 1000, 2000)
    model = tb.MultiLabelTextNB(terms=["words"], n_threads=2)
    assert traced_bytes(lambda: model.fit(texts, Y)) < 2**28
    assert model.score(test_texts, Y_test) > 0.7
    assert len(saved(model)) < model.n_terms_ * 1000 * 8 / 20


@pytest.mark.slow
def test_f1_on_public_data(data_folder):
    targets = {"reuters": (0.87, 0.49), "goemotions": (0.53, 0.40)}
    for name, (texts, test_texts, Y, Y_test) in read_sets(data_folder):
        predicted = tb.MultiLabelTextNB().fit(texts, Y).predict(test_texts)
        for mean, target in zip(("micro", "macro"), targets.pop(name), strict=True):
            assert f1_score(Y_test, predicted, average=mean, zero_division=0) >= target
    assert not targets
