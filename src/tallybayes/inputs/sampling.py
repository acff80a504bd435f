"""Draw a sample of rows, the same on every run."""

import numpy as np

from ..arrays import Codes, Positions, Reals
from ..kernels.counting.grouping import class_weights
from ..threads import plan


def draw(codes: Codes, weights: Reals | None, n_wanted: int) -> tuple[Positions, Reals]:
    """About so many of the rows that have weight, and how many rows each of them stands for.

    A class gets its share of them, or half of an equal share if that is more.
    """
    n_classes = int(codes.max()) + 1
    has_weight = None if weights is None else np.sign(weights)
    sizes = class_weights(codes, has_weight, n_classes)
    if sizes.sum() <= n_wanted:
        rows = np.arange(len(codes)) if weights is None else np.flatnonzero(weights)
        return rows, np.ones(len(rows))
    totals = sizes if weights is None else class_weights(codes, weights, n_classes)
    quotas = n_wanted * np.maximum(totals / totals.sum(), 0.5 / np.count_nonzero(sizes))
    by_row, totals = quotas / np.maximum(sizes, 1), np.where(totals > 0, totals, 1)
    generator, found = np.random.default_rng(0), []
    for start, stop in plan.ranges(len(codes), 2**16):
        labels = codes[start:stop]
        chances = by_row.take(labels)
        if weights is not None:
            part = weights[start:stop]
            chances = (chances * (part > 0) + quotas.take(labels) * (part / totals[labels])) / 2
        rows = np.flatnonzero(generator.random(len(labels)) < chances)
        found.append((start + rows, 1 / np.minimum(chances[rows], 1)))
    rows, stand_for = map(np.concatenate, zip(*found, strict=True))
    return rows, stand_for


def row_sizes(weights: Reals) -> Reals:
    """How many rows each is. No repetition gives a weight that is not whole, so that is one row."""
    return np.where(weights == np.floor(weights), weights, 1.0)
