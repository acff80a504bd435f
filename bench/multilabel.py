"""MultiLabelTextNB's F1 and speed from raw strings, beside TF-IDF with a LinearSVC for each label.

    python -m bench.multilabel --data FOLDER

FOLDER/multilabel holds gzipped CSV files with the columns text, class and split (train or test). A
text's labels are joined by "|". Without --data, the texts are generated and have 1,000 labels.
"""

import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import tallybayes as tb

from .measure import arguments, duration, ratio_text, show_header, show_row, show_setup, write_json

# Times faster than the peer.
TARGETS = {"fit": 20, "predict": 5}


def linear_svc():
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    return make_pipeline(make_union(words, characters), OneVsRestClassifier(LinearSVC(), n_jobs=-1))


def read_sets(folder):
    for path in sorted(Path(folder, "multilabel").glob("*.csv.gz")):
        table = pd.read_csv(path, keep_default_na=False, dtype=str)
        Y, is_train = table["class"].str.get_dummies("|").to_numpy(), table["split"] == "train"
        texts = (table["text"][rows].tolist() for rows in (is_train, ~is_train))
        yield path.name.partition(".")[0], (*texts, Y[is_train], Y[~is_train])


def generated_set(n_rows=50_000, n_labels=1000, n_test_rows=5000):
    """A text has up to four labels, each with a few words of its own, among words of Zipf's law."""
    rng, n_all = np.random.default_rng(0), n_rows + n_test_rows
    shares = 1 / np.arange(10, n_labels + 10)
    labels = rng.choice(n_labels, (n_all, 4), p=shares / shares.sum())
    is_given = rng.random(labels.shape) < 0.5
    words = rng.zipf(1.3, (n_all, 4, 10)) % 50_000
    own = 50_000 + 10 * labels[:, :, None] + rng.integers(10, size=words.shape)
    words = np.where(is_given[:, :, None] & (rng.random(words.shape) < 0.25), own, words)
    # A multiplier keeps a label's words from sharing their letters.
    texts = [" ".join(f"w{w * 7919 % 1_000_003:x}" for w in row.ravel().tolist()) for row in words]
    cells = np.ones(is_given.sum(), bool), (is_given.nonzero()[0], labels[is_given])
    Y = scipy.sparse.csr_array(cells, (n_all, n_labels)).astype(int)
    return texts[:n_rows], texts[n_rows:], Y[:n_rows], Y[n_rows:]


def measure(make, n_runs, texts, test_texts, Y, Y_test):
    """The best of so many runs. A fit includes a first prediction."""
    fits, predictions = [], []
    for _ in range(n_runs):
        start = time.perf_counter()
        (model := make().fit(texts, Y)).predict(test_texts[:1])
        fitted = time.perf_counter()
        predicted = model.predict(test_texts)
        fits.append(fitted - start)
        predictions.append(time.perf_counter() - fitted)
    scores = {
        mean: f1_score(Y_test, predicted, average=mean, zero_division=0)
        for mean in ("micro", "macro")
    }
    return scores | {"fit": min(fits), "predict": min(predictions)}


def show(name, contender, result):
    scores = (f"{result[mean]:.3f}" for mean in ("micro", "macro"))
    show_row(name, contender, *scores, *(duration(result[task]) for task in TARGETS))


def main():
    options, results = arguments(__doc__), {}
    show_setup()
    show_header("set", "model", "micro F1", "macro F1", "fit", "predict")
    for name, data in read_sets(options.data) if options.data else [("made", generated_set())]:
        if not re.search(options.only, name):
            continue
        ours = measure(tb.MultiLabelTextNB, 3, *data)
        results[name] = {"MultiLabelTextNB": ours}
        show(name, "MultiLabelTextNB", ours)
        # A thousand of its fits would take the better part of an hour.
        if options.data and not options.alone:
            theirs = results[name]["LinearSVC"] = measure(linear_svc, 1, *data)
            show(name, "LinearSVC", theirs)
            ratios = (ratio_text(theirs[task] / ours[task], own) for task, own in TARGETS.items())
            show_row(name, "times faster", "", "", *ratios)
    write_json(options.json, results)


if __name__ == "__main__":
    main()
