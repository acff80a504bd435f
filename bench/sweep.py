"""Time every classifier and public call on a seeded sample of shapes, dtypes and layouts.

Where scikit-learn has the same model, a cell first checks that the answers agree. Histogram and
Poisson columns are timed against its Gaussians, and AutoNB against its boosted trees. The report
lists the worst first.
"""

import itertools
import re
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse
from sklearn import naive_bayes
from sklearn.ensemble import HistGradientBoostingClassifier
from tqdm import tqdm

import tallybayes as tb

from . import measure, peers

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
BUDGET = 0.03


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


def sample(per_model, seed):
    """The same number of cells for each model and number of rows."""
    rng = np.random.default_rng(seed)
    for model, rows in itertools.product(MODELS, AXES["rows"]):
        space = itertools.product([model], [rows], *list(AXES.values())[1:])
        cells = [cell for cell in itertools.starmap(Cell, space) if cell.is_sensible()]
        yield from (cells[k] for k in rng.choice(len(cells), per_model // 4, replace=False))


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


def own_calls(model, X, y, weights, folder):
    """The public calls that no peer has."""
    path, first = Path(folder, "model"), X[:1]
    model.save(path)
    other = tb.load(path)
    learn = getattr(other, "partial_fit", None) or other.update
    calls = {
        "explain": lambda: model.explain(first),
        "contributions": lambda: model.contributions(X),
        "decay, then feature_importances_": lambda: other.decay(1).feature_importances_,
        "scorecard": model.scorecard,
        "learn, then forget": lambda: learn(X, y, sample_weight=weights).forget(X, y, weights),
        "save": lambda: model.save(path),
        "load": lambda: tb.load(path),
    }
    if hasattr(model, "feature_names_in_") and len(y) <= 10_000:
        records = nw.from_native(X).rows(named=True)
        calls["predict_proba, records"] = lambda: model.predict_proba(records)
    if isinstance(model, tb.AutoNB):
        return calls
    calls["merge"] = lambda: tb.merge([model, model])
    if len(y) > 1:
        calls["loo_predict_proba"] = lambda: tb.loo_predict_proba(model, X, y, weights)
        calls["NaiveBayesCV.fit"] = lambda: tb.NaiveBayesCV(model, [0.1, 1]).fit(X, y, weights)
    if hasattr(model, "mutual_information"):
        calls["mutual_information"] = model.mutual_information
    return calls


def run_cell(cell, folder, with_others):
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

    calls = peers.scikit_learn(ours, X, y, weights)
    if with_others:
        calls |= own_calls(ours, X, y, weights, folder)
    measure.rest()
    times = {
        name: (measure.seconds(call, BUDGET), measure.peak_bytes(call))
        for name, call in calls.items()
    }
    read = measure.read_seconds(values, BUDGET)
    rivals = {"scikit-learn": peers.scikit_learn(theirs, their_X, y, weights)}
    if with_others and cell.model not in (*WITH_TEXT, "Auto"):
        rivals |= {
            name: adapt(theirs, their_X, y, weights) for name, adapt in peers.installed().items()
        }
    for name, (taken, peak) in times.items():
        ratios = {
            peer: measure.seconds(found[name], BUDGET) / taken
            for peer, found in rivals.items()
            if name in found
        }
        yield {
            "cell": str(cell),
            "call": name,
            "seconds": taken,
            "peak": peak,
            "reads": taken / read,
            "ratios": ratios,
        }


def report(results, n_shown):
    compared = sorted((r for r in results if r["ratios"]), key=lambda r: min(r["ratios"].values()))
    alone = sorted((r for r in results if not r["ratios"]), key=lambda r: -r["seconds"])
    measure.show_header(
        "cell",
        "call",
        "time",
        "peak MB",
        "reads of X",
        "times scikit-learn",
        "times the fastest peer",
    )
    for result in compared[:n_shown] + alone[: n_shown // 4]:
        ratios = result["ratios"]
        fastest = min(ratios, key=ratios.get, default=None)
        measure.show_row(
            result["cell"],
            result["call"],
            measure.duration(result["seconds"]),
            f"{result['peak'] / 1e6:.1f}",
            f"{result['reads']:.1f}",
            f"{ratios['scikit-learn']:.1f}" if ratios else "",
            f"{ratios[fastest]:.1f} ({fastest})" if ratios else "",
        )
    print()
    measure.show_header("peer", "timings", "lowest", "median", "under 1", "under 2")
    for peer in dict.fromkeys(peer for result in compared for peer in result["ratios"]):
        ratios = np.array(
            [result["ratios"][peer] for result in compared if peer in result["ratios"]]
        )
        measure.show_row(
            peer,
            len(ratios),
            f"{ratios.min():.2f}",
            f"{np.median(ratios):.1f}",
            (ratios < 1).sum(),
            (ratios < 2).sum(),
        )


def main():
    options = measure.arguments(
        __doc__,
        cells={"type": int, "default": 24, "help": "cells per classifier"},
        seed={"type": int, "default": 0},
        show={"type": int, "default": 40, "help": "how many of the worst lines to print"},
    )
    measure.show_setup()
    cells = [
        cell for cell in sample(options.cells, options.seed) if re.search(options.only, str(cell))
    ]
    results = []
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for cell in tqdm(cells, unit="cell"):
            results += run_cell(cell, folder, not options.alone)
            measure.write_json(options.json, results)
    report(results, options.show)


if __name__ == "__main__":
    main()
