"""TextNB's tokens and scores in plain Python: slow, dense and easy to check."""

import math
import re
import unicodedata
from collections import Counter

import numpy as np

from tallybayes.kernels.text.texts import INVISIBLE, UNSPACED
from tallybayes.kernels.text.token_scores import ALPHAS
from tests.helpers.encoded_twin import without_encoded

START, OPENING = -1, -2
SHAPE = (3, 2, 4)
UNSEEN = {code: None for low, high in INVISIBLE for code in range(low, high + 1)}


def fold(text):
    text = text.translate(UNSEEN)
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", text).casefold())


def tidy(text):
    return " ".join(without_encoded(fold(text)).split())


def joins(character):
    if unicodedata.category(character)[0] not in "LMN":
        return False
    return not any(low <= ord(character) <= high for low, high in UNSPACED)


def words(text):
    found, is_open = [], False
    for character in tidy(text):
        was_open, is_open = is_open, joins(character)
        if is_open and was_open:
            found[-1] += character
        elif not character.isspace():
            found.append(character)
    return found


def bags(text):
    found, line = words(text), f" {tidy(text)} "
    pairs = [*zip([START, *found], found, strict=False), *((OPENING, word) for word in found[:5])]
    triples = [line[k : k + 3] for k in range(len(line) - 2)]
    letters = [c for c in set(line) if unicodedata.category(c) in ("Ll", "Lo", "Lu")]
    scripts = {unicodedata.name(letter, "")[:3] for letter in letters} - {"LAT", ""}
    return [Counter(found), Counter(pairs), Counter([*triples, *scripts])]


def values(text, token_type):
    damped = {token: 1 + math.log(n) for token, n in bags(text)[token_type].items()}
    opening = [token for token in damped if token[0] == OPENING]
    scripts = [token for token in damped if token_type == 2 and re.match("[A-Z]", token)]
    plain = math.hypot(*(damped[token] for token in damped.keys() - {*opening, *scripts}))
    lengths = dict.fromkeys(opening, math.hypot(*map(damped.get, opening)))
    return {token: value / lengths.get(token, plain) for token, value in damped.items()}


def counts(texts, codes, weights, token_type, n_classes):
    found = {}
    for text, code, weight in zip(texts, codes, weights, strict=True):
        for token, value in values(text, token_type).items():
            found.setdefault(token, np.zeros(n_classes))[code] += weight * value
    return found


def grade(token, token_type):
    if token_type == 2:
        return int(token[1] == " ")
    if token[0] == OPENING:
        return 2
    word = token[1] if token_type == 1 else token
    return int(len(word.encode()) <= 4)


def bases(text, token_type, known, n_classes):
    """(grades, powers, curves, classes)"""
    result, totals = np.zeros((*SHAPE, n_classes)), sum(known.values())
    for token, value in values(text, token_type).items():
        if token in known and known[token].any():
            rates = len(known) * known[token] / totals
            excess = (n_classes * (rates**2).sum() / rates.sum() ** 2 - 1) / (n_classes - 1)
            claims = known[token] / (known[token].sum() + totals.sum() / (4 * len(known)))
            curves = np.vstack([np.log1p(rates / np.array(ALPHAS)[:, None]), claims**2])
            both = np.array([curves, math.sqrt(max(excess, 0)) * curves])
            result[grade(token, token_type)] += value * both
    return result


def messages(rng, n_rows, n_classes=3):
    """Made-up texts in several scripts, with some words that lean to one class, and the classes."""
    stems = ["a", "Cat", "é", "straße", "中", "ไทย", "!", "international", "😀", "x" * 17]
    vocabulary = [f"{stem}{k or ''}" for k in range(12) for stem in stems]
    codes = rng.permutation(n_rows) % n_classes
    texts = []
    for code in codes:
        picks = rng.integers(len(vocabulary), size=rng.integers(1, 12))
        picks = np.where(rng.random(len(picks)) < 0.3, picks - picks % n_classes + code, picks)
        texts.append(" ".join(vocabulary[k % len(vocabulary)] for k in picks))
    return texts, codes
