"""AutoNB's kernels against their NumPy twins. These need no table library."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax
from tallybayes.auto.weighting import add_left_out_links

import tallybayes as tb
from tallybayes.inputs import as_input
from tallybayes.kernels.network.dependence import fill_chi_squares, fill_gains
from tallybayes.kernels.network.level_columns import coarsen
from tallybayes.kernels.network.tables import Links
from tallybayes.kernels.scoring.loss import loss_sums
from tests.helpers import auto_twin as twin


def tangled(rng, n_rows, n_classes, gaps=0.1):
    y = np.arange(n_rows) % n_classes
    shared = rng.normal(size=(n_rows, 1))
    X = shared * np.cos(y[:, None] + np.arange(5)) + 0.3 * rng.normal(size=(n_rows, 5))
    X[:, 4] = X[:, 4].round()
    X[:, :2][rng.random((n_rows, 2)) < gaps] = np.nan
    return X, y


@pytest.mark.parametrize("n_classes", [2, 3, 7, 11])
def test_scores_and_left_out_terms_equal_a_recount(rng, n_classes):
    X, y = tangled(rng, 400 * n_classes, n_classes)
    fitted = tb.AutoNB(kinds={4: "categorical"}).fit(X, y)
    # Gaps and categories that the fit never saw make contexts end early.
    more, more_y = tangled(rng, 48, n_classes)
    more[::3, 2], more[::4, 4] = np.nan, 77
    model = fitted.update(more, more_y)._model
    X, y, network = np.vstack([more, X]), np.append(more_y, y).astype(np.int32), model.network
    assert (network.axes >= 0).sum(axis=1).max() > 2
    planes, weights = network.planes(as_input(X), ""), np.ones(len(y)) / model.unit

    queries = X[:16].copy()
    queries[::5, 3:] = np.nan, 78
    terms = [
        twin.terms(network, query, planes, y, weights, n_classes, weights)
        for query in network.planes(as_input(queries), "").T
    ]
    expected = model.weights @ np.array(terms) + model.scoring_prior()
    assert_allclose(fitted.predict_joint_log_proba(queries), expected, atol=1e-5)

    leaving, slots = rng.uniform(0.2, 1, 16), np.arange(len(network.axes))
    found = np.zeros((1, len(slots), 16, n_classes - 1), np.float32)
    add_left_out_links(model.counts, model.unit, planes[:, :16], y[:16], leaving, slots, found, 2)
    for row in range(16):
        rest = weights - leaving[row] / model.unit * (np.arange(len(y)) == row)
        own = twin.terms(network, planes[:, row], planes, y, rest, n_classes, weights)
        assert_allclose(found[0, :, row], own[:, :-1] - own[:, -1:], atol=1e-5)


def test_gains(rng):
    sizes, codes = np.array([2, 5, 17, 1]), np.sort(rng.choice([0, 1, 3], 700))
    planes = rng.integers(sizes[:, None], size=(4, 700)).astype(np.uint16)
    pairs, weights, gains = np.argwhere(np.tri(4)).copy(), rng.uniform(0, 2, 700), np.empty(10)
    fill_gains(planes, sizes, codes.searchsorted(np.arange(5)), weights, pairs, 3, gains, 0, 10)
    assert_allclose(gains, [twin.gain(*planes[pair], codes, weights, 3) for pair in pairs])


def test_chi_squares(rng):
    bits = rng.random((5, 2, 128)) < 0.3
    words, shares = np.packbits(bits.reshape(5, -1), axis=1).view(np.uint64), bits.mean(axis=2)
    found = np.zeros((5, 5), np.float32)
    fill_chi_squares(words, np.array([0, 2, 4]), shares, np.full(2, 128.0), found, 0, 5)
    excess = np.einsum("acr,bcr->abc", 1.0 * bits, 1.0 * bits) - 128 * shares[:, None] * shares
    spread = shares * (1 - shares)
    expected = (excess**2 / (128 * spread[:, None] * spread + 1)).sum(axis=2)
    assert_allclose(found, np.tril(expected, -1), rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n_classes", "width"), [(2, 1), (5, 4), (5, 5), (70, 69)])
def test_loss(rng, dtype, n_classes, width):
    terms, labels = rng.normal(size=(3, 6, 37, width)).astype(dtype), rng.integers(2, size=111)
    row_weights, weights, intercept = rng.random(111), rng.random(6), rng.normal(size=n_classes)
    found = loss_sums(
        terms, labels.astype(np.int32), row_weights, weights, intercept, np.inf, True, 5, 111
    )
    row_weights[:5] = 0
    flat = np.pad(
        terms.swapaxes(0, 1).reshape(6, 111, -1), [(0, 0), (0, 0), (0, n_classes - width)]
    )
    logs = log_softmax(np.tensordot(weights, flat, 1) + intercept, axis=1)
    proba, truth = np.exp(logs), np.eye(n_classes)[labels]
    errors, means = (proba - truth) * row_weights[:, None], (flat * proba).sum(2, keepdims=True)
    expected = [
        [-(logs * truth).sum(axis=1) @ row_weights, (logs.argmax(axis=1) == labels) @ row_weights],
        (flat * errors).sum(axis=(1, 2)),
        ((flat - means) ** 2 * proba).sum(axis=2) @ row_weights,
        errors.sum(axis=0),
    ]
    tolerance = 1e-4 if dtype is np.float32 else 1e-11
    assert_allclose(found, np.concatenate(expected), tolerance, tolerance)


def test_shapes_are_checked():
    links, planes = Links([3, 2], [[0, 1]]), np.zeros((2, 4), np.uint16)
    counts, labels = np.zeros((links.n_cells, 2)), np.zeros(4, np.int32)
    table, first = np.zeros(links.n_cells * 2 + 8, np.float32), np.zeros(1, np.intp)
    for call in [
        lambda: Links([3], [[1]]),
        lambda: Links([0], [[0]]),
        lambda: Links([300], [[0, 0, 0]]),
        lambda: links.count(planes, labels + 2, None, counts, 0, 1),
        lambda: links.count(planes, labels, None, counts[1:], 0, 1),
        lambda: links.count(planes[:, ::2], labels[:2], None, counts, 0, 1),
        lambda: links.score(planes, table[1:], first, np.zeros(2)),
        lambda: links.score(planes, table, first + 1, np.zeros(2)),
        lambda: coarsen(planes, first + 1, np.arange(2), np.zeros(1, np.uint16)),
        lambda: coarsen(planes, first, 2 * np.arange(2), np.zeros(1, np.uint16)),
    ]:
        with pytest.raises(ValueError, match="differ in shape"):
            call()
