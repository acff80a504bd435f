"""Texts with several labels, and their bases in plain Python."""

import numpy as np

from tallybayes.kernels.text.multilabel import BASES_SHAPE, PSEUDO_COUNTS
from tests.helpers.text_twin import values

TOPICS = {
    "billing": ["invoice", "refund", "charge", "payment"],
    "crash": ["freeze", "segfault", "reboot", "exception"],
    "login": ["password", "locked", "account", "token"],
    "urgent": ["asap", "today", "emergency", "quickly"],
}
LABELS = list(TOPICS)


def tickets(rng, n_rows, share=0.3):
    """Texts, and for each the labels that it has, each by chance and with two of its words."""
    texts, y = [], []
    for _ in range(n_rows):
        labels = [label for label in LABELS if rng.random() < share]
        words = [f"w{k}" for k in rng.zipf(1.4, rng.integers(3, 9)) % 500]
        words += [word for label in labels for word in rng.choice(TOPICS[label], 2)]
        texts.append(" ".join(rng.permutation(words)))
        y.append(labels)
    return texts, y


def as_matrix(y, labels=LABELS):
    return np.array([[label in row for label in labels] for row in y], dtype=int)


def bases(text, texts, Y, weights, leaving=0.0):
    """(labels, *BASES_SHAPE), from the counts of the texts less the weights that are `leaving`."""
    out, pseudo = np.zeros((Y.shape[1], *BASES_SHAPE)), np.array(PSEUDO_COUNTS)
    for token_type in range(BASES_SHAPE[0]):
        bags = [values(own, token_type) for own in texts]
        sizes, left = np.array([sum(bag.values()) for bag in bags]), weights - leaving
        unit = min(weights.sum() / (weights @ sizes), 1)
        shares = (left * sizes) @ Y / (left @ sizes)
        for token, value in values(text, token_type).items():
            counts = left * [bag.get(token, 0) for bag in bags] / unit
            seen, observed = counts.sum(), (counts @ Y)[:, None]
            expected = seen * shares[:, None]
            odds = (observed + pseudo) / (seen - observed + pseudo)
            odds = np.log(odds * (seen - expected + pseudo) / (expected + pseudo)).clip(0)
            out[:, token_type, 0] += value * odds
            out[:, token_type, 1] += value * odds**2
            share = (observed - expected) / (seen + pseudo)
            out[:, token_type, 2] = np.maximum(out[:, token_type, 2], share)
    return out
