import dataclasses
from typing import Any

from numpy.typing import ArrayLike

from ..arrays import Reals
from ..families.complement import Complement
from ..families.multinomial import Multinomial
from ..families.priors import Dirichlet
from ..inputs.schema import Schema
from ..model.settings import Settings
from ..model.tally import Tally
from .attributes import fitted
from .naive_bayes import NaiveBayes, naive_settings, sole_family
from .parameters import Parameters
from .selective import InformativeNaiveBayes


class CountingNaiveBayes(NaiveBayes):
    def __init__(
        self,
        *,
        alpha: ArrayLike | Dirichlet = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: ArrayLike | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.n_threads = n_threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        tags.input_tags.positive_only = tags.classifier_tags.poor_score = True
        return tags

    @fitted
    def feature_count_(self, tally: Tally) -> Reals:
        """The weighted sum of each feature in each class."""
        return sole_family(tally)[1].sums.copy()

    @fitted
    def feature_log_prob_(self, tally: Tally) -> Reals:
        """What one count of each feature adds to each class's score."""
        family, counts = sole_family(tally)
        return family.likelihood(counts, 1).log_probs()


class MultinomialNB(CountingNaiveBayes, InformativeNaiveBayes):
    """Naive Bayes for counts, such as those of words, and for TF-IDF.

    Parameters
    ----------
    alpha : float, one float per feature, or Dirichlet
        What is added to each count. 0 is maximum likelihood, and a `Dirichlet` prior, with one
        concentration or one per feature, gives MAP tables.
    force_alpha : bool
        If False, an alpha below 1e-10 is raised to that, with a warning.
    fit_prior : bool
        Take the class prior from the data. If False, classes are equally likely.
    class_prior : one probability per class, optional
    n_threads : int, optional
        By default, the cores that this process may use. Results never depend on it.
    """

    def _configure(self, given: Parameters, schema: Schema) -> Settings:
        family = Multinomial(given.alpha(Dirichlet, schema.n_columns)[0])
        return naive_settings(given, schema, [family], given.priors())


class ComplementNB(CountingNaiveBayes):
    """Naive Bayes for counts that scores each class against all others, which suits uneven classes.

    Parameters
    ----------
    alpha : float or one float per feature
        What is added to each count. It must be above 0.
    force_alpha : bool
        If False, an alpha below 1e-10 is raised to that, with a warning.
    fit_prior : bool
        Sets `class_log_prior_` only: scores use no prior unless `class_prior` is given.
    class_prior : one probability per class, optional
    norm : bool
        Scale each class's weights to sum to 1.
    n_threads : int, optional
        By default, the cores that this process may use. Results never depend on it.
    """

    def __init__(
        self,
        *,
        alpha: ArrayLike = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: ArrayLike | None = None,
        norm: bool = False,
        n_threads: int | None = None,
    ) -> None:
        super().__init__(
            alpha=alpha,
            force_alpha=force_alpha,
            fit_prior=fit_prior,
            class_prior=class_prior,
            n_threads=n_threads,
        )
        self.norm = norm

    def _configure(self, given: Parameters, schema: Schema) -> Settings:
        alpha, prior = given.alpha(None, schema.n_columns)[0], given.priors()
        if not alpha.all():
            given.refuse("alpha", "above 0, or a word that only one class has weighs infinitely")
        prior = dataclasses.replace(prior, is_scored=prior.given is not None)
        return naive_settings(given, schema, [Complement(alpha, given.flag("norm"))], prior)

    @fitted
    def feature_all_(self, tally: Tally) -> Reals:
        """The weighted sum of each feature over all classes."""
        return sole_family(tally)[1].sums.sum(axis=0)
