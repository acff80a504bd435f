"""Slow, plain NumPy versions of the models, written straight from the mathematics.

Each family's twin returns, per query and class, the log-likelihood without its zero factors, and
the number of those.
"""

import numpy as np
import scipy.special


def _smoothed(counts, alpha):
    """counts is classes by levels."""
    tops = counts + alpha
    totals = tops.sum(axis=1, keepdims=True)
    finite = np.log(np.where(tops > 0, tops, 1) / np.where(totals > 0, totals, counts.shape[1]))
    return finite, (tops == 0) & (totals > 0)


def levels(X, member, Q, alpha, widths, by_value=False):
    """`member` has each row's weight in the column of its class."""
    finite, zeros = np.zeros((2, len(Q), member.shape[1]))
    for j in range(X.shape[1]):
        known = (
            np.unique(X[member.any(axis=1) & ~np.isnan(X[:, j]), j])
            if by_value
            else np.arange(widths[j])
        )
        logs, impossible = _smoothed(member.T @ (X[:, [j]] == known), alpha)
        finite += (Q[:, [j]] == known) @ logs.T
        zeros += 1.0 * (Q[:, [j]] == known) @ impossible.T
    return finite, zeros


def bits(X, member, Q, alpha, threshold=0):
    X, Q = (np.where(np.isnan(A), np.nan, threshold < A) for A in (X, Q))
    return levels(X, member, Q, alpha, [2] * X.shape[1])


def sums(X, member, Q, alpha):
    logs, impossible = _smoothed(member.T @ X, alpha)
    return Q @ logs.T, Q @ impossible.T


def complements(X, member, Q, alpha, norm):
    others = (1 - np.eye(member.shape[1])) @ (member.T @ X)
    logs = -_smoothed(others, alpha)[0]
    if norm:
        logs = logs / logs.sum(axis=1, keepdims=True) if X.shape[1] > 1 else 0 * logs
    return Q @ logs.T, np.zeros((len(Q), member.shape[1]))


def rates(X, member, Q, alpha):
    finite, zeros = np.zeros((2, len(Q), member.shape[1]))
    for values, queries in zip(X.T, Q.T, strict=True):
        totals, weights = np.nan_to_num(values) @ member, ~np.isnan(values) @ member
        if not totals.any():
            continue
        for c in range(member.shape[1]):
            mean = totals.sum() / weights.sum()
            exposure = weights[c] + alpha / mean
            rate = (totals[c] + alpha) / exposure if exposure else mean
            finite[:, c] += np.nan_to_num(queries * np.log(rate or 1 / exposure) - rate)
            zeros[:, c] += np.nan_to_num(queries) * (rate == 0)
    return finite, zeros


def sketched(values, capacity=1024):
    """Each value's range of numbers, once enough low bits of their keys are dropped."""
    bits = (values + 0.0).view(np.uint64)
    sign = np.uint64(2**63)
    keys, shift = np.where(bits & sign, ~bits, bits | sign), np.uint64(0)
    while len(np.unique(keys >> shift)) > capacity:
        shift += np.uint64(1)
    ends = np.array(
        [keys >> shift << shift, ((keys >> shift) + np.uint64(1) << shift) - np.uint64(1)]
    )
    return np.where(ends & sign, ends ^ sign, ~ends).view(float)


def bin_edges(values, weights):
    lows, highs = sketched(values)
    lows, firsts, places = np.unique(lows, return_index=True, return_inverse=True)
    counts = np.bincount(places, weights)
    n_bins = int(np.clip(np.sqrt(counts.sum()) + 1e-9, 32, 128))
    cut = np.ones(len(lows) - 1, bool)
    if len(lows) > n_bins:
        heavy = counts >= counts.sum() / n_bins * (1 - 1e-9)
        light = counts * ~heavy
        ranks = (light.cumsum() - light / 2) / (light.sum() or 1) * max(n_bins - heavy.sum(), 1)
        cut = (np.diff(np.floor(ranks * (1 - 1e-9))) > 0) | heavy[1:] | heavy[:-1]
    middles = highs[firsts][:-1] / 2 + lows[1:] / 2
    return np.minimum(middles, np.nextafter(lows[1:], -np.inf))[cut]


def histograms(X, member, Q, alpha, everyone):
    """The bins and their smoothing are those of `everyone`."""
    finite, zeros = np.zeros((2, len(Q), member.shape[1]))
    weights, has_value = everyone.sum(axis=1), everyone.any(axis=1)[:, None] & ~np.isnan(X)
    n_seen = (has_value.any(axis=1) @ everyone > 0).sum()
    for values, queries, seen in zip(X.T, Q.T, has_value.T, strict=True):
        if not seen.any():
            continue
        edges = bin_edges(values[seen], weights[seen])
        in_bin = edges.searchsorted(values[seen])[:, None] == np.arange(len(edges) + 1)
        shares = weights[seen] @ in_bin / weights[seen].sum()
        ranks = (shares.cumsum() - shares / 2) / (0.2 * (weights[seen].sum() / n_seen) ** -0.4)
        near = np.exp(-0.5 * np.minimum((ranks[:, None] - ranks) ** 2, 400)) * shares
        counts = member[seen].T @ in_bin @ (near / near.sum(axis=1, keepdims=True))
        logs = _smoothed(counts, 2 * alpha * shares)[0]
        finite += logs.T[edges.searchsorted(np.nan_to_num(queries))] * ~np.isnan(queries)[:, None]
    return finite, zeros


def _moments(values, weights):
    keep = (weights > 0) & ~np.isnan(values)
    values, weights = values[keep].astype(np.longdouble), weights[keep]
    if not keep.any():
        return 0.0, 0.0, 0.0
    mean = np.average(values, weights=weights)
    is_flat = np.ptp(values) <= 64 * np.spacing(float(np.abs(values).max()))
    variance = 0 if is_flat else np.average((values - mean) ** 2, weights=weights)
    return weights.sum(), float(mean), float(variance)


def stand_ins(X, member):
    result = np.zeros((member.shape[1], X.shape[1]))
    for j, values in enumerate(X.T):
        count, _, variance = np.array([_moments(values, weights) for weights in member.T]).T
        pooled = count @ variance / (count.sum() or 1)
        result[:, j] = pooled or _moments(values, member.sum(axis=1))[2] / (count.sum() + 1)
    return result


def bells(X, member, Q, spare=None):
    spare = stand_ins(X, member) if spare is None else spare
    finite = np.zeros((len(Q), member.shape[1]))
    for j, values in enumerate(X.T):
        _, overall_mean, overall_variance = _moments(values, member.sum(axis=1))
        if not overall_variance:
            continue
        for c in range(member.shape[1]):
            weight, mean, variance = _moments(values, member[:, c])
            if not weight:
                mean, variance = overall_mean, overall_variance
            variance = variance or spare[c, j]
            density = -0.5 * (np.log(2 * np.pi * variance) + (Q[:, j] - mean) ** 2 / variance)
            finite[:, c] += np.nan_to_num(density)
    return finite, np.zeros_like(finite)


def log_proba(case, rows=slice(None), queries=None):
    """The twin of `case.model`, fitted on some rows, with the classes and ranges of all."""
    X, model = case.values, case.model()
    everyone = (case.y[:, None] == np.unique(case.y)) * case.row_weights[:, None]
    member = np.zeros_like(everyone)
    member[rows] = everyone[rows]
    Q, alpha = X if queries is None else queries, getattr(model, "alpha", None)
    widths = np.nan_to_num(X[case.row_weights > 0], nan=-1).max(axis=0) + 1
    family_of = {
        "bernoulli": lambda k: bits(X[:, k], member, Q[:, k], alpha, getattr(model, "binarize", 0)),
        "codes": lambda k: levels(X[:, k], member, Q[:, k], alpha, widths[k].astype(int)),
        "categorical": lambda k: levels(X[:, k], member, Q[:, k], alpha, None, by_value=True),
        "gaussian": lambda k: bells(X[:, k], member, Q[:, k], stand_ins(X[:, k], everyone)),
        "histogram": lambda k: histograms(X[:, k], member, Q[:, k], alpha, everyone),
        "poisson": lambda k: rates(X[:, k], member, Q[:, k], alpha),
        "multinomial": lambda k: sums(X[:, k], member, Q[:, k], alpha),
        "complement": lambda k: complements(X[:, k], member, Q[:, k], alpha, model.norm),
    }
    kinds = np.array(case.kinds)
    finite, zeros = np.sum([family_of[kind](kinds == kind) for kind in set(case.kinds)], axis=0)

    prior = getattr(model, "priors", getattr(model, "class_prior", None))
    if prior is None:
        counts = member.sum(axis=0)
        prior = (
            counts
            if getattr(model, "fit_prior", True) and "complement" not in kinds
            else counts > 0
        )
    with np.errstate(divide="ignore"):
        finite += np.log(np.array(prior, dtype=float))
    fewest = np.where(finite > -np.inf, zeros, np.inf).min(axis=1, keepdims=True)
    return scipy.special.log_softmax(np.where(zeros > fewest + 1e-9, -np.inf, finite), axis=1)


def leave_one_out(case):
    rows = np.arange(len(case.y))
    return np.exp([log_proba(case, rows != i, case.values[[i]])[0] for i in rows])


def information(counts):
    joint = counts / counts.sum()
    return scipy.special.rel_entr(joint, np.outer(joint.sum(axis=1), joint.sum(axis=0))).sum()
