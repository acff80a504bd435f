"""Leave-one-out probabilities of each label."""

import numpy as np
import scipy.special

from ...arrays import Positions, Reals
from ...inputs.rows import Rows
from ...model.tally import Tally
from ...parts.multilabel.steps import N_BASES
from ...parts.reading import Runs
from ...threads import parallel_map
from .pairs import Trial
from .weights import part_of, sets_of


def left_out_proba(tally: Tally, rows: Rows, n_threads: int | None) -> Reals:
    """For the texts that it has counted. Each leaves with its whole weight."""
    part, labels, each = part_of(tally), sets_of(rows), np.arange(len(rows.codes))
    out, (weights,) = np.zeros((len(each), len(tally.classes))), tally.weighting.weights
    leaving = np.ones(len(each)) if rows.weights is None else rows.weights
    runs = Runs(each, np.arange(len(each) + 1), each, each.astype(np.int32), leaving)
    trial = Trial(part, rows.data, runs, leaving, labels.with_class_of_all(), labels.members)
    steps = part.label_term(weights, tally.baseline(), with_table=False).steps

    def write_span(numbers: Positions) -> None:
        for own, bases, lengths in trial.bases(numbers):
            left = trial.left(own)
            theirs = steps._replace(rates=part.rates(left), is_possible=left[:, :-1] > 0)
            sums = np.einsum("rlk,k->rl", bases, weights[:N_BASES])
            out[own] = scipy.special.expit(theirs.log_odds(sums, lengths))

    if len(tally.classes):
        parallel_map(write_span, trial.spans(), n_threads)
    return out
