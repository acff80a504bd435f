"""TextNB: its formula, its properties, its inputs and its refusals."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.utils import estimator_checks

import tallybayes as tb
from tallybayes.inputs.texts import read_texts
from tallybayes.model.model import Model
from tallybayes.threads.plan import text_spans
from tests.helpers import text_twin as twin

TEXTS, Y = twin.messages(np.random.default_rng(1), 240)
NEW, NEW_Y = twin.messages(np.random.default_rng(2), 60)


def weights_of(model):
    return model._fitted_tally().weighting.weights[0]


def offsets_of(model):
    return model._fitted_tally().weighting.offsets


def counts_of(model):
    return model._fitted_tally().parts[0].counts


def has_table(model):
    return Model in model._fitted_tally().cache


def assert_same(model, other):
    assert_array_equal(model.classes_, other.classes_)
    assert model.n_terms_ == other.n_terms_
    assert_allclose(model.predict_log_proba(NEW), other.predict_log_proba(NEW), atol=1e-8)


@pytest.mark.parametrize("terms", [("words", "pairs", "characters"), ["pairs"], ["characters"]])
@pytest.mark.parametrize("n_classes", [2, 7])
def test_scores_follow_the_formula(terms, n_classes, rng):
    texts, y = twin.messages(rng, 150, n_classes)
    weights = rng.random(150) + 0.1
    model = tb.TextNB(terms).fit(texts, y, weights)
    expected = np.log(np.bincount(y, weights) / weights.sum()) + offsets_of(model)
    by_type = weights_of(model).reshape(3, *twin.SHAPE)
    for token_type in map(("words", "pairs", "characters").index, terms):
        known = twin.counts(texts, y, weights, token_type, n_classes)
        bases = [twin.bases(text, token_type, known, n_classes) for text in texts[:40]]
        expected = expected + np.einsum("rgpac,gpa->rc", bases, by_type[token_type])
    assert_allclose(model.predict_joint_log_proba(texts[:40]), expected, atol=1e-6)


def test_whole_weights_count_as_repeated_rows_in_any_order(rng):
    weights = rng.integers(4, size=len(Y))
    rows = rng.permutation(np.arange(len(Y)).repeat(weights))
    repeated = [TEXTS[row] for row in rows], Y[rows]
    counted = tb.TextNB().partial_fit(TEXTS, Y, sample_weight=weights)
    assert_same(counted, tb.TextNB().partial_fit(*repeated))
    # Only the weights differ: a repeat is now and then scored with its copies still counted.
    models = tb.TextNB().fit(TEXTS, Y, weights), tb.TextNB().fit(*repeated)
    assert np.abs(np.subtract(*(model.predict_proba(NEW) for model in models))).mean() < 0.06


def test_copies_are_no_evidence_for_each_other(rng):
    (texts, y), (new, new_y) = twin.messages(rng, 2000), twin.messages(rng, 2000)
    once, five = (tb.TextNB().fit(texts * n, np.tile(y, n)).predict_proba(new) for n in (1, 5))
    assert log_loss(new_y, five) == pytest.approx(log_loss(new_y, once), rel=0.05)
    assert log_loss(new_y, once) < 0.9 * np.log(3)


def test_a_handful_of_texts_is_not_learned_backwards(rng):
    for _ in range(20):
        texts, y = twin.messages(rng, 9)
        assert tb.TextNB().fit(texts, y).score(texts, y) > 0.8


def test_noise_gives_no_confidence(rng):
    texts, y = twin.messages(rng, 1000)
    assert tb.TextNB().fit(texts, rng.permutation(y)).predict_proba(NEW).max(axis=1).mean() < 0.42


def test_threads_and_the_table_change_no_digit(rng):
    texts, y = twin.messages(rng, 9000, 7)
    assert len(text_spans(read_texts(texts).sizes())) == 16
    one, four = (tb.TextNB(n_threads=n).fit(texts, y) for n in (1, 4))
    direct = one.predict_joint_log_proba(texts[:20])
    assert not has_table(one)
    assert_array_equal(one.predict_proba(texts), four.predict_proba(texts))
    assert has_table(one)
    assert_array_equal(one.predict_joint_log_proba(texts[:20]), direct)


def test_spans_counted_in_waves(monkeypatch):
    expected = tb.TextNB().fit(TEXTS, Y)
    monkeypatch.setattr("tallybayes.threads.plan.MAX_SPAN_BYTES", 100)
    assert_same(tb.TextNB().fit(TEXTS, Y), expected)


@pytest.mark.parametrize("size", [1, 7, 100])
def test_batches_and_merges_equal_one_batch(size):
    order = np.argsort(-Y, kind="stable")
    batches = [order[k : k + size] for k in range(0, len(Y), size)]
    batches = [([TEXTS[row] for row in rows], Y[rows]) for rows in batches]
    model, whole = tb.TextNB(), tb.TextNB().partial_fit(TEXTS, Y)
    for batch in batches:
        model.partial_fit(*batch).predict(NEW)
    assert_same(model, whole)
    assert_same(tb.merge(tb.TextNB().partial_fit(*batch) for batch in batches), whole)


def test_learning_between_messages_neither_copies_nor_tabulates():
    model = tb.TextNB().fit(TEXTS, Y)
    counts = counts_of(model)
    for text, label in zip(NEW, NEW_Y, strict=True):
        model.partial_fit([text], [label]).predict([text])
        assert counts_of(model) is counts
        assert not has_table(model)
    assert model.class_count_.sum() == 300


def test_a_full_model_still_learns_known_terms_in_place():
    model = tb.TextNB(max_terms=tb.TextNB().fit(TEXTS, Y).n_terms_).fit(TEXTS, Y)
    counts = counts_of(model)
    assert counts_of(model.partial_fit(TEXTS[:9], Y[:9])) is counts


def test_which_weights_are_kept():
    model = tb.TextNB().fit(TEXTS, Y)
    weights, offsets = weights_of(model), offsets_of(model)
    assert_array_equal(weights_of(tb.merge([model, model])), weights)
    mixed = tb.merge([model, tb.TextNB().fit(NEW, NEW_Y)])
    assert_same(mixed, tb.TextNB().partial_fit(TEXTS + NEW, np.append(Y, NEW_Y)))
    model.partial_fit(["brand new"], [-1])
    assert_array_equal(weights_of(model), weights)
    assert_array_equal(offsets_of(model), [0, *offsets])


def test_priors():
    prior, unknown = {2: 0.7, 0: 0.1, 1: 0.2}, ["", None, np.nan, " \n", "ΩΩΩ"]
    plain, given = tb.TextNB().fit(TEXTS, Y), tb.TextNB(class_prior=prior).fit(TEXTS, Y)
    assert_allclose(plain.predict_proba(unknown), 1 / 3)
    assert_allclose(given.predict_proba(unknown), [[0.1, 0.2, 0.7]] * 5)
    shift = given.predict_joint_log_proba(NEW) - plain.predict_joint_log_proba(NEW)
    assert_allclose(shift, np.log([[0.3, 0.6, 2.1]] * 60))


@pytest.mark.parametrize("max_terms", [1, 10, 400])
@pytest.mark.parametrize("terms", [("words", "pairs", "characters"), ("pairs",)])
def test_max_terms(max_terms, terms, tmp_path):
    model = tb.TextNB(terms, max_terms).fit(TEXTS, Y)
    for text, label in zip(NEW, NEW_Y, strict=True):
        assert 0.8 * max_terms <= model.partial_fit([text], [label]).n_terms_ <= max_terms
    model.save(tmp_path / "model")
    assert_same(tb.load(tmp_path / "model"), model)


def test_the_rarest_terms_go_first():
    texts = [f"{word} once{k}" for k, word in enumerate(["yes", "no"] * 20)]
    model = tb.TextNB(["words"], max_terms=2).fit(texts, [1, 0] * 20)
    assert (model.top_terms(0), model.top_terms(1)) == (["no"], ["yes"])


@pytest.mark.parametrize(
    ("texts", "y"), [(["a"], [0]), (["", None], [0, 1]), (["a", "a"], [0, 1]), (["a", ""], [0, 1])]
)
def test_next_to_no_data(texts, y):
    assert_allclose(tb.TextNB().fit(texts, y).predict_proba(["a", ""]).sum(axis=1), 1)


@pytest.mark.parametrize("scale", [1e-200, 1e30])
def test_the_scale_of_the_weights_changes_nothing(scale):
    assert_same(tb.TextNB().fit(TEXTS, Y, np.full(240, scale)), tb.TextNB().fit(TEXTS, Y))


def test_odd_texts():
    model = tb.TextNB().fit(["CAFÉ", "tea \ud800", "a\0b", "x"], list("abcd"))
    assert_array_equal(*model.predict_proba(["CAFÉ", "cafe\u0301"]))
    assert model.predict(["café", "\ud800", "\0"]).tolist() == list("abc")


@pytest.mark.slow
def test_a_text_of_100_megabytes():
    texts = ["spam and eggs, " * 7_000_000, "h" * 10**8]
    assert tb.TextNB().partial_fit(texts, [0, 1]).predict(texts).tolist() == [0, 1]


def test_every_container():
    pd, pl, pa = map(pytest.importorskip, ("pandas", "polars", "pyarrow"))
    texts, model = [None, *TEXTS, None], tb.TextNB().fit(TEXTS, Y)
    filled = [text or "" for text in texts]
    arrow_types = pa.string(), pa.large_string(), pa.string_view(), pa.binary()
    forms = [
        tuple(texts), iter(texts), [[text] for text in texts], [text.encode() for text in filled],
        np.array(filled), np.array(filled, "T"), np.array(texts, object)[:, None],
        np.ma.masked_equal([text or "cat" for text in texts], "cat"),
        *(pd.Series(texts, dtype=dtype) for dtype in (object, "string[pyarrow]", "category")),
        pd.Series(texts, dtype="string[python]"), pd.DataFrame({"text": texts}),
        pl.Series(texts), pl.Series(texts, dtype=pl.Categorical), pl.DataFrame({"text": texts}),
        *(pa.array(["cut off", *texts], dtype)[1:] for dtype in arrow_types),
        pa.chunked_array([texts[:9], [], texts[9:]]), pa.array(texts).dictionary_encode(),
        pa.table({"text": texts}),
    ]  # fmt: skip
    for X in forms:
        assert_array_equal(model.predict_proba(X), model.predict_proba(texts))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("ab", "single text"),
        (["a", 5], "Row 1 of X is the int 5"),
        (["a", ["b", "c"]], "Row 1 of X is the list"),
        (["a", b"\xff"], "Row 1 of X is not valid UTF-8"),
        (np.array([["a", "b"]] * 2), "2 columns"),
        (scipy.sparse.eye_array(2), "MultinomialNB"),
        ({"a", "b"}, "X is a set"),
        ([], "0 sample"),
        (["a"], "inconsistent numbers"),
    ],
)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_bad_input_is_refused_and_changes_nothing(X, message, method):
    model = tb.TextNB().fit(TEXTS, Y)
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(model, method)(X, [0, 1])
    assert_same(model, tb.TextNB().fit(TEXTS, Y))


@pytest.mark.parametrize(
    ("method", "step"),
    [("fit", "fitting.loss.LogLoss.minimise"), ("partial_fit", "parts.text.part.pruned")],
)
def test_an_interrupt_changes_nothing(method, step, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    model, expected = tb.TextNB().fit(TEXTS, Y), tb.TextNB().fit(TEXTS, Y)
    monkeypatch.setattr(f"tallybayes.{step}", interrupt)
    with pytest.raises(KeyboardInterrupt):
        getattr(model, method)(NEW, NEW_Y + 1)
    assert_same(model, expected)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("terms", terms) for terms in ("words", (), ["letters"], None)),
        *(("max_terms", limit) for limit in (0, None, 1.5)),
        ("class_prior", [0.5, 0.6, 0.1]),
        ("n_threads", 0),
    ],
)
def test_bad_parameters(name, value):
    with pytest.raises(ValueError, match=name):
        tb.TextNB(**{name: value}).fit(TEXTS, Y)


def test_other_refusals():
    with pytest.raises(NotFittedError):
        tb.TextNB().predict(["a"])
    with pytest.raises(ValueError, match="non-zero"):
        tb.TextNB().fit(["a"], [0], [0])
    model = tb.TextNB().partial_fit(["a"], [0], classes=[0, 1])
    with pytest.raises(ValueError, match="do not exist in the initial classes"):
        model.partial_fit(["a"], [2])
    with pytest.raises(ValueError, match="parameters differ: max_terms"):
        tb.merge([model, tb.TextNB(max_terms=9).fit(["a"], [0])])
    with pytest.raises(ValueError, match="terms cannot change"):
        model.set_params(terms=["words"]).partial_fit(["a"], [0])


def test_explanations_add_up():
    model = tb.TextNB().fit(TEXTS, Y)
    for text in [*NEW, "", None, "ΩΩΩ", "a,a,a ΩΩΩ"]:
        logs, explanation = model.predict_log_proba([text])[0], model.explain(text, label=1)
        assert explanation.log_odds == pytest.approx(logs[1] - logs[explanation.against])
        assert list(explanation.features) == list(dict.fromkeys(twin.words(text or "")))


def test_explanations_and_top_terms_are_in_words():
    texts = ["win cash now", "win cash today", "win a <b>", "lunch today", "lunch now"]
    model = tb.TextNB().partial_fit(texts, ["spam"] * 3 + ["ham"] * 2)
    explanation = model.explain("WIN lunch, win ΩΩΩ <", label="spam")
    assert list(explanation.features) == ["win", "lunch", ",", "ωωω", "<"]
    assert np.sign(explanation.weights).tolist() == [1, -1, 0, 0, 1]
    assert explanation.skipped.tolist() == [False, False, True, True, False]
    assert "<td>&lt;</td>" in explanation._repr_html_()
    assert set(model.top_terms("spam", 3)) == {"win", "cash", "win cash"}
    with pytest.raises(ValueError, match="not a class"):
        model.top_terms("eggs")


def test_copies_are_exact_and_apart(tmp_path):
    model = tb.TextNB(class_prior={0: 0.2, 1: 0.3, 2: 0.5}).fit([*TEXTS, "\ud800\udc00"], [*Y, 0])
    expected = model.predict_proba(NEW)
    model.save(tmp_path / "model")
    for other in (copy.copy(model), pickle.loads(pickle.dumps(model)), tb.load(tmp_path / "model")):
        assert_array_equal(other.predict_proba(NEW), expected)
        assert not np.allclose(other.partial_fit(NEW, NEW_Y).predict_proba(NEW), expected)
        assert_array_equal(model.predict_proba(NEW), expected)


def test_inconsistent_files_are_refused(tmp_path):
    tb.TextNB().fit(TEXTS, Y).save(path := tmp_path / "model.npz")
    with np.load(path) as file:
        arrays = dict(file)
    for name in sorted(set(arrays) - {"header"}):
        spoilt = arrays[name].copy()
        spoilt.flat[-1] = {"f": np.nan, "u": 0xFE, "i": -7}[spoilt.dtype.kind]
        for array in (spoilt, arrays[name][:-1], arrays[name][None]):
            np.savez(path, **arrays | {name: array})
            with pytest.raises(ValueError, match="is inconsistent"):
                tb.load(path)


def test_scoring_while_learning():
    model = tb.TextNB().partial_fit(TEXTS, Y)
    with ThreadPoolExecutor(3) as pool:
        scored = []
        for k, (text, label) in enumerate(zip(NEW, NEW_Y, strict=True)):
            scored.append(pool.submit(model.predict_proba, TEXTS * (k % 8) + NEW))
            model.partial_fit([text], [label])
    assert all(np.allclose(task.result().sum(axis=1), 1) for task in scored)
    assert_same(model, tb.TextNB().partial_fit(TEXTS + NEW, np.append(Y, NEW_Y)))


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_mixin_order",
        "check_estimators_unfitted",
    ],
)
def test_scikit_learns_checks_that_need_no_numbers(check):
    assert getattr(estimator_checks, check)("TextNB", tb.TextNB()) is None


def test_a_search_over_terms():
    search = GridSearchCV(tb.TextNB(), {"terms": [["words"], ["pairs"]]}, cv=3)
    search.fit(["dog bites man", "man bites dog", "a dog bites", "a man bites"] * 6, [0, 1] * 12)
    assert search.best_params_ == {"terms": ["pairs"]}


@pytest.mark.slow
def test_public_text(data_folder):
    from bench.text import read_sets

    results = []
    for _, (texts, test_texts, y, y_test) in read_sets(data_folder):
        model = tb.TextNB().fit(texts, y)
        loss = log_loss(y_test, model.predict_proba(test_texts))
        results.append([model.score(test_texts, y_test), loss])
    if len(results) < 9:
        pytest.skip("the folder lacks the nine sets of text")
    accuracy, loss = np.mean(results, axis=0)
    assert accuracy > 0.865
    assert loss < 0.375


def test_the_column_of_text_is_found_by_name():
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame({"other": "x", "text": TEXTS})
    model = tb.TextNB().fit(table[["text"]], Y)
    assert_array_equal(model.predict_proba(table), model.predict_proba(TEXTS))
    with pytest.raises(ValueError, match="fitted on the column 'text'"):
        model.predict(table[["other"]])
