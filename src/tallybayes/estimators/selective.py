"""What some classifiers add: mutual information, and selection by it."""

from typing import Any

from ..arrays import Mask, Reals
from ..model.tally import Tally
from ..parts.naive.part import naive_part
from ..threads import lock_for
from .attributes import fitted
from .naive_bayes import NaiveBayes
from .parameters import Parameters


class InformativeNaiveBayes(NaiveBayes):
    def mutual_information(self, smoothed: bool = False, base: float | None = None) -> Reals:
        """Each feature's mutual information with the class.

        Parameters
        ----------
        smoothed : bool
            Use the model's smoothed probabilities and prior instead of the raw counts.
        base : float, optional
            The base of the logarithm. The default gives nats, and 2 gives bits.
        """
        given = Parameters("mutual_information", {"smoothed": smoothed, "base": base})
        tally, unit = self._fitted_tally(), given.log_base()
        with lock_for(tally):
            shares = None
            if given.flag("smoothed"):
                tally.check_scorable()
                shares = tally.prior()
            return naive_part(tally.parts).information(self._checked_threads(), shares) / unit


class SelectiveNaiveBayes(InformativeNaiveBayes):
    @fitted
    def support_(self, tally: Tally) -> Mask:
        """Which features are scored: all, or the `max_features` most informative."""
        return naive_part(tally.parts).support(self._checked_threads())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags
