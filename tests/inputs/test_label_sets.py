"""Several labels a row, in every form. Only MultiLabelTextNB takes them."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import tallybayes as tb
from tests.helpers.contract import SUBJECTS, loaded, saved
from tests.helpers.multilabel import LABELS, as_matrix, tickets

TEXTS, Y = tickets(np.random.default_rng(0), 80)
MATRIX = as_matrix(Y)


def stored_oddly(matrix):
    """With a stored zero, and each one as two halves."""
    rows, columns = (np.tile(places, 2) for places in matrix.nonzero())
    zero = np.argwhere(matrix == 0)[0]
    places = np.append(rows, zero[0]), np.append(columns, zero[1])
    return scipy.sparse.coo_array((np.append(np.full(len(rows), 0.5), 0), places), matrix.shape)


LISTS = {
    "lists": lambda y: y,
    "sets": lambda y: [set(row) for row in y],
    "frozensets": lambda y: tuple(map(frozenset, y)),
    "tuples that repeat": lambda y: [(*reversed(row), *row) for row in y],
    "objects": lambda y: np.fromiter(y, object),
    "pandas": pd.Series,
    "pandas, from Parquet": lambda y: pa.array(y).to_pandas(),
    "pandas, with Arrow's lists": lambda y: pd.Series(
        y, dtype=pd.ArrowDtype(pa.list_(pa.string()))
    ),
    "Polars": pl.Series,
    "Polars, categorical": lambda y: pl.Series(y, dtype=pl.List(pl.Categorical)),
    "Arrow": lambda y: pa.chunked_array([y[:7], y[7:]], pa.large_list(pa.string())),
    "a table of one column": lambda y: pl.DataFrame({"tags": y}),
}
MATRICES = {
    "ints": (lambda y: y, np.ndarray),
    "booleans": (lambda y: np.asfortranarray(y, bool), np.ndarray),
    "halves": (lambda y: y.astype(np.float16), np.ndarray),
    "nested lists": (np.ndarray.tolist, np.ndarray),
    "pandas": (lambda y: pd.DataFrame(y, columns=[*"zyxw"]), np.ndarray),
    "pandas, nullable": (lambda y: pd.DataFrame(y).astype("boolean"), np.ndarray),
    "Polars": (pl.DataFrame, np.ndarray),
    "Polars' arrays": (pl.Series, np.ndarray),
    "Arrow": (lambda y: pa.table(list(y.T), [*"abcd"]), np.ndarray),
    "csr_array": (scipy.sparse.csr_array, scipy.sparse.csr_array),
    "csc_matrix": (scipy.sparse.csc_matrix, scipy.sparse.csr_matrix),
    "coo_array": (stored_oddly, scipy.sparse.csr_array),
}


@pytest.fixture(scope="module")
def expected():
    return tb.MultiLabelTextNB().fit(TEXTS, Y)


@pytest.mark.parametrize("form", LISTS)
def test_collections_give_lists(expected, form):
    model = tb.MultiLabelTextNB().fit(TEXTS, LISTS[form](Y))
    assert model.classes_.tolist() == LABELS
    np.testing.assert_array_equal(model.predict_proba(TEXTS), expected.predict_proba(TEXTS))
    assert model.predict(TEXTS) == expected.predict(TEXTS)
    assert {type(label) for row in model.predict(TEXTS) for label in row} == {str}
    assert model.score(TEXTS, LISTS[form](Y)) == expected.score(TEXTS, MATRIX) > 0.9


@pytest.mark.parametrize("form", MATRICES)
def test_a_matrix_gives_a_matrix(expected, form):
    convert, answer = MATRICES[form]
    model = loaded(saved(tb.MultiLabelTextNB().fit(TEXTS, convert(MATRIX))))
    assert model.classes_.tolist() == [0, 1, 2, 3]
    np.testing.assert_array_equal(model.predict_proba(TEXTS), expected.predict_proba(TEXTS))
    predicted = model.predict(TEXTS)
    assert type(predicted) is answer
    dense = scipy.sparse.csr_array(predicted).toarray()
    np.testing.assert_array_equal(dense, as_matrix(expected.predict(TEXTS)))
    assert model.score(TEXTS, convert(MATRIX)) == expected.score(TEXTS, Y)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_the_name_of_a_column_of_lists(expected, table):
    X = table({"tags": Y, "text": TEXTS})
    model = tb.MultiLabelTextNB().fit(X, "tags")
    assert model.predict(X) == expected.predict(TEXTS)
    assert model.score(X, "tags") == expected.score(TEXTS, Y)
    model.partial_fit([{"text": "hello", "tags": ["new"]}], "tags")
    assert model.class_count_[model.classes_ == "new"] == 1


@pytest.mark.parametrize(
    "labels", [[0, 1, 2, 7], [datetime.date(2024, 1, k) for k in (1, 2, 3, 4)]]
)
def test_labels_come_back_as_they_went_in(expected, labels):
    renamed = dict(zip(LABELS, labels, strict=True))
    model = tb.MultiLabelTextNB().fit(TEXTS, [[renamed[label] for label in row] for row in Y])
    wanted = [[renamed[label] for label in row] for row in expected.predict(TEXTS)]
    assert loaded(saved(model)).predict(TEXTS) == wanted


def test_later_lists_of_zeros_and_ones_keep_the_meaning_of_the_first():
    model = tb.MultiLabelTextNB().fit(["a", "b"], [[0], [1, 2]]).partial_fit(["c"], [[0, 1]])
    assert model.class_count_.tolist() == [2, 2, 1]
    model = tb.MultiLabelTextNB().fit(["a", "b"], np.array([[1], [0]])).partial_fit(["c"], [[1]])
    assert model.class_count_.tolist() == [2]


def test_a_matrix_may_grow_and_keeps_its_columns():
    frame = pd.DataFrame(MATRIX, columns=LABELS[::-1])
    model = tb.MultiLabelTextNB().fit(TEXTS, frame)
    assert model.top_terms("urgent") == model.top_terms(0) != model.top_terms(3)
    for wrong, fault in [(MATRIX[:, :3], "3 columns"), (frame[LABELS], "order"), (Y, "matrix")]:
        for call in (model.partial_fit, model.forget, model.calibrate):
            with pytest.raises(ValueError, match=fault):
                call(TEXTS, wrong)
    wider = frame.assign(more=1)
    assert model.partial_fit(TEXTS, wider).predict(TEXTS).shape == (80, 5)
    assert model.forget(TEXTS, wider).predict_proba(TEXTS)[:, 4].tolist() == [0] * 80
    with pytest.raises(ValueError, match="differ in form"):
        tb.merge([model, tb.MultiLabelTextNB().fit(TEXTS, MATRIX)])


@pytest.mark.parametrize(
    ("y", "fault"),
    [
        (None, "requires y"),
        (["a", "b"], "Row 0 of y is the str 'a'.*TextNB"),
        (np.array([0, 1]), "Row 0 of y"),
        ([["a"], "a|b"], "Row 1 of y is the str"),
        ([["a"], {"b": 1}], "Row 1 of y is the dict"),
        ([["a"], None], "missing in row 1"),
        (pd.Series([["a"], np.nan]), "missing in row 1"),
        (pa.array([["a"], None]), "missing in row 1"),
        ([["a"], [None]], "missing label"),
        ([["a"], [1]], "Mix of label"),
        ([[0.5], []], "continuous"),
        ([[["a"]], []], "collections within"),
        ([["a"]], "inconsistent numbers"),
        ([], "inconsistent numbers"),
        (7, "y is a int"),
        (np.array([[0, 1], [2, 0]]), "row 1 has 2"),
        (np.array([[0, np.nan], [1, 0]]), "row 0 has nan"),
        (scipy.sparse.csr_array([[0, 0], [-1, 0]]), "row 1 has -1"),
        (np.ma.masked_equal(np.eye(2), 0), "masked"),
        (np.array([["0", "1"], ["1", "0"]]), "something else than numbers"),
        (np.zeros((2, 0)), "shape"),
        (np.zeros((2, 2, 2)), "shape"),
    ],
)
def test_what_is_no_labels_is_refused(y, fault):
    with pytest.raises((ValueError, TypeError), match=fault):
        tb.MultiLabelTextNB().fit(["one", "two"], y)


def test_a_malformed_sparse_matrix_is_refused():
    y = scipy.sparse.csc_array(np.eye(2))
    y.indices[0] = 99
    with pytest.raises(ValueError, match="ind"):
        tb.MultiLabelTextNB().fit(["one", "two"], y)


REFUSED = [form(Y[:60]) for name, form in LISTS.items() if name != "a table of one column"]
REFUSED += [convert(MATRIX[:60]) for convert, _ in MATRICES.values()]
REFUSED += [[("a", "b"), ("a", "c")] * 30, pd.Series([("a", "b"), ("c",)] * 30, dtype="category")]


@pytest.mark.parametrize("name", [name for name, own in SUBJECTS.items() if not own.is_multilabel])
def test_every_other_classifier_names_the_remedies(name):
    subject = SUBJECTS[name]
    model, (X, _) = subject.copy(), subject.rows(60)
    for y in REFUSED:
        for call in (model.fit, getattr(model, "update", None) or model.partial_fit, model.score):
            with pytest.raises(ValueError, match=r"MultiLabelTextNB.*OneVsRestClassifier"):
                call(X, y)
