"""AutoNB's terms in plain NumPy, by a recount of the rows."""

import numpy as np

BACK_OFF = 4


def smoothing(pooled, n_classes):
    """(bins, bins): the share of each bin's count that goes to each."""
    shares = pooled / pooled.sum()
    ranks = (shares.cumsum() - shares / 2) * (pooled.sum() / n_classes) ** 0.4 / 0.2
    near = np.exp(-0.5 * (ranks[:, None] - ranks) ** 2) * shares
    return near / near.sum(axis=1, keepdims=True)


def term(query, planes, sizes, codes, weights, n_classes, spread=None):
    """log P(child | class, parents) for one row's levels. The first plane is the child's."""
    if query[0] >= sizes[0]:
        return np.zeros(n_classes)
    weights = weights * (planes[0] < sizes[0])
    by_class = weights[:, None] * np.eye(n_classes)[codes]
    is_level = planes[0] == query[0]
    is_smoothed = spread is not None and query[0] > 0
    if len(query) == 1 and not is_smoothed and not weights[is_level].sum() > 1e-9:
        return np.zeros(n_classes)
    p = (weights[is_level].sum() + 0.5) / (weights.sum() + 0.5 * sizes[0])
    part = 1.0 * is_level
    if is_smoothed:
        part = np.append(0, spread[:, query[0] - 1])[planes[0]]
    m = max(BACK_OFF, sizes[0]) if len(query) == 1 and spread is None else BACK_OFF
    p = (part @ by_class + m * p) / (by_class.sum(axis=0) + m)
    for level, plane, size in zip(query[1:], planes[1:], sizes[1:], strict=True):
        if level >= size:
            break
        by_class = by_class * (plane == level)[:, None]
        p = (part @ by_class + BACK_OFF * p) / (by_class.sum(axis=0) + BACK_OFF)
    return np.log(p)


def terms(network, query, planes, codes, weights, n_classes, all_weights):
    """(links, classes). The smoothing is that of `all_weights`."""
    found = []
    for link, axes in enumerate(network.axes):
        axes, spread = axes[axes >= 0], None
        if link < network.columns.n_numbers:
            spread = smoothing(np.bincount(planes[link], all_weights)[1:], n_classes)
        rows = planes[axes], network.sizes[axes], codes, weights
        found.append(term(query[axes], *rows, n_classes, spread))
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
            freedom += (np.count_nonzero(rows) - 1) * (np.count_nonzero(columns) - 1)
    return information - freedom / 2 - np.sqrt(freedom * doubt) - doubt
