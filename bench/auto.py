"""Time AutoNB beside LightGBM and HistGradientBoostingClassifier, all on every core.

Each side gets the dtypes that suit it, made beforehand: all get text as categories. "fit" includes
a first one-row prediction. With --scale, AutoNB runs alone on up to 10,000,000 rows.
"""

import functools
import importlib.util
import re

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

import tallybayes as tb

from . import measure, public_data, workloads
from .quality import Boosting


def models():
    found = {"AutoNB": tb.AutoNB, "scikit-learn": Boosting}
    if importlib.util.find_spec("lightgbm"):
        from lightgbm import LGBMClassifier

        found["LightGBM"] = lambda: LGBMClassifier(verbose=-1)
    else:
        print("Skipping LightGBM: it needs lightgbm.")
    return found


def with_categories(X, X_test, y, y_test):
    both = pd.concat([X, X_test])
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    # LightGBM refuses some characters in names.
    both.columns = [f"x{place}" for place in range(both.shape[1])]
    classes = np.unique(y)
    return both[: len(X)], both[len(X) :], classes.searchsorted(y), classes.searchsorted(y_test)


def splits_of(folder):
    return [with_categories(*split) for split in public_data.tables(folder).values()]


def million(folder):
    """Adult's rows over and over, with noise on the numbers. The model scores them again."""
    X, y = workloads.continuous_census(folder)
    return with_categories(X, X, y, y)


def tangled(n_rows, n_columns, n_classes):
    """Correlated numbers, whose class comes from a small random network."""
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(2 * n_rows, 8)).astype(np.float32)
    X = hidden @ rng.normal(size=(8, n_columns)).astype(np.float32)
    X += rng.standard_normal(X.shape, np.float32)
    y = (np.tanh(hidden @ rng.normal(size=(8, 16))) @ rng.normal(size=(16, n_classes))).argmax(
        axis=1
    )
    return X[:n_rows], X[n_rows:], y[:n_rows], y[n_rows:]


def mostly_empty(n_rows, n_columns):
    """Counts, of which about 3% are not 0. A fifth of the columns tell the class."""
    rng, shape = np.random.default_rng(0), (2 * n_rows, n_columns)
    is_filled = rng.random(shape) < 0.002 + 0.15 * rng.random(n_columns) ** 4
    X = is_filled * rng.poisson(1.5, shape).astype(np.float32)
    effects = 0.6 * rng.normal(size=n_columns) * (rng.random(n_columns) < 0.2)
    y = rng.logistic(size=len(X)) < (X - X.mean(axis=0)) @ effects
    return X[:n_rows], X[n_rows:], y[:n_rows], y[n_rows:]


def contests(folder):
    """Each workload's targets, and a function that makes its splits."""
    found = {
        "1,000,000 mixed rows": (15, 20, lambda: [million(folder)]),
        "generated, 200,000 x 50, 5 classes": (15, 20, lambda: [tangled(200_000, 50, 5)]),
        "generated, 10,000 x 1,000, 2 classes": (1.5, 1.5, lambda: [tangled(10_000, 1000, 2)]),
        "generated, 6,000 x 1,500, mostly empty": (1.5, 1.5, lambda: [mostly_empty(6000, 1500)]),
        "generated, 20,000 x 20, 30 classes": (5, 10, lambda: [tangled(20_000, 20, 30)]),
    }
    if folder:
        for name in ("tables", "large"):
            found[f"the folder {name}, in total"] = (
                5,
                10,
                functools.partial(splits_of, folder / name),
            )
        found["MNIST"] = 15, 20, lambda: [public_data.mnist(folder)]
    return found


def compare(work, targets, splits, makers):
    fitted = {name: [] for name in makers}

    def fit(name):
        fitted[name] = [makers[name]().fit(X, y) for X, _, y, _ in splits]
        for model, (X, *_) in zip(fitted[name], splits, strict=True):
            model.predict_proba(X[:1])

    def predict(name):
        return [m.predict_proba(split[1]) for m, split in zip(fitted[name], splits, strict=True)]

    for call, run, target in zip(("fit", "predict_proba"), (fit, predict), targets, strict=True):
        ours, *theirs = measure.side_by_side([lambda n=name, f=run: f(n) for name in makers])
        best, peer = min(zip(theirs, list(makers)[1:], strict=True))
        times = measure.duration(ours), f"{measure.duration(best)}, {peer}"
        answers = [
            "{:.1%}, {:.3f}".format(
                *np.mean(list(map(quality, predict(name), splits, strict=True)), axis=0)
            )
            for name in ("AutoNB", peer)
        ]
        measure.show_row(
            work, call, *times, measure.ratio_text(best / ours, target), target, *answers
        )


def quality(proba, split):
    classes, y = np.unique(split[2]), split[3]
    is_known = np.isin(y, classes)
    return (classes[proba.argmax(1)] == y).mean(), log_loss(
        y[is_known], proba[is_known], labels=classes
    )


def scale():
    measure.show_header("rows of 20 float32", "fit", "predict_proba", "peak MB of fit")
    X, _, y, _ = tangled(10_000_000, 20, 2)
    for n_rows in (100_000, 1_000_000, 10_000_000):
        model, part = tb.AutoNB(), (X[:n_rows], y[:n_rows])
        calls = [lambda m=model, p=part: m.fit(*p), lambda m=model, p=part: m.predict_proba(p[0])]
        times = map(measure.duration, measure.side_by_side(calls))
        measure.show_row(f"{n_rows:,}", *times, f"{measure.peak_bytes(calls[0]) / 1e6:.0f}")


def main():
    options = measure.arguments(__doc__, scale={"action": "store_true"})
    measure.show_setup()
    if options.scale:
        return scale()
    makers = models()
    measure.show_header(
        "work", "call", "time", "the faster peer", "times faster", "target", "accuracy, log loss",
        "the peer's",
    )  # fmt: skip
    for work, (*targets, make_splits) in contests(options.data).items():
        if re.search(options.only, work):
            compare(work, targets, make_splits(), makers)


if __name__ == "__main__":
    main()
