"""The sweep's cells for raw text, against CountVectorizer and MultinomialNB."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

import tallybayes as tb

from . import peers

MODELS = {
    "Text": tb.TextNB,
    "Words": lambda: tb.TextNB(terms=("words",)),
    "Text kind": lambda: tb.MixedNB({"text": "text"}),
}
ALPHABETS = {
    "ASCII": "etaoinshrdlucmfw",
    "accents": "etaoinshrdluéüçñ",
    "Greek": "αβγδεζηθικλμνξπρ",
}
LAYOUTS = {
    "list": list,
    "NumPy": lambda texts: np.array(texts, dtype=object),
    "pandas": pd.Series,
    "Polars": pl.Series,
    "Arrow": pa.array,
}
TABLES = {"pandas": pd.DataFrame, "Polars": pl.DataFrame, "Arrow": pa.table}
AXES = {
    "rows": (1, 100, 10_000, 200_000),
    "words": (5, 30, 300, 3_000),
    "classes": (2, 3, 10, 26, 200),
    "alphabet": tuple(ALPHABETS),
    "layout": tuple(LAYOUTS),
    "twist": ("plain", "weights", "text labels"),
}


class Cell(NamedTuple):
    model: str
    rows: int
    words: int
    classes: int
    alphabet: str
    layout: str
    twist: str

    def __str__(self):
        shape = f"{self.rows:,} x {self.words:,} words, {self.classes:,} classes"
        return f"{self.model}, {shape}, {self.alphabet}, {self.layout}, {self.twist}"

    def is_sensible(self):
        rows = max(self.rows, 100)
        has_form = self.model != "Text kind" or self.layout in TABLES
        return has_form and rows * self.words <= 3e6 and self.classes * 4 <= rows


class Vectorised(MultinomialNB):
    """One estimator, and not a pipeline, which could take neither batches nor plain weights."""

    def fit(self, X, y, sample_weight=None):
        self.vectoriser_ = CountVectorizer()
        return super().fit(self.vectoriser_.fit_transform(X), y, sample_weight)

    def partial_fit(self, X, y, sample_weight=None):
        return super().partial_fit(self.vectoriser_.transform(X), y, sample_weight=sample_weight)

    def _check_X(self, X):
        return super()._check_X(self.vectoriser_.transform(X))


def make_texts(cell, y, rng):
    """Words follow Zipf's law, and one in ten belongs to the class."""
    ranks = (50_000 ** rng.random((len(y), cell.words))).astype(int)
    ranks = (ranks + (rng.random(ranks.shape) < 0.1) * 211 * (y[:, None] + 1)) % 50_000
    spelling = str.maketrans("0123456789abcdef", ALPHABETS[cell.alphabet])
    words = np.array([f"{37 * rank + 16:x}".translate(spelling) for rank in range(50_000)], object)
    return [" ".join(row) for row in words[ranks].tolist()]


def contest(cell, with_others):
    """As for tables. scikit-learn gets a list, as it cannot read all the forms."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(max(cell.rows, 100)) % cell.classes)
    texts = make_texts(cell, y, rng)
    X = (
        TABLES[cell.layout]({"text": texts})
        if cell.model == "Text kind"
        else LAYOUTS[cell.layout](texts)
    )
    if cell.twist == "text labels":
        y = np.array([f"class {label}" for label in range(cell.classes)])[y]
    weights = rng.uniform(0.5, 2, len(y)) if cell.twist == "weights" else None
    ours, theirs = MODELS[cell.model]().fit(X, y, weights), Vectorised().fit(texts, y, weights)
    if cell.model == "Text kind":
        expected = theirs.predict_log_proba(texts[:100])
        np.testing.assert_allclose(ours.predict_log_proba(X[:100]), expected, 1e-9, 1e-8)
    if cell.rows == 1:
        X, texts, y, weights = X[:1], texts[:1], y[:1], None if weights is None else weights[:1]
    rivals = {"scikit-learn": peers.scikit_learn(theirs, texts, y, weights)}
    return ours, (X, y, weights), np.frombuffer("".join(texts).encode(), np.uint8), rivals
