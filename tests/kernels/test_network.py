"""AutoNB's kernels against their NumPy twins. These need no table library."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax

import tallybayes as tb
from tallybayes.inputs import as_input
from tallybayes.kernels.fitting.look_alikes import find_candidates
from tallybayes.kernels.fitting.loss import loss_sums
from tallybayes.kernels.network.dependence import fill_chi_squares, fill_gains
from tallybayes.kernels.network.level_columns import UNKNOWN, coarsen
from tallybayes.kernels.network.resemblance import add_shared, hash_levels
from tallybayes.kernels.network.table_scores import LeftOutScores, TableScores
from tallybayes.kernels.network.tables import Tables
from tallybayes.kernels.scoring.scorer import JOINT
from tallybayes.parts.reading import Runs
from tests.helpers import auto_twin as twin


def tangled(rng, n_rows, n_classes, gaps=0.1):
    y = np.arange(n_rows) % n_classes
    shared = rng.normal(size=(n_rows, 1))
    X = shared * np.cos(y[:, None] + np.arange(5)) + 0.3 * rng.normal(size=(n_rows, 5))
    X[:, 4] = X[:, 4].round()
    X[:, :2][rng.random((n_rows, 2)) < gaps] = np.nan
    return X, y


@pytest.mark.parametrize("n_classes", [2, 3, 7, 11])
def test_scores_and_left_out_odds_equal_a_recount(rng, n_classes):
    X, y = tangled(rng, 400 * n_classes, n_classes)
    fitted = tb.AutoNB(kinds={4: "categorical"}).fit(X, y)
    # Gaps and categories that the fit never saw make contexts end early.
    more, more_y = tangled(rng, 48, n_classes)
    more[::3, 2], more[::4, 4] = np.nan, 77
    tally = fitted.update(more, more_y)._fitted_tally()
    part, table_weights = tally.parts[0], tally.weighting.weights[0]
    X, y, network = np.vstack([more, X]), np.append(more_y, y).astype(np.int32), part.network
    assert (network.axes >= 0).sum(axis=1).max() > 2
    levels, ones = np.vstack(network.read(as_input(X), "")), np.ones(len(y))

    queries = X[:16].copy()
    queries[::5, 3:] = np.nan, 78
    lifts = [
        twin.all_log_lifts(network, query, levels, y, ones, n_classes, ones)
        for query in np.vstack(network.read(as_input(queries), "")).T
    ]
    scores = np.empty((len(queries), n_classes))
    tally.model(1).terms[0].write_scores(as_input(queries), JOINT, scores, {})
    assert_allclose(scores, table_weights @ np.array(lifts) + tally.baseline().scores, atol=1e-5)

    # More runs than a batch holds. Each has its own row, and up to 40 others, in part or whole.
    scored = np.arange(110)
    members = [np.union1d(row, rng.choice(200, row % 41)) for row in scored]
    leaving = [np.minimum(rng.uniform(0.2, 2, len(own)), 1) for own in members]
    bounds, flat = np.cumsum([0, *map(len, members)]), np.concatenate(members)
    runs = Runs(scored, bounds, flat, y[flat], np.concatenate(leaving))
    mix = scipy.sparse.csr_array(np.vstack([np.eye(len(table_weights)), table_weights]))
    found = np.zeros((mix.shape[0], len(scored), n_classes - 1), np.float32)
    part.read(as_input(X), 2).write_evidence(runs, mix, found)
    for row in [*range(0, 100, 7), 109]:
        rest = 1 - np.bincount(members[row], leaving[row], len(y))
        own = mix @ twin.all_log_lifts(network, levels[:, row], levels, y, rest, n_classes, ones)
        assert_allclose(found[:, row], own[:, :-1] - own[:, -1:], atol=1e-5)


def test_rows_hash_alike_only_if_their_levels_are(rng):
    fine, columns = rng.integers(3, size=(9, 5000), dtype=np.uint32), np.array([0, 2, 3, 5, 7, 8])
    patterns = np.unique(fine[columns], axis=1, return_inverse=True)[1]
    hashes = hash_levels(fine, columns) >> 32
    assert len(set(zip(patterns, hashes, strict=True))) == len(set(hashes)) == patterns.max() + 1


def test_shared_levels(rng):
    levels, values = rng.choice([0, 1, 2, UNKNOWN], 50).astype(np.uint32), rng.random(3)
    (first, second), found = rng.integers(50, size=(2, 400)), np.ones(400)
    add_shared(levels, values, first, second, found)
    worth = np.append(values, 0).take(levels[first], mode="clip")
    assert_allclose(found, 1 + worth * (levels[first] == levels[second]))


def test_candidates_agree_in_some_band(rng):
    keys, asked = rng.integers(200, size=(4, 500), dtype=np.uint32), rng.integers(500, size=60)
    agree = (keys[:, asked, None] == keys[:, None]).any(axis=0) & (asked[:, None] != range(500))
    assert sorted(zip(*find_candidates(keys, asked, 100), strict=True)) == sorted(
        zip(*agree.nonzero(), strict=True)
    )
    places, rows = find_candidates(keys, asked, 3)
    assert agree[places, rows].all()
    assert_array_equal(np.bincount(places), np.minimum(agree.sum(axis=1), 3))


def test_gains(rng):
    sizes, codes = np.array([2, 5, 17, 1]), np.sort(rng.choice([0, 1, 3], 700))
    levels = rng.integers(sizes[:, None], size=(4, 700)).astype(np.uint16)
    pairs, weights, gains = np.argwhere(np.tri(4)).copy(), rng.uniform(0, 2, 700), np.empty(10)
    fill_gains(levels, sizes, codes.searchsorted(np.arange(5)), weights, pairs, 3, gains, 0, 10)
    assert_allclose(gains, [twin.gain(*levels[pair], codes, weights, 3) for pair in pairs])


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
    evidence, labels = rng.normal(size=(6, 111, width)).astype(dtype), rng.integers(2, size=111)
    row_weights, weights, intercept = rng.random(111), rng.random(6), rng.normal(size=n_classes)
    found = loss_sums(
        evidence, labels.astype(np.int32), row_weights, weights, intercept, np.inf, True, 5, 111
    )
    row_weights[:5] = 0
    flat = np.pad(evidence, [(0, 0), (0, 0), (0, n_classes - width)])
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
    tables = Tables([3, 2], [[0, 1]], 1)
    fine, coarse = np.zeros((1, 4), np.uint32), np.zeros((1, 4), np.uint16)
    counts, labels = np.zeros((tables.n_cells, 2)), np.zeros(4, np.int32)
    cell_scores, first = np.zeros(tables.n_cells * 2 + 8, np.float32), np.zeros(1, np.intp)
    scores, mix = TableScores(tables, counts, [0], 1), scipy.sparse.csr_array([[1.0]])
    runs, out = Runs(first, np.arange(2), first, labels[:1], np.ones(1)), np.zeros((1, 1, 1), "f4")

    def leave_out(runs=runs, mix=mix, out=out):
        LeftOutScores(scores, fine, coarse, runs, mix).add_odds(out, 0, 1)

    leave_out()
    for call in [
        lambda: Tables([3], [[1]], 1),
        lambda: Tables([0], [[0]], 1),
        lambda: Tables([300], [[0, 0, 0]], 0),
        lambda: tables.count(fine, coarse, labels + 2, None, counts, 0, 1),
        lambda: tables.count(fine, coarse, labels, None, counts[1:], 0, 1),
        lambda: tables.count(fine[:, ::2], coarse[:, ::2], labels[:2], None, counts, 0, 1),
        lambda: tables.score(fine, coarse, cell_scores[1:], first, np.zeros(2)),
        lambda: tables.score(fine, coarse, cell_scores, first + 1, np.zeros(2)),
        lambda: coarsen(fine, coarse, first + 1, np.arange(2), np.zeros(1, np.uint16)),
        lambda: coarsen(fine, coarse, first, 2 * np.arange(2), np.zeros(1, np.uint16)),
        lambda: TableScores(tables, counts[1:], [0], 1),
        lambda: TableScores(tables, counts, [1], 1),
        lambda: TableScores(tables, counts, [], 1),
        lambda: scores.fill(np.ones(1), cell_scores[:5], 0, 1),
        lambda: leave_out(runs._replace(scored=first + 4)),
        lambda: leave_out(runs._replace(members=first - 1)),
        lambda: leave_out(runs._replace(codes=labels[:1] + 2)),
        lambda: leave_out(runs._replace(bounds=np.array([0, 2]))),
        lambda: leave_out(runs._replace(weights=np.ones(0))),
        lambda: leave_out(mix=scipy.sparse.csr_array([[0, 1.0]])),
        lambda: leave_out(out=out[:, :0]),
        lambda: hash_levels(fine, first + 1),
        lambda: add_shared(fine[0], np.ones(1), first, first, np.zeros(2)),
        lambda: find_candidates(fine, first + 4, 1),
    ]:
        with pytest.raises(ValueError, match="differ in shape"):
            call()
