"""Cut the points into regions, in each of which a class is nearer to one bell than in all."""

import numpy as np

from ...arrays import Reals

# The most regions, and the most of regions times classes times the square of the directions.
MOST_REGIONS, CLASS_CELLS = 32, 2**18
# Fewer regions lose more by their few rows than they gain.
FEWEST_REGIONS = 4
# In a region, a class should have so many rows on average, and so many for each direction.
FEWEST_ROWS, ROWS_PER_DIRECTION = 64, 2
# Any cut does about as well as the best one.
N_ROUNDS = 3


def find_prototypes(points: Reals, sizes: Reals, n_rows: float, n_classes: int) -> Reals:
    """(regions, directions), by k-means. The points are a sample of `n_rows`, and have no class."""
    size = points.shape[1]
    n_regions = min(
        MOST_REGIONS,
        CLASS_CELLS // (n_classes * size**2),
        int(n_rows / n_classes / max(FEWEST_ROWS, ROWS_PER_DIRECTION * size) + 1e-6),
    )
    if n_regions < FEWEST_REGIONS:
        return np.zeros((1, size))
    # They start at even steps of weight along a direction, whatever the order of the rows.
    order = np.argsort(points.sum(axis=1))
    totals = sizes[order].cumsum()
    steps = (np.arange(n_regions) + 0.5) / n_regions * totals[-1]
    prototypes = points[order[totals.searchsorted(steps)]]
    for _ in range(N_ROUNDS):
        nearest = (points @ prototypes.T - np.square(prototypes).sum(axis=1) / 2).argmax(axis=1)
        members = np.zeros((len(prototypes), len(points)))
        members[nearest, np.arange(len(points))] = sizes
        totals = members.sum(axis=1)
        prototypes = (members @ points)[totals > 0] / totals[totals > 0, None]
    return prototypes.astype(np.float32).astype(np.float64)
