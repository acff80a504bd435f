"""TextNB's accuracy, log loss and speed from raw strings, beside its peers.

    python -m bench.text --data FOLDER

FOLDER/text holds gzipped CSV files with the columns text, class and split (train or test). Without
it, two sets are generated, of which "short" has 6,000 short texts in 18 classes.
"""

import importlib.util
import os
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import tallybayes as tb

from .measure import (
    arguments,
    duration,
    groups_side_by_side,
    show_header,
    show_row,
    show_setup,
    write_json,
)

# Words, signs, and single characters of unspaced scripts. The peers' own tokens would miss those.
TOKEN = r"[^\W\u0e00-\u0eff\u3040-\u9fff]+|\S"


class LinearSVM:
    """On the TF-IDF of words and pairs. It has no probabilities, so its choice stands for them."""

    def fit(self, texts, y):
        terms = TfidfVectorizer(token_pattern=TOKEN, ngram_range=(1, 2), sublinear_tf=True)
        self.pipeline = make_pipeline(terms, LinearSVC(random_state=0)).fit(texts, y)
        self.classes_ = self.pipeline.classes_
        return self

    def predict_proba(self, texts):
        return self.pipeline.predict(texts)[:, None] == self.classes_


class FastText:
    """With 25 epochs and pairs of words. Writing its training file is part of its fit."""

    def fit(self, texts, y):
        import fasttext

        self.classes_, codes = np.unique(y, return_inverse=True)
        # It learns in the order of the file, and some sets are ordered by class.
        order = np.random.default_rng(0).permutation(len(texts))
        lines = (f"__label__{codes[row]} {self.line(texts[row])}" for row in order)
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "train")).write_text("".join(lines), encoding="utf-8")
            self.model = fasttext.train_supervised(
                str(path), epoch=25, lr=0.5, wordNgrams=2, thread=os.cpu_count(), verbose=0
            )
        return self

    def line(self, text):
        """It splits at spaces alone, so words, signs and unspaced scripts are set apart for it."""
        return " ".join(re.findall(TOKEN, text.lower())) + "\n"

    def predict_proba(self, texts):
        probabilities = np.zeros((len(texts), len(self.classes_)))
        for row, text in zip(probabilities, texts, strict=True):
            # Its own `predict` fails under NumPy 2.
            for share, label in self.model.f.predict(self.line(text), -1, 0.0, "strict"):
                row[int(label.removeprefix("__label__"))] = share
        return probabilities


def contenders(alone):
    found = {
        "TextNB": tb.TextNB,
        "TextNB, words": lambda: tb.TextNB(terms=("words",)),
        "scikit-learn": lambda: make_pipeline(CountVectorizer(), MultinomialNB()),
    }
    if not alone:
        found["LinearSVC"] = LinearSVM
    if not alone and importlib.util.find_spec("fasttext"):
        found["fastText"] = FastText
    elif not alone:
        print("fastText is skipped. To include it: pip install fasttext-wheel\n")
    return found


def read_sets(folder, name="*"):
    for path in sorted(Path(folder, "text").glob(f"{name}.csv.gz")):
        table = pd.read_csv(path, keep_default_na=False, dtype=str)
        train, test = (table[table["split"] == split] for split in ("train", "test"))
        labels = (np.array(part["class"].tolist()) for part in (train, test))
        yield path.name.partition(".")[0], (train["text"].tolist(), test["text"].tolist(), *labels)


def generated_set(n_rows=10_000, n_classes=10, n_words=40):
    """Each class prefers its own few of the words, whose frequencies follow Zipf's law."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=2 * n_rows)
    words = rng.zipf(1.3, (len(y), n_words)) % 50_000
    words += (rng.random(words.shape) < 0.05) * (y[:, None] + 1) * 1000
    texts = [" ".join(f"w{word:x}" for word in row) for row in words.tolist()]
    return texts[:n_rows], texts[n_rows:], y[:n_rows], y[n_rows:]


def answers(model, test_texts, y_test):
    probabilities = model.predict_proba(test_texts)
    own = probabilities[model.classes_ == y_test[:, None]]
    loss = np.nan if own.dtype == bool else -np.log(np.maximum(own, 1e-15)).mean()
    return {
        "accuracy": float((model.classes_[probabilities.argmax(axis=1)] == y_test).mean()),
        "log loss": float(loss),
    }


def measure(makers, texts, test_texts, y, y_test):
    """Each contender's answers and times."""
    models, messages = [make() for make in makers], test_texts[:: len(test_texts) // 100][:100]
    groups = [
        {
            "fit": lambda m=model: m.fit(texts, y).predict_proba(test_texts[:1]),
            "score": lambda m=model: m.predict_proba(test_texts),
            "one": lambda m=model: [m.predict_proba([text]) for text in messages],
        }
        for model in models
    ]
    return [
        answers(model, test_texts, y_test) | times | {"one": times["one"] / len(messages)}
        for model, times in zip(models, groups_side_by_side(groups), strict=True)
    ]


def show(name, contender, result):
    times = (duration(result[task]) for task in ("fit", "score", "one"))
    show_row(name, contender, f"{result['accuracy']:.2%}", f"{result['log loss']:.3f}", *times)


def main():
    options, results = arguments(__doc__), {}
    show_setup()
    models = contenders(options.alone)
    show_header("set", "model", "accuracy", "log loss", "fit", "score", "one message")
    made = {"made": generated_set(), "short": generated_set(6_000, 18, 8)}
    for name, data in read_sets(options.data) if options.data else made.items():
        chosen = [c for c in models if re.search(options.only, f"{name} {c}")]
        for contender, result in zip(chosen, measure(map(models.get, chosen), *data), strict=True):
            results.setdefault(contender, {})[name] = result
            show(name, contender, result)
    for contender, by_set in results.items():
        show("mean", contender, pd.DataFrame(by_set).mean(axis=1))
    write_json(options.json, results)


if __name__ == "__main__":
    main()
