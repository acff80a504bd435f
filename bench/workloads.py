"""Inputs for the benchmarks: generated, or public data if its folder is given."""

import numpy as np
import pandas as pd
import scipy.sparse

from . import public_data


def images(folder):
    """Generated images are dense noise around a faint pattern per class: no pixel is mostly 0."""
    if folder:
        return public_data.mnist(folder)[::2]
    rng = np.random.default_rng(0)
    y = rng.integers(0, 10, 60_000)
    patterns = rng.integers(0, 24, (10, 784), dtype=np.uint8)
    return rng.integers(0, 233, (60_000, 784), dtype=np.uint8) + patterns[y], y


def text(folder):
    """Generated words follow Zipf's law, and a few of each text's belong to its class."""
    if folder:
        return public_data.newsgroups(folder)[::2]
    rng = np.random.default_rng(0)
    n_rows, n_words, length = 11_314, 130_107, 220
    y = rng.integers(0, 20, n_rows)
    ranks = (n_words ** rng.random((n_rows, length))).astype(int) - 1
    ranks[:, :12] = (ranks[:, :12] + 997 * y[:, None]) % n_words
    cells = np.repeat(np.arange(n_rows), length), rng.permutation(n_words)[ranks].ravel()
    cells = tuple(indices.astype(np.int32) for indices in cells)
    return scipy.sparse.csr_array((np.ones(ranks.size), cells), (n_rows, n_words)), y


def census(folder, n_rows=1_000_000):
    """Six columns of numbers and eight of text, with text labels."""
    rng = np.random.default_rng(0)
    if folder:
        X, _, y, _ = public_data.adult(folder)
        rows = rng.integers(0, len(X), n_rows)
        return X.fillna("?").iloc[rows].reset_index(drop=True), y.iloc[rows].reset_index(drop=True)
    y = rng.integers(0, 2, n_rows)
    columns = {f"number {k}": rng.integers(0, 100, n_rows) + y for k in range(6)}
    for k, n_levels in enumerate((9, 16, 7, 15, 6, 5, 2, 42)):
        words = pd.Series([f"level-{k}-{level}" for level in range(n_levels)])
        codes = (rng.geometric(0.3, n_rows) + y) % n_levels
        columns[f"text {k}"] = words.iloc[codes].reset_index(drop=True)
    return pd.DataFrame(columns), pd.Series(np.array(["<=50K", ">50K"])[y])


def continuous_census(folder):
    """With noise on the numbers, so that no two are the same."""
    (X, y), rng = census(folder), np.random.default_rng(1)
    numbers = X.select_dtypes("number")
    return X.assign(**(numbers + rng.normal(size=numbers.shape))), y


def narrow(n_rows=1_000_000):
    """Twenty columns of reals, twenty of codes, and two classes."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, n_rows)
    return rng.normal(size=(n_rows, 20)) + y[:, None], rng.integers(0, 10, (n_rows, 20)), y
