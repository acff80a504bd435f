"""Random data for every classifier, and the awkward forms in which the same data can come."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
from hypothesis import strategies as st

import tallybayes as tb

CLASSIFIERS = {
    "bernoulli": tb.BernoulliNB,
    "codes": tb.CategoricalNB,
    "gaussian": tb.GaussianNB,
    "multinomial": tb.MultinomialNB,
    "complement": tb.ComplementNB,
    "mixed": tb.MixedNB,
}
# Kinds that only MixedNB has. A case of such a name gives that kind to every column.
MODELS = {**CLASSIFIERS, "poisson": tb.MixedNB, "histogram": tb.MixedNB}
MIXED_KINDS = ("categorical", "gaussian", "bernoulli", "multinomial", "multinomial")
WORDS = ["a", "an", "the", "cat", "dog", "sat", "on", "é", "猫", ",", "extraordinarily", "win"]


@dataclass(repr=False)
class Case:
    name: str
    params: dict
    kinds: list
    values: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None

    def __repr__(self):
        return f"Case({self.model()}, {self.values.tolist()}, {self.y.tolist()}, {self.weights})"

    @property
    def row_weights(self):
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def model(self, **params):
        return MODELS[self.name](**self.params | params)

    def fit(self, X=None, **params):
        return self.model(**params).fit(self.values if X is None else X, self.y, self.weights)

    def rows(self, rows):
        """The arguments of partial_fit for some rows."""
        weights = None if self.weights is None else self.weights[rows]
        return {"X": self.values[rows], "y": self.y[rows], "sample_weight": weights}


def make_case(
    name,
    n_rows=60,
    n_columns=6,
    n_classes=3,
    *,
    seed=0,
    gaps=0.0,
    weights=None,
    whole=True,
    **params,
):
    """`weights` is None, "whole", "fractional" or "wild". Half of all cells are 0."""
    rng = np.random.default_rng(seed)
    kinds = [MIXED_KINDS[j % 5] if name == "mixed" else name for j in range(n_columns)]
    if MODELS[name] is tb.MixedNB:
        params["kinds"] = dict(enumerate(kinds))
    y = (
        rng.permutation(np.arange(n_rows) % n_classes)
        if seed % 2
        else rng.integers(0, n_classes, n_rows)
    )
    values = (rng.integers(1, 5, (n_rows, n_columns)) + y[:, None] % 3) * (
        rng.random((n_rows, n_columns)) < 0.5
    )
    values = values.astype(float)
    for column, kind in zip(values.T, kinds, strict=True):
        if kind == "bernoulli" and name == "mixed":
            column[:] = column > 0
        elif (
            kind in ("gaussian", "multinomial", "complement", "poisson", "histogram") and not whole
        ):
            column *= rng.uniform(0.5, 1.5, n_rows)
        if kind not in ("multinomial", "complement"):
            column[rng.random(n_rows) < gaps] = np.nan
    drawn = {
        None: None,
        "whole": rng.integers(1, 4, n_rows).astype(float),
        "fractional": rng.uniform(0.05, 3, n_rows),
        "wild": 10 ** rng.uniform(-3, 3, n_rows),
    }[weights]
    if weights:
        drawn[2:][rng.random(len(drawn[2:])) < 0.15] = 0
    return Case(name, params, kinds, values, y, drawn)


@st.composite
def cases(draw, name, weights=(None, "whole", "fractional", "wild"), max_rows=24):
    params = {}
    if name != "gaussian":
        params["alpha"] = draw(st.sampled_from([1.0, 0.01] + [0.0] * (name != "complement")))
        params["fit_prior"] = draw(st.booleans())
    if name == "complement":
        params["norm"] = draw(st.booleans())
    return make_case(
        name,
        draw(st.integers(2, max_rows)),
        draw(st.integers(1, 7)),
        draw(st.integers(2, 4)),
        seed=draw(st.integers(0, 10**6)),
        gaps=draw(st.sampled_from([0, 0.15, 0.6])),
        weights=draw(st.sampled_from(weights)),
        whole=draw(st.booleans()),
        **params,
    )


def random_texts(rng, n_rows):
    texts = [" ".join(rng.choice(WORDS, rng.integers(0, 6))) for _ in range(n_rows)]
    texts = [f"{text} only{k}" if k % 3 == 0 else text for k, text in enumerate(texts)]
    return np.array([None if rng.random() < 0.1 else text for text in texts], dtype=object)


def unaligned(values):
    memory = (
        np.empty(values.nbytes + 1, dtype=np.uint8)[1:].view(values.dtype).reshape(values.shape)
    )
    memory[...] = values
    return memory


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


def untidy_csr(values, index_type=np.int64):
    """Entries in falling order, each stored as two halves, with an explicit zero in each row."""
    tidy = scipy.sparse.csr_array(values)
    data, indices, indptr = [], [], [0]
    for start, stop in zip(tidy.indptr, tidy.indptr[1:], strict=False):
        data += [*tidy.data[start:stop][::-1] / 2, 0, *tidy.data[start:stop] / 2]
        indices += [*tidy.indices[start:stop][::-1], 0, *tidy.indices[start:stop]]
        indptr.append(len(data))
    tidy.data = np.array(data, dtype=float)
    tidy.indices, tidy.indptr = np.array(indices, index_type), np.array(indptr, index_type)
    return tidy


LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda values: values.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda values: values[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "byte-swapped": lambda values: values.astype(values.dtype.newbyteorder()),
    "read-only": read_only,
}


def assert_close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=False)


def assert_same_model(actual, expected, X, tolerance=1e-9):
    np.testing.assert_array_equal(actual.classes_, expected.classes_)
    assert_close(actual.class_count_, expected.class_count_, tolerance)
    assert_close(actual.predict_joint_log_proba(X), expected.predict_joint_log_proba(X), tolerance)
    assert_close(actual.predict_log_proba(X), expected.predict_log_proba(X), tolerance)
