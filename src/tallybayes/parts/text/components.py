"""What is fitted of a text part's weights: curves of a token's rate that can only rise with it.

The three logs, log(1 + rate / alpha), may have weights of either sign as long as their sum rises.
Its slope is a polynomial of the second degree over the product of all (alpha + rate). Each power
of the rate in that polynomial gives one curve, and no curve's coefficient is negative. The
squared claim is a fourth curve.
"""

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from ...arrays import Mask, Reals, frozen
from ...kernels.text.token_scores import ALPHAS, WEIGHTS_SHAPE
from ..reading import Components, least_say
from .token_types import CHARACTERS, PAIRS, WORDS, Wanted

# What fewer rows say of the weights does not hold once `partial_fit` has brought more. So the pull
# on each coefficient grows as they get fewer, until only one factor for all of them is fitted.
PLENTY_ROWS = 1000
# How hard so many rows pull a coefficient towards its bundle's value, in rows.
PULL = 0.7
# By curve. The middle one is most of the default, so a change in it counts for most.
CURVE_PULLS = (0.5, 2.0, 0.3, 0.3)
# With no default to stay near, the pull is slight, and each coefficient must earn so many standard
# errors. In a column that tells nothing, one of the many would by luck earn fewer.
SLIGHT_PULL, DOUBT = 0.3, 2.5
MIDDLE_CURVE = 1
# In fewer rows it grows by a further power. What they say of how much a token type tells holds
# better than what they say of the shape of its curve.
MAIN_POWER, SHAPE_POWER = 1.5, 5
# Only pairs have this grade.
OPENING_GRADE = 2


def _plain_weights(by_grade: ArrayLike) -> Reals:
    """For the one log that has unevenness and an alpha of 1, from (token types, grades)."""
    weights = np.zeros(WEIGHTS_SHAPE)
    weights[:, :, 1, ALPHAS.index(1)] = by_grade
    return frozen(weights.ravel())


# Rounded from one fit to the left-out training rows of fifteen sets.
DEFAULT_WEIGHTS = _plain_weights([(2.2, 2.0, 0), (0.7, 0.7, 0.3), (1.1, 0.3, 0)])


def _rising_curves() -> Reals:
    """The weights that each curve gives. The first three sum to the log with an alpha of 1."""
    slopes = np.array([np.poly(-np.delete(ALPHAS, a)) for a in range(len(ALPHAS))])
    curves = np.eye(WEIGHTS_SHAPE[-1])
    curves[:-1, :-1] = slopes[ALPHAS.index(1), :, None] * np.linalg.inv(slopes)
    return curves


def _fitted_curves() -> Mask:
    """Without those that cost time in every fit, and were next to no help on any set."""
    is_fitted = np.ones(WEIGHTS_SHAPE, bool)
    is_fitted[:, :, 0, 1] = is_fitted[[WORDS, PAIRS], :, 0, 2] = False
    is_fitted[CHARACTERS, :, :, -1] = False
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
    none, mix = np.zeros(kept.sum()), scipy.sparse.csr_array(curves[kept])
    bundles = np.zeros(len(none), np.intp)
    if not defaults.any():
        if n_rows >= PLENTY_ROWS:
            bundles = np.unique(types[kept], return_inverse=True)[1]
        floors = least_say(n_rows) * (DEFAULT_WEIGHTS @ np.linalg.inv(curves))[kept].round(9)
        return Components(mix, bundles, none, floors, none + SLIGHT_PULL, none + DOUBT)
    scarcity = PLENTY_ROWS / max(n_rows, 1)
    pulls = np.resize(CURVE_PULLS, len(kept)) * PULL * scarcity**2
    is_main = (defaults != 0) & (np.arange(len(kept)) % len(CURVES) == MIDDLE_CURVE)
    pulls *= max(scarcity, 1) ** np.where(is_main, MAIN_POWER, SHAPE_POWER)
    return Components(mix, bundles, np.abs(defaults[kept]), none, pulls[kept], none)
