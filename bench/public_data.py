"""Readers for the public data sets. docs/contributing.md lists the files of the folder."""

from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

from examples.digits import read_mnist


def mnist(folder):
    """Like the other readers, returns X, X_test, y and y_test."""
    return read_mnist(Path(folder, "mnist"))


def newsgroups(folder):
    with np.load(Path(folder, "20news-counts.npz")) as file:

        def counts(part):
            arrays = tuple(file[f"{part}_{name}"] for name in ("data", "indices", "indptr"))
            return scipy.sparse.csr_array(arrays, (len(arrays[2]) - 1, int(file["n_words"])))

        return counts("train"), counts("test"), file["train_labels"], file["test_labels"]


def adult(folder):
    train, test = (
        pd.read_csv(Path(folder, f"adult-{part}.csv.gz"), na_values="?")
        for part in ("train", "test")
    )
    y, y_test = train.pop("income"), test.pop("income")
    return train, test, y, y_test


def tables(folder, rows_per_class=None, split=0):
    """Every CSV file of the folder by name."""
    return {name: own for name, (own, _) in grouped_tables(folder, rows_per_class, split).items()}


def grouped_tables(folder, rows_per_class=None, split=0):
    """The same, each with the "group" of its training rows, or None."""
    return {
        path.name.partition(".")[0]: grouped_table(path, rows_per_class, split)
        for path in sorted(Path(folder).glob("*.csv*"))
    }


def grouped_table(path, rows_per_class=None, split=0):
    """A row is for testing if its "split" says "test", or else if its number % 3 is `split`."""
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False)
    is_test = frame.pop("split") == "test" if "split" in frame else frame.index % 3 == split
    train, test = frame[~is_test], frame[is_test]
    if rows_per_class:
        train = train.groupby("class").head(rows_per_class)
    X, X_test = (part.drop(columns=["class", "group"], errors="ignore") for part in (train, test))
    return (X, X_test, train["class"], test["class"]), train.get("group")
