"""Published results on public data."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
import pytest
import scipy.io
from sklearn import naive_bayes
from sklearn.feature_extraction.text import TfidfTransformer

import tallybayes as tb
from bench import public_data
from bench.measure import peak_bytes
from bench.quality import evaluate
from tests.helpers.cases import assert_close


@pytest.fixture(scope="module")
def mnist(data_folder):
    return public_data.mnist(data_folder)


@pytest.fixture(scope="module")
def newsgroups(data_folder):
    return public_data.newsgroups(data_folder)


def log_loss(model, X, y):
    return -model.predict_log_proba(X)[np.arange(len(y)), y].mean()


@pytest.mark.parametrize(
    ("ours", "theirs", "prepare", "n_right"),
    [
        (tb.BernoulliNB(binarize=127), naive_bayes.BernoulliNB(binarize=127), np.float64, 8427),
        (
            tb.CategoricalNB(levels=16),
            naive_bayes.CategoricalNB(min_categories=16),
            lambda X: X // 16,
            8475,
        ),
        (
            tb.CategoricalNB(levels=256),
            naive_bayes.CategoricalNB(min_categories=256),
            np.asarray,
            8363,
        ),
    ],
    ids=["binary", "16 levels", "256 levels"],
)
def test_mnist(mnist, ours, theirs, prepare, n_right):
    X, X_test, y, y_test = mnist
    assert (ours.fit(X, y).predict(X_test) == y_test).sum() == n_right
    assert_close(
        ours.predict_log_proba(X_test), theirs.fit(prepare(X), y).predict_log_proba(prepare(X_test))
    )


@pytest.mark.parametrize("model", [tb.BernoulliNB(binarize=127), tb.CategoricalNB(levels=16)])
def test_mnist_is_not_copied(mnist, model):
    X, _, y, _ = mnist
    assert peak_bytes(lambda: model.fit(X, y).predict(X)) < X.nbytes / 6


def test_gaussians_of_pixels_and_of_loans(mnist, data_folder):
    X, X_test, y, y_test = mnist
    assert tb.GaussianNB().fit(X, y).score(X_test, y_test) >= 0.72
    loans = pd.read_csv(data_folder / "tables" / "lending_club.csv.gz")
    X, y, test = loans.select_dtypes("number"), loans["class"], loans.index % 3 == 0
    assert tb.GaussianNB().fit(X[~test], y[~test]).score(X[test], y[test]) >= 0.89


def test_newsgroups(newsgroups):
    X, X_test, y, y_test = newsgroups
    assert (tb.MultinomialNB().fit(X, y).predict(X_test) == y_test).sum() == 5821
    weigh = TfidfTransformer().fit(X).transform
    assert (tb.MultinomialNB().fit(weigh(X), y).predict(weigh(X_test)) == y_test).sum() == 5829


def test_calibration_makes_probabilities_believable(mnist, newsgroups):
    for (X, X_test, y, y_test), model, limit in (
        (mnist, tb.CategoricalNB(levels=16), 0.52),
        (newsgroups, tb.MultinomialNB(), 1.25),
    ):
        assert log_loss(tb.NaiveBayesCV(model).fit(X, y), X_test, y_test) <= limit


def test_murphys_x_windows(data_folder):
    data = scipy.io.loadmat(data_folder / "xwindows.mat", squeeze_me=True, spmatrix=False)
    model = tb.BernoulliNB().fit(data["xtrain"], data["ytrain"])
    assert [
        (model.predict(data[f"x{part}"]) != data[f"y{part}"]).sum() for part in ("train", "test")
    ] == [75, 168]
    bits = model.mutual_information(smoothed=True, base=2)
    best = np.argsort(-bits)[:5]
    assert data["vocab"][best].tolist() == ["windows", "microsoft", "dos", "motif", "window"]
    assert bits[best] == pytest.approx([0.2150, 0.0955, 0.0921, 0.0782, 0.0673], abs=5e-5)


@pytest.mark.parametrize("make", [tb.CategoricalNB, tb.MixedNB])
def test_house_votes(data_folder, make):
    X = pd.read_csv(data_folder / "house-votes-84.csv", na_values="?")
    y = X.pop("Class")
    assert pd.crosstab(y, make(alpha=0).fit(X, y).predict(X)).to_numpy().tolist() == [
        [238, 29],
        [13, 155],
    ]


@pytest.mark.parametrize("make", [tb.CategoricalNB, tb.MixedNB])
def test_weather(data_folder, make):
    X = pd.read_csv(data_folder / "weather.csv")
    y, day = X.pop("play"), pd.DataFrame([["sunny", "cool", "high", True]], columns=X.columns)
    assert make(alpha=0).fit(X, y).predict_proba(day)[0, 0] == pytest.approx(0.795, abs=5e-4)


@pytest.mark.parametrize(
    ("file", "label", "gap"),
    [
        ("adult-test.csv.gz", "income", "?"),
        ("mushroom.csv", "class", "?"),
        ("penguins.csv", "species", "NA"),
    ],
)
def test_tables_whole_or_in_chunks_from_any_library(data_folder, file, label, gap):
    path = data_folder / file
    X = pd.read_csv(path, na_values=gap)
    y = X.pop(label)
    whole = tb.MixedNB().fit(X, y)
    expected = whole.predict_log_proba(X)
    assert whole.score(X, y) > 0.8

    options = pyarrow.csv.ConvertOptions(null_values=[gap], strings_can_be_null=True)
    polars, arrow = (
        pl.read_csv(path, null_values=gap),
        pyarrow.csv.read_csv(path, convert_options=options),
    )
    for table, drop in ((polars, pl.DataFrame.drop), (arrow, pyarrow.Table.drop_columns)):
        assert_close(
            tb.MixedNB().fit(drop(table, label), table[label]).predict_log_proba(X), expected
        )
        assert_close(whole.predict_log_proba(drop(table, label)), expected)
        model = tb.MixedNB()
        for start in range(0, len(table), 10):
            model.partial_fit(drop(table.slice(start, 10), label), table.slice(start, 10)[label])
        assert_close(model.predict_log_proba(X), expected)
    model = tb.MixedNB()
    with pd.read_csv(path, na_values=gap, chunksize=10) as chunks:
        for chunk in chunks:
            model.partial_fit(chunk.drop(columns=label), chunk[label])
    assert model.kinds_ == whole.kinds_
    assert_close(model.predict_log_proba(X), expected)


@pytest.mark.filterwarnings("ignore:No value in")
def test_histograms_on_the_tables(data_folder):
    def results(numbers, rows_per_class=None):
        splits = public_data.tables(data_folder / "tables", rows_per_class).values()
        return np.array([evaluate(tb.MixedNB(numbers=numbers), *split) for split in splits]).T

    accuracy, loss, _ = results("histogram")
    assert accuracy.mean() >= 0.81
    assert loss.mean() <= 1.45
    assert (accuracy >= results("gaussian")[0] - 0.02).all()
    assert results("histogram", 5)[0].mean() >= results("gaussian", 5)[0].mean()
