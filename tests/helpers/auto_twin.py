"""AutoNB's tables in plain NumPy, by a recount of the rows."""

import numpy as np


def smoothing(pooled, n_classes, bandwidth):
    """(bins, bins): the share of each bin's count that goes to each."""
    shares = pooled / pooled.sum()
    ranks = (shares.cumsum() - shares / 2) * (pooled.sum() / n_classes) ** 0.4 / 0.2 / bandwidth
    near = np.exp(-0.5 * (ranks[:, None] - ranks) ** 2) * shares
    return near / near.sum(axis=1, keepdims=True)


def log_lifts(query, levels, sizes, codes, weights, n_classes, spread=None):
    """For one row's levels in one table. The first level column is the child's."""
    if query[0] >= sizes[0]:
        return np.zeros(n_classes)
    by_class = (weights * (levels[0] < sizes[0]))[:, None] * np.eye(n_classes)[codes]
    in_cell, lifts = 1.0 * (levels[0] == query[0]), np.ones(n_classes)
    if spread is not None and query[0] > 0:
        in_cell = np.append(0, spread[:, query[0] - 1])[levels[0]]
    for k, level in enumerate(query):
        if level >= sizes[k]:
            break
        if k:
            by_class = by_class * (levels[k] == level)[:, None]
        observed, totals = in_cell @ by_class, by_class.sum(axis=0)
        if observed.sum() > 0:
            expected = observed.sum() * totals * lifts / (totals @ lifts)
            lifts *= totals.sum() / (totals @ lifts) * (observed + 1) / (expected + 1)
    return np.log(lifts)


def all_log_lifts(network, query, levels, codes, weights, n_classes, all_weights):
    """(tables, classes). The smoothing is that of `all_weights`."""
    found = []
    for table, axes in enumerate(network.axes):
        axes, spread = axes[axes >= 0], None
        if bandwidth := network.bandwidths[table]:
            spread = smoothing(np.bincount(levels[axes[0]], all_weights)[1:], n_classes, bandwidth)
        counted = weights * (levels[axes[0]] > 0) if bandwidth > 1 else weights
        rows = levels[axes], network.sizes[axes], codes, counted
        found.append(log_lifts(query[axes], *rows, n_classes, spread))
    return np.array(found)


def gain(a, b, codes, weights, doubt):
    information = freedom = 0
    for label in set(codes):
        table = np.zeros((a.max() + 1, b.max() + 1))
        np.add.at(table, (a, b), weights * (codes == label))
        rows, columns, used = table.sum(axis=1), table.sum(axis=0), table > 0
        if used.any():
            expected = np.outer(rows, columns) / table.sum()
            information += (table[used] * np.log(table[used] / expected[used])).sum()
            n_a, n_b = np.count_nonzero(rows), np.count_nonzero(columns)
            surplus = min((n_a + 1) * (n_b + 1) / (6 * table.sum()), 0.2)
            freedom += (n_a - 1) * (n_b - 1) * (1 + surplus)
    return information - freedom / 2 - np.sqrt(freedom * doubt) - doubt
