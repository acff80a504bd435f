"""Counts of events: a Poisson rate per class, (sum + alpha) / (T + alpha / m).

T is the class's number of values, and m the mean over all classes. Scores leave out log(x!), which
is the same in every class.
"""

import numpy as np
from scipy.special import pdtr

from ..arrays import Positions, Reals
from ..counts.moments import MEAN, WEIGHT, Moments
from .base import cut_distributions
from .rates import Line, RateFamily


class Poisson(RateFamily):
    kind = "poisson"

    def line(self, total: Reals, weight: Reals, mean: Reals) -> Line:
        events, exposure = total + self.alpha, weight + self.alpha / mean
        # With nothing counted and nothing added, a class has the rate of all.
        events, exposure = np.where(exposure > 0, events, mean), np.where(exposure > 0, exposure, 1)
        log_rate = np.log(np.where(events > 0, events, 1)) - np.log(exposure)
        return Line(log_rate, -events / exposure, np.where(events == 0, 1.0, 0.0))

    def joint_table(self, counts: Moments, class_shares: Reals | None) -> tuple[Reals, Positions]:
        rates, weights = counts.statistics[:, MEAN], counts.statistics[:, WEIGHT]
        if class_shares is not None:
            rates, weights = -self.lines(counts).constants, class_shares[:, None]
        return cut_distributions(
            rates, np.sqrt(rates), weights, lambda edges: pdtr(np.floor(edges.clip(0)), rates)
        )
