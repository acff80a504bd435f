"""Leave-one-out probabilities of a tally with learned weights."""

import numpy as np
import scipy.sparse

from ..arrays import Reals
from ..inputs.rows import Rows
from ..kernels.scoring.scorer import PROBA, from_joint
from ..model.tally import Tally
from ..parts.reading import Runs
from ..threads import plan
from .evidence import ROUNDING, odds_of

# The most rows times classes that are scored at once.
STEP_CELLS = 2**22


def left_out_proba(tally: Tally, rows: Rows, n_threads: int | None) -> Reals:
    """For the rows that it has counted. Each leaves with its whole weight."""
    out, n_classes = np.empty((len(rows.codes), rows.n_classes)), rows.n_classes
    mixes = [scipy.sparse.csr_array(weights[None]) for weights in tally.weighting.weights]
    n_rows = min(STEP_CELLS // n_classes + 1, *(p.most_read_rows(rows.data) for p in tally.parts))
    for start, stop in plan.ranges(len(out), n_rows):
        step, each = rows.between(start, stop), np.arange(stop - start)
        weights = np.ones(len(each)) if step.weights is None else step.weights
        joint = np.tile(tally.baseline().scores, (len(each), 1))
        if n_classes > 1:
            runs = Runs(each, np.arange(len(each) + 1), each, step.codes, weights)
            readings = [part.read(step.data, n_threads) for part in tally.parts]
            odds, has_evidence = odds_of(readings, mixes, [runs], n_classes)
            joint[:, :-1] += odds.sum(axis=0, dtype=float)
            joint[~has_evidence] = tally.baseline().without_evidence
            joint[each, step.codes] += _change_of_prior(tally, step, weights)
        out[start:stop] = from_joint(joint, PROBA)
    return out


def _change_of_prior(tally: Tally, rows: Rows, weights: Reals) -> Reals | float:
    if tally.settings.prior.given is not None:
        return 0.0
    whole = tally.class_count[rows.codes]
    left = 1 - np.divide(weights, whole, out=np.zeros(len(whole)), where=whole > 0)
    with np.errstate(divide="ignore"):
        return np.log(np.where(left > ROUNDING, left, 0))
