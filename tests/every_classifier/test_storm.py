"""A seeded storm of awkward input. The input decides whether a call is refused, and why.

Under the sanitisers it also shows that nothing reads or writes out of bounds.
"""

import numpy as np
import pytest
import scipy.sparse

import tallybayes as tb
from tests.helpers.cases import CLASSIFIERS, LAYOUTS, assert_close, make_case, untidy_csr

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
# Among them: a lone surrogate, a combining mark, and letters that grow when they are normalised.
SCRAPS = [*" \t\n\0.,a1é猫ßİ", "\ud800", "\u0301", "\ufdfa", "\U0010ffff", "😀", "win ", "x" * 300]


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


def auto_faults(cells):
    return shape_faults(cells) or reasons({"contains infinity": np.isinf(cells)})


def later_array(rng, values, model):
    """With no infinity in a column of no importance, which AutoNB need not read."""
    is_unimportant = model.feature_importances_ == 0
    while True:
        X = awkward_array(rng, values)
        if not np.isinf(cells_of(X)[:, is_unimportant]).any():
            return X


@pytest.mark.filterwarnings("ignore:No value in")
def test_awkward_arrays_in_auto(rng, sparse_route):
    n_answers = 0
    for seed in range(80):
        shape = rng.choice(HEIGHTS), rng.choice(WIDTHS[:11])
        weights = rng.choice([None, None, "wild"])
        case = make_case("gaussian", *shape, rng.choice([1, 2, 3, 9]), seed=seed, weights=weights)
        model, is_counted = tb.AutoNB(max_parents=int(rng.choice([0, 4]))), case.row_weights > 0
        cells = cells_of(X := awkward_array(rng, case.values))[is_counted]
        if not answer(auto_faults(cells), model.fit, X, case.y, case.weights):
            continue
        X = later_array(rng, case.values, model)
        updated = answer(
            auto_faults(cells_of(X)[is_counted]), model.update, X, case.y, case.weights
        )
        assert_close(model.class_count_.sum(), (2 if updated else 1) * case.row_weights.sum())
        X = later_array(rng, case.values, model)
        if (proba := answer(auto_faults(cells_of(X)), model.predict_proba, X)) is not None:
            assert_sound(proba, case)
            n_answers += 1
    assert n_answers > 40


def test_awkward_arrays_in_a_scorecard(rng, sparse_route):
    n_answers = 0
    for seed in range(50):
        shape = rng.choice([h for h in HEIGHTS if h > 1]), rng.choice(WIDTHS[:11])
        case = make_case("gaussian", *shape, 2, seed=seed, weights=rng.choice([None, "wild"]))
        is_counted = case.row_weights > 0
        model = tb.ScorecardNB(monotonic={0: int(rng.integers(-1, 2))}, special={0: [0, 1]})
        if len(set(case.y[is_counted])) < 2:
            continue
        cells = cells_of(X := awkward_array(rng, case.values))[is_counted]
        if not answer(auto_faults(cells), model.fit, X, case.y, case.weights):
            continue
        X = later_array(rng, case.values, model)
        answer(auto_faults(cells_of(X)[is_counted]), model.update, X, case.y, case.weights)
        X = later_array(rng, case.values, model)
        if (proba := answer(auto_faults(cells_of(X)), model.predict_proba, X)) is not None:
            assert_sound(proba, case)
            assert np.isfinite(model.points(X)).all()
            assert model.reasons(X).shape == (len(proba), 4)
            assert np.isfinite(tb.drift(model, X)["psi"]).all()
            n_answers += 1
    assert n_answers > 15


def awkward_texts(rng, n_rows):
    texts = np.full(n_rows, None)
    for row in np.flatnonzero(rng.random(n_rows) < 0.9):
        length = rng.choice(WIDTHS[:11])
        texts[row] = "".join(SCRAPS[scrap] for scrap in rng.integers(0, len(SCRAPS), length))
    return texts


@pytest.mark.parametrize("name", ["text", "auto"])
@pytest.mark.filterwarnings("ignore:No value in")
def test_awkward_texts(rng, name):
    for seed in range(30):
        weights = rng.choice([None, "fractional"])
        n_rows, n_classes = rng.choice(HEIGHTS[1:-1]), rng.choice([1, 2, 3, 9, 25])
        case = make_case("gaussian", n_rows, 1, n_classes, seed=seed, weights=weights)
        first, later, unseen = (awkward_texts(rng, n_rows) for _ in range(3))
        if name == "text":
            model = tb.TextNB(max_terms=int(rng.choice([1, 50, 2**22])))
            add = model.partial_fit
        else:
            first, later, unseen = first[:, None], later[:, None], unseen[:, None]
            model = tb.AutoNB({0: "text"})
            add = model.update
        assert_sound(model.fit(first, case.y, case.weights).predict_proba(unseen), case)
        assert_sound(add(later, case.y, sample_weight=case.weights).predict_proba(unseen), case)
        model.forget(later, case.y, case.weights)
        assert_close(model.class_count_.sum(), case.row_weights.sum())
        np.testing.assert_allclose(model.predict_proba(unseen).sum(axis=1), 1)


def test_awkward_texts_with_several_labels(rng):
    for _ in range(20):
        n_rows, n_labels = rng.choice(HEIGHTS[1:-1]), rng.choice([1, 2, 9, 70])
        Y = rng.random((n_rows, n_labels)) < rng.choice([0, 0.1, 0.6, 1])
        weights = rng.uniform(0.1, 2, n_rows) * rng.choice([1e-200, 1, 1e29])
        first, later, unseen = (awkward_texts(rng, n_rows) for _ in range(3))
        model = tb.MultiLabelTextNB(max_terms=int(rng.choice([1, 50, 2**22])))
        model.fit(first, Y, weights).partial_fit(later, Y, sample_weight=weights)
        proba = model.predict_proba(unseen)
        assert 0 <= proba.min() <= proba.max() <= 1
        np.testing.assert_array_equal(model.predict(unseen), proba > 0.5)
        np.testing.assert_allclose(model.forget(later, Y, weights).class_count_, weights @ Y)


@pytest.mark.parametrize("name", [*CLASSIFIERS, "auto"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr"])
def test_broken_sparse_structure(rng, name, layout, sparse_route):
    case = make_case("gaussian" if name == "auto" else name, 12, 9)
    model = (tb.AutoNB() if name == "auto" else case.model()).fit(case.values, case.y)
    add = model.update if name == "auto" else model.partial_fit
    before = model.predict_proba(case.values)
    for _ in range(25):
        X = scipy.sparse.csr_array(case.values).asformat(layout)
        name_of_array = rng.choice(["row", "col"] if layout == "coo" else ["indices", "indptr"])
        broken = getattr(X, name_of_array).astype(rng.choice([np.int32, np.int64]))
        if rng.random() < 0.25:
            broken = broken[:-1]
        else:
            broken[rng.integers(len(broken))] = rng.choice([-1, -(2**31), 999, 2**31 - 1])
        setattr(X, name_of_array, broken)
        for call in (
            model.predict,
            lambda X: model.fit(X, case.y),
            lambda X: add(X, case.y),
        ):
            with pytest.raises(ValueError, match="malformed sparse matrix"):
                call(X)
    np.testing.assert_array_equal(model.predict_proba(case.values), before)


def test_a_wide_index_is_not_cut_to_32_bits():
    X = untidy_csr(np.eye(3))
    X.indices[0] = 2**32 + 1
    with pytest.raises(ValueError, match="outside the matrix"):
        tb.MultinomialNB().fit(X, [0, 1, 2])
