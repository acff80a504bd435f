"""A seeded storm of awkward input. The input decides whether a call is refused, and why.

Under the sanitisers it also shows that nothing reads or writes out of bounds.
"""

import numpy as np
import pytest
import scipy.sparse

import tallybayes as tb

from .cases import CLASSIFIERS, LAYOUTS, assert_close, make_case, untidy_csr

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
COUNTS = ("multinomial", "complement")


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


def cells_of(X):
    return (X.toarray() if scipy.sparse.issparse(X) else X).astype(float)


def columns_of(case, *kinds):
    return np.isin(case.kinds, kinds)


def reasons(faults):
    return [message for message, cells in faults.items() if np.any(cells)]


def cell_faults(case, cells, *, is_counted, signed=False):
    """Words from the message of each refusal that these cells earn.

    `signed` says in which columns a count may be negative.
    """
    counts, gaussian = cells[:, columns_of(case, *COUNTS)], cells[:, columns_of(case, "gaussian")]
    codes = cells[:, columns_of(case, "codes") & ("levels" not in case.params)]
    bits = cells[:, columns_of(case, "bernoulli") & (case.name == "mixed")]
    read_as_numbers = cells[:, ~columns_of(case, "categorical")]
    return reasons(
        {
            "contains infinity": np.isinf(cells if is_counted else read_as_numbers),
            "contains NaN": np.isnan(counts),
            "Negative values": ((cells < 0) & columns_of(case, *COUNTS) & ~np.array(signed)).any()
            or (codes < 0).any(),
            "value too large": np.abs(np.hstack([counts, gaussian])) > 1e130,
            "must be whole": codes > np.floor(codes),
            "(level code .*|value) too large": is_counted and codes >= 2**24,
            "must be 0, 1 or missing": (bits != 0) & (bits != 1) & ~np.isnan(bits),
        }
    )


def shape_faults(cells):
    return reasons({"0 sample": not cells.shape[0], "0 feature": not cells.shape[1]})


def counting_faults(case, cells):
    return shape_faults(cells) or cell_faults(case, cells[case.row_weights > 0], is_counted=True)


def model_faults(case, batches):
    """Why the model of these batches cannot score, though more rows might mend it."""
    cells = np.vstack([batch[case.row_weights > 0] for batch in batches])
    cells = cells[:, columns_of(case, "gaussian")]
    low, high = np.fmin.reduce(cells, initial=np.inf), np.fmax.reduce(cells, initial=-np.inf)
    return reasons({"too small for float64": (low > -1e-120) & (low < high) & (high < 1e-120)})


def fit_faults(case, cells):
    return counting_faults(case, cells) or model_faults(case, [cells])


def left_out_faults(case, cells):
    too_few = np.count_nonzero(case.row_weights) < 2
    # Unlike a fit, this also scores the rows of weight 0.
    return (
        fit_faults(case, cells)
        or reasons({"at least 2 rows": too_few})
        or cell_faults(case, cells, is_counted=False)
    )


def without_zero_rates(case, batches):
    """The columns of counts whose rate is above 0 in every class."""
    is_count = columns_of(case, *COUNTS)
    has_counts = np.any([(batch > 0) & is_count for batch in batches], axis=0)
    seen = np.array(
        [has_counts[(case.y == c) & (case.row_weights > 0)].any(0) for c in set(case.y)]
    )
    # A class with no counts at all has equal rates.
    return (case.params.get("alpha", 1) > 0) | seen[seen.any(axis=1)].all(axis=0)


def prediction_faults(case, cells, batches):
    if not batches:
        return ["not fitted"]
    signed = without_zero_rates(case, batches)
    return model_faults(case, batches) or cell_faults(case, cells, is_counted=False, signed=signed)


def answer(faults, call, *arguments, **options):
    """The call's result, or None after the refusal that it must give for one of these faults."""
    if not faults:
        return call(*arguments, **options)
    with pytest.raises(ValueError, match="|".join(faults)):
        call(*arguments, **options)
    return None


def assert_sound(proba, case):
    assert proba.shape == (len(case.y), len(set(case.y)))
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
        model, batches = case.model(), []
        for method, faults in ((model.fit, fit_faults), (model.partial_fit, counting_faults)):
            cells = cells_of(X := awkward_array(rng, case.values))
            if answer(faults(case, cells), method, X, case.y, sample_weight=case.weights):
                batches.append(cells)
            if batches:
                assert_close(model.class_count_.sum(), len(batches) * case.row_weights.sum())
        X, other = awkward_array(rng, case.values), awkward_array(rng, case.values)
        left_out = tb.loo_predict_proba, case.model(), other, case.y, case.weights
        for proba in (
            answer(prediction_faults(case, cells_of(X), batches), model.predict_proba, X),
            answer(left_out_faults(case, cells_of(other)), *left_out),
        ):
            if proba is not None:
                assert_sound(proba, case)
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
