"""The tokeniser and the vocabulary against their twin, on all of Unicode and on broken bytes."""

import os
import sys
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallybayes as tb
from tallybayes.inputs.texts import read_texts
from tallybayes.kernels.text.texts import Texts
from tallybayes.kernels.text.tokeniser import Tokeniser
from tallybayes.kernels.text.vocabulary import Vocabulary, set_hashing
from tallybayes.parts.text import token_types
from tests.helpers import text_twin as twin
from tests.helpers.encodings import ENCODINGS


def bags(X):
    """For each text, its three bags as dicts."""
    texts, vocabulary = read_texts(X), Vocabulary()
    rows, tokeniser = np.arange(len(texts)), Tokeniser([True] * 3)
    found = [
        tokeniser.bags_of(texts, rows, vocabulary, token_type, grow=True, weighed=False)
        for token_type in range(3)
    ]
    words = [*map(vocabulary.word, range(vocabulary.sizes[0])), twin.OPENING, twin.START]
    pairs = token_types.words_of_pairs(vocabulary.keys(token_types.PAIRS)).tolist()
    letters = token_types.letters_of_triples(vocabulary.keys(token_types.CHARACTERS))
    triples = [letters[k : k + 3] for k in range(0, len(letters), 3)]
    names = words, [(words[first], words[second]) for first, second in pairs], triples
    return [
        [
            {tokens[numbers[k]]: counts[k] for k in range(bounds[row], bounds[row + 1])}
            for tokens, (counts, numbers, bounds) in zip(names, found, strict=True)
        ]
        for row in rows
    ]


def test_known_tokens():
    text = "Don't  PAY £5,\tStraße 你好 ﬁn"
    words = [word for word, _ in Tokeniser([True] * 3).words_of(read_texts([text]), 0)]
    assert words == ["don", "'", "t", "pay", "£", "5", ",", "strasse", "你", "好", "fin"]
    pairs = {(twin.START, "ab"): 1, ("ab", "ab"): 1, (twin.OPENING, "ab"): 2}
    assert bags(["Ab ab"]) == [[{"ab": 2}, pairs, {" ab": 2, "ab ": 2, "b a": 1}]]
    assert bags(["Ωé한"])[0][2] == {" ωé": 1, "ωé한": 1, "é한 ": 1, "GRE": 1, "HAN": 1}


@pytest.mark.parametrize(
    "plane", [0, 1, *(pytest.param(p, marks=pytest.mark.slow) for p in range(2, 17))]
)
def test_every_character(plane):
    texts = [
        "a".join(map(chr, range(start, start + 256)))
        for start in range(plane << 16, (plane + 1) << 16, 256)
    ]
    assert bags(texts) == list(map(twin.bags, texts))


def test_characters_fold_alone_as_they_do_beside_any_that_they_merge_with():
    pairs = [unicodedata.decomposition(chr(code)).split() for code in range(sys.maxunicode + 1)]
    pairs = [[chr(int(code, 16)) for code in p] for p in pairs if len(p) == 2 and p[0][0] != "<"]
    # Hangul merges by a formula, and has forms that only become its jamo.
    pairs += [
        (first, chr(code)) for first in "\u1100\uac00\u3131" for code in range(0x1100, 0x3190)
    ]
    texts = list(map("".join, pairs))
    texts += [f"é{chr(code)}É" for code in [*range(0x10000), *range(0x1D400, 0x1FB00)]]
    assert bags(texts) == list(map(twin.bags, texts))


def test_case_and_normal_form_change_nothing():
    letters = [
        c for c in map(chr, range(sys.maxunicode + 1)) if twin.fold(c) != c or c.upper() != c
    ]
    # Outside Turkish, the capital of a dotless i is that of i.
    texts = [f"x{c}x" for c in letters if "\u0131" not in twin.fold(c)]
    expected = bags(texts)
    for form in ("NFC", "NFD", "NFKC", "NFKD"):
        assert bags([unicodedata.normalize(form, text) for text in texts]) == expected
    assert bags([text.upper() for text in texts]) == expected


@given(
    st.lists(st.text(st.characters() | st.sampled_from("aB \n\0\ud800\u0301\u2028")), min_size=1)
)
def test_any_strings(texts):
    assert bags(texts) == list(map(twin.bags, texts))


def test_the_table_of_invisible_characters_keeps_up_with_python():
    """Unicode makes all format characters ignorable but those that are drawn."""
    assert len(twin.UNSEEN) == 4174
    formats = (chr(code) for code in range(sys.maxunicode + 1) if code not in twin.UNSEEN)
    drawn = {unicodedata.name(c).split()[0] for c in formats if unicodedata.category(c) == "Cf"}
    assert drawn == {"ARABIC", "SYRIAC", "KAITHI", "INTERLINEAR", "EGYPTIAN"}


@pytest.mark.parametrize("text", ["free prize", "cafe\u0301 £5", "\u1112\u1161\u11ab", "ไม่ดี"])
def test_invisible_characters_change_nothing(text):
    disguised = [chr(code).join(["", *text, ""]) for code in twin.UNSEEN]
    assert bags(disguised) == bags([text]) * len(disguised)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encoded_data_leaves_at_most_a_few_words(encoding, rng):
    """A last line of only letters may be a word, and so may the start of a short run."""
    sizes = [*rng.integers(260, 3000, 40), 30_000]
    texts = [f"See the filé:\n{ENCODINGS[encoding](rng.bytes(n))}\nBye now" for n in sizes]
    found, (plain,) = bags(texts), bags(["See the filé: Bye now"])
    assert sum(own == plain for own in found) >= 33
    assert all(plain[0].keys() <= own[0].keys() and len(own[0]) <= 10 for own in found)


@pytest.mark.parametrize(
    "text",
    [
        "https://example.org/2024/05/how-to-keep-a-long-address-in-one-piece-12345?utm_source=mail",
        "/usr/lib/python3/dist-packages/sklearn/ensemble/_hist_gradient_boosting/grower.py\n" * 3,
        "at org/springframework/aop/framework/AbstractSingletonProxyFactoryBean/afterPropertiesSet",
        f"the commit {'3f9a1c0b' * 5} FAILED {'7e2d' * 16} and was taken back",
        "2024-01-05 12:00:00 550e8400-e29b-41d4-a716-446655440000 ERROR 192.168.10.11:8080 " * 3,
        "GATTACAGGCTTAGCCATGCATTTAGGCATCAGGATCCATTGACGGTACGATCAGTTACG\n" * 6,
        "Boston 10 12 14 16 18 20 22 24 26 28 30 32 34 36 38 40 42\n" * 4,
        "=" * 90 + "\nDonaudampfschifffahrtselektrizitaetenhauptbetriebswerkbauunterbeamter",
        '{"user":"ann","action":"login","ok":false,"tries":3,"from":"10.0.0.1","agent":"curl/8"}',
    ],
)
def test_what_only_looks_like_encoded_data_stays(text):
    words = Tokeniser([True] * 3).words_of(read_texts([text]), 0)
    assert "".join(word for word, _ in words) == "".join(text.lower().split())


def test_the_name_before_a_key_stays(rng):
    assert bags([f"scan_{rng.bytes(60).hex()}.pdf"]) == bags(["scan_ .pdf"])


def test_fuzzed_pieces_of_encoded_data(rng):
    glue = ["", " ", "\n", "\r\n", "\n> ", "é", "\0", "\u2028", "-----", "Hash: ", "\n0010 ", "ab/"]
    encodings, texts = list(ENCODINGS.values()), []
    for _ in range(700):
        pieces = []
        for _ in range(rng.integers(1, 4)):
            whole = encodings[rng.integers(len(encodings))](rng.bytes(rng.integers(300)))
            start, stop = rng.integers(len(whole) + 1, size=2) * (rng.random(2) < 0.3)
            pieces += whole[start : len(whole) - stop], glue[rng.integers(len(glue))]
        texts.append("".join(pieces))
    for text, found in zip(texts, bags(texts), strict=True):
        assert found == twin.bags(text), text


def test_long_texts_and_words_of_every_length(rng):
    texts = [" ".join("x" * n + end for n in range(40) for end in ("", "y", "\0", "é"))]
    texts += [" ".join(map(hex, rng.integers(2**40, size=8000))), "ab " * 5000]
    assert bags(texts) == list(map(twin.bags, texts))


@pytest.mark.parametrize("container", ["bytes", "arrow"])
def test_fuzzed_bytes_are_read_as_python_decodes_them_or_refused(container, rng):
    pieces = [c.encode() for c in "aZ \0é中😀\u0301"]
    pieces += [b"\xff", b"\x80", b"\xc0\xaf", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xe4\xb8"]
    odds = np.where(np.arange(len(pieces)) < 8, 1, 0.1)
    outcomes = set()
    for _ in range(1500):
        data = b"".join(pieces[k] for k in rng.choice(len(pieces), 9, p=odds / odds.sum()))
        X = [b"fine", data[: rng.integers(len(data) + 1)]]
        try:
            expected = [twin.bags(text.decode()) for text in X]
        except UnicodeDecodeError:
            expected = None
        if container == "arrow":
            pa = pytest.importorskip("pyarrow")
            X = pa.array(X, pa.binary()).view(pa.string())
        if expected:
            assert bags(X) == expected
        else:
            with pytest.raises(ValueError, match="Row 1 of X is not valid UTF-8"):
                bags(X)
        outcomes.add(bool(expected))
    assert outcomes == {True, False}


@pytest.mark.parametrize("offsets", [[0, 9], [-1, 2], [3, 1]])
def test_offsets_outside_the_buffer(offsets):
    with pytest.raises(ValueError, match="outside its Arrow buffer"):
        Texts().add_buffer(np.zeros(4, np.uint8), np.array(offsets), np.zeros(1, np.uint8))


def test_a_buffer_that_changes_after_its_check_stays_in_bounds(rng):
    data, texts, vocabulary = np.zeros(4000, np.uint8), Texts(), Vocabulary()
    texts.add_buffer(data, np.arange(0, 4001, 10), np.zeros(400, np.uint8))
    data[:] = rng.integers(256, size=len(data))
    counts, _, bounds = Tokeniser([True] * 3).bags_of(
        texts, np.arange(400), vocabulary, 0, grow=True, weighed=False
    )
    assert np.add.reduceat(counts, bounds[:-1]).max() <= 10


def test_endless_combining_marks_are_cut_into_runs():
    """Normalised whole, this would take a quarter of a million million steps."""
    (found,) = bags(["x" + "\u0301\u0316" * 500_000])[0][0]
    assert len(found) == 1_000_001


@pytest.mark.parametrize("n_bits", [64, 0])
def test_neither_the_secret_nor_equal_hashes_change_a_model(n_bits, rng):
    texts, y = twin.messages(rng, 300)
    expected = tb.TextNB().fit(texts, y).predict_proba(texts)
    set_hashing(rng.bytes(32), n_bits)
    try:
        assert np.array_equal(tb.TextNB().fit(texts, y).predict_proba(texts), expected)
    finally:
        set_hashing(os.urandom(32), 64)
