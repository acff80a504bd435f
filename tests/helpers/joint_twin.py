"""AutoNB's joint terms in plain NumPy, by a recount of the rows."""

import numpy as np

FREEDOMS, MEAN_ROWS, ROWS_PER_DIRECTION = (64, 4), 0.5, 0.25


def project(directions, X):
    """The points, their clarities, and their regions, with -1 for a row that has a gap."""
    X = X[:, directions.encoder.columns]
    is_gap = ~((directions.lows <= X) & (directions.highs >= X))
    points = (np.where(is_gap, 0, X - directions.centres) @ directions.axes).clip(-32, 32)
    nearest = np.square(points[:, None] - directions.prototypes).sum(axis=2).argmin(axis=1)
    clarities = 1 - np.minimum(is_gap @ directions.gap_blurs, 1)
    return points, clarities, np.where(is_gap.any(axis=1), -1, nearest)


def bell(points, weights):
    size = points.shape[1]
    points = np.vstack([np.round(points * 2**12) / 2**12, np.zeros(size)])
    residuals = points - (mean := np.average(points, 0, np.append(weights, MEAN_ROWS)))
    scatter = residuals.T * np.append(weights, MEAN_ROWS) @ residuals
    shared = ROWS_PER_DIRECTION * size
    return mean, (scatter + shared * np.eye(size)) / (weights.sum() + shared)


def log_densities(directions, query, X, codes, weights, n_classes):
    """(2, classes), for one row."""
    (point,), (clarities,), (region,) = project(directions, query[None])
    points, _, regions = project(directions, X)

    def student(distance, freedom):
        return -(freedom + clarities.sum()) / 2 * np.log1p(distance / freedom)

    found = np.empty((2, n_classes))
    for c in range(n_classes):
        everywhere = weights * (codes == c) * (regions >= 0)
        mean, _ = bell(points, everywhere)
        found[0, c] = student(clarities @ (point - mean) ** 2, FREEDOMS[0])
        near, share = everywhere, 1
        if region >= 0:
            near = everywhere * (regions == region)
            share = (near.sum() + MEAN_ROWS) / (everywhere.sum() + MEAN_ROWS * directions.n_regions)
        mean, covariance = bell(points, near)
        lower = np.linalg.cholesky(covariance)
        sides = np.linalg.solve(lower, clarities * (point - mean))
        height = np.log(share) - clarities @ np.log(lower.diagonal())
        found[1, c] = height + student(clarities @ sides**2, FREEDOMS[1])
    return found
