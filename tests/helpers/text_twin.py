"""TextNB's tokens and scores in plain Python: slow, dense and easy to check."""

import math
import unicodedata
from collections import Counter

import numpy as np

from tallybayes.kernels.text.texts import UNSPACED
from tallybayes.kernels.text.token_scores import ALPHAS


def fold(text):
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", text).casefold())


def joins(character):
    if unicodedata.category(character)[0] not in "LMN":
        return False
    return not any(low <= ord(character) <= high for low, high in UNSPACED)


def words(text):
    found, is_open = [], False
    for character in fold(text):
        was_open, is_open = is_open, joins(character)
        if is_open and was_open:
            found[-1] += character
        elif not character.isspace():
            found.append(character)
    return found


def bags(text):
    found, line = words(text), f" {' '.join(fold(text).split())} "
    triples = [line[k : k + 3] for k in range(len(line) - 2)]
    return [Counter(found), Counter(zip([None, *found], found, strict=False)), Counter(triples)]


def values(text, token_type):
    damped = {token: 1 + math.log(n) for token, n in bags(text)[token_type].items()}
    length = math.hypot(*damped.values())
    return {token: value / length for token, value in damped.items()}


def counts(texts, codes, weights, token_type, n_classes):
    found = {}
    for text, code, weight in zip(texts, codes, weights, strict=True):
        for token, value in values(text, token_type).items():
            found.setdefault(token, np.zeros(n_classes))[code] += weight * value
    return found


def grade(token, token_type):
    if token_type == 2:
        return int(token[1] == " ")
    word = token[1] if token_type == 1 else token
    return int(len(word.encode()) <= 4)


def bases(text, token_type, known, n_classes):
    """(grades, powers, alphas, classes)"""
    result, totals = np.zeros((2, 2, len(ALPHAS), n_classes)), sum(known.values())
    for token, value in values(text, token_type).items():
        if token in known and known[token].any():
            rates = len(known) * known[token] / totals
            excess = (n_classes * (rates**2).sum() / rates.sum() ** 2 - 1) / (n_classes - 1)
            logs = np.log1p(rates / np.array(ALPHAS)[:, None])
            both = np.array([logs, math.sqrt(max(excess, 0)) * logs])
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
