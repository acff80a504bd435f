import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Reals
from ..families.gaussian import Curves, Gaussian
from ..inputs.schema import Schema
from ..model.settings import Settings
from ..model.tally import Tally
from .attributes import fitted
from .naive_bayes import NaiveBayes, naive_settings, sole_family
from .parameters import Parameters


def _curves(tally: Tally) -> Curves:
    family, counts = sole_family(tally)
    return tally.derived(Curves, lambda _: family.curves(counts))


class GaussianNB(NaiveBayes):
    """Naive Bayes for real features, each a bell curve per class. Missing cells are skipped.

    Parameters
    ----------
    priors : one probability per class, optional
    var_smoothing : float, optional
        By default nothing is added to the variances, so no column's units affect the result, and
        a class with no spread gets a stand-in variance. A number adds that share of the largest
        feature's variance to all, as in scikit-learn.
    n_threads : int, optional
        By default, the cores that this process may use. Results never depend on it.
    """

    def __init__(
        self,
        *,
        priors: ArrayLike | None = None,
        var_smoothing: float | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.n_threads = n_threads

    def _configure(self, given: Parameters, schema: Schema) -> Settings:
        family = Gaussian(np.array(1.0), given.size("var_smoothing", optional=True))
        return naive_settings(given, schema, [family], given.class_prior("priors"))

    @fitted
    def class_prior_(self, tally: Tally) -> Reals:
        """The probability of each class."""
        return tally.prior()

    @fitted
    def theta_(self, tally: Tally) -> Reals:
        """The mean of each feature in each class."""
        return _curves(tally).means

    @fitted
    def var_(self, tally: Tally) -> Reals:
        """The variance of each feature in each class, or 0 for a feature that is ignored."""
        return _curves(tally).variances

    @fitted
    def epsilon_(self, tally: Tally) -> float:
        """What `var_smoothing` added to each variance."""
        return _curves(tally).epsilon
