"""A seeded storm of awkward input. Each call gives sound numbers or a clear refusal.

Under the sanitisers it also shows that nothing reads or writes out of bounds.
"""

import contextlib

import numpy as np
import pytest
import scipy.sparse

import tallybayes as tb

from .cases import CLASSIFIERS, LAYOUTS, make_case, untidy_csr

EXTREMES = [
    np.nan,
    np.inf,
    -np.inf,
    -1,
    -0.0,
    0.5,
    5e-324,
    1e-200,
    255,
    256,
    2**31,
    2**63,
    1e129,
    1e308,
]
WIDTHS = [0, 1, 2, 3, 7, 8, 9, 15, 16, 17, 63, 64, 65, 255, 257, 415, 417, 831, 833]
HEIGHTS = [0, 1, 2, 3, 4, 5, 7, 8, 9, 247, 249, 513]


def awkward_array(rng, values):
    values = values.copy()
    if values.size and rng.random() < 0.5:
        values.flat[rng.integers(0, values.size, 2)] = rng.choice(EXTREMES)
    if rng.random() < 0.3 and values.size:
        return scipy.sparse.csr_array(values) if len(values) > 9 else untidy_csr(values, np.int32)
    with np.errstate(all="ignore"):
        values = values.astype(
            rng.choice(["?", "u1", "i2", "u4", "i8", "f2", "f4", "f8", "f8", "f8"])
        )
    return rng.choice(list(LAYOUTS.values()))(values)


def assert_sound(proba):
    assert ((proba >= 0) & (proba <= 1)).all()
    np.testing.assert_allclose(proba.sum(axis=1), 1)


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.filterwarnings("ignore:All values fell", "ignore:No value in")
def test_awkward_arrays(name, sparse_route):
    rng, n_answers = np.random.default_rng(len(name)), 0
    for seed in range(120):
        shape = rng.choice(HEIGHTS), rng.choice(WIDTHS[: 11 if name == "mixed" else None])
        params = (
            {}
            if name in ("gaussian", "complement")
            else {"alpha": rng.choice([0, 1e-300, 1, 1e100])}
        )
        if name == "codes" and seed % 2:
            params |= {
                "levels": rng.choice([2, 16, 256, 300]),
                "value_range": (rng.choice([-1e100, 0, 3]), 4),
            }
        weights = rng.choice([None, None, "wild"])
        case = make_case(
            name, *shape, rng.choice([1, 2, 3, 5, 9, 25]), seed=seed, weights=weights, **params
        )
        model = case.model()
        for method in (model.fit, model.partial_fit):
            with contextlib.suppress(ValueError):
                method(awkward_array(rng, case.values), case.y, sample_weight=case.weights)
        for score in (
            model.predict_proba,
            lambda X, c=case: tb.loo_predict_proba(c.model(), X, c.y, c.weights),
        ):
            with contextlib.suppress(ValueError):
                assert_sound(score(awkward_array(rng, case.values)))
                n_answers += 1
    assert n_answers > 60


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr"])
def test_broken_sparse_structure(rng, name, layout, sparse_route):
    case = make_case(name, 12, 9)
    model = case.fit()
    for _ in range(25):
        X = scipy.sparse.csr_array(case.values).asformat(layout)
        part = rng.choice(["row", "col"] if layout == "coo" else ["indices", "indptr"])
        broken = getattr(X, part).astype(rng.choice([np.int32, np.int64]))
        if rng.random() < 0.25:
            broken = broken[:-1]
        else:
            broken[rng.integers(len(broken))] = rng.choice([-1, -(2**31), 999, 2**31 - 1])
        setattr(X, part, broken)
        for call in (
            model.predict,
            lambda X: model.fit(X, case.y),
            lambda X: model.partial_fit(X, case.y),
        ):
            with pytest.raises(ValueError, match="malformed sparse matrix"):
                call(X)
    np.testing.assert_array_equal(
        model.predict_proba(case.values), case.fit().predict_proba(case.values)
    )


def test_a_wide_index_is_not_cut_to_32_bits():
    X = untidy_csr(np.eye(3))
    X.indices[0] = 2**32 + 1
    with pytest.raises(ValueError, match="outside the matrix"):
        tb.MultinomialNB().fit(X, [0, 1, 2])
