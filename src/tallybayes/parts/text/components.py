"""What is fitted of a text part's weights: curves of a token's rate that can only rise with it.

The three logs, log(1 + rate / alpha), may have weights of either sign as long as their sum rises.
Its slope is a polynomial of the second degree over the product of all (alpha + rate). Each power
of the rate in that polynomial gives one curve, and no curve's coefficient is negative. The
squared claim is a fourth curve.
"""

from collections.abc import Sequence

import numpy as np
import scipy.sparse

from ...arrays import Mask, Reals, frozen
from ...kernels.text.token_scores import ALPHAS, WEIGHTS_SHAPE
from ..reading import Components, least_say
from .token_types import CHARACTERS, PAIRS, WORDS, Wanted

# What fewer rows say of the weights does not hold once `partial_fit` has brought more. So they fit
# one factor for all token types, and the pull on each coefficient grows as they get fewer.
PLENTY_ROWS = 1000
# How hard so many rows pull a coefficient towards its group's value, in rows.
PULL = 0.7
# By curve. The middle one is most of the default, so a change in it counts for most.
CURVE_PULLS = (0.5, 2.0, 0.3, 0.3)
# With no default to stay near, the pull is slight, and each coefficient must earn so many standard
# errors. In a column that tells nothing, one of the many would by luck earn fewer.
SLIGHT_PULL, DOUBT = 0.3, 2.5
# Only pairs have this grade. By default it gets a share of their weight.
OPENING_GRADE, OPENING_SHARE = 2, 0.3


def plain_weights(by_token_type: Sequence[float]) -> Reals:
    """Weights for the one log of each type that has unevenness and an alpha of 1."""
    weights = np.zeros(WEIGHTS_SHAPE)
    weights[:, :, 1, ALPHAS.index(1)] = np.array(by_token_type)[:, None]
    weights[:, OPENING_GRADE] *= OPENING_SHARE * (np.arange(len(weights)) == PAIRS)[:, None, None]
    return frozen(weights.ravel())


DEFAULT_WEIGHTS = plain_weights((1.5, 1.0, 0.7))


def _rising_curves() -> Reals:
    """The weights that each curve gives. The first three sum to the log with an alpha of 1."""
    slopes = np.array([np.poly(-np.delete(ALPHAS, a)) for a in range(len(ALPHAS))])
    curves = np.eye(WEIGHTS_SHAPE[-1])
    curves[:-1, :-1] = slopes[ALPHAS.index(1), :, None] * np.linalg.inv(slopes)
    return curves


def _fitted_curves() -> Mask:
    is_fitted = np.ones(WEIGHTS_SHAPE, bool)
    is_fitted[[WORDS, CHARACTERS], OPENING_GRADE] = False
    return is_fitted.ravel()


CURVES = frozen(_rising_curves())
FITTED = frozen(_fitted_curves())


def components_of(wanted: Wanted, weights: Reals, n_rows: float) -> Components:
    """With `weights` as the default. Only the token types that are wanted have any."""
    n_types = len(wanted)
    curves = np.kron(np.eye(len(weights) // len(CURVES)), CURVES)
    types = np.arange(n_types).repeat(len(curves) // n_types)
    defaults = weights @ np.linalg.inv(curves)
    defaults[np.abs(defaults) < 1e-9] = 0
    # Saved weights may have a curve that falls. It may shrink, and nothing else makes one.
    curves[defaults < 0] *= -1
    kept = np.array(wanted)[types] & (FITTED | (defaults != 0))
    groups = np.unique(types[kept], return_inverse=True)[1]
    if n_rows < PLENTY_ROWS:
        groups[:] = 0
    none = np.zeros(len(groups))
    mix = scipy.sparse.csr_array(curves[kept])
    if not defaults.any():
        floors = least_say(n_rows) * (DEFAULT_WEIGHTS @ np.linalg.inv(curves))[kept].round(9)
        return Components(mix, groups, none, floors, none + SLIGHT_PULL, none + DOUBT)
    pulls = np.resize(CURVE_PULLS, len(kept))[kept] * PULL * (PLENTY_ROWS / max(n_rows, 1)) ** 2
    return Components(mix, groups, np.abs(defaults[kept]), none, pulls, none)
