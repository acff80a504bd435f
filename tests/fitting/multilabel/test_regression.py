"""Newton's method on pairs, against a general minimiser of the same loss."""

import numpy as np
import scipy.optimize

from tallybayes.fitting.multilabel.regression import Penalty, Problem, regress
from tallybayes.parts.multilabel.steps import Step


def test_it_finds_the_least_loss_above_the_floors(rng, monkeypatch):
    monkeypatch.setattr("tallybayes.fitting.multilabel.regression.LEAST_GAIN", 1e-9)
    X, labels = (
        np.column_stack([rng.normal(size=(600, 3)), np.ones(600)]),
        rng.integers(4, size=600),
    )
    is_given = X @ [1, -1, 0.5, -1] + labels * X[:, 2] / 2 > rng.logistic(size=600)
    weights, floors = rng.uniform(0.2, 2, 600), np.array([0, 0, -np.inf, -np.inf])
    # The last label has no pair.
    centre = Step(np.full(4, 0.3), rng.normal(size=(2, 5)))
    pulls, offset_pulls = np.array([1, 2, 3, 0.1]), np.array([5, 0.5])

    def loss(values):
        shared, offsets = values[:4], values[4:].reshape(2, 5)
        odds = X @ shared + (X[:, 2:] * offsets.T[labels]).sum(axis=1)
        cost = pulls @ (shared - centre.weights) ** 2
        cost += offset_pulls @ ((offsets - centre.offsets) ** 2).sum(axis=1)
        return weights @ (np.logaddexp(0, odds) - is_given * odds) + cost / 2

    bounds = scipy.optimize.Bounds(np.append(floors, np.full(10, -np.inf)))
    expected = scipy.optimize.minimize(loss, np.zeros(14), bounds=bounds, tol=1e-13).x
    problem = Problem(X, labels.astype(np.int32), is_given, weights)
    found = regress(problem, Penalty(centre, pulls, offset_pulls), floors)
    np.testing.assert_allclose(np.append(*found), expected, atol=1e-3)
    assert found.weights[1] < 1e-12
