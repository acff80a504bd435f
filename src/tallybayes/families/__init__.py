"""A family names an encoder and counts, and has the likelihood that turns those into a term."""

from . import bernoulli, categorical, gaussian, histogram, multinomial, poisson, text
from .base import Family

# The kinds of column in a mixed table, in the order in which their terms are added.
KINDS: tuple[type[Family], ...] = (
    bernoulli.Bernoulli,
    categorical.Categorical,
    gaussian.Gaussian,
    histogram.Histogram,
    multinomial.Multinomial,
    poisson.Poisson,
    text.Text,
)
