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
