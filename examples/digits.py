"""Classify handwritten digits with three models, and with scikit-learn's beside them.

python examples/digits.py           the 1,797 small digits that ship with scikit-learn
python examples/digits.py FOLDER    MNIST's four IDX files, gzipped or not
"""

import argparse
import gzip
import time
from pathlib import Path

import numpy as np
from sklearn import naive_bayes
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import tallybayes as tb


def read_idx(folder, name):
    path = next(Path(folder).glob(f"{name}[-.]idx?-ubyte*"), None)
    if path is None:
        raise SystemExit(f"{folder} has no MNIST file {name}-idx?-ubyte, gzipped or not.")
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    n_dimensions = content[3]
    shape = np.frombuffer(content, ">u4", n_dimensions, offset=4)
    values = np.frombuffer(content, np.uint8, offset=4 + 4 * n_dimensions).copy()
    return values if n_dimensions == 1 else values.reshape(shape[0], -1)


def read_mnist(folder):
    """Training images, test images, training labels and test labels."""
    parts = ("train-images", "t10k-images", "train-labels", "t10k-labels")
    return [read_idx(folder, part) for part in parts]


def small_digits():
    images, labels = load_digits(return_X_y=True)
    images = (images * 255 / 16).astype(np.uint8)
    return train_test_split(images, labels, random_state=0)


def measure(model, prepare, X, X_test, y, y_test):
    """Accuracy, and the milliseconds that fitting and predicting take."""
    X, X_test = prepare(X), prepare(X_test)
    start = time.perf_counter()
    predicted = model.fit(X, y).predict(X_test)
    return f"{np.mean(predicted == y_test):10.2%}{1000 * (time.perf_counter() - start):9.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", help="a folder of MNIST files")
    folder = parser.parse_args().folder
    data = X, X_test, y, _ = read_mnist(folder) if folder else small_digits()
    top = X.shape[1] // 3
    best = tb.BernoulliNB(binarize=127, max_features=top).fit(X, y).support_

    # scikit-learn gets its input ready made: cut, selected, and in the dtype it is fastest on.
    contests = {
        "binary": (
            tb.BernoulliNB(binarize=127),
            naive_bayes.BernoulliNB(binarize=127),
            lambda images: images.astype(float),
        ),
        "16 levels": (
            tb.CategoricalNB(levels=16),
            naive_bayes.CategoricalNB(min_categories=16),
            lambda images: (images // 16).astype(int),
        ),
        f"binary, top {top}": (
            tb.BernoulliNB(binarize=127, max_features=top),
            naive_bayes.BernoulliNB(binarize=127),
            lambda images: images[:, best].astype(float),
        ),
    }
    print(f"{len(X):,} training and {len(X_test):,} test images of {X.shape[1]} pixels\n")
    print(f"{'':16}{'tallybayes':>19}{'scikit-learn':>19}")
    print(f"{'model':16}" + f"{'accuracy':>10}{'ms':>9}" * 2)
    for name, (ours, theirs, prepare) in contests.items():
        print(f"{name:16}{measure(ours, np.asarray, *data)}{measure(theirs, prepare, *data)}")


if __name__ == "__main__":
    main()
