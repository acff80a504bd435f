"""The kernels of the joint terms against their NumPy twin."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from tallybayes.encoders.numbers_or_times import NumbersOrTimes
from tallybayes.families.histogram import ANY_FINITE
from tallybayes.inputs import as_input
from tallybayes.inputs.rows import Rows
from tallybayes.kernels.joint.ellipsoids import LeftOut, add_products, read_columns
from tallybayes.kernels.reading.blocks import dense_reader
from tallybayes.parts.joint.directions import Directions
from tallybayes.parts.joint.shapes import Shapes
from tallybayes.parts.joint.sums import count_sums
from tallybayes.parts.reading import Runs
from tests.helpers import joint_twin

# Columns, directions, regions and classes, on both sides of every patch and block.
shapes = pytest.mark.parametrize(
    "shape", [(2, 2, 1, 2), (7, 7, 5, 3), (8, 8, 32, 2), (40, 17, 4, 5), (70, 64, 1, 2)], ids=str
)


def case(rng, shape, n_rows=300):
    n_columns, size, n_regions, n_classes = shape
    X, codes = rng.normal(size=(n_rows, n_columns)), rng.integers(n_classes, size=n_rows)
    X[rng.random(X.shape) < 0.15 / n_columns] = np.nan
    X[rng.random(X.shape) < 0.05 / n_columns] = 1e300
    axes = rng.normal(size=(n_columns, size)) / n_columns**0.5 * np.append(np.ones(size - 1), 20)
    directions = Directions(
        NumbersOrTimes(np.arange(n_columns), ANY_FINITE),
        *np.outer([-5, 5, 0.1], np.ones(n_columns)),
        axes,
        rng.random(axes.shape) ** 4,
        rng.normal(size=(n_regions, size)),
    )
    weights = 2 * rng.random(n_rows)
    rows = Rows(as_input(X), np.arange(n_classes), codes.astype(np.int32), weights)
    ellipsoids = Shapes.of_sums(count_sums(directions, rows, "test", 1), 1.0).ellipsoids()
    return X, rows, directions, ellipsoids


@shapes
def test_scores(rng, shape):
    X, rows, directions, ellipsoids = case(rng, shape, 1100)
    found = ellipsoids.score(directions.projector, dense_reader(X), 0.3, 0.7)
    for row in (*range(12), 1099):
        both = joint_twin.log_densities(directions, X[row], X, rows.codes, rows.weights, shape[3])
        alone = ellipsoids.score(directions.projector, dense_reader(X[[row]]), 0.3, 0.7)
        assert_array_equal(alone[0], found[row])
        assert_allclose(found[row], [0.3, 0.7] @ both, 1e-9, 1e-9)


@shapes
def test_rows_leave_exactly(rng, shape):
    X, rows, directions, ellipsoids = case(rng, shape)
    gaps = np.flatnonzero(np.isnan(X).any(axis=1))
    leaving = [rng.permutation(len(X))[:n] for n in (0, 1, 2, 9, 40, 150) for _ in range(3)]
    leaving.append(np.flatnonzero(rows.codes == 0))
    scored = np.resize([gaps[0], 1, 2, gaps[1], 3], len(leaving))
    members = np.concatenate(leaving)
    bounds = np.cumsum([0, *map(len, leaving)])
    runs = Runs(scored, bounds, members, rows.codes[members], rows.weights[members])
    found = LeftOut(ellipsoids, *directions.read(rows.data, "test"), runs).log_densities()
    for run, (row, gone) in enumerate(zip(scored, leaving, strict=True)):
        weights = np.where(np.isin(np.arange(len(X)), gone), 0, rows.weights)
        expected = joint_twin.log_densities(directions, X[row], X, rows.codes, weights, shape[3])
        assert_allclose(found[:, run], expected, 1e-7, 1e-7)


def test_columns_are_read_from_any_matrix(rng):
    X, rows = rng.poisson(0.1, (100, 300)), rng.integers(100, size=70)
    for form in (X, np.asfortranarray(X, np.uint8), scipy.sparse.csr_array(X)):
        assert_array_equal(read_columns(ANY_FINITE, as_input(form).numbers(None), rows), X[rows].T)


def test_numbers_out_of_bounds_are_refused(rng):
    X, rows, directions, ellipsoids = case(rng, (3, 3, 4, 2), 20)
    points, one = directions.read(rows.data, "test"), np.array([1])
    sound = Runs(one, np.arange(2), one, one.astype(np.int32), np.ones(1))
    faults = {
        "scored": 20 * one,
        "members": -one,
        "codes": 2 * sound.codes,
        "bounds": np.array([0, 2]),
    }
    for name, value in faults.items():
        with pytest.raises(ValueError, match="differ in shape"):
            LeftOut(ellipsoids, *points, sound._replace(**{name: value}))
    with pytest.raises(ValueError, match="differ in shape"):
        LeftOut(ellipsoids, *points._replace(regions=points.regions + 5), sound)
    with pytest.raises(ValueError, match="differ in shape"):
        read_columns(ANY_FINITE, dense_reader(X), 20 * one)
    with pytest.raises(IndexError):
        add_products(points.places, rows.codes + 1, rows.weights, np.zeros((2, 4, 4)))
