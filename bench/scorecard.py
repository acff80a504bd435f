"""ScorecardNB beside optbinning: AUC, log loss, the rows of the card, and the time to fit.

optbinning gets 8 bins of at least 1%, and then logistic regression on its weights of evidence. Both
sides get text as categories, made beforehand. "fit" includes a first one-row prediction. The small
tables are the means of three splits. With --scale, ScorecardNB runs alone on up to 10,000,000 rows.
"""

import importlib.util
import re
import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

import tallybayes as tb

from . import measure, public_data
from .auto import tangled, with_categories

TEN = (
    "heloc", "give-me-credit", "credit-default", "bank-marketing", "online-shoppers",
    "lending_club", "adult", "pima", "stackoverflow", "spam",
)  # fmt: skip
# Those of two classes and under 1,000 rows, but for pd_speech, on which optbinning takes minutes.
SMALL = ("breast-cancer", "house-votes", "musk", "pima", "sonar", "wdbc")
SPEED_TARGET = 40


class Peer:
    def fit(self, X, y):
        from optbinning import BinningProcess

        categories = list(X.select_dtypes("category"))
        self.process = BinningProcess(
            list(X), categorical_variables=categories, max_n_bins=8, min_prebin_size=0.01
        )
        with warnings.catch_warnings(action="ignore"):
            self.process.fit(X, y)
        self.regression = LogisticRegression(max_iter=1000).fit(self._evidence(X), y)
        return self

    def _evidence(self, X):
        with warnings.catch_warnings(action="ignore"):
            return self.process.transform(X, metric="woe", metric_missing="empirical")

    def predict_proba(self, X):
        return self.regression.predict_proba(self._evidence(X))

    def scorecard(self):
        """Only the bins that have rows."""
        binnings = map(self.process.get_binned_variable, self.process.variable_names)
        counts = [own.binning_table.build(add_totals=False)["Count"] for own in binnings]
        rows = np.concatenate(counts)
        return {"rows": rows[rows > 0]}


def makers(is_alone):
    if not is_alone and importlib.util.find_spec("optbinning"):
        return [tb.ScorecardNB, Peer]
    print("Skipping optbinning.")
    return [tb.ScorecardNB]


def tables(folder, names, n_splits):
    """By name, its splits."""
    if folder is None:
        sizes = (600,) if n_splits > 1 else (5_000, 50_000)
        made = {f"generated, {n:,} x 20": tangled(n, 20, 2) for n in sizes}
        return {
            name: [with_categories(pd.DataFrame(X), pd.DataFrame(X_test), y, y_test)]
            for name, (X, X_test, y, y_test) in made.items()
        }
    return {
        name: [
            with_categories(*public_data.grouped_table(path, split=split)[0])
            for split in range(n_splits)
        ]
        for name in names
        for path in folder.glob(f"*/{name}.csv.gz")
    }


def result(make, splits):
    """The means of AUC, log loss, rows and seconds."""
    found = []
    for X, X_test, y, y_test in splits:
        model = make()
        measure.rest()
        taken = measure.seconds(lambda m=model, X=X, y=y: m.fit(X, y).predict_proba(X[:1]), 0.1)
        proba, n_rows = model.predict_proba(X_test)[:, 1], len(model.scorecard()["rows"])
        found.append([roc_auc_score(y_test, proba), log_loss(y_test, proba), n_rows, taken])
    return np.mean(found, axis=0)


def show(name, results):
    cells = [
        (f"{auc:.4f}", f"{loss:.4f}", f"{n_rows:,.0f}", measure.duration(taken))
        for auc, loss, n_rows, taken in results
    ]
    ratio = measure.ratio_text(results[-1][3] / results[0][3], SPEED_TARGET)
    texts = map(" / ".join, zip(*cells, strict=True))
    measure.show_row(name, *texts, ratio if len(results) > 1 else "")


def compare(by_name, sides):
    measure.show_header("ours / optbinning's", "AUC", "log loss", "rows", "fit", "times faster")
    found = []
    for name, splits in by_name.items():
        found.append([result(make, splits) for make in sides])
        show(name, found[-1])
    show("mean, mean, sum, sum", np.sum(found, axis=0) / [len(found), len(found), 1, 1])
    print()


def scale():
    measure.show_header("rows of 20 float32", "fit", "points", "peak MB of fit")
    X, _, y, _ = tangled(10_000_000, 20, 2)
    for n_rows in (100_000, 1_000_000, 10_000_000):
        model, part = tb.ScorecardNB(), (X[:n_rows], y[:n_rows])
        calls = [lambda m=model, p=part: m.fit(*p), lambda m=model, p=part: m.points(p[0])]
        times = map(measure.duration, measure.side_by_side(calls))
        measure.show_row(f"{n_rows:,}", *times, f"{measure.peak_bytes(calls[0]) / 1e6:.0f}")


def one_record(folder):
    X, X_test, y, _ = public_data.adult(folder)
    model, record = tb.ScorecardNB().fit(X, y), X_test[:1].to_dict("records")[0]
    taken = measure.seconds(lambda: model.predict_proba(record))
    print(f"One record of adult: {measure.duration(taken)}, against a target of 2 µs")


def main():
    options = measure.arguments(__doc__, scale={"action": "store_true"})
    measure.show_setup()
    if options.scale:
        return scale()
    sides = makers(options.alone)
    for title, names, n_splits in (("ten", TEN, 1), ("small", SMALL, 3)):
        if re.search(options.only, title):
            compare(tables(options.data, names, n_splits), sides)
    if options.data:
        one_record(options.data)


if __name__ == "__main__":
    main()
