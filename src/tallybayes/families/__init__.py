"""A family names an encoder and counts, and has the likelihood that turns those into a term."""

from . import bernoulli, categorical, gaussian, multinomial, poisson
from .base import Family

# The kinds of column in a mixed table, in the order in which their terms are added.
KINDS: tuple[type[Family], ...] = (
    bernoulli.Bernoulli,
    categorical.Categorical,
    gaussian.Gaussian,
    multinomial.Multinomial,
    poisson.Poisson,
)
