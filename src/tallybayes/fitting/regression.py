"""Find the coefficients under which evidence has the least log loss, and believe no luck."""

import numpy as np

from ..arrays import Reals
from ..parts.reading import Components
from .evidence import Evidence
from .loss import Coefficients, LogLoss, Penalty

# How hard a bundle's factor is pulled to its default, and an offset to its own, in rows.
BUNDLE_PULL, OFFSET_PULL = 0.1, 1.0
# With no default, each component adds so much for each bundle. One of many long sums looks good
# by luck.
SIZE_PULL = 1 / 6
# Fewer rows than this have their shares of the classes by luck, and barely renew the offsets.
RENEWING_ROWS = 500
# The nats that a bundle of components gains by luck.
LUCKY_GAIN = 1.5
# A component whose curvature and squared slope are below this, over all rows, has no evidence.
SILENT = 0.1
# The start is close and the pulls are strong, so more steps than these change no answer by much.
N_STEPS = 15


def regress(
    evidence: Evidence,
    components: Components,
    log_prior: Reals,
    offsets: Reals,
    n_threads: int | None,
    *,
    is_renewal: bool,
) -> Coefficients:
    """The components' coefficients, and the offsets to the log prior, which start at `offsets`.

    First comes a factor for each bundle, and then each component, pulled towards that.
    The evidence's weights count independent rows.
    """
    # A class with no row in the loss would be pushed down for want of one.
    is_shown = np.bincount(evidence.codes, evidence.weights, len(offsets)) > 0
    pull = OFFSET_PULL * (1 + RENEWING_ROWS / evidence.weights.sum()) if is_renewal else OFFSET_PULL
    centre, pulls = log_prior + offsets, np.where(is_shown, pull, np.inf)
    start = _by_bundle(evidence, components, centre, pulls, n_threads)
    loss = LogLoss(*evidence, n_threads)
    curvature = loss.at(start, with_curvature=True).curvature
    odd_row = _odd_row(loss, centre)
    # What must earn its weight, and has no evidence to do so, would else keep its bundle's luck.
    is_silent = np.maximum(curvature, (odd_row * evidence.weights.sum()) ** 2) < SILENT
    is_silent &= components.doubts > 0
    start = start._replace(weights=np.where(is_silent, components.floors, start.weights))
    prices = odd_row + components.doubts * np.sqrt(curvature)
    penalty = Penalty(
        Coefficients(start.weights, centre), Coefficients(components.pulls, pulls), prices
    )
    found = loss.minimise(start, penalty, components.floors, N_STEPS, curvature)
    change = found.intercepts - centre
    # Those classes can gain on the others only by luck too.
    change[is_shown] -= change[is_shown].mean()
    return Coefficients(found.weights, offsets + change)


def _by_bundle(
    evidence: Evidence, components: Components, centre: Reals, pulls: Reals, n_threads: int | None
) -> Coefficients:
    bundles, defaults = components.bundles, components.defaults
    has_default = np.bincount(bundles, defaults) > 0
    directions = np.where(has_default[bundles], defaults, 1)
    sums = np.empty((len(has_default), *evidence.odds.shape[1:]), np.float32)
    bounds = bundles.searchsorted(np.arange(len(has_default) + 1))
    for bundle, own in enumerate(map(slice, bounds[:-1], bounds[1:], strict=True)):
        factors = directions[own].astype(np.float32)
        np.einsum("k,krc->rc", factors, evidence.odds[own], out=sums[bundle])
    loss = LogLoss(sums, evidence.codes, evidence.weights, n_threads)
    default = Coefficients(1.0 * has_default, centre)
    size_pulls = np.where(has_default, 0, SIZE_PULL * np.diff(bounds) * len(sums))
    bundle_pulls = Coefficients(BUNDLE_PULL + size_pulls, pulls)
    penalty = Penalty(default, bundle_pulls, _odd_row(loss, centre))
    found = loss.minimise(default, penalty, np.zeros(len(sums)), N_STEPS)
    # Only as much of the gain is believed as luck does not explain.
    gain = loss.at(default).loss - loss.at(found).loss
    luck = LUCKY_GAIN * np.count_nonzero(found.weights != default.weights) ** 0.5
    trust = 1 - luck / gain if gain > luck else 0.0
    shared, intercepts = (a + trust * (b - a) for a, b in zip(default, found, strict=True))
    return Coefficients(np.maximum(shared[bundles] * directions, components.floors), intercepts)


def _odd_row(loss: LogLoss, intercepts: Reals) -> Reals:
    """The price of each weight if one more row had a label at random.

    Where all rows are told apart, weights would otherwise grow until one odd row is a certainty.
    """
    slopes = loss.at(Coefficients(np.zeros(len(loss.evidence)), intercepts)).gradient.weights
    return -slopes / loss.row_weights.sum()
