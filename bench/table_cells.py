"""The sweep's cells for arrays, sparse matrices and tables.

Where scikit-learn has the same model, a cell first checks that the answers agree. Histogram and
Poisson columns are timed against its Gaussians, and AutoNB against its boosted trees.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse
from sklearn import naive_bayes
from sklearn.ensemble import HistGradientBoostingClassifier

import tallybayes as tb

from . import peers

# Ours and scikit-learn's.
MODELS = {
    "Bernoulli": (tb.BernoulliNB, naive_bayes.BernoulliNB),
    "Categorical": (tb.CategoricalNB, naive_bayes.CategoricalNB),
    "Gaussian": (lambda: tb.GaussianNB(var_smoothing=1e-9), naive_bayes.GaussianNB),
    "Multinomial": (tb.MultinomialNB, naive_bayes.MultinomialNB),
    "Complement": (tb.ComplementNB, naive_bayes.ComplementNB),
    "Mixed": (lambda: tb.MixedNB(numbers="gaussian"), peers.TwoModels),
    "Histogram": (tb.MixedNB, peers.TwoModels),
    "Poisson": (lambda: tb.MixedNB(numbers="poisson"), peers.TwoModels),
    "Auto": (tb.AutoNB, lambda: HistGradientBoostingClassifier(early_stopping=False)),
}
WITH_TEXT = ("Mixed", "Histogram", "Poisson")
WITH_GAPS = ("Bernoulli", "Categorical", "Gaussian", "Auto")
AXES = {
    "rows": (1, 100, 10_000, 1_000_000),
    "columns": (5, 20, 100, 1_000, 100_000),
    "classes": (2, 3, 10, 26, 1_000),
    "dtype": ("uint8", "bool", "int64", "float32", "float64"),
    "layout": ("C", "Fortran", "CSR", "CSC", "pandas", "Polars", "Arrow"),
    "twist": ("plain", "plain", "weights", "missing", "text labels"),
}


class Cell(NamedTuple):
    model: str
    rows: int
    columns: int
    classes: int
    dtype: str
    layout: str
    twist: str

    def __str__(self):
        shape = f"{self.rows:,} x {self.columns:,}, {self.classes:,} classes"
        return f"{self.model}, {shape}, {self.dtype}, {self.layout}, {self.twist}"

    @property
    def is_sparse(self):
        return self.layout in ("CSR", "CSC")

    @property
    def peer_takes_sparse(self):
        return self.is_sparse and self.model in ("Bernoulli", "Multinomial", "Complement")

    @property
    def training_rows(self):
        """One row is predicted and learned by a model that was fitted on more."""
        return max(self.rows, 100)

    def is_sensible(self):
        """Whether scikit-learn can do it in a second or two, and the combination exists."""
        rows, is_slow = self.training_rows, self.model in ("Categorical", "Gaussian", *WITH_TEXT)
        cells = rows * (min(self.columns, 100) if self.peer_takes_sparse else self.columns)
        return (
            cells <= 2e7
            and cells * self.classes <= (3e8 if is_slow else 1e10)
            and max(rows, self.columns) * self.classes <= 3e7
            and self.classes * 4 <= rows
            and (
                self.model not in ("Categorical", *WITH_TEXT) or self.columns * self.classes <= 1e5
            )
            and (self.columns <= 1_000 or self.layout in ("C", "Fortran", "CSR", "CSC", "pandas"))
            and (
                self.model != "Auto"
                or (
                    rows * self.columns * self.classes <= 4e7
                    and self.columns * self.classes <= 2000
                )
            )
            and (self.model not in WITH_TEXT or (self.layout == "pandas" and self.dtype != "bool"))
            and (self.twist != "missing" or ("float" in self.dtype and self.model in WITH_GAPS))
        )


def in_layout(values, cell):
    if cell.is_sparse:
        return values.asformat(cell.layout.lower())
    if cell.layout in ("C", "Fortran"):
        return np.asarray(values, order=cell.layout[0])
    frame = pd.DataFrame(values, columns=[f"c{j}" for j in range(cell.columns)])
    if cell.model in WITH_TEXT:
        words = pd.Series(["none", "one", "two", "three", "four"])
        texts = {name: words.iloc[frame[name].astype(int)].array for name in frame.columns[::2]}
        frame = pd.DataFrame({name: texts.get(name, frame[name]) for name in frame})
    return {
        "pandas": lambda: frame,
        "Polars": lambda: pl.from_pandas(frame),
        "Arrow": lambda: pa.table(frame),
    }[cell.layout]()


def make_data(cell, rng):
    """Our X and scikit-learn's, which has no gaps; the cells as an array; y and weights."""
    shape = cell.training_rows, cell.columns
    if cell.is_sparse:
        values = scipy.sparse.random_array(
            shape, density=min(0.3, 100 / cell.columns), format="csr", rng=rng
        )
        values.data = np.ceil(4 * values.data)
    else:
        values = rng.integers(0, 5, shape, dtype=np.uint8)
    values = values.astype(cell.dtype)
    theirs = in_layout(values, cell)
    if cell.twist == "missing":
        values = values.copy()
        stored = values.data if cell.is_sparse else values
        stored[rng.random(stored.shape) < 0.05] = np.nan
    y = rng.permutation(np.arange(shape[0]) % cell.classes)
    if cell.twist == "text labels":
        y = np.array([f"class {label}" for label in range(cell.classes)])[y]
    weights = rng.uniform(0.5, 2, shape[0]) if cell.twist == "weights" else None
    return in_layout(values, cell), theirs, values, y, weights


def check_agreement(cell, ours, X, reference, clean, y, weights):
    """scikit-learn's answer on float64, where it has one, and otherwise rows that sum to 1."""
    head = ours.predict_log_proba(X[:100])
    np.testing.assert_allclose(np.exp(head).sum(axis=1), 1)
    if cell.model in ("Histogram", "Poisson", "Auto"):
        return
    if cell.twist == "missing" or (cell.model == "Gaussian" and cell.twist == "weights"):
        return
    if cell.model == "Mixed":
        clean = clean.astype(dict.fromkeys(clean.columns[1::2], float))
    else:
        clean = clean.astype(float) if cell.peer_takes_sparse else peers.dense(clean, float)
    expected = reference.fit(clean, y, weights).predict_log_proba(clean[:100])
    # With no spread in some class, scikit-learn's unsmoothed Gaussians give NaN.
    known = np.isfinite(expected).all(axis=1)
    np.testing.assert_allclose(
        head[known], expected[known], rtol=1e-9, atol=1e-8, err_msg=str(cell)
    )


def contest(cell, with_others):
    """Our fitted model, its data, the bytes that it must read, and each peer's calls."""
    X, their_X, values, y, weights = make_data(cell, np.random.default_rng(0))
    make_ours, make = MODELS[cell.model]
    ours = make_ours().fit(X, y, weights)
    theirs = make().fit(
        their_X if cell.peer_takes_sparse or not cell.is_sparse else their_X.toarray(), y, weights
    )
    check_agreement(cell, ours, X, make(), their_X, y, weights)
    if cell.rows == 1:
        X, their_X, values, y = X[:1], their_X[:1], values[:1], y[:1]
        weights = None if weights is None else weights[:1]
    rivals = {"scikit-learn": peers.scikit_learn(theirs, their_X, y, weights)}
    if with_others and cell.model not in (*WITH_TEXT, "Auto"):
        rivals |= {
            name: adapt(theirs, their_X, y, weights) for name, adapt in peers.installed().items()
        }
    return ours, (X, y, weights), values, rivals
