"""Accuracy and log loss on public test sets, before and after `NaiveBayesCV`."""

import numpy as np

import tallybayes as tb

from . import measure, public_data


def scores(model, X, y):
    own = model.predict_log_proba(X)[np.arange(len(y)), model.classes_.searchsorted(y)]
    return f"{model.score(X, y):.2%}", f"{-own.mean():.3f}"


def main():
    folder = measure.arguments(__doc__).data
    if folder is None:
        raise SystemExit("This needs the public data: pass --data FOLDER.")
    measure.show_header(
        "data",
        "accuracy before",
        "log loss before",
        "accuracy after",
        "log loss after",
        "alpha",
        "temperature",
    )
    for name, read, model in (
        ("MNIST, 16 levels", public_data.mnist, tb.CategoricalNB(levels=16)),
        ("20 Newsgroups counts", public_data.newsgroups, tb.MultinomialNB()),
        ("adult", public_data.adult, tb.MixedNB()),
    ):
        X, X_test, y, y_test = read(folder)
        tuned = tb.NaiveBayesCV(model).fit(X, y)
        before, after = scores(model.fit(X, y), X_test, y_test), scores(tuned, X_test, y_test)
        measure.show_row(name, *before, *after, tuned.alpha_, f"{tuned.temperature_:.1f}")


if __name__ == "__main__":
    main()
