"""Attachments, disguises, short words and names, in TextNB and in the text columns of tables."""

import copy
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tallybayes as tb
from tests.estimators.test_text_weights import NEW, NEW_Y, articles, loss_of, names
from tests.helpers.encodings import ENCODINGS

TEXTS, Y = articles(np.random.default_rng(0), 1200)


def as_table(texts):
    return pd.DataFrame({"text": texts})


# Each with the form in which it takes texts, and its method for later rows.
READERS = {
    "TextNB": (tb.TextNB(), list, "partial_fit"),
    "AutoNB": (tb.AutoNB(), as_table, "update"),
    "MixedNB": (tb.MixedNB(), as_table, "partial_fit"),
}


@pytest.fixture(scope="module", params=READERS)
def reader(request):
    model, form, method = READERS[request.param]
    return copy.copy(model).fit(form(TEXTS), Y), form, method


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_one_attachment_says_nothing_of_another(reader, encoding, rng):
    model, form, method = reader
    first, second = (ENCODINGS[encoding](rng.bytes(22_501)) for _ in range(2))
    plain = getattr(copy.copy(model), method)(form([NEW[0]]), [0])
    model = getattr(copy.copy(model), method)(form([f"{NEW[0]}\n{first}"]), [0])
    found = model.predict_proba(form([f"{text}\n{second}" for text in NEW[1:6]]))
    assert_allclose(found, plain.predict_proba(form(NEW[1:6])), atol=0.05)
    assert len(model.scorecard()["level"]) < len(plain.scorecard()["level"]) + 20


@pytest.mark.parametrize("invisible", ["\u200b", "\u2062", "\xad", "\ufe0f", "\U000e0041"])
def test_invisible_characters_hide_nothing(reader, invisible):
    model, form, _ = reader
    disguised = [invisible.join(text) for text in NEW[:20]]
    assert_array_equal(model.predict_proba(form(disguised)), model.predict_proba(form(NEW[:20])))


@pytest.mark.parametrize("name", ["TextNB", "AutoNB"])
@pytest.mark.parametrize("n_rows", [30, 400, 2000])
def test_a_short_word_of_unseen_letters_has_its_language(name, n_rows, rng):
    firsts, y = np.array([ord("a"), 0x3B1, 0x430, 0xAC00, 0x4E00]), np.arange(n_rows) % 5

    def word(first):
        return "".join(map(chr, first + rng.integers(14, size=rng.integers(3, 7))))

    texts = [" ".join(word(first) for _ in range(6)) for first in firsts[y]]
    model, form, _ = READERS[name]
    unseen = [chr(first + 20) + chr(first + 21) for first in firsts[1:]] + ["ω"]
    assert copy.copy(model).fit(form(texts), y).predict(form(unseen)).tolist() == [1, 2, 3, 4, 1]


@pytest.mark.parametrize(("n_rows", "n_classes"), [(60, 4), (400, 20), (1500, 10)])
def test_a_list_of_payees_in_skewed_classes(n_rows, n_classes, rng):
    shares = 1 / np.arange(1, n_classes + 1) ** 1.5
    y = rng.choice(n_classes, n_rows, p=shares / shares.sum())
    texts = [f"CARD PAYMENT TO {payee} LONDON GB" for payee in names(rng, n_rows)]
    assert tb.TextNB().fit(texts, y).score(texts, y) > 0.97


def test_topics_come_before_signatures():
    texts = [f"{text} {'orbit' * (k % 2 == 0)}" for k, text in enumerate(TEXTS[:200])]
    texts += [f"{text} {'orbit' * (k % 40 == 0)}" for k, text in enumerate(TEXTS[200:])]
    texts[:12] = [f"{text} nsmca@aurora" for text in texts[:12]]
    found = tb.TextNB().fit(texts, np.arange(1200) < 200).top_terms(True, 50)
    assert found[0] == "orbit"
    assert "nsmca" in found
    assert "nsmca @" not in found


def test_the_topics_of_a_newsgroup(data_folder):
    from bench.text import read_sets

    for _, (texts, _, y, _) in read_sets(data_folder, "20news"):
        model = tb.TextNB(["words", "pairs"]).partial_fit(texts, y)
        assert {"space", "orbit", "nasa"} <= set(model.top_terms("sci.space"))


@pytest.mark.parametrize(
    "forms", [("r-cran-{}", "python3-{}"), ("lib{}", "{}d"), ("{}.py", "{}.c")]
)
@pytest.mark.parametrize("n_rows", [40, 1000])
def test_distinct_names_are_text_in_auto_nb(forms, n_rows, rng):
    y = rng.integers(2, size=n_rows + 200)
    X = as_table([forms[k].format(name) for k, name in zip(y, names(rng, len(y)), strict=True)])
    model = tb.AutoNB().fit(X[:n_rows], y[:n_rows])
    assert model.kinds_ == {"text": "text"}
    assert model.score(X[n_rows:], y[n_rows:]) > 0.9


def test_names_that_repeat_only_later_are_categories():
    X = as_table([f"user{k}" for k in range(11_000)] * 2)
    assert tb.AutoNB().fit(X, np.arange(22_000) % 2).kinds_ == {"text": "categorical"}


def test_identifiers_are_kept_only_by_rare_luck(rng):
    n_kept = 0
    for n_rows in [30, 80, 300, 1500] * 3:
        X = pd.DataFrame({"x": rng.normal(size=n_rows)})
        X["serial"] = [f"C-{k}" for k in rng.permutation(n_rows)]
        X["key"] = [rng.bytes(8).hex() for _ in range(n_rows)]
        model = tb.AutoNB().fit(X, X["x"] > rng.normal(size=n_rows))
        n_kept += len(set(model.scorecard()["feature"]) - {"x"})
    assert n_kept <= 1


def test_a_text_and_its_length():
    X, new = (as_table(texts).assign(length=list(map(len, texts))) for texts in (TEXTS, NEW))
    model = tb.AutoNB().fit(X, Y)
    assert loss_of(model, new, NEW_Y) < 1.1 * loss_of(tb.TextNB().fit(TEXTS, Y), NEW, NEW_Y)
    why = model.explain({"text": f"{NEW[0]} <b>", "length": 90})
    (words,) = why.words.values()
    assert list(words) == list(dict.fromkeys(NEW[0].split()))
    assert sum(words.values()) == pytest.approx(why.weights[0])
    strongest = max(words, key=lambda word: abs(words[word]))
    assert f"words of text: {strongest} " in repr(why)
    assert f"words of text: {strongest} " in why._repr_html_()
    assert json.loads(json.dumps(why.to_dict()))["words"] == [words, {}]


def test_records_of_one_text():
    expected = tb.TextNB().fit(TEXTS[:90], Y[:90]).predict_proba(NEW)
    bare = [{"body": text} for text in TEXTS[:90]]
    labelled = [own | {"topic": label} for own, label in zip(bare, Y, strict=False)]
    for model in (tb.TextNB().fit(bare, Y[:90]), tb.TextNB().fit(labelled, "topic")):
        assert model.feature_names_in_.tolist() == ["body"]
        assert_array_equal(model.predict_proba([{"id": 1, "body": text} for text in NEW]), expected)
    unnamed = tb.TextNB().fit(TEXTS[:90], Y[:90])
    assert_array_equal(unnamed.predict_proba({"body": NEW[0]}), expected[:1])


@pytest.mark.parametrize("form", [list, pd.DataFrame])
def test_two_columns_of_text_are_for_auto_nb(form):
    with pytest.raises(ValueError, match=r"2 columns.*AutoNB"):
        tb.TextNB().fit(form([{"subject": "a", "body": "b"}] * 2), [0, 1])
