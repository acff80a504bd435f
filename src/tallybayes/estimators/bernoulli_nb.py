from numpy.typing import ArrayLike

from ..arrays import Reals
from ..families.bernoulli import Bernoulli
from ..families.priors import Beta
from ..inputs.schema import Schema
from ..model.settings import Settings
from ..model.tally import Tally
from .attributes import fitted
from .naive_bayes import naive_settings, sole_family
from .parameters import Parameters
from .selective import SelectiveNaiveBayes


class BernoulliNB(SelectiveNaiveBayes):
    """Naive Bayes for binary features. Missing cells are skipped.

    Parameters
    ----------
    alpha : float, one float per feature, or Beta
        What is added to each count. 0 is maximum likelihood, and a `Beta` prior gives MAP rates.
    force_alpha : bool
        If False, an alpha below 1e-10 is raised to that, with a warning.
    binarize : float or None
        `x > binarize` counts as 1. With None, values other than 0 and 1 are refused.
    fit_prior : bool
        Take the class prior from the data. If False, classes are equally likely.
    class_prior : one probability per class, optional
    max_features : int, optional
        Score with this many features only: those with the most mutual information.
    n_threads : int, optional
        By default, the cores that this process may use. Results never depend on it.
    """

    def __init__(
        self,
        *,
        alpha: ArrayLike | Beta = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: ArrayLike | None = None,
        max_features: int | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.binarize = binarize
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.max_features = max_features
        self.n_threads = n_threads

    def _configure(self, given: Parameters, schema: Schema) -> Settings:
        threshold = given.size("binarize", optional=True)
        family = Bernoulli(*given.alpha(Beta, schema.n_columns), threshold)
        max_features = given.count("max_features")
        return naive_settings(given, schema, [family], given.priors(), max_features=max_features)

    @fitted
    def feature_count_(self, tally: Tally) -> Reals:
        """The weight of the ones in each class and feature."""
        return sole_family(tally)[1].ones.copy()

    @fitted
    def feature_log_prob_(self, tally: Tally) -> Reals:
        """The log probability of a 1 in each class and feature."""
        family, counts = sole_family(tally)
        return family.likelihood(counts, 1).log_probs()[:, :, 1].copy()
