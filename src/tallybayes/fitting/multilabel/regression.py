"""Logistic regression on pairs of a text and a label, by Newton's method.

All labels share the weights, and each has offsets to the last few of them. A label's offsets meet
no other's, so they are solved for label by label, and a step costs little however many there are.
"""

__lazy_modules__ = ["scipy.linalg", "scipy.optimize"]

from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.sparse
import scipy.special

from ...arrays import Codes, Mask, Reals
from ...parts.multilabel.steps import Step
from ...threads.blas import one_blas_thread

# A step that gains fewer nats than this is the last. Fewer than ten steps are usual.
LEAST_GAIN, MOST_STEPS = 0.5, 25
# A step is halved at most so often.
MOST_HALVINGS = 20
# This share of the curvature keeps equal features from making it singular.
DAMPING = 1e-9


class Problem(NamedTuple):
    """By pair. A weight of 1 is one independent text."""

    # (pairs, features)
    features: Reals
    labels: Codes
    is_given: Mask
    weights: Reals

    def odds(self, step: Step) -> Reals:
        own = self.features[:, -len(step.offsets) :]
        offsets = step.offsets.T.take(self.labels, axis=0)
        return self.features @ step.weights + np.einsum("pk,pk->p", own, offsets)


class Penalty(NamedTuple):
    """pulls * (value - centre)**2 / 2, in nats over all pairs"""

    centre: Step
    # By feature, and by those that have offsets.
    pulls: Reals
    offset_pulls: Reals

    def slopes(self, step: Step) -> Step:
        weights, offsets = step.weights - self.centre.weights, step.offsets - self.centre.offsets
        return Step(self.pulls * weights, self.offset_pulls[:, None] * offsets)

    def cost(self, step: Step) -> float:
        sides = zip(self.slopes(step), step, self.centre, strict=True)
        return sum(float((slopes * (own - centre)).sum()) for slopes, own, centre in sides) / 2


def regress(problem: Problem, penalty: Penalty, floors: Reals) -> Step:
    """The step of least loss that has no weight under its floor."""

    def tried(step: Step) -> tuple[float, Step, Reals]:
        odds = problem.odds(step)
        losses = -scipy.special.log_expit(np.where(problem.is_given, odds, -odds))
        return float(problem.weights @ losses) + penalty.cost(step), step, odds

    with one_blas_thread():
        start = penalty.centre
        loss, step, odds = tried(Step(np.maximum(start.weights, floors), start.offsets))
        for _ in range(MOST_STEPS):
            weights, offsets = _newton_step(problem, penalty, step, odds, floors)
            for size in 0.5 ** np.arange(MOST_HALVINGS):
                moved = np.maximum(step.weights + size * weights, floors)
                found = tried(Step(moved, step.offsets + size * offsets))
                if found[0] < loss:
                    break
            gain = loss - found[0]
            if gain > 0:
                loss, step, odds = found
            if not gain >= LEAST_GAIN:
                break
    return step


def _newton_step(
    problem: Problem, penalty: Penalty, step: Step, odds: Reals, floors: Reals
) -> Step:
    slopes, curvature, crossed = _derivatives(problem, odds, step.offsets.shape)
    pulled, n_own = penalty.slopes(step), len(step.offsets)
    # (labels, own features, features + 1): how each label's offsets follow the weights, and where
    # they would go if those stayed.
    blocks = crossed[:, :, -n_own:] + np.diag(penalty.offset_pulls)
    own_slopes = (slopes.offsets + pulled.offsets).T[:, :, None]
    solved = np.linalg.solve(blocks, np.concatenate([crossed, own_slopes], axis=2))
    through = np.tensordot(crossed, solved, ([0, 1], [0, 1]))
    change = _least_of_quadratic(
        curvature + np.diag(penalty.pulls + DAMPING * curvature.diagonal()) - through[:, :-1],
        slopes.weights + pulled.weights - through[:, -1],
        floors - step.weights,
    )
    return Step(change, -(solved @ np.append(change, 1)).T)


def _derivatives(
    problem: Problem, odds: Reals, shape: tuple[int, ...]
) -> tuple[Step, Reals, Reals]:
    """The slopes, the weights' curvature, and (labels, own features, features) that across."""
    (n_own, n_labels), features = shape, problem.features
    probabilities = scipy.special.expit(odds)
    errors = problem.weights * (probabilities - problem.is_given)
    roots = np.sqrt(problem.weights * probabilities * (1 - probabilities))
    scaled, own = features * roots[:, None], features[:, -n_own:]
    by_label = [np.bincount(problem.labels, errors * column, n_labels) for column in own.T]
    places = n_own * problem.labels[:, None] + np.arange(n_own, dtype=np.int32)
    cells = scaled[:, -n_own:].ravel(), places.ravel(), n_own * np.arange(len(odds) + 1)
    crossed = scipy.sparse.csc_array(cells, (n_labels * n_own, len(odds))) @ scaled
    slopes = Step(errors @ features, np.array(by_label))
    return slopes, scaled.T @ scaled, crossed.reshape(n_labels, n_own, -1)


def _least_of_quadratic(curvature: Reals, slopes: Reals, lowest: Reals) -> Reals:
    units = curvature.diagonal() ** -0.5
    root = scipy.linalg.cholesky(curvature * np.outer(units, units))
    target = -scipy.linalg.solve_triangular(root, slopes * units, trans="T")
    return units * scipy.optimize.lsq_linear(root, target, (lowest / units, np.inf), "bvls").x
