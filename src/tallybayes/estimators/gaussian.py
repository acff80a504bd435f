from typing import Any, cast

from numpy.typing import ArrayLike

from ..arrays import Reals
from ..engine.tally import Tally
from ..families import Gaussian
from ..families.gaussian import Curves
from .attributes import fitted
from .base import NaiveBayes
from .parameters import Parameters


def _curves(tally: Tally) -> Curves:
    family = cast(Gaussian, tally.families[Gaussian.kind])
    return tally.derived(Curves, lambda tally: family.curves(tally.settings))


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

    def _configure(self, given: Parameters, n_columns: int) -> dict[str, Any]:
        return {
            "kind": Gaussian.kind,
            **given.class_prior("priors"),
            "var_smoothing": given.size("var_smoothing", optional=True),
        }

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
