import itertools

import numpy as np
import pytest
import scipy.special

import tallybayes as tb
from tests.helpers.cases import LAYOUTS

inf, nan = np.inf, np.nan


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ([-1000, -1000], None, -999.30685282),
        ([0, -50], None, 1.9287498e-22),
        ([-inf, -inf], None, -inf),
        ([], None, -inf),
        ([-800, 0], [1, 0], -800),
        ([0, 1], [3, -1], -1.2668481),
        ([1000, 1000], [1, -1], -inf),
        ([inf, 0], [0, 1], 0),
        (3, None, 3),
    ],
)
def test_known_values(a, b, expected):
    for terms in (a, np.array(a, np.longdouble)):
        assert float(tb.logsumexp(terms, b=b)) == pytest.approx(expected, rel=5e-8, abs=0)


@pytest.mark.parametrize(
    "shape", [(1,), (33,), (5000,), (300_001,), (130, 3), (3, 4100), (70, 250), (5, 33, 2, 7)]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_matches_scipy_on_any_axes(rng, shape, weighted):
    a, b = rng.normal(scale=30, size=shape), rng.random(shape[-1:]) if weighted else None
    choices = [
        None,
        -1,
        *(c for n in range(len(shape) + 1) for c in itertools.combinations(range(len(shape)), n)),
    ]
    for axis, keepdims in zip(choices, itertools.cycle([False, True])):
        expected = scipy.special.logsumexp(a, axis, b, keepdims)
        for layout in LAYOUTS.values() if a.ndim > 1 else [np.asarray]:
            actual = tb.logsumexp(layout(a), axis, b, keepdims)
            assert np.shape(actual) == np.shape(expected)
            np.testing.assert_allclose(
                actual, expected, rtol=0, atol=4 * np.spacing(np.abs(a).max())
            )


@pytest.mark.parametrize("dtype", [np.float64, np.longdouble])
def test_special_values(dtype):
    a = np.array(list(itertools.product([-inf, -1, 0, 700, inf, nan], repeat=2)), dtype)
    with np.errstate(all="ignore"):
        for b in (None, [1, 2], [2, -1], [-1, -3]):
            total = (np.exp(a) * (1 if b is None else b)).sum(axis=1)
            logs, signs = tb.logsumexp(a, 1, b, return_sign=True)
            np.testing.assert_allclose(logs, np.log(np.abs(total)), atol=1e-15)
            np.testing.assert_array_equal(signs, np.sign(total))
            np.testing.assert_allclose(tb.logsumexp(a, 1, b), np.log(total), atol=1e-15)


def test_signs_across_segments(rng):
    a, b = rng.normal(size=(40, 3000)), rng.normal(size=(40, 3000))
    np.testing.assert_allclose(
        tb.logsumexp(a, 1, b, return_sign=True),
        scipy.special.logsumexp(a, 1, b, return_sign=True),
        atol=1e-11,
    )


@pytest.mark.skipif(np.finfo(np.longdouble).maxexp <= 1024, reason="long doubles are doubles here")
def test_long_doubles_keep_their_range_and_precision(rng):
    huge, one = np.longdouble("1e400"), np.longdouble(1)
    for a, b, expected in (
        ([huge, 0], None, huge),
        ([-huge, -2 * huge], None, -huge),
        ([huge, huge], [2, -1], huge),
        ([huge, 1], [0, 1], 1),
        ([0, 0], [huge, huge], np.log(2 * huge)),
        ([0, 0], [1 / huge, 0], -np.log(huge)),
        ([0, -1000 * one], None, np.exp(-1000 * one)),
        ([one / 3] * 2, None, one / 3 + np.log(2 * one)),
    ):
        actual = tb.logsumexp(a, b=b)
        assert type(actual) is np.longdouble
        assert abs(actual - expected) <= 4 * np.finfo(one).eps * abs(expected)
    a, b = rng.normal(size=(2, 5, 4, 3))
    for axis in (None, 0, (0, 2), ()):
        np.testing.assert_allclose(
            tb.logsumexp(a * one, axis, b, return_sign=True),
            tb.logsumexp(a, axis, b, return_sign=True),
            atol=1e-12,
        )


def test_types():
    single = np.ones((2, 3), dtype=np.float32)
    assert type(tb.logsumexp(single)) is np.float32
    assert tb.logsumexp(single, 0, b=2.0).dtype == np.float32
    assert tb.logsumexp(single, 0, b=np.ones(3)).dtype == np.float64
    assert type(tb.logsumexp([1, 2])) is np.float64
    assert tb.logsumexp(np.empty((2, 0)), axis=1).tolist() == [-inf, -inf]
    assert tb.logsumexp(np.empty((2, 0)), axis=0).shape == (0,)
    with pytest.raises(TypeError, match="complex"):
        tb.logsumexp([1j])
    with pytest.raises(ValueError, match="out of bounds"):
        tb.logsumexp(single, axis=2)
